"""Finds where a block's parameters matter. Those points give its rank, its units and its starts.

A vague prior or a raw predictor saturates a model nearly everywhere, so trial points are scored by
how much the information shows there, and the best is improved one side at a time. The observations
have no say in the scores, and no threshold depends on a parameter's units.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pymc_mdl.core.errors import EmptyRegionError, NumericalError
from pymc_mdl.geometry.block import Block, Domain
from pymc_mdl.numerics.chart import Chart, Frame, Limits
from pymc_mdl.numerics.integrate.cube import WIDE, Cube
from pymc_mdl.numerics.optimise.jumps import where_it_changes
from pymc_mdl.numerics.scatter import Scatter

FIRST_PROBES, BEST = 24, 5
ROUNDS, WORK = 4, 2e6
PLAIN, FAINT, ROUNDING = 1e-3, 1e-6, 1e-13
"""Singular values: beyond doubt; too small to earn any score; no more than rounding error."""


@dataclass(frozen=True)
class Probes:
    """Points with finite information, the best first."""

    x: np.ndarray
    values: np.ndarray
    """(point, direction): singular values, with each side counting for one nat at most."""
    effects: np.ndarray
    """(point, side): how far a typical move of that side shifts the distribution."""

    @property
    def scores(self) -> np.ndarray:
        return np.log(np.maximum(self.values, FAINT)).sum(1)

    @property
    def usual(self) -> np.ndarray:
        """The singular values at the best points. Rounding can fake one at a single point."""
        return np.median(self.values[:BEST], axis=0)

    def joined(self, other: Self) -> "Probes":
        values, effects = (
            np.vstack(pair) for pair in ((self.values, other.values), (self.effects, other.effects))
        )
        both = Probes(np.hstack([self.x, other.x]), values, effects)
        # Points that differ by less than a nat keep their order.
        order = np.argsort(np.floor(both.scores.max(initial=-np.inf) - both.scores), kind="stable")
        return Probes(both.x[:, order], values[order], effects[order])


def survey(domain: Domain, scatter: Scatter) -> Block:
    trials, outside = _trial_points(domain, scatter)
    search = _Search(domain, scatter, trials)
    probes = search.best_points()
    if not len(probes.values):
        raise NumericalError(
            "The Fisher information is not finite at any trial point. Look for a division by "
            "zero or an overflow in the model, or narrow the priors."
        )
    rank = int(((probes.usual > ROUNDING) | (probes.values[0] > PLAIN)).sum())
    if rank < domain.size and not domain.description.potentials_with("likelihood"):
        _check_deficit(domain, scatter, probes, rank)
    typical = probes.x[:, probes.scores > probes.scores[0] - 4 * np.log(10) * rank - 1]
    typical = typical[:, :FIRST_PROBES]
    chart = domain.chart.framed(_frame(domain, scatter, typical[:, :1], rank))
    typical, trials, outside = map(chart.from_plain, (typical, trials, outside))
    framed = replace(domain, chart=chart)
    trials = np.hstack([trials, framed.near_origin(trials[:, ::2], np.random.default_rng(0))])
    centre = chart.unconstrained(typical[:, :1])[:, 0] * ~chart.bounded
    reach = np.where(chart.real, abs(typical[chart.real]).max(initial=WIDE / 2) * 2, WIDE)
    cube = Cube(chart, centre, scatter.is_rate, reach)
    pool = np.hstack([typical[:, :BEST], trials])
    return Block(
        **vars(framed),
        rank=rank,
        typical=typical,
        pool=pool,
        outside=outside,
        cube=cube,
        scatter=scatter,
    )


def within(block: Block, limits: Limits) -> Block:
    chart = Chart(limits, block.chart.positions, block.chart.reference)
    domain = Domain(block.description, block.likelihood, chart, block.indicators)
    return survey(domain, Scatter.of(chart, block.scatter.prior, block.scatter.is_real))


def _trial_points(domain: Domain, scatter: Scatter) -> tuple[np.ndarray, np.ndarray]:
    """Those inside the region and those outside. They are the same for every seed."""
    cost = domain.likelihood.cost
    count = 2 ** int(np.log2(np.clip(WORK / cost, 64, 512)))
    while True:
        x = scatter.points(count, np.random.default_rng(count))
        inside = domain.inside(x)
        if inside.sum() >= FIRST_PROBES or count * max(cost, 300) > 3e7:
            break
        count *= 8
    if not inside.any():
        raise EmptyRegionError(
            f"None of {count} trial points satisfies the constraints and gives the likelihood "
            "valid parameters. Check that probabilities sum to one, and narrow the priors or "
            "bounds= to the allowed values."
        )
    return x[:, inside], x[:, ~inside]


class _Search:
    def __init__(self, domain: Domain, scatter: Scatter, trials: np.ndarray) -> None:
        self.domain, self.scatter, self.trials = domain, scatter, trials
        self.rng = np.random.default_rng(0)
        self.affordable = max(int(WORK / (domain.likelihood.information_cost * domain.size)), 8)

    def best_points(self) -> Probes:
        domain, nothing = self.domain, np.empty((0, self.domain.size))
        probes = Probes(nothing.T, nothing, nothing)
        first = self.trials[:, : min(FIRST_PROBES, self.affordable)]
        if not domain.chart.bounded.all():
            first = np.hstack([self.around(self.scatter.middles, 3), first])
        probes = probes.joined(self.probe(first))
        for number in range(ROUNDS):
            if len(probes.values) >= BEST and probes.usual[-1] > PLAIN:
                break
            before = probes.scores.max(initial=-np.inf)
            if not number:
                stride = -(-self.trials.shape[1] // min(self.affordable, 256))
                probes = probes.joined(self.probe(self.trials[:, ::stride]))
            if not len(probes.values):
                break
            probes = probes.joined(self.probe(self.moved_by_side(probes)))
            probes = probes.joined(self.probe(self.around(probes.x[:, :1], 3 * BEST, 1e-6)))
            if probes.scores.max() < before + np.log(100):
                break
        return probes

    def probe(self, x: np.ndarray) -> Probes:
        domain, size = self.domain, self.domain.size
        moves = _typical_moves(self.scatter, x)
        values, effects = np.zeros((2, x.shape[1], size))
        usable = np.zeros(x.shape[1], bool)
        for chunk in domain.likelihood.chunks(x.shape[1], size):
            factor, inside = domain.factor(x[:, chunk])
            with np.errstate(all="ignore"):
                stacked = (factor * moves[:, chunk]).transpose(2, 0, 1)
                lengths = np.linalg.norm(stacked, axis=1)
                usable[chunk] = inside & np.isfinite(lengths).all(1)
                stacked = np.where(
                    usable[chunk, None, None], stacked / np.fmax(lengths, 1)[:, None], 0
                )
            found = np.linalg.svd(stacked, compute_uv=False)
            values[chunk, : found.shape[1]], effects[chunk] = found, lengths
        return Probes(x[:, usable], values[usable], effects[usable])

    def around(self, centres: np.ndarray, count: int, nearest: float = 1) -> np.ndarray:
        """Points as near as one observation can tell apart. A centre itself may be special."""
        with np.errstate(all="ignore"):
            units = self.domain.likelihood.trials**0.5 / np.linalg.norm(
                self.domain.factor(centres)[0], axis=0
            )
        steps = 0.3 * np.fmin(units, _typical_moves(self.scatter, centres))
        # In a tail the information changes over a far shorter way than it suggests.
        noise = self.rng.uniform(-1, 1, (*centres.shape, count)) * np.geomspace(1, nearest, count)
        return (centres[..., None] + steps[..., None] * noise).reshape(len(centres), -1)

    def moved_by_side(self, probes: Probes) -> np.ndarray:
        """The best point with one side changed at a time, and with each idle one where it acts."""
        domain, x = self.domain, probes.x[:, :1]
        idle = np.flatnonzero(probes.effects[0] < PLAIN)
        cells = int(np.clip(WORK / (domain.likelihood.cost * max(len(idle), 1)), 8, 4096))
        found = []
        for side in idle.tolist():
            found.append(x := self.where_it_acts(x, side, cells))
        count = min(self.affordable, 8 * domain.size)
        moved = x.repeat(count, axis=1)
        sides = np.resize(self.rng.permutation(domain.size), count)
        moved[sides, np.arange(count)] = self.trials[
            sides, self.rng.integers(self.trials.shape[1], size=count)
        ]
        return np.hstack([*found, moved])

    def where_it_acts(self, x: np.ndarray, side: int, cells: int) -> np.ndarray:
        """A threshold among stimuli that span a sliver of its range has no effect elsewhere."""
        is_log = self.domain.chart.half_line[side]

        def placed(along: np.ndarray) -> np.ndarray:
            points = x.repeat(along.shape[1], axis=1)
            points[side] = np.exp(along[0]) if is_log else along[0]
            return points

        ends = self.scatter.ends[side, :, None, None]
        start, end = np.log(ends) if is_log else ends
        with np.errstate(all="ignore"):
            return placed(
                where_it_changes(lambda t: _signature(self.domain, placed(t)), start, end, cells)
            )


def _signature(domain: Domain, x: np.ndarray) -> np.ndarray:
    return domain.likelihood.signature(domain.place(x).theta)


def _typical_moves(scatter: Scatter, x: np.ndarray) -> np.ndarray:
    """One unconstrained unit of each side, which for a real side is its prior's spread."""
    chart = scatter.chart
    return np.where(
        chart.real[:, None], scatter.spread[:, None], x * (1 - x * chart.bounded[:, None])
    )


def _check_deficit(domain: Domain, scatter: Scatter, probes: Probes, rank: int) -> None:
    """Refuse a loss of rank that may be no redundancy."""
    chart = domain.chart
    for side in np.flatnonzero((probes.effects[0] < FAINT) & ~chart.bounded).tolist():
        far = 1e12 * scatter.spread[side] if chart.real[side] else 40
        with np.errstate(all="ignore"):
            values = _signature(domain, chart.along(probes.x[:, 0], side, np.r_[0, -far, far]))
            changes = (abs(values - values[:, :1]) > 1e-4 * (1 + abs(values[:, :1]))).any()
        if changes and (probes.effects[:, side] < FAINT).all():
            [name] = domain.names([side])
            raise NumericalError(
                f"The likelihood is flat wherever the prior of {name!r} has its mass, and changes "
                "only far outside. Put the prior on the scale of the data, or pass bounds=."
            )
    if rank and probes.usual[rank - 1] < 1e3 * ROUNDING and probes.effects[0].min() > PLAIN:
        names = ", ".join(map(repr, domain.names(slice(None))))
        raise NumericalError(
            f"The effects of {names} are too nearly alike for double precision to tell whether "
            "they trade off. Centre and scale the predictors."
        )


def _frame(domain: Domain, scatter: Scatter, x: np.ndarray, rank: int) -> Frame | None:
    """Axes for the real sides along which one observation's information at `x` is the identity."""
    real = domain.chart.real
    if not real.any():
        return None
    columns = domain.factor(x)[0][:, real, 0] / domain.likelihood.trials**0.5
    lengths = np.linalg.norm(columns, axis=0)
    idle = lengths * scatter.spread[real] < ROUNDING
    units = np.divide(1, lengths, out=scatter.spread[real], where=~idle)
    # Axes that mixed redundant parameters would bend the lines along which they trade off.
    root = np.linalg.qr(columns * units, mode="r") if rank == domain.size else np.eye(len(units))
    root = root * np.sign(np.diag(root))[:, None] / units
    # In a tail the information changes within a fraction of that unit, which is then the unit.
    axes = np.tile(np.flatnonzero(~idle), 3)
    for _ in range(12 if axes.size else 0):
        framed = replace(domain, chart=domain.chart.framed(Frame(x[real], root)))
        steps = np.eye(domain.size)[:, np.flatnonzero(real)[axes]]
        moved = x * ~real[:, None] + steps * np.repeat([0, -0.5, 0.5], len(axes) // 3)
        theta, slopes, _ = framed.place(moved, with_slopes=True)
        along = (slopes * steps).sum(1, keepdims=True)
        with np.errstate(all="ignore"):
            sizes = np.log(np.linalg.norm(domain.likelihood.factor(theta, along)[0], axis=0))
            here, *beside = sizes.reshape(3, -1)
            steady = (abs(np.array(beside) - here) < 2).all(0) | ~np.isfinite(here)
        if steady.all():
            break
        axes = np.tile(axes[: len(steady)][~steady], 3)
        root[axes[: len(axes) // 3]] *= 4
    return Frame(x[real], root)

"""The one fitter: the maximum likelihood in a block's region, for any number of data sets.

It climbs from starts that lie far apart. A data set is settled if its first climbs agree, or once
a further round of them gains nothing, unless another data set's maximum fits it better.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.walls import Barrier, Walls
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.numerics.gram import gram, singular_values
from pymc_mdl.numerics.optimise.maximise import MAX_ITERATIONS, RIDGE, Maxima, Problems, maximise
from pymc_mdl.numerics.optimise.starts import other_peaks, spread_starts

SAME = 3e-4
"""Two maxima within this many nats count as one."""
BARRIERS = (1e-2, 1e-4, 1e-6, 1e-9)
ROUNDS, PEAKS = 6, 8
WORK = 1e6
"""Bounds the lines through one maximum: points times data values."""
PROBLEM_NUMBERS = 400_000
"""Bounds the memory of one call of the optimiser: problems times parameters squared."""


class Fitter:
    """Points lie along the last axis. `pool` holds the candidates for the first starts."""

    def __init__(
        self, block: Block, pool: np.ndarray | None = None, box: np.ndarray | None = None
    ) -> None:
        self.block, self.likelihood = block, block.likelihood
        self.pool = block.pool if pool is None else pool
        self.box = block.box if box is None else box

    def fit(
        self,
        data: Data,
        starts: int,
        tolerance: float = 1e-7,
        first: np.ndarray | None = None,
        seed: np.random.Generator | int = 0,
    ) -> Maxima:
        """The best maximum of each data set. A column `first` is among the starts of all."""
        size = max(PROBLEM_NUMBERS * 10 // max(self.pool.shape[1], self.likelihood.cost), 1)
        if len(data) > size:
            chunks = (data[start : start + size] for start in range(0, len(data), size))
            return _joined((self.fit(c, starts, tolerance, first, seed) for c in chunks), -1)
        x, rng = self._starts(data, self.pool, starts), np.random.default_rng(seed)
        if first is not None and first.size:
            x[..., -1] = first
        found = self._climb(data, x, tolerance)
        best, distinct = _best(found), _distinct(found)
        # A few impossible starts are no sign of a second maximum.
        unsettled = ~best.converged | (distinct > 1) | (np.isinf(found.value).mean(1) > 0.25)
        for number in range(1, ROUNDS + 1):
            # Climbs that share a plateau agree, but another data set's maximum may be higher.
            maxima = best.x[:, :: -(-len(data) // self.pool.shape[1])]
            if len(data) > 1:
                unsettled |= self._table(data, maxima).max(1) > best.value + SAME
            [which] = np.nonzero(unsettled)
            if not which.size:
                break
            own, before = data.taken(which), best.value[which]
            # The data may lie outside a support that moves, at all but a few points.
            count = min(128 * 4**number, 16384, 10 * WORK / self.likelihood.cost) / len(own)
            pool = np.hstack([maxima, self.block.scattered(max(int(count), 256), rng)])
            x = self._starts(own, pool, 2 * starts + PEAKS)
            # The more maxima the climbs have found, the narrower their basins.
            cells = int(16 * np.mean(distinct[which] ** 2))
            x[..., -PEAKS:] = self._peaks(own, best.x[:, which], cells, x[..., -PEAKS:])
            found = self._climb(own, x, tolerance)
            _keep(best, which, _best(found))
            distinct[which] = _distinct(found)
            unsettled[which] = (best.value[which] > before + SAME) | (before == -np.inf)
        return best

    def search(self, data: Data, initial: np.ndarray, rng: np.random.Generator) -> Maxima:
        """A thorough `fit`, for real data. The model's `initial` θ is among the starts."""
        block, chart = self.block, self.block.chart
        most = 24 if block.size > 1 else 8
        starts = int(np.clip(3e5 / (self.likelihood.cost * block.size), 4, most))
        first = chart.locate(initial[:, None])
        first = first[:, chart.contains(initial[:, None]) & np.isfinite(first).all()]
        pool = np.hstack([self.pool, block.scattered(min(self.pool.shape[1], 256), rng)])
        return Fitter(block, pool).fit(data, starts, 1e-10, first, rng)

    def climbed(self, data: Data, x: np.ndarray) -> np.ndarray:
        """The local maximum of one data set from one point."""
        return self._climb(data, x[:, None, None], 1e-6).x[:, 0, 0]

    def from_starts(self, data: Data, starts: range, tolerance: float) -> Maxima:
        """The local maxima from some of each data set's starts, as (..., data set, start)."""
        return self._climb(data, self._starts(data, self.pool, starts.stop)[..., starts], tolerance)

    def starts_needed(self, data: Data) -> int:
        """How many starts data sets like these need, from a thorough fit of some of them."""
        affordable = 3e6 / (self.likelihood.cost * self.block.size)
        count = min(len(data), int(np.clip(affordable / 6, 8, 128)))
        found = self.from_starts(
            data.taken(np.linspace(0, len(data) - 1, count).astype(int)), range(6), 1e-7
        )
        reached = found.value >= found.value.max(1, keepdims=True) - 3 * SAME
        if reached.all():
            return 1
        # A few data sets are far harder than the average, so one miss already calls for several.
        for_average = np.ceil(np.log(1e-4) / np.log(1 - reached.mean() + 1e-9))
        return int(np.clip(max(for_average, 2 + reached.argmax(1).max()), 4, 16))

    @np.errstate(over="ignore")
    def _table(self, data: Data, x: np.ndarray) -> np.ndarray:
        return self.likelihood.table(self.block.place(x).theta, data)

    def _starts(self, data: Data, pool: np.ndarray, count: int) -> np.ndarray:
        """As (side, data set, start)."""
        return pool[:, spread_starts(self._table(data, pool), pool, self.block.cube.arcsine, count)]

    def _peaks(self, data: Data, best: np.ndarray, cells: int, others: np.ndarray) -> np.ndarray:
        """The highest other peaks on the lines through each maximum, or `others` for lack of them.

        With the other parameters at their best, a basin shows that is too narrow for any start.
        """
        chart, (size, sets) = self.block.chart, best.shape
        cells = int(min(cells, WORK / (self.likelihood.cost * size), 4096 / sets**0.5))
        if cells < 16:
            return others
        levels = (np.arange(cells) + 0.5) / cells
        # An open side has half its points around the maximum, at every scale.
        offsets = np.sinh(np.linspace(-1, 1, cells // 2) * np.where(chart.real, 9, 3)[:, None])
        near = chart.constrained(chart.unconstrained(best)[..., None] + offsets[:, None])[0]
        usual = np.quantile(self.pool, levels[::2], 1).T[:, None].repeat(sets, 1)
        lines = np.where(chart.bounded[:, None, None], levels, np.sort(np.dstack([usual, near])))
        lines = lines.clip(*self.box[..., None])
        x = np.where(np.eye(size)[:, None, :, None], lines[:, :, None], best[..., None, None])
        x, each = x.reshape(size, sets, -1), np.arange(sets)
        problems = self._problems(data, each.repeat(size * cells))
        with np.errstate(all="ignore"):
            heights = problems.value(x.reshape(size, -1), np.arange(x[0].size))
        home = (lines < best[..., None]).sum(2).T
        heights = other_peaks(heights.reshape(sets, size, cells), home, SAME).reshape(sets, -1)
        top = each[:, None], np.argsort(heights)[:, -PEAKS:]
        return np.where(heights[top] > -np.inf, x[:, *top], others)

    @cached_property
    def walls(self) -> Walls | None:
        # Without information the support usually moves with θ, and the maximum sits on its edge.
        is_plain = not self.block.outside.size and self.likelihood.missing_information is None
        return None if is_plain or self.block.description.integrated else Walls(self.block)

    @cached_property
    def is_collinear(self) -> bool:
        """Whether the information loses a direction unless it is kept as a factor."""
        block = self.block
        if block.rank < 2 or self.likelihood.missing_information is not None:
            return False
        values = singular_values(block.factor(block.typical[:, :1])[0] * block.scale[:, None])
        return values[0, block.rank - 1] ** 2 < 10 * RIDGE

    def _climb(self, data: Data, x: np.ndarray, tolerance: float) -> Maxima:
        """The local maximum from each of `x`, which is (side, data set, start)."""
        size, sets, starts = x.shape
        most = max(PROBLEM_NUMBERS // size**2 // starts, 16)
        if sets > most:
            chunks = [slice(start, start + most) for start in range(0, sets, most)]
            return _joined((self._climb(data[c], x[:, c], tolerance) for c in chunks), -2)
        x, owners = x.reshape(size, -1), np.arange(sets).repeat(starts)
        if self.walls is None or not (rows := self.walls.crossed(data)).size:
            # Steps through integrals are dear, and such a maximum is checked again afterwards.
            steps = MAX_ITERATIONS // (5 if self.block.description.integrated else 1)
            problems = self._problems(data, owners)
            x, value, converged = maximise(problems, x, tolerance, starts, steps)
        else:
            for weight in BARRIERS:
                problems = self._problems(data, owners, Barrier(self.walls, rows, weight))
                x, _, converged = maximise(problems, x, tolerance)
            value = self._problems(data, owners).value(x, np.arange(len(owners)))
        if self.likelihood.densities:
            value[~self.likelihood.is_plausible(self.block.place(x).theta, data, owners)] = -np.inf
        return Maxima(*(a.reshape(*a.shape[:-1], sets, starts) for a in (x, value, converged)))

    def _problems(self, data: Data, owners: np.ndarray, barrier: Barrier | None = None) -> Problems:
        block, likelihood = self.block, self.likelihood

        def value(x: np.ndarray, problems: np.ndarray) -> np.ndarray:
            theta, _, log_jacobian = block.place(x)
            values = likelihood.value(theta, data, owners[problems])
            if barrier:
                values += barrier.terms(theta, data.taken(owners[problems]))[0]
            return np.where(log_jacobian > -np.inf, values, -np.inf)

        def derivatives(x: np.ndarray, problems: np.ndarray) -> tuple:
            theta, slopes, log_jacobian = block.place(x, with_slopes=True)
            values, gradient, metric = likelihood.derivatives(theta, slopes, data, owners[problems])
            if barrier:
                height, pull, root = barrier.terms(theta, data.taken(owners[problems]), slopes)
                values, gradient, metric = values + height, gradient + pull, metric + gram(root)
            return np.where(log_jacobian > -np.inf, values, -np.inf), gradient, metric

        def factor(x: np.ndarray, problems: np.ndarray) -> np.ndarray:
            theta, slopes, _ = block.place(x, with_slopes=True)
            roots = [likelihood.factor(theta, slopes)[0]]
            if barrier:
                roots.append(barrier.terms(theta, data.taken(owners[problems]), slopes)[2])
            return np.vstack(roots)

        (lower, upper), scale = self.box, block.scale[:, None]
        exact = factor if self.is_collinear else None
        return Problems(value, derivatives, lower, upper, scale, likelihood.has_metric, exact)


def _joined(parts: Iterable[Maxima], axis: int) -> Maxima:
    return Maxima(*(np.concatenate(field, axis) for field in zip(*parts, strict=True)))


def _keep(best: Maxima, which: np.ndarray, more: Maxima) -> None:
    """Take over, in place, whatever in `more` improves on the data sets `which`."""
    better = more.value > best.value[which] - SAME * ~best.converged[which]
    for own, new in zip(best, more, strict=True):
        own[..., which[better]] = new[..., better]


def _best(found: Maxima) -> Maxima:
    each, top = np.arange(len(found.value)), found.value.argmax(1)
    value = found.value[each, top]
    converged = (found.converged & (found.value >= value[:, None] - SAME)).any(1)
    return Maxima(found.x[:, each, top], value, converged)


def _distinct(found: Maxima) -> np.ndarray:
    """How many different maxima each data set's climbs reached."""
    ordered = np.sort(np.where(np.isfinite(found.value), found.value, np.nan))
    return 1 + (np.diff(ordered) > SAME).sum(1)

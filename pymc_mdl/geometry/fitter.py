"""The one fitter: the maximum likelihood in a block's region, for any number of data sets."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.walls import Walls
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.numerics.optimise.maximise import Maxima, Problems, maximise
from pymc_mdl.numerics.optimise.starts import other_peaks, spread_starts

SAME = 3e-4
"""Two maxima within this many nats count as one."""
BARRIERS = (1e-2, 1e-4, 1e-6, 1e-9)
SWEEPS, PEAKS, SWEEP_WORK = 6, 8, 1e6
PROBLEM_NUMBERS = 400_000
"""Bounds the memory of one call of the optimiser: problems times parameters squared."""


class Fitter:
    """Points lie along the last axis. `pool` holds the candidates for starts."""

    def __init__(
        self, block: Block, pool: np.ndarray | None = None, box: np.ndarray | None = None
    ) -> None:
        self.block, self.likelihood = block, block.likelihood
        self.pool = block.pool if pool is None else pool
        self.pool_theta = block.place(self.pool).theta
        self.box = block.box if box is None else box

    @cached_property
    def walls(self) -> Walls | None:
        # Without information the support usually moves with θ, and the maximum sits on its edge.
        if not self.block.outside.size and self.likelihood.missing_information is None:
            return None
        walls = Walls(self.block)
        return walls if walls.rows.size else None

    def _climb(
        self, data: Data, owners: np.ndarray, x: np.ndarray, tolerance: float, rivals: int
    ) -> Maxima:
        """The local maximum from each column of `x`, for the data set that `owners` names."""
        size = max(PROBLEM_NUMBERS // self.block.size**2 // rivals, 16) * rivals
        if len(owners) > size:
            chunks = [slice(start, start + size) for start in range(0, len(owners), size)]
            return _joined(self._climb(data, owners[c], x[:, c], tolerance, rivals) for c in chunks)
        if self.walls is None:
            x, value, converged = maximise(self._problems(data, owners, 0), x, tolerance, rivals)
        else:
            for barrier in BARRIERS:
                x, _, converged = maximise(self._problems(data, owners, barrier), x, tolerance)
            value = self._problems(data, owners, 0).value(x, np.arange(len(owners)))
        if self.likelihood.densities:
            value[~self.likelihood.is_plausible(self.block.place(x).theta, data, owners)] = -np.inf
        return Maxima(x, value, converged)

    def _problems(self, data: Data, owners: np.ndarray, barrier: float) -> Problems:
        def value(x: np.ndarray, problems: np.ndarray) -> np.ndarray:
            theta, _, log_jacobian = self.block.place(x)
            values = self.likelihood.value(theta, data, owners[problems])
            if barrier and self.walls is not None:
                values += barrier * self.walls.log_heights(theta)
            return np.where(log_jacobian > -np.inf, values, -np.inf)

        def derivatives(x: np.ndarray, problems: np.ndarray) -> tuple:
            theta, slopes, log_jacobian = self.block.place(x, with_slopes=True)
            terms = self.likelihood.derivatives(theta, slopes, data, owners[problems])
            if barrier and self.walls is not None:
                for term, extra in zip(terms, self.walls.barrier(theta, slopes), strict=True):
                    term += barrier * extra
            terms[0][log_jacobian == -np.inf] = -np.inf
            return terms

        (lower, upper), has_metric = self.box, self.likelihood.has_metric
        return Problems(value, derivatives, lower, upper, self.block.scale[:, None], has_metric)

    def from_starts(
        self, data: Data, starts: range, tolerance: float, first: np.ndarray | None = None
    ) -> Maxima:
        """The local maxima from some of each data set's starts, as (..., data set, start)."""
        table = self.likelihood.table(self.pool_theta, data)
        chosen = spread_starts(table, self.pool, self.block.cube.arcsine, starts.stop)
        x = self.pool[:, chosen[:, starts.start :]]
        if first is not None and first.size:
            x[..., -1] = first
        x = x.reshape(len(x), -1)
        owners = np.repeat(np.arange(len(data)), len(starts))
        found = self._climb(data, owners, x, tolerance, len(starts))
        return Maxima(*(a.reshape(*a.shape[:-1], len(data), len(starts)) for a in found))

    def fit(
        self, data: Data, starts: int, tolerance: float = 1e-7, first: np.ndarray | None = None
    ) -> Maxima:
        """The best maximum of each data set. Starts that disagree or fail bring in many more.

        Real data come with `first`, which holds a start that must be among them, or no column.
        """
        size = max(PROBLEM_NUMBERS * 10 // max(self.pool.shape[1], self.likelihood.cost), 1)
        if len(data) > size:
            chunks = (data[start : start + size] for start in range(0, len(data), size))
            return _joined(self.fit(chunk, starts, tolerance, first) for chunk in chunks)
        found = self.from_starts(data, range(starts), tolerance, first)
        best = _best(found)
        doubtful = np.flatnonzero(
            ~best.converged | (found.value < best.value[:, None] - SAME).any(1)
        )
        if doubtful.size:
            further = range(starts, 4 * starts + 4)
            more = self.from_starts(data.taken(doubtful), further, tolerance)
            _keep(best, doubtful, _best(more))
            # Of simulated data sets, only those where most climbs end on a peak of their own.
            peaks = (np.diff(np.sort(np.fmax(more.value, -1e300)), axis=1) > 100 * SAME).sum(1)
            rugged = doubtful if first is not None else doubtful[peaks > len(further) / 2 + 2]
            self._sweep(data, best, rugged[np.isfinite(best.value[rugged])], tolerance)
        for _ in range(3 if len(data) > 1 else 0):
            # Starts that share a plateau agree, but another data set's maximum may still be higher.
            lent = best.x[:, :: -(-len(data) // self.pool.shape[1])]
            table = self.likelihood.table(self.block.place(lent).theta, data)
            [beaten] = np.nonzero(table.max(1) > best.value + SAME)
            if not beaten.size:
                break
            x = lent[:, table[beaten].argmax(1)]
            _keep(best, beaten, self._climb(data, beaten, x, tolerance, 1))
        return best

    def search(self, data: Data, initial: np.ndarray, rng: np.random.Generator) -> Maxima:
        """A thorough `fit`, for real data. The model's `initial` θ is among the starts."""
        block, count = self.block, min(self.pool.shape[1], 256)
        most = 24 if block.size > 1 else 8
        starts = int(np.clip(3e5 / (self.likelihood.cost * block.size), 4, most))
        first = block.chart.locate(initial[:, None])
        first = first[:, block.chart.contains(initial[:, None]) & np.isfinite(first).all()]
        while True:
            fitter = Fitter(block, np.hstack([self.pool, block.scattered(count, rng)]))
            best = fitter.fit(data, starts, 1e-10, first)
            # The data may lie outside a support that moves, at all but a few points.
            if np.isfinite(best.value).all() or count * max(self.likelihood.cost, 1000) > 1e7:
                return best
            count *= 8

    def _sweep(self, data: Data, best: Maxima, which: np.ndarray, tolerance: float) -> None:
        """Climb from the other peaks on the lines through each maximum, until none is higher.

        With the other parameters at their best, a basin shows that is too narrow for any start.
        """
        block, size = self.block, self.block.size
        count = int(
            min(SWEEP_WORK / (self.likelihood.cost * size), 4096 / max(len(which), 1) ** 0.5)
        )
        if count < 16 or not which.size:
            return
        levels, chart = (np.arange(count) + 0.5) / count, block.chart
        offsets = np.sinh(np.linspace(-1, 1, count // 2) * np.where(chart.real, 9, 3)[:, None])
        usual = np.quantile(self.pool, levels[::2], 1).T
        for owner in which:
            for _ in range(SWEEPS):
                # An open side has half its points around the maximum, at every scale.
                near = chart.constrained(chart.unconstrained(best.x[:, [owner]]) + offsets)[0]
                lines = np.where(chart.bounded[:, None], levels, np.sort(np.hstack([usual, near])))
                lines = lines.clip(*self.box)
                x = np.tile(best.x[:, owner, None, None], (size, count))
                x[np.arange(size), np.arange(size)] = lines
                x, owners = x.reshape(size, -1), np.full(size * count, owner)
                with np.errstate(all="ignore"):
                    heights = self._problems(data, owners, 0).value(x, np.arange(len(owners)))
                home = (lines < best.x[:, owner, None]).sum(1)
                peaks = other_peaks(heights.reshape(size, count), home, SAME)[:PEAKS]
                if not peaks.size:
                    break
                before = best.value[owner]
                found = self._climb(data, owners[peaks], x[:, peaks], tolerance, 1)
                _keep(best, owners[:1], _best(Maxima(*(a[..., None, :] for a in found))))
                if best.value[owner] < before + SAME:
                    break

    def polished(self, data: Data, x: np.ndarray, value: float) -> tuple[np.ndarray, float]:
        """Scoring steps by QR of the factor, which neither units nor a collinear design disturb."""
        problem, only = self._problems(data, np.zeros(1, int), 0), np.zeros(1, int)
        for _ in range(20 if self.likelihood.missing_information is None else 0):
            factor = self.block.factor(x[:, None])[0][:, :, 0]
            lengths = np.linalg.norm(factor, axis=0)
            if not (np.isfinite(lengths) & (lengths > 0)).all():
                break
            _, values, axes = np.linalg.svd(np.linalg.qr(factor / lengths, mode="r"))
            values, axes = values[: self.block.rank], axes[: min(self.block.rank, len(values))]
            if not values.size or values[-1] < 1e-14:
                break
            gradient = problem.derivatives(x[:, None], only)[1][:, 0]
            step = axes.T @ (axes @ (gradient / lengths) / values**2) / lengths
            trials = problem.clipped(x[:, None] + step[:, None] * [1, 0.5, 0.1])
            reached = problem.value(trials, only.repeat(3))
            if not reached.max() > value + 1e-9:
                break
            x, value = trials[:, reached.argmax()], reached.max()
        return x, value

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


def _joined(parts: Iterable[Maxima]) -> Maxima:
    return Maxima(*(np.concatenate(field, -1) for field in zip(*parts, strict=True)))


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

"""The one fitter: the maximum likelihood in a block's region, for any number of data sets."""

from functools import cached_property

import numpy as np

from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.rounding import quiet_box
from pymc_mdl.criteria.geometry.walls import Walls
from pymc_mdl.fisher.likelihood import Data
from pymc_mdl.numerics.maximise import Maxima, Problems, maximise

SAME = 3e-4
"""Two maxima within this many nats count as one."""
BARRIERS = (1e-2, 1e-4, 1e-6, 1e-9)
PROBLEM_NUMBERS = 400_000
"""Bounds the memory of one call of the optimiser: problems times parameters squared."""


def _spread_ranks(count: int) -> np.ndarray:
    """Where each start stands among the pool, best first, as a share: 0, then ever finer."""
    return (np.arange(count) * 0.6180339887 % 1) ** 2


class Fitter:
    def __init__(self, block: Block, pool: np.ndarray | None = None) -> None:
        self.block, self.likelihood = block, block.likelihood
        self.pool = block.pool if pool is None else pool
        self.pool_theta = block.place(self.pool).theta
        if "box" not in block.memo:
            block.memo["box"] = quiet_box(block)
        self.lower, self.upper = block.memo["box"]

    @cached_property
    def walls(self) -> Walls | None:
        # Without information the support usually moves with θ, and the maximum sits on its edge.
        if self.block.scatter[1].all() and self.likelihood.missing_information is None:
            return None
        walls = Walls(self.block)
        return walls if walls.rows.size else None

    def climb(self, data: Data, owners: np.ndarray, x: np.ndarray, tolerance: float) -> Maxima:
        """The local maximum from each row of `x`, for the data set that `owners` names."""
        walls, size = self.walls, max(PROBLEM_NUMBERS // self.block.size**2, 16)
        if len(x) > size:
            chunks = [slice(start, start + size) for start in range(0, len(x), size)]
            parts = [self.climb(data, owners[c], x[c], tolerance) for c in chunks]
            return Maxima(*map(np.concatenate, zip(*parts, strict=True)))

        if walls is None:
            return maximise(self._problems(data, owners, 0), x, tolerance)
        for barrier in BARRIERS:
            x, _, converged = maximise(self._problems(data, owners, barrier), x, tolerance)
        return Maxima(x, self._problems(data, owners, 0).value(x, np.arange(len(x))), converged)

    def _problems(self, data: Data, owners: np.ndarray, barrier: float) -> Problems:
        def value(x: np.ndarray, problems: np.ndarray) -> np.ndarray:
            theta, _, log_jacobian = self.block.place(x.T.copy())
            values = self.likelihood.value(theta, data[owners[problems]])
            if barrier and self.walls is not None:
                values += barrier * self.walls.log_heights(theta)
            return np.where(log_jacobian > -np.inf, values, -np.inf)

        def derivatives(x: np.ndarray, problems: np.ndarray) -> tuple:
            theta, slopes, log_jacobian = self.block.place(x.T.copy(), with_slopes=True)
            terms = self.likelihood.climb(theta, slopes, data[owners[problems]])
            if barrier and self.walls is not None:
                for term, extra in zip(terms, self.walls.barrier(theta, slopes), strict=True):
                    term += barrier * extra
            terms[0][log_jacobian == -np.inf] = -np.inf
            return terms

        has_metric = self.likelihood.missing_information is None
        return Problems(value, derivatives, self.lower, self.upper, self.block.scale, has_metric)

    def from_starts(self, data: Data, starts: range, tolerance: float) -> Maxima:
        """The local maxima from some of each data set's starts, as (data set, start, ...)."""
        table = self.likelihood.table(self.pool_theta, data)
        if starts == range(1):
            chosen = table.argmax(1)[:, None]
        else:
            usable = np.isfinite(table).sum(1, keepdims=True)
            ranks = (_spread_ranks(starts.stop)[starts.start :] * usable).astype(int)
            chosen = np.take_along_axis(np.argsort(-table, axis=1), ranks, axis=1)
        owners = np.repeat(np.arange(len(data)), len(starts))
        found = self.climb(data, owners, self.pool[:, chosen.ravel()].T, tolerance)
        return Maxima(*(a.reshape(len(data), len(starts), *a.shape[1:]) for a in found))

    def fit(self, data: Data, starts: int, tolerance: float = 1e-7) -> Maxima:
        """The best maximum of each data set. Starts that disagree or fail bring in many more."""
        size = max(PROBLEM_NUMBERS * 10 // max(self.pool.shape[1], self.likelihood.cost), 1)
        if len(data) > size:
            parts = [
                self.fit(data[s : s + size], starts, tolerance) for s in range(0, len(data), size)
            ]
            return Maxima(*map(np.concatenate, zip(*parts, strict=True)))
        found = self.from_starts(data, range(starts), tolerance)
        best = _best(found)
        doubtful = np.flatnonzero(
            ~best.converged | (found.value < best.value[:, None] - SAME).any(1)
        )
        if doubtful.size:
            more = _best(self.from_starts(data[doubtful], range(starts, 4 * starts + 4), tolerance))
            better = more.value > best.value[doubtful] - SAME * ~best.converged[doubtful]
            for own, new in zip(best, more, strict=True):
                own[doubtful[better]] = new[better]
        return best

    def polished(self, data: Data, x: np.ndarray, value: float) -> tuple[np.ndarray, float]:
        """Scoring steps by SVD of the factor, for a design too collinear for its Gram matrix."""
        problem, only = self._problems(data, np.zeros(1, int), 0), np.zeros(1, int)
        for _ in range(20 if problem.has_metric else 0):
            factor = self.block.factor(x[:, None])[0][:, :, 0]
            lengths = np.linalg.norm(factor, axis=0)
            if not (np.isfinite(lengths) & (lengths > 0)).all():
                break
            _, values, axes = np.linalg.svd(np.linalg.qr(factor / lengths, mode="r"))
            values, axes = values[: self.block.rank], axes[: min(self.block.rank, len(values))]
            if not values.size or not 1e-14 < values[-1] < 1e-4:
                break
            gradient = problem.derivatives(x[None], only)[1][0]
            step = axes.T @ (axes @ (gradient / lengths) / values**2) / lengths
            trials = problem.clipped(x + np.array([[1], [0.5], [0.1]]) * step)
            reached = problem.value(trials, only.repeat(3))
            if not reached.max() > value + 1e-9:
                break
            x, value = trials[reached.argmax()], reached.max()
        return x, value

    def starts_needed(self, data: Data) -> int:
        """How many starts data sets like these need, from a thorough fit of some of them."""
        affordable = 3e6 / (self.likelihood.cost * self.block.size)
        count = min(len(data), int(np.clip(affordable / 6, 8, 96)))
        found = self.from_starts(
            data[np.linspace(0, len(data) - 1, count).astype(int)], range(6), 1e-7
        )
        reached = found.value >= found.value.max(1, keepdims=True) - 3 * SAME
        if reached.all():
            return 1
        return int(
            np.clip(np.ceil(np.log(1e-4) / np.log(1 - reached.mean() + 1e-9)), 2, 12)
            + reached.argmax(1).max()
        )


def _best(found: Maxima) -> Maxima:
    each, top = np.arange(len(found.value)), found.value.argmax(1)
    value = found.value[each, top]
    converged = (found.converged & (found.value >= value[:, None] - SAME)).any(1)
    return Maxima(found.x[each, top], value, converged)

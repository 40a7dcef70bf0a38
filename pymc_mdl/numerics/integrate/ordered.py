"""Independent variables given that they ascend, from their distribution functions on a grid."""

import numpy as np


class Ascending:
    """From an ascending (point,) grid and the (variable, point) distribution functions on it.

    The grid cuts the line into cells. Variables in ascending cells certainly ascend, and those in
    descending cells do not, so ties alone are in doubt. That bounds the chance from both sides.
    """

    def __init__(self, grid: np.ndarray, cdfs: np.ndarray) -> None:
        self.edges = np.concatenate([grid[:1], grid, grid[-1:]])
        self.cells = np.maximum(np.diff(cdfs, prepend=0, append=1), 0)
        low, high = (self._running(ties)[1] for ties in (0.0, 1.0))
        self.cumulative, self.log_chance = self._running(0.5)
        self.error = max(high - self.log_chance, self.log_chance - low)
        """A bound on the error of `log_chance`."""

    def _running(self, ties: float) -> tuple[list[np.ndarray], float]:
        """Each variable's distribution function given that those before it ascend to it."""
        functions, log_chance, below = [], 0.0, np.ones(self.cells.shape[1])
        for cells in self.cells:
            weights = cells * below
            log_chance += float(np.log(weights.sum()))
            weights /= weights.sum()
            functions.append(np.append(0, weights.cumsum()))
            below = functions[-1][:-1] + ties * weights
        return functions, log_chance

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, variable), from the last variable down, and even within a cell."""
        columns, ceiling = [], np.full(count, np.inf)
        for function in reversed(self.cumulative):
            level = rng.random(count) * np.interp(ceiling, self.edges, function)
            ceiling = np.interp(level, function, self.edges)
            columns.append(ceiling)
        return np.column_stack(columns[::-1])

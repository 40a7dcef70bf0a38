"""Splits the number line at the anchors, and finds where on each side the mass lies.

Everything is on the log of the distance from the nearest anchor, so no scale is special.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pymc_mdl.fisher.generic.panels import NODES

type AtOffsets = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes (n,) indices of parameter points, (n,) anchors and (nodes, n) offsets. Row 0 is logp."""

FARTHEST = 600.0
FARTHEST_INTEGER = 36.0
COARSE_GRID = np.array([-400.0, -128, -48, -16, 0, 16, 48, 128, 400])
FINE_GRID = np.arange(-45.25, 46, 0.5)

_LATTICE = 4.0
_MOST_LATTICE_EDGES = 32
_BELOW = np.array([-2 * FARTHEST, -200, -64, -24, -8])
_ABOVE = np.array([4, 12, 32, 100, 2 * FARTHEST])
_AROUND_PEAK = np.outer([-1, 1], [3, 10, 40, 256, 4096, 65536]).ravel()
_NARROW = 0.4
_NO_MASS = -100.0


def possible(log_mass: np.ndarray) -> np.ndarray:
    """No mass where a formula gives NaN, or overflows to more than any true density could be."""
    return np.where(log_mass < 50, log_mass, -np.inf)


@dataclass(frozen=True)
class Sides:
    """Stretches from an anchor to halfway to the next, or to infinity."""

    point: np.ndarray
    anchor: np.ndarray
    sign: np.ndarray
    reach: np.ndarray
    discrete: bool

    def __getitem__(self, chosen: np.ndarray) -> "Sides":
        fields = self.point, self.anchor, self.sign, self.reach
        point, anchor, sign, reach = (field[chosen] for field in fields)
        return Sides(point, anchor, sign, reach, self.discrete)

    @property
    def limits(self) -> tuple[float, np.ndarray]:
        """The range of the log distance."""
        if self.discrete:
            return 0.0, np.minimum(np.log(self.reach), FARTHEST_INTEGER)
        return -FARTHEST, np.clip(np.log(self.reach), -FARTHEST, FARTHEST)

    def log_mass(self, logp: AtOffsets, logs: np.ndarray) -> np.ndarray:
        """The log density of the log distance."""
        distances = np.round(np.exp(logs)) if self.discrete else np.exp(logs)
        return possible(logp(self.point, self.anchor, self.sign * distances)[0] + logs)


def sides_of(anchors: np.ndarray, discrete: bool) -> Sides:
    """From sorted anchors of shape (anchor, point), in which NaN marks the unused."""
    gaps = np.nan_to_num(np.diff(anchors, axis=0), nan=np.inf) - discrete
    half = np.floor(gaps / 2) if discrete else gaps / 2
    end = np.full((1, anchors.shape[1]), np.inf)
    reach = np.array(
        [np.vstack([end, np.where(gaps < np.inf, gaps - half, 0)]), np.vstack([half, end])]
    )
    side, which, point = np.nonzero((reach > 0) & np.isfinite(anchors))
    return Sides(point, anchors[which, point], 2.0 * side - 1, reach[side, which, point], discrete)


def _peaks(logp: AtOffsets, sides: Sides, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position and width of the peak on each side, by a pattern search. NaN where empty."""
    low, high = sides.limits
    grid = grid[np.searchsorted(grid, low) : np.searchsorted(grid, high.max()) + 1]
    values = sides.log_mass(logp, np.minimum(grid[:, None], high))
    best, height = values.argmax(0), values.max(0)
    centre = np.where(height > -np.inf, np.minimum(grid[best], high), np.nan)
    gaps = np.diff(grid, prepend=grid[0] - 1, append=grid[-1] + 1)
    width = np.maximum(gaps[best], gaps[best + 1])
    active = np.flatnonzero(height > -np.inf)
    for _ in range(50):
        if not active.size:
            break
        width[active] /= 2
        trials = np.clip(centre[active] + np.outer([-1, 1], width[active]), low, high[active])
        values = sides[active].log_mass(logp, trials)
        top, before = values.max(0), height[active]
        chosen = np.where(values[0] > values[1], trials[0], trials[1])
        centre[active] = np.where(top > before, chosen, centre[active])
        height[active] = np.maximum(top, before)
        active = active[height[active] - np.minimum(values.min(0), before) > 1]
    return centre, width


def panel_edges(
    components: Sequence[AtOffsets], sides: Sides, count: int, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Increasing edges for each side that holds any mass, as flat (side, edge) arrays.

    The first component is the whole density. Edges are those of `Panels` or `IntegerPanels`.
    """
    centres, widths = np.array([_peaks(logp, sides, grid) for logp in components]).swapaxes(0, 1)
    occupied = np.flatnonzero(np.isfinite(centres).any(0))
    sides, centres, widths = sides[occupied], centres[:, occupied], widths[:, occupied]
    centres[sides.log_mass(components[0], centres) < _NO_MASS] = np.nan

    # Information can gather on one side at a scale that shows as a peak only on another.
    lowest, highest = np.full((2, count), np.nan)
    np.fmin.at(lowest, sides.point, np.fmin.reduce(centres))
    np.fmax.at(highest, sides.point, np.fmax.reduce(centres))
    first = _LATTICE * np.floor(np.nan_to_num(lowest[sides.point]) / _LATTICE)
    last = _LATTICE * np.ceil(np.nan_to_num(highest[sides.point]) / _LATTICE)
    steps = np.arange(min(np.max(last - first, initial=0) / _LATTICE, _MOST_LATTICE_EDGES) + 1)
    spacing = np.maximum(_LATTICE, (last - first) / _MOST_LATTICE_EDGES)
    lattice = np.minimum(first + np.outer(steps, spacing), last)

    # Rounding makes the edges of two components coincide where their peaks do.
    widths = 2 ** np.round(np.log2(np.where(widths < _NARROW, widths, np.nan)))
    spans = _AROUND_PEAK[:, None, None] * widths
    narrow = np.where(abs(spans) < 1.5, np.round(centres / widths) * widths + spans, np.nan)
    edges = np.vstack([first + _BELOW[:, None], lattice, last + _ABOVE[:, None], *narrow])
    edges = np.clip(edges, *sides.limits)
    if sides.discrete:
        end = np.minimum(sides.reach, np.floor(np.exp(FARTHEST_INTEGER))) + 1
        edges = np.where(edges < sides.limits[1], np.round(np.exp(edges)), end)
        exact = np.broadcast_to(1 + NODES * np.arange(3)[:, None], (3, len(end)))
        edges = np.minimum(np.vstack([exact, np.maximum(edges, exact[-1])]), end)
    edges = np.sort(edges.T, axis=1)
    side, position = np.nonzero(np.diff(edges, axis=1, prepend=-np.inf) > 0)
    return occupied[side], edges[side, position]

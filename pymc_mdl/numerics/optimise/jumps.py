"""Zooms in on where a vector function changes most, and tells a jump from a kink or a cusp."""

from collections.abc import Callable, Iterator

import numpy as np

CELLS, LEVELS = 8, 13

type Function = Callable[[np.ndarray], np.ndarray]


def _zoom(
    function: Function, start: np.ndarray, end: np.ndarray, first_cells: int = CELLS
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """At each level, where each line's oddest cell starts, and by how much it stands out."""
    size, lines = start.shape
    each = np.arange(lines)
    for cells in (first_cells, *[CELLS] * (LEVELS - 1)):
        grid = start[:, :, None] + (end - start)[:, :, None] * np.linspace(0, 1, cells + 1)
        values = function(grid.reshape(size, -1)).reshape(-1, lines, cells + 1)
        with np.errstate(invalid="ignore"):
            changes = np.diff(values / (1 + abs(values).max(2, keepdims=True)))
        changes = np.nan_to_num(changes, posinf=0, neginf=0)
        odd = abs(changes - np.median(changes, axis=2, keepdims=True)).max(0)
        cell = odd.argmax(1)
        start, end = grid[:, each, cell], grid[:, each, cell + 1]
        yield start, odd[each, cell]


def has_jump(function: Function, start: np.ndarray, end: np.ndarray) -> bool:
    """Whether the function jumps on any line from a column of `start` to that of `end`."""
    heights = [height for _, height in _zoom(function, start, end)]
    # A cusp such as |x|**0.05 shrinks slowly with the zoom, but a jump not at all.
    return bool(((heights[-1] > 1e-7) & (heights[-1] > 0.98 * heights[-4])).any())


def where_it_changes(
    function: Function, start: np.ndarray, end: np.ndarray, cells: int
) -> np.ndarray:
    """For each line a point where the function changes, however small a part of the line that is.

    A change that is undone again is seen only if it is wider than one of the `cells`.
    """
    *_, (points, _) = _zoom(function, start, end, cells)
    return points

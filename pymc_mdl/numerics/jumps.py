"""Tells a jump from a kink or a cusp by zooming in on it."""

from collections.abc import Callable

import numpy as np

CELLS, LEVELS = 8, 13


def has_jump(
    function: Callable[[np.ndarray], np.ndarray], start: np.ndarray, end: np.ndarray
) -> bool:
    """Whether a vector function jumps on any line from a column of `start` to that of `end`."""
    size, lines = start.shape
    steps, each = np.linspace(0, 1, CELLS + 1), np.arange(lines)
    heights = []
    for _ in range(LEVELS):
        grid = start[:, :, None] + (end - start)[:, :, None] * steps
        values = function(grid.reshape(size, -1)).reshape(-1, lines, CELLS + 1)
        with np.errstate(invalid="ignore"):
            changes = np.diff(values / (1 + abs(values).max(2, keepdims=True)))
        changes = np.nan_to_num(changes, posinf=0, neginf=0)
        odd = abs(changes - np.median(changes, axis=2, keepdims=True)).max(0)
        cell = odd.argmax(1)
        heights.append(odd[each, cell])
        start, end = grid[:, each, cell], grid[:, each, cell + 1]
    # A cusp such as |x|**0.05 shrinks slowly with the zoom, but a jump not at all.
    return bool(((heights[-1] > 1e-7) & (heights[-1] > 0.98 * heights[-4])).any())

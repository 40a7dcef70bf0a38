"""Draws a normal approximation in where its target ends at a cliff that curvature cannot see."""

from collections.abc import Callable

import numpy as np

REACH, DROP = 2.0, 2.0
"""A normal log density has dropped this far at that many standard deviations."""
CLIFF = 6.0
OCTAVES, BISECTIONS = 24, 6


def within_cliffs(
    height: Callable[[np.ndarray, np.ndarray], np.ndarray], centre: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A new centre, (coordinate, target), and a factor for each of `axes`, (axis, target).

    `axes` is (coordinate, axis, target), and `height` takes points and their targets' numbers.
    """
    size, count = centre.shape
    steps = np.stack([axes, -axes], axis=1).reshape(size, -1)
    owners = np.tile(np.arange(count), 2 * size)
    top = height(centre, np.arange(count))

    def has_dropped(rays: np.ndarray, lengths: np.ndarray, by: float) -> np.ndarray:
        own = owners[rays]
        return ~(height(centre[:, own] + steps[:, rays] * lengths, own) >= top[own] - by)

    reach = np.full(len(owners), REACH)
    [steep] = np.nonzero(
        has_dropped(np.arange(len(owners)), reach, CLIFF) & np.isfinite(top)[owners]
    )
    for halving in range(1, BISECTIONS + 1) if steep.size else ():
        nearer = reach[steep] * 2 ** (-OCTAVES / 2**halving)
        reach[steep] = np.where(has_dropped(steep, nearer, DROP), nearer, reach[steep])
    ahead, behind = reach.reshape(2, size, count)
    return centre + (axes * (ahead - behind) / 2).sum(1), (ahead + behind) / (2 * REACH)

"""The peak and width of every group's integrand, by Newton's method on its values alone.

Differences are taken in units of the width found so far, so that no step depends on a scale.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

STEP = 0.05
FLATTEST = 1e-2
"""A width grows by no more than the inverse root of this in one iteration."""
ITERATIONS = 40

type LogIntegrand = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From u as (group, axis, point, node), and the points' numbers, to (group, point, node)."""


class Peaks(NamedTuple):
    centre: np.ndarray
    """(group, axis, point)."""
    root: np.ndarray
    """(group, axis, axis, point): a triangular root of the covariance."""
    height: np.ndarray
    """(group, point)."""

    def placed(self, z: np.ndarray) -> np.ndarray:
        """u as (group, axis, point, node), from z as (group or 1, axis, node)."""
        if z.shape[1] == 1:
            return self.centre[..., None] + self.root[:, :, 0, :, None] * z[:, :, None]
        return self.centre[..., None] + self.root.swapaxes(2, 3) @ z[:, None]

    @property
    def log_volume(self) -> np.ndarray:
        return np.log(np.einsum("giip->gip", self.root)).sum(1)

    def at(self, points: np.ndarray | slice) -> "Peaks":
        return Peaks(*(field[..., points] for field in self))


def stencil(dimension: int) -> np.ndarray:
    unit, (first, second) = np.eye(dimension), np.tril_indices(dimension, -1)
    return STEP * np.hstack([unit, -unit, unit[:, first] + unit[:, second]])


def find_peaks(
    log_integrand: LogIntegrand, start: np.ndarray, tolerance: float, iterations: int = ITERATIONS
) -> Peaks:
    """Climb from `start`, until no group's peak moves or widens by `tolerance` of its width."""
    groups, size, count = start.shape
    live, offsets = np.arange(count), stencil(size)[None]
    root = np.tile(np.eye(size)[..., None], (groups, 1, 1, count))
    peaks = Peaks(start.copy(), root, log_integrand(start[..., None], live)[..., 0])
    lengths = np.ones((groups, count))
    for _ in range(iterations if size else 0):
        own = peaks.at(live)
        rises = log_integrand(own.placed(offsets), live) - own.height[..., None]
        # Where an integrand ends within the stencil, a narrower one is tried.
        smooth = np.isfinite(rises).all(-1)
        gradient, curvature = _differences(np.where(smooth[..., None], rises, 0), size)
        inverse = _inverse_root(curvature)
        inverse = np.where(smooth[:, None, None], inverse, np.eye(size)[..., None] / 8)
        pull = np.einsum("gijp,gjp->gip", inverse, gradient)
        root = np.einsum("gijp,gkjp->gikp", own.root, inverse)
        step = np.einsum("gijp,gjp->gip", root, pull) * lengths[:, None, live]
        trials = own.centre[..., None] + step[..., None] * [1, 0.25]
        heights = log_integrand(trials, live)
        is_long = heights[..., 0] >= heights[..., 1]
        gains = heights.max(-1) > own.height
        best = np.where(is_long[:, None], trials[..., 0], trials[..., 1])
        peaks.centre[..., live] = np.where(gains[:, None], best, own.centre)
        peaks.root[..., live] = root
        peaks.height[:, live] = np.maximum(heights.max(-1), own.height)
        moved = np.linalg.norm(pull, axis=1) * lengths[:, live]
        widened = abs(np.log(np.einsum("giip->gip", inverse))).max(1)
        lengths[:, live] = np.where(
            gains, np.minimum(4 * lengths[:, live], 1), lengths[:, live] / 16
        )
        going = (np.maximum(moved, widened) > tolerance) & np.isfinite(own.height)
        if not (live := live[going.any(0)]).size:
            break
    return peaks


def _differences(rises: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The gradient, and the lower triangle of minus the Hessian."""
    ahead, behind, across = np.split(rises.swapaxes(1, 2), [size, 2 * size], axis=1)
    curvature = np.zeros((len(rises), size, *ahead.shape[1:]))
    first, second = np.tril_indices(size, -1)
    curvature[:, first, second] = ahead[:, first] + ahead[:, second] - across
    curvature[:, range(size), range(size)] = -(ahead + behind)
    return (ahead - behind) / (2 * STEP), curvature / STEP**2


def _inverse_root(curvature: np.ndarray) -> np.ndarray:
    """The inverse of a Cholesky factor whose pivots are kept positive."""
    lower, inverse = np.zeros((2, *curvature.shape))
    for j in range(curvature.shape[1]):
        known = np.einsum("gikp,gkp->gip", lower[:, j:, :j], lower[:, j, :j])
        column = curvature[:, j:, j] - known
        pivot = np.sqrt(np.maximum(abs(column[:, :1]), FLATTEST))
        lower[:, j:, j] = np.where(column[:, :1] > FLATTEST, column / pivot, 0)
        inverse[:, j] = -np.einsum("gkp,gkip->gip", lower[:, j, :j], inverse[:, :j])
        inverse[:, j, j] = 1
        inverse[:, j] /= pivot
    return inverse

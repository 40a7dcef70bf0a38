"""Correlated normal draws kept inside the unit cube, with their exact density (the GHK sampler)."""

import numpy as np
from scipy.special import ndtr, ndtri


def draw_in_cube(
    centre: np.ndarray, factor: np.ndarray, first: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` points for each problem, as (side, problem, point), and their log density.

    `centre` is (side, problem) and `factor` the Cholesky factor of each problem's covariance.
    Point 0 is `first` rather than a draw, so that its density is known too.
    """
    size, problems = centre.shape
    points, scores = np.empty((size, problems, count)), np.empty((problems, size, count))
    log_density = np.zeros((problems, count))
    for j in range(size):
        mean = centre[j, :, None] + (factor[:, j : j + 1, :j] @ scores[:, :j])[:, 0]
        sd = factor[:, j, j, None]
        # A mean pushed far outside would leave no mass inside.
        mean = mean.clip(-2 * sd, 1 + 2 * sd)
        below = ndtr(-mean / sd)
        inside = ndtr((1 - mean) / sd) - below
        z = ndtri((below + inside * rng.random((problems, count))).clip(1e-300, 1 - 1e-16))
        z[:, 0] = (first[j] - mean[:, 0]) / sd[:, 0]
        scores[:, j], points[j] = z, mean + sd * z
        log_density -= z**2 / 2 + np.log(inside * sd * np.sqrt(2 * np.pi))
    return points.clip(1e-15, 1 - 1e-15), log_density

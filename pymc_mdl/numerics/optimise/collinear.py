"""The scoring step where AᵀA has too few digits for it, as in a cubic of the calendar year."""

import numpy as np
from scipy.optimize import lsq_linear


def bounded_step(
    factor: np.ndarray, gradient: np.ndarray, down: np.ndarray, up: np.ndarray
) -> np.ndarray:
    """For one point, the s between -`down` and `up` with the largest gᵀs - |As|² / 2."""
    lengths, step = np.linalg.norm(factor, axis=0), np.zeros(len(gradient))
    free = (lengths > 0) & (down + up > 0)
    if free.any() and np.isfinite(lengths).all():
        lengths = lengths[free]
        _, values, axes = np.linalg.svd(factor[:, free] / lengths, full_matrices=False)
        values, axes = values[values > 1e-14], axes[values > 1e-14]
        target = axes @ (gradient[free] / lengths) / values
        limits = -down[free] * lengths, up[free] * lengths
        step[free] = lsq_linear(values[:, None] * axes, target, limits, "bvls", 1e-15).x / lengths
    return step

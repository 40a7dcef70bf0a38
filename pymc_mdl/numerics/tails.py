"""The Pareto tail diagnostic of importance weights (Vehtari and others 2024)."""

import numpy as np

HEAVY_TAIL = 0.7
"""Above this shape neither the estimate nor its standard error can be trusted."""


def pareto_k(log_weights: np.ndarray) -> float:
    """The shape of a generalised Pareto fit to the largest weights; -inf if they have no tail.

    ArviZ's fit raises on tied weights, which are ordinary here, so this is the estimator of Zhang
    and Stephens (2009) on the distinct ones.
    """
    finite = np.ravel(log_weights)
    finite = finite[np.isfinite(finite)]
    length = int(min(0.2 * finite.size, 3 * np.sqrt(finite.size)))
    if length < 5:
        return np.inf
    tail = np.sort(np.partition(finite, -length - 1)[-length - 1 :])
    excess = np.exp(tail[1:] - tail[-1]) - np.exp(tail[0] - tail[-1])
    # Weights within a few per cent of each other cannot harm a mean, whatever their shape.
    if excess[-1] < 0.05:
        return -np.inf
    excess = excess[excess > 1e-12 * np.exp(tail[0] - tail[-1])]
    excess = excess[excess > 1e-300]
    count = excess.size
    if count < 5:
        return -np.inf if tail[-1] - tail[0] < 1 else np.inf
    grid_size = 30 + int(np.sqrt(count))
    spread = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    slopes = 1 / excess[-1] + spread / (3 * excess[max(int(count / 4 + 0.5) - 1, 0)])
    with np.errstate(all="ignore"):
        shapes = np.log1p(-slopes[:, None] * excess).mean(1)
        profile = np.nan_to_num(count * (np.log(-slopes / shapes) - shapes - 1), nan=-np.inf)
        weights = np.exp(profile - profile.max())
        shape = np.log1p(-(weights @ slopes / weights.sum()) * excess).mean()
    return float((count * shape + 5) / (count + 10))

"""Keeps a fit out of the far ranges where a log density is mostly rounding error.

Differences of log gamma functions lose all their digits as a StudentT's ν or a NegativeBinomial's
α grows, and an optimiser would climb the noise.
"""

import numpy as np

from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.graph.dependence import has_log_gamma

LEVELS = np.arange(9.0, 40.0, 2.5)
"""Distances from a typical point, in unconstrained units."""
NUDGES = np.array([0, 1.3, 2.9, 3.7, 5.1, 6.8, 8.3]) * 1e-5
NOISE = 2e-5


def quiet_box(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The chart's box, drawn in on each side where the log likelihood turns noisy."""
    box = np.stack([block.chart.box_lower, block.chart.box_upper])
    likelihood, cube = block.likelihood, block.cube
    if not any(has_log_gamma(c.term.checked_logp, c.theta) for c in likelihood.densities):
        return box[0], box[1]
    data, _ = likelihood.summarise(likelihood.observations)
    base = cube.unconstrained(block.typical[:, :1])
    trend = np.vander(NUDGES / NUDGES.max(), 3)
    smoother = trend @ np.linalg.pinv(trend)
    for side, end in np.ndindex(block.size, 2):
        s = np.repeat(base, LEVELS.size * NUDGES.size, axis=1)
        s[side] += (2 * end - 1) * (LEVELS + NUDGES[:, None]).ravel()
        with np.errstate(all="ignore"):
            theta = block.place(cube.constrained(s)[0]).theta
            values = likelihood.value(theta, data).reshape(NUDGES.size, -1)
            moves = values - values[0]
            noisy = abs(moves - smoother @ moves).max(0) > NOISE + 1e-10 * abs(values[0])
        if noisy.any():
            s = base.copy()
            s[side] += (2 * end - 1) * (LEVELS[noisy.argmax()] - 2.5)
            box[end, side] = cube.constrained(s)[0][side, 0]
    return box[0], box[1]

"""Keeps a fit out of the far ranges where a log density is mostly rounding error.

Differences of log gamma functions lose all their digits as a StudentT's ν or a NegativeBinomial's
α grows, and an optimiser would climb the noise.
"""

import numpy as np

from pymc_mdl.likelihood.likelihood import Likelihood
from pymc_mdl.numerics.chart import Chart
from pymc_mdl.tensor.dependence import has_log_gamma

LEVELS = np.geomspace(1, 80, 80)
"""Distances from a point that fits fairly, in unconstrained units."""
NUDGES = np.array([0, 1.3, 2.9, 3.7, 5.1, 6.8, 8.3]) * 1e-5
NOISE = 2e-5


def quiet_box(likelihood: Likelihood, chart: Chart, pool: np.ndarray) -> np.ndarray:
    """The chart's box, drawn in on each side where the log likelihood turns noisy."""
    box = np.stack([chart.box_lower, chart.box_upper])
    if not any(has_log_gamma(c.term.checked_logp, c.theta) for c in likelihood.densities):
        return box
    data, _ = likelihood.summarise(likelihood.observations)
    # Noise shows only beside a fair fit, and outlying points may lie in it or beyond it.
    heights = np.fmax(likelihood.table(chart.place(pool).theta, data)[0], -np.inf)
    outlying = abs(pool.argsort(1).argsort(1) - pool.shape[1] / 2).max(0)
    central = np.flatnonzero(outlying <= np.median(outlying))
    base = chart.unconstrained(pool[:, central[[heights[central].argmax()]]])
    trend = np.vander(NUDGES / NUDGES.max(), 3)
    smoother = trend @ np.linalg.pinv(trend)
    for side, end in np.ndindex(chart.size, 2):
        s = np.repeat(base, LEVELS.size * NUDGES.size, axis=1)
        s[side] += (2 * end - 1) * (LEVELS + NUDGES[:, None]).ravel()
        with np.errstate(all="ignore"):
            theta = chart.place(chart.constrained(s)[0]).theta
            values = likelihood.value(theta, data).reshape(NUDGES.size, -1)
            moves = values - values[0]
            noise = abs(moves - smoother @ moves).max(0)
            noisy = noise > NOISE + 1e-10 * abs(values[0]) + 10 * np.nan_to_num(noise[:3]).max()
        # One rough level alone may be a kink.
        if (noisy := noisy[:-1] & noisy[1:]).any():
            s = base.copy()
            s[side] += (2 * end - 1) * LEVELS[noisy.argmax() - 2]
            box[end, side] = chart.constrained(s)[0][side, 0]
    return box

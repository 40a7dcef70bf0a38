"""Keeps a fit out of the far ranges where a log density is mostly rounding error.

Differences of log gamma functions lose all their digits as a StudentT's ν or a NegativeBinomial's
α grows, and an optimiser would climb the noise.
"""

import numpy as np

from pymc_mdl.likelihood.likelihood import Data, Likelihood
from pymc_mdl.numerics.chart import Chart
from pymc_mdl.tensor.dependence import log_gamma_inputs

LEVELS = np.geomspace(1, 80, 80)
"""Distances from a point that fits fairly, in unconstrained units."""
NUDGES = np.array([0, 1.3, 2.9, 3.7, 5.1, 6.8, 8.3]) * 1e-5
NOISE = 2e-5
"""In nats."""


def quiet_box(likelihood: Likelihood, chart: Chart, pool: np.ndarray) -> np.ndarray:
    """The chart's box, drawn in on each side where the log likelihood turns noisy."""
    box, densities = np.stack([chart.box_lower, chart.box_upper]), likelihood.densities
    graphs = [x for c in densities for x in log_gamma_inputs(c.term.checked_logp, c.theta)]
    if not graphs:
        return box
    arguments = densities[0].description.compile([densities[0].theta], graphs)
    data, _ = likelihood.summarise(likelihood.observations)
    base = _fair_point(likelihood, data, chart, pool)
    for side, end in np.ndindex(chart.size, 2):
        levels = (2 * end - 1) * LEVELS
        with np.errstate(all="ignore"):
            theta = chart.place(chart.along(base, side, np.r_[0, levels[::-20]])).theta
            if all(np.allclose(x, x[..., :1], 1e-9, 0) for x in arguments(theta[:, None])):
                continue
            theta = chart.place(chart.along(base, side, (levels + NUDGES[:, None]).ravel())).theta
            limits = levels[_noise_ahead(likelihood.value(theta, data).reshape(len(NUDGES), -1))]
        if limits.size:
            box[end, side] = chart.along(base, side, limits[:1])[side, 0]
    return box


def _fair_point(likelihood: Likelihood, data: Data, chart: Chart, pool: np.ndarray) -> np.ndarray:
    """Noise shows only beside a fair fit, and outlying points may lie in it or beyond it."""
    outlying = abs(pool.argsort(1).argsort(1) - pool.shape[1] / 2).max(0)
    central = pool[:, outlying <= np.median(outlying)]
    return central[:, np.fmax(likelihood.table(chart.place(central).theta, data), -np.inf).argmax()]


def _noise_ahead(values: np.ndarray) -> np.ndarray:
    """The levels that lie two short of a noisy pair, from values as (nudge, level)."""
    trend, moves = np.vander(NUDGES / NUDGES.max(), 3), values - values[0]
    noise = abs(moves - trend @ np.linalg.pinv(trend) @ moves).max(0)
    noisy = noise > NOISE + 1e-10 * abs(values[0]) + 10 * np.nan_to_num(noise[:3]).max()
    # One rough level alone may be a kink.
    return np.flatnonzero(noisy[2:-1] & noisy[3:])

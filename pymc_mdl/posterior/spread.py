"""Points from all over a model's space, at which to look for what its draws do not show."""

import numpy as np

from pymc_mdl.model.density import Density
from pymc_mdl.model.prior_kinds import ordering
from pymc_mdl.model.prior_restrictions import unrestricted_draws
from pymc_mdl.posterior.prior_order import in_order

FARTHEST = 1000
"""In deviations of the draws."""


def spread_points(
    density: Density, draws: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws of the prior in u. Where it gives none, points at every distance from the draws."""
    draws = draws[np.isfinite(draws).all(1)]
    sizes = np.exp(rng.uniform(0, np.log(FARTHEST), (count, 1)))
    noise = rng.normal(size=(count, draws.shape[1]))
    wide = draws.mean(0) + sizes * draws.std(0) * noise
    wide = np.where(density.discrete, wide.round(), wide)
    x = unrestricted_draws(density.description, density.variables, count, rng)
    if x is None:
        return wide
    u = density.unconstrain(in_order(density, x, filter(ordering, density.variables)))
    return np.where(np.isfinite(u), u, wide)

"""Traces that need no compilation."""

import numpy as np
import xarray as xr

from pymc_mdl.model.density import joint_density
from pymc_mdl.model.prior_restrictions import bearing_variables
from pymc_mdl.model.reading import read_model
from pymc_mdl.numerics.bridge.sampling import Target
from pymc_mdl.numerics.bridge.walkers import walk
from pymc_mdl.posterior.starts import chain_starts


def trace_of(draws, chains=4, **groups):
    """A trace from each variable's (draw, *shape) array."""
    posterior = xr.Dataset(
        {
            name: (
                ("chain", "draw", *(f"{name}_dim_{i}" for i in range(x.ndim - 1))),
                x.reshape(chains, -1, *x.shape[1:]),
            )
            for name, x in draws.items()
        }
    )
    ticks = {dim: np.arange(posterior.sizes[dim]) for dim in ("chain", "draw")}
    return xr.DataTree.from_dict({"posterior": posterior.assign_coords(ticks), **groups})


def walked_draws(model, potentials=None, seed=0):
    """Posterior draws that all descend from one start, as a chain stuck in one mode would."""
    description = read_model(model, potentials, needs_likelihood=False)
    density, rng = (
        joint_density(description, bearing_variables(description)),
        np.random.default_rng(seed),
    )
    start = density.flatten({name: x[None] for name, x in chain_starts(density, 4, rng)[0].items()})
    target = Target(density.log_density, density.discrete, None, density.width)
    return density.split(density.constrain(walk(target, density.unconstrain(start), rng).points))

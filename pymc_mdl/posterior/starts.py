"""Points of positive density, from which a sampler can start."""

from collections.abc import Iterator

import numpy as np

from pymc_mdl.core.errors import EmptyRegionError
from pymc_mdl.model.density import Density
from pymc_mdl.model.prior_restrictions import unrestricted_draws


def possible_points(density: Density, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Values x in batches: near the origin, as PyMC starts; from the prior; and both sorted."""
    uniform = rng.uniform(-2, 2, (count, len(density.discrete)))
    origin = density.split(density.constrain(np.where(density.discrete, uniform > 0, uniform)))
    drawn = unrestricted_draws(density.description, density.variables, count, rng)
    prior = origin if drawn is None else density.split(drawn)
    origin |= {v.name: prior[v.name] for v in density.variables if v.discrete}
    pools = [origin, prior]
    for pool in (origin, prior):
        ascending = {name: np.sort(x) if x.ndim > 1 else x for name, x in pool.items()}
        pools += [ascending, {name: x[..., ::-1] for name, x in ascending.items()}]
    for x in map(density.flatten, pools):
        yield x[np.isfinite(density.at_values(x)[0])]


def chain_starts(density: Density, chains: int, rng: np.random.Generator) -> list[dict]:
    found = np.empty((0, density.size))
    for x in possible_points(density, int(np.clip(2e7 // density.width, 256, 2**15)), rng):
        if len(found := np.concatenate([found, x[:chains]])) >= chains:
            break
    if not len(found):
        raise EmptyRegionError(
            "No parameter values were found that meet the constraints and make the data possible. "
            "Check the model with model.debug(), or sample it yourself and pass the trace."
        )
    values = density.split(np.resize(found, (chains, density.size)))
    return [
        {v.name: values[v.name][chain].astype(v.value.dtype) for v in density.variables}
        for chain in range(chains)
    ]

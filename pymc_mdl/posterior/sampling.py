"""Samples a model with PyMC, quietly, when the user gives no trace."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from pymc_mdl.core.errors import EmptyRegionError, MDLError, NumericalError
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import generator
from pymc_mdl.model.density import Density
from pymc_mdl.model.new_data import model_with_data
from pymc_mdl.model.prior_kinds import may_be_narrowed
from pymc_mdl.model.prior_restrictions import unrestricted_draws

CHAINS = 4


@dataclass(frozen=True)
class Attempt:
    draws: int
    tune: int | None
    target_accept: float


ATTEMPTS = (Attempt(2000, None, 0.85), Attempt(3000, 2000, 0.95), Attempt(4000, 2000, 0.99))


def _starts(density: Density, rng: np.random.Generator) -> list[dict[str, np.ndarray]]:
    """A point of positive density for each chain: near the origin if possible, as PyMC's are."""
    count = int(np.clip(2e7 // density.width, 256, 2**15))
    uniform = rng.uniform(-2, 2, (count, len(density.discrete)))
    origin = density.split(density.constrain(np.where(density.discrete, uniform > 0, uniform)))
    drawn = unrestricted_draws(density.description, density.variables, count, rng)
    prior = origin if drawn is None else density.split(drawn)
    origin |= {v.name: prior[v.name] for v in density.variables if v.discrete}
    pools = [origin, prior]
    for pool in (origin, prior):
        ascending = {name: np.sort(x) if x.ndim > 1 else x for name, x in pool.items()}
        pools += [ascending, {name: x[..., ::-1] for name, x in ascending.items()}]
    found = np.empty((0, density.size))
    for x in map(density.flatten, pools):
        found = np.concatenate([found, x[np.isfinite(density.at_values(x)[0])][:CHAINS]])
        if len(found) >= CHAINS:
            break
    if not len(found):
        raise EmptyRegionError(
            "No parameter values were found that meet the constraints and make the data possible. "
            "Check the model with model.debug(), or sample it yourself and pass the trace."
        )
    values = density.split(np.resize(found, (CHAINS, density.size)))
    return [
        {v.name: values[v.name][chain].astype(v.value.dtype) for v in density.variables}
        for chain in range(CHAINS)
    ]


def sample(
    density: Density,
    settings: Attempt,
    seed: np.random.SeedSequence,
    progressbar: bool,
    cores: int | None,
) -> xr.DataTree:
    description = density.description
    model = model_with_data(description)
    # A tiny model spends its time compiling, and LOO's Monte Carlo error gains from more draws.
    draws = max(settings.draws, 4000 * (density.size <= 4 and density.width <= 100))

    def run(**options: Any) -> xr.DataTree:
        # With fastmath, freshly compiled and cached code round differently, and a seed then gives
        # other draws on a machine's first run.
        exact = pytensor.config.change_flags(numba__fastmath=False)
        with exact, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return pm.sample(
                draws,
                tune=settings.tune,
                chains=CHAINS,
                cores=cores,
                model=model,
                var_names=[variable.name for variable in density.variables],
                random_seed=generator(seed, "sample"),
                quiet=True,
                compute_convergence_checks=False,
                **options,
            )

    def from_own_starts(**options: Any) -> xr.DataTree:
        starts = _starts(density, generator(seed, "starts"))
        return run(initvals=starts, init="adapt_diag", nuts_sampler="pymc", **options)

    # PyMC refuses target_accept, before it compiles anything, if no variable has a gradient.
    ways: list[Callable[[], xr.DataTree]]
    ways = [partial(from_own_starts, target_accept=settings.target_accept), from_own_starts]
    # Its own start often breaks an order or a constraint.
    restricted = any(map(may_be_narrowed, density.variables))
    if not restricted and not description.potentials_with("constraint"):
        ways.insert(0, partial(run, target_accept=settings.target_accept))
    with progress("Sampling", None, progressbar):
        for way in ways:
            try:
                return way()
            except MDLError:
                raise
            except Exception as error:  # Each of PyMC's backends raises errors of its own.
                failure = error
    raise NumericalError(
        f"PyMC could not sample the model ({str(failure).strip().partition(chr(10))[0]}). Sample "
        "it yourself and pass the trace."
    ) from failure

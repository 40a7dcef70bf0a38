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

from pymc_mdl.core.errors import MDLError, NumericalError
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import generator
from pymc_mdl.model.density import Density
from pymc_mdl.model.new_data import model_with_data
from pymc_mdl.model.prior_kinds import may_be_narrowed
from pymc_mdl.posterior.starts import chain_starts

CHAINS = 4


@dataclass(frozen=True)
class Attempt:
    draws: int
    tune: int | None
    target_accept: float


ATTEMPTS = (Attempt(2000, None, 0.85), Attempt(3000, 2000, 0.95), Attempt(4000, 2000, 0.99))


def draws_a_chain(density: Density) -> int:
    """LOO's Monte Carlo error gains from more, and its time grows with them and with the data."""
    if density.width > 2000 or density.costly:
        return 1000
    return 4000 if density.size <= 4 and density.width <= 100 else 2000


def sample(
    density: Density,
    settings: Attempt,
    seed: np.random.SeedSequence,
    progressbar: bool,
    cores: int | None,
) -> xr.DataTree:
    description = density.description
    model = model_with_data(description)
    draws = max(settings.draws, draws_a_chain(density))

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
        starts = chain_starts(density, CHAINS, generator(seed, "starts"))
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

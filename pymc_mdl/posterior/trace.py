"""The posterior draws that evidence and LOO share: read from a trace, or sampled."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from pymc_mdl.core.errors import (
    ArgumentError,
    DataError,
    MDLError,
    NumericalError,
    UnsupportedModelError,
)
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.model.density import Density, joint_density
from pymc_mdl.model.description import NO_DATA, ModelDescription
from pymc_mdl.model.observations import check_no_count_without_trials
from pymc_mdl.model.prior_restrictions import bearing_variables
from pymc_mdl.posterior.bambi_draws import as_sampled
from pymc_mdl.posterior.chains import ENOUGH_EFFECTIVE, Chains, diagnose
from pymc_mdl.posterior.direct import direct_draws, is_small
from pymc_mdl.posterior.modes import Modes, check_modes
from pymc_mdl.posterior.population import Population, population_of
from pymc_mdl.posterior.relabelling import Labelling, one_labelling
from pymc_mdl.posterior.sampling import ATTEMPTS, sample
from pymc_mdl.posterior.trace_checks import (
    check_data,
    check_distribution,
    check_support,
    read_draws,
)


@dataclass(frozen=True, eq=False)
class Posterior:
    density: Density
    values: np.ndarray
    """(draw, entry), chain after chain. A model without parameters has one empty draw."""
    seed: np.random.SeedSequence
    chains: int = 1
    labelling: Labelling | None = None
    health: Chains = Chains()  # noqa: RUF009
    group: xr.Dataset | None = None
    """The trace's posterior group, if the draws are its own."""
    modes: Modes = Modes()  # noqa: RUF009
    source: str = "trace"
    """Or "direct" or "NUTS"."""

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def problems(self) -> tuple[str, ...]:
        """Why the draws cannot be trusted, each with its remedy."""
        return (*self.modes.problems, *self.health.problems)

    @cached_property
    def population(self) -> Population | MDLError | None:
        """The draws without their latent variables, or why those cannot be integrated out."""
        try:
            return population_of(self.density, self.values, generator(self.seed, "population"))
        except MDLError as error:
            return error
        except Exception as error:
            # A model can make PyTensor raise anything, and its joint posterior still stands.
            return UnsupportedModelError(
                f"The latent variables cannot be integrated out: {error!r}. Use another loo_unit."
            )

    @cached_property
    def efficiency(self) -> float:
        """The mean effective share of the draws, as ``az.loo`` takes it."""
        from arviz_stats import ess

        if self.group is None or self.chains == 1:
            return 1.0
        numeric = [name for name, x in self.group.items() if x.dtype.kind in "fiub" and x.size]
        with np.errstate(all="ignore"):
            sizes = ess(self.group[numeric].astype(float), method="mean")
        return float(np.nanmean(np.hstack([x.values.ravel() for x in sizes.values()]))) / self.count


def _groups(trace: Any) -> dict[str, xr.Dataset]:
    if isinstance(trace, str | os.PathLike):
        try:
            with xr.open_datatree(trace) as opened:
                trace = opened.load()
        except (OSError, ValueError, ImportError) as error:
            raise ArgumentError(
                f"The trace {os.fspath(trace)!r} could not be read as netCDF. Check the path, and "
                f"that h5netcdf or netCDF4 is installed. The reader said: {error}"
            ) from error
    if isinstance(trace, xr.DataTree):
        groups = {name: child.to_dataset() for name, child in trace.children.items()}
        if not groups and trace.name in (None, "posterior"):
            groups = {"posterior": trace.to_dataset()}
    elif isinstance(trace, xr.Dataset):
        groups = {"posterior": trace}
    else:
        raise ArgumentError(
            f"A {type(trace).__name__} is not a trace. Pass what pm.sample returns, its posterior "
            "group, or the path of a netCDF file."
        )
    if "posterior" not in groups:
        raise ArgumentError("The trace has no posterior group. Pass what pm.sample returns.")
    posterior = groups["posterior"]
    if "sample" in posterior.dims and {"chain", "draw"} <= set(posterior.coords):
        posterior = posterior.unstack("sample")
    if "draw" not in posterior.dims:
        raise ArgumentError("The trace has no 'draw' dimension. Pass what pm.sample returns.")
    groups["posterior"] = posterior
    for name in groups.keys() & {"posterior", "sample_stats"}:
        if "chain" not in groups[name].dims:
            groups[name] = groups[name].expand_dims("chain")
    return groups


def _aligned_statistics(groups: dict[str, xr.Dataset]) -> xr.Dataset:
    """The sampler's statistics of the draws that the posterior group still holds."""
    try:
        wanted = {dim: groups["posterior"][dim].values for dim in ("chain", "draw")}
        return groups["sample_stats"].sel(wanted).transpose("chain", "draw", ...)
    except (KeyError, ValueError, IndexError):
        return xr.Dataset()


def _posterior(
    density: Density, groups: dict[str, xr.Dataset], seed: np.random.SeedSequence, given: bool
) -> Posterior:
    group, statistics = groups["posterior"], _aligned_statistics(groups)
    sampled = as_sampled(density.description, group)
    values, chains = read_draws(density, sampled), group.sizes["chain"]
    if given:
        check_support(density, values)
    labelling = one_labelling(density, values, chains, generator(seed, "labels"))
    health = diagnose(labelling, statistics, generator(seed, "walls"))
    if given:
        check_distribution(density.centred_on(values), values, sampled, statistics, health)
    modes = check_modes(labelling, health, generator(seed, "modes"))
    if modes.redrawn is None:
        return Posterior(density, values, seed, chains, labelling, health, group, modes)
    labelling = replace(labelling, values=modes.redrawn, chains=1, problems=())
    # Where the chains diverged, fresh draws may miss the same narrows.
    health = Chains(health.divergences, effective_draws=len(modes.redrawn))
    return Posterior(density, modes.redrawn, seed, 1, labelling, health, None, modes)


def posterior_for(
    description: ModelDescription,
    trace: Any,
    *,
    seed: np.random.SeedSequence,
    progressbar: bool,
    cores: int | None,
) -> Posterior:
    """Check the trace against the model or, given None, sample until the chains are sound."""
    if description.is_design:
        raise DataError(NO_DATA)
    check_no_count_without_trials(description)
    density = joint_density(description, bearing_variables(description))
    if trace is not None:
        groups = _groups(trace)
        check_data(description, groups)
    if not density.size:
        return Posterior(density, np.empty((1, 0)), seed, source="direct")
    if trace is not None:
        return _posterior(density, groups, seed, given=True)
    # A peak that is too thin for double precision leaves the model to NUTS.
    with progress("Drawing", None, progressbar), suppress(np.linalg.LinAlgError):
        if is_small(density) and (drawn := direct_draws(density, child_seed(seed, "direct"))):
            found = _posterior(density, {"posterior": drawn[0]}, seed, given=False)
            if _is_healthy(found):
                modes = replace(found.modes, missed=max(found.modes.missed, drawn[1]))
                return replace(found, modes=modes, source="direct")
    tried: list[Posterior] = []
    for number, settings in enumerate(ATTEMPTS):
        try:
            sampled = sample(density, settings, child_seed(seed, number), progressbar, cores)
        except NumericalError:
            if not tried:
                raise
            break
        tried.append(_posterior(density, _groups(sampled), seed, given=False))
        if _is_healthy(tried[-1]):
            break
    return replace(min(reversed(tried), key=lambda found: len(found.problems)), source="NUTS")


def _is_healthy(posterior: Posterior) -> bool:
    """Longer chains would not cross to a mode that these missed, so modes do not count."""
    return not posterior.health.problems and posterior.health.effective_draws >= ENOUGH_EFFECTIVE

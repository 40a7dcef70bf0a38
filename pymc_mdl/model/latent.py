"""Which variables are latent, from the model's structure and never from their names."""

from collections.abc import Collection
from dataclasses import replace

from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.draws import with_ancestors
from pymc_mdl.model.pooling import pooled_by_prior
from pymc_mdl.model.scaled_variates import scaled_variates


def latent_names(latent: object) -> tuple[str, ...]:
    names = [latent] if isinstance(latent, str) else latent
    if not isinstance(names, list | tuple | set) or not all(isinstance(x, str) for x in names):
        raise ArgumentError(f"latent={latent!r} is not valid. Pass a list of variables' names.")
    return tuple(names)


def with_latent(description: ModelDescription, latent: Collection[str] | None) -> ModelDescription:
    """With the user's ``latent=``."""
    if latent is None:
        return description
    names = latent_names(latent)
    bearing = {variable.name: variable for variable in _bearing(description)}
    for name in names:
        if name not in bearing:
            raise ArgumentError(
                f"latent names {name!r}, but the free variables behind the data are "
                f"{list(bearing)}. Correct the name or leave it out."
            )
    for name, variable in bearing.items():
        parents = [v.name for v in description.depended_on([variable.rv]) if v.name in names]
        if parents and name not in names:
            raise ArgumentError(
                f"latent names {parents[0]!r}, which sets the prior of {name!r}. Name both or "
                f"leave {parents[0]!r} out."
            )
    return replace(description, latent=names)


def _bearing(description: ModelDescription) -> list[FreeVariable]:
    return [v for v in with_ancestors(description, description.in_likelihood) if not v.imputed]


def latent_variables(description: ModelDescription) -> tuple[FreeVariable, ...]:
    """Parents come before their children."""
    if description.latent is not None:
        return tuple(v for v in description.free if v.name in description.latent)
    bearing = _bearing(description)
    found = {effect for effects in pooled_by_prior(description).values() for effect in effects}
    found |= {variable for variable in bearing if variable.discrete and variable.size > 1}
    rvs = [o.rv for o in description.observed] + [v.rv for v in bearing if v in found]
    found |= scaled_variates(description, tuple(rvs))
    for variable in bearing:
        if not found.isdisjoint(description.depended_on([variable.rv])):
            found.add(variable)
    return tuple(variable for variable in description.free if variable in found)


def marginal_model(description: ModelDescription) -> ModelDescription | None:
    """The model whose parameters are those of the population, or None if nothing is latent."""
    if not (latent := latent_variables(description)):
        return None
    return replace(
        description, integrated=latent, cache=description.once(("without", latent), dict)
    )

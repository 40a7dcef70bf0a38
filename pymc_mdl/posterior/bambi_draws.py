"""Undoes what Bambi does to a posterior, so that the draws are those of its PyMC model."""

import xarray as xr
from pytensor.graph.traversal import ancestors

from pymc_mdl.model.description import ModelDescription

OFFSET = "_offset"


def is_from_bambi(group: xr.Dataset) -> bool:
    return group.attrs.get("modeling_interface") == "bambi"


def _offsets(description: ModelDescription, group: xr.Dataset) -> dict[str, xr.DataArray]:
    """Bambi keeps a group's effect, which is a scale times an offset, and drops the offset."""
    model, found = description.model, {}
    for variable in description.free:
        effect = variable.name.removesuffix(OFFSET)
        if variable.name in group or effect not in group or effect not in model.named_vars:
            continue
        others = set(model.named_vars.values()) - {model[effect]}
        factors = {x.name for x in ancestors([model[effect]], others) if x in others}
        if len(scales := factors - {variable.name}) == 1 and (scale := scales.pop()) in group:
            found[variable.name] = group[effect] / group[scale]
    return found


def _intercepts(description: ModelDescription, group: xr.Dataset) -> dict[str, xr.DataArray]:
    """Bambi samples the intercept of centred predictors, and reports that of the raw ones."""
    found, dims = {}, description.model.named_vars_to_dims
    for intercept, means in description.centring.items():
        if not all(name in group for name in (intercept, *means)):
            continue
        found[intercept] = group[intercept]
        for name, mean in means.items():
            # A categorical response adds a dim that the intercept has too.
            own = [dim for dim in dims.get(name, ()) if dim not in dims.get(intercept, ())]
            levels = {dim: list(description.model.coords[dim]) for dim in own}
            weights = xr.DataArray(mean if own else mean[0], levels, own)
            found[intercept] = found[intercept] + (group[name] * weights).sum(own)
    return found


def as_sampled(description: ModelDescription, group: xr.Dataset) -> xr.Dataset:
    """What cannot be restored is left for the checks of the trace to name."""
    if not is_from_bambi(group):
        return group
    return group.assign(_offsets(description, group) | _intercepts(description, group))

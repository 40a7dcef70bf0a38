"""Where each coordinate's prior has its support and its mass."""

import numpy as np
from pytensor.tensor.random.op import RandomVariable

from pymc_mdl.core.errors import ImproperPriorError, UnsupportedModelError
from pymc_mdl.model.coordinates import Coordinates, Parameter, support_transforms
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.draws import prior_draws
from pymc_mdl.tensor.batched import batch, unbatch


def has_known_support(variable: FreeVariable) -> bool:
    """Whether the transforms say all: not so for truncated, mixed and custom priors."""
    op = variable.rv.owner.op
    if any(kind in type(op).__name__ for kind in ("TruncatedRV", "Mixture", "Censored")):
        return False
    built_in = isinstance(op, RandomVariable) and not type(op).__name__.startswith("Custom")
    return built_in or bool(support_transforms(variable))


def _is_separate(description: ModelDescription, parameter: Parameter) -> bool:
    """Whether each entry has a prior of its own, with no parents."""
    variable = parameter.variable
    return (
        parameter.kind == "natural"
        and not description.depended_on([variable.rv])
        and variable.logp.ndim == len(variable.shape)
    )


def _log_prior(description: ModelDescription, parameter: Parameter, grid: np.ndarray) -> np.ndarray:
    variable = parameter.variable
    function = description.compile([variable.value], [variable.logp])
    [logp] = function(grid.reshape(*variable.shape, 1, -1))
    return np.nan_to_num(logp, nan=-np.inf, neginf=-np.inf).reshape(grid.shape)


def found_support(
    description: ModelDescription, parameter: Parameter, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Limits narrowed to where the density is positive, and whether it has no gaps between."""
    if not _is_separate(description, parameter):
        return lower, upper, False
    ladder = np.geomspace(1e-6, 1e6, 2401)
    grid = np.concatenate([-ladder[::-1], [0], ladder]).clip(lower[:, None], upper[:, None])
    inside = _log_prior(description, parameter, grid) > -np.inf
    interior = (grid > lower[:, None]) & (grid < upper[:, None])
    if not inside.any(1).all():
        return lower, upper, False
    entries, last = np.arange(len(grid)), grid.shape[1] - 1
    first, final = inside.argmax(1), last - inside[:, ::-1].argmax(1)
    ends = []
    for limit, index, outward in ((lower, first, -1), (upper, final, 1)):
        beyond = (index + outward).clip(0, last)
        good, bad = grid[entries, index], grid[entries, beyond]
        probes = np.linspace(0, 1, 1025)
        for _ in range(6):
            line = good[:, None] + (bad - good)[:, None] * probes
            reach = (_log_prior(description, parameter, line) > -np.inf).sum(1).clip(1, 1024)
            good, bad = line[entries, reach - 1], line[entries, reach]
        ends.append(np.where(interior[entries, beyond] & (beyond != index), good.round(15), limit))
    return ends[0], ends[1], bool((inside.sum(1) == final - first + 1).all())


def rough_quantiles(
    description: ModelDescription, coordinates: Coordinates, wanted: np.ndarray
) -> np.ndarray:
    """The 0.001, 0.5 and 0.999 quantiles of the `wanted` coordinates; NaN where there are none.

    The stream is fixed, so that a model always gets the same region.
    """
    count, quantiles = 4000, np.full((3, len(wanted)), np.nan)
    for parameter, graph in zip(coordinates.parameters, coordinates.entries, strict=True):
        if not wanted[parameter.span].any():
            continue
        try:
            draws = prior_draws(description, [parameter.variable], count, np.random.default_rng(0))
        except (ImproperPriorError, UnsupportedModelError):
            continue
        inputs = [variable.value for variable in description.free if variable.name in draws]
        [entries] = description.compile(inputs, [graph])(*map(batch, draws.values()))
        quantiles[:, parameter.span] = np.quantile(
            unbatch(entries, count).reshape(count, -1), [0.001, 0.5, 0.999], 0, method="nearest"
        )
    return quantiles

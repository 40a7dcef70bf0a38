"""Reads and checks a point that the user gives."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import toposort

from pymc_mdl.core.errors import ArgumentError, UnsupportedModelError
from pymc_mdl.core.labelled import as_floats
from pymc_mdl.model.axes import parameter_values
from pymc_mdl.model.coordinates import Coordinates, support_transforms
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.tensor.tangents import substitute


def checked_point(
    description: ModelDescription, coordinates: Coordinates, point: Mapping[str, Any]
) -> dict[Variable, np.ndarray]:
    """The value of each variable in `coordinates`."""
    variables = [parameter.variable for parameter in coordinates.parameters]
    names = [variable.name for variable in variables]
    if not hasattr(point, "keys"):
        raise ArgumentError(f"point must be a dict with a value for each of {names}.")
    given = list(point.keys())
    unknown = [name for name in given if name not in description.model.named_vars]
    missing = [name for name in names if name not in given]
    if unknown or missing:
        cause = f"names {unknown}, which the model lacks" if unknown else f"lacks {missing}"
        raise ArgumentError(f"point {cause}. Give a natural-scale value for each of {names}.")
    values = {v.value: _as_array(description, v, point[v.name]) for v in variables}
    for place, holds in _conditions(description, coordinates):
        decidable = all(variable.value in values for variable in description.depended_on([holds]))
        if decidable and not description.evaluate([holds], values)[0].all():
            raise ArgumentError(f"The point is outside {place}. Pass one inside.")
    return values


def _as_array(description: ModelDescription, variable: FreeVariable, given: Any) -> np.ndarray:
    table = parameter_values(description, variable, "point", given)
    try:
        value = as_floats(table.values).astype(variable.value.dtype)
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"point[{variable.name!r}] cannot be read as numbers. Pass a number or an array."
        ) from error
    if value.shape != variable.shape or not np.isfinite(value).all():
        cause = "is not finite" if value.shape == variable.shape else f"has shape {value.shape}"
        raise ArgumentError(
            f"point[{variable.name!r}] {cause}. Pass finite numbers of shape {variable.shape}."
        )
    return value


def _conditions(
    description: ModelDescription, coordinates: Coordinates
) -> Iterator[tuple[str, Variable]]:
    for parameter in coordinates.parameters:
        variable = parameter.variable
        place = f"the support of {variable.name!r}"
        # A density is infinite or undefined on some edges, so only a sure zero excludes a point.
        yield place, pt.neq(variable.logp, -np.inf)
        if parameter.kind == "natural":
            for transform in support_transforms(variable):
                yield place, ~pt.isnan(transform.forward(variable.value, *variable.rv.owner.inputs))
        else:
            theta = {coordinates.theta: coordinates.from_values()}
            [completed] = substitute([coordinates.values[variable.value]], theta)
            yield place, abs(completed - variable.value) <= 1e-6 * abs(variable.value).max()
    for potential in description.potentials_with("constraint"):
        yield f"the constraint {potential.name!r}", potential.value > -np.inf
    for observed in description.observed:
        # A rule may have been registered for a distribution that has no logp.
        with suppress(UnsupportedModelError):
            for node in toposort([observed.logp]):
                if isinstance(node.op, CheckParameterValue):
                    place = f"the range in which {observed.name!r} is valid ({node.op.msg})"
                    yield place, pt.all(node.inputs[1:])

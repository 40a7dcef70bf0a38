"""The dims and coords of a model's variables, as axes that labels are matched to."""

from collections.abc import Sequence
from typing import Any

from pymc_mdl.core.errors import ArgumentError, DataError
from pymc_mdl.core.labelled import Labelled
from pymc_mdl.core.labels import Axis
from pymc_mdl.model.description import FreeVariable, ModelDescription


def axes_of(description: ModelDescription, dims: Sequence[str | None]) -> list[Axis]:
    return [Axis(dim, description.model.coords.get(dim)) for dim in dims]


def traced_axes(description: ModelDescription, name: str, ndim: int) -> list[Axis]:
    """With the names that ArviZ gives to axes without a dim."""
    dims = description.model.named_vars_to_dims.get(name) or [None] * ndim
    return axes_of(description, [dim or f"{name}_dim_{i}" for i, dim in enumerate(dims)])


def parameter_values(
    description: ModelDescription, variable: FreeVariable, keyword: str, given: Any
) -> Labelled:
    """What the user gave for a free variable, with its last axes in the model's order."""
    axes = traced_axes(description, variable.name, len(variable.shape))
    try:
        return Labelled.read(f"{keyword}[{variable.name!r}]", given, len(axes)).following(axes)
    except DataError as error:
        raise ArgumentError(str(error)) from error


def mark_rival_orders(model: Any, name: str, orders: dict[str, list[str]]) -> None:
    """Record the orders in which a user might list an observed vector, by where each is from."""
    model.rvs_to_values[model[name]].tag.rival_orders = orders


def rival_orders(description: ModelDescription, name: str) -> dict[str, list[str]]:
    model = description.model
    return getattr(model.rvs_to_values[model[name]].tag, "rival_orders", {})

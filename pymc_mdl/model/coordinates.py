"""The user's parameters as one flat vector θ. A simplex or zero-sum vector drops its last entry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.logprob import transforms as logprob_transforms
from pytensor.graph.basic import Variable

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import MDLError, NoPointFitError
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.tensor.tangents import substitute

type Kind = Literal["natural", "simplex", "zero sum", "unconstrained"]

_KEEPS_ENTRIES = (
    logprob_transforms.LogTransform,
    logprob_transforms.LogOddsTransform,
    logprob_transforms.IntervalTransform,
    logprob_transforms.CircularTransform,
    transforms.LogExpM1,
    transforms.Ordered,
    transforms.CholeskyCovPacked,
)


def support_transforms(variable: FreeVariable) -> list[Any]:
    """The transforms that mark out a variable's support, even where the user turned one off."""
    default = variable.default_transform
    given = getattr(variable.transform, "transform_list", [variable.transform])
    return [transform for transform in (default, *given) if transform is not None]


def check_are_parameters(variables: Sequence[FreeVariable], if_imputed: type[MDLError]) -> None:
    """Refuse the variables that have no place in θ."""
    for variable in variables:
        if variable.imputed:
            raise if_imputed(
                f"The likelihood needs the missing values {variable.name!r}, which are not "
                f"parameters. Drop the incomplete rows. {instead('evidence', 'LOO')}"
            )
        if variable.discrete:
            raise NoPointFitError(
                f"The parameter {variable.name!r} is discrete, so it has no Fisher information. "
                f"Sum it out of the likelihood. {instead('evidence', 'LOO')}"
            )


@dataclass(frozen=True, eq=False)
class Parameter:
    """One free variable's share of θ."""

    variable: FreeVariable
    kind: Kind
    shape: tuple[int, ...]
    start: int
    labels: tuple[str, ...]

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.labels))

    @property
    def positions(self) -> np.ndarray:
        return self.start + np.arange(len(self.labels)).reshape(self.shape)


class Coordinates:
    """θ for some of a model's continuous variables, with the maps to and from their values."""

    def __init__(self, description: ModelDescription, variables: Sequence[FreeVariable]) -> None:
        self.parameters: list[Parameter] = []
        self.labels: list[str] = []
        self.entries: list[Variable] = []
        for variable in variables:
            kind, entries = _contract(variable)
            shape = entries.type.shape
            if None in shape:
                shape = description.evaluate([entries])[0].shape
            labels = _labels(description, variable, kind, shape)
            self.parameters.append(Parameter(variable, kind, shape, len(self.labels), labels))
            self.labels += labels
            self.entries.append(entries)
        self.theta = pt.vector("theta", shape=(len(self.labels),), dtype="float64")
        self.values: dict[Variable, Variable] = {}
        for parameter in self.parameters:
            [value] = substitute([_expand(parameter, self.theta)], self.values)
            self.values[parameter.variable.value] = value

    def in_theta(self, graphs: Sequence[Variable]) -> list[Variable]:
        """The graphs as functions of θ instead of the variables' values."""
        return substitute(graphs, self.values)

    def from_values(self) -> Variable:
        """θ as a function of the variables' values."""
        return pt.concatenate([pt.zeros(0), *(entries.ravel() for entries in self.entries)])

    def names(self, positions: Sequence[int] | np.ndarray) -> tuple[str, ...]:
        """The names of the variables that own any of the positions."""
        return tuple(
            p.variable.name for p in self.parameters if np.isin(p.positions, positions).any()
        )


def _zero_sum_axes(variable: FreeVariable) -> tuple[int, ...]:
    [*_, transform] = [
        t for t in support_transforms(variable) if isinstance(t, transforms.ZeroSumTransform)
    ]
    return tuple(int(axis) % len(variable.shape) for axis in transform.zerosum_axes)


def _contract(variable: FreeVariable) -> tuple[Kind, Variable]:
    value = variable.value
    special = [t for t in support_transforms(variable) if not isinstance(t, _KEEPS_ENTRIES)]
    if not special:
        return "natural", value
    if all(isinstance(t, logprob_transforms.SimplexTransform | transforms.SumTo1) for t in special):
        return "simplex", value[..., :-1]
    if all(isinstance(t, transforms.ZeroSumTransform) for t in special):
        axes = _zero_sum_axes(variable)
        return "zero sum", value[*(slice(-1 if a in axes else None) for a in range(value.ndim))]
    transform = variable.transform or special[0]
    return "unconstrained", transform.forward(value, *variable.rv.owner.inputs)


def _expand(parameter: Parameter, theta: Variable) -> Variable:
    variable, ndim = parameter.variable, len(parameter.shape)
    value = theta[parameter.span] if ndim else theta[parameter.start]
    if ndim > 1:
        value = value.reshape(parameter.shape)
    if parameter.kind == "simplex":
        value = pt.concatenate([value, 1 - value.sum(-1, keepdims=True)], axis=-1)
    elif parameter.kind == "zero sum":
        for axis in _zero_sum_axes(variable):
            value = pt.concatenate([value, -value.sum(axis, keepdims=True)], axis=axis)
    elif parameter.kind == "unconstrained":
        transform = variable.transform or support_transforms(variable)[0]
        value = transform.backward(value, *variable.rv.owner.inputs)
    return pt.cast(value, variable.value.dtype)


def _labels(
    description: ModelDescription, variable: FreeVariable, kind: Kind, shape: tuple[int, ...]
) -> tuple[str, ...]:
    if kind == "unconstrained":
        return tuple(f"{variable.name}_unconstrained[{i}]" for i in range(int(np.prod(shape))))
    if not shape:
        return (variable.name,)
    coords: Mapping[Any, Any] = description.model.coords
    ticks = [coords.get(dim) or range(n) for dim, n in zip(variable.dims, shape, strict=True)]
    return tuple(
        f"{variable.name}[{', '.join(str(t[i]) for t, i in zip(ticks, index, strict=True))}]"
        for index in np.ndindex(shape)
    )

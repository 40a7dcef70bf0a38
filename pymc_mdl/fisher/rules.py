"""Turns a closed form in a distribution's own parameters into a factor of the information."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from numbers import Real
from operator import add
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pytensor.graph.basic import Variable
from pytensor.tensor.random.op import RandomVariable

from pymc_mdl.core import packing
from pymc_mdl.core.errors import ArgumentError, UnsupportedModelError
from pymc_mdl.fisher.fallback import factor_from_score
from pymc_mdl.fisher.parts import parameters, unbroadcast
from pymc_mdl.fisher.registry import FactorRule, custom_rules, factor_rule
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.ops import scalar_op_of
from pymc_mdl.tensor.tangents import Direction, Tangent, chain

type Rows = Sequence[Sequence[Any]]
type Rule = Callable[..., Rows]


def register_fisher(distribution: Any) -> Callable[[Rule], Rule]:
    """Add a closed form for the Fisher information of a distribution.

    The decorated function takes the distribution's parameters, in the order in which its ``logp``
    takes them, and returns the information matrix of one observation as a list of rows. Entries
    are numbers or elementwise PyTensor expressions. ``None`` on the diagonal leaves models in which
    that parameter is free to the generic method.

    Parameters
    ----------
    distribution : type or str
        A PyMC distribution class, its Op type, or the ``class_name`` of a ``pm.CustomDist``.
        Each of its parameters must be one number an observation.

    Returns
    -------
    callable
        A decorator, which returns the function unchanged.

    Examples
    --------
    >>> @register_fisher("Rayleigh")  # pm.CustomDist(..., class_name="Rayleigh")
    ... def rayleigh(sigma):
    ...     return [[4 / sigma**2]]
    """
    register = _registrar(distribution)

    def decorator(rule: Rule) -> Rule:
        register(partial(_from_matrix, rule))
        if not rule.__module__.startswith("pymc_mdl."):
            packing.setup[distribution] = partial(_register_again, distribution, rule)
        return rule

    return decorator


def _register_again(distribution: Any, rule: Rule) -> None:
    register_fisher(distribution)(rule)


def register_rows(distribution: Any) -> Callable[[Rule], Rule]:
    """As `register_fisher`, for the rows of R with I = RᵀR, where forming I would lose digits."""
    register = _registrar(distribution)

    def decorator(rule: Rule) -> Rule:
        register(partial(_from_rows, rule))
        return rule

    return decorator


def _registrar(distribution: Any) -> Callable[[FactorRule], Any]:
    if isinstance(distribution, str):
        return partial(custom_rules.__setitem__, distribution)
    op_type = getattr(distribution, "rv_type", distribution)
    if isinstance(op_type, type) and issubclass(op_type, RandomVariable | SymbolicRandomVariable):
        return partial(factor_rule.register, op_type)
    raise ArgumentError(
        f"{distribution!r} is not a distribution with an Op of its own. Write "
        "@register_fisher(pm.Normal) for a PyMC class, or @register_fisher('Name') for a "
        "pm.CustomDist that was given class_name='Name'."
    )


def diagonal(*entries: Any) -> Rows:
    return [[x if i == j else 0 for j in range(len(entries))] for i, x in enumerate(entries)]


def values_and_slopes(rv: Variable, direction: Direction) -> tuple[list[Variable], list[Tangent]]:
    """The parameters of a univariate distribution, and their derivatives along the direction."""
    values = [unbroadcast(parameter) for parameter in parameters(rv)]
    return [pt.cast(value, "float64") for value in values], direction(*values)


def _is_zero(entry: Any) -> bool:
    return isinstance(entry, Real) and entry == 0


def _from_matrix(
    rule: Rule, op: Any, observed: ObservedVariable, direction: Direction
) -> Variable | None:
    values, slopes = values_and_slopes(observed.rv, direction)
    if any(getattr(op, "ndims_params", None) or ()):
        raise UnsupportedModelError(
            f"A parameter of {observed.name!r} is a vector, which register_fisher does not take. "
            "Pass its entries as separate parameters."
        )
    size = len(values)
    matrix = rule(*values)
    if not isinstance(matrix, list | tuple) or not all(
        isinstance(row, list | tuple) and len(row) == len(matrix) == size for row in matrix
    ):
        raise ArgumentError(
            f"The Fisher rule {rule.__name__} must return a list of {size} rows of {size} entries, "
            f"one for each parameter of {observed.name!r}."
        )
    moving = [i for i, slope in enumerate(slopes) if slope is not None]
    if any(matrix[i][j] is None for i in moving for j in moving):
        return factor_from_score(observed, direction)
    rows = _cholesky([[matrix[i][j] for j in moving] for i in moving])
    return combine(rows, [slopes[i] for i in moving])


def _from_rows(
    rule: Rule, op: Any, observed: ObservedVariable, direction: Direction
) -> Variable | None:
    values, slopes = values_and_slopes(observed.rv, direction)
    return combine(rule(*values), slopes)


def _cholesky(matrix: Rows) -> Rows:
    """The upper factor, entry by entry, so that zeros cost nothing and shared entries stay so."""
    rows: list[list[Any]] = []
    for i, given in enumerate(matrix):
        rest = [x if _is_zero(x) else pt.as_tensor(x).astype("float64") for x in given]
        whole = rest[i]
        for row in (row for row in rows if not _is_zero(row[i])):
            rest = [x if _is_zero(y) else x - row[i] * y for x, y in zip(rest, row, strict=True)]
        if _is_zero(whole):
            continue
        # What rounding leaves of a redundant parameter's pivot is no information.
        if (pivot := rest[i]) is not whole:
            pivot = pt.switch(abs(pivot) < 1e-14 * whole, 0.0, pivot)
        root = pt.switch(pivot < 0, np.nan, _root(pivot))
        inverse = pt.switch(pt.eq(root, 0), 0.0, 1 / root)
        rows.append([0] * i + [root] + [x if _is_zero(x) else x * inverse for x in rest[i + 1 :]])
    return rows


def _root(x: Variable) -> Variable:
    """√|x|, factor by factor: 1/σ² leaves the range of floats long before σ = exp(η) does."""
    op = scalar_op_of(x)
    if isinstance(op, ps.Mul | ps.TrueDiv):
        return x.owner.op(*map(_root, x.owner.inputs))
    if isinstance(op, ps.Pow):
        return abs(x.owner.inputs[0]) ** (x.owner.inputs[1] / np.float64(2))
    return pt.sqrt(abs(pt.cast(x, "float64")))


def combine(rows: Rows, slopes: Sequence[Tangent]) -> Variable | None:
    """R times the parameters' slopes, on a last axis."""
    moving = [i for i, slope in enumerate(slopes) if slope is not None]
    rows = [row for row in rows if not all(_is_zero(row[i]) for i in moving)]
    if len(moving) == 1 and len(rows) > 1:
        rows = [[pt.sqrt(reduce(add, [row[moving[0]] ** 2 for row in rows]))] * len(slopes)]
    entries = [
        reduce(add, [chain(row[i], slopes[i]) for i in moving if not _is_zero(row[i])])
        for row in rows
    ]
    return side_by_side([entry[..., None] for entry in entries])


def leaves_certainty(chance: Variable, slope: Variable) -> Variable:
    """Whether a chance is truly zero and rising, and not a far tail that has rounded to zero."""
    return (chance <= 0) & (abs(slope) > 1e-6)


def side_by_side(factors: Sequence[Variable | None]) -> Variable | None:
    """The factor of a sum of informations."""
    parts = [factor for factor in factors if factor is not None]
    if len(parts) < 2:
        return parts[0] if parts else None
    templates = [x if x.broadcastable[-1] else x.sum(-1, keepdims=True) for x in parts]

    def widened(part: Variable) -> Variable:
        for template in templates:
            shape = zip(part.broadcastable[::-1], template.broadcastable[::-1], strict=False)
            if template.ndim > part.ndim or any(mine and not theirs for mine, theirs in shape):
                part = pt.second(template, part)
        return part

    return pt.concatenate([widened(part) for part in parts], axis=-1)

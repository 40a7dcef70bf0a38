"""Finds the inequalities inside constraints and log densities."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors, walk
from pytensor.tensor.basic import Join, MakeVector, ScalarFromTensor

from pymc_mdl.tensor.ops import KEEPING_ENTRIES, ORDERING, op_of, scalar_op_of
from pymc_mdl.tensor.values import INDICATOR, possible_values

type Goal = Literal["finite", "true", "false"]

_NEEDS_ALL: dict[Goal, Any] = {
    "finite": ps.Add | ps.Minimum,
    "true": ps.AND | ps.Mul | ps.Minimum,
    "false": ps.OR | ps.Add | ps.Maximum,
}


def _meets(variable: Variable, goal: Goal) -> bool | None:
    """Whether every entry always meets the goal, or never does; None where that depends."""
    values = possible_values(variable)
    if values is None:
        return None
    verdicts = {v > -np.inf if goal == "finite" else bool(v) == (goal == "true") for v in values}
    return verdicts.pop() if len(verdicts) == 1 else None


def slack(comparison: Variable) -> Variable:
    """Positive where the comparison holds."""
    a, b = (pt.cast(x, "float64") for x in comparison.owner.inputs)
    return (b - a if isinstance(scalar_op_of(comparison), ps.LT | ps.LE) else a - b).ravel()


def required_slacks(variable: Variable, goal: Goal = "finite") -> list[Variable | None]:
    """Vectors that must all be positive for a constraint to hold.

    A None among them stands for a further condition that is no plain inequality.
    """
    if _meets(variable, goal):
        return []
    if variable.owner is None:
        return [None]
    op, scalar_op, inputs = variable.owner.op, scalar_op_of(variable), variable.owner.inputs
    parts: Sequence[tuple[Variable, Goal]]
    if isinstance(scalar_op, ORDERING) and goal != "finite":
        return [slack(variable) if goal == "true" else -slack(variable)]
    allowed = INDICATOR if goal == "finite" else {0.0, 1.0}
    two_valued = all((possible_values(x) or {np.nan}) <= allowed for x in inputs)
    if isinstance(op, KEEPING_ENTRIES):
        parts = [(inputs[0], goal)]
    elif isinstance(op, Join | MakeVector) or (
        two_valued and isinstance(scalar_op, _NEEDS_ALL[goal] | ps.Cast | ps.Identity)
    ):
        parts = [(x, goal) for x in inputs]
    elif isinstance(scalar_op, ps.Second):
        parts = [(inputs[1], goal)]
    elif isinstance(scalar_op, ps.Invert) and variable.dtype == "bool":
        parts = [(inputs[0], "false" if goal == "true" else "true")]
    elif isinstance(scalar_op, ps.Log) and goal == "finite":
        parts = [(inputs[0], "true")]
    elif isinstance(scalar_op, ps.Switch) and _meets(inputs[2], goal) is False:
        parts = [(inputs[0], "true"), (inputs[1], goal)]
    elif isinstance(scalar_op, ps.Switch) and _meets(inputs[1], goal) is False:
        parts = [(inputs[0], "false"), (inputs[2], goal)]
    else:
        return [None]
    return [found for part in parts for found in required_slacks(*part)]


def comparisons_in(conditions: Sequence[Variable]) -> list[Variable]:
    """The outermost comparisons that the conditions are made of."""

    def expand(variable: Variable) -> list[Variable]:
        stops = isinstance(scalar_op_of(variable), ORDERING | ps.EQ | ps.NEQ)
        return [] if stops or variable.owner is None else variable.owner.inputs

    return [x for x in walk(conditions, expand) if isinstance(scalar_op_of(x), ORDERING)]


def parameter_checks(logp: Variable) -> list[Variable]:
    """The scalar conditions by which PyMC rejects invalid parameters."""
    checks = [x for x in ancestors([logp]) if isinstance(op_of(x), CheckParameterValue)]
    return [condition for x in checks for condition in x.owner.inputs[1:]]


def elementwise(condition: Variable) -> list[Variable]:
    """The arrays whose entries a scalar condition requires all to be true."""
    op = op_of(condition)
    if isinstance(op, MakeVector | ScalarFromTensor) or (
        isinstance(op, pt.math.All) and condition.ndim == 0
    ):
        return [part for x in condition.owner.inputs for part in elementwise(x)]
    return [pt.as_tensor(condition)]


def support_conditions(logp: Variable) -> list[Variable]:
    """The conditions that can send a log density to -inf."""
    switches = [x.owner.inputs for x in ancestors([logp]) if isinstance(scalar_op_of(x), ps.Switch)]
    cliffs = [c for c, *branches in switches if False in [_meets(b, "finite") for b in branches]]
    return cliffs + parameter_checks(logp)

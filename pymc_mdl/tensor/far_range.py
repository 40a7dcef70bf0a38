"""Rewrites the formulas that break down far out, where a volume still has mass.

A ratio of exponentials or powers, as in Luce's rule, overflows long before it saturates. And
(1 + x)**b keeps no digit of a tiny x, however large b is.
"""

from collections.abc import Sequence
from functools import reduce

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from pymc_mdl.tensor.dependence import moved_by
from pymc_mdl.tensor.ops import beneath, elementwise_op_of
from pymc_mdl.tensor.tangents import substitute

type Split = tuple[Variable, Variable]
"""m and e, for the number m · exp(e)."""


def for_far_range(outputs: Sequence[Variable], source: Variable) -> list[Variable]:
    moving = moved_by(outputs, [source])
    new: dict[Variable, Variable] = {}
    for node in toposort(outputs):
        output = node.outputs[0]
        op = elementwise_op_of(output)
        if op is None or output not in moving or output.dtype != "float64":
            continue
        better = None
        if isinstance(op, ps.TrueDiv):
            above, below = (_split(x, moving) for x in node.inputs)
            if above and below:
                better = above[0] / below[0] * pt.exp(above[1] - below[1])
        elif isinstance(op, ps.Log | ps.Pow) and _less_one(node.inputs[0]) is not None:
            if isinstance(op, ps.Log):
                better = _log(node.inputs[0])
            elif node.inputs[1] in moving:
                better = pt.exp(node.inputs[1] * _log(node.inputs[0]))
        if better is not None and better.broadcastable == output.broadcastable:
            [new[output]] = substitute([better], new)
    return substitute(outputs, new)


def _is_one(x: Variable) -> bool:
    x = beneath(x, DimShuffle)
    return isinstance(x, Constant) and x.data.size == 1 and x.data.item() == 1


def _less_one(x: Variable) -> Variable | None:
    """u, if x is written as 1 + u or 1 − (−u)."""
    op = elementwise_op_of(x)
    if not isinstance(op, ps.Add | ps.Sub) or len(x.owner.inputs) != 2:
        return None
    a, b = x.owner.inputs
    if _is_one(a):
        return -b if isinstance(op, ps.Sub) else b
    return a if isinstance(op, ps.Add) and _is_one(b) else None


def _log(x: Variable) -> Variable:
    rest = _less_one(x)
    return pt.log(x.astype("float64")) if rest is None else pt.log1p(rest.astype("float64"))


def _split(x: Variable, moving: set[Variable]) -> Split | None:
    """None unless x is made of exponentials or powers that move."""
    if x not in moving or x.owner is None:
        return None
    op, scalar_op, inputs = x.owner.op, elementwise_op_of(x), x.owner.inputs
    if isinstance(scalar_op, ps.Exp):
        return pt.ones_like(x), inputs[0]
    if isinstance(scalar_op, ps.Pow) and inputs[1] in moving:
        return pt.ones_like(x), inputs[1] * _log(inputs[0])
    if isinstance(scalar_op, ps.Mul | ps.Add) or isinstance(op, Join | MakeVector):
        found = [_split(y, moving) for y in inputs]
        if not any(found):
            return None
        parts = [
            own or (y, pt.zeros_like(y, "float64")) for own, y in zip(found, inputs, strict=True)
        ]
        if scalar_op is None:
            return op(*(m for m, _ in parts)), op(*(e for _, e in parts))
        if isinstance(scalar_op, ps.Mul):
            return pt.mul(*(m for m, _ in parts)), pt.add(*(e for _, e in parts))
        top = reduce(pt.maximum, [e for _, e in parts]).clip(-1e300, 1e300)
        return pt.add(*(m * pt.exp(e - top) for m, e in parts)), top
    is_dot = isinstance(getattr(op, "core_op", op), Dot)
    if not (is_dot or isinstance(op, DimShuffle | Subtensor | AdvancedSubtensor | Sum)):
        return None
    if (inner := _split(inputs[0], moving)) is None:
        return None
    if not (is_dot or isinstance(op, Sum)):
        return op(inner[0], *inputs[1:]), op(inner[1], *inputs[1:])
    top = inner[1].max(-1 if is_dot else op.axis, keepdims=True).clip(-1e300, 1e300)
    scaled = op(inner[0] * pt.exp(inner[1] - top), *inputs[1:])
    return scaled, pt.second(scaled, top if is_dot else top.sum(op.axis))

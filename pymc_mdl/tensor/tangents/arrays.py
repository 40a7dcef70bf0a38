"""Derivatives of Ops that move, select or reduce entries."""

from collections.abc import Callable, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.compile.ops import ViewOp
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Apply, Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar import upcast
from pytensor.tensor import basic, extra_ops, special, subtensor
from pytensor.tensor.math import MaxAndMinCAReduce, Prod, Sum
from pytensor.tensor.sort import SortOp

from pymc_mdl.tensor.ops import REARRANGING
from pymc_mdl.tensor.tangents.chain_product import chain
from pymc_mdl.tensor.tangents.direction import (
    NoDerivativeError,
    Tangent,
    is_complex,
    is_differentiable,
    or_zero,
    rule_for,
)


@rule_for.register(REARRANGING | Sum | basic.ExtractDiag | basic.Split)
def _linear_in_first(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    if incoming[0] is None:
        return [None] * len(node.outputs)
    return op(incoming[0], *node.inputs[1:], return_list=True)


@rule_for.register(ViewOp)
@rule_for.register(CheckAndRaise)
def _unchecked(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return incoming[:1]


@rule_for.register(extra_ops.CumOp)
def _cumulative(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    if op.mode == "add":
        return _linear_in_first(op, node, incoming)
    return [_of_product(node, incoming[0], op, extra_ops.CumOp(op.axis, "add"))]


@rule_for.register(Prod)
def _whole_product(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return [_of_product(node, incoming[0], op, lambda x: x.sum(op.axis))]


def _of_product(node: Apply, slope: Variable, product: Callable, total: Callable) -> Variable:
    """With one factor zero only that factor's slope counts, and with two none does."""
    if is_complex(node):
        raise NoDerivativeError(f"{node.op} of complex numbers")
    is_zero = pt.eq(node.inputs[0], 0)
    others, zeros = pt.switch(is_zero, 1, node.inputs[0]), total(is_zero.astype("int64"))
    through_zero = pt.switch(pt.eq(zeros, 1), total(pt.switch(is_zero, slope, 0)), 0)
    return chain(product(others), pt.switch(zeros, through_zero, total(slope / others)))


@rule_for.register(MaxAndMinCAReduce)
def _extreme(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    """The slope of the first entry that attains it. PyTensor adds up those of all that tie."""
    [x], slope = node.inputs, incoming[0]
    axes = tuple(range(x.ndim)) if op.axis is None else op.axis
    attains = pt.eq(x, pt.expand_dims(node.outputs[0], axes))
    for axis in sorted(axes, reverse=True):
        is_first = attains & pt.eq(attains.astype("int64").cumsum(axis), 1)
        slope, attains = pt.switch(is_first, slope, 0).sum(axis), attains.any(axis)
    return [slope]


@rule_for.register(IfElse)
def _if_else(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    slopes = list(map(or_zero, incoming[1:], node.inputs[1:]))
    dtype = upcast(*(slope.dtype for slope in slopes))
    chosen = op(node.inputs[0], *(slope.astype(dtype) for slope in slopes), return_list=True)
    return [t if is_differentiable(y) else None for t, y in zip(chosen, node.outputs, strict=True)]


@rule_for.register(SortOp)
def _sort(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return [pt.take_along_axis(incoming[0], pt.argsort(node.inputs[0], op.axis), op.axis)]


@rule_for.register(basic.Join)
def _join(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return [op(*map(or_zero, incoming, node.inputs))]


@rule_for.register(basic.MakeVector)
def _make_vector(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    zero = pt.constant(0.0, dtype="float64")
    return [
        basic.MakeVector(upcast(op.dtype, "float64"))(*(zero if t is None else t for t in incoming))
    ]


@rule_for.register(subtensor.IncSubtensor)
@rule_for.register(subtensor.AdvancedIncSubtensor)
def _write(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return [op(*map(or_zero, incoming[:2], node.inputs[:2]), *node.inputs[2:])]


@rule_for.register(special.Softmax)
@rule_for.register(special.LogSoftmax)
@rule_for.register(special.LogSumExp)
def _normalising(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    shares = special.softmax(node.inputs[0], axis=op.axis)
    mean = chain(shares, incoming[0]).sum(op.axis, keepdims=not isinstance(op, special.LogSumExp))
    if isinstance(op, special.LogSumExp):
        return [mean]
    centred = incoming[0] - mean
    return [chain(shares, centred) if isinstance(op, special.Softmax) else centred]

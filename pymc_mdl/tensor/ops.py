"""Which Op gave a variable."""

from collections.abc import Iterator, Sequence
from typing import Any

import pytensor.scalar as ps
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Variable
from pytensor.graph.op import Op
from pytensor.graph.traversal import applys_between
from pytensor.scan.op import Scan
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

ORDERING = ps.LT | ps.LE | ps.GT | ps.GE
ROUNDING = ps.RoundHalfToEven | ps.RoundHalfAwayFromZero | ps.Floor | ps.Ceil
KEEPING_ENTRIES = DimShuffle | Reshape | SpecifyShape | Alloc | ViewOp
REARRANGING = KEEPING_ENTRIES | Subtensor | AdvancedSubtensor
"""Each entry that these give is one of their first input's."""


def op_of(variable: Variable) -> Any:
    return None if variable.owner is None else variable.owner.op


def ops_in(graphs: Sequence[Variable]) -> Iterator[Op]:
    """Every Op that the graphs apply, also within a Blockwise, a scan or an OpFromGraph."""
    for node in applys_between([], graphs):
        op = getattr(node.op, "core_op", node.op)
        yield op
        if isinstance(op, Scan | OpFromGraph):
            yield from ops_in(op.inner_outputs)


def scalar_op_of(variable: Variable) -> Any:
    """That of an elementwise Op or of a reduction."""
    return getattr(op_of(variable), "scalar_op", None)


def elementwise_op_of(variable: Variable) -> Any:
    return op.scalar_op if isinstance(op := op_of(variable), Elemwise) else None


def beneath(variable: Variable, wrappers: Any) -> Variable:
    """The variable without the Ops of those types around it."""
    while isinstance(op_of(variable), wrappers):
        variable = variable.owner.inputs[0]
    return variable


def operands(total: Variable, kind: type) -> list[Variable]:
    """Those of a nested elementwise sum or product."""
    if not isinstance(elementwise_op_of(total) or op_of(total), kind):
        return [total]
    return [term for part in total.owner.inputs for term in operands(part, kind)]

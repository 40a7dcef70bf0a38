"""Which Op gave a variable."""

from typing import Any

from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Variable
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

KEEPING_ENTRIES = DimShuffle | Reshape | SpecifyShape | Alloc | ViewOp
REARRANGING = KEEPING_ENTRIES | Subtensor | AdvancedSubtensor
"""Each entry that these give is one of their first input's."""


def op_of(variable: Variable) -> Any:
    return None if variable.owner is None else variable.owner.op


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

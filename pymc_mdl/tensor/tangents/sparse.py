"""Derivatives of sparse matrices. Ops go by name, since pytensor.sparse is slow to import."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable

_LINEAR_IN_FIRST = {
    *("CSM", "Cast", "DenseFromSparse", "SparseFromDense", "Transpose", "Diag", "SpSum"),
    *("GetItem2d", "GetItemScalar", "GetItemList", "GetItem2Lists"),
    *("EnsureSortedIndices", "Remove0"),
}
_LINEAR_IN_EACH = {
    *("StructuredDot", "Dot", "TrueDot", "ColScaleCSC", "RowScaleCSC"),
    *("MultiplySparseSparse", "MultiplySparseDense", "MultiplySparseDenseVector"),
}
_LINEAR_IN_ALL = {"AddSparseSparse", "AddSparseDense", "HStack", "VStack", "SparseBlockDiagonal"}


def is_sparse_op(op: object) -> bool:
    return type(op).__module__.startswith("pytensor.sparse")


def sparse_tangents(
    node: Apply, incoming: list[Variable | None]
) -> Sequence[Variable | None] | None:
    """None for an Op that has no rule."""
    op, inputs, name = node.op, node.inputs, type(node.op).__name__
    if name in _LINEAR_IN_FIRST:
        return [op(incoming[0], *inputs[1:])]
    if name in _LINEAR_IN_EACH:
        moved = [
            [*inputs[:i], t, *inputs[i + 1 :]] for i, t in enumerate(incoming) if t is not None
        ]
        return [reduce(add, [op(*arguments) for arguments in moved])]
    if name in _LINEAR_IN_ALL:
        return [op(*(x * 0.0 if t is None else t for x, t in zip(inputs, incoming, strict=True)))]
    if name == "CSMProperties":
        from pytensor.sparse.basic import GetItem2Lists

        # The derivative need not store the same entries, so they are looked up by place.
        _, minor, starts, _ = node.outputs
        major = pt.repeat(pt.arange(starts.size - 1), pt.diff(starts))
        places = (major, minor) if inputs[0].format == "csr" else (minor, major)
        return [GetItem2Lists()(incoming[0], *places), None, None, None]
    return None

"""Derivatives of matrix products and solvers, alone or within a Blockwise."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.linalg.solvers.general import Solve
from pytensor.tensor.linalg.solvers.psd import CholeskySolve
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Dot

from pymc_mdl.tensor.tangents.direction import (
    Tangent,
    from_pytensor,
    rule_for,
)
from pymc_mdl.tensor.tangents.inner_graphs import through_core


@rule_for.register(Blockwise)
def _blockwise(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    core = op.core_op
    if isinstance(core, Dot | Solve | SolveTriangular | CholeskySolve):
        return rule_for.dispatch(type(core))(op, node, incoming)
    is_plain = type(core).__module__.startswith("pytensor.tensor") and not hasattr(core, "fgraph")
    if is_plain and rule_for.dispatch(type(core)) is from_pytensor:
        return from_pytensor(op, node, incoming)
    return through_core(op, node, incoming)


@rule_for.register(Dot)
def _product(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    (a, b), (da, db) = node.inputs, incoming
    terms = [op(x, y) for x, y in ((da, b), (a, db)) if x is not None and y is not None]
    return [reduce(add, terms)]


@rule_for.register(Solve)
@rule_for.register(SolveTriangular)
@rule_for.register(CholeskySolve)
def _solve(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    """A⁻¹(db − dA x). PyTensor's gradients count entries of A that the solver never reads."""
    core, (a, _), (da, db), [x] = getattr(op, "core_op", op), node.inputs, incoming, node.outputs
    if da is None:
        return [op(a, db)]
    change = _change_as_read(core, a, da)
    moved = (change @ x[..., None])[..., 0] if core.b_ndim == 1 else change @ x
    return [op(a, -moved if db is None else db - moved)]


def _change_as_read(solver: Any, a: Variable, da: Variable) -> Variable:
    def triangle(x: Variable, strict: bool = False) -> Variable:
        return pt.tril(x, -int(strict)) if solver.lower else pt.triu(x, int(strict))

    def adjoint(x: Variable) -> Variable:
        return x.mT.conj() if x.dtype.startswith("complex") else x.mT

    if isinstance(solver, SolveTriangular):
        return triangle(da, solver.unit_diagonal)
    if isinstance(solver, CholeskySolve):
        factor, slope = triangle(a), triangle(da)
        half = slope @ adjoint(factor) if solver.lower else adjoint(factor) @ slope
        return half + adjoint(half)
    if solver.assume_a in ("gen", "banded"):
        return da
    if solver.assume_a == "tridiagonal":
        return pt.tril(pt.triu(da, -1), 1)
    mirrored = triangle(da, strict=True)
    return triangle(da) + (mirrored.mT if solver.assume_a == "sym" else adjoint(mirrored))

"""Kernels for matrix Ops, and for Blockwise, which loops a core Op over leading axes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.inverse import MatrixInverse
from pytensor.tensor.linalg.solvers.general import Solve
from pytensor.tensor.linalg.solvers.psd import CholeskySolve
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.linalg.summary import Det
from pytensor.tensor.math import Dot

from pymc_mdl.tensor.batched.axes import batch_shape, lift, static
from pymc_mdl.tensor.batched.performed import Kernel, unchecked
from pymc_mdl.tensor.batched.pieces import point_by_point_if_uneven
from pymc_mdl.tensor.batched.program import Program
from pymc_mdl.tensor.batched.rules import kernel_for, plain_kernel


def _matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.shape[-2:] == (1, 1):
        return np.tensordot(static(a), b, axes=1)
    if b.shape[-2:] == (1, 1):
        return np.tensordot(static(b), a, axes=(0, 1)).swapaxes(0, 1)
    return np.einsum("mn...,np...->mp...", a, b)


@kernel_for.register(Blockwise)
def _blockwise(op: Any, node: Apply) -> Kernel:
    loops = op.batch_ndim(node)
    core_node, stand_ins = op._create_dummy_core_node(node.inputs, return_dummy_inputs=True)
    core = Program(core_node.outputs).bind(stand_ins, {})
    if not loops:
        return core.in_pieces

    def kernel(*inputs: np.ndarray) -> Any:
        # The looped axes join the axis of directions, so that the core kernel sees one batch.
        outer = np.broadcast_shapes(*(x.shape[:loops] for x in inputs))
        directions = batch_shape(inputs)[0]
        folded = []
        for x in inputs:
            if x.shape[:loops] == (1,) * loops and x.shape[-2] == 1:
                folded.append(x[(0,) * loops])
                continue
            inner, points = x.shape[loops:-2], x.shape[-1]
            x = np.broadcast_to(x, (*outer, *inner, directions, points))
            x = np.moveaxis(x.reshape(-1, *inner, directions, points), 0, -3)
            folded.append(x.reshape(*inner, -1, points))
        results = []
        for y in core(*folded):
            inner, points = y.shape[:-2], y.shape[-1]
            y = np.broadcast_to(y, (*inner, int(np.prod(outer)) * directions, points))
            y = np.moveaxis(y.reshape(*inner, -1, directions, points), -3, 0)
            results.append(y.reshape(*outer, *inner, directions, points))
        return results

    return unchecked(point_by_point_if_uneven(op, kernel))


def _on_matrices(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """Apply a function of stacked square matrices, giving NaN for each one that it rejects."""

    def stacked(matrices: np.ndarray) -> np.ndarray:
        try:
            return function(matrices)
        except np.linalg.LinAlgError:
            if len(matrices) == 1:
                return np.full(matrices.shape, np.nan)
            return np.concatenate([stacked(half) for half in np.array_split(matrices, 2)])

    matrices = np.moveaxis(x.reshape(*x.shape[:2], -1), -1, 0)
    result = stacked(matrices.astype(np.result_type(x, float)))
    return np.moveaxis(result, 0, -1).reshape(result.shape[1:] + x.shape[2:])


def _substitute(a: np.ndarray, b: np.ndarray, lower: bool, unit: bool = False) -> np.ndarray:
    x = np.empty(b.shape[:-2] + batch_shape([a, b]), np.result_type(a, b, float))
    size = len(a)
    for row in range(size) if lower else reversed(range(size)):
        known = slice(row) if lower else slice(row + 1, size)
        remainder = b[row]
        if len(x[known]):
            remainder = remainder - np.einsum("j...,j...->...", a[row, known], x[known])
        np.divide(remainder, 1 if unit else a[row, row], out=x[row])
    return x


@plain_kernel(CholeskySolve)
def _solve_from_cholesky(op: Any, factor: np.ndarray, b: np.ndarray) -> np.ndarray:
    lower = factor if op.lower else _adjoint(factor)
    return _substitute(_adjoint(lower), _substitute(lower, b, True), False)


def _adjoint(a: np.ndarray) -> np.ndarray:
    return a.swapaxes(0, 1).conj()


def _as_read(op: Any, a: np.ndarray) -> np.ndarray:
    """The matrix that a solver takes `a` for, given the part of it that `assume_a` lets it read."""
    if op.assume_a in ("gen", "banded"):
        return a
    offsets = lift(np.subtract.outer(range(len(a)), range(len(a))))
    if op.assume_a == "tridiagonal":
        return np.where(abs(offsets) <= 1, a, 0)
    mirrored = a.swapaxes(0, 1) if op.assume_a == "sym" else _adjoint(a)
    whole = np.where(offsets >= 0 if op.lower else offsets <= 0, a, mirrored)
    if op.assume_a == "pos":
        return np.where(np.isnan(_on_matrices(np.linalg.cholesky, whole)[:1, :1]), np.nan, whole)
    return whole


@plain_kernel(Solve)
def _solve(op: Any, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    inverse = _on_matrices(np.linalg.inv, _as_read(op, a))
    return _matmul(inverse, b[:, None])[:, 0] if op.b_ndim == 1 else _matmul(inverse, b)


_KERNELS: dict[type, Any] = {
    Dot: lambda op, a, b: _matmul(a, b),
    Cholesky: lambda op, x: _on_matrices(partial(np.linalg.cholesky, upper=not op.lower), x),
    MatrixInverse: lambda op, x: _on_matrices(np.linalg.inv, x),
    Det: lambda op, x: _on_matrices(np.linalg.det, x),
    SolveTriangular: lambda op, a, b: _substitute(a, b, op.lower, op.unit_diagonal),
}
for _op_type, _function in _KERNELS.items():
    plain_kernel(_op_type)(_function)

"""Evaluates a graph with its arithmetic replaced by hashing, to expose its structure.

Two entries then agree only if they are computed alike from equal constants, and an entry changes
with every parameter that it is computed from. Real values cannot show that: a saturated
probability is the same for different conditions at nearly every point.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, extra_ops, special, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.einsum import Einsum
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from pymc_mdl.graph.batched.program import Program
from pymc_mdl.graph.batched.rules import Kernel, kernel_for, reduced_axes

_LINEAR = (
    *(DimShuffle, Reshape, SpecifyShape, ViewOp, Dot, Einsum, extra_ops.CumOp),
    *(basic.Alloc, basic.AllocDiag, basic.ExtractDiag, basic.Join, basic.Split),
    *(basic.ScalarFromTensor, basic.TensorFromScalar, subtensor.Subtensor),
    *(subtensor.AdvancedSubtensor, subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor),
)
_ELEMENTWISE = (Elemwise, ps.ScalarOp, special.XLogY, special.XLog1PY, special.LogAddExp)


def mix(*arrays: np.ndarray, salt: int = 0) -> np.ndarray:
    """A number between 0.25 and 0.75, where most functions are tame, for each set of entries."""
    state = np.full((), salt + 1, dtype=np.uint64)
    for array in arrays:
        # The lowest bits are dropped because BLAS may round equal rows differently.
        state = (state ^ ((array + 0.0).astype(float).view(np.uint64) >> 8)) * 0x9E3779B97F4A7C15
        state ^= state >> 29
    return 0.25 + (state >> 12) / 2.0**53


def _entry_numbers(array: np.ndarray, skipped: int = 0) -> np.ndarray:
    shape = array.shape[skipped:-2]
    return np.arange(np.prod(shape)).reshape(*shape, 1, 1)


def scrambled_program(outputs: Sequence[Variable], sources: Sequence[Variable]) -> Program:
    """Whatever does not depend on the `sources` keeps its true value."""
    moving = set(sources)
    for node in toposort(outputs):
        if not moving.isdisjoint(node.inputs) and not isinstance(node.op, Shape | Shape_i):
            is_second = isinstance(getattr(node.op, "scalar_op", None), ps.Second)
            moving.update(node.outputs if not is_second or node.inputs[1] in moving else ())
    salts: dict[Any, int] = {}

    def kernel(op: Any, node: Apply) -> Kernel:
        if node.outputs[0] not in moving:
            return kernel_for(op, node)
        salt = salts.setdefault(type(getattr(op, "scalar_op", op)), len(salts))
        return _scrambled(op, node, [x in moving for x in node.inputs], salt)

    return Program(outputs, kernel)


def _scrambled(op: Any, node: Apply, moves: list[bool], salt: int) -> Kernel:
    scalar_op = op.scalar_op if isinstance(op, Elemwise) else None
    if isinstance(op, CheckAndRaise):
        return lambda value, *_: value
    if isinstance(scalar_op, ps.Switch) and not moves[0]:
        return np.where
    if isinstance(getattr(op, "core_op", op), _LINEAR) or isinstance(scalar_op, ps.Second):
        return kernel_for(op, node)
    if isinstance(op, basic.MakeVector):
        return kernel_for(basic.MakeVector("float64"), node)
    if isinstance(scalar_op, ps.Mul):

        def masked(*factors: np.ndarray) -> np.ndarray:
            product = mix(*factors, salt=salt)
            for factor, is_moving in zip(factors, moves, strict=True):
                product = product if is_moving else product * (factor != 0)
            return product

        return masked
    if isinstance(op, _ELEMENTWISE):
        return lambda *inputs: mix(*inputs, salt=salt)
    if isinstance(op, CAReduce | special.LogSumExp):
        return lambda x: mix(x, salt=salt).sum(reduced_axes(op, node))
    if isinstance(op, special.Softmax | special.LogSoftmax):
        return lambda x: mix(x, mix(x).sum(reduced_axes(op, node), keepdims=True), salt=salt)
    true_kernel, single = kernel_for(op, node), len(node.outputs) == 1

    def opaque(*inputs: np.ndarray) -> Any:
        results = [true_kernel(*inputs)] if single else true_kernel(*inputs)
        if isinstance(op, Blockwise):
            loops = op.batch_ndim(node)
            cores = [(x, tuple(range(loops, x.ndim - 2))) for x in inputs]
            whole = mix(*(mix(x, _entry_numbers(x, loops)).sum(axes) for x, axes in cores))
            results = [
                mix(whole[..., *(None,) * (y.ndim - whole.ndim), :, :], _entry_numbers(y, loops))
                for y in results
            ]
        else:
            results = [mix(y, _entry_numbers(y)) for y in results]
        return results[0] if single else results

    return opaque

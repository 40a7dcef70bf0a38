"""Evaluates a graph with its arithmetic replaced by hashing, to expose its structure.

Two entries then agree only if they are computed alike from equal constants, and an entry changes
with every parameter that it is computed from. Real values cannot show that: a saturated
probability is the same for different conditions at nearly every point.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Apply, Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan
from pytensor.tensor import basic, extra_ops, special, subtensor
from pytensor.tensor.basic import ScalarFromTensor, TensorFromScalar
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.einsum import Einsum
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.math import Dot

from pymc_mdl.core.errors import MDLWarning
from pymc_mdl.tensor.batched.performed import Kernel, is_numeric, unchecked
from pymc_mdl.tensor.batched.pieces import Pieces, listed
from pymc_mdl.tensor.batched.program import Program
from pymc_mdl.tensor.batched.rules import kernel_for, kernel_of, reduced_axes
from pymc_mdl.tensor.dependence import moved_by
from pymc_mdl.tensor.ops import REARRANGING
from pymc_mdl.tensor.tangents.direction import is_differentiable

_MOVE_FIRST = (REARRANGING, basic.ExtractDiag, basic.Split, ScalarFromTensor, TensorFromScalar)
_WRITING = (subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor)
_ELEMENTWISE = (Elemwise, ps.ScalarOp, special.XLogY, special.XLog1PY, special.LogAddExp)
_SHAPED_BY_VALUES = (basic.Nonzero, basic.ARange, extra_ops.Unique)


class UnscramblableError(Exception):
    """A hash would have to serve as an index, a shape or a sparse matrix."""


def mix(*arrays: np.ndarray, salt: int = 0) -> np.ndarray:
    """A number between 0.25 and 0.75, where most functions are tame, for each set of entries."""
    state = np.full((), salt + 1, dtype=np.uint64)
    parts = [x for a in arrays for x in ((a.real, a.imag) if a.dtype.kind == "c" else (a,))]
    for array in parts:
        # The lowest bits are dropped because BLAS may round equal rows differently.
        state = (state ^ ((array + 0.0).astype(float).view(np.uint64) >> 8)) * 0x9E3779B97F4A7C15
        state ^= state >> 29
    return 0.25 + (state >> 12) / 2.0**53


def _entry_numbers(array: np.ndarray, skipped: int = 0) -> np.ndarray:
    shape = array.shape[skipped:-2]
    return np.arange(np.prod(shape)).reshape(*shape, 1, 1)


def scrambled_program(outputs: Sequence[Variable], sources: Sequence[Variable]) -> Program:
    """Whatever does not depend on the `sources` keeps its true value."""
    moving = moved_by(outputs, sources)
    salts: dict[Any, int] = {}

    def kernel(op: Any, node: Apply) -> Kernel:
        if node.outputs[0] not in moving:
            return kernel_of(op, node)
        salt = salts.setdefault(_kind(op, node), len(salts))
        return unchecked(partial(_scrambled(op, node, [x in moving for x in node.inputs], salt)))

    return Program(outputs, kernel)


def _kind(op: Any, node: Apply) -> Any:
    """Equal for two nodes only if equal hashes coming in mean equal values going out."""
    if isinstance(op, Elemwise | CAReduce):
        return type(op), op.scalar_op
    return op if isinstance(op, (*_ELEMENTWISE, Blockwise)) else node


def _scrambled(op: Any, node: Apply, moves: list[bool], salt: int) -> Kernel:
    scalar_op = op.scalar_op if isinstance(op, Elemwise) else None
    core = getattr(op, "core_op", op)
    if not all(map(is_numeric, node.outputs)):
        raise UnscramblableError(op)
    if isinstance(op, CheckAndRaise):
        return lambda value, *_: value
    if isinstance(scalar_op, ps.Switch) and not moves[0]:
        return np.where
    if isinstance(op, IfElse):
        return partial(_either_branch, salt) if moves[0] else kernel_for(op, node)
    if (
        (isinstance(core, _MOVE_FIRST) and not any(moves[1:]))
        or (isinstance(core, Dot) and is_differentiable(node.outputs[0]))
        or (isinstance(core, Einsum | basic.AllocDiag) and node.outputs[0].dtype == "float64")
        or isinstance(op, basic.Join)
        or isinstance(scalar_op, ps.Second)
    ):
        return kernel_for(op, node)
    if isinstance(op, _WRITING) and not any(moves[2:]):
        write = kernel_for(op, node)
        return lambda x, *others: write(x.astype(np.result_type(x, float)), *others)
    if isinstance(op, basic.MakeVector):
        return kernel_for(basic.MakeVector(ps.upcast(op.dtype, "float64")), node)
    if isinstance(op, extra_ops.CumOp):
        return lambda x: (x if op.mode == "add" else mix(x, salt=salt)).cumsum(op.axis)
    if isinstance(scalar_op, ps.Mul):

        def masked(*factors: np.ndarray) -> np.ndarray:
            product = mix(*factors, salt=salt)
            for factor, is_moving in zip(factors, moves, strict=True):
                product = product if is_moving else product * (factor != 0)
            return product

        return masked
    if isinstance(op, _ELEMENTWISE) and len(node.outputs) == 1:
        return lambda *inputs: mix(*inputs, salt=salt)
    if isinstance(op, CAReduce | special.LogSumExp):
        return lambda x: mix(x, salt=salt).sum(reduced_axes(op, node))
    if isinstance(op, special.Softmax | special.LogSoftmax):
        return lambda x: mix(x, mix(x).sum(reduced_axes(op, node), keepdims=True), salt=salt)
    indexes = any(m and not is_differentiable(x) for x, m in zip(node.inputs, moves, strict=True))
    stops_early = isinstance(core, Scan) and core.info.as_while
    if indexes or stops_early or isinstance(core, _SHAPED_BY_VALUES):
        raise UnscramblableError(op)
    return _opaque(op, node, salt)


def _either_branch(salt: int, condition: np.ndarray, *branches: np.ndarray) -> Any:
    pairs = list(zip(branches[: len(branches) // 2], branches[len(branches) // 2 :], strict=True))
    if any(a.shape[:-2] != b.shape[:-2] for a, b in pairs):
        raise UnscramblableError("ifelse")
    return [mix(condition, a, b, salt=salt) for a, b in pairs]


def _opaque(op: Any, node: Apply, salt: int) -> Kernel:
    """For an Op that is not looked into: each entry that it gives is unlike any other."""
    true_kernel = kernel_of(op, node)

    def kernel(*inputs: np.ndarray) -> Any:
        try:
            results = true_kernel(*inputs)
        except Exception as error:
            # The Op may be the user's, and hashes need not be inputs that it accepts.
            warnings.warn(
                f"{op} raised {error!r} on trial inputs, so observations that share a "
                "distribution are not merged. That costs time only.",
                MDLWarning,
                stacklevel=2,
            )
            raise UnscramblableError(op) from error
        if isinstance(results, Pieces):
            raise UnscramblableError(op)
        results = listed(results)
        loops = op.batch_ndim(node) if isinstance(op, Blockwise) else 0
        if isinstance(op, Blockwise):
            cores = [(x, tuple(range(loops, x.ndim - 2))) for x in inputs]
            whole = mix(*(mix(x, _entry_numbers(x, loops)).sum(axes) for x, axes in cores))
            sources = [whole[..., *(None,) * (y.ndim - whole.ndim), :, :] for y in results]
        else:
            sources = results
        return [
            mix(source, _entry_numbers(y, loops), np.array(position), salt=salt)
            for position, (source, y) in enumerate(zip(sources, results, strict=True))
        ]

    return kernel

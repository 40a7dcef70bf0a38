"""One NumPy kernel for each common Op, and a loop over ``Op.perform`` for all others."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any

import numpy as np
from pytensor.compile.ops import TypeCastingOp, ViewOp
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar import ScalarOp
from pytensor.tensor import basic, elemwise, extra_ops, math, special
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.sort import ArgSortOp, SortOp
from scipy import special as scipy_special
from scipy.sparse import issparse

from pymc_mdl.tensor.batched.axes import (
    RandomStream,
    aligned,
    batch,
    batch_shape,
    lift,
    static,
    unbatch,
)
from pymc_mdl.tensor.batched.performed import Kernel, is_numeric, is_sparse, looped, unchecked
from pymc_mdl.tensor.batched.pieces import split_by, taken, with_fixed
from pymc_mdl.tensor.batched.scalars import scalar_kernel


@singledispatch
def kernel_for(op: Op, node: Apply) -> Kernel:
    return looped(op, node)


def plain_kernel(op_type: type, *, fixed: slice | None = None, checked: bool = True) -> Callable:
    """Register ``function(op, *inputs)``. Inputs at `fixed` get one value for the whole batch."""

    def register(function: Callable) -> None:
        def make(op: Op, node: Apply) -> Kernel:
            kernel: Kernel = partial(function, op)
            kernel = kernel if fixed is None else with_fixed(op, fixed, kernel)
            return kernel if checked else unchecked(kernel)

        kernel_for.register(op_type, make)

    return register


def lacks_kernel(op: Op) -> bool:
    return kernel_for.dispatch(type(op)) is kernel_for.dispatch(object)


def kernel_of(op: Op, node: Apply) -> Kernel:
    """`kernel_for`, unless a sparse matrix comes in: the registered kernels take arrays."""
    if not any(map(is_sparse, node.inputs)):
        return kernel_for(op, node)
    if isinstance(op, RandomVariable):
        draw = kernel_for(op, node)
        return unchecked(lambda *xs: draw(*(lift(x.toarray()) if issparse(x) else x for x in xs)))
    slow = looped(op, node)
    if type(op).__name__ != "StructuredDot" or not is_numeric(node.inputs[1]):
        return slow

    def product(a: Any, b: np.ndarray) -> np.ndarray:
        if isinstance(a, np.ndarray):
            return slow(a, b)
        return np.asarray(a @ b.reshape(len(b), -1)).reshape(-1, *b.shape[1:])

    return product


@kernel_for.register(elemwise.Elemwise)
def _elemwise(op: Any, node: Apply) -> Kernel:
    return kernel_for(op.scalar_op, node)


kernel_for.register(ScalarOp, scalar_kernel)


@kernel_for.register(ViewOp)
@kernel_for.register(TypeCastingOp)
@kernel_for.register(SpecifyShape)
@kernel_for.register(basic.ScalarFromTensor)
@kernel_for.register(basic.TensorFromScalar)
def _identity(op: Any, node: Apply) -> Kernel:
    return unchecked(lambda value, *_: value)


@plain_kernel(CheckAndRaise, checked=False)
def _check(op: Any, value: Any, *conditions: np.ndarray) -> Any:
    """A failed check spoils its own point only: -inf in a log density, else NaN."""
    spoiled = -np.inf if getattr(op, "can_be_replaced_by_ninf", False) else np.nan
    for condition in conditions:
        if not condition.all():
            if value.dtype.kind != "f":
                raise op.exc_type(op.msg)
            value = np.where(condition, value, spoiled)
    return value


# IfElse has no perform to compare with.
@plain_kernel(IfElse, checked=False)
def _if_else(op: Any, condition: np.ndarray, *branches: np.ndarray) -> Any:
    sides = [list(branches[op.n_outs :]), list(branches[: op.n_outs])]
    holds = condition != 0
    if holds.all() or not holds.any():
        return sides[int(holds.all())]
    if all(a.shape[:-2] == b.shape[:-2] for a, b in zip(*sides, strict=True)):
        return [np.where(holds, b, a) for a, b in zip(*sides, strict=True)]
    return split_by(op, holds, lambda at: taken(sides[int(holds[0, at[0]])], at))


@kernel_for.register(elemwise.DimShuffle)
def _dimshuffle(op: Any, node: Apply) -> Kernel:
    order = (*op.drop, *op.shuffle, op.input_ndim, op.input_ndim + 1)
    index = (0,) * len(op.drop) + tuple(None if a == "x" else slice(None) for a in op.new_order)
    return lambda x: x.transpose(order)[index]


def reduced_axes(op: Any, node: Apply) -> tuple[int, ...]:
    ndim = node.inputs[0].ndim
    return tuple(range(ndim)) if op.axis is None else tuple(a % ndim for a in np.ravel(op.axis))


@kernel_for.register(elemwise.CAReduce)
def _reduce(op: Any, node: Apply) -> Kernel:
    axes, dtype = reduced_axes(op, node), node.outputs[0].dtype
    if isinstance(op, math.ProdWithoutZeros):
        return lambda x: np.where(x == 0, 1, x).prod(axes, dtype=dtype) * x.any(axes)
    ufunc = getattr(np, op.scalar_op.nfunc_spec[0])
    if isinstance(op, math.All | math.Any):
        ufunc = np.logical_and if isinstance(op, math.All) else np.logical_or
    if getattr(op, "initial", False):
        slow = looped(op, node)
        return lambda x: ufunc.reduce(x, axes) if x.size else slow(x)
    return lambda x: ufunc.reduce(x, axes, dtype=dtype)


@kernel_for.register(math.Argmax)
def _argmax(op: Any, node: Apply) -> Kernel:
    axes = reduced_axes(op, node)
    return (lambda x: x.argmax(axes[0])) if len(axes) == 1 else looped(op, node)


def _logsumexp(x: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    top = x.max(axes, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    return top + np.log(np.exp(x - top).sum(axes, keepdims=True))


@kernel_for.register(special.LogSumExp | special.LogSoftmax | special.Softmax)
def _normalising(op: Any, node: Apply) -> Kernel:
    axes = reduced_axes(op, node)
    if isinstance(op, special.LogSumExp):
        return lambda x: _logsumexp(x, axes).squeeze(axes)
    if isinstance(op, special.LogSoftmax):
        return lambda x: x - _logsumexp(x, axes)
    return lambda x: scipy_special.softmax(x, axes)


@plain_kernel(Reshape, fixed=slice(1, 2))
def _reshape(op: Any, x: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return x.reshape((*static(shape), *x.shape[-2:]))


@plain_kernel(basic.Alloc, fixed=slice(1, None))
def _alloc(op: Any, x: np.ndarray, *lengths: np.ndarray) -> np.ndarray:
    return np.broadcast_to(x, (*(n.item() for n in lengths), *x.shape[-2:]))


@plain_kernel(basic.AllocEmpty, fixed=slice(None), checked=False)
def _alloc_empty(op: Any, *lengths: np.ndarray) -> np.ndarray:
    return lift(np.zeros([n.item() for n in lengths], dtype=op.dtype))


@plain_kernel(basic.MakeVector)
def _make_vector(op: Any, *entries: np.ndarray) -> np.ndarray:
    vector = np.empty((len(entries), *batch_shape(entries)), dtype=op.dtype)
    for position, entry in enumerate(entries):
        vector[position] = entry
    return vector


@plain_kernel(basic.Split, fixed=slice(1, 2))
def _split(op: Any, x: np.ndarray, lengths: np.ndarray) -> Any:
    return np.split(x, np.cumsum(static(lengths))[:-1], op.axis)


@plain_kernel(RandomVariable, fixed=slice(1, 2), checked=False)
def _draw(op: Any, stream: RandomStream, size: np.ndarray | None, *parameters: np.ndarray) -> Any:
    plain = [unbatch(parameter, stream.count) for parameter in parameters]
    outer = [p.shape[1 : p.ndim - n] for p, n in zip(plain, op.ndims_params, strict=True)]
    each = np.broadcast_shapes(*outer) if size is None else tuple(static(size))
    padded = [p[:, *(None,) * (len(each) - len(s))] for p, s in zip(plain, outer, strict=True)]
    draws = op.rng_fn(stream.rng, *padded, (stream.count, *each))
    return stream, batch(np.asarray(draws, dtype=op.dtype))


_KERNELS: dict[type, Any] = {
    SortOp: lambda op, x: np.sort(x, op.axis),
    ArgSortOp: lambda op, x: x.argsort(op.axis, kind=op.kind),
    extra_ops.CumOp: lambda op, x: x.cumsum(op.axis) if op.mode == "add" else x.cumprod(op.axis),
    Shape: lambda op, x: lift(np.array(x.shape[:-2], dtype="int64")),
    Shape_i: lambda op, x: lift(np.int64(x.shape[op.i])),
    basic.Join: lambda op, *parts: np.concatenate(aligned(parts), op.axis),
    basic.ExtractDiag: lambda op, x: np.moveaxis(x.diagonal(op.offset, op.axis1, op.axis2), -1, -3),
}
for _op_type, _function in _KERNELS.items():
    plain_kernel(_op_type)(_function)

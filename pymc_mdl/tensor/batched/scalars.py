"""NumPy's version of each scalar Op."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph.basic import Apply
from pytensor.tensor.math import MulWithoutZeros
from scipy import special

from pymc_mdl.tensor.batched.performed import unchecked
from pymc_mdl.tensor.tangents.chain_product import ChainProduct


@unchecked
def _chain_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    product = a * b
    # A factor is often far smaller than the product, so it is the cheaper place to look.
    if a.size + b.size < product.size:
        clean = np.isfinite(a.sum()) and np.isfinite(b.sum())
    else:
        clean = not np.isnan(product.sum())
    return product if clean else np.where((a == 0) | (b == 0), 0.0, product)


def _second(template: np.ndarray, value: np.ndarray) -> np.ndarray:
    shape = np.broadcast_shapes(template.shape[:-2], value.shape[:-2]) + value.shape[-2:]
    return value if shape == value.shape else np.broadcast_to(value, shape)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    # Faster than scipy.special.expit, and clipped because exp is slow wherever it overflows.
    odds = np.exp(-x.clip(-700, 40))
    odds += 1
    return np.divide(x > -700, odds, out=odds)


_KERNELS: dict[type, Any] = {
    ps.Add: lambda *terms: reduce(operator.add, terms),
    ps.Mul: lambda *factors: reduce(operator.mul, factors),
    ps.Identity: lambda x: x,
    ps.Cast: lambda x: x,
    ps.Second: _second,
    ps.Clip: lambda x, low, high: np.where(x < low, low, np.minimum(x, high)),
    ps.RoundHalfAwayFromZero: lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    ps.Sigmoid: _sigmoid,
    ps.Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    ps.Log1mexp: lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    ps.TriGamma: lambda x: special.zeta(2, x),
    MulWithoutZeros: lambda a, b: np.where(a == 0, b, np.where(b == 0, a, a * b)),
    ChainProduct: _chain_product,
}
_BINARY: dict[type, Any] = {ps.Add: np.add, ps.Mul: np.multiply}


def _numpy_function(op: Any, dtypes: list[str]) -> Callable[..., Any]:
    if type(op) in _KERNELS:
        return _KERNELS[type(op)]
    if getattr(op, "nfunc_spec", None) is None:
        return unchecked(np.vectorize(op.impl, otypes=dtypes))
    module, _, name = op.nfunc_spec[0].rpartition(".")
    return getattr(special if module else np, name)


def scalar_kernel(op: Any, node: Apply) -> Callable[..., Any]:
    dtypes = [output.dtype for output in node.outputs]
    function = _numpy_function(op, dtypes)
    dtype = dtypes[0]
    operands = node.inputs[1:] if isinstance(op, ps.Switch | ps.Second) else node.inputs
    if len(dtypes) > 1 or all(variable.type.dtype == dtype for variable in operands):
        return _BINARY.get(type(op), function) if len(operands) == 2 else function
    if dtype == "bool" and isinstance(op, ps.LogicalComparison | ps.FixedLogicalComparison):
        return function
    # NumPy would compute exp(int8) in half precision, so real operands are widened first.
    widen = [False] * (len(node.inputs) - len(operands)) + [
        dtype.startswith("float") and x.dtype != dtype and not x.dtype.startswith("complex")
        for x in operands
    ]

    def kernel(*inputs: np.ndarray) -> np.ndarray:
        widened = [x.astype(dtype) if w else x for x, w in zip(inputs, widen, strict=True)]
        return function(*widened).astype(dtype, copy=False)

    return kernel

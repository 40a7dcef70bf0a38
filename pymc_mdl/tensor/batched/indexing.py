"""Kernels that read and write parts of a tensor."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.tensor import subtensor

from pymc_mdl.tensor.batched.axes import batch_shape, lift, static
from pymc_mdl.tensor.batched.performed import Kernel, looped
from pymc_mdl.tensor.batched.rules import kernel_for

SHORT = 8
"""Along an axis of up to this length, a mask is quicker than an index for each point."""


def _index(op: Any, indices: Sequence[np.ndarray]) -> tuple | None:
    """The NumPy index of an indexing Op, or None where it differs between points."""
    if any(index.shape[-2:] != (1, 1) for index in indices):
        return None
    plain = [index.item() if index.ndim == 2 else static(index) for index in indices]
    return subtensor.unflatten_index_variables(plain, op.idx_list)


def _has_integers_only(op: Any, indices: Sequence[Variable]) -> bool:
    is_plain = all(isinstance(entry, int) for entry in op.idx_list)
    return is_plain and not any(index.dtype == "bool" for index in indices)


@lru_cache(256)
def _grid(shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return np.indices(shape, sparse=True)


def _by_point(x: np.ndarray, indices: Sequence[np.ndarray]) -> tuple:
    """The NumPy index for integers on the leading axes that differ between points."""
    kept = x.shape[len(indices) :]
    padded = [i[..., *(None,) * (len(kept) - 2), :, :] for i in indices]
    return *padded, *_grid(kept)


@kernel_for.register(subtensor.Subtensor)
@kernel_for.register(subtensor.AdvancedSubtensor)
def _subtensor(op: Any, node: Apply) -> Kernel:
    if all(isinstance(index, Constant) for index in node.inputs[1:]):
        fixed = _index(op, [lift(index.data) for index in node.inputs[1:]])
        return lambda x, *_: x[fixed]
    slow = looped(op, node)
    integers_only = _has_integers_only(op, node.inputs[1:])

    def kernel(x: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        index = _index(op, indices)
        if index is not None:
            return x[index]
        return x[_by_point(x, indices)] if integers_only else slow(x, *indices)

    return kernel


@kernel_for.register(subtensor.IncSubtensor)
@kernel_for.register(subtensor.AdvancedIncSubtensor)
def _inc_subtensor(op: Any, node: Apply) -> Kernel:
    slow = looped(op, node)
    integers_only = _has_integers_only(op, node.inputs[2:])
    may_repeat = isinstance(op, subtensor.AdvancedIncSubtensor) and not op.ignore_duplicates

    def kernel(x: np.ndarray, y: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        index = _index(op, indices)
        if index is None and not integers_only:
            return slow(x, y, *indices)
        if index is None and len(indices) == 1 and indices[0].ndim == 2 and len(x) <= SHORT:
            mask = np.eye(len(x), dtype=bool).take(indices[0], 1)[:, *(None,) * (x.ndim - 3)]
            return np.where(mask, y if op.set_instead_of_inc else x + y, x).astype(
                x.dtype, copy=False
            )
        result = np.empty(x.shape[:-2] + batch_shape([x, y, *indices]), dtype=x.dtype)
        result[...] = x
        index = _by_point(result, indices) if index is None else index
        if op.set_instead_of_inc:
            result[index] = y
        elif may_repeat:
            np.add.at(result, index, y)
        else:
            result[index] += y
        return result

    return kernel

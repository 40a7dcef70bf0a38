"""Kernels that read and write parts of a tensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant
from pytensor.tensor import subtensor

from pymc_mdl.tensor.batched.axes import batch_shape, lift, static
from pymc_mdl.tensor.batched.performed import Kernel, looped
from pymc_mdl.tensor.batched.rules import kernel_for


def _index(op: Any, indices: Sequence[np.ndarray]) -> tuple | None:
    """The NumPy index of an indexing Op, or None where it differs between points."""
    if any(index.shape[-2:] != (1, 1) for index in indices):
        return None
    plain = [index.item() if index.ndim == 2 else static(index) for index in indices]
    return subtensor.unflatten_index_variables(plain, op.idx_list)


@kernel_for.register(subtensor.Subtensor)
@kernel_for.register(subtensor.AdvancedSubtensor)
def _subtensor(op: Any, node: Apply) -> Kernel:
    if all(isinstance(index, Constant) for index in node.inputs[1:]):
        fixed = _index(op, [lift(index.data) for index in node.inputs[1:]])
        return lambda x, *_: x[fixed]
    slow = looped(op, node)
    integers_only = all(isinstance(entry, int) for entry in op.idx_list) and not any(
        index.dtype == "bool" for index in node.inputs[1:]
    )

    def kernel(x: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        index = _index(op, indices)
        if index is not None:
            return x[index]
        if not integers_only:
            return slow(x, *indices)
        kept = x.shape[len(indices) :]
        padded = [i[..., *(None,) * (len(kept) - 2), :, :] for i in indices]
        return x[*padded, *np.indices(kept, sparse=True)]

    return kernel


@kernel_for.register(subtensor.IncSubtensor)
@kernel_for.register(subtensor.AdvancedIncSubtensor)
def _inc_subtensor(op: Any, node: Apply) -> Kernel:
    slow = looped(op, node)
    may_repeat = isinstance(op, subtensor.AdvancedIncSubtensor) and not op.ignore_duplicates

    def kernel(x: np.ndarray, y: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        index = _index(op, indices)
        if index is None:
            return slow(x, y, *indices)
        result = np.empty(x.shape[:-2] + batch_shape([x, y]), dtype=x.dtype)
        result[...] = x
        if op.set_instead_of_inc:
            result[index] = y
        elif may_repeat:
            np.add.at(result, index, y)
        else:
            result[index] += y
        return result

    return kernel

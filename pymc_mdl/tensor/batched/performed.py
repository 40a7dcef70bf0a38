"""PyTensor's own evaluation of one Op, point by point and without compiling."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.scalar import ScalarType
from pytensor.xtensor.type import XTensorType

from pymc_mdl.tensor.batched.axes import RandomStream, batch_shape
from pymc_mdl.tensor.batched.pieces import split_by

type Kernel = Callable[..., Any]
"""It returns a list or tuple of outputs, a lone output as it stands, or `Pieces`."""

_NUMERIC_TYPES = (pt.TensorType, XTensorType, ScalarType)


def is_sparse(variable: Variable) -> bool:
    # By attribute, since pytensor.sparse is slow to import and few models use it.
    return hasattr(variable.type, "format")


def is_numeric(variable: Variable) -> bool:
    return isinstance(variable.type, _NUMERIC_TYPES) and not is_sparse(variable)


def unchecked(kernel: Kernel) -> Kernel:
    """Spare a kernel the comparison with PyTensor: it is PyTensor's own, or is meant to differ."""
    kernel.unchecked = True  # type: ignore[attr-defined]
    return kernel


def performed(node: Apply, inputs: Sequence[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(inputs), storage)
    return [cell[0] for cell in storage]


def at_cell(value: Any, direction: int, point: int) -> Any:
    """The plain value at one place in the batch."""
    if isinstance(value, RandomStream):
        # Ops copy their generator before drawing, so each point needs a fresh one.
        return value.rng.spawn(1)[0]
    if not isinstance(value, np.ndarray):
        return value
    cell = (direction % value.shape[-2], point % value.shape[-1])
    return value[cell] if value.dtype == object else value[..., *cell].copy()


def looped(op: Op, node: Apply) -> Kernel:
    # A detached node, so that the kernel does not keep the whole graph alive.
    node = Apply(op, [x.type() for x in node.inputs], [x.type() for x in node.outputs])
    numeric = [is_numeric(variable) for variable in node.outputs]
    op.prepare_node(node, None, None, "py")

    def kernel(*inputs: Any) -> Any:
        stream = next((x for x in inputs if isinstance(x, RandomStream)), None)
        axes = batch_shape(inputs)
        axes = axes if stream is None else (axes[0], stream.count)
        cells = [performed(node, [at_cell(x, *at) for x in inputs]) for at in np.ndindex(axes)]

        def outputs_at(points: Any) -> list[Any]:
            own = [cells[row * axes[1] + point] for row in range(axes[0]) for point in points]
            columns = zip(zip(*own, strict=True), numeric, strict=True)
            return [_gathered(column, n, (axes[0], len(points)), stream) for column, n in columns]

        shapes = [[np.shape(y) for y, n in zip(c, numeric, strict=True) if n] for c in cells]
        if shapes.count(shapes[0]) < len(shapes):
            labels = np.array([np.concatenate(shape) for shape in shapes]).T
            return split_by(op, labels.reshape(-1, *axes), outputs_at)
        return outputs_at(range(axes[1]))

    return unchecked(kernel)


def _gathered(
    column: Sequence[Any], numeric: bool, axes: tuple[int, int], stream: RandomStream | None
) -> Any:
    """One output from every cell. What is no array, such as a sparse matrix, is held in one."""
    if numeric:
        return np.stack(column, axis=-1).reshape(np.shape(column[0]) + axes)
    if stream is not None and isinstance(column[0], np.random.Generator):
        return RandomStream(stream.rng, axes[1])
    return column[0] if len(column) == 1 else np.fromiter(column, object).reshape(axes)

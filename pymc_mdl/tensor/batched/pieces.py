"""Splits a batch whose points give arrays of different shapes, as a while-scan or a mask can."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.tensor.batched.axes import RandomStream, batch_shape


class UnevenShapesError(UnsupportedModelError):
    """An array's shape changes with the parameters where it has to be fixed."""

    def __init__(self, op: object) -> None:
        super().__init__(str(op))

    def __str__(self) -> str:
        return (
            f"The shape of what {self.args[0]} gives changes with the parameters, where it has to "
            "be fixed. Index it, sum it or pad it to one shape."
        )


@dataclass(frozen=True)
class Pieces:
    """What a kernel returns in place of arrays: sets of points, each with its own outputs."""

    op: object
    parts: list[tuple[np.ndarray, Sequence[Any]]]


def taken(values: Sequence[Any], points: np.ndarray) -> list[Any]:
    """The values at some points of their batch."""

    def at_points(value: Any) -> Any:
        if isinstance(value, RandomStream):
            return RandomStream(value.rng, len(points))
        varies = isinstance(value, np.ndarray) and value.shape[-1] > 1
        return value[..., points] if varies else value

    return [at_points(value) for value in values]


def split_by(op: object, labels: np.ndarray, outputs_at: Callable[[np.ndarray], Any]) -> Pieces:
    """One piece for each set of points whose `labels`, (..., direction, point), are equal."""
    if (labels != labels[..., :1, :]).any():
        raise UnevenShapesError(op)
    columns = labels[..., 0, :].reshape(-1, labels.shape[-1])
    which = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
    groups = [np.flatnonzero(which == label) for label in range(which.max() + 1)]
    return Pieces(op, [(points, outputs_at(points)) for points in groups])


def rejoined(pieces: Pieces) -> Pieces | list[Any]:
    """Whole outputs, if the pieces have come to agree in shape."""
    order = np.argsort(np.concatenate([points for points, _ in pieces.parts]))
    outputs: list[Any] = []
    for column in zip(*(values for _, values in pieces.parts), strict=True):
        if isinstance(column[0], RandomStream):
            outputs.append(RandomStream(column[0].rng, len(order)))
        elif all(
            isinstance(x, np.ndarray) and x.shape[:-2] == column[0].shape[:-2] for x in column
        ):
            leading = (*column[0].shape[:-2], batch_shape(column)[0])
            filled = [
                np.broadcast_to(x, (*leading, len(points)))
                for x, (points, _) in zip(column, pieces.parts, strict=True)
            ]
            outputs.append(np.concatenate(filled, -1)[..., order])
        else:
            return pieces
    return outputs


def with_fixed(op: object, positions: slice, kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Serve a kernel that needs one value for the whole batch of some inputs, such as a shape."""

    def piece_by_piece(*inputs: Any) -> Any:
        fixed = [x for x in inputs[positions] if isinstance(x, np.ndarray)]
        if all(x.shape[-2:] == (1, 1) for x in fixed):
            return kernel(*inputs)

        def run(own: list[Any]) -> Any:
            own[positions] = [x[..., :1, :1] for x in own[positions]]
            return kernel(*own)

        if all((x == x[..., :1, :1]).all() for x in fixed):
            return run(list(inputs))
        rows = np.broadcast_arrays(*(row for x in fixed for row in x.reshape(-1, *x.shape[-2:])))
        return split_by(op, np.stack(rows), lambda points: listed(run(taken(inputs, points))))

    return piece_by_piece


def point_by_point_if_uneven(op: object, kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Serve a kernel that needs one shape for its whole batch."""

    def with_retry(*inputs: Any) -> Any:
        try:
            return kernel(*inputs)
        except UnevenShapesError:
            if (count := batch_shape(inputs)[1]) == 1:
                raise
        each = np.arange(count)[None]
        return split_by(op, each, lambda point: listed(kernel(*taken(inputs, point))))

    return with_retry


def listed(result: Any) -> list[Any]:
    """A kernel's outputs, where they have to be whole."""
    if isinstance(result, Pieces):
        raise UnevenShapesError(result.op)
    return list(result) if isinstance(result, list | tuple) else [result]

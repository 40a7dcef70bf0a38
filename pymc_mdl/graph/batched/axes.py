"""Moves arrays to and from the two trailing axes, (direction, point)."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def lift(array: Any) -> np.ndarray:
    """Give the batch axes to an array that is the same at every point."""
    return np.asarray(array)[..., None, None]


def batch(points: np.ndarray) -> np.ndarray:
    """From (point, *shape) to (*shape, 1, point)."""
    return np.ascontiguousarray(np.moveaxis(points, 0, -1))[..., None, :]


def unbatch(array: np.ndarray, count: int) -> np.ndarray:
    """From (*shape, 1, point or 1) to (point, *shape)."""
    return np.moveaxis(np.broadcast_to(array[..., 0, :], (*array.shape[:-2], count)), -1, 0)


def batch_shape(arrays: Sequence[Any]) -> tuple[int, int]:
    shapes = [a.shape[-2:] for a in arrays if isinstance(a, np.ndarray)]
    return max((s[0] for s in shapes), default=1), max((s[1] for s in shapes), default=1)


def spread(array: np.ndarray, batch_axes: tuple[int, int]) -> np.ndarray:
    if array.shape[-2:] == batch_axes:
        return array
    return np.broadcast_to(array, array.shape[:-2] + batch_axes)


def static(array: np.ndarray) -> np.ndarray:
    """The plain value of something that cannot vary over the batch, such as a shape."""
    return array[..., 0, 0]

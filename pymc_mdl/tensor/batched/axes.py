"""Moves arrays to and from the two trailing axes, (direction, point)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class RandomStream:
    """The value to pass for an RNG input: it makes `count` draws of each random variable."""

    rng: np.random.Generator
    count: int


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
    directions = points = 1
    for array in arrays:
        if isinstance(array, np.ndarray):
            shape = array.shape
            directions = shape[-2] if directions == 1 else directions
            points = shape[-1] if points == 1 else points
    return directions, points


def spread(array: np.ndarray, batch_axes: tuple[int, int]) -> np.ndarray:
    if array.shape[-2:] == batch_axes:
        return array
    return np.broadcast_to(array, array.shape[:-2] + batch_axes)


def aligned(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    axes = batch_shape(arrays)
    return [spread(array, axes) for array in arrays]


def static(array: np.ndarray) -> np.ndarray:
    """The plain value of something that cannot vary over the batch, such as a shape."""
    return array[..., 0, 0]

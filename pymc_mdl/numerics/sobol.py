"""Randomised Sobol points, with points on the last axis.

They are made here from SciPy's table of Joe and Kuo's (2008) direction numbers, because importing
``scipy.stats`` takes several times as long as a small model's whole volume.
"""

from functools import cache
from importlib.resources import files

import numpy as np

BITS = 30


@cache
def _table() -> tuple[np.ndarray, np.ndarray]:
    with np.load(str(files("scipy") / "stats" / "_sobol_direction_numbers.npz")) as table:
        return table["poly"], table["vinit"]


@cache
def _own_directions(axis: int) -> list[int]:
    polynomials, initial = _table()
    polynomial = int(polynomials[axis])
    degree = polynomial.bit_length() - 1
    numbers = initial[axis, :degree].tolist() if axis else [1] * BITS
    while len(numbers) < BITS:
        following = numbers[-degree]
        for lag in range(1, degree + 1):
            following ^= (polynomial >> (degree - lag) & 1) * numbers[-lag] << lag
        numbers.append(following)
    return [number << (BITS - 1 - place) for place, number in enumerate(numbers)]


def directions(dimension: int) -> np.ndarray:
    """The plain sequence's generators, as (axis, bit of the point's number)."""
    return np.array([_own_directions(axis) for axis in range(dimension)], dtype=np.uint32)


def scrambled_directions(dimension: int, rng: np.random.Generator) -> np.ndarray:
    """Matoušek's linear scramble: each binary digit also flips a random set of the later ones."""
    digits = np.uint32(1) << np.arange(BITS, dtype=np.uint32)
    flips = digits | rng.integers(digits, size=(dimension, 1, BITS), dtype=np.uint32)
    return np.bitwise_xor.reduce((directions(dimension)[..., None] & digits > 0) * flips, axis=2)


def stretch_of(generators: np.ndarray, start: int, count: int) -> np.ndarray:
    """`count` points from a `start` that a power of two of at least `count` divides."""
    points = np.bitwise_xor.reduce(
        generators[:, start >> np.arange(BITS) & 1 == 1], axis=1, keepdims=True
    )
    for generator in generators.T[: (count - 1).bit_length()]:
        points = np.hstack([points, points ^ generator[:, None]])
    return points[:, :count]


def digital_shifts(dimension: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**BITS, size=(dimension, count), dtype=np.uint32)


def to_unit(integers: np.ndarray) -> np.ndarray:
    """The middle of each cell, so that no point lies on a face of the cube."""
    return (integers + 0.5) / 2**BITS


def sobol(dimension: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffled between powers of two, since every second point in order lies in the same half."""
    points = stretch_of(scrambled_directions(dimension, rng), 0, int(count))
    order = np.argsort(np.frexp(np.arange(count))[1] + rng.random(count))
    return to_unit(points.take(order, 1) ^ digital_shifts(dimension, 1, rng))

"""Randomised Sobol points, with points on the last axis."""

import numpy as np
from scipy.stats import qmc

BITS = 30


class SobolSequence:
    """One scrambled sequence, as integers that can be shifted digit by digit."""

    def __init__(self, dimension: int, rng: np.random.Generator) -> None:
        self._engine = qmc.Sobol(dimension, bits=BITS, rng=rng)

    def following(self, count: int) -> np.ndarray:
        """The first call must ask for a power of two."""
        return (self._engine.random(count).T * 2**BITS).astype(np.uint32)


def digital_shifts(dimension: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**BITS, size=(dimension, count), dtype=np.uint32)


def to_unit(integers: np.ndarray) -> np.ndarray:
    """The middle of each cell, so that no point lies on a face of the cube."""
    return (integers + 0.5) / 2**BITS


def sobol(dimension: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffled between powers of two, since every second point in order lies in the same half."""
    points = SobolSequence(dimension, rng).following(2 ** (int(count) - 1).bit_length())
    order = np.argsort(np.frexp(np.arange(count))[1] + rng.random(count))
    return to_unit(points.take(order, 1))

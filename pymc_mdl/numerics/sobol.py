"""Randomised Sobol points, with points on the last axis."""

import numpy as np
from scipy.stats import qmc

BITS = 30


def sobol_integers(dimension: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """The first `count` points of one scrambled sequence, as integers below 2**BITS."""
    engine = qmc.Sobol(dimension, bits=BITS, rng=rng)
    points = engine.random_base2(int(np.ceil(np.log2(count))))[:count]
    return np.ascontiguousarray((points * 2**BITS).astype(np.uint32).T)


def to_unit(integers: np.ndarray) -> np.ndarray:
    """The middle of each cell, so that no point lies on a face of the cube."""
    return (integers + 0.5) / 2**BITS


def sobol(dimension: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return to_unit(sobol_integers(dimension, count, rng))

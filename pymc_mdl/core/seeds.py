"""Turns PyMC's ``random_seed`` into independent, reproducible streams."""

import zlib
from collections.abc import Sequence

import numpy as np

from pymc_mdl.core.errors import ArgumentError

type RandomSeed = int | Sequence[int] | np.random.Generator | np.random.SeedSequence | None


def root_seed(random_seed: RandomSeed) -> np.random.SeedSequence:
    """The seed from which a call derives all its streams. A Generator is advanced."""
    if isinstance(random_seed, np.random.SeedSequence):
        return random_seed
    if isinstance(random_seed, np.random.Generator):
        return np.random.SeedSequence(random_seed.integers(2**32, size=4).tolist())
    try:
        return np.random.SeedSequence(random_seed)
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"random_seed={random_seed!r} is not valid. "
            "Pass a non-negative integer, a NumPy Generator or None."
        ) from error


def child_seed(seed: np.random.SeedSequence, *labels: object) -> np.random.SeedSequence:
    """A seed that depends on the labels alone, not on the order of work or the worker."""
    key = tuple(zlib.crc32(str(label).encode()) for label in labels)
    return np.random.SeedSequence(seed.entropy, spawn_key=seed.spawn_key + key)


def generator(seed: np.random.SeedSequence, *labels: object) -> np.random.Generator:
    return np.random.default_rng(child_seed(seed, *labels))

"""The standard multivariate Student t density."""

import numpy as np
from scipy.special import gammaln


def log_student(z: np.ndarray, degrees: float) -> np.ndarray:
    """Coordinates lie along the first axis."""
    half = (degrees + len(z)) / 2
    constant = gammaln(half) - gammaln(degrees / 2) - len(z) / 2 * np.log(np.pi * degrees)
    return constant - half * np.log1p(np.einsum("i...,i...->...", z, z) / degrees)

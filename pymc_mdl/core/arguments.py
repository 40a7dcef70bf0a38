"""Checks of the keywords that several public functions share."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from pymc_mdl.core.errors import ArgumentError, TooLargeError

MAX_COUNT = 10**7
"""More data sets, draws or levels than this would only exhaust the memory."""
LEAST_TOL = 1e-6
"""In nats. The integrals take errors below it for rounding, and their work grows without end."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ArgumentError(f"{name}={value!r} is not known. Use one of {listed}.")


def check_count(name: str, value: object, minimum: int = 1, maximum: int = MAX_COUNT) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ArgumentError(f"{name}={value!r} is not valid. Pass an integer of {minimum} or more.")
    if int(value) > maximum:
        raise TooLargeError(f"{name} is past the limit of {maximum:,}. Pass a smaller number.")


def check_tol(tol: object) -> None:
    if isinstance(tol, bool) or not isinstance(tol, Real) or not LEAST_TOL <= float(tol) < math.inf:
        raise ArgumentError(
            f"tol={tol!r} is not valid. It is the standard error to reach, in nats: "
            f"pass a positive number such as 0.01. The limit is {LEAST_TOL:g}."
        )

"""Checks of the counts, ranges and labels that the builders share."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import ArgumentError, DataError
from pymc_mdl.core.labels import listing, quote

MAX_COUNT = 10**12


def natural_order(label: str) -> tuple[list[str | int], str]:
    """A sort key that puts "g2" before "g10"."""
    parts = re.split(r"([0-9]{1,18})", label)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], label


def check_unique(what: str, labels: Sequence[object]) -> None:
    index = pd.Index(labels, tupleize_cols=False)
    if index.has_duplicates:
        repeated = listing(index[index.duplicated()].unique())
        raise DataError(f"{what} must differ, but these repeat: {repeated}. Rename them.")


def as_numbers(name: str, values: Any) -> np.ndarray:
    """A new float array, with NaN for whatever is missing or not a number."""
    cells = np.ma.array(values, dtype=object)
    flat = cells.filled(np.nan).ravel()
    if not all(pd.api.types.is_scalar(cell) for cell in flat):
        raise DataError(f"{name} must be an array of numbers, with rows of equal length.")
    return np.array(pd.to_numeric(flat, errors="coerce"), dtype=float).reshape(cells.shape)


def as_counts(name: str, values: Any, labels: Sequence[Sequence[object]] = ()) -> np.ndarray:
    """A new integer array. `labels` names the positions along each axis, for the message."""
    numbers = as_numbers(name, values)
    whole = np.round(numbers)
    # A proportion times n is often a rounding error away from its count.
    valid = np.isclose(numbers, whole, rtol=0, atol=1e-8) & (whole >= 0) & (whole <= MAX_COUNT)
    if valid.all():
        return whole.astype(np.int64)
    at = tuple(np.argwhere(~valid)[0])
    place = [quote(axis[i]) for axis, i in zip(labels, at, strict=True)] if labels else map(str, at)
    where = f"{name}[{', '.join(place)}]" if at else name
    value = numbers[at]
    if np.isnan(value):
        fault = "is missing or not a number"
    elif value > MAX_COUNT:
        fault = f"is {value:g}, past the limit of {MAX_COUNT:g}"
    else:
        fault = f"is {value:.12g}, which is {'negative' if value < 0 else 'fractional'}"
    raise DataError(
        f"{where} {fault}. Give whole numbers of trials, not proportions or means, "
        "and 0 where there were none."
    )


def as_trials(n: Any, shape: tuple[int, ...], unit: str) -> np.ndarray:
    """Trials for each cell, from one number or from an array with an axis for each of `shape`."""
    trials = as_counts("n", n)
    fits = trials.ndim == len(shape) and all(
        given in (1, size) for given, size in zip(trials.shape, shape, strict=True)
    )
    if trials.ndim and not fits:
        raise DataError(
            f"n has shape {trials.shape}. Pass one number, or one for each {unit}: shape {shape}."
        )
    return np.broadcast_to(trials, shape).copy()


def check_counts_or_trials(counts: object, n: object, unit: str) -> None:
    if (counts is None) == (n is None):
        raise ArgumentError(
            f"Pass either counts, whose sums give the trials for each {unit}, or n, the trials "
            f"for each {unit} of a design without data."
        )


def placeholder_counts(trials: np.ndarray, categories: int) -> np.ndarray:
    """Trials spread evenly over the categories, for a design without data."""
    each, extra = np.divmod(np.asarray(trials)[..., None], categories)
    return each + (np.arange(categories) < extra)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def as_range(name: str, value: Any, maximum: float = math.inf) -> tuple[float, float]:
    ends = tuple(value) if np.iterable(value) else ()
    if len(ends) != 2 or not all(map(is_number, ends)) or not 0 <= ends[0] < ends[1] <= maximum:
        top = f" <= {maximum:g}" if math.isfinite(maximum) else ""
        raise ArgumentError(
            f"{name}={value!r} is not valid. Pass finite (low, high) with 0 <= low < high{top}."
        )
    return float(ends[0]), float(ends[1])


def check_names(names: Sequence[str], remedy: str) -> None:
    """PyMC and ArviZ keep variables, dims, chain and draw in one namespace."""
    taken = {"chain", "draw", "__sample__"}
    for name in names:
        if name in taken or not name or "/" in name or name.endswith(":"):
            raise ArgumentError(
                f"The name {quote(name)} is taken, or PyMC does not allow it. {remedy}"
            )
        taken.add(name)

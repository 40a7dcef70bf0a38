"""Reads the stimuli, stored points and counts of a categorisation task."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.models.inputs import (
    as_counts,
    as_label,
    as_numbers,
    as_pandas,
    as_trials,
    check_counts_or_trials,
    check_unique,
    listing,
    placeholder_counts,
)

MAX_DIFFERENCES = 10**7


@dataclass(frozen=True)
class Task:
    stimuli: np.ndarray  # (stimulus, dimension)
    stored: np.ndarray  # (exemplar or prototype, dimension)
    membership: np.ndarray  # (exemplar or prototype, category), of 0 and 1
    counts: np.ndarray  # (stimulus, category)
    coords: dict[str, list[Any]]
    is_design: bool


def read_task(stimuli: Any, counts: Any, n: Any, name: str, stored: Any, categories: Any) -> Task:
    """`name` is the argument that holds the `stored` points: exemplars or prototypes."""
    check_counts_or_trials(counts, n, "stimulus")
    stimuli, counts, n, stored = map(as_pandas, (stimuli, counts, n, stored))
    for pair in [(stimuli, counts), (stimuli, n), (stored, categories)]:
        _check_row_order(*pair)
    if isinstance(stimuli, pd.DataFrame) and isinstance(stored, pd.DataFrame):
        stored = _match_columns(name, stored, list(stimuli.columns), "the columns of stimuli")
    tested, points = _coordinates("stimuli", stimuli), _coordinates(name, stored)
    if points.shape[1] != tested.shape[1]:
        raise DataError(
            f"stimuli have {tested.shape[1]} dimensions and {name} have {points.shape[1]}. "
            "Give both one row a point and one column a dimension."
        )
    if tested.size * len(points) > MAX_DIFFERENCES:
        raise TooLargeError(
            f"stimuli x {name} x dimensions is {tested.size * len(points):,}, past the limit of "
            f"{MAX_DIFFERENCES:,}. Use fewer of them."
        )
    if categories is None and name == "prototypes":
        categories = range(1, len(points) + 1)
    labels, membership = _read_categories(name, categories, len(points))
    coords = {
        "stimulus": _axis_labels(stimuli, 0, len(tested)),
        "dimension": _axis_labels(stimuli, 1, tested.shape[1]),
        "category": labels,
    }
    observed = _read_counts(counts, n, len(tested), labels)
    return Task(tested, points, membership, observed, coords, counts is None)


def _check_row_order(first: Any, second: Any) -> None:
    if not all(isinstance(table, pd.DataFrame | pd.Series) for table in (first, second)):
        return
    if set(first.index) == set(second.index) and list(first.index) != list(second.index):
        raise DataError(
            "Two tables have the same row labels in different orders, so it is not clear which "
            "rows belong together. Reindex one, or pass arrays to match rows by position."
        )


def _match_columns(name: str, table: pd.DataFrame, wanted: list[Any], what: str) -> pd.DataFrame:
    columns = [as_label(column) for column in table.columns]
    check_unique(f"The columns of {name}", columns)
    if sorted(columns) != sorted(map(as_label, wanted)):
        raise DataError(
            f"The columns of {name} are {listing(columns)}, but {what} are {listing(wanted)}. "
            f"Rename them, or pass {name}.to_numpy() with the columns in that order."
        )
    return table.iloc[:, [columns.index(as_label(label)) for label in wanted]]


def _coordinates(name: str, values: Any) -> np.ndarray:
    points = as_numbers(name, values)
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or not points.size:
        raise DataError(
            f"{name} has shape {points.shape}. Give one row a point and one column a dimension."
        )
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        raise DataError(
            f"{name}[{row}, {column}] is not a finite number. Pass only the coordinates, complete."
        )
    return points


def _axis_labels(table: Any, axis: int, size: int) -> list[Any]:
    if isinstance(table, pd.DataFrame) and table.axes[axis].is_unique:
        index = table.axes[axis]
        return [":".join(map(str, key)) for key in index] if index.nlevels > 1 else index.tolist()
    return list(range(1, size + 1))


def _read_categories(name: str, categories: Any, size: int) -> tuple[list[Any], np.ndarray]:
    given = np.array(categories, dtype=object)
    if given.shape != (size,):
        raise ArgumentError(f"categories must give one label for each of the {size} {name}.")
    codes, labels = pd.factorize(given, sort=True)
    if (codes < 0).any():
        raise DataError(
            f"categories[{codes.argmin()}] is missing. Pass only the {name} that have a category."
        )
    if len(labels) < 2:
        raise DataError(f"All {name} are in one category. The task needs two or more.")
    check_unique("Category labels, as text,", [as_label(label) for label in labels])
    return labels.tolist(), np.equal.outer(codes, np.arange(len(labels))).astype(float)


def _read_counts(counts: Any, n: Any, stimuli: int, labels: list[Any]) -> np.ndarray:
    if counts is None:
        return placeholder_counts(as_trials(n, (stimuli,), "stimulus"), len(labels))
    if isinstance(counts, pd.DataFrame):
        counts = _match_columns("counts", counts, labels, "the categories")
    observed = as_counts("counts", counts)
    if observed.shape != (stimuli, len(labels)):
        raise DataError(
            f"counts has shape {observed.shape}. Give one row for each of the {stimuli} stimuli "
            f"and one column for each of the categories {listing(labels)}."
        )
    return observed

"""Reads the stimuli, stored points and counts of a categorisation task."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.core.labelled import Labelled
from pymc_mdl.core.labels import Axis, as_label, by_label, listing, to_partner
from pymc_mdl.core.totals import check_no_total
from pymc_mdl.models.inputs import (
    as_counts,
    as_numbers,
    as_trials,
    check_counts_or_trials,
    check_unique,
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
    responses = Labelled.read("n", n) if counts is None else Labelled.read("counts", counts, 2)
    shared = (axis.name for axis in responses.axes if axis.name in getattr(stimuli, "dims", ()))
    stimuli = _points("stimuli", stimuli, [Axis(next(shared, "stimulus")), Axis("dimension")])
    stored = _points(name, stored, [Axis(), stimuli.axes[1]])
    stored = stored.along(1, stimuli.axes[1], to_partner)
    tested, points = _coordinates("stimuli", stimuli.values), _coordinates(name, stored.values)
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
    categories = _of_points(name, categories, stored.axes[0])
    labels, membership = _read_categories(name, categories, len(points))
    coords = {
        "stimulus": _axis_labels(stimuli.axes[0], len(tested)),
        "dimension": _axis_labels(stimuli.axes[1], tested.shape[1]),
        "category": labels,
    }
    if counts is None:
        trials = responses.following(stimuli.axes[:1], to_partner).values
        observed = placeholder_counts(as_trials(trials, (len(tested),), "stimulus"), len(labels))
    else:
        observed = _read_counts(responses, stimuli.axes[0], len(tested), labels)
    return Task(tested, points, membership, observed, coords, counts is None)


def _points(name: str, given: Any, layout: list[Axis]) -> Labelled:
    """A table with one row a point."""
    if isinstance(given, Mapping):
        raise DataError(f"{name} could be by point or by dimension. Pass it as a DataFrame.")
    table = Labelled.read(name, given)
    if len(table.axes) == 1:
        return Labelled(name, table.values[:, None], (*table.axes, Axis()))
    if len(table.axes) != 2:
        raise _wrong_shape(name, table.values.shape)
    return table.oriented(layout)


def _wrong_shape(name: str, shape: tuple[int, ...]) -> DataError:
    return DataError(f"{name} has shape {shape}. Give one row a point and one column a dimension.")


def _of_points(name: str, categories: Any, points: Axis) -> Any:
    """The category of each stored point, in the points' order."""
    table = Labelled.read("categories", categories)
    if len(table.axes) != 1:
        return categories
    if name == "prototypes" and not (table.has_labels or points.may_be_rows):
        listed = Axis(labels=table.values)
        # Prototypes that are indexed by category say which is whose.
        if listed.has_labels_of(points):
            return table.values[by_label("categories", listed, points)]
    return table.along(0, points, to_partner).values


def _coordinates(name: str, values: Any) -> np.ndarray:
    points = as_numbers(name, values)
    if not points.size:
        raise _wrong_shape(name, points.shape)
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        raise DataError(
            f"{name}[{row}, {column}] is not a finite number. Pass only the coordinates, complete."
        )
    return points


def _axis_labels(axis: Axis, size: int) -> list[Any]:
    if axis.labels is None or not axis.keys.is_unique:
        return list(range(1, size + 1))
    return [as_label(label) if isinstance(label, tuple) else label for label in axis.labels]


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


def _read_counts(counts: Labelled, stimuli: Axis, size: int, labels: list[Any]) -> np.ndarray:
    categories = Axis("category", labels)
    if len(counts.axes) == 2:
        counts = counts.oriented([stimuli, categories])
        numbers = as_numbers("counts", counts.values)
        check_no_total("counts", "stimulus", _axis_labels(counts.axes[0], len(numbers)), numbers)
        counts = counts.along(0, stimuli, to_partner).along(1, categories)
    observed = as_counts("counts", counts.values)
    if observed.shape != (size, len(labels)):
        raise DataError(
            f"counts has shape {observed.shape}. Give one row for each of the {size} stimuli "
            f"and one column for each of the categories {listing(labels)}, and no totals."
        )
    return observed

"""Matches the labels along one axis to those along another."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import DataError

type Order = np.ndarray | slice
"""Indexes an axis so that it follows another."""
AS_GIVEN = slice(None)


def as_label(value: object) -> str:
    """The text of a label, so that 1, 1.0 and " 1" name the same thing."""
    if isinstance(value, tuple):
        return ":".join(map(as_label, value))
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value).strip()


def quote(text: object, width: int = 60) -> str:
    """The user's text, short enough for a message."""
    shown = str(text)
    return repr(shown if len(shown) <= width else shown[: width - 3] + "...")


def listing(labels: Iterable[object], most: int = 12) -> str:
    shown = [quote(label) for label in labels]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


@dataclass(frozen=True, eq=False)
class Axis:
    name: Hashable = None
    labels: Any = None
    """A sequence, or None if the entries have only their positions."""
    may_be_rows: bool = False
    """Whether the labels could be numbers that pandas gave, and the user never chose."""
    is_keyed: bool = False
    """Whether the entries have labels alone, and no order to fall back on, as in a dict."""

    @cached_property
    def keys(self) -> pd.Index:
        # An Index gives NumPy's dates, times and floats the text that pandas' own have.
        labels = pd.Index([] if self.labels is None else self.labels, tupleize_cols=False)
        return pd.Index([as_label(label) for label in labels], dtype=object)

    @cached_property
    def counts_from_zero(self) -> bool:
        return all(key == str(position) for position, key in enumerate(self.keys))

    @property
    def is_bare(self) -> bool:
        """Whether it has no labels, or only pandas' default ones."""
        return self.labels is None or (self.may_be_rows and self.counts_from_zero)

    @property
    def is_numeric(self) -> bool:
        return bool(pd.to_numeric(self.keys, errors="coerce").notna().all())

    @property
    def is_consecutive(self) -> bool:
        return bool((np.diff(pd.to_numeric(self.keys, errors="coerce")) == 1).all())

    def has_labels_of(self, other: "Axis") -> bool:
        """In any order."""
        return len(self.keys) == len(other.keys) > 0 and set(self.keys) == set(other.keys)

    def overlaps(self, other: "Axis") -> bool:
        return bool(self.keys.isin(other.keys).any())


def check_one_order(what: str, orders: Mapping[str, list[str]], remedy: str) -> None:
    """Refuse values without labels where the `orders`, by where each is from, disagree."""
    distinct: dict[tuple[str, ...], str] = {}
    for source, labels in orders.items():
        distinct.setdefault(tuple(labels), source)
    if len(distinct) > 1:
        listed = "; ".join(f"{source} is {listing(x, 40)}" for x, source in distinct.items())
        raise DataError(f"{what} has no labels, and its order is ambiguous: {listed}. {remedy}")


def by_label(what: str, given: Axis, wanted: Axis) -> Order:
    """Where each wanted label stands. Both axes must have the same labels."""
    if given.keys.equals(wanted.keys):
        return AS_GIVEN
    if given.has_labels_of(wanted) and given.keys.is_unique:
        return given.keys.get_indexer(wanted.keys)
    faults = {
        "are missing": wanted.keys.difference(given.keys, sort=False),
        "are unknown": given.keys.difference(wanted.keys, sort=False),
        "repeat": given.keys[given.keys.duplicated()].append(wanted.keys[wanted.keys.duplicated()]),
    }
    found = "; ".join(f"{listing(x.unique(), 6)} {fault}" for fault, x in faults.items() if len(x))
    place = "" if wanted.name is None else f" along {wanted.name!r}"
    raise DataError(
        f"The labels of {what}{place} cannot be matched: {found}. Rename, add or drop entries "
        f"until each of {listing(wanted.keys, 6)} is there once, or pass a plain array in that "
        "order."
    )


def to_coords(what: str, given: Axis, coords: Axis, of_trials: bool = False) -> Order:
    """The order in which entries follow a model's coords. Row numbers are taken by position."""
    if coords.labels is None and given.is_keyed:
        raise DataError(
            f"{what} has the labels {listing(given.keys, 6)}, but there are none to match them "
            "to. Give that axis of the model dims and coords, or pass a plain array."
        )
    if coords.labels is None or given.labels is None:
        return AS_GIVEN
    if not given.may_be_rows or given.keys.equals(coords.keys):
        return by_label(what, given, coords)
    if not given.has_labels_of(coords):
        if not len(given.keys) or _are_leftover_rows(given, coords, of_trials):
            return AS_GIVEN
    elif of_trials and given.is_bare:
        return AS_GIVEN
    elif given.is_bare or (of_trials and coords.counts_from_zero):
        raise DataError(
            f"The index of {what} ({listing(given.keys, 6)}) could be row numbers, or the labels "
            f"{listing(coords.keys, 6)} in another order. Name the index with rename_axis to "
            "match by label, or pass a plain array to match by position."
        )
    return by_label(what, given, coords)


def _are_leftover_rows(given: Axis, coords: Axis, of_trials: bool) -> bool:
    """Whether numbers that are not the coords are from a filtered frame, and not other levels."""
    # One participant's part of a long table is a block, or every so many rows.
    is_block = given.is_consecutive and given.labels[0] % len(given.labels) == 0
    if given.overlaps(coords):
        return is_block or (of_trials and coords.is_consecutive)
    steps = np.diff(given.labels)
    is_interleaved = (steps == steps[:1]).all() and (steps > given.labels[0]).all()
    has_levels = coords.is_numeric and not coords.counts_from_zero and not of_trials
    return is_block or is_interleaved or not has_levels


def to_partner(what: str, given: Axis, partner: Axis) -> Order:
    """The order in which entries pair with another array's. Shared row numbers are labels."""
    if given.labels is None or partner.labels is None:
        return to_coords(what, given, partner)
    unrelated_rows = given.may_be_rows and partner.may_be_rows and not given.overlaps(partner)
    by_position = unrelated_rows or given.is_bare or (partner.is_bare and not given.is_keyed)
    if by_position and not given.has_labels_of(partner):
        return AS_GIVEN
    return by_label(what, given, partner)

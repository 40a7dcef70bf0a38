"""Splits a frame of trials among its participants."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from pymc_mdl.comparison.frozen import BY_FUNCTION, along_rows
from pymc_mdl.core.errors import ArgumentError, DataError, HiddenDataError
from pymc_mdl.core.labels import as_label, listing
from pymc_mdl.criteria.contest import Entrant
from pymc_mdl.model.new_data import swapped_inputs


def split_rows(frame: Any, by: Any) -> dict[Hashable, pd.DataFrame]:
    """Participants in the order of their first rows, and each one's rows in their own order."""
    if not isinstance(frame, pd.DataFrame):
        raise ArgumentError(
            f"by= splits a DataFrame, and datasets is a {type(frame).__name__}. Read a file of "
            "trials with pd.read_csv, or leave by= out."
        )
    keys = list(by) if isinstance(by, list | tuple) else [by]
    known = [*frame.columns, *(name for name in frame.index.names if name is not None)]
    if not keys or not all(isinstance(key, Hashable) and key in known for key in keys):
        raise ArgumentError(
            f"by={by!r:.80} is not among the columns, {listing(known)}. Name the one that "
            "identifies the participants, or a list of several."
        )
    if frame.columns.has_duplicates:
        repeated = listing(frame.columns[frame.columns.duplicated()])
        raise DataError(f"The frame has duplicate columns named {repeated}. Drop or rename one.")
    # A spreadsheet saves its empty rows too.
    frame = frame[frame.notna().any(axis=1) | any(key not in frame for key in keys)]
    if frame.empty:
        raise DataError("The frame has no rows. Check how it was read and filtered.")
    labels = [pd.Index(frame[x] if x in frame else frame.index.get_level_values(x)) for x in keys]
    for key, own in zip(keys, labels, strict=True):
        _check_labels(key, own)
    groups = frame.groupby(labels if len(keys) > 1 else labels[0], sort=False, observed=True)
    return dict(iter(groups))


def _check_labels(key: Hashable, labels: pd.Index) -> None:
    spelled: dict[str, Any] = {}
    for label in labels.unique():
        if pd.isna(label) is True or not as_label(label):
            raise DataError(
                f"Some rows have no {key!r}. Drop them, or use ffill() if it is written only in "
                "each participant's first row."
            )
        if (other := spelled.setdefault(as_label(label), label)) is not label:
            raise DataError(
                f"{key!r} holds both {other!r} and {label!r}, which would be two participants. "
                "Spell them alike, as with astype(str).str.strip()."
            )


def columns_for(
    entrants: Sequence[Entrant], rows: Mapping[Hashable, pd.DataFrame]
) -> dict[Hashable, dict[str, Any]]:
    """The data sets of finished models: the columns that are named like their inputs."""
    columns = next(iter(rows.values())).columns
    axes: dict[str, int] = {}
    index: dict[str, Any] = {}
    for entrant in entrants:
        own = entrant.description
        inputs = {**{o.name: o.value for o in own.observed}, **own.data}
        taken = {name: x.ndim for name, x in inputs.items() if name in columns}
        axes |= taken
        # A column named like a dim says which of its coords each row is.
        dims = {name: (*own.model.named_vars_to_dims.get(name, ()), None)[0] for name in taken}
        labelled = {x: d for x, d in dims.items() if d in columns and own.model.coords.get(d)}
        index |= labelled
        _check_columns(entrant, set(taken), set(labelled), columns)

    def column(frame: pd.DataFrame, name: str) -> Any:
        values = frame[name].to_numpy()
        if not axes[name] and frame[name].nunique(dropna=False) == 1:
            return values[0]
        return pd.Series(values, pd.Index(frame[index[name]])) if name in index else values

    return {label: {name: column(frame, name) for name in axes} for label, frame in rows.items()}


def _check_columns(entrant: Entrant, taken: set[str], labelled: set[str], known: pd.Index) -> None:
    swapped = swapped_inputs(entrant.description, taken)
    for observed in entrant.description.observed:
        if observed.value not in swapped or observed.value.ndim > 1:
            raise ArgumentError(
                f"Model {entrant.name!r} observes {observed.name!r}, which is not one of the "
                f"columns {listing(known)}. Name a column after it. {BY_FUNCTION} if it is not a "
                "vector, or was built on data with missing values."
            )
        if observed.name not in labelled and (found := along_rows(entrant, observed, swapped)):
            raise HiddenDataError(
                f"In model {entrant.name!r}, {found} varies by row and is no column, so everyone "
                f"would get one participant's. {BY_FUNCTION}; or make it a pm.Data, named like "
                f"one of the columns {listing(known)}."
            )

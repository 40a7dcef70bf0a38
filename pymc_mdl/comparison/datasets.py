"""Reads the participants' data for `compare_each`, and tells their designs apart."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from pymc_mdl.comparison.inputs import Entrant
from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.graph.new_data import data_names

FORM = "Pass {label: {observed or pm.Data name: array}}, or a DataFrame of one participant a row."


def read_datasets(datasets: Any, entrants: Sequence[Entrant]) -> dict[Hashable, Mapping[str, Any]]:
    if isinstance(datasets, pd.DataFrame):
        datasets = _from_frame(datasets, entrants)
    if not isinstance(datasets, Mapping) or not datasets:
        raise ArgumentError(f"datasets is empty or not a dict. {FORM}")
    known = {name for entrant in entrants for name in data_names(entrant.description)}
    for label, dataset in datasets.items():
        if not isinstance(dataset, Mapping):
            raise ArgumentError(f"datasets[{label!r}] is a {type(dataset).__name__}. {FORM}")
    given = {name for dataset in datasets.values() for name in dataset}
    common = [
        name
        for name in given - known
        if sum(name in d for d in datasets.values()) > len(datasets) / 2
    ]
    if common:
        raise ArgumentError(
            f"The data sets name {common[0]!r}, but the models' observed variables and pm.Data are "
            f"{sorted(known)}. Correct the name, or make that input a pm.Data."
        )
    return dict(datasets)


def _from_frame(frame: pd.DataFrame, entrants: Sequence[Entrant]) -> dict[Hashable, Any]:
    """Each observed vector takes the columns that its coords name."""
    if frame.index.has_duplicates or frame.columns.has_duplicates:
        raise ArgumentError("The DataFrame repeats a row or column label. Make each one unique.")
    headings = {str(column).strip(): column for column in frame.columns}
    columns = {}
    for entrant in entrants:
        for observed in entrant.description.observed:
            ticks = (
                entrant.description.model.coords.get(observed.dims[0])
                if len(observed.dims) == 1
                else None
            )
            absent = [str(tick) for tick in ticks or () if str(tick) not in headings]
            if not ticks or absent:
                lacks = f"has no column {absent[0]!r}" if absent else "cannot be matched by coords"
                raise ArgumentError(
                    f"The DataFrame {lacks} for {observed.name!r} of model {entrant.name!r}. Name "
                    "its columns after the categories, or pass a dict such as mpt_datasets gives."
                )
            columns[observed.name] = [headings[str(tick)] for tick in ticks]
    arrays = {name: frame[own].to_numpy() for name, own in columns.items()}
    return {
        label: {name: array[row] for name, array in arrays.items()}
        for row, label in enumerate(frame.index)
    }

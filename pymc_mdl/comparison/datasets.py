"""Reads the participants' data for `compare_each`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_mdl.comparison.dataset_checks import check_orders
from pymc_mdl.core.errors import ArgumentError, DataError
from pymc_mdl.core.labels import Axis
from pymc_mdl.criteria.contest import Entrant
from pymc_mdl.model.axes import axes_of
from pymc_mdl.model.new_data import data_names, labelled_data

FORM = "Pass {label: {observed or pm.Data name: array}}, or a DataFrame of one participant a row."
BY = "If the rows are trials, name the participants' column with by=."


type Arrays = Mapping[str, np.ndarray] | DataError
"""One participant's data in one model's order, or why they cannot be used."""


def read_datasets(
    datasets: Any, entrants: Sequence[Entrant]
) -> tuple[set[str], list[dict[Hashable, Arrays]]]:
    """The names that the data sets replace, and for each model everyone's arrays."""
    if isinstance(datasets, pd.DataFrame):
        names = {o.name for entrant in entrants for o in entrant.description.observed}
        return names, [_from_frame(datasets, entrant) for entrant in entrants]
    if isinstance(datasets, xr.Dataset):
        raise ArgumentError(
            "datasets is one xarray Dataset. Split it along its dim of participants, as in "
            "{p: data.sel(participant=p) for p in data.participant.values}."
        )
    if not isinstance(datasets, Mapping) or not datasets:
        raise ArgumentError(f"datasets is empty or not a dict. {FORM}")
    known = {name for entrant in entrants for name in data_names(entrant.description)}
    for label, dataset in datasets.items():
        if not isinstance(dataset, Mapping | pd.DataFrame):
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
    return given & known, [_from_dicts(datasets, given & known, entrant) for entrant in entrants]


def _from_dicts(datasets: Mapping, names: set[str], entrant: Entrant) -> dict[Hashable, Arrays]:
    read = {}
    arrays: dict[Hashable, Arrays] = {}
    for label, dataset in datasets.items():
        try:
            if set(dataset) != names:
                raise DataError(
                    f"This data set holds {sorted(dataset)} where the others hold {sorted(names)}. "
                    "Give all the same names."
                )
            read[label] = labelled_data(entrant.description, dict(dataset.items()))
            arrays[label] = read[label].arrays()
        except DataError as error:
            arrays[label] = error
    check_orders(entrant, read)
    return arrays


def _from_frame(frame: pd.DataFrame, entrant: Entrant) -> dict[Hashable, Arrays]:
    """Each observed vector takes the columns that its coords name."""
    frame = frame.set_axis(Axis(labels=frame.columns).keys, axis=1)
    if frame.empty or frame.index.has_duplicates or frame.columns.has_duplicates:
        raise ArgumentError(
            f"The DataFrame is empty or repeats a label. {BY} Otherwise make each row and column "
            "unique."
        )
    columns = {}
    for observed in entrant.description.observed:
        axes = axes_of(entrant.description, observed.dims)
        ticks = list(axes[0].keys) if len(axes) == 1 else []
        absent = [tick for tick in ticks if tick not in frame.columns]
        if not ticks or absent:
            lacks = f"has no column {absent[0]!r}" if absent else "cannot be matched by coords"
            raise ArgumentError(
                f"The DataFrame {lacks} for {observed.name!r} of model {entrant.name!r}. {BY} "
                "Otherwise name its columns after the categories, or pass a dict such as "
                "mpt_datasets gives."
            )
        columns[observed.name] = frame[ticks].to_numpy(object, na_value=np.nan)
    return {
        label: {name: own[row] for name, own in columns.items()}
        for row, label in enumerate(frame.index)
    }

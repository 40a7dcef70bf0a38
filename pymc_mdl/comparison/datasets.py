"""Reads the participants' data for `compare_each`, and tells their designs apart."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors

from pymc_mdl.comparison.dataset_checks import check_datasets
from pymc_mdl.comparison.inputs import Entrant
from pymc_mdl.core.errors import ArgumentError, HiddenDataError
from pymc_mdl.core.labels import Axis
from pymc_mdl.criteria.geometry.swapping import predictors
from pymc_mdl.fisher.counts import cells_of
from pymc_mdl.graph.axes import axes_of
from pymc_mdl.graph.batched import Program
from pymc_mdl.graph.dependence import hidden_observations
from pymc_mdl.graph.description import ModelDescription, any_values
from pymc_mdl.graph.new_data import data_names, swapped_inputs
from pymc_mdl.graph.support import limit_graphs

FORM = "Pass {label: {observed or pm.Data name: array}}, or a DataFrame of one participant a row."


def read_datasets(datasets: Any, entrants: Sequence[Entrant]) -> dict[Hashable, Mapping[str, Any]]:
    if isinstance(datasets, pd.DataFrame):
        datasets = _from_frame(datasets, entrants)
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
    datasets = {label: dict(dataset.items()) for label, dataset in datasets.items()}
    check_datasets(datasets, entrants)
    return datasets


def _from_frame(frame: pd.DataFrame, entrants: Sequence[Entrant]) -> dict[Hashable, Any]:
    """Each observed vector takes the columns that its coords name."""
    frame = frame.set_axis(Axis(labels=frame.columns).keys, axis=1)
    if frame.index.has_duplicates or frame.columns.has_duplicates:
        raise ArgumentError("The DataFrame repeats a row or column label. Make each one unique.")
    columns = {}
    for entrant in entrants:
        for observed in entrant.description.observed:
            axes = axes_of(entrant.description, observed.dims)
            ticks = list(axes[0].keys) if len(axes) == 1 else []
            absent = [tick for tick in ticks if tick not in frame.columns]
            if not ticks or absent:
                lacks = f"has no column {absent[0]!r}" if absent else "cannot be matched by coords"
                raise ArgumentError(
                    f"The DataFrame {lacks} for {observed.name!r} of model {entrant.name!r}. Name "
                    "its columns after the categories, or pass a dict such as mpt_datasets gives."
                )
            columns[observed.name] = frame[ticks]
    return {
        label: {name: own.iloc[row] for name, own in columns.items()}
        for row, label in enumerate(frame.index)
    }


def held_fixed(entrant: Entrant, names: set[str]) -> list[str]:
    """What stays as in the model itself. Refuses a model that would keep its own responses."""
    description = entrant.description
    swapped = swapped_inputs(description, names)
    for observed in description.observed:
        if observed.value not in swapped:
            remedy = "Add them to every data set."
            if observed.name.endswith("_observed"):
                remedy = (
                    "Build the model on data without missing values; the data sets may have them."
                )
            raise ArgumentError(
                f"The data sets hold no observations for {observed.name!r} of model "
                f"{entrant.name!r}. {remedy}"
            )
    if found := hidden_observations(description, predictors(description), list(swapped)):
        raise HiddenDataError(
            f"In model {entrant.name!r}, {found[0]!r} {found[1]}, which would stay the same for "
            "every participant. Make that input a pm.Data, and pass it in each data set."
        )
    extremes = {
        float(extreme(description.values[observed.value]))
        for observed in description.observed
        for extreme in (np.min, np.max)
        if not observed.discrete
    }
    for variable in description.in_likelihood:
        limits = [] if variable.imputed else [x for _, x in limit_graphs(variable)]
        constants = [x for x in ancestors(map(pt.as_tensor, limits)) if isinstance(x, Constant)]
        # A whole number is a choice of range rather than a datum.
        if any(
            x.data.size == 1 and x.data.item() in extremes and x.data.item() % 1 for x in constants
        ):
            raise HiddenDataError(
                f"In model {entrant.name!r}, a limit of {variable.name!r} is the most extreme "
                "observation, and would stay the same for every participant. Observe a pm.Data, "
                "and take the limit from that, as in pm.Uniform('t0', 0, data.min())."
            )
    fixed = [name for name, variable in description.data.items() if variable not in swapped]
    for observed in description.observed:
        cells = cells_of(observed)
        if (
            cells
            and cells.family == "binomial"
            and set(description.data.values()).isdisjoint(ancestors([cells.trials]))
        ):
            fixed.append(f"n of {observed.name}")
    return fixed


def design_key(description: ModelDescription) -> Hashable:
    """Equal for data sets that have one complexity."""

    def symbolic() -> tuple[list, Program]:
        graphs = [*predictors(description), *(p.value for p in description.potentials)]
        graphs += [variable.rv for variable in description.free]
        inputs = [x for x in ancestors(graphs) if x in description.values]
        trials = [cells.trials for cells in map(cells_of, description.observed) if cells]
        return inputs, Program(trials)

    inputs, trials = description.once("design", symbolic)
    arrays = [description.values[x] for x in inputs]
    arrays += trials.bind([], {**description.values, **any_values(description.free)})()
    shapes = [description.values[observed.value].shape for observed in description.observed]
    masks = [(name, mask.tobytes()) for name, mask in description.present.items()]
    return *((a.shape, a.astype(float).tobytes()) for a in arrays), *shapes, *masks

"""Each participant's own models, and which participants share a design."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from pymc_mdl.comparison.dataset_checks import check_no_total_participant, has_no_observations
from pymc_mdl.comparison.datasets import BY, Arrays, read_datasets
from pymc_mdl.comparison.design_key import design_key
from pymc_mdl.comparison.fingerprint import SharedGraphs
from pymc_mdl.comparison.frozen import check_replaceable, check_scalars, held_fixed
from pymc_mdl.comparison.inputs import check_models
from pymc_mdl.comparison.long_format import columns_for, split_rows
from pymc_mdl.comparison.scores import in_words
from pymc_mdl.core.errors import ArgumentError, DataError, MDLError
from pymc_mdl.core.labels import as_label
from pymc_mdl.core.mdt import check_all_used, is_file, read_mdt
from pymc_mdl.criteria.contest import Entrant
from pymc_mdl.model.new_data import data_names, with_data
from pymc_mdl.model.wrappers import pymc_model

type Participant = tuple[Hashable, list[Entrant]]
type Reader = Callable[..., list[Entrant]]

NO_OBSERVATIONS = "This participant has no observations."


@dataclass
class Participants:
    labels: list[Hashable]
    usable: dict[Hashable, list[Entrant]] = field(default_factory=dict)
    unusable: dict[Hashable, str] = field(default_factory=dict)
    """The reason for each."""
    held_fixed: dict[str, list[str]] = field(default_factory=dict)

    def exclude(self, label: Hashable, reason: str) -> None:
        self.usable.pop(label, None)
        self.unusable[label] = reason

    def by_design(self) -> list[list[Participant]]:
        """Descriptions have one cache exactly if they have the same graphs."""
        designs: dict[Hashable, list[Participant]] = {}
        for label, entrants in self.usable.items():
            key = tuple(
                (id(e.description.cache), design_key(e.description, e.task)) for e in entrants
            )
            designs.setdefault(key, []).append((label, entrants))
        return list(designs.values())


def read_participants(
    models: Any, datasets: Any, by: Any, read: Reader, with_priors: bool
) -> Participants:
    """`read` turns a dict of PyMC models into entrants. `with_priors` says if priors matter."""
    check_models(models)
    if by is not None:
        datasets = split_rows(datasets, by)
    elif is_file(datasets):
        datasets = _from_file(datasets, models)

    def swapped_in(entrants: list[Entrant], given: Any) -> Participants:
        own = given if by is None else columns_for(entrants, datasets)
        return _swapped_in(entrants, own, with_priors)

    builders = {name: model for name, model in models.items() if callable(model)}
    if builders:
        result = _with_builders(models, builders, datasets, read, swapped_in)
    else:
        result = swapped_in(read(models), datasets)
    for label, entrants in list(result.usable.items()):
        if any(has_no_observations(entrant.description) for entrant in entrants):
            result.exclude(label, NO_OBSERVATIONS)
    if result.usable:
        check_no_total_participant({p: own[0].description for p, own in result.usable.items()})
    return result


def _from_file(source: Any, models: Mapping) -> pd.DataFrame:
    frame = read_mdt(source)
    for model in (pymc_model(model) for model in models.values() if not callable(model)):
        check_all_used(frame, {as_label(x) for own in model.coords.values() for x in own or ()})
    return frame


def _with_builders(
    models: Mapping, builders: Mapping, datasets: Any, read: Reader, swapped_in: Callable
) -> Participants:
    given = _for_builders(datasets)
    built, unusable = _built(builders, given, isinstance(datasets, pd.DataFrame))
    others = [name for name in models if name not in builders]
    finished = read({**models, **next(iter(built.values()))}, only=others)
    result = Participants(list(given), {label: [] for label in given})
    if finished:
        # A function may need more of a data set than the finished models take.
        known = {name for entrant in finished for name in data_names(entrant.description)}
        if isinstance(datasets, Mapping):
            datasets = {label: _narrowed(dataset, known) for label, dataset in datasets.items()}
        result = swapped_in(finished, datasets)
    for label, dataset in given.items():
        # A likelihood in a Potential does not show that it has no data.
        if isinstance(dataset, pd.DataFrame) and dataset.empty:
            result.exclude(label, NO_OBSERVATIONS)
        elif label in unusable:
            result.exclude(label, unusable[label])
    shared = SharedGraphs()
    for label, swapped in result.usable.items():
        own = {e.name: e for e in swapped}
        for entrant in read({**models, **built[label]}, only=builders):
            own[entrant.name] = replace(entrant, description=shared(entrant.description))
        result.usable[label] = [own[name] for name in models]
    return result


def _for_builders(datasets: Any) -> Mapping[Hashable, Any]:
    """What each participant's functions receive."""
    if isinstance(datasets, pd.DataFrame) and not datasets.index.has_duplicates:
        datasets = dict(datasets.iterrows())
    if not isinstance(datasets, Mapping) or not datasets:
        raise ArgumentError(
            "datasets is empty or not a dict. Pass {label: that participant's data}, or a "
            f"DataFrame with one uniquely labelled row for each. {BY}"
        )
    return datasets


def _narrowed(dataset: Any, names: set[str]) -> Any:
    if not isinstance(dataset, Mapping | pd.DataFrame):
        return dataset
    return {name: dataset[name] for name in dataset if name in names}


def _built(
    builders: Mapping[str, Callable], datasets: Mapping[Hashable, Any], are_rows: bool
) -> tuple[dict[Hashable, dict[str, Any]], dict[Hashable, str]]:
    """Each participant's models, and why the others have none."""
    built: dict[Hashable, dict[str, Any]] = {}
    errors: dict[Hashable, Exception] = {}
    for label, dataset in datasets.items():
        try:
            built[label] = {name: build(dataset) for name, build in builders.items()}
        except Exception as error:  # The user's own code, which can raise anything.
            errors[label] = error
    if not built:
        first = next(iter(errors.values()))
        if are_rows:
            first.add_note(f"Each row of the DataFrame was taken for one participant. {BY}")
        raise first
    for name in builders:
        made = [own[name] for own in built.values() if own[name] is not None]
        if len(set(map(id, made))) < len(made):
            raise ArgumentError(
                f"The function for {name!r} returned the same model for two participants. Make a "
                "new pm.Model in each call."
            )
    return built, {
        label: f"A model could not be built. {in_words(e)}" for label, e in errors.items()
    }


def _swapped_in(entrants: list[Entrant], datasets: Any, with_priors: bool) -> Participants:
    names, arrays = read_datasets(datasets, entrants)
    result = Participants(list(arrays[0]))
    for entrant in entrants:
        check_replaceable(entrant, names)
        result.held_fixed[entrant.name] = held_fixed(entrant, names)
    for label in result.labels:
        try:
            pairs = zip(entrants, arrays, strict=True)
            result.usable[label] = [_with(entrant, own[label]) for entrant, own in pairs]
        except MDLError as error:
            result.unusable[label] = str(error)
    for index, entrant in enumerate(entrants):
        everyone = [own[index].description for own in result.usable.values()]
        check_scalars(entrant, everyone, with_priors)
    return result


def _with(entrant: Entrant, arrays: Arrays) -> Entrant:
    if isinstance(arrays, DataError):
        raise arrays
    return replace(entrant, description=with_data(entrant.description, arrays))

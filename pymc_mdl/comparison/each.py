"""The same models on many participants' data."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from pymc_mdl.comparison.datasets import design_key, held_fixed, read_datasets
from pymc_mdl.comparison.inputs import Entrant, Settings, read_entrants
from pymc_mdl.comparison.participant_table import ParticipantTable, joined_table
from pymc_mdl.comparison.ranking import ranked_table
from pymc_mdl.comparison.scores import Scores
from pymc_mdl.comparison.table import check_ranking, tabulate
from pymc_mdl.core.errors import DataError, MDLError
from pymc_mdl.core.parallel import parallel_map, worker_count
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed
from pymc_mdl.criteria.geometry.analysis import Analysis
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.fisher.likelihood import observations_in
from pymc_mdl.graph.new_data import data_names, with_data

type Participant = tuple[Hashable, list[Entrant]]


def compare_each(
    models: Mapping[str, Any],
    datasets: Mapping[Hashable, Mapping[str, Any]] | pd.DataFrame,
    *,
    criteria: Collection[str] = ("fia", "nml"),
    bounds: Mapping[str, Any] | None = None,
    rank_by: str = "auto",
    loo_unit: str = "auto",
    potentials: Mapping[str, Any] | None = None,
    tol: float | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> ParticipantTable:
    """`compare` for each participant, with each complexity computed once a distinct design.

    A participant whose data cannot be used gets empty rows with the reason.

    Parameters
    ----------
    models : dict
        Models by name, built on any one participant. Inputs that vary must be ``pm.Data``.
    datasets : dict or DataFrame
        ``{label: {observed or pm.Data name: array}}``; or one participant a row, with columns named
        after the coords of the observed variables, as for `models.mpt`.
    criteria : tuple of str
        "evidence" and "loo" sample every participant's posterior, so they are not the default.

    The other keywords are those of `compare`.

    Examples
    --------
    >>> table = mdl.compare_each(models, {"ann": {"y": [9, 4]}, "bo": {"y": [7, 7]}})
    >>> table.loc["ann"], table.totals, table.wins
    """
    settings = Settings.checked(criteria, tol, progressbar, cores)
    check_ranking(settings, rank_by, loo_unit)
    entrants = read_entrants(models, bounds, potentials, random_seed)
    datasets = read_datasets(datasets, entrants)
    known = {name for entrant in entrants for name in data_names(entrant.description)}
    names = {name for dataset in datasets.values() for name in dataset} & known
    fixed = {entrant.name: held_fixed(entrant, names) for entrant in entrants}

    tables: dict[Hashable, pd.DataFrame] = {}
    designs: dict[Hashable, list[Participant]] = {}
    for label, dataset in datasets.items():
        try:
            _check_names(dataset, names)
            own = [replace(e, description=with_data(e.description, dataset)) for e in entrants]
            key = tuple(design_key(entrant.description) for entrant in own)
            designs.setdefault(key, []).append((label, own))
        except MDLError as error:
            tables[label] = _empty_table(entrants, error, settings)

    # With several designs the workers share them out; with one they share its integrals.
    groups = list(designs.values())
    workers = min(worker_count(cores), len(groups))
    inner = replace(settings, progressbar=False, cores=1 if workers > 1 else cores)
    with progress("Participants", len(datasets), progressbar) as advance:
        for done in parallel_map(partial(_compare_design, inner, rank_by, loo_unit), groups, cores):
            tables |= done
            advance(len(done))
        # Totals need one unit, so everyone leaves out trials if anyone has to.
        units = {label: table.attrs.get("loo_unit") for label, table in tables.items()}
        if "trial" in units.values():
            again = [[p for p in group if units[p[0]] == "observation"] for group in groups]
            for done in parallel_map(
                partial(_compare_design, inner, rank_by, "trial"), again, cores
            ):
                tables |= done
    return joined_table({label: tables[label] for label in datasets}, list(models), settings, fixed)


def _check_names(dataset: Mapping[str, Any], names: set[str]) -> None:
    if set(dataset) != names:
        raise DataError(
            f"This data set holds {sorted(dataset)} where the others hold {sorted(names)}. "
            "Give all the same names."
        )


def _compare_design(
    settings: Settings, rank_by: str, loo_unit: str, participants: Sequence[Participant]
) -> dict[Hashable, pd.DataFrame]:
    """The tables of participants who share one design."""
    analyses: dict[int, Analysis] = {}
    for same_model in zip(*(entrants for _, entrants in participants), strict=True):
        # Whatever fails here fails again in each participant's own table, with its reason.
        with suppress(Exception):
            structure = Structure(same_model[0].description, same_model[0].bounds)
            # Where the support moves with θ, each participant's observations set its edge.
            if structure.likelihood.missing_information is None:
                own = {
                    id(e): Analysis(structure, e.seed, observations_in(e.description))
                    for e in same_model
                }
                analyses |= own
                Analysis.fit_together(list(own.values()))

    def analyse(entrant: Entrant) -> Analysis:
        return analyses.get(id(entrant)) or entrant.analysis()

    tables = {}
    for label, entrants in participants:
        try:
            tables[label] = tabulate(entrants, analyse, {}, settings, rank_by, loo_unit)
            # Once one participant needs trials all do, and a second pass would sample again.
            loo_unit = "trial" if tables[label].attrs["loo_unit"] == "trial" else loo_unit
        except DataError as error:
            tables[label] = _empty_table(entrants, error, settings)
    return tables


def _empty_table(entrants: Sequence[Entrant], error: MDLError, settings: Settings) -> pd.DataFrame:
    scores = {entrant.name: Scores(notes=[str(error)]) for entrant in entrants}
    return ranked_table(scores, "auto", settings.criteria)

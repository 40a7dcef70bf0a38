"""The same models on many participants' data."""

import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from pymc_mdl.comparison.inputs import Settings, read_entrants
from pymc_mdl.comparison.participant_table import ParticipantTable, joined_table
from pymc_mdl.comparison.participants import Participant, read_participants
from pymc_mdl.comparison.ranking import ranked_table
from pymc_mdl.comparison.registry import FALLBACK
from pymc_mdl.comparison.scores import Scores
from pymc_mdl.comparison.table import check_ranking, tabulate
from pymc_mdl.core.errors import DataError
from pymc_mdl.core.parallel import parallel_map, worker_count
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, root_seed
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.structure import structure_of
from pymc_mdl.likelihood.likelihood import observations_in
from pymc_mdl.likelihood.task import Task


def compare_each(
    models: Mapping[str, Any],
    datasets: Mapping[Hashable, Any] | pd.DataFrame | str | os.PathLike[str],
    by: Hashable | list[Hashable] = None,
    *,
    criteria: Collection[str] | None = None,
    bounds: Mapping[str, Any] | None = None,
    rank_by: str = "auto",
    loo_unit: str = "auto",
    potentials: Mapping[str, Any] | None = None,
    latent: Collection[str] | Mapping[str, Collection[str]] | None = None,
    task: Task | Mapping[str, Task] | None = None,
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
        By name, a function that takes one participant's data set and returns their model. Or a
        finished model, in which every input that varies must be a ``pm.Data``.
    datasets : DataFrame, dict or path
        With `by`, trials in long format. Otherwise a multiTree ``.mdt`` file; or
        ``{label: {observed or pm.Data name: array}}``; or one participant a row, with columns named
        after the coords of the observed variables, as for `models.mpt`. Functions take a data
        set of any kind, such as a frame of one participant's trials.
    by : str or list of str, optional
        The column that names the participants. A function gets each one's rows. A finished model
        takes the columns that are named like its observed variables and ``pm.Data``.
    criteria : tuple of str, optional
        As in `compare`, but "evidence" and "loo" are not in the default, since they need every
        participant's posterior. If anyone needs "fractional", everyone gets it.

    The other keywords are those of `compare`.

    Examples
    --------
    >>> table = mdl.compare_each(models, pd.read_csv("trials.csv"), by="subject")
    >>> table.loc["s1"], table.totals, table.wins, table.population()
    """
    settings = Settings.checked(criteria, tol, progressbar, cores, ("fia", "nml"))
    check_ranking(settings, rank_by, loo_unit)
    read = partial(
        read_entrants,
        bounds=bounds,
        potentials=potentials,
        latent=latent,
        task=task,
        random_seed=root_seed(random_seed),
    )
    people = read_participants(models, datasets, by, read, settings.needs_posterior)
    tables = {
        label: _empty_table(models, reason, settings) for label, reason in people.unusable.items()
    }

    # With several designs the workers share them out; with one they share its integrals.
    groups = people.by_design()
    workers = min(worker_count(cores), len(groups))
    inner = settings.in_worker(1 if workers > 1 else cores)
    with progress("Participants", len(people.usable), progressbar) as advance:
        for done in parallel_map(partial(_compare_design, inner, rank_by, loo_unit), groups, cores):
            tables |= done
            advance(len(done))
        # Totals need the same of everyone: all leave out trials, or fall back, if anyone has to.
        scored = {label: tables[label].attrs for label in people.usable}
        if any(FALLBACK in attrs.get("criteria", ()) for attrs in scored.values()):
            settings, inner = settings.with_fallback(), inner.with_fallback()
        if any(attrs.get("loo_unit") == "trial" for attrs in scored.values()):
            loo_unit = "trial"
        stale = {
            label
            for label, attrs in scored.items()
            if set(attrs.get("criteria", settings.criteria)) != set(settings.criteria)
            or (attrs.get("loo_unit"), loo_unit) == ("observation", "trial")
        }
        again = [[person for person in group if person[0] in stale] for group in groups]
        for done in parallel_map(
            partial(_compare_design, inner, rank_by, loo_unit), list(filter(None, again)), cores
        ):
            tables |= done
    ordered = {label: tables[label] for label in people.labels}
    return joined_table(ordered, list(models), settings, rank_by, people.held_fixed)


def _compare_design(
    settings: Settings, rank_by: str, loo_unit: str, participants: Sequence[Participant]
) -> dict[Hashable, pd.DataFrame]:
    """The tables of participants who share one design."""
    analyses: dict[Entrant, Analysis | Exception] = {}
    for same_model in zip(*(entrants for _, entrants in participants), strict=True):
        try:
            analyses |= _analysed_together(same_model)
        except Exception as error:  # Each participant's table gives it as the reason.
            analyses |= dict.fromkeys(same_model, error)
    tables = {}
    for label, entrants in participants:
        try:
            tables[label] = tabulate(
                Contest(entrants, settings.effort, {}, loo_unit, analyses), settings, rank_by
            )
            # Once one participant needs trials all do, and a second pass would sample again.
            loo_unit = "trial" if tables[label].attrs["loo_unit"] == "trial" else loo_unit
        except DataError as error:
            tables[label] = _empty_table([e.name for e in entrants], str(error), settings)
    return tables


def _analysed_together(entrants: Sequence[Entrant]) -> dict[Entrant, Analysis]:
    structure = structure_of(entrants[0].description, entrants[0].bounds, entrants[0].task)
    # Where the support moves with θ, each participant's observations set its edge.
    if structure.likelihood.missing_information is not None:
        return {}
    own = {e: Analysis(structure, e.seed, observations_in(e.description)) for e in entrants}
    Analysis.fit_together(list(own.values()))
    return own


def _empty_table(names: Collection[str], reason: str, settings: Settings) -> pd.DataFrame:
    scores = {name: Scores(notes=[reason]) for name in names}
    return ranked_table(scores, "auto", settings.criteria, 0)

"""One table of description length, evidence and LOO for several models of the same data."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from pymc_mdl.comparison.display import Report, ReportedFrame, comparison_report
from pymc_mdl.comparison.inputs import Settings, by_model, read_entrants
from pymc_mdl.comparison.ranking import has_sound_length, ranked_table
from pymc_mdl.comparison.registry import CRITERIA, FALLBACK, PREFERRED, shown
from pymc_mdl.comparison.scores import add_score, note_refusals, score
from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.core.seeds import RandomSeed
from pymc_mdl.criteria.contest import Contest
from pymc_mdl.criteria.loo.points import LOO_UNITS
from pymc_mdl.likelihood.task import Task, mismatches
from pymc_mdl.model.same_data import unchecked_data


class Comparison(ReportedFrame):
    """The table of `compare`. `loo_comparison` is ArviZ's own frame, for ``az.plot_compare``."""

    _metadata = ["loo_comparison"]  # noqa: RUF012
    loo_comparison: pd.DataFrame | None = None

    def report(self) -> Report:
        return comparison_report(self)


def compare(
    models: Mapping[str, Any],
    traces: Mapping[str, Any] | None = None,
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
) -> Comparison:
    """Compare PyMC models of the same data in one table, best first.

    A cell that cannot be computed is NaN, with the cause and the remedy in ``notes``.

    Parameters
    ----------
    models : dict
        PyMC or Bambi models by name.
    traces : dict, optional
        Posterior draws by model name. A model without any is sampled, if `criteria` needs it.
    criteria : tuple of str, optional
        Any of "fia", "nml", "fractional", "evidence" and "loo". AIC and BIC are always given. The
        default is all of them, less any value that is known beforehand to be unsound, and with
        "fractional" only if neither NML nor FIA is sound for every model.
    bounds, potentials : dict, optional
        By model name, each as in `jeffreys_volume`; or one such dict for all models.
    latent : list of str or dict, optional
        As in `mle`, for all models or by model name.
    task : callable or dict, optional
        As in `nml`, for all models or by model name.
    rank_by : str
        A criterion, or "auto" for the first of NML, FIA, fractional, evidence and LOO that is
        sound for all.
    loo_unit : {"auto", "observation", "trial", "group"}
        What LOO leaves out. "auto" is one observation unless that fails and trials can be used.
    tol : float, optional
        The standard error for description lengths to reach, instead of 0.01 nats (NML: 0.03).
    random_seed, progressbar, cores
        As in PyMC. The same seed gives the same table.

    Examples
    --------
    >>> table = mdl.compare({"power": power, "exponential": exponential})
    >>> table.index[0], table.attrs["rank_by"]
    ('exponential', 'nml')
    """
    settings = Settings.checked(criteria, tol, progressbar, cores)
    check_ranking(settings, rank_by, loo_unit)
    entrants = read_entrants(models, bounds, potentials, task, random_seed, latent=latent)
    traces = by_model("traces", traces, models)
    return tabulate(Contest(entrants, settings.effort, traces, loo_unit), settings, rank_by)


def check_ranking(settings: Settings, rank_by: str, loo_unit: str) -> None:
    check_choice("rank_by", rank_by, ("auto", *PREFERRED))
    check_choice("loo_unit", loo_unit, LOO_UNITS)
    possible = settings.with_fallback() if settings.may_fall_back else settings
    if rank_by != "auto" and CRITERIA[rank_by] not in shown(possible.criteria):
        raise ArgumentError(f"rank_by={rank_by!r} is not among the criteria. Add it to criteria=.")


def tabulate(contest: Contest, settings: Settings, rank_by: str) -> Comparison:
    unchecked = unchecked_data([entrant.name for entrant in contest.entrants], contest.orders)
    scores = score(contest, shown(settings.criteria), (*settings.named, rank_by))
    for entrant in contest.entrants:
        note_refusals(scores[entrant.name], entrant, contest)
        scores[entrant.name].note(*mismatches(entrant.description, entrant.task))
    ranked = ranked_table(scores, rank_by, settings.criteria, contest.sample_size)
    if settings.may_fall_back and (rank_by == FALLBACK or not has_sound_length(ranked)):
        settings = settings.with_fallback()
        for entrant in contest.entrants:
            add_score(scores[entrant.name], CRITERIA[FALLBACK], entrant, contest, False)
        ranked = ranked_table(scores, rank_by, settings.criteria, contest.sample_size)
    found = contest.findings
    notes = [*unchecked, *found.get("notes", ()), *ranked.attrs["notes"]]
    attrs = {
        "loo_unit": found.get("loo_unit"),
        "sources": found.get("sources", {}),
        "criteria": settings.criteria,
        "unchecked": unchecked,
    }
    table = Comparison(ranked).sealed({**ranked.attrs, **attrs, "notes": notes})
    table.loo_comparison = found.get("loo")
    return table

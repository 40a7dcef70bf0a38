"""LOO for several models, lined up point by point and compared by ArviZ."""

import dataclasses
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from pymc_mdl.core.errors import MDLError, UnsupportedModelError
from pymc_mdl.core.estimate import Estimate
from pymc_mdl.core.progress import progress
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.criteria.loo.elpd import BY_TRIAL
from pymc_mdl.criteria.loo.groups import leave_out_groups
from pymc_mdl.criteria.loo.points import check_has_points, first_unit, points_of
from pymc_mdl.criteria.loo.refits import refitted
from pymc_mdl.criteria.loo.smoothing import Pointwise, changes_to_trials, leave_out
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.same_data import Orders
from pymc_mdl.posterior.trace import Posterior

COLUMNS = {
    "se": "elpd_se",
    "p": "p_loo",
    "elpd_diff": "elpd_diff",
    "dse": "dse",
    "weight": "loo_weight",
}
"""ArviZ's columns, and the table's names for them."""
MOST_STACKED = 200_000
"""Past this many trials, stacking sees each outcome in proportion to its count."""

type Entries = Mapping[str, tuple[ModelDescription, Posterior]]


@dataclass(frozen=True, eq=False)
class ElpdComparison:
    unit: str
    frame: pd.DataFrame | None
    """ArviZ's comparison of the models whose LOO is sound, unrounded."""
    results: dict[str, Pointwise]
    """These include the models whose LOO failed a check."""
    failed: dict[str, str]
    notes: tuple[str, ...]


def _leave_out_all(
    entries: Entries, unit: str, orders: Orders
) -> tuple[dict[str, Pointwise], dict[str, str]]:
    """The results that can be lined up, and why each other model has none."""
    if unit == "group":
        by_group, errors = leave_out_groups({n: own[1] for n, own in entries.items()}, orders)
        return by_group, {name: str(error) for name, error in errors.items()}
    results, failed = {}, {}
    for name, (description, posterior) in entries.items():
        try:
            results[name] = leave_out(points_of(description, unit), posterior, keep_weights=False)
        except MDLError as error:
            failed[name] = str(error)
    layouts = {name: np.sort(r.points.keys(orders[name])) for name, r in results.items()}
    finest = max(results, key=lambda name: results[name].points.counts.sum(), default="")
    for name, layout in layouts.items():
        if not np.array_equal(layout, layouts[finest]):
            del results[name]
            failed[name] = (
                f"Its likelihood groups the data into other {unit}s than that of {finest!r}, so "
                "their LOO values are not comparable. Observe the same rows in every model."
            )
    return results, failed


def _arviz_frame(results: Mapping[str, Pointwise], orders: Orders) -> pd.DataFrame:
    from arviz_stats import compare

    elpd, pareto_k = {}, {}
    for name, result in results.items():
        order = np.argsort(result.points.keys(orders[name]))
        elpd[name], pareto_k[name] = result.elpd[order], result.pareto_k[order]
        counts = result.points.counts[order]
    total = counts.sum()
    thinned = total > max(MOST_STACKED, len(counts))
    repeats = np.ceil(counts * MOST_STACKED / total).astype(int) if thinned else counts
    # Only differences between models are used, and ArviZ's stacking takes exp of each value.
    best = np.max(list(elpd.values()), axis=0)
    aligned = {
        name: dataclasses.replace(
            result.for_arviz(),
            elpd_i=xr.DataArray((elpd[name] - best).repeat(repeats)),
            pareto_k=xr.DataArray(pareto_k[name].repeat(repeats)),
        )
        for name, result in results.items()
    }
    with warnings.catch_warnings(action="ignore"):
        frame = compare(aligned, round_to="none")
    for name in frame.index[1:] if thinned else ():
        difference = elpd[name] - elpd[frame.index[0]]
        gap = counts @ difference
        error = np.sqrt(counts @ (difference - gap / total) ** 2)
        worse = special.ndtr(-gap / (error + 1e-12))
        frame.loc[name, ["elpd_diff", "dse", "p_worse"]] = gap, error, worse
    return frame


def _all_or_nothing(frame: pd.DataFrame) -> tuple[str, ...]:
    """A note where weights of 1 and 0 would pass for certainty."""
    best, rest = frame.index[0], frame.iloc[1:]
    close = rest.index[rest.elpd_diff.abs() < 2 * rest.dse]
    if frame.at[best, "weight"] < 0.99 or close.empty:
        return ()
    return (
        f"Stacking gives {best!r} all the LOO weight, though {', '.join(map(repr, close))} cannot "
        "be told from it within two dse. These weights are no probabilities: they say only that "
        "mixing the models would not predict better.",
    )


def compare_elpd(entries: Entries, loo_unit: str, orders: Orders) -> ElpdComparison:
    """`orders` comes from `check_same_data`."""
    unit = first_unit(loo_unit)
    results, failed = _leave_out_all(entries, unit, orders)
    notes: tuple[str, ...] = ()
    if changes_to_trials(loo_unit, results.values()):
        by_trial, failed_by_trial = _leave_out_all(entries, "trial", orders)
        if by_trial.keys() >= results.keys():
            unit, results, failed, notes = "trial", by_trial, failed_by_trial, (BY_TRIAL,)
    results = {name: refitted(result) for name, result in results.items()}
    redrawn = (name for name in results if entries[name][1].modes.redrawn is not None)
    notes += tuple(
        f"The chains of {name!r} missed a mode or gave it the wrong share, so its LOO is from "
        "fresh draws of all the modes."
        for name in redrawn
    )
    sound = {name: result for name, result in results.items() if not result.problems}
    frame = _arviz_frame(sound, orders) if sound else None
    notes += () if frame is None else _all_or_nothing(frame)
    return ElpdComparison(unit, frame, results, failed, notes)


def score(entrant: Entrant, contest: Contest) -> Estimate:
    def compare_all() -> ElpdComparison:
        entries = {e.name: (e.description, own) for e, own in contest.posteriors().items()}
        with progress("LOO", None, contest.effort.progressbar):
            found = compare_elpd(entries, contest.loo_unit, contest.orders)
        contest.findings |= {"loo_unit": found.unit, "loo": found.frame, "notes": found.notes}
        return found

    check_has_points(entrant.description)
    contest.posterior(entrant)
    found = contest.memo("loo", compare_all)
    if entrant.name in found.failed:
        raise UnsupportedModelError(found.failed[entrant.name])
    own, parts = found.results[entrant.name], {}
    if found.frame is not None and not own.problems:
        parts = {new: found.frame.at[entrant.name, old] for old, new in COLUMNS.items()}
    return Estimate(
        float(own.points.counts @ own.elpd), own.error, not own.problems, own.notes, parts
    )

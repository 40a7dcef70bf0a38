"""Turns the models' scores into differences, weights and ranks."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from pymc_mdl.comparison.inputs import CRITERIA
from pymc_mdl.comparison.scores import LABELS, Scores
from pymc_mdl.core.penalties import aic, bic
from pymc_mdl.criteria.fia import lower_bound_n

COLUMNS = (
    *("rank", "k", "log_lik", "complexity"),
    *("fia", "fia_se", "fia_diff", "fia_weight", "lower_bound_n"),
    *("nml", "nml_se", "nml_complexity", "nml_diff", "nml_weight"),
    *("log_evidence", "evidence_se", "evidence_diff", "evidence_weight"),
    *("elpd_loo", "elpd_se", "p_loo", "elpd_diff", "dse", "loo_weight"),
    *("aic", "aic_diff", "aic_weight", "bic", "bic_diff", "bic_weight"),
)
VALUE_COLUMNS = {
    "nml": "nml",
    "fia": "fia",
    "evidence": "log_evidence",
    "loo": "elpd_loo",
    "aic": "aic",
    "bic": "bic",
}
NATS = {"nml": 1.0, "fia": 1.0, "evidence": -1.0, "loo": -1.0, "aic": 0.5, "bic": 0.5}
"""What turns each criterion into a loss in nats."""
TIE = 1e-4
"""Losses this close are equal but for the fit's own tolerance."""


def losses(columns: Any, criterion: str) -> Any:
    return columns[VALUE_COLUMNS[criterion]] * NATS[criterion]


def ranked_table(
    scores: Mapping[str, Scores], rank_by: str, criteria: Collection[str]
) -> pd.DataFrame:
    """The table, best first, with `rank_by`, `unsound` and the table's own `notes` in its attrs."""
    n = _add_penalised_fits(scores)
    _add_lower_bounds(scores, n)
    names, rows = list(scores), list(scores.values())
    columns = {c: np.array([row.cells.get(c, np.nan) for row in rows], float) for c in COLUMNS}
    nats = {c: losses(columns, c) for c in CRITERIA}
    sound = {c: ~np.isnan(nats[c]) & [c not in row.unsound for row in rows] for c in CRITERIA}
    for criterion in (c for c in CRITERIA if c != "loo"):
        loss, counts = nats[criterion], sound[criterion]
        columns[f"{criterion}_diff"] = (loss - np.fmin.reduce(loss)) / NATS[criterion] + 0.0
        if counts.any():
            columns[f"{criterion}_weight"][counts] = softmax(-loss[counts])
    notes = []
    if partial := [LABELS[c] for c in CRITERIA if sound[c].any() and not sound[c].all()]:
        notes.append(f"The weights of {', '.join(partial)} cover only models with a sound value.")

    if rank_by == "auto":
        rank_by = max((c for c in CRITERIA if c in criteria), key=lambda c: sound[c].sum())
        if rank_by in ("nml", "fia") and sound["evidence"].all() and _has_twins(rows):
            rank_by = "evidence"
            notes.append("Some models differ only in their priors, which only the evidence sees.")
        ranked = sound[rank_by]
    else:
        ranked = ~np.isnan(nats[rank_by]) & [rank_by not in row.unreliable for row in rows]
    loss = nats[rank_by]
    columns["rank"][ranked] = (loss[ranked] < loss[ranked, None] - TIE).sum(1)
    if ranked.any() and not ranked.all():
        notes.append(f"A model without a sound {LABELS[rank_by]} has no rank.")
    notes += _disagreement(names, {c: nats[c] for c in CRITERIA if sound[c].all()})

    order = np.lexsort([np.nan_to_num(loss, nan=np.inf), ~ranked])
    columns |= {c: columns[c].astype(int) for c in ("rank", "k") if not np.isnan(columns[c]).any()}
    table = pd.DataFrame(
        {c: x[order] for c, x in columns.items()}
        | {"notes": [" ".join(rows[i].all_notes) for i in order]},
        pd.Index([names[i] for i in order], name="model", tupleize_cols=False),
    )
    table.attrs = {
        "rank_by": rank_by,
        "n": n,
        "unsound": {name: sorted(row.unsound) for name, row in scores.items()},
        "notes": notes,
        "model_notes": {name: row.all_notes for name, row in scores.items()},
    }
    return table


def _add_penalised_fits(scores: Mapping[str, Scores]) -> int:
    """AIC and BIC, with one N for all: a mixture hides the trials that a Binomial shows."""
    n = max((s.fit.n for s in scores.values() if s.fit is not None), default=0)
    for own in scores.values():
        if own.fit is not None and own.fit.k is not None:
            own.cells["aic"] = aic(own.fit.log_likelihood, own.fit.k)
            own.cells["bic"] = bic(own.fit.log_likelihood, own.fit.k, n)
    return n


def _add_lower_bounds(scores: Mapping[str, Scores], n: int) -> None:
    for first, second in combinations([s for s in scores.values() if s.fia is not None], 2):
        assert first.fia is not None and second.fia is not None
        bound = lower_bound_n(first.fia, second.fia, n)
        for own in (first, second):
            own.cells["lower_bound_n"] = np.fmax(own.cells.get("lower_bound_n", math.nan), bound)
    bounds = [own.cells.get("lower_bound_n", 0) for own in scores.values()]
    if (bound := np.nanmax([0, *bounds])) > n:
        for own in scores.values():
            if own.fia is not None and "fia" not in own.unsound:
                own.doubt("fia")
                own.note(
                    f"N = {n} is below the lower-bound N of {bound:.4g}, so FIA charges a model "
                    "with more parameters less. Use NML or more data."
                )


def _has_twins(rows: Sequence[Scores]) -> bool:
    """Whether two models have the same set of distributions, as far as the table can tell."""

    def alike(a: dict[str, float], b: dict[str, float]) -> bool:
        shared = [c for c in ("fia", "nml") if c in a and c in b]
        gaps = [abs(a[c] - b[c]) - 4 * math.hypot(a[f"{c}_se"], b[f"{c}_se"]) for c in shared]
        return (
            bool(gaps) and a["k"] == b["k"] and max(*gaps, abs(a["log_lik"] - b["log_lik"])) < TIE
        )

    return any(alike(a.cells, b.cells) for a, b in combinations(rows, 2))


def _disagreement(names: Sequence[str], losses: Mapping[str, np.ndarray]) -> list[str]:
    if not losses or np.all([loss <= loss.min() + TIE for loss in losses.values()], axis=0).any():
        return []
    choices: dict[str, list[str]] = {}
    for criterion, loss in losses.items():
        choices.setdefault(names[int(loss.argmin())], []).append(LABELS[criterion])
    parts = [f"{name} by {', '.join(criteria)}" for name, criteria in choices.items()]
    return [f"The criteria prefer different models: {'; '.join(parts)}."]

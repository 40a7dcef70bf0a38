"""Turns the models' scores into differences, weights and ranks."""

import math
from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import softmax

from pymc_mdl.comparison.inputs import CRITERIA
from pymc_mdl.comparison.scores import LABELS, Scores
from pymc_mdl.criteria.fia import lower_bound_n
from pymc_mdl.criteria.fit import aic, bic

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


def losses(table: pd.DataFrame, criterion: str) -> pd.Series:
    return table[VALUE_COLUMNS[criterion]] * NATS[criterion]


def ranked_table(
    scores: Mapping[str, Scores], rank_by: str, criteria: Collection[str]
) -> pd.DataFrame:
    """The table, best first, with `rank_by`, `unsound` and the table's own `notes` in its attrs."""
    n = _add_penalised_fits(scores)
    _add_lower_bounds(scores, n)
    index = pd.Index(list(scores), name="model", tupleize_cols=False)
    table = pd.DataFrame([s.cells for s in scores.values()], index, COLUMNS, dtype=float)
    sound = {
        c: losses(table, c).notna() & np.array([c not in s.unsound for s in scores.values()])
        for c in CRITERIA
    }
    notes = []
    for criterion in CRITERIA:
        loss = losses(table, criterion)
        if criterion != "loo":
            table[f"{criterion}_diff"] = (loss - loss.min()) / NATS[criterion] + 0.0
            if sound[criterion].any():
                table.loc[sound[criterion], f"{criterion}_weight"] = softmax(
                    -loss[sound[criterion]]
                )
    partial = [LABELS[c] for c in CRITERIA if sound[c].any() and not sound[c].all()]
    if partial:
        notes.append(
            f"The weights of {', '.join(partial)} cover only the models with a sound value."
        )

    if rank_by == "auto":
        rank_by = max((c for c in CRITERIA if c in criteria), key=lambda c: sound[c].sum())
        if rank_by in ("nml", "fia") and sound["evidence"].all() and _has_twins(table):
            rank_by = "evidence"
            notes.append("Some models differ only in their priors, which only the evidence sees.")
        rankable = sound[rank_by]
    else:
        rankable = pd.Series([rank_by not in s.unreliable for s in scores.values()], index)
    loss = losses(table, rank_by)
    ranked = loss[rankable].dropna()
    table["rank"] = pd.Series(
        [(ranked < value - TIE).sum() for value in ranked], ranked.index, float
    )
    if table["rank"].isna().any():
        notes.append(f"A model without a sound {LABELS[rank_by]} has no rank.")
    notes += _disagreement(table, sound)
    table["notes"] = [" ".join(s.all_notes) for s in scores.values()]
    table = table.iloc[np.lexsort([loss.fillna(np.inf), table["rank"].isna()])]
    table = table.astype({column: int for column in ("rank", "k") if table[column].notna().all()})
    table.attrs = {
        "rank_by": rank_by,
        "n": n,
        "unsound": {name: sorted(s.unsound) for name, s in scores.items()},
        "notes": notes,
        "model_notes": {name: s.all_notes for name, s in scores.items()},
    }
    return table


def _add_penalised_fits(scores: Mapping[str, Scores]) -> int:
    """AIC and BIC, with one N for all: a BetaBinomial hides the trials that a Binomial shows."""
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
    for own in scores.values():
        if (bound := own.cells.get("lower_bound_n", 0)) > n and "fia" not in own.unsound:
            own.doubt("fia")
            own.note(
                f"N = {n} is below the lower-bound N of {bound:.4g}, so FIA charges a model with "
                "more parameters less. Use NML or more data."
            )


def _has_twins(table: pd.DataFrame) -> bool:
    """Whether two models have the same set of distributions, as far as the table can tell."""

    def alike(a: pd.Series, b: pd.Series) -> bool:
        gaps = [
            abs(a[c] - b[c]) - 4 * math.hypot(a[f"{c}_se"], b[f"{c}_se"]) for c in ("fia", "nml")
        ]
        return a["k"] == b["k"] and abs(a["log_lik"] - b["log_lik"]) < TIE and np.nanmax(gaps) < TIE

    return any(alike(a, b) for (_, a), (_, b) in combinations(table.iterrows(), 2))


def _disagreement(table: pd.DataFrame, sound: Mapping[str, pd.Series]) -> list[str]:
    near_best = {
        criterion: set(
            table.index[losses(table, criterion) <= losses(table, criterion).min() + TIE]
        )
        for criterion in CRITERIA
        if sound[criterion].all()
    }
    if not near_best or set.intersection(*near_best.values()):
        return []
    choices: dict[str, list[str]] = {}
    for criterion in near_best:
        choices.setdefault(losses(table, criterion).idxmin(), []).append(LABELS[criterion])
    parts = [f"{name} by {', '.join(criteria)}" for name, criteria in choices.items()]
    return [f"The criteria prefer different models: {'; '.join(parts)}."]

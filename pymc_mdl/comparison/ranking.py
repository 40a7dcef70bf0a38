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
from pymc_mdl.comparison.ties import TIE, ranks
from pymc_mdl.core.advice import instead, without_advice_of
from pymc_mdl.core.penalties import aic, bic
from pymc_mdl.criteria.fia import lower_bound_n

COLUMNS = (
    *("rank", "k", "log_lik", "complexity"),
    *("fia", "fia_se", "fia_diff", "fia_weight", "lower_bound_n"),
    *("nml", "nml_se", "nml_complexity", "nml_diff", "nml_weight"),
    *("log_evidence", "evidence_se", "evidence_diff", "evidence_weight"),
    *("elpd_loo", "elpd_se", "elpd_mcse", "p_loo", "elpd_diff", "dse", "loo_weight"),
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
ERROR_COLUMNS = {"nml": "nml_se", "fia": "fia_se", "evidence": "evidence_se", "loo": "elpd_mcse"}
OTHER_COLUMNS = {
    "nml": ("nml_complexity",),
    "fia": ("complexity",),
    "loo": ("elpd_se", "p_loo", "elpd_diff", "dse", "loo_weight"),
    "aic": ("log_lik",),
}
"""What else rests on the computation of a criterion."""


def losses(columns: Any, criterion: str) -> Any:
    return columns[VALUE_COLUMNS[criterion]] * NATS[criterion]


def errors(columns: Any, criterion: str) -> np.ndarray:
    """The Monte Carlo errors of `losses`."""
    none = np.zeros(len(columns[VALUE_COLUMNS[criterion]]))
    return np.nan_to_num(np.asarray(columns.get(ERROR_COLUMNS.get(criterion), none), float))


def ranked_table(
    scores: Mapping[str, Scores], rank_by: str, criteria: Collection[str]
) -> pd.DataFrame:
    """The table, best first, with `rank_by`, `unsound` and the table's own `notes` in its attrs."""
    names, rows = list(scores), list(scores.values())
    n = _add_penalised_fits(scores)
    for row in rows:
        _withdraw_failed(row)
    _add_lower_bounds(scores, n)
    columns = {c: np.array([row.cells.get(c, np.nan) for row in rows], float) for c in COLUMNS}
    nats, error = ({c: of(columns, c) for c in CRITERIA} for of in (losses, errors))
    given = {c: ~np.isnan(nats[c]) for c in CRITERIA}
    sound = {c: given[c] & [c not in row.unsound for row in rows] for c in CRITERIA}
    # One value among several models has beaten nothing.
    enough = min(len(rows), 2)
    for criterion in (c for c in CRITERIA if c != "loo"):
        loss, counts = nats[criterion], sound[criterion]
        if given[criterion].sum() >= enough:
            columns[f"{criterion}_diff"] = (loss - np.fmin.reduce(loss)) / NATS[criterion] + 0.0
        if counts.sum() >= enough:
            columns[f"{criterion}_weight"][counts] = softmax(-loss[counts])
    for column in ("elpd_diff", "dse", "loo_weight") if sound["loo"].sum() < enough else ():
        columns[column][:] = np.nan
    notes = []
    if partial := [LABELS[c] for c in CRITERIA if enough <= sound[c].sum() < len(rows)]:
        notes.append(f"The weights of {', '.join(partial)} cover only models with a sound value.")
    if lone := [LABELS[c] for c in CRITERIA if 0 < sound[c].sum() < enough]:
        notes.append(f"Only one model has a sound value of {', '.join(lone)}, so it wins nothing.")

    if rank_by == "auto":
        rank_by = max((c for c in CRITERIA if c in criteria), key=lambda c: sound[c].sum())
        if rank_by in ("nml", "fia") and sound["evidence"].all() and _has_twins(rows):
            rank_by = "evidence"
            notes.append("Some models differ only in their priors, which only the evidence sees.")
        ranked = sound[rank_by]
    else:
        ranked = given[rank_by]
    loss, ranked = nats[rank_by], ranked & (ranked.sum() >= enough)
    columns["rank"][ranked] = ranks(loss[ranked], error[rank_by][ranked])
    if ranked.any() and not ranked.all():
        notes.append(f"A model without a sound {LABELS[rank_by]} has no rank.")
    notes += _disagreement(names, {c: (nats[c], error[c]) for c in CRITERIA if sound[c].all()})

    useless = {c for row in rows for c in row.refused | row.unsound}
    advised = [[without_advice_of(useless, note) for note in row.all_notes] for row in rows]
    doubted = [[c for c in LABELS if given[c][i] and not sound[c][i]] for i in range(len(rows))]
    order = np.lexsort([np.nan_to_num(loss, nan=np.inf), ~ranked])
    columns |= {c: columns[c].astype(int) for c in ("rank", "k") if not np.isnan(columns[c]).any()}
    table = pd.DataFrame(
        {c: x[order] for c, x in columns.items()}
        | {"unsound": [", ".join(doubted[i]) for i in order]}
        | {"notes": [" ".join(advised[i]) for i in order]},
        pd.Index([names[i] for i in order], name="model", tupleize_cols=False),
    )
    table.attrs = {
        "rank_by": rank_by,
        "n": n,
        "unsound": {name: sorted(row.unsound) for name, row in scores.items()},
        "notes": notes,
        "model_notes": dict(zip(names, advised, strict=True)),
    }
    return table


def unsound_in(table: pd.DataFrame, criterion: str) -> pd.Series:
    """Which rows show an unsound value. The column outlasts slicing and saving, as attrs do not."""
    return table["unsound"].map(lambda listed: criterion in str(listed).split(", ")).astype(bool)


def _withdraw_failed(scores: Scores) -> None:
    """Only a note keeps a value that failed a check, so that no export shows it clean."""
    for criterion in (c for c in LABELS if c in scores.unreliable):
        value = scores.cells.pop(VALUE_COLUMNS[criterion], math.nan)
        for column in (ERROR_COLUMNS.get(criterion, ""), *OTHER_COLUMNS.get(criterion, ())):
            scores.cells.pop(column, None)
        if math.isfinite(value):
            scores.note(f"{LABELS[criterion]} came out as {value:.2f}, but failed a check.")


def _add_penalised_fits(scores: Mapping[str, Scores]) -> int:
    """AIC and BIC, with one N for all: a mixture hides the trials that a Binomial shows."""
    n = max((s.fit.n for s in scores.values() if s.fit is not None), default=0)
    for own in scores.values():
        if own.fit is not None and own.fit.k is not None:
            own.cells["aic"] = aic(own.fit.log_likelihood, own.fit.k)
            own.cells["bic"] = bic(own.fit.log_likelihood, own.fit.k, n)
    return n


def _add_lower_bounds(scores: Mapping[str, Scores], n: int) -> None:
    rows = [own for own in scores.values() if own.fia is not None and "complexity" in own.cells]
    for first, second in combinations(rows, 2):
        assert first.fia is not None and second.fia is not None
        bound = lower_bound_n(first.fia, second.fia, n)
        for own in (first, second):
            own.cells["lower_bound_n"] = np.fmax(own.cells.get("lower_bound_n", math.nan), bound)
    for own in rows:
        if (bound := own.cells.get("lower_bound_n", 0)) > n and "fia" not in own.unsound:
            own.doubt("fia")
            own.note(
                f"N = {n} is below the lower-bound N of {bound:.4g}, so FIA charges a model with "
                f"more parameters less. Use more data. {instead('nml', 'evidence')}"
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


def _disagreement(
    names: Sequence[str], values: Mapping[str, tuple[np.ndarray, np.ndarray]]
) -> list[str]:
    """`values` holds each criterion's losses and their errors."""
    if not values or np.all([ranks(*pair) == 0 for pair in values.values()], axis=0).any():
        return []
    choices: dict[str, list[str]] = {}
    for criterion, pair in values.items():
        best = " and ".join(str(names[i]) for i, rank in enumerate(ranks(*pair)) if not rank)
        choices.setdefault(best, []).append(LABELS[criterion])
    parts = [f"{name} by {', '.join(criteria)}" for name, criteria in choices.items()]
    return [f"The criteria prefer different models: {'; '.join(parts)}."]

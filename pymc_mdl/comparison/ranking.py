"""Turns the models' scores into differences, weights and ranks."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import softmax

from pymc_mdl.comparison.registry import CRITERIA, PREFERRED, Criterion
from pymc_mdl.comparison.scores import Scores
from pymc_mdl.comparison.ties import TIE, ranks
from pymc_mdl.core.advice import instead, without_advice_of
from pymc_mdl.criteria.fia import lower_bound_n

type Columns = dict[str, np.ndarray]


def _columns(rows: Sequence[Scores]) -> Columns:
    names = ["rank", "k", "log_lik"]
    for criterion in CRITERIA.values():
        names += [*criterion.own_columns, *criterion.relative_columns]
    names.insert(names.index("fia_weight") + 1, "lower_bound_n")
    cells = [row.cells() for row in rows]
    return {name: np.array([own.get(name, np.nan) for own in cells], float) for name in names}


def ranked_table(
    scores: Mapping[str, Scores], rank_by: str, criteria: Collection[str], n: int
) -> pd.DataFrame:
    """The table, best first, with `rank_by`, `unsound` and the table's own `notes` in its attrs."""
    names, rows = list(scores), list(scores.values())
    columns = _columns(rows)
    _add_lower_bounds(columns, rows, n)
    nats = {name: (c.losses(columns), c.errors(columns)) for name, c in CRITERIA.items()}
    given = {name: ~np.isnan(loss) for name, (loss, _) in nats.items()}
    sound = {c: given[c] & [c not in row.doubted for row in rows] for c in PREFERRED}
    # One value among several models has beaten nothing.
    enough = min(len(rows), 2)
    for name, criterion in CRITERIA.items():
        _add_relative(columns, criterion, sound[name], enough)
    notes = []
    if partial := [CRITERIA[c].label for c in sound if enough <= sound[c].sum() < len(rows)]:
        notes.append(f"The weights of {', '.join(partial)} cover only models with a sound value.")
    if lone := [CRITERIA[c].label for c in sound if 0 < sound[c].sum() < enough]:
        notes.append(f"Only one model has a sound value of {', '.join(lone)}, so it wins nothing.")

    if rank_by == "auto":
        rank_by = max((c for c in PREFERRED if c in criteria), key=lambda c: sound[c].sum())
        if CRITERIA[rank_by].is_length and sound["evidence"].all() and _has_twins(columns):
            rank_by = "evidence"
            notes.append("Some models differ only in their priors, which only the evidence sees.")
        ranked = sound[rank_by]
    else:
        ranked = given[rank_by]
    (loss, error), ranked = nats[rank_by], ranked & (ranked.sum() >= enough)
    columns["rank"][ranked] = ranks(loss[ranked], error[ranked])
    if ranked.any() and not ranked.all():
        notes.append(f"A model without a sound {CRITERIA[rank_by].label} has no rank.")
    notes += _disagreement(names, {CRITERIA[c].label: nats[c] for c in sound if sound[c].all()})

    unsound = [row.doubted | row.failed for row in rows]
    useless = {
        CRITERIA[c].label for row, own in zip(rows, unsound, strict=True) for c in row.refused | own
    }
    advised = [[without_advice_of(useless, note) for note in row.all_notes] for row in rows]
    shown = [[c for c in CRITERIA if given[c][i] and not sound[c][i]] for i in range(len(rows))]
    order = np.lexsort([np.nan_to_num(loss, nan=np.inf), ~ranked])
    columns |= {c: columns[c].astype(int) for c in ("rank", "k") if not np.isnan(columns[c]).any()}
    table = pd.DataFrame(
        {c: x[order] for c, x in columns.items()}
        | {"unsound": [", ".join(shown[i]) for i in order]}
        | {"notes": [" ".join(advised[i]) for i in order]},
        pd.Index([names[i] for i in order], name="model", tupleize_cols=False),
    )
    table.attrs = {
        "rank_by": rank_by,
        "n": n,
        "unsound": dict(zip(names, map(sorted, unsound), strict=True)),
        "notes": notes,
        "model_notes": dict(zip(names, advised, strict=True)),
    }
    return table


def unsound_in(table: pd.DataFrame, criterion: Criterion) -> pd.Series:
    """Which rows show an unsound value. The column outlasts slicing and saving, as attrs do not."""
    return table["unsound"].map(lambda names: criterion.name in str(names).split(", ")).astype(bool)


def has_sound_length(table: pd.DataFrame) -> bool:
    """Whether one description length is sound for every model."""
    lengths = (criterion for criterion in CRITERIA.values() if criterion.is_length)
    complete = (c for c in lengths if not np.isnan(table[c.column].to_numpy()).any())
    unsound = {name for names in table.attrs["unsound"].values() for name in names}
    return any(criterion.name not in unsound for criterion in complete)


def _add_relative(columns: Columns, criterion: Criterion, sound: np.ndarray, enough: int) -> None:
    loss, (difference, *_, weight) = criterion.losses(columns), criterion.relative_columns
    if not criterion.relative and np.count_nonzero(~np.isnan(loss)) >= enough:
        columns[difference] = (loss - np.fmin.reduce(loss)) / criterion.nats + 0.0
    if sound.sum() < enough:
        for column in criterion.relative:
            columns[column][:] = np.nan
    elif not criterion.relative:
        columns[weight][sound] = softmax(-loss[sound])


def _add_lower_bounds(columns: Columns, rows: Sequence[Scores], n: int) -> None:
    k, complexity = columns["k"], columns["complexity"]
    bounds = lower_bound_n(k[:, None] - k, complexity[:, None] - complexity, n)
    columns["lower_bound_n"] = np.fmax.reduce(bounds, axis=1)
    for own, bound in zip(rows, columns["lower_bound_n"], strict=True):
        if bound > n and "fia" not in own.doubted:
            own.doubted.add("fia")
            own.note(
                f"N = {n} is below the lower-bound N of {bound:.4g}, so FIA charges a model with "
                f"more parameters less. Use more data. {instead('NML', 'fractional', 'evidence')}"
            )


def _has_twins(columns: Columns) -> bool:
    """Whether two models have the same set of distributions, as far as the table can tell."""
    lengths = [(c.losses(columns), c.errors(columns)) for c in CRITERIA.values() if c.is_length]
    for a, b in combinations(range(len(columns["k"])), 2):
        gaps = np.array([abs(x[a] - x[b]) - 4 * math.hypot(se[a], se[b]) for x, se in lengths])
        is_alike = all(abs(columns[c][a] - columns[c][b]) < TIE for c in ("k", "log_lik"))
        if is_alike and np.fmax.reduce(gaps) < TIE:
            return True
    return False


def _disagreement(
    names: Sequence[str], values: Mapping[str, tuple[np.ndarray, np.ndarray]]
) -> list[str]:
    """`values` holds losses and their errors, by label."""
    if not values or np.all([ranks(*pair) == 0 for pair in values.values()], axis=0).any():
        return []
    choices: dict[str, list[str]] = {}
    for label, pair in values.items():
        best = " and ".join(str(names[i]) for i, rank in enumerate(ranks(*pair)) if not rank)
        choices.setdefault(best, []).append(label)
    parts = [f"{name} by {', '.join(labels)}" for name, labels in choices.items()]
    return [f"The criteria prefer different models: {'; '.join(parts)}."]

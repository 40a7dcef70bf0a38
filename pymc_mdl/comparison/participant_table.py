"""The result of `compare_each`, and how it prints."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from pymc_mdl.comparison.display import (
    Panel,
    Report,
    ReportedFrame,
    directions,
    grouped_notes,
    numbers,
    shown_criteria,
)
from pymc_mdl.comparison.inputs import Settings
from pymc_mdl.comparison.ranking import NATS, TIE, VALUE_COLUMNS
from pymc_mdl.comparison.scores import LABELS


class ParticipantTable(ReportedFrame):
    """The columns of `compare` and ``rank_by``, indexed by (participant, model).

    `totals` and `wins` are by model and criterion. For each criterion they cover the participants
    who have a value for every model; ``attrs["counted"]`` says how many those are.
    """

    def _complete(self) -> dict[str, pd.DataFrame]:
        shown = shown_criteria(self.attrs["criteria"])
        rows = {name: self.xs(name, level="model") for name in self.attrs["models"]}
        return {
            c: pd.concat([own[VALUE_COLUMNS[c]] for own in rows.values()], axis=1, keys=list(rows))
            .rename_axis(columns="model")
            .dropna()
            for c in shown
        }

    @property
    def totals(self) -> pd.DataFrame:
        return pd.DataFrame({c: v.sum(min_count=1) for c, v in self._complete().items()})

    @property
    def wins(self) -> pd.DataFrame:
        """How many participants each model wins. A tie is shared."""
        wins = {}
        for criterion, values in self._complete().items():
            loss = values * NATS[criterion]
            best = loss.le(loss.min(axis=1) + TIE, axis=0)
            wins[criterion] = best.div(best.sum(axis=1), axis=0).sum(min_count=1)
        return pd.DataFrame(wins)

    def report(self) -> Report:
        attrs, totals, wins = self.attrs, self.totals, self.wins
        count = len(self) // len(attrs["models"])
        report: Report = [f"{count} participants. {directions(list(totals))}"]
        doubted = {
            c: len(
                {
                    label
                    for (label, _), own in zip(self.index, attrs["unsound"], strict=True)
                    if c in own
                }
            )
            for c in totals
        }
        for title, frame, digits in (("totals", totals, 2), ("wins", wins, 1)):
            columns = {LABELS[c] + "*" * bool(doubted[c]): numbers(frame[c], digits) for c in frame}
            report.append(Panel(title, attrs["models"], columns))
        for criterion, counted in attrs["counted"].items():
            if 0 < counted < count:
                report.append(f"{LABELS[criterion]} covers only {counted} participants.")
            if doubted[criterion]:
                report.append(f"* {LABELS[criterion]} is unsound for {doubted[criterion]} of them.")
        if attrs["loo_unit"] is not None:
            report.append(f"LOO leaves out one {attrs['loo_unit']}.")
        fixed = dict.fromkeys(name for own in attrs["held_fixed"].values() for name in own)
        report.append(f"Held fixed for everyone: {', '.join([*fixed, 'all plain constants'])}.")
        notes: dict[Hashable, list[str]] = {}
        for (label, _), own in zip(self.index, attrs["model_notes"], strict=True):
            notes[label] = list(dict.fromkeys(notes.get(label, []) + own))
        lines = grouped_notes(notes)
        more = [f"The notes column has {len(lines) - 6} more notes."] * (len(lines) > 6)
        return [*report, *lines[:6], *more, "pd.DataFrame(table) shows every participant's rows."]


def joined_table(
    tables: Mapping[Hashable, pd.DataFrame],
    models: list[str],
    settings: Settings,
    fixed: Mapping[str, list[str]],
) -> ParticipantTable:
    attrs: dict[str, Any] = {"unsound": [], "model_notes": []}
    keys, rows = [], []
    for label, own in tables.items():
        ranked_by = own.attrs["rank_by"] if own["rank"].notna().any() else None
        for name, row in zip(own.index, own.to_numpy(), strict=True):
            keys.append((label, name))
            rows.append([*row, ranked_by])
            for field, by_row in attrs.items():
                by_row.append(own.attrs[field][name])
    units = {own.attrs.get("loo_unit") for own in tables.values()}
    attrs["loo_unit"] = next((unit for unit in ("trial", "observation") if unit in units), None)
    levels = [pd.Index(level, tupleize_cols=False) for level in map(list, zip(*keys, strict=True))]
    index = pd.MultiIndex.from_arrays(levels, names=["participant", "model"])
    table = ParticipantTable(rows, index, [*own.columns, "rank_by"])
    table.sealed(
        {**attrs, "models": models, "criteria": settings.criteria, "held_fixed": dict(fixed)}
    )
    table.attrs["counted"] = {criterion: len(v) for criterion, v in table._complete().items()}
    return table

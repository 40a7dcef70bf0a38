"""The result of `compare_each`, and how it prints."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.comparison.display import (
    Panel,
    Report,
    ReportedFrame,
    directions,
    filled,
    grouped_notes,
    numbers,
)
from pymc_mdl.comparison.inputs import Settings
from pymc_mdl.comparison.ranking import unsound_in
from pymc_mdl.comparison.registry import CRITERIA, Criterion, shown
from pymc_mdl.comparison.ties import shares_of_win


class ParticipantTable(ReportedFrame):
    """The columns of `compare` and ``rank_by``, indexed by (participant, model).

    `totals` and `wins` are by model and criterion. For each criterion they cover the participants
    who have a value for every model; ``attrs["counted"]`` says how many those are.
    """

    def _complete(self, criterion: Criterion) -> tuple[np.ndarray, np.ndarray]:
        """Losses and their errors, as (participant who has every value, model)."""
        rows = [self.xs(name, level="model") for name in self.attrs["models"]]
        loss, error = (np.stack([*map(of, rows)], 1) for of in (criterion.losses, criterion.errors))
        complete = ~np.isnan(loss).any(1)
        return loss[complete], error[complete]

    def _summed(self, by_participant: Callable[[Criterion], np.ndarray]) -> pd.DataFrame:
        models = pd.Index(self.attrs["models"], name="model", tupleize_cols=False)
        criteria = shown(self.attrs["criteria"])
        frames = {c.name: pd.DataFrame(by_participant(c), columns=models) for c in criteria}
        return pd.DataFrame({c: frame.sum(min_count=1) for c, frame in frames.items()})

    @property
    def totals(self) -> pd.DataFrame:
        return self._summed(lambda criterion: self._complete(criterion)[0] / criterion.nats)

    @property
    def wins(self) -> pd.DataFrame:
        """How many participants each model wins. The models of rank 0 share a win."""
        return self._summed(lambda criterion: shares_of_win(*self._complete(criterion)))

    def report(self) -> Report:
        attrs, totals, wins = self.attrs, self.totals, self.wins
        count = len(self) // len(attrs["models"])
        report: Report = [
            f"{count} participants. {directions(filled(self, shown(attrs['criteria'])))}"
        ]
        doubted = {
            c: len({label for label, _ in self.index[unsound_in(self, CRITERIA[c])]})
            for c in totals
        }
        for title, frame, digits in (("totals", totals, 2), ("wins", wins, 1)):
            columns = {
                CRITERIA[c].label + "*" * bool(doubted[c]): numbers(frame[c], digits) for c in frame
            }
            report.append(Panel(title, attrs["models"], columns).without_blanks())
        for criterion, counted in attrs["counted"].items():
            if 0 < counted < count:
                report.append(f"{CRITERIA[criterion].label} covers only {counted} participants.")
            if doubted[criterion]:
                report.append(
                    f"* {CRITERIA[criterion].label} is unsound for {doubted[criterion]} of them."
                )
        if attrs["loo_unit"] is not None:
            report.append(f"LOO leaves out one {attrs['loo_unit']}.")
        fixed = dict.fromkeys(name for own in attrs["held_fixed"].values() for name in own)
        if attrs["held_fixed"]:
            report.append(f"Held fixed for everyone: {', '.join([*fixed, 'all plain numbers'])}.")
        report += attrs["notes"]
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
    attrs["notes"] = list({x for own in tables.values() for x in own.attrs.get("unchecked", ())})
    levels = [pd.Index(level, tupleize_cols=False) for level in map(list, zip(*keys, strict=True))]
    index = pd.MultiIndex.from_arrays(levels, names=["participant", "model"])
    table = ParticipantTable(rows, index, [*own.columns, "rank_by"])
    table.sealed(
        {**attrs, "models": models, "criteria": settings.criteria, "held_fixed": dict(fixed)}
    )
    table.attrs["counted"] = {c.name: len(table._complete(c)[0]) for c in shown(settings.criteria)}
    return table

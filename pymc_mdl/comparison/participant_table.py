"""The result of `compare_each`, and how it prints."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.comparison.display import (
    Panel,
    Report,
    ReportedFrame,
    directions,
    grouped_notes,
    marked,
    numbers,
)
from pymc_mdl.comparison.inputs import Settings
from pymc_mdl.comparison.population import COLUMNS, population, population_error
from pymc_mdl.comparison.ranking import unsound_in
from pymc_mdl.comparison.registry import CRITERIA, PREFERRED, Criterion, shown
from pymc_mdl.comparison.summary import Summary
from pymc_mdl.comparison.ties import shares_of_win
from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import DataError, UnsoundEstimateWarning

MOST_ERROR = 0.05
"""The Monte Carlo error at which a frequency or an exceedance probability is unsound."""


class ParticipantTable(ReportedFrame):
    """The columns of `compare` and ``rank_by``, indexed by (participant, model).

    `totals` and `wins` are by model and criterion. For each criterion they cover the participants
    who have a value for every model; ``attrs["counted"]`` says how many those are.
    """

    @property
    def _models(self) -> pd.Index:
        return pd.Index(self.attrs["models"], name="model", tupleize_cols=False)

    def _by_participant(self, of: Callable[[pd.DataFrame], Any]) -> np.ndarray:
        """(participant, model), though each participant's rows are in an order of their own."""
        models, people = self.attrs["models"], pd.factorize(self.index.codes[0])[0]
        places = np.array([*map(models.index, self.index.get_level_values("model"))])
        return np.asarray(of(self))[np.lexsort([places, people])].reshape(-1, len(models))

    def _is_complete(self, criterion: Criterion) -> np.ndarray:
        return ~np.isnan(self._by_participant(criterion.losses)).any(1)

    def complete(self, criterion: Criterion) -> tuple[np.ndarray, np.ndarray]:
        """Losses and their errors, as (participant who has every value, model)."""
        loss, error = map(self._by_participant, (criterion.losses, criterion.errors))
        counts = self._is_complete(criterion)
        return loss[counts], error[counts]

    def _summed(self, by_participant: Callable[[Criterion], np.ndarray]) -> pd.DataFrame:
        criteria = shown(self.attrs["criteria"])
        frames = {c.name: pd.DataFrame(by_participant(c), columns=self._models) for c in criteria}
        return pd.DataFrame({c: frame.sum(min_count=1) for c, frame in frames.items()})

    @property
    def totals(self) -> pd.DataFrame:
        return self._summed(lambda criterion: self.complete(criterion)[0] / criterion.nats)

    @property
    def wins(self) -> pd.DataFrame:
        """How many participants each model wins. The models of rank 0 share a win."""
        return self._summed(lambda criterion: shares_of_win(*self.complete(criterion)))

    def population(self, criterion: str | None = None) -> Summary:
        """How common each model is, if participants may follow different ones.

        It covers the participants who have a value for every model, and warns if that is not all,
        if some values are unsound, or if their Monte Carlo errors matter.

        Parameters
        ----------
        criterion : str, optional
            The default is ``rank_by``, or else the first of NML, FIA, fractional, evidence and LOO
            that is sound for the most participants.

        Returns
        -------
        Summary
            By model: its expected ``frequency``; its ``exceedance`` probability of being the
            commonest; and the ``protected_exceedance``, which allows that all are equally common.
            ``attrs`` has the ``criterion``, the number of ``participants``, the largest
            ``mc_error``, and the ``notes`` that make the result unsound.

        References
        ----------
        Stephan and others (2009). Bayesian model selection for group studies.
        Rigoux and others (2014). Bayesian model selection for group studies, revisited.
        """
        chosen = self._chosen(criterion)
        if not self.attrs["counted"][chosen.name]:
            raise DataError(
                f"No participant has {chosen.label} for every model. The notes say why. Name "
                "another with criterion=, or leave out the model that has none."
            )
        shares = self._population(chosen)
        for note in [*shares.attrs["notes"], *self._coverage(chosen)]:
            warnings.warn(note, UnsoundEstimateWarning, stacklevel=2)
        return shares

    def _chosen(self, name: str | None) -> Criterion:
        attrs = self.attrs
        if name is not None:
            check_choice("criterion", name, attrs["counted"])
            return CRITERIA[name]
        if attrs["rank_by"] in attrs["counted"]:
            return CRITERIA[attrs["rank_by"]]
        return max(
            (CRITERIA[c] for c in PREFERRED if c in attrs["criteria"]),
            key=lambda c: ((n := attrs["counted"][c.name]) - self._doubted(c), n),
        )

    def _population(self, criterion: Criterion) -> Summary:
        loss, error = self.complete(criterion)
        shares = Summary(population(loss), self._models, COLUMNS)
        notes, mc_error = self._doubts(criterion), population_error(loss, error)
        if mc_error > MOST_ERROR:
            notes.append(
                f"The Monte Carlo errors of {criterion.label} could move the population's values "
                f"by {mc_error:.2f}. Pass a smaller tol=, or drop a model that repeats another."
            )
        shares.attrs = {
            "criterion": criterion.name,
            "participants": len(loss),
            "mc_error": mc_error,
            "notes": notes,
        }
        return shares

    def _doubted(self, criterion: Criterion) -> int:
        """How many of those who count have an unsound value."""
        marks = self._by_participant(lambda rows: unsound_in(rows, criterion))
        return int((marks.any(1) & self._is_complete(criterion)).sum())

    def _doubts(self, criterion: Criterion) -> list[str]:
        count = self._doubted(criterion)
        return [f"{criterion.label} is unsound for {count} of the participants."] * bool(count)

    def _is_partial(self, criterion: Criterion) -> bool:
        return 0 < self.attrs["counted"][criterion.name] < len(self) // len(self._models)

    def _coverage(self, criterion: Criterion) -> list[str]:
        count = self.attrs["counted"][criterion.name]
        return [f"{criterion.label} covers only {count} participants."] * self._is_partial(
            criterion
        )

    def _in_full(self, criterion: Criterion, heading: str) -> str:
        counted = f" (n = {self.attrs['counted'][criterion.name]})"
        return f"{criterion.label} {heading}{counted * self._is_partial(criterion)}"

    def _sums_report(self, criteria: list[Criterion]) -> Report:
        totals, wins = self.totals, self.wins
        sums = {c: numbers(totals[c.name]) for c in criteria}
        won = {c: [x.removesuffix(".00") for x in numbers(wins[c.name])] for c in criteria}
        return [
            Panel(
                title,
                self.attrs["models"],
                {c.label: marked(own, self._doubted(c) > 0) for c, own in cells.items()},
                {c.label: self._in_full(c, heading) for c in criteria},
            )
            for title, heading, cells in (("totals", "total", sums), ("wins", "wins", won))
        ]

    def _population_report(self, criterion: Criterion) -> Report:
        shares = self._population(criterion)
        notes, error = shares.attrs["notes"], shares.attrs["mc_error"]
        columns = {x.replace("_", " "): marked(numbers(shares[x], 3), bool(notes)) for x in shares}
        in_full = {heading: self._in_full(criterion, heading) for heading in columns}
        panel = Panel(f"population by {criterion.label}", self.attrs["models"], columns, in_full)
        errors = [f"Their largest Monte Carlo error is {error:.3f}."] * (error >= 0.0005)
        return [panel, *errors, *(f"* {note}" for note in notes)]

    def report(self) -> Report:
        attrs, chosen = self.attrs, self._chosen(None)
        count = len(self) // len(attrs["models"])
        criteria = [c for c in shown(attrs["criteria"]) if attrs["counted"][c.name]]
        report: Report = [f"{count} participants. {directions(criteria)}"]
        report += self._sums_report(criteria) if criteria else []
        if min(len(attrs["models"]), attrs["counted"][chosen.name]) > 1:
            report += self._population_report(chosen)
        for criterion in criteria:
            lines = [*self._coverage(criterion), *(f"* {x}" for x in self._doubts(criterion))]
            report += [line for line in lines if line not in report]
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
    rank_by: str,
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
    attrs["loo_unit"] = next(
        (unit for unit in ("group", "trial", "observation") if unit in units), None
    )
    attrs["notes"] = list({x for own in tables.values() for x in own.attrs.get("unchecked", ())})
    levels = [pd.Index(level, tupleize_cols=False) for level in map(list, zip(*keys, strict=True))]
    index = pd.MultiIndex.from_arrays(levels, names=["participant", "model"])
    table = ParticipantTable(rows, index, [*own.columns, "rank_by"])
    attrs |= {"models": models, "criteria": settings.criteria, "rank_by": rank_by}
    table.sealed({**attrs, "held_fixed": dict(fixed)})
    table.attrs["counted"] = {c.name: len(table.complete(c)[0]) for c in shown(settings.criteria)}
    return table

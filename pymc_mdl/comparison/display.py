"""Tables as text of at most 100 columns, and as HTML. Values are rounded here and nowhere else."""

import html
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.comparison.ranking import ERROR_COLUMNS, NATS, VALUE_COLUMNS, unsound_in
from pymc_mdl.comparison.scores import LABELS

WIDTH = 100
LONGEST_NAME = 30


@dataclass(frozen=True)
class Panel:
    title: str
    names: Sequence[Any]
    columns: Mapping[str, Sequence[str]]

    def as_text(self) -> str:
        names = [_shortened(name) for name in self.names]
        name_width = max(map(len, [self.title, *names]))
        start = [name.ljust(name_width) for name in (self.title, *names)]
        blocks = [start]
        for heading, cells in self.columns.items():
            column = [_shortened(heading), *cells]
            width = max(map(len, column)) + 2
            if len(blocks[-1][0]) + width > WIDTH:
                blocks.append(start)
            blocks[-1] = [a + b.rjust(width) for a, b in zip(blocks[-1], column, strict=True)]
        return "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)

    def as_html(self) -> str:
        def cells(tag: str, texts: Any) -> str:
            return "".join(f"<{tag}>{html.escape(str(text))}</{tag}>" for text in texts)

        rows = [
            f"<tr>{cells('th', [name])}{cells('td', (c[i] for c in self.columns.values()))}</tr>"
            for i, name in enumerate(self.names)
        ]
        head = f"<thead><tr>{cells('th', [self.title, *self.columns])}</tr></thead>"
        return f'<table class="dataframe">{head}<tbody>{"".join(rows)}</tbody></table>'


type Report = list[Panel | str]


def _shortened(name: Any) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= LONGEST_NAME else f"{text[:18]}…{text[-11:]}"


def as_text(report: Report) -> str:
    parts = [
        f"\n{part.as_text()}\n"
        if isinstance(part, Panel)
        else textwrap.fill(part, WIDTH, subsequent_indent="  ")
        for part in report
    ]
    return "\n".join(parts).replace("\n\n\n", "\n\n").strip("\n")


def as_html(report: Report) -> str:
    parts = [p.as_html() if isinstance(p, Panel) else f"<p>{html.escape(p)}</p>" for p in report]
    # The classes keep MathJax from reading a $ in a model's name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def shown_criteria(criteria: Collection[str]) -> list[str]:
    return [c for c in LABELS if c in criteria or c in ("aic", "bic")]


def directions(shown: Sequence[str]) -> str:
    lower, higher = (", ".join(LABELS[c] for c in shown if NATS[c] * s > 0) for s in (1, -1))
    return f"Lower is better for {lower}" + (f"; higher for {higher}." if higher else ".")


def numbers(values: Any, digits: int = 2) -> list[str]:
    return [
        "-" if np.isnan(value) else f"{round(value, digits) + 0.0:.{digits}f}" for value in values
    ]


def grouped_notes(notes: Mapping[Any, Sequence[str]]) -> list[str]:
    """Each note once, after the names that it applies to."""
    owners: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            owners.setdefault(note, []).append(_shortened(name))
    return [
        f"- {', '.join(names[:6])}{f' and {len(names) - 6} more' * (len(names) > 6)}: {note}"
        for note, names in owners.items()
    ]


def comparison_report(table: pd.DataFrame) -> Report:
    attrs, names = table.attrs, list(table.index)
    shown = shown_criteria(attrs["criteria"])
    headings = {**LABELS, "evidence": "log evidence", "loo": "elpd LOO"}
    values = {"rank": numbers(table["rank"], 0), "k": numbers(table["k"], 0)}
    values["log lik"] = numbers(table["log_lik"])
    if "fia" in shown:
        values["complexity"] = numbers(table["complexity"])
    marked = False
    for criterion in shown:
        cells = numbers(table[VALUE_COLUMNS[criterion]])
        marks = unsound_in(table, criterion).tolist()
        marked |= any(marks)
        padding = " " * any(marks)
        values[headings[criterion]] = [c + ("*" if m else padding) for c, m in zip(cells, marks)]  # noqa: B905
    weights = {LABELS[c]: numbers(table[f"{c}_weight"]) for c in shown}
    if "loo" in shown:
        weights |= {"elpd diff": numbers(table["elpd_diff"]), "dse": numbers(table["dse"])}
    if (table["lower_bound_n"] >= 1).any():
        weights["lower-bound N"] = [
            "-" if np.isnan(n) else f"{max(n, 1):.4g}" for n in table["lower_bound_n"]
        ]
    errors = [
        f"{LABELS[c]} {table[ERROR_COLUMNS[c]].max():.3f}"
        for c in shown
        if c in ERROR_COLUMNS and table[ERROR_COLUMNS[c]].notna().any()
    ]
    ranking = f"Ranked by {LABELS[attrs['rank_by']]}."
    if table["rank"].isna().all():
        sound = table.loc[~unsound_in(table, attrs["rank_by"]), VALUE_COLUMNS[attrs["rank_by"]]]
        ranking = f"Not ranked, since {'only one' if sound.count() else 'no'} value is sound."
    report: Report = [f"{ranking} {directions(shown)}"]
    report.append(Panel("model", names, values))
    if len(names) > 1:
        report.append(Panel("weights", names, weights))
    if errors:
        report.append(f"Largest Monte Carlo errors: {', '.join(errors)}.")
    if marked:
        report.append("* Unsound, and given no weight: see the notes.")
    return [*report, *attrs["notes"], *grouped_notes({n: attrs["model_notes"][n] for n in names})]


class Reported:
    """Prints as its report."""

    def report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str | None:
        return as_html(self.report())


class ReportedFrame(Reported, pd.DataFrame):
    """A DataFrame that prints as a report. Whatever is derived from it is a plain DataFrame."""

    def _is_whole(self) -> bool:
        return self.attrs.get("columns") == list(self.columns) and self.attrs["rows"] == list(
            self.index
        )

    def sealed[F: "ReportedFrame"](self: F, attrs: Mapping[str, Any]) -> F:
        self.attrs = {**attrs, "columns": list(self.columns), "rows": list(self.index)}
        return self

    def __repr__(self) -> str:
        return (Reported if self._is_whole() else pd.DataFrame).__repr__(self)

    def _repr_html_(self) -> str | None:
        return (Reported if self._is_whole() else pd.DataFrame)._repr_html_(self)

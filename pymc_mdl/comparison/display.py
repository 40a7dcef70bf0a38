"""Tables as text of at most 100 columns, and as HTML. Values are rounded here and nowhere else."""

import html
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.comparison.markup import one_line
from pymc_mdl.comparison.ranking import unsound_in
from pymc_mdl.comparison.registry import CRITERIA, Criterion, shown
from pymc_mdl.comparison.summary import Exported, Summary

WIDTH = 100
LONGEST_NAME = 30


@dataclass(frozen=True)
class Panel:
    title: str
    names: Sequence[Any]
    columns: Mapping[str, Sequence[str]]
    in_full: Mapping[str, str] = field(default_factory=dict)
    """What a heading is called where it does not stand under the title."""

    def without_blanks(self) -> "Panel":
        kept = {heading: cells for heading, cells in self.columns.items() if set(cells) != {"-"}}
        return replace(self, columns=kept)

    def as_text(self) -> str:
        names = _shortened(self.names)
        name_width = max(map(len, [self.title, *names]))
        start = [name.ljust(name_width) for name in (self.title, *names)]
        blocks = [start]
        for heading, cells in zip(_shortened(self.columns), self.columns.values(), strict=True):
            column = [heading, *cells]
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


def _shortened(names: Iterable[Any]) -> list[str]:
    """Long names lose their middle, unless that is where they differ."""
    texts = [one_line(name) for name in names]
    alike: dict[str, list[str]] = {}
    for text in texts:
        short = text if len(text) <= LONGEST_NAME else f"{text[:18]}…{text[-11:]}"
        alike.setdefault(short, []).append(text)
    short_of: dict[str, str] = {}
    for short, group in alike.items():
        same = sum(takewhile(bool, (len(set(x)) == 1 for x in zip(*group, strict=False))))
        start = max(group[0].rfind(" ", 0, same) + 1, same - 12)
        middles = [f"{x[:8]}…{x[start : start + 20]}…" if start > 8 else x for x in group]
        is_distinct = len(set(middles)) == len(group)
        short_of |= zip(
            group, [short] if len(group) == 1 else middles if is_distinct else group, strict=True
        )
    return [short_of[text] for text in texts]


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


def filled(table: pd.DataFrame, criteria: Sequence[Criterion]) -> list[Criterion]:
    return [criterion for criterion in criteria if table[criterion.column].count()]


def directions(criteria: Sequence[Criterion]) -> str:
    lower, higher = (", ".join(c.label for c in criteria if c.nats * s > 0) for s in (1, -1))
    if not lower:
        return f"Higher is better for {higher}." if higher else ""
    return f"Lower is better for {lower}" + (f"; higher for {higher}." if higher else ".")


def numbers(values: Any, digits: int = 2) -> list[str]:
    return [
        "-" if np.isnan(value) else f"{round(value, digits) + 0.0:.{digits}f}" for value in values
    ]


def marked(cells: Sequence[str], unsound: Any) -> list[str]:
    """`unsound` is one flag for each cell, or for all."""
    marks = np.broadcast_to(unsound, len(cells))
    blank = " " * int(marks.any())
    return [x + ("*" if mark else blank) for x, mark in zip(cells, marks, strict=True)]


def grouped_notes(notes: Mapping[Any, Sequence[str]]) -> list[str]:
    """Each note once, after the names that it applies to."""
    owners: dict[str, list[str]] = {}
    for name, own in zip(_shortened(notes), notes.values(), strict=True):
        for note in own:
            owners.setdefault(note, []).append(name)
    return [
        f"- {', '.join(names[:6])}{f' and {len(names) - 6} more' * (len(names) > 6)}: {note}"
        for note, names in owners.items()
    ]


def comparison_report(table: pd.DataFrame) -> Report:
    attrs, names = table.attrs, list(table.index)
    criteria, ranked_by = filled(table, shown(attrs["criteria"])), CRITERIA[attrs["rank_by"]]
    values = {"rank": numbers(table["rank"], 0), "k": numbers(table["k"], 0)}
    values["log lik"] = numbers(table["log_lik"])
    values["complexity"] = numbers(table["complexity"])
    for c in criteria:
        values[c.heading or c.label] = marked(numbers(table[c.column]), unsound_in(table, c))
    weights = {c.label: numbers(table[c.relative_columns[-1]]) for c in criteria}
    for column in (column for criterion in criteria for column in criterion.relative[:-1]):
        weights[column.replace("_", " ")] = numbers(table[column])
    if (table["lower_bound_n"] >= 1).any():
        weights["lower-bound N"] = [
            "-" if np.isnan(n) else f"{max(n, 1):.4g}" for n in table["lower_bound_n"]
        ]
    errors = [
        f"{c.label} {table[c.error].max():.3f}"
        for c in criteria
        if c.error and table[c.error].count()
    ]
    ranking = f"Ranked by {ranked_by.label}."
    if table["rank"].isna().all():
        sound = table.loc[~unsound_in(table, ranked_by), ranked_by.column]
        ranking = f"Not ranked, since {'only one' if sound.count() else 'no'} value is sound."
    report: Report = [f"{ranking} {directions(criteria)}"]
    in_full = {c.label: f"{c.label} weight" for c in criteria}
    panels = [Panel("model", names, values), Panel("weights", names, weights, in_full)]
    report += [panel for panel in map(Panel.without_blanks, panels[: len(names)]) if panel.columns]
    if table["fraction"].count():
        report.append(
            f"The fractional code sets aside b = {table['fraction'].max():.3g} of the data."
        )
    if errors:
        report.append(f"Largest Monte Carlo errors: {', '.join(errors)}.")
    for source, how in (("direct", "directly"), ("NUTS", "by PyMC's sampler")):
        if drawn := _shortened(name for name in names if attrs["sources"].get(name) == source):
            whose = "" if len(drawn) == len(names) else f" of {', '.join(drawn)}"
            report.append(f"Posteriors{whose} were drawn {how}.")
    if table["unsound"].any():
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


class ReportedFrame(Reported, Exported):
    """A DataFrame that prints as a report. Whatever is derived from it is a plain DataFrame."""

    def summary(self) -> Summary:
        """The printed columns by model, as rounded text. A ``*`` marks an unsound value.

        Examples
        --------
        >>> table.summary().to_latex("models.tex", caption="Description lengths")
        """
        panels = [part for part in self.report() if isinstance(part, Panel)]
        if not panels:
            return Summary()
        columns = {
            panel.in_full.get(heading, heading): [cell.strip() for cell in cells]
            for panel in panels
            for heading, cells in panel.columns.items()
        }
        return Summary(columns, pd.Index(panels[0].names, name="model", tupleize_cols=False))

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

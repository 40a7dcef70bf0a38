"""The one scorer, under every table. A cell that fails is left empty, with its reason."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pymc_mdl.comparison.inputs import naming
from pymc_mdl.comparison.registry import CRITERIA, Criterion
from pymc_mdl.core.errors import ArgumentError, MDLError, TraceMismatchError
from pymc_mdl.core.estimate import Estimate
from pymc_mdl.core.progress import progress
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.criteria.fit import estimate_fit


def in_words(cause: Exception | str) -> str:
    known = isinstance(cause, MDLError | str)
    return str(cause) if known else f"{type(cause).__name__}: {str(cause)[:300]}"


@dataclass
class Scores:
    """One model's results."""

    estimates: dict[str, Estimate] = field(default_factory=dict)
    """By criterion: its value or, if it is a penalty, that."""
    fit: Estimate = field(default_factory=lambda: Estimate(math.nan))
    """The log likelihood, with `k` as a part."""
    doubted: set[str] = field(default_factory=set)
    """Criteria whose value is shown but gets no weight."""
    refused: set[str] = field(default_factory=set)
    """Criteria that the model cannot have, whether or not they were asked for."""
    notes: list[str] = field(default_factory=list)
    failures: dict[str, list[str]] = field(default_factory=dict)

    def note(self, *notes: str) -> None:
        self.notes += [note for note in dict.fromkeys(notes) if note not in self.notes]

    @contextmanager
    def attempt(self, *criteria: Criterion) -> Iterator[None]:
        try:
            yield
        except (ArgumentError, TraceMismatchError):
            raise
        except Exception as error:
            # A model can make PyTensor or NumPy raise anything, and the rest of the table stands.
            self.fail(in_words(error), *criteria)

    def fail(self, reason: str, *criteria: Criterion) -> None:
        self.failures.setdefault(reason, []).extend(criterion.label for criterion in criteria)
        self.refused.update(criterion.name for criterion in criteria)

    @property
    def failed(self) -> set[str]:
        """The criteria whose computation failed a check."""
        fit = self.fit.sound
        return {
            c
            for c, e in self.estimates.items()
            if not e.sound or (CRITERIA[c].is_penalty and not fit)
        }

    def value(self, criterion: Criterion) -> float:
        own = self.estimates[criterion.name].value
        return criterion.penalised(self.fit.value, own) if criterion.is_penalty else own

    def cells(self) -> dict[str, float]:
        """Only a note keeps a value that failed a check, so that no export shows it clean."""
        cells = {"log_lik": self.fit.value if self.fit.sound else math.nan, **self.fit.parts}
        for name in self.estimates.keys() - self.failed:
            criterion, own = CRITERIA[name], self.estimates[name]
            columns = [criterion.column, criterion.error, criterion.complexity]
            values = zip(columns, [self.value(criterion), own.se, own.value], strict=True)
            cells |= {column: value for column, value in values if column} | dict(own.parts)
        return cells

    @property
    def all_notes(self) -> list[str]:
        empty = [f"No {', '.join(c)}: {why}" for why, c in self.failures.items()]
        quoted = [
            f"{c.label} came out as {self.value(c):.2f}, but failed a check."
            for c in CRITERIA.values()
            if c.name in self.failed and math.isfinite(self.value(c))
        ]
        return empty + self.notes + quoted


def score(
    contest: Contest, criteria: Sequence[Criterion], named: Collection[str], with_fit: bool = True
) -> dict[str, Scores]:
    """A value that is known beforehand to be unsound is computed only if the user `named` it."""
    scores = {entrant.name: Scores() for entrant in contest.entrants}
    penalties = [criterion for criterion in criteria if criterion.is_penalty]
    # A trace that does not belong is refused before any time goes into the rest.
    for entrant in contest.entrants if any(c.needs_posterior for c in criteria) else ():
        if contest.traces.get(entrant.name) is not None:
            with naming(entrant.name), Scores().attempt():
                contest.posterior(entrant)
    for entrant in contest.entrants:
        own = scores[entrant.name]
        if with_fit and penalties:
            with own.attempt(*penalties), _progress(contest, entrant, "fit"):
                fit = estimate_fit(contest.analysis(entrant))
                k = math.nan if fit.k is None else fit.k
                own.fit = Estimate(fit.log_likelihood, 0, fit.sound, fit.notes, {"k": k})
                own.note(*fit.notes)
        for criterion in (c for c in criteria if c.name not in own.refused):
            add_score(own, criterion, entrant, contest, criterion.name in named)
    return scores


def add_score(
    own: Scores, criterion: Criterion, entrant: Entrant, contest: Contest, is_named: bool
) -> None:
    with naming(entrant.name), own.attempt(criterion):
        doubt = criterion.doubt and criterion.function(criterion.doubt)(entrant, contest)
        if doubt and not is_named:
            return own.fail(doubt, criterion)
        with _progress(contest, entrant, criterion.label, criterion.is_length):
            found = criterion.function(criterion.home)(entrant, contest)
        own.estimates[criterion.name] = found
        own.note(*found.notes, *[doubt] if doubt else ())
        own.doubted.update([criterion.name] if doubt else ())


def note_refusals(scores: Scores, entrant: Entrant, contest: Contest) -> None:
    """Find the criteria that no note should advise, among those that were not asked for."""
    for criterion in CRITERIA.values():
        if criterion.doubt and criterion.name not in {*scores.estimates, *scores.refused}:
            trial = Scores()
            with trial.attempt(criterion):
                criterion.function(criterion.doubt)(entrant, contest)
            scores.refused |= trial.refused


def _progress(contest: Contest, entrant: Entrant, step: str, shown: bool = True) -> Any:
    return progress(f"{entrant.name}: {step}", None, shown and contest.effort.progressbar)

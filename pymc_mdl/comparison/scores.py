"""Computes one model's cells. A cell that fails is left empty, with its reason."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pymc_mdl.comparison.inputs import Entrant, Settings, naming
from pymc_mdl.core.errors import ArgumentError, MDLError, TraceMismatchError
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import child_seed
from pymc_mdl.criteria import nml, volume
from pymc_mdl.criteria.description_length import DescriptionLength
from pymc_mdl.criteria.elpd_comparison import compare_elpd
from pymc_mdl.criteria.evidence import estimate_evidence
from pymc_mdl.criteria.fia import estimate_fia
from pymc_mdl.criteria.fit import Fit, estimate_fit
from pymc_mdl.criteria.geometry.analysis import Analysis
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.criteria.same_data import Orders
from pymc_mdl.criteria.trace import Posterior, posterior_for

NML_WORK = 2e8
"""A table waits about a minute for one model's NML; `nml` alone allows ten times that."""
LABELS = {
    "fia": "FIA",
    "nml": "NML",
    "evidence": "evidence",
    "loo": "LOO",
    "aic": "AIC",
    "bic": "BIC",
}


def in_words(cause: Exception | str) -> str:
    known = isinstance(cause, MDLError | str)
    return str(cause) if known else f"{type(cause).__name__}: {str(cause)[:300]}"


@dataclass
class Scores:
    cells: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unsound: set[str] = field(default_factory=set)
    """Criteria whose value is shown but gets no weight."""
    unreliable: set[str] = field(default_factory=set)
    """Those among them whose very computation failed a check, which a table leaves empty."""
    refused: set[str] = field(default_factory=set)
    """Criteria that the model cannot have, whether or not they were asked for."""
    fit: Fit | None = None
    fia: DescriptionLength | None = None
    failures: dict[str, list[str]] = field(default_factory=dict)

    def note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def doubt(self, *criteria: str, unreliable: bool = False) -> None:
        self.unsound.update(criteria)
        self.unreliable.update(criteria if unreliable else ())

    @contextmanager
    def attempt(self, *criteria: str) -> Iterator[None]:
        try:
            yield
        except (ArgumentError, TraceMismatchError):
            raise
        except Exception as error:
            self.fail(error, *criteria)

    def fail(self, cause: Exception | str, *criteria: str) -> None:
        # A model can make PyTensor or NumPy raise anything, and the rest of the table stands.
        self.failures.setdefault(in_words(cause), []).extend(LABELS[c] for c in criteria)
        self.refused.update(criteria)

    @property
    def all_notes(self) -> list[str]:
        empty = [f"No {', '.join(dict.fromkeys(c))}: {why}" for why, c in self.failures.items()]
        return empty + self.notes


def score_description_length(
    scores: Scores, entrant: Entrant, analyse: Callable[[], Analysis], settings: Settings
) -> None:
    """The fit, FIA and NML."""
    name = entrant.name
    wanted = [criterion for criterion in ("fia", "nml") if criterion in settings.criteria]
    with (
        scores.attempt(*wanted, "aic", "bic"),
        progress(f"{name}: fit", None, settings.progressbar),
    ):
        analysis = analyse()
        scores.fit = fit = estimate_fit(analysis)
        scores.cells["log_lik"] = fit.log_likelihood
        scores.note(*fit.notes)
        if not fit.sound:
            scores.doubt("aic", "bic", unreliable=True)
        if fit.k is None:
            scores.fail("A Potential does not show the number of parameters.", "aic", "bic")
        else:
            scores.cells["k"] = fit.k
    for criterion in wanted if scores.fit is not None else ():
        with (
            scores.attempt(criterion),
            progress(f"{name}: {LABELS[criterion]}", None, settings.progressbar),
        ):
            _add_length(scores, criterion, entrant, analysis, settings)
    if scores.fia is not None and "nml" not in wanted:
        try:
            nml.check_summable(analysis.structure, entrant.is_fixed)
        except MDLError:
            scores.refused.add("nml")


def _add_length(
    scores: Scores, criterion: str, entrant: Entrant, analysis: Analysis, settings: Settings
) -> None:
    if criterion == "fia":
        result = estimate_fia(analysis, settings.tol or volume.DEFAULT_TOL, settings.cores)
        scores.fia, scores.cells["complexity"] = result, result.complexity
    else:
        result = nml.estimate_nml(
            analysis, entrant.is_fixed, settings.tol or nml.DEFAULT_TOL, settings.cores, NML_WORK
        )
        scores.cells["nml_complexity"] = result.complexity
    scores.cells |= {criterion: result.value, f"{criterion}_se": result.se}
    # FIA has already described the region that the two share.
    repeated = result.region.notes if criterion == "nml" and scores.fia is not None else ()
    scores.note(*(note for note in result.notes if note not in repeated))
    if not result.sound or result.region.cut:
        scores.doubt(criterion, unreliable=not result.sound)
    else:
        doubt_open_ranges(scores, criterion, analysis.structure)


def doubt_open_ranges(scores: Scores, criterion: str, structure: Structure) -> None:
    if structure.k and not structure.user_bounded and not structure.has_finite_outcomes:
        scores.doubt(criterion)
        scores.note(
            "With continuous or unbounded data the complexity depends strongly on the parameters' "
            "ranges; pass bounds= to choose them."
        )


def score_posteriors(
    scores: Mapping[str, Scores],
    entrants: Sequence[Entrant],
    traces: Mapping[str, Any],
    orders: Orders,
    settings: Settings,
    loo_unit: str,
) -> tuple[str | None, pd.DataFrame | None, tuple[str, ...]]:
    """Evidence and LOO. Returns LOO's unit, ArviZ's comparison and the notes for the table."""
    wanted = [criterion for criterion in ("evidence", "loo") if criterion in settings.criteria]
    posteriors: dict[str, Posterior] = {}
    # A trace that does not belong is refused before any time goes into sampling.
    for entrant in sorted(entrants, key=lambda entrant: traces.get(entrant.name) is None):
        with naming(entrant.name), scores[entrant.name].attempt(*wanted):
            posteriors[entrant.name] = posterior_for(
                entrant.description,
                traces.get(entrant.name),
                seed=child_seed(entrant.seed, "posterior"),
                progressbar=settings.progressbar,
                cores=settings.cores,
            )
    sampled = [entrant for entrant in entrants if entrant.name in posteriors]
    for entrant in sampled if "evidence" in wanted else ():
        own = scores[entrant.name]
        with own.attempt("evidence"):
            evidence = estimate_evidence(
                entrant.description,
                posteriors[entrant.name],
                seed=child_seed(entrant.seed, "evidence"),
                progressbar=settings.progressbar,
            )
            own.cells |= {"log_evidence": evidence.value, "evidence_se": evidence.se}
            own.note(*evidence.notes)
            if not evidence.sound:
                own.doubt("evidence", unreliable=True)
    if "loo" not in wanted:
        return None, None, ()
    entries = {e.name: (e.description, posteriors[e.name]) for e in sampled}
    with progress("LOO", None, settings.progressbar):
        elpd = compare_elpd(entries, loo_unit, orders)
    for name, reason in elpd.failed.items():
        scores[name].fail(reason, "loo")
    for name, result in elpd.results.items():
        total = float(result.points.counts @ result.elpd)
        scores[name].cells |= {"elpd_loo": total, "elpd_mcse": result.error}
        scores[name].note(*result.problems)
        if result.problems:
            scores[name].doubt("loo", unreliable=True)
    for name, row in [] if elpd.frame is None else elpd.frame.iterrows():
        scores[name].cells |= {
            "elpd_se": row["se"],
            "p_loo": row["p"],
            "elpd_diff": row["elpd_diff"],
            "dse": row["dse"],
            "loo_weight": row["weight"],
        }
    return elpd.unit, elpd.frame, elpd.notes

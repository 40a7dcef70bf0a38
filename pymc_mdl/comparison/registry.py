"""Every criterion that a table can hold. A new one is a module in `criteria` and an entry here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Criterion:
    name: str
    label: str
    home: str
    """Its function of (entrant, contest), within `criteria`. It loads on first use."""
    column: str
    nats: float = 1.0
    """What turns its value into a loss in nats."""
    heading: str | None = None
    """Over its values, if that is not its label."""
    error: str | None = None
    """The column of its Monte Carlo error."""
    is_penalty: bool = False
    """Whether `home` gives what the design adds to the misfit, and not the value itself."""
    complexity: str | None = None
    """The column of that penalty."""
    parts: tuple[str, ...] = ()
    """The further columns that `home` fills."""
    relative: tuple[str, ...] = ()
    """Those among them that stand in for the usual difference and weight."""
    doubt: str | None = None
    """A function like `home` that says beforehand why the value would be unsound, if it would."""
    always: bool = False
    """Whether every table has it."""
    is_length: bool = False
    """Whether it is a description length, and so blind to the shape of the priors."""
    needs_posterior: bool = False

    def function(self, path: str) -> Callable[..., Any]:
        module, name = path.rsplit(".", 1)
        return getattr(import_module(f"pymc_mdl.criteria.{module}"), name)

    @property
    def own_columns(self) -> list[str]:
        """The columns that do not depend on the other models."""
        own = [self.complexity, self.column, self.error, *self.parts]
        return [column for column in own if column and column not in self.relative]

    @property
    def relative_columns(self) -> tuple[str, ...]:
        """The difference first and the weight last."""
        return self.relative or (f"{self.name}_diff", f"{self.name}_weight")

    def penalised(self, log_likelihood: Any, penalty: float) -> Any:
        return (penalty - log_likelihood) / self.nats

    def losses(self, table: Any) -> Any:
        return table[self.column] * self.nats

    def errors(self, table: Any) -> np.ndarray:
        none = np.zeros(len(table[self.column]))
        return np.nan_to_num(np.asarray(table.get(self.error, none), float))


_LOO_RELATIVE = ("elpd_diff", "dse", "loo_weight")
_ALL = (
    Criterion(
        "fia",
        "FIA",
        "fia.penalty",
        "fia",
        error="fia_se",
        is_penalty=True,
        complexity="complexity",
        doubt="fia.doubt",
        is_length=True,
    ),
    Criterion(
        "nml",
        "NML",
        "nml.length.penalty",
        "nml",
        error="nml_se",
        is_penalty=True,
        complexity="nml_complexity",
        doubt="nml.length.doubt",
        is_length=True,
    ),
    Criterion(
        "fractional",
        "fractional",
        "fractional.score",
        "fractional",
        error="fractional_se",
        parts=("fraction",),
        doubt="fractional.check_units",
        is_length=True,
    ),
    Criterion(
        "evidence",
        "evidence",
        "evidence.score",
        "log_evidence",
        nats=-1,
        heading="log evidence",
        error="evidence_se",
        needs_posterior=True,
    ),
    Criterion(
        "loo",
        "LOO",
        "loo.comparison.score",
        "elpd_loo",
        nats=-1,
        heading="elpd LOO",
        error="elpd_mcse",
        parts=("elpd_se", "p_loo", *_LOO_RELATIVE),
        relative=_LOO_RELATIVE,
        needs_posterior=True,
    ),
    Criterion("aic", "AIC", "fit.aic_penalty", "aic", nats=0.5, is_penalty=True, always=True),
    Criterion("bic", "BIC", "fit.bic_penalty", "bic", nats=0.5, is_penalty=True, always=True),
)
CRITERIA = {criterion.name: criterion for criterion in _ALL}
"""In the order of a table's columns."""
FALLBACK = "fractional"
"""It joins the default criteria when no other description length is sound for every model."""
DEFAULT = tuple(name for name, c in CRITERIA.items() if not c.always and name != FALLBACK)
PREFERRED = tuple(dict.fromkeys(["nml", *(c.name for c in _ALL if not c.always), "bic", "aic"]))
"""The order in which ``rank_by="auto"`` tries them."""


def shown(names: Collection[str]) -> list[Criterion]:
    return [criterion for criterion in _ALL if criterion.name in names or criterion.always]

"""The result of fitting a family of models at many sizes."""

import html
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_mdl.comparison.registry import CRITERIA
from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.core.penalties import aic, bic
from pymc_mdl.curves.concavity import Concavity, measure_concavity
from pymc_mdl.curves.priors import Priors

if TYPE_CHECKING:
    import pymc as pm

WORDS = ["unsound", "notes"]
# Criteria whose column has another name. These are also the ones for which higher is better.
RISING_COLUMNS = {name: c.column for name, c in CRITERIA.items() if c.nats < 0}


@dataclass(frozen=True, eq=False)
class Curve:
    """Fit and score against model size.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each fitted size: the parameter count ``k``, ``log_lik`` and the criteria.
    best : int
        The size that ``criterion`` prefers. A tie goes to the smaller size.
    criterion : str
        The criterion that chose ``best``.
    fits : dict
        The fit at each size.
    concavity : Concavity
        The gains, and where they fail to diminish.
    visited : tuple of int
        The sizes that were fitted, in the order of the search.
    proven : bool
        Whether ``best`` is certainly the best of the sizes asked for. That needs exact fits.
    diagnostics : dict
        The ``search``, the ``sizes`` asked for, and ``notes`` that qualify the result.
    """

    table: pd.DataFrame
    best: int
    criterion: str
    fits: dict[int, Any]
    concavity: Concavity
    visited: tuple[int, ...]
    proven: bool
    diagnostics: dict[str, Any]

    @property
    def score(self) -> pd.Series:
        """The column of the table that chose ``best``."""
        return self.table[RISING_COLUMNS.get(self.criterion, self.criterion)]

    @property
    def direction(self) -> str:
        """Which way the score is better."""
        return f"{'higher' if self.criterion in RISING_COLUMNS else 'lower'} is better"

    def to_model(self, size: int | None = None, priors: Priors | None = None) -> "pm.Model":
        """The PyMC model of one fitted size, ready for ``compare``.

        Parameters
        ----------
        size : int, optional
            The default is the best size.
        priors : dict, optional
            Replaces default priors. Each value is called as ``prior(name, dims)`` inside the
            model and returns the variable. The fit's own ``to_model`` lists the names.

        Examples
        --------
        >>> model = curve.to_model(2, {"sigma": lambda name, dims: pm.Exponential(name, 1)})
        """
        size = self.best if size is None else size
        if not np.isscalar(size) or size not in self.fits:
            raise ArgumentError(f"size={size!r} was not fitted. Use one of {list(self.fits)}.")
        return self.fits[size].to_model(priors)

    def __repr__(self) -> str:
        table = self.table.drop(columns=WORDS, errors="ignore")
        lines = [textwrap.fill(line, 100) for line in self._summary()]
        return "\n".join([table.to_string(float_format=_shown, line_width=100), *lines])

    def _repr_html_(self) -> str:
        table = self.table.drop(columns=WORDS, errors="ignore").to_html(float_format=_shown)
        return table + "".join(f"<p>{html.escape(line)}</p>" for line in self._summary())

    def _summary(self) -> list[str]:
        return [
            f"Best size by {self.criterion} ({self.direction}): {self.best}, "
            f"{'proven' if self.proven else 'not proven'}. "
            f"Fitted {len(self.visited)} of {len(self.diagnostics['sizes'])} sizes.",
            repr(self.concavity),
            *self.diagnostics["notes"],
        ]


def _shown(value: float) -> str:
    return f"{value:.2f}" if value == 0 or 1 <= abs(value) < 1e12 else f"{value:.3g}"


def likelihood_scores(log_lik: float, k: int, n: int) -> dict[str, float]:
    """The columns that every family has."""
    return {"k": k, "log_lik": log_lik, "aic": aic(log_lik, k), "bic": bic(log_lik, k, n)}


def loss_of(row: Any, criterion: str) -> Any:
    """The criterion from a row or a table, with the sign that makes lower better."""
    return -row[RISING_COLUMNS[criterion]] if criterion in RISING_COLUMNS else row[criterion]


def assemble(
    rows: Mapping[int, Mapping[str, Any]],
    fits: Mapping[int, Any],
    *,
    criterion: str,
    search: str,
    sizes: list[int],
    proven: bool,
    notes: list[str],
    larger_exists: bool = True,
    best: int | None = None,
) -> Curve:
    """Make the Curve from the rows, which are in the order of the search."""
    table = pd.DataFrame.from_dict(dict(rows), orient="index").sort_index().rename_axis("size")
    loss = loss_of(table, criterion)
    best = int(loss.idxmin()) if best is None else best
    if "rss" in table:
        measure, fit = "rss", -table["rss"]
    elif table["log_lik"].notna().sum() >= loss.notna().sum():
        measure, fit = "log_lik", table["log_lik"]
    else:
        measure, fit = RISING_COLUMNS.get(criterion, criterion), -loss
    if larger_exists and best == table.index[-1] > sizes[0]:
        notes = [*notes, "The best size is the largest fitted: a larger one may be better."]
    return Curve(
        table=table,
        best=best,
        criterion=criterion,
        fits={size: fits[size] for size in sorted(rows)},
        concavity=measure_concavity(measure, fit, loss),
        visited=tuple(rows),
        proven=proven,
        diagnostics={"search": search, "sizes": tuple(sizes), "notes": tuple(notes)},
    )

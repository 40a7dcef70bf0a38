"""Refuses a table's margin, which would be taken for one more participant, stimulus or level."""

import re
from collections.abc import Sequence

import numpy as np

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.labels import as_label, quote

MOST_CHANCE = 5e-4
"""A row without a telling label is a total only if a coincidence is less likely than this."""

_WORDS = r"\W*((grand|col|column|row|group)[\W_]*)?({})s?\W*"
_TOTAL = re.compile(_WORDS.format("total|sum|summe|gesamt|Σ"), re.IGNORECASE)
_SUMMARY = re.compile(_WORDS.format("all|overall|pooled|mean|average|avg|margin"), re.IGNORECASE)


def check_no_margin(what: str, unit: str, labels: Sequence[object], rows: np.ndarray) -> None:
    """Refuse a row that is called a total, or is called a summary such as "All" and is one.

    Only a level or a stimulus can really be called "all" or "mean", so for a participant the
    label is enough.
    """
    for position, label in enumerate(map(as_label, labels) if len(labels) > 1 else ()):
        if _TOTAL.fullmatch(label) or (
            _SUMMARY.fullmatch(label) and (unit == "participant" or _summarises(rows, position))
        ):
            raise DataError(
                f"{quote(label)} in {what} is labelled as a total or mean of the others, and "
                f"would count as one more {unit}. Drop it, or rename it if it is a real {unit}."
            )


def check_no_total(what: str, unit: str, labels: Sequence[object], rows: np.ndarray) -> None:
    """Refuse a margin by its label, or a row that is the sum of the others beyond chance."""
    check_no_margin(what, unit, labels, rows)
    rows = np.nan_to_num(rows.reshape(len(rows), -1))
    others = rows.any(1).sum() - 1
    is_sum = np.isclose(2 * rows, rows.sum(0), rtol=1e-12, atol=0).all(1)
    for position in np.flatnonzero(is_sum).tolist() if others > 1 else ():
        # Two Poisson counts of mean s agree with probability near 1 / sqrt(1 + 4πs). A real row
        # as large as many others together is rarer still.
        log_chance = -np.log1p(4 * np.pi * abs(rows[position])).sum() / 2
        if log_chance - (others - 2) * np.log(10) < np.log(MOST_CHANCE):
            raise DataError(
                f"{quote(labels[position])} in {what} is the sum of the other {len(rows) - 1}: a "
                f"total, which would count as one more {unit}. Drop it, or analyse it by itself."
            )


def _summarises(rows: np.ndarray, position: int) -> bool:
    others, row = np.delete(rows, position, 0), rows[position]
    # The last row and column of a table of means are often rounded.
    return np.allclose(row, np.nansum(others, 0)) or np.allclose(row, others.mean(0), 0, 0.5)

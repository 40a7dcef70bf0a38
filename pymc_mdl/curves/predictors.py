"""Reads a regression's predictors, and codes the categorical ones."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.core.labels import listing
from pymc_mdl.curves.columns import MAX_CELLS, as_frame, column_labels, read_columns

_LIKE_A_NUMBER = r"\W*\d"
_NOT_NUMBERS = "Correct it, drop it, or mark it as categorical with astype('category')."


@dataclass(frozen=True)
class Predictors:
    frame: pd.DataFrame
    """One column a coefficient."""
    columns: dict[Hashable, list[int]]
    """The columns of `frame` that each predictor has."""

    def names(self, kept: list[int]) -> tuple[Hashable, ...]:
        return tuple(name for name, own in self.columns.items() if own[0] in kept)

    def split(self, always: Any) -> tuple[list[int], list[list[int]]]:
        """The columns that are always in, and those of each other predictor."""
        is_one = isinstance(always, str) or not isinstance(always, Iterable)
        is_one |= isinstance(always, tuple) and always in list(self.columns)
        names = [] if always is None else [always] if is_one else list(always)
        for name in names:
            if not isinstance(name, Hashable) or isinstance(name, bool) or name not in self.columns:
                raise ArgumentError(
                    f"always names {name!r}, but X has {listing(self.columns)}. Pass some of those."
                )
        fixed = [j for name, own in self.columns.items() if name in names for j in own]
        return fixed, [own for name, own in self.columns.items() if name not in names]


def read_predictors(X: Any) -> Predictors:
    given = as_frame(X, "X")
    column_labels(given, "X")
    coded: list[tuple[Hashable, Any]] = []
    columns = {}
    for name, column in given.items():
        own = _indicators(name, column) if _is_categorical(column) else [(name, column.array)]
        columns[name] = list(range(len(coded), len(coded) + len(own)))
        coded += own
    labels = pd.Index([label for label, _ in coded], tupleize_cols=False)
    frame = pd.DataFrame(dict(enumerate(values for _, values in coded))).set_axis(labels, axis=1)
    return Predictors(
        pd.DataFrame(read_columns(frame, "X", _NOT_NUMBERS)[0], None, labels), columns
    )


def _is_categorical(column: pd.Series) -> bool:
    """Numbers with a typing error, a unit or a decimal comma must not pass for categories."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    is_text = pd.api.types.infer_dtype(column) == "string"
    return is_text and not column.dropna().str.match(_LIKE_A_NUMBER).any()


def _indicators(name: Hashable, column: pd.Series) -> list[tuple[Hashable, Any]]:
    """One for each level but the first."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        column = column.str.strip().replace("", None)
    codes, levels = pd.factorize(column, sort=True)
    where = f"Column {name!r} of X"
    if (codes < 0).any():
        raise DataError(
            f"{where} has missing values, the first at position {codes.argmin()}. Remove or fill "
            "those rows."
        )
    if len(levels) in (1, len(codes)):
        fault = "is constant" if len(levels) == 1 else "has another level in every row"
        raise DataError(f"{where} {fault}, so it predicts nothing. Drop it.")
    if len(levels) * len(codes) > MAX_CELLS:
        raise TooLargeError(f"{where} has {len(levels):,} levels. Merge some, or drop it.")
    return [(f"{name}[{level}]", np.equal(codes, i)) for i, level in enumerate(levels) if i]

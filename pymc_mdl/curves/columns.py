"""Reads tables of numbers, and names the column that is at fault."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.labelled import Labelled
from pymc_mdl.core.labels import Axis

# A column is a combination of others when they leave less than this fraction of its spread.
COLLINEAR = 1e-7
# The most numbers that lags or categories may be expanded to.
MAX_CELLS = 10**9


def column_labels(frame: pd.DataFrame, name: str) -> list[Hashable]:
    if frame.empty:
        raise DataError(f"{name} is empty: it has shape {frame.shape}. Pass rows of numbers.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise DataError(f"{name} has duplicate columns named {repeated!r}. Drop or rename one.")
    return frame.columns.tolist()


def read_columns(
    values: Any, name: str, remedy: str = "Drop it or encode it as numbers."
) -> tuple[np.ndarray, list[Hashable]]:
    """A finite float matrix with one row for each point, and its column labels."""
    frame = as_frame(values, name)
    labels = column_labels(frame, name)
    matrix = np.empty(frame.shape)
    for j, (label, column) in enumerate(frame.items()):
        where = name if len(labels) == 1 else f"Column {label!r} of {name}"
        try:
            if column.dtype.kind in "cmM":
                raise TypeError(f"it holds {column.dtype}")
            matrix[:, j] = pd.to_numeric(column).to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise DataError(f"{where} is not real numbers ({error}). {remedy}") from error
        if (bad := ~np.isfinite(matrix[:, j])).any():
            raise DataError(
                f"{where} has NaN or infinite values in {bad.sum()} of its rows, the first at "
                f"position {bad.argmax()}. Remove or fill those rows."
            )
    return matrix, labels


def read_one_column(values: Any, name: str) -> np.ndarray:
    matrix, labels = read_columns(values, name)
    if len(labels) > 1:
        raise DataError(f"{name} has {len(labels)} columns. Pass a single one.")
    return matrix[:, 0]


def as_frame(values: Any, name: str) -> pd.DataFrame:
    """A dict holds columns, and a list holds rows. Both are matched by any labels."""
    try:
        if hasattr(values, "to_pandas"):
            values = values.to_pandas()
        if isinstance(values, Mapping) and all(map(np.isscalar, values.values())):
            values = pd.Series(values)
        if isinstance(values, pd.DataFrame | pd.Series | Mapping):
            return pd.DataFrame(values)
        if isinstance(values, list | tuple):
            rows = Labelled.read(name, values)
            if rows.has_labels:
                return pd.DataFrame(rows.values, columns=rows.axes[-1].labels)
        return pd.DataFrame(values if np.ma.isMaskedArray(values) else np.asarray(values))
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{name} is not a table with one row for each point ({error}). "
            "Pass a DataFrame or an array of one or two dimensions."
        ) from error


def row_labels(values: Any, name: str) -> Axis:
    """The labels of the rows, which an array does not have."""
    if isinstance(values, xr.DataArray):
        return Labelled.read(name, values).axes[0]
    if isinstance(values, Mapping):
        has_labels = any(
            np.isscalar(x) or Labelled.read(name, x).has_labels for x in values.values()
        )
    else:
        has_labels = isinstance(values, pd.Series | pd.DataFrame)
    return Axis(labels=as_frame(values, name).index if has_labels else None)


def standardise(matrix: np.ndarray, labels: list[Hashable], name: str) -> np.ndarray:
    """Columns of mean 0 and variance 1. Refuses constant columns."""
    for label, column in zip(labels, matrix.T, strict=True):
        where = name if len(labels) == 1 else f"Column {label!r} of {name}"
        magnitude = np.abs(column).max()
        if magnitude and not 1e-130 < magnitude < 1e130:
            raise DataError(
                f"{where} is of size {magnitude:.0e}, too extreme to square. Rescale it."
            )
        if np.ptp(column) <= 1e-14 * magnitude:
            raise DataError(f"{where} is constant, so it carries no information. Drop it.")
    centred = matrix - matrix.mean(axis=0)
    centred -= centred.mean(axis=0)
    return centred / centred.std(axis=0)


def check_independent(standard: np.ndarray, labels: list[Hashable], name: str) -> None:
    """Refuse duplicate and collinear columns."""
    factor = np.linalg.qr(standard, mode="r") / np.sqrt(len(standard))
    for j in np.flatnonzero(np.abs(np.diag(factor)) < COLLINEAR):
        weights = np.abs(np.linalg.solve(factor[:j, :j], factor[:j, j]))
        others = [labels[i] for i in np.flatnonzero(weights > 1e-5 * weights.max())]
        raise DataError(
            f"Column {labels[j]!r} of {name} is a duplicate or a linear combination of {others}: "
            "the columns are collinear. Drop one of them."
        )

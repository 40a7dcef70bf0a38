"""One form for whatever may carry labels: pandas, xarray, dicts, and lists of those."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.labels import Axis, Order, listing, to_coords, to_partner

type Matcher = Callable[[str, Axis, Axis], Order]

_XARRAY_NAME = re.compile(r"index|dim_\d+")
_ARVIZ_NAME = re.compile(r".+_dim_\d+")


@dataclass(frozen=True, eq=False)
class Labelled:
    what: str
    """Names the argument in messages."""
    values: np.ndarray
    axes: tuple[Axis, ...]

    @classmethod
    def read(cls, what: str, given: Any, ndim: int = 1) -> "Labelled":
        """A MultiIndex is unstacked if that gives `ndim` axes."""
        if hasattr(given, "to_pandas") and hasattr(given, "columns"):
            given = given.to_pandas()
        if isinstance(given, Mapping) and given:
            if all(isinstance(key, tuple) and len(key) == ndim > 1 for key in given):
                return cls._unstacked(what, pd.Series(given))
            return cls._stacked(what, list(given.values()), Axis(None, list(given), is_keyed=True))
        if isinstance(given, list | tuple) and given and _holds_labels(given):
            return cls._stacked(what, given, Axis())
        if isinstance(given, pd.Series) and given.index.nlevels == ndim > 1:
            return cls._unstacked(what, given)
        if isinstance(given, pd.Series | pd.DataFrame):
            axes = [_axis(x.name, x, is_rows=i == 0) for i, x in enumerate(given.axes)]
            return cls(what, given.to_numpy(), tuple(axes))
        if isinstance(given, xr.DataArray):
            axes = [_axis(dim, given.indexes.get(dim), is_rows=True) for dim in given.dims]
            return cls(what, given.to_numpy(), tuple(axes))
        try:
            values = given if isinstance(given, np.ndarray) else np.ma.array(given, dtype=object)
        except ValueError as error:
            raise _ragged(what) from error
        return cls(what, values, (Axis(),) * values.ndim)

    @classmethod
    def _stacked(cls, what: str, rows: Sequence[Any], axis: Axis) -> "Labelled":
        parts = [cls.read(what, row) for row in rows]
        first = next((part for part in parts if part.has_labels), parts[0])
        arrays = [part.following(first.axes, to_partner).values for part in parts]
        if len({array.shape for array in arrays}) > 1:
            raise _ragged(what)
        return cls(what, np.ma.stack(arrays), (axis, *first.axes))

    @classmethod
    def _unstacked(cls, what: str, series: pd.Series) -> "Labelled":
        index = series.index
        levels = [index.unique(level) for level in range(index.nlevels)]
        cells = pd.MultiIndex.from_product(levels)
        if len(faulty := cells.difference(index).append(index[index.duplicated()])):
            raise DataError(f"{what} lacks or repeats {listing(faulty, 6)}. Give each cell once.")
        values = series.reindex(cells).to_numpy().reshape([len(level) for level in levels])
        return cls(what, values, tuple(Axis(x.name, x, is_keyed=True) for x in levels))

    @property
    def has_labels(self) -> bool:
        return any(axis.labels is not None or axis.name is not None for axis in self.axes)

    def oriented(self, wanted: Sequence[Axis]) -> "Labelled":
        """With each axis where its name or labels put it, or else where NumPy would.

        Axes that it lacks get length one, and those that it has to spare come first.
        """
        if not self.has_labels or not wanted:
            return self
        # Imported late, since it takes longer than most curves do.
        from scipy.optimize import linear_sum_assignment

        spare = len(self.axes) - len(wanted)
        likeness = np.array([[_likeness(own, other) for other in wanted] for own in self.axes])
        for axis, row in zip(self.axes, likeness, strict=True) if spare < 0 else ():
            if row.max() and (row == row.max()).sum() > 1:
                raise DataError(
                    f"The labels of {self.what} ({listing(axis.keys, 6)}) fit several axes. Name "
                    f"its axis after one of {listing(other.name for other in wanted)}."
                )
        moved = np.subtract.outer(np.arange(len(self.axes)) - spare, np.arange(len(wanted)))
        own, places = linear_sum_assignment(likeness - 1e-4 * moved**2, maximize=True)
        order = [i for i in range(len(self.axes)) if i not in own] + list(own[places.argsort()])
        lacking = [place for place in range(len(wanted)) if place not in places]
        axes = [self.axes[i] for i in order]
        for place in lacking:
            axes.insert(place, Axis())
        values = np.expand_dims(self.values.transpose(order), tuple(lacking))
        return replace(self, values=values, axes=tuple(axes))

    def along(self, position: int, wanted: Axis, match: Matcher = to_coords) -> "Labelled":
        """With one axis in the order of `wanted`."""
        axis, axes = self.axes[position], list(self.axes)
        order = match(self.what, axis, wanted)
        if isinstance(order, slice):
            return self
        axes[position] = replace(axis, labels=wanted.labels)
        return replace(self, values=self.values.take(order, position), axes=tuple(axes))

    def following(self, wanted: Sequence[Axis], match: Matcher = to_coords) -> "Labelled":
        """With its last axes, and the entries along them, in the order of `wanted`."""
        table = self.oriented(wanted)
        for position, axis in enumerate(wanted if table.has_labels else (), -len(wanted)):
            table = table.along(position, axis, match)
        return table


def as_floats(values: np.ndarray) -> np.ndarray:
    """With NaN for whatever is masked or missing."""
    if values.dtype != object:
        return np.ma.filled(values.astype(float), np.nan)
    cells = np.ma.filled(values, np.nan)
    return np.where(pd.isna(cells), np.nan, cells).astype(float)


def _ragged(what: str) -> DataError:
    return DataError(f"The entries of {what} differ in shape. Give rows of equal length.")


def _holds_labels(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return any(map(_holds_labels, given))
    return isinstance(given, Mapping | pd.Series | pd.DataFrame | xr.DataArray)


def _axis(name: Any, index: pd.Index | None, is_rows: bool) -> Axis:
    name = None if _XARRAY_NAME.fullmatch(str(name)) else name
    axis = Axis(name, index)
    is_unnamed = name is None or _ARVIZ_NAME.fullmatch(str(name))
    if is_unnamed and index is not None and index.dtype.kind in "iu":
        return replace(axis, may_be_rows=is_rows or axis.counts_from_zero)
    return axis


def _likeness(given: Axis, wanted: Axis) -> float:
    if given.name is not None and given.name == wanted.name:
        return 4
    if given.is_bare or wanted.is_bare:
        return 0
    if given.has_labels_of(wanted):
        return 1
    # Any two numberings are likely to overlap.
    return 0.4 if given.overlaps(wanted) and not given.is_numeric else 0

"""Reads the user's ``bounds=``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.core.labelled import as_floats
from pymc_mdl.model.axes import parameter_values
from pymc_mdl.model.description import FreeVariable, ModelDescription

type Bounds = Mapping[str, tuple[Any, Any]]

FORM = 'Pass bounds={"parameter": (low, high)} with low < high, and None for an open side.'


def checked_bounds(description: ModelDescription, bounds: Bounds | None) -> dict[str, np.ndarray]:
    """Each bounded variable's limits as an array of shape (2, *shape)."""
    if bounds is None:
        return {}
    if not isinstance(bounds, Mapping):
        raise ArgumentError(f"bounds is a {type(bounds).__name__}. {FORM}")
    free = {variable.name: variable for variable in description.free}
    checked = {}
    for name, pair in bounds.items():
        if name not in free:
            raise ArgumentError(
                f"bounds names {name!r}, but the model's free variables are {list(free)}. "
                "Correct the name or leave it out."
            )
        checked[name] = _limits(description, free[name], pair)
        if not (checked[name][0] < checked[name][1]).all():
            raise ArgumentError(f"bounds[{name!r}]={pair!r} is an empty range. {FORM}")
    return checked


def _limits(description: ModelDescription, variable: FreeVariable, pair: Any) -> np.ndarray:
    misfit = ArgumentError(
        f"bounds[{variable.name!r}]={pair!r} is not a pair that fits shape {variable.shape}. {FORM}"
    )
    # Taking these apart would give their keys or their entries' ranges, and not the two sides.
    if isinstance(pair, Mapping | pd.DataFrame) or not np.iterable(pair):
        raise misfit
    if isinstance(pair, xr.DataArray) and pair.dims[0] in variable.dims:
        raise misfit
    sides = [parameter_values(description, variable, "bounds", side).values for side in pair]
    try:
        limits = [
            np.broadcast_to(as_floats(np.where(np.equal(side, None), end, side)), variable.shape)  # type: ignore[call-overload]
            for side, end in zip(sides, (-np.inf, np.inf), strict=True)
        ]
    except (TypeError, ValueError) as error:
        raise misfit from error
    return np.array(limits)

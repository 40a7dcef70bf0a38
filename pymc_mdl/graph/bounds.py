"""Reads the user's ``bounds=``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.graph.description import ModelDescription

type Bounds = Mapping[str, tuple[Any, Any]]


def checked_bounds(description: ModelDescription, bounds: Bounds | None) -> dict[str, np.ndarray]:
    """Each bounded variable's limits as an array of shape (2, *shape)."""
    if bounds is None:
        return {}
    form = 'Pass bounds={"parameter": (low, high)} with low < high, and None for an open side.'
    if not isinstance(bounds, Mapping):
        raise ArgumentError(f"bounds is a {type(bounds).__name__}. {form}")
    shapes = {variable.name: variable.shape for variable in description.free}
    checked = {}
    for name, pair in bounds.items():
        if name not in shapes:
            raise ArgumentError(
                f"bounds names {name!r}, but the model's free variables are {list(shapes)}. "
                "Correct the name or leave it out."
            )
        try:
            low, high = pair
            sides = (-np.inf if low is None else low, np.inf if high is None else high)
            checked[name] = np.array([np.broadcast_to(x, shapes[name]) for x in sides], dtype=float)
        except (TypeError, ValueError) as error:
            raise ArgumentError(
                f"bounds[{name!r}]={pair!r} is not a pair that fits shape {shapes[name]}. {form}"
            ) from error
        if not (checked[name][0] < checked[name][1]).all():
            raise ArgumentError(f"bounds[{name!r}]={pair!r} is an empty range. {form}")
    return checked

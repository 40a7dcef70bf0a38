"""Information integration in a factorial design: FLMP and LIM."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from numpy.typing import ArrayLike

from pymc_mdl.core.arguments import check_count
from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.core.labelled import Labelled
from pymc_mdl.core.labels import AS_GIVEN, Axis, Order, as_label, listing, to_coords
from pymc_mdl.core.totals import check_no_margin, check_no_total
from pymc_mdl.model.reading import marked_as_design
from pymc_mdl.models.inputs import (
    as_counts,
    as_numbers,
    as_range,
    as_trials,
    check_names,
    check_unique,
    is_number,
)

MAX_CELLS = 10**6

type Factors = Sequence[int] | Mapping[str, int | Sequence[Any]]
type Pin = float | tuple[str, Any, float]
type Design = dict[str, list[Any]]


def flmp(
    counts: ArrayLike | None = None,
    n: ArrayLike | None = None,
    *,
    factors: Factors | None = None,
    pin: Pin | None = None,
    parameter_range: tuple[float, float] = (0.0, 1.0),
) -> pm.Model:
    """Build the fuzzy logical model of perception (Oden & Massaro 1978).

    Each level of each factor lends support θ to one of two responses. In a cell, that response
    has probability Π θ / (Π θ + Π (1 − θ)).

    Parameters
    ----------
    counts : array, DataFrame or DataArray, optional
        How often the response was given, with one axis for each factor. Without it the model
        describes a design, and holds placeholder counts.
    n : int or array
        Trials in each cell, matched by any labels. Required.
    factors : sequence of int, or mapping, optional
        The design: ``(2, 8)``, or names with sizes or level labels, such as
        ``{"visual": ["ba", "da"], "auditory": 8}``. By default it is read from `counts`.
    pin : float or (factor, level, float), optional
        Fixes one parameter. A number alone fixes the first level of the first factor. By default
        all are free, as published. Pinning can shrink the set of distributions.
    parameter_range : (float, float)
        Range of the uniform prior on every free parameter.

    Returns
    -------
    pymc.Model
        With a vector ``theta_<factor>`` for each factor (``theta_1``, ``theta_2``, ... if they
        have no names), the data ``n``, the probabilities ``p`` and the observed ``counts``.

    Examples
    --------
    >>> model = flmp([[1, 8], [11, 19]], n=20)
    >>> design = flmp(n=20, factors=(2, 8), pin=0.5, parameter_range=(0.001, 0.999))
    """
    return _build(_relative_goodness, counts, n, factors, pin, parameter_range)


def lim(
    counts: ArrayLike | None = None,
    n: ArrayLike | None = None,
    *,
    factors: Factors | None = None,
    pin: Pin | None = None,
    parameter_range: tuple[float, float] = (0.0, 1.0),
) -> pm.Model:
    """Build the linear integration model (Anderson 1981).

    The probability of the response in a cell is the mean of its levels' supports θ. The
    parameters and the model's variables are those of :func:`flmp`.

    Examples
    --------
    >>> model = lim([[1, 8], [11, 19]], n=20)
    """
    return _build(_average, counts, n, factors, pin, parameter_range)


def _relative_goodness(supports: list[pt.TensorVariable]) -> pt.TensorVariable:
    in_favour = reduce(operator.mul, supports)
    against = reduce(operator.mul, [1 - support for support in supports])
    return in_favour / (in_favour + against)


def _average(supports: list[pt.TensorVariable]) -> pt.TensorVariable:
    return reduce(operator.add, supports) / len(supports)


def _build(
    integrate: Callable[[list[pt.TensorVariable]], pt.TensorVariable],
    counts: Any,
    n: Any,
    factors: Factors | None,
    pin: Pin | None,
    parameter_range: tuple[float, float],
) -> pm.Model:
    low, high = as_range("parameter_range", parameter_range, maximum=1)
    ndim = counts.index.nlevels if isinstance(counts, pd.Series) else 2
    table = None if counts is None else Labelled.read("counts", counts, ndim)
    if table is not None and factors is None:
        factors = _own_design(counts, table)
    elif table is not None and table.has_labels and not _names_levels(factors):
        raise ArgumentError(
            "counts has its own labels, which give the design. Leave out factors, or list each "
            "factor's levels in it."
        )
    design = _read_design(factors)
    observed, trials = _read_data(table, n, design)
    pinned_factor, position, value = _read_pin(pin, design)
    dims = tuple(design)
    names = [f"theta_{factor.removeprefix('factor_')}" for factor in design]
    check_names(["counts", "n", "p", "free_level", *dims, *names], "Rename the factor.")

    with pm.Model(coords=design, model=None) as model:
        supports = []
        for axis, (name, (factor, levels)) in enumerate(zip(names, design.items(), strict=True)):
            if factor != pinned_factor:
                theta = pm.Uniform(name, low, high, dims=factor)
            elif len(levels) == 1:
                theta = pt.as_tensor(np.array([value]))
            else:
                model.add_coord("free_level", levels[:position] + levels[position + 1 :])
                free = pm.Uniform(name, low, high, dims="free_level")
                theta = pt.concatenate([free[:position], np.array([value]), free[position:]])
            supports.append(pt.expand_dims(theta, [i for i in range(len(dims)) if i != axis]))
        p = pm.Deterministic("p", integrate(supports), dims=dims)
        pm.Binomial("counts", n=pm.Data("n", trials, dims=dims), p=p, observed=observed, dims=dims)
    return marked_as_design(model) if counts is None else model


def _own_design(counts: Any, table: Labelled) -> dict[str, Any]:
    """The factors of a table, with their levels if it has labels and else their sizes."""
    if isinstance(counts, xr.DataArray):
        return {str(dim): counts[dim].values.tolist() for dim in counts.dims}
    shape = as_numbers("counts", table.values).shape
    return {
        str(axis.name or f"factor_{i}"): size if axis.labels is None else list(axis.labels)
        for i, (axis, size) in enumerate(zip(table.axes, shape, strict=True), start=1)
    }


def _read_design(factors: Any) -> Design:
    if not isinstance(factors, Mapping | list | tuple | np.ndarray) or len(factors) < 2:
        raise ArgumentError(
            "A factorial design has two or more factors. Pass counts with one axis for each, or "
            "the numbers of levels, such as factors=(2, 8)."
        )
    if not isinstance(factors, Mapping):
        factors = {f"factor_{i}": levels for i, levels in enumerate(factors, start=1)}
    design, cells = {}, 1
    for factor, levels in factors.items():
        if isinstance(levels, set | frozenset):
            raise ArgumentError(f"The levels of {factor} are a set, which has no order. List them.")
        listed = np.iterable(levels) and not isinstance(levels, str)
        size = len(levels) if listed else levels
        check_count(f"The number of levels of {factor}", size)
        cells *= int(size)
        if cells > MAX_CELLS:
            raise TooLargeError(f"The design has over {MAX_CELLS:,} cells. Use fewer levels.")
        design[str(factor)] = list(range(1, size + 1) if isinstance(levels, Integral) else levels)
        check_unique(f"The levels of {factor}", design[str(factor)])
    return design


def _names_levels(factors: Any) -> bool:
    return isinstance(factors, Mapping) and any(map(np.iterable, factors.values()))


def _to_levels(what: str, given: Axis, levels: Axis) -> Order:
    """Levels that are merely counted off have nothing to say to names."""
    is_counted = levels.counts_from_zero or levels.labels == list(range(1, len(levels.labels) + 1))
    if is_counted and not given.is_numeric and not given.is_keyed:
        return AS_GIVEN
    return to_coords(what, given, levels)


def _read_data(counts: Labelled | None, n: Any, design: Design) -> tuple[np.ndarray, np.ndarray]:
    if n is None:
        raise ArgumentError("n is missing. Pass the number of trials in each cell.")
    axes, shape = [Axis(*factor) for factor in design.items()], tuple(map(len, design.values()))
    given = Labelled.read("n", n, len(axes))
    # Trials for only some factors must show which those are.
    if len(given.axes) == len(axes) or all(
        own.name in design or any(map(own.has_labels_of, axes)) for own in given.axes
    ):
        given = given.following(axes, _to_levels)
    trials = as_trials(given.values, shape, "cell")
    if counts is None:
        return trials // 2, trials
    values = counts.following(axes, _to_levels).values
    if values.shape != shape:
        raise DataError(
            f"counts has shape {values.shape}, but the design is {shape}. "
            "Give counts one axis for each factor, and no totals."
        )
    _check_no_totals(as_numbers("counts", values), trials, design)
    observed = as_counts("counts", values)
    if (observed > trials).any():
        at = tuple(np.argwhere(observed > trials)[0])
        limit = f"more than the cell's {trials[at]} trials" if trials[at] else "out of no trials"
        raise DataError(f"counts[{', '.join(map(str, at))}] is {observed[at]}, {limit}. Check n.")
    return observed, trials


def _check_no_totals(counts: np.ndarray, trials: np.ndarray, design: Design) -> None:
    for axis, levels in enumerate(design.values()):
        rows, n = np.moveaxis(counts, axis, 0), np.moveaxis(trials, axis, 0)
        # With effects that add, a level of ordinary size can well be the sum of the others.
        is_oversized = (rows > n).any() or (2 * n == n.sum(0)).reshape(len(n), -1).all(1).any()
        check = check_no_total if is_oversized else check_no_margin
        check("counts", "level", levels, rows)


def _read_pin(pin: Any, design: Design) -> tuple[str | None, int, float]:
    """The pinned factor, the position of its level and the value."""
    if pin is None:
        return None, 0, 0.0
    if is_number(pin):
        first = next(iter(design))
        pin = (first, design[first][0], pin)
    is_triple = isinstance(pin, tuple | list) and len(pin) == 3
    if not (is_triple and is_number(pin[2]) and 0 < pin[2] < 1):
        raise ArgumentError(
            "pin is not valid. Pass a value strictly between 0 and 1, such as 0.5, or "
            "(factor, level, value)."
        )
    factor, level, value = pin
    if str(factor) not in design:
        raise ArgumentError(f"pin names the factor {factor!r}. Use one of {listing(design)}.")
    levels = [as_label(label) for label in design[str(factor)]]
    if as_label(level) not in levels:
        raise ArgumentError(f"pin names the level {level!r}. Use one of {listing(levels)}.")
    return str(factor), levels.index(as_label(level)), float(value)

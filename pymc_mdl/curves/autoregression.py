"""The predictors of an autoregression."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import pandas as pd

from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.curves.columns import MAX_CELLS, as_frame, read_one_column
from pymc_mdl.curves.search import check_sizes


def lags(series: Any, order: int | Iterable[int]) -> tuple[pd.DataFrame, pd.Series]:
    """Set a series against its own past, as ``X, y`` for :func:`best_subset`.

    Parameters
    ----------
    series : Series or array of shape (n,)
        Equally spaced values, oldest first.
    order : int or iterable of int
        The longest lag, or the lags to use. As many leading values as the longest lag serve only
        as predictors, so that every subset is fitted to the same observations.

    Returns
    -------
    X : DataFrame
        Columns ``lag1``, ``lag2``, and so on.
    y : Series

    Examples
    --------
    >>> curve = mdl.curves.best_subset(*mdl.curves.lags(rate, 12))
    """
    values = read_one_column(series, "series")
    whole = isinstance(order, Integral) and not isinstance(order, bool)
    try:
        chosen = check_sizes([order] if whole else order, 1)
    except ArgumentError as error:
        raise ArgumentError(
            f"order={order!r} is not valid. Pass the longest lag, or a list of positive lags."
        ) from error
    longest = chosen[-1]
    if longest >= len(values):
        raise DataError(f"series has {len(values)} values, too few for lag {longest}. Lower order.")
    chosen = check_sizes(range(1, longest + 1), 1) if whole else chosen
    if len(chosen) * (len(values) - longest) > MAX_CELLS:
        raise TooLargeError(f"The lags would fill over {MAX_CELLS:,} cells. Use fewer lags.")
    index = as_frame(series, "series").index
    # Unnamed numbers may be left over from the rows of a table that was since put in order.
    is_numbered = index.name is not None and index.dtype.kind in "iuf"
    is_dated = index.inferred_type in ("datetime64", "datetime", "date", "period", "timedelta64")
    if (is_dated or is_numbered) and not index.is_monotonic_increasing:
        raise DataError(
            "The dates or times of series do not run oldest first. Pass series.sort_index(), or a "
            "plain array to keep the order."
        )
    X = pd.DataFrame({f"lag{lag}": values[longest - lag : -lag] for lag in chosen}, index[longest:])
    return X, pd.Series(values[longest:], X.index, name=getattr(series, "name", None))

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from pymc_mdl.core.errors import DataError
from pymc_mdl.curves import best_subset, lags

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(12, 2)), columns=["a", "b"])
Y = 2 * X.a + RNG.normal(size=12)
ROWS = [row[::-1] if i % 2 else row for i, row in X.iterrows()]


@pytest.mark.parametrize(
    ("predictors", "response"),
    [
        (X, Y[::-1]),
        (X[::-1], Y.to_dict()),
        (X.to_xarray(), Y[::-1].to_xarray()),
        (xr.DataArray(X).T, xr.DataArray(Y[::-1])),
        ({"a": X.a[::-1], "b": X.b}, Y[::-1]),
        (ROWS, Y.to_numpy()),
        (X.set_axis(range(50, 62)), Y.to_numpy()),
    ],
)
def test_rows_are_paired_by_label(predictors, response):
    fit = best_subset(predictors, response, progressbar=False).fits[2]
    truth = np.linalg.lstsq(X.assign(one=1), Y)[0][:2]
    assert list(fit.coefficients[["a", "b"]]) == pytest.approx(truth)


def test_a_series_runs_oldest_first():
    dated = Y.set_axis(pd.date_range("2020", periods=12))
    for series in (dated[::-1].to_xarray(), dated[::-1].to_dict(), Y.rename_axis("year")[::-1]):
        with pytest.raises(DataError, match="oldest first"):
            lags(series, 1)
    assert list(lags(Y[::-1], 1)[1]) == list(Y[::-1])[1:]

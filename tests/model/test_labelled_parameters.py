"""Bounds, points and draws are matched to a parameter's coords by their labels."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import pymc_mdl as mdl
from pymc_mdl.comparison.generators import _given_values
from pymc_mdl.core.errors import ArgumentError, TraceMismatchError
from pymc_mdl.model.bounds import checked_bounds
from pymc_mdl.model.density import joint_density
from pymc_mdl.model.reading import read_model
from pymc_mdl.posterior.trace_checks import check_data, read_draws

COORDS = {"item": ["old", "new"], "lag": ["short", "long"]}
P = xr.DataArray([[0.1, 0.2], [0.3, 0.4]], COORDS)
Y = P.copy(data=[[1, 2], [3, 4]])
with pm.Model(coords=COORDS) as MODEL:
    rates = pm.Uniform("p", dims=P.dims) * pm.Uniform("gain")
    pm.Binomial("y", 10, rates, observed=Y.values, dims=P.dims)
DESCRIPTION = read_model(MODEL)
SHUFFLED = [P.T[::-1], P.T.to_pandas(), P[::-1].to_pandas().to_dict(), P.T.to_series()]


@pytest.mark.parametrize("given", SHUFFLED)
def test_point_and_bounds(given):
    information = mdl.fisher_information(MODEL, {"p": given, "gain": 1.0})
    np.testing.assert_allclose(np.diag(information)[:4], (10 / (P * (1 - P))).values.ravel())
    assert (checked_bounds(DESCRIPTION, {"p": (given, None)})["p"][0] == P).all()


def test_bounds_along_one_dim():
    high = {"new": None, "old": 0.5}
    limits = checked_bounds(DESCRIPTION, {"p": (pd.Series({"long": 0.2, "short": 0.1}), high)})
    assert limits["p"].tolist() == [[[0.1, 0.2]] * 2, [[0.5, 0.5], [np.inf, np.inf]]]
    with pytest.raises(ArgumentError, match="'new' are missing"):
        checked_bounds(DESCRIPTION, {"p": (0, {"old": 0.5})})
    with pytest.raises(ArgumentError, match="not a pair"):
        checked_bounds(DESCRIPTION, {"p": {0: (0.1, 0.2), 1: (0.3, 0.4)}})


def posterior():
    gain = xr.DataArray(np.linspace(0.5, 1, 60).reshape(2, 30), dims=("chain", "draw"))
    return xr.Dataset({"p": gain * P, "gain": gain}, {"chain": [0, 1], "draw": range(30)})


def test_generating_points_stay_together():
    draws = posterior()
    shuffled = {"p": draws.p.T[::-1, ::-1], "gain": draws.gain[::-1]}
    for source in (shuffled, draws.stack(sample=("chain", "draw")).sortby("item")):
        values = _given_values(DESCRIPTION, source)
        np.testing.assert_allclose(values["p"], values["gain"][:, None, None] * P.values)


def test_traces():
    density, draws = joint_density(DESCRIPTION, DESCRIPTION.free), posterior()
    expected = read_draws(density, draws)
    renamed = draws.rename(item="kind", lag="delay")
    numbered = draws.assign_coords(item=[0, 1])
    for trace in (draws, renamed, numbered):
        assert (
            read_draws(density, trace.sortby(list(trace.dims)[2:]).transpose()) == expected
        ).all()
    with pytest.raises(TraceMismatchError, match=r"'lure', 'old'.*assign_coords"):
        read_draws(density, draws.assign_coords(item=["lure", "old"]))
    check_data(DESCRIPTION, {"observed_data": xr.Dataset({"y": Y.T[::-1]})})
    swapped = xr.Dataset({"y": Y.assign_coords(item=["new", "old"])})
    with pytest.raises(TraceMismatchError, match="other values of 'y'"):
        check_data(DESCRIPTION, {"observed_data": swapped})

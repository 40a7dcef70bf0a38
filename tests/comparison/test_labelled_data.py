"""The data sets of `compare_each` reach the cells that their labels name."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl.comparison.datasets import read_datasets
from pymc_mdl.comparison.inputs import read_entrants
from pymc_mdl.core.errors import DataError
from pymc_mdl.model.new_data import with_data
from pymc_mdl.model.reading import read_model

COORDS = {"item": ["old", "new"], "lag": [1, 4]}
Y = xr.DataArray([[18, 12], [3, 7]], COORDS)
N = xr.DataArray([[20, 21], [22, 23]], COORDS)


def cells(n_dims=tuple(COORDS)):
    with pm.Model(coords=COORDS) as model:
        n = pm.Data("n", N.values, dims=n_dims)
        pm.Binomial("y", n, pm.Uniform("p", dims=Y.dims), observed=Y.values, dims=Y.dims)
    return model


def items(labels=("old", "new"), dims="item"):
    with pm.Model(coords={"item": labels}) as model:
        d, g = pm.Uniform("d"), pm.Uniform("g")
        p = pt.stack([d + (1 - d) * g, g])
        pm.Binomial("y", 20, p[::-1] if labels[0] == "new" else p, observed=[9, 9], dims=dims)
    return model


def trials(dims="trial", labels=range(4)):
    with pm.Model(coords={"trial": labels}) as model:
        x, y = pm.Data("x", np.arange(4.0), dims=dims), pm.Data("rt", np.ones(4), dims=dims)
        pm.Normal("y", pm.Normal("b") * x, observed=y, shape=y.shape, dims=dims)
    return model


def swapped(model, **data):
    description = with_data(read_model(model), data)
    inputs = {**description.data, "y": description.observed[0].value}
    return {name: description.values[inputs[name]].tolist() for name in data}


FORMS = {
    "DataArray": lambda x: x[::-1, ::-1].T,
    "dims alone": lambda x: x.T.drop_vars(x.dims),
    "frame": lambda x: x[::-1].T.to_pandas(),
    "unnamed frame": lambda x: x[:, ::-1].T.to_pandas().rename_axis(index=None, columns=None),
    "MultiIndex": lambda x: x.T.to_series()[::-1],
    "nested dict": lambda x: x[::-1].to_pandas().to_dict(),
    "dict of cells": lambda x: x[::-1].to_series().to_dict(),
    "list of Series": lambda x: [x[0, ::-1].to_series(), x[1].to_series()],
    "array": lambda x: x.values,
    "default frame": lambda x: pd.DataFrame(x.values),
}


@pytest.mark.parametrize("form", FORMS)
def test_cells_in_any_form(form):
    expected = {"y": Y.values.tolist(), "n": N.values.tolist()}
    assert swapped(cells(), y=FORMS[form](Y), n=N[::-1]) == expected
    assert swapped(cells(), y=Y[::-1], n=FORMS[form](N)) == expected


def test_an_input_without_dims_follows_the_observations():
    assert swapped(cells(None), y=Y[::-1], n=N.T[::-1])["n"] == N.values.tolist()


def test_a_misfit_costs_only_its_own_rows():
    datasets = {
        "series": {"y": pd.Series({"new": 3, "old": 18})},
        "dataset": xr.Dataset({"y": Y[::-1, 0]}),
        "frame": Y[::-1, 0].to_dataframe("y")[["y"]],
        "short": {"y": pd.Series({"old": 18})},
    }
    table = mdl.compare_each({"a": items()}, datasets, criteria=["aic"], progressbar=False)
    truth = stats.binom.logpmf([18, 3], 20, [0.9, 0.15]).sum()
    assert list(table["log_lik"][:3]) == pytest.approx([truth] * 3)
    assert "'new' are missing" in table.at[("short", "a"), "notes"]


def test_each_model_takes_a_frame_in_its_own_order():
    models, frame = (
        {"a": items(), "b": items(("new", "old"))},
        pd.DataFrame({"new": [3], "old": [18]}),
    )
    _, arrays = read_datasets(frame, read_entrants(models, None, None, None, 0))
    assert [own[0]["y"].tolist() for own in arrays] == [[18, 3], [3, 18]]


@pytest.mark.parametrize(
    ("labels", "y", "message"),
    [
        (["old", "new"], pd.Series({"old": 1, "New": 2}), "'new' are missing; 'New' are unknown"),
        (["old", "new"], pd.Series([1, 2], ["old", "old"]), "'old' repeat"),
        ([1, 0], pd.Series([1, 2]), "could be row numbers"),
        ([1, 2], pd.Series([1, 2], [3, 2]), "'3' are unknown"),
        ([10, 20], pd.Series([1, 2], [20, 40]), "'40' are unknown"),
        ([10, 20], pd.Series([1, 2], [30, 40]), "'30', '40' are unknown"),
    ],
)
def test_labels_that_cannot_be_matched(labels, y, message):
    with pytest.raises(DataError, match=message):
        swapped(items(labels), y=y)


def test_numbers_that_are_labels():
    assert swapped(items([0, 1]), y=pd.Series([3, 18], [1, 0])) == {"y": [18, 3]}
    assert swapped(items([1, 0]), y={0: 3, 1: 18}) == {"y": [18, 3]}


@pytest.mark.parametrize("rows", [[0, 1], [2, 3], [3, 8]])
def test_cells_filtered_from_a_long_table(rows):
    assert swapped(items([1, 2]), y=pd.Series([18, 3], rows)) == {"y": [18, 3]}


def test_a_model_without_coords_takes_one_order_of_labels():
    y = pd.Series({"old": 18, "new": 3})
    assert swapped(items(dims=None), y=y) == {"y": [18, 3]}
    with pytest.raises(DataError, match="dims and coords"):
        swapped(items(dims=None), y=y.to_dict())
    with pytest.raises(DataError, match="dims and coords"):
        mdl.compare_each({"m": items(dims=None)}, {1: {"y": y}, 2: {"y": y[::-1]}})


@pytest.mark.parametrize("dims", ["trial", None])
@pytest.mark.parametrize(
    "index", [range(3), range(4), [1, 2, 5, 9], range(10, 16), pd.Index([7, 8, 9], name="trial")]
)
def test_trials_keep_their_order_and_stay_paired(dims, index):
    x = pd.Series(np.arange(len(index)), index)
    expected = {"y": list(x * 10), "x": list(x)}
    for y in (x * 10, x[::-1] * 10, x.to_numpy() * 10):
        assert swapped(trials(dims), y=y, x=x) == expected
    assert swapped(trials(dims), y=x * 10, x=x[::-1]) == expected


def test_row_numbers_are_not_matched_to_the_coords_of_trials():
    y = pd.Series([5, 6, 7, 8], [2, 0, 3, 1])
    assert swapped(trials(), y=y, x=y)["y"] == list(y)
    assert swapped(trials(), y=y.set_axis([1, 2, 5, 9]))["y"] == list(y)
    assert swapped(trials(labels=y.index), y=y.reset_index(drop=True))["y"] == list(y)
    assert swapped(trials(), y=y.rename_axis("trial"))["y"] == [6, 8, 5, 7]
    with pytest.raises(DataError, match="could be row numbers"):
        swapped(trials(), y=y)


def test_other_trial_labels_need_all_inputs():
    y = pd.Series([5, 6, 7, 8], list("wxyz"))
    model = trials(labels=list("abcd"))
    assert swapped(model, y=y, x=y[::-1]) == {"y": list(y), "x": list(y)}
    for data, message in [
        ({"y": y}, "are unknown"),
        ({"y": y, "x": y.rename({"w": "v"})}, "'w' are missing"),
        ({"y": y.set_axis(list("dcba")), "x": y.to_numpy()}, "Label both"),
        (dict.fromkeys("xy", y.rename({"z": "Total"})), "labelled as a total"),
    ]:
        with pytest.raises(DataError, match=message):
            swapped(model, **data)


@pytest.mark.parametrize(
    ("label", "rows", "message"),
    [
        ("Total", [[5, 3], [1, 1]], "labelled as a total"),
        ("mean", [[5, 3], [3, 1], [4, 2]], "labelled as a total or mean"),
        (7, [[5, 3], [4, 2], [6, 1], [3, 2], [18, 8]], "sum of the other 4"),
    ],
)
def test_a_total_is_no_participant(label, rows, message):
    frame = pd.DataFrame(rows, [*range(len(rows) - 1), label], ["old", "new"])
    for datasets in (frame, {name: {"y": list(row)} for name, row in frame.iterrows()}):
        with pytest.raises(DataError, match=message):
            mdl.compare_each({"m": items()}, datasets)


def test_a_sum_by_chance_is_a_participant():
    frame = pd.DataFrame([[8, 1], [9, 2], [17, 3]], columns=["old", "new"]).assign(total=0)
    table = mdl.compare_each({"m": items()}, frame, criteria=["aic"], progressbar=False)
    assert table["log_lik"].notna().all()

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import optimize, stats

from pymc_mdl.core.errors import ArgumentError, DataError
from pymc_mdl.models import mpt, mpt_datasets
from tests.models.helpers import COUNTS, EQN, MPTINR, evaluate, log_likelihood, observations
from tests.shared_data import data_path

POINT = {"Do": 0.7, "Dn": 0.4, "g": 0.2}
TRUTH = stats.binom.logpmf([75, 30], [100, 120], [0.76, 0.12]).sum()
VALUES = list(COUNTS.values())
NUMBERED = "1 1 Do\n1 1 (1-Do)*g\n1 2 (1-Do)*(1-g)\n2 3 (1-Dn)*g\n2 4 (1-Dn)*(1-g)\n2 4 Dn"
SHARED = EQN.replace("hit", "yes").replace("fa", "yes").replace("miss", "no").replace("cr", "no")
PAIRS = [("old", "yes"), ("old", "no"), ("new", "yes"), ("new", "no")]


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (EQN, COUNTS),
        (NUMBERED, VALUES),
        (NUMBERED, np.array(VALUES, dtype=float)),
        (EQN, pd.Series(COUNTS).sort_index()),
        (NUMBERED, pd.Series(VALUES)),
        (EQN, pd.DataFrame([COUNTS])),
        (EQN, {f" {key}": str(value) for key, value in COUNTS.items()}),
        (MPTINR, VALUES),
        (MPTINR, {4: 90, 3: 30, 2: 25, 1: 75}),
        (SHARED, {":".join(pair): x for pair, x in zip(PAIRS, VALUES, strict=True)}),
        (SHARED, pd.Series(VALUES, pd.MultiIndex.from_tuples(PAIRS)).sort_index()),
    ],
)
def test_likelihood_with_counts_in_any_form(text, counts):
    assert log_likelihood(mpt(text, counts), POINT) == pytest.approx(TRUTH)


def test_layout_does_not_depend_on_file_order():
    backwards = "\n".join(reversed(EQN.splitlines()))
    layout = {"counts_new": [90, 30], "counts_old": [75, 25]}
    assert observations(mpt(backwards, COUNTS)) == observations(mpt(EQN, COUNTS)) == layout
    assert mpt(backwards, COUNTS).coords["category_new"] == ("cr", "fa")
    first = mpt(MPTINR, COUNTS, categories=list(COUNTS))
    second = mpt("\n".join(reversed(MPTINR.splitlines())), COUNTS, categories=list(COUNTS)[::-1])
    assert observations(first) == observations(second)
    assert log_likelihood(second, POINT) == pytest.approx(TRUTH)


@pytest.mark.parametrize("n", [{"new": 7, "old": 10}, pd.Series({"new": 7, "old": 10})])
def test_a_design_needs_no_data(n):
    assert observations(mpt(EQN, n=n)) == {"counts_new": [4, 3], "counts_old": [5, 5]}


def test_unnamed_trees_take_their_trials_in_file_order():
    model = mpt(MPTINR, n=[10, 7], categories=list(COUNTS))
    assert observations(model) == {"counts_1": [4, 3], "counts_2": [5, 5]}
    with pytest.raises(DataError, match="file order"):
        mpt(MPTINR, n={1: 10, 2: 7}, categories=list(COUNTS))


def test_rounded_constants_are_rescaled():
    model = mpt("a + (1-a)*0.33333\n(1-a)*0.33333\n(1-a)*0.33333", n=3)
    assert evaluate(model, model["probability_1"], {"a": 0}) == pytest.approx([1 / 3] * 3, 1e-14)


@pytest.mark.parametrize(
    ("text", "counts", "message"),
    [
        (EQN, {"hit": 1, "miss": 1, "fa": 1}, "lack the categories 'cr'"),
        (EQN, COUNTS | {"id": 3}, "'id', which the model lacks"),
        (EQN, COUNTS | {"old:hit": 3}, "twice"),
        (EQN, COUNTS | {"fa": -1}, r"counts\['fa'\] is -1, which is negative"),
        (EQN, COUNTS | {"miss": 2.5}, r"counts\['miss'\] is 2.5, which is fractional"),
        (EQN, COUNTS | {"miss": np.nan}, "'miss'.*missing"),
        (EQN, COUNTS | {"miss": np.inf}, "'miss'.*limit"),
        (EQN, [1, 2, 3], "4 categories"),
        (EQN, pd.DataFrame([COUNTS, COUNTS]), "mpt_datasets"),
        (MPTINR, pd.Series(COUNTS), "categories="),
        (SHARED, {"yes": 1, "no": 2}, "tree:label"),
    ],
)
def test_bad_counts_are_named(text, counts, message):
    with pytest.raises(DataError, match=message):
        mpt(text, counts)


def test_counts_in_an_impossible_category_are_refused():
    with pytest.raises(DataError, match=r"'fa'.*probability zero"):
        mpt(EQN, COUNTS, ["g = 0"])


def test_counts_or_n_is_needed():
    with pytest.raises(ArgumentError, match="either counts"):
        mpt(EQN)


def test_datasets_have_the_models_layout():
    frame = pd.DataFrame([COUNTS, COUNTS | {"fa": 2}], index=["a", "b"]).assign(group="x")
    datasets = mpt_datasets(EQN, frame)
    assert {name: x.tolist() for name, x in datasets["b"].items()} == observations(
        mpt(EQN, COUNTS | {"fa": 2})
    )
    assert mpt_datasets(MPTINR, [VALUES])[0]["counts_2"].tolist() == [30, 90]
    with pytest.raises(DataError, match=r"frame\['b', 'hit'\] is -3"):
        mpt_datasets(EQN, frame.assign(hit=[1, -3]))
    with pytest.raises(DataError, match="repeat"):
        mpt_datasets(EQN, frame.set_index("group"))


def test_recognition_data_reach_the_known_maximum():
    frame = pd.read_csv(data_path("broeder_schuetz_2009.csv"), index_col="participant")
    text = "\n".join(MPTINR.replace("g", f"g{i}") for i in range(5))
    model = mpt(text, frame.sum(), categories=frame.columns)
    hit, miss, alarm, rejection = frame.sum().to_numpy().reshape(5, 4).T

    def misfit(x):
        old = stats.binom.logpmf(hit, hit + miss, x[0] + (1 - x[0]) * x[2:])
        return -np.sum(old + stats.binom.logpmf(alarm, alarm + rejection, (1 - x[1]) * x[2:]))

    fit = optimize.minimize(misfit, np.full(7, 0.5), bounds=[(0.01, 0.99)] * 7)
    point = dict(zip(["Do", "Dn", *(f"g{i}" for i in range(5))], fit.x, strict=True))
    assert log_likelihood(model, point) == pytest.approx(-35.652, abs=1e-3)


def test_a_labelled_data_array_is_matched_by_name():
    counts = xr.DataArray(pd.Series(COUNTS).sort_index())
    expected = observations(mpt(EQN, COUNTS))
    assert observations(mpt(EQN, counts)) == expected
    assert observations(mpt(NUMBERED, xr.DataArray(VALUES)))["counts_1"] == [75, 25]
    first = mpt_datasets(EQN, counts.expand_dims(participant=["first"]))["first"]
    assert {name: x.tolist() for name, x in first.items()} == expected
    design = mpt(EQN, n=xr.DataArray([10, 30], {"tree": ["new", "old"]}))
    assert observations(design) == {"counts_new": [5, 5], "counts_old": [15, 15]}

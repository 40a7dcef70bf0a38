"""The fractional code in tables."""

import numpy as np
import pymc as pm
import pytest

import pymc_mdl as mdl
from tests.criteria.fractional.cases import linear, linear_truth
from tests.reference_models import model_of

RNG = np.random.default_rng(0)
X = np.c_[np.ones(30), RNG.normal(size=(30, 7))]
Y = X[:, 1] + RNG.normal(size=30)


@pytest.fixture(scope="module")
def table():
    models = {f"{p} terms": linear(X[:, :p], Y) for p in (1, 2, 5, 8)}
    return mdl.compare(models, criteria=["fia", "nml", "fractional"], random_seed=0)


def test_the_largest_own_fraction_up_to_a_fifth_serves_all(table):
    assert table["fraction"].dropna().tolist() == [0.2] * 3
    for p in (1, 2, 5):
        truth = linear_truth(X[:, :p], Y, 0.2)
        assert table.at[f"{p} terms", "fractional"] == pytest.approx(truth, abs=0.03)
    assert np.isnan(table.at["8 terms", "fractional"]) and "AIC" in table.at["8 terms", "notes"]
    assert table.attrs["rank_by"] == "fractional" and table.index[0] == "2 terms"
    assert table["fractional_weight"].sum() == pytest.approx(1)


def test_only_columns_that_hold_something_are_printed(table):
    lines = str(table).splitlines()
    heading = next(line for line in lines if line.startswith("model"))
    assert heading.split() == ["model", "rank", "k", "log", "lik", "fractional", "AIC", "BIC"]
    assert "b = 0.2 " in str(table) and max(map(len, lines)) <= 100


def test_it_has_a_panel(table):
    assert "fractional" in mdl.plot_compare(table).viz["plot"]["panel"]


def test_participants_get_it_by_default():
    models = {p: lambda y, p=p: linear(X[:, :p], y) for p in (1, 2)}
    table = mdl.compare_each(models, {"a": Y, "b": Y[::-1]}, random_seed=0)
    truth = [sum(linear_truth(X[:, :p], y, 0.1) for y in (Y, Y[::-1])) for p in (1, 2)]
    np.testing.assert_allclose(table.totals["fractional"], truth, atol=0.04)
    assert "FIA" not in str(table).split("\n-")[0]


def test_everyone_gets_it_if_anyone_needs_it():
    def build(y):
        likelihood = pm.Bernoulli if y.max() == 1 else pm.Poisson
        return model_of(lambda: likelihood("y", pm.Uniform("p"), observed=y))

    binary = (Y > 0).astype(int)
    assert mdl.compare_each({"m": build}, {"a": binary})["fractional"].isna().all()
    assert mdl.compare_each({"m": build}, {"a": binary, "b": 2 * binary})["fractional"].count() == 2


def test_a_scan_has_one_fraction():
    curve = mdl.curves.scan(lambda p: linear(X[:, :p], Y), [1, 2, 3], criterion="fractional")
    truth = [linear_truth(X[:, :p], Y, 4 / 30) for p in (1, 2, 3)]
    np.testing.assert_allclose(curve.table["fractional"], truth, atol=0.04)
    assert curve.best == 2


def normal(mean):
    return model_of(lambda: pm.Normal("y", mean(), 1, observed=np.zeros(20)))


def test_recovery_on_request():
    models = {"zero": normal(lambda: 0), "free": normal(lambda: pm.Normal("m"))}
    result = mdl.recovery(models, 6, criteria=["fractional", "aic"], random_seed=0)
    # With a known sd, both leads are linear in the gain in log likelihood.
    lead = result.differences.sel(generator="zero", model="free")
    gain = 1 - lead.sel(criterion="aic") / 2
    np.testing.assert_allclose(
        lead.sel(criterion="fractional"), np.log(20) / 2 - 0.95 * gain, atol=0.03
    )


def test_a_model_without_a_value_loses_no_data_set():
    models = {"few": linear(X[:, :1], Y), "many": linear(X, Y)}
    result = mdl.recovery(models, 2, criteria=["fractional"], random_seed=0)
    assert result.rates.isnull().all() and "less than AIC" in " ".join(str(result).split())

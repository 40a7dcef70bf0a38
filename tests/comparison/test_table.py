"""`compare`, end to end."""

import pickle

import arviz_stats
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl import errors
from pymc_mdl.comparison import inputs
from pymc_mdl.tensor.batched import Program
from tests import reference_models as ref
from tests.reference_models import model_of

QUICK = {"criteria": ("fia", "nml"), "random_seed": 0}


def trace_of(**draws):
    variables = {name: (("chain", "draw"), values.reshape(4, -1)) for name, values in draws.items()}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, {"chain": range(4)})})


def rate_model(a, b, y=(3, 7, 6, 5, 4, 6)):
    model = model_of(lambda: pm.Binomial("y", 10, pm.Beta("p", a, b), observed=y))
    draws = np.random.default_rng(0).beta(a + sum(y), b + 10 * len(y) - sum(y), 4000)
    return model, trace_of(p=draws)


@pytest.fixture(scope="module")
def forgetting():
    return mdl.compare({c: ref.forgetting(c) for c in ("power", "exponential")}, random_seed=1)


def test_forgetting(forgetting):
    table = forgetting
    assert list(table.index) == ["exponential", "power"] and list(table["rank"]) == [0, 1]
    assert (table.attrs["rank_by"], table.attrs["loo_unit"]) == ("nml", "trial")
    np.testing.assert_allclose(table["fia"], [20.5184 + 4.9055, 46.5779 + 4.2790], atol=0.03)
    np.testing.assert_allclose(table["log_evidence"], [-29.617, -54.805], atol=0.03)
    np.testing.assert_allclose(table["elpd_loo"], [-309.108, -335.146], atol=0.1)
    np.testing.assert_allclose(table["aic"], 4 - 2 * table["log_lik"])
    assert table.at["power", "evidence_diff"] == pytest.approx(-25.188, abs=0.05)
    assert table.filter(like="weight").dropna(axis=1).sum().tolist() == pytest.approx([1] * 6)
    assert list(table.loo_comparison.index) == list(table.index)


def test_printing_and_pickling(forgetting):
    text = str(pickle.loads(pickle.dumps(forgetting)))
    assert text == str(forgetting) and max(map(len, text.splitlines())) <= 100
    assert "Lower is better" in text and "-29.6" in text
    assert type(forgetting[["fia"]]) is pd.DataFrame
    extended = pickle.loads(pickle.dumps(forgetting))
    extended["mine"] = 1
    assert "Lower is better" not in str(extended)


def test_names_stay_text_and_long_ones_fit():
    names = ["<script>alert(1)</script>", "x" * 200]
    models = dict(
        zip(
            names, [ref.binomial(10**6, 10), ref.binomial_with(lambda: 0.5, 10**6, 10)], strict=True
        )
    )
    table = mdl.compare(models, criteria=["fia"])
    assert "<script>" not in table._repr_html_() and "&lt;script&gt;" in table._repr_html_()
    assert max(map(len, str(table).splitlines())) <= 100


def test_priors_alone_are_ranked_by_evidence_and_loo_is_arviz_own():
    pairs = {"flat": rate_model(1, 1), "peaked": rate_model(20, 20)}
    models, traces = ({name: pair[i] for name, pair in pairs.items()} for i in (0, 1))
    table = mdl.compare(models, traces, random_seed=0)
    assert table.attrs["rank_by"] == "evidence" and table.index[0] == "peaked"
    assert "log_likelihood" not in traces["flat"].children
    pointwise = pm.compute_log_likelihood(
        traces["flat"].copy(), model=models["flat"], progressbar=False
    )
    assert table.at["flat", "elpd_loo"] == pytest.approx(arviz_stats.loo(pointwise).elpd, abs=1e-8)
    pd.testing.assert_frame_equal(
        table, mdl.compare(models, traces, random_seed=0), check_exact=True
    )


def test_same_seed_same_table_when_sampling():
    first, second = (
        mdl.compare({"m": ref.binomial(10, [2, 3, 4])}, random_seed=3) for _ in range(2)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_missing_data_equal_the_shorter_data():
    with pytest.warns(pm.exceptions.ImputationWarning), np.errstate(invalid="ignore"):
        gappy = model_of(lambda: pm.Binomial("y", 10, pm.Beta("p", 1, 1), observed=[3, np.nan, 7]))
    whole, trace = rate_model(1, 1, (3, 7))
    table = mdl.compare(
        {"gappy": gappy, "whole": whole}, {"gappy": trace, "whole": trace}, random_seed=0
    )
    columns = ["k", "log_lik", "fia", "nml", "log_evidence", "elpd_loo", "aic", "bic"]
    np.testing.assert_allclose(*table[columns].to_numpy(float), atol=2e-3)


def test_lower_bound_n():
    models = {
        "narrow": ref.binomial(20, 11, 0.5, 0.6),
        "fixed": ref.binomial_with(lambda: 0.5, 20, 11),
    }
    table = mdl.compare(models, **QUICK)
    np.testing.assert_allclose(table["lower_bound_n"], 155, atol=0.5)
    assert table.at["narrow", "complexity"] == pytest.approx(-1.0237, abs=1e-3)
    assert table["fia_weight"].isna().all() and table.attrs["rank_by"] == "nml"
    assert "lower-bound N" in table.at["narrow", "notes"] and "*" in str(table)


def test_below_the_lower_bound_no_model_wins_by_default():
    models = {
        "narrow": ref.binomial(20, 11, 0.5, 0.6),
        "fixed": ref.binomial_with(lambda: 0.5, 20, 11),
        "wide": ref.binomial(20, 11),
    }
    table = mdl.compare(models, criteria=["fia"])
    assert table[["rank", "fia_weight"]].isna().all(axis=None) and "Not ranked" in str(table)


@pytest.mark.parametrize("name", ["long", "1|g_sigma", "p(y, n)"])
def test_any_variable_name(name):
    model = model_of(lambda: pm.Binomial(f"{name}, y", 10, pm.Uniform(name), observed=[2, 3]))
    trace = trace_of(**{name: np.random.default_rng(0).beta(6, 16, 4000)})
    assert (
        mdl.compare({"m": model}, {"m": trace})[["fia", "nml", "log_evidence"]]
        .notna()
        .all(axis=None)
    )


def test_inputs_of_unequal_length_are_named():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b") * pm.Data("x", X), observed=Y)
        pm.set_data({"x": X[:10]})
    with pytest.raises(errors.DataError, match="do not fit"):
        mdl.mle(model)


def test_nml_charges_the_nested_model_less_where_fia_does_not():
    counts = ref.recognition_counts().loc[1]
    models = {"two": ref.recognition(counts), "one": ref.recognition(counts, detect_new=False)}
    table = mdl.compare(models, **QUICK)
    assert table.attrs["rank_by"] == "nml"
    assert table.at["one", "complexity"] > table.at["two", "complexity"]
    assert table.at["one", "nml_complexity"] < table.at["two", "nml_complexity"]


X = np.random.default_rng(0).normal(size=40)
Y = 0.9 * X + np.random.default_rng(1).normal(size=40)


def regressions(family):
    def body(slope):
        mean = pm.Normal("a", 0, 2) + (pm.Normal("b", 0, 2) * X if slope else 0)
        if family == "linear":
            pm.Normal("y", mean, pm.HalfNormal("sd", 2), observed=Y)
        else:
            pm.Bernoulli("y", logit_p=mean, observed=Y > 0)

    return {"null": model_of(lambda: body(False)), "slope": model_of(lambda: body(True))}


@pytest.mark.parametrize(("family", "criterion"), [("linear", "fractional"), ("logistic", "nml")])
def test_regressions_are_ranked(family, criterion):
    table = mdl.compare(regressions(family), random_seed=0)
    assert table.index[0] == "slope" and table.attrs["rank_by"] == criterion
    assert table[["k", "log_lik", "log_evidence", "elpd_loo", "bic"]].notna().all(axis=None)
    assert (
        table["fia"].isna().all()
        == ("bounds=" in table.at["slope", "notes"])
        == (family == "linear")
    )


def test_bounds_make_fia_sound_for_continuous_data():
    bounds = {"a": (-3, 3), "b": (-3, 3), "sd": (0.3, 5)}
    table = mdl.compare(regressions("linear"), bounds=bounds, **QUICK)
    assert table.attrs["rank_by"] == "fia" and table["fia_weight"].sum() == pytest.approx(1)
    assert table["nml"].isna().all() and "continuous" in table.at["null", "notes"]
    residuals = Y - np.polyval(np.polyfit(X, Y, 1), X)
    expected = stats.norm.logpdf(residuals, 0, residuals.std()).sum()
    assert table.at["slope", "log_lik"] == pytest.approx(expected)


def test_a_cell_that_fails_leaves_the_rest():
    pooled = model_of(
        lambda: pm.Binomial("y", 10, pm.Beta("p", pm.HalfNormal("a"), 1, shape=2), observed=[2, 7])
    )
    table = mdl.compare({"pooled": pooled, "free": ref.binomial(10, [2, 7])}, **QUICK)
    assert table.loc["pooled", ["rank", "nml"]].isna().all() and table.at["pooled", "k"] == 1
    assert "hierarchical" in table.at["pooled", "notes"] and table.at["free", "nml"] > 0


def test_disagreement_is_stated():
    models = {"free": ref.binomial(100, 59), "fair": ref.binomial_with(lambda: 0.5, 100, 59)}
    assert "prefer different models" in str(mdl.compare(models, **QUICK))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (
            {"models": {"a": ref.binomial(10, 2), "b": ref.binomial(10, 3)}},
            errors.DifferentDataError,
            "same data",
        ),
        (
            {"models": {"a": model_of(lambda: pm.Normal("m"))}},
            errors.NoLikelihoodError,
            "'a'.*observed=",
        ),
        ({"models": [ref.binomial()]}, errors.ArgumentError, "dict"),
        ({"models": {"a": None}}, errors.ArgumentError, "pm.Model"),
        (
            {"traces": {"a": trace_of(q=np.linspace(0.1, 0.9, 400))}},
            errors.TraceMismatchError,
            "'p'",
        ),
        ({"traces": {"b": None}}, errors.ArgumentError, "models are"),
        ({"criteria": ["waic"]}, errors.ArgumentError, "Use one of"),
        ({"rank_by": "best"}, errors.ArgumentError, "Use one of"),
        ({"rank_by": "loo", "criteria": ["fia"]}, errors.ArgumentError, "Add it"),
        ({"loo_unit": "row"}, errors.ArgumentError, "Use one of"),
        ({"bounds": {"a": {"q": (0, 1)}}}, errors.ArgumentError, "free variables"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        mdl.compare(**{"models": {"a": ref.binomial()}, **arguments})


def test_each_model_is_read_once_and_each_graph_compiled_once(monkeypatch):
    reads, graphs, read, compile_ = [], [], inputs.read_model, Program.__init__
    monkeypatch.setattr(inputs, "read_model", lambda *a: reads.append(a[0]) or read(*a))
    monkeypatch.setattr(
        Program,
        "__init__",
        lambda p, outputs, *rest: (
            graphs.append(tuple(outputs) * (1 + len(rest))) or compile_(p, outputs, *rest)
        ),
    )
    monkeypatch.setattr(pytensor, "function", None)
    pairs = {"flat": rate_model(1, 1), "peaked": rate_model(20, 20)}
    table = mdl.compare(*({name: pair[i] for name, pair in pairs.items()} for i in (0, 1)))
    assert table[["fia", "nml", "log_evidence", "elpd_loo"]].notna().all(axis=None)
    assert len(reads) == 2
    computed = [
        outputs
        for outputs in graphs
        if any(len(list(pytensor.graph.ancestors([x]))) > 3 for x in outputs)
    ]
    assert computed and len(set(computed)) == len(computed)

"""`recovery` against enumeration and the published table."""

import pickle

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import xlogy

import pymc_mdl as mdl
from pymc_mdl import errors
from pymc_mdl.geometry.fitter import Fitter
from tests import reference_models as ref
from tests.reference_models import binomial_complexity, model_of

COIN = {"free": ref.binomial(30, 12), "fair": ref.binomial_with(lambda: 0.5, 30, 12)}
HEADS = np.arange(31)
GAIN = xlogy(HEADS, HEADS / 15) + xlogy(30 - HEADS, 2 - HEADS / 15)


def rate(result, criterion, generator, selected):
    return float(result.rates.sel(criterion=criterion, generator=generator, selected=selected))


@pytest.mark.parametrize(
    ("parameters", "chances"),
    [
        (None, stats.betabinom.pmf(HEADS, 30, 0.5, 0.5)),
        ("prior", np.full(31, 1 / 31)),
        ({"free": {"p": 0.7}}, stats.binom.pmf(HEADS, 30, 0.7)),
        ({"free": {"p": [0.5, 0.8]}}, stats.binom.pmf(HEADS, 30, [[0.5], [0.8]]).mean(0)),
    ],
)
def test_rates_equal_enumeration(parameters, chances):
    result = mdl.recovery(COIN, 4000, parameters=parameters, random_seed=0)
    nml = np.log(stats.binom.pmf(HEADS, 30, HEADS / 30).sum())
    penalties = {"fia": binomial_complexity(30), "nml": nml, "aic": 1, "bic": np.log(30) / 2}
    for criterion, penalty in penalties.items():
        for generator, weights in (("free", chances), ("fair", stats.binom.pmf(HEADS, 30, 0.5))):
            error = float(result.se.sel(criterion=criterion, generator=generator, selected="free"))
            assert (
                abs(rate(result, criterion, generator, "free") - weights @ (penalty < GAIN))
                < 4 * error
            )
    assert result.failures.sum() == 0 and result.differences.sizes["dataset"] == 4000
    assert "Per cent" in str(pickle.loads(pickle.dumps(result)))


def test_binomial_errors_cover_the_truth():
    truth = stats.betabinom.pmf(HEADS, 30, 0.5, 0.5) @ (GAIN > 1)
    runs = [mdl.recovery(COIN, 400, criteria=["aic"], random_seed=seed) for seed in range(100)]
    assert sum(abs(r.rates[0, 0, 0] - truth) <= 2 * r.se[0, 0, 0] for r in runs) >= 90


@pytest.mark.parametrize(("n", "expected"), [(20, [100, 96, 64, 100]), (150, [100, 100, 87, 100])])
def test_flmp_against_lim(n, expected):
    design = {"n": n, "factors": (2, 8), "parameter_range": (0.001, 0.999)}
    models = {"FLMP": mdl.models.flmp(**design), "LIM": mdl.models.lim(**design)}
    result = mdl.recovery(models, 2000, criteria=("aic", "fia"), random_seed=0)
    found = [100 * rate(result, c, name, name) for name in models for c in ("aic", "fia")]
    np.testing.assert_allclose(found, expected, atol=3)
    assert result.failures.sum() <= 8


def test_models_that_lay_the_data_out_differently():
    y = np.array([3, 8])
    stacked = ref.binomial(10, y)

    def split():
        p, q = pm.Uniform("p"), pm.Uniform("q")
        pm.Multinomial("second", 10, pt.stack([q, 1 - q]), observed=[8, 2])
        pm.Binomial("first", 10, p, observed=3)

    result = mdl.recovery(
        {"stacked": stacked, "split": model_of(split)}, 50, criteria=["aic"], random_seed=0
    )
    np.testing.assert_allclose(result.differences, 0, atol=1e-4)
    np.testing.assert_allclose(result.rates, 0.5)


def test_continuous_data_come_from_the_prior():
    x = np.linspace(-1, 1, 30)

    def line(slope):
        mean = pm.Normal("a") + (pm.Normal("b") * x if slope else 0)
        pm.Normal("y", mean, pm.LogNormal("sd", 0, 0.3), observed=np.zeros(30))

    models = {"null": model_of(lambda: line(False)), "line": model_of(lambda: line(True))}
    result = mdl.recovery(models, 2000, random_seed=0)
    assert set(result.parameters.values()) == {"its own prior"} and "own prior" in str(result)
    false_alarms = stats.f.sf(28 * np.expm1(2 / 30), 1, 28)
    assert rate(result, "aic", "null", "line") == pytest.approx(false_alarms, abs=0.03)
    assert result.rates.sel(criterion="nml").isnull().all() and "continuous" in str(result)


def test_failed_fits_are_counted_and_shown(monkeypatch):
    fit = Fitter.fit

    def failing(self, data, *arguments):
        found = fit(self, data, *arguments)
        found.converged[:3] = False
        return found

    monkeypatch.setattr(Fitter, "fit", failing)
    result = mdl.recovery(COIN, 20, criteria=["aic"], random_seed=0)
    assert result.failures.sel(model="free").values.tolist() == [
        3,
        3,
    ] and "6 of 80 fits failed" in str(result)


def test_placeholder_counts_are_not_mistaken_for_hidden_data():
    stimuli = np.random.default_rng(0).normal(size=(30, 2))
    model = mdl.models.gcm(stimuli, n=20, exemplars=stimuli[:18], categories=np.arange(18) // 6)
    assert mdl.recovery({"gcm": model}, 5, criteria=["aic"]).rates.item() == 1


def test_errors():
    with pytest.raises(errors.ArgumentError, match="n_datasets"):
        mdl.recovery(COIN, 0)
    with pytest.raises(errors.ArgumentError, match="no value of 'p'"):
        mdl.recovery(COIN, 5, parameters={"free": {"q": 1}})
    with pytest.raises(errors.DifferentDataError):
        mdl.recovery({"a": ref.binomial(10, 2), "b": ref.binomial(20, 2)})


@pytest.mark.slow
def test_evidence_is_opt_in():
    result = mdl.recovery(
        COIN, 3, criteria=["evidence", "aic"], parameters={"free": {"p": 0.99}}, random_seed=0
    )
    gaps = result.differences.sel(generator="free", model="fair")
    heads = HEADS[abs(2 * GAIN[15:, None] - 2 - gaps.sel(criterion="aic").values).argmin(0) + 15]
    np.testing.assert_allclose(
        gaps.sel(criterion="evidence"), -np.log(31) - stats.binom.logpmf(heads, 30, 0.5), atol=0.05
    )


def test_placeholders_need_not_agree():
    def models(second):
        pooled = model_of(lambda: pm.Binomial("y", [9, 9], pm.Uniform("p"), observed=second))
        return {"separate": ref.binomial([9, 9], [2, 7]), "pooled": pooled}

    same, other = (mdl.recovery(models(y), 50, random_seed=0) for y in ([2, 7], [0, 0]))
    assert np.array_equal(same.differences, other.differences)

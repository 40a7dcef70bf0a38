"""Posteriors that are drawn without PyMC's samplers."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mdl as mdl
from pymc_mdl.model.density import joint_density
from pymc_mdl.model.reading import read_model
from pymc_mdl.posterior.direct import direct_draws
from tests.criteria.evidence import cases
from tests.reference_models import model_of

KNOWN = """conjugate_regression forgetting_power ordered_by_potential vague_gamma_precision
    circular_mean_at_the_cut lkj_covariance mixture_of_three eight_schools_non_centred"""


def drawn(model, seed=0):
    description = read_model(model)
    return direct_draws(joint_density(description, description.free), np.random.SeedSequence(seed))


@pytest.mark.parametrize("name", KNOWN.split())
def test_known_evidence(name):
    model, truth, potentials = cases.built(name)
    result = mdl.evidence(model, potentials=potentials, random_seed=0)
    assert result.sound and result.diagnostics.source == "direct"
    assert result.value == pytest.approx(truth, abs=4 * result.se + 0.002)


def test_the_draws_have_the_posterior_distribution():
    model = model_of(lambda: pm.Poisson("y", pm.Gamma("rate", 0.3, 0.001), observed=[0, 1, 0]))
    rate = drawn(model)[0]["rate"].values.ravel()
    assert stats.kstest(rate[::4], stats.gamma(1.3, scale=1 / 3.001).cdf).pvalue > 0.001


def test_uniform_priors_to_1000():
    t = np.linspace(0.1, 30, 60)
    y = np.exp(-0.1 * t) + 0.05 * np.random.default_rng(0).normal(size=60)

    def body():
        a, rate, sd = (pm.Uniform(name, 0, 1000) for name in ("a", "rate", "sd"))
        pm.Normal("y", a * pm.math.exp(-rate * t), sd, observed=y)

    a, rate = np.meshgrid(np.arange(0.8, 1.2, 0.002), np.arange(0.07, 0.13, 0.0003))
    squares = ((y - a[..., None] * np.exp(-rate[..., None] * t)) ** 2).sum(-1)
    logs = special.gammaln(29.5) - 29.5 * np.log(squares / 2) - 30 * np.log(2 * np.pi)
    truth = special.logsumexp(logs) + np.log(0.002 * 0.0003 / 2 / 1e9)
    result = mdl.evidence(model_of(body), random_seed=0)
    assert result.diagnostics.source == "direct" and result.value == pytest.approx(truth, abs=0.01)


def test_a_dim_that_is_numbered_like_the_chains():
    y = np.array([-6.0, -2, 2, 6])
    with pm.Model(coords={"level": range(4)}) as model:
        pm.Normal("y", pm.Normal("m", dims="level"), observed=y)
    result = mdl.evidence(model, random_seed=0)
    assert result.diagnostics.source == "direct" and not result.diagnostics.redrawn
    assert result.value == pytest.approx(stats.norm.logpdf(y, 0, 2**0.5).sum(), abs=0.01)


def test_a_funnel_is_left_to_nuts():
    assert drawn(model_of(lambda: cases.eight_schools(centred=True))) is None


def test_the_table_says_which_was_used():
    table = mdl.compare({"m": cases.built("two_of_ten")[0]}, criteria=["evidence"])
    assert table.attrs["sources"] == {"m": "direct"} and "drawn directly" in str(table)


@pytest.mark.slow
def test_an_integer_is_left_to_pymc():
    table = mdl.compare({"m": cases.built("change_point")[0]}, criteria=["evidence"], cores=1)
    assert table.attrs["sources"] == {"m": "NUTS"} and "PyMC's sampler" in str(table)


@pytest.mark.slow
def test_two_standard_errors_cover():
    y = np.array([0, 3, 1, 0, 2, 6, 1, 1])
    model = model_of(lambda: pm.Poisson("y", pm.Gamma("rate", 0.001, 0.001), observed=y))
    shape, rate = 0.001 + y.sum(), 0.001 + len(y)
    evidence = special.gammaln(shape) - shape * np.log(rate) - special.gammaln(y + 1).sum()
    evidence += 0.001 * np.log(0.001) - special.gammaln(0.001)
    loo = stats.nbinom.logpmf(y, shape - y, (rate - 1) / rate).sum()
    runs = [
        mdl.compare({"m": model}, criteria=["evidence", "loo"], random_seed=seed).iloc[0]
        for seed in range(100)
    ]
    assert sum(abs(run.log_evidence - evidence) < 2 * run.evidence_se for run in runs) >= 90
    assert sum(abs(run.elpd_loo - loo) < 2 * run.elpd_mcse for run in runs) >= 90

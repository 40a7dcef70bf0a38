"""HSSM's default model, against the Wiener density written out as a series."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import optimize, special, stats

import pymc_mdl as mdl
from pymc_mdl import errors
from tests.fisher.test_choice_times import DIFFUSION, by_differences
from tests.races import ballistic
from tests.reference_models import model_of

pytestmark = pytest.mark.slow
NAMES = ["v", "a", "z", "t"]


def trials(count=150, step=1e-3):
    rng = np.random.default_rng(0)
    paths = rng.normal(0.6 * step, step**0.5, (count, 10_000)).cumsum(1)
    ends = (abs(paths) > 1).argmax(1)
    return pd.DataFrame({"rt": 0.3 + ends * step, "response": np.sign(paths[range(count), ends])})


def pointwise(data, v, a, z, t):
    """With HSSM's 5% of lapses, uniform on 20 s. Its `a` is half the bounds' distance."""
    upper = data.response.to_numpy() > 0
    v, w, a = np.where(upper, -v, v), np.where(upper, 1 - z, z), 2 * a
    time = np.maximum(data.rt.to_numpy() - t, 1e-9)
    images = w[..., None] + 2 * np.arange(-7, 8)
    series = (images * np.exp(-(images**2) / (2 * time / a**2)[..., None])).sum(-1)
    density = a * np.exp(-v * a * w - v**2 * time / 2) * series / np.sqrt(2 * np.pi * time**3)
    return np.log(0.95 * density + 0.05 / 20)


def test_the_table():
    from arviz_stats import loo

    data = trials()
    model = pytest.importorskip("hssm").HSSM(data)
    trace = model.sample(chains=2, cores=1, draws=500, tune=500, random_seed=0)

    row = mdl.compare({"m": model}, {"m": trace}, random_seed=0, progressbar=False).loc["m"]

    draws = np.array([trace.posterior[name].values.ravel() for name in NAMES])
    best = optimize.minimize(
        lambda x: -pointwise(data, *x).sum(), draws.mean(1), method="Nelder-Mead"
    )
    proposal = stats.multivariate_t(draws.mean(1), np.cov(draws), df=5, seed=0)
    x = proposal.rvs(5000)
    v, a, z, t = x.T
    prior = stats.norm.logpdf(v, 0, 2) + stats.uniform.logpdf(z)
    prior += stats.halfnorm.logpdf(a, 0, 2) + stats.halfnorm.logpdf(t, 0, 2)
    weights = pointwise(data, *x.T[..., None]).sum(1) + prior - proposal.logpdf(x)
    assert (row.k, row.log_lik) == (4, pytest.approx(-best.fun, abs=0.01))
    assert row.bic == pytest.approx(4 * np.log(150) - 2 * row.log_lik)
    assert row.log_evidence == pytest.approx(special.logsumexp(weights) - np.log(5000), abs=0.05)
    assert row.elpd_loo == pytest.approx(loo(trace).elpd, abs=0.01)
    assert mdl.loo(model.pymc_model, trace, random_seed=0).elpd == pytest.approx(row.elpd_loo)


def test_a_ballistic_accumulator():
    lba = pytest.importorskip("hssm.likelihoods.analytical").LBA2

    def body():
        v0, v1, spread, gap = pm.Flat("x", shape=4) / 10
        lba("y", A=spread, b=spread + gap, v0=v0, v1=v1, observed=np.array([[0.5, 0], [0.6, 1]]))

    # HSSM's drifts have a standard deviation of 0.1, and its b must exceed 0.2.
    point = [2.5, 1.0, 1.2, 1.0]
    found = mdl.fisher_information(model_of(body), {"x": point}) / 2
    truth = by_differences(ballistic, [*point, 0], 0)[:4, :4]
    np.testing.assert_allclose(found, truth, atol=1e-3)


def test_the_information_without_lapses():
    hssm, data = pytest.importorskip("hssm"), trials(20)
    point = {"v": 1, "a": 0.75, "z": 0.45, "t": 0.2}
    found = mdl.fisher_information(hssm.HSSM(data, p_outlier=None), point).loc[NAMES, NAMES]
    half = np.array([1, 0.5, 1, 1])
    np.testing.assert_allclose(found * np.outer(half, half) / 20, DIFFUSION, atol=1e-3)
    with pytest.raises(errors.UnsupportedModelError, match="p_outlier=None"):
        mdl.fisher_information(hssm.HSSM(data), point)

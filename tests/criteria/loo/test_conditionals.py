"""A marginal Gaussian process, against refits without each value by sums over a grid."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mdl as mdl
from tests.criteria.evidence.multimodal import on_grid
from tests.criteria.evidence.traces import trace_of

X = np.linspace(0, 5, 30)
Y = np.sin(X) + np.random.default_rng(0).normal(0, 0.3, 30)
GRID = np.linspace(0.5, 3, 126)


def log_marginal(kept):
    squares = np.subtract.outer(X[kept], X[kept]) ** 2
    noise = (0.3**2 + 1e-6) * np.eye(kept.sum())
    covariances = (np.exp(-squares / (2 * length**2)) + noise for length in GRID)
    return np.array([stats.multivariate_normal(cov=c).logpdf(Y[kept]) for c in covariances])


def process(y):
    with pm.Model() as model:
        kernel = pm.gp.cov.ExpQuad(1, pm.Uniform("length", 0.49, 3.01))
        pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", X[:, None], y, 0.3)
    return model


def test_each_value_given_the_others():
    whole, rng = log_marginal(np.ones(30, bool)), np.random.default_rng(0)
    without = [special.logsumexp(log_marginal(np.arange(30) != i)) for i in range(30)]
    exact = special.logsumexp(whole) - np.array(without)
    trace = trace_of({"length": on_grid(GRID, whole, True, rng, 4000)[0]})
    with pm.Model() as independent:
        pm.Normal("y", 0, 1, observed=Y)

    found = mdl.loo(process(Y), trace, random_seed=0)
    models = {"process": process(Y), "independent": independent}
    table = mdl.compare(models, {"process": trace}, criteria=["loo"], random_seed=0)

    np.testing.assert_allclose(found.elpd_i, exact, atol=0.03)
    gap = stats.norm.logpdf(Y).sum() - found.elpd
    assert table.loc["independent"].elpd_diff == pytest.approx(gap)

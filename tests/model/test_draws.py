"""Prior draws against known moments."""

import numpy as np
import pymc as pm
import pytest
from scipy import sparse, stats

from pymc_mdl.model.draws import prior_draws
from pymc_mdl.model.reading import read_model

COUNT = 20_000
PATH = np.eye(4, k=1) + np.eye(4, k=-1)


def draws_of(model, count=COUNT):
    description = read_model(model, needs_likelihood=False)
    return prior_draws(description, description.free, count, np.random.default_rng(0))


@pytest.mark.parametrize("shape", [(4,), (2, 4)])
def test_stick_breaking_weights(shape):
    with pm.Model() as model:
        pm.StickBreakingWeights("w", pm.Uniform("alpha", 1, 4), K=3, shape=shape)
    draws = draws_of(model)
    assert draws["w"].shape == (COUNT, *shape)
    np.testing.assert_allclose(draws["w"].sum(-1), 1)
    # Given alpha, the first weight is Beta(1, alpha).
    levels = (1 - draws["w"][..., 0].T) ** draws["alpha"]
    assert stats.kstest(levels.ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("adjacency", [PATH, sparse.csr_matrix(PATH)])
def test_car_has_the_covariance_of_its_density(adjacency):
    with pm.Model() as model:
        pm.CAR("x", np.arange(4.0), adjacency, pm.Uniform("alpha", 0, 0.9), pm.Uniform("tau", 1, 5))
    draws = draws_of(model)
    alpha, tau = (draws[name][:, None, None] for name in ("alpha", "tau"))
    roots = np.linalg.cholesky(tau * (np.diag(PATH.sum(0)) - alpha * PATH))
    white = np.einsum("pij,pi->pj", roots, draws["x"] - np.arange(4))
    np.testing.assert_allclose(white.T @ white / COUNT, np.eye(4), atol=5 * np.sqrt(2 / COUNT))


def test_interpolated():
    with pm.Model() as model:
        pm.Interpolated("x", np.linspace(0, 1, 5), np.linspace(0, 2, 5))
    assert stats.kstest(draws_of(model, 500)["x"], stats.beta(2, 1).cdf).pvalue > 1e-3

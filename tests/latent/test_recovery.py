"""Recovery simulates new participants."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl.geometry.analysis import Analysis

COUNTS = np.resize([8, 12, 17, 14], 12)


def rates(latent):
    with pm.Model() as model:
        a, b = pm.Uniform("a", 2, 6), pm.Uniform("b", 2, 6)
        if latent:
            pm.Binomial("y", 20, pm.Beta("p", a, b, shape=12), observed=COUNTS)
        else:
            pm.BetaBinomial("y", n=20, alpha=a, beta=b, observed=COUNTS)
    return model


def test_simulated_groups_follow_the_marginal_distribution():
    likelihood = Analysis.of(rates(True), None, None, 0).structure.likelihood
    [counts] = likelihood.simulate(np.tile([[2.0], [5.0]], 500), np.random.default_rng(0)).parts
    assert counts.mean() == pytest.approx(stats.betabinom.mean(20, 2, 5), rel=0.03)
    assert counts.var(0, ddof=1).mean() == pytest.approx(stats.betabinom.var(20, 2, 5), rel=0.06)


@pytest.mark.slow
def test_two_ways_to_write_a_model_fit_every_data_set_alike():
    models = {"latent": rates(True), "closed": rates(False)}
    found = mdl.recovery(
        models, 8, criteria=["aic"], parameters="prior", random_seed=0, progressbar=False, cores=1
    )
    assert abs(found.differences.to_numpy()).max() < 0.002

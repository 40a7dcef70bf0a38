import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import stats

from pymc_mdl.model.draws import prior_draws
from pymc_mdl.model.prior_kinds import may_be_narrowed
from pymc_mdl.model.reading import read_model
from pymc_mdl.numerics.integrate.ordered import Ascending
from pymc_mdl.posterior.prior_mass import prior_mass
from tests.criteria.evidence.cases import log_chance_of_order, require


def described(model):
    return read_model(model, None, needs_likelihood=False)


def mass_of(model, seed):
    return prior_mass(described(model), {}, 0.007, np.random.default_rng(seed))


@pytest.mark.parametrize("seed", range(8))
def test_chance_of_order_is_within_its_error(seed):
    rng = np.random.default_rng(seed)
    means = np.sort(rng.normal(size=2 + seed)) + rng.normal(0, 0.3, 2 + seed)
    with pm.Model() as model:
        pm.Normal("x", means, 1.5, transform=transforms.ordered)
    mass = mass_of(model, seed)
    assert 0 < mass.se < 0.002
    assert mass.log_mass == pytest.approx(log_chance_of_order(means, 1.5), abs=2 * mass.se)


def test_a_constraint_is_counted_within_the_order():
    with pm.Model() as model:
        x = pm.Exponential("x", [1, 3], transform=transforms.ordered)
        require("above", pm.Uniform("u", 0, 100) < 100 * pt.exp(-x[0]))
    # The first is below the second with density exp(−4x), and u is allowed with chance exp(−x).
    masses = [mass_of(model, seed) for seed in range(20)]
    errors = np.array([(mass.log_mass - np.log(1 / 5)) / mass.se for mass in masses])
    assert (abs(errors) < 2).mean() >= 0.85 and abs(errors).max() < 4


def test_draws_in_order_follow_the_prior():
    rng, means = np.random.default_rng(0), np.array([0.5, 0, 1])
    grid = np.linspace(-6, 7, 4000)
    draws = Ascending(grid, stats.norm.cdf(grid, means[:, None])).draws(20_000, rng)
    free = rng.normal(means, size=(200_000, 3))
    kept = free[(np.diff(free) > 0).all(1)]
    assert (np.diff(draws) >= 0).all()
    for ours, theirs in zip([*draws.T, *np.diff(draws).T], [*kept.T, *np.diff(kept).T]):  # noqa: B905
        assert stats.ks_2samp(ours, theirs).pvalue > 1e-4


def test_dirichlet_draws_have_beta_margins():
    a = np.array([[0.05, 1, 3], [2, 2, 0.5]])
    with pm.Model() as model:
        pm.Dirichlet("x", a, shape=(2, 2, 3))
    description = described(model)
    x = prior_draws(description, description.free, 5000, np.random.default_rng(0))["x"]
    assert np.allclose(x.sum(-1), 1)
    levels = stats.beta.cdf(x, a, a.sum(-1, keepdims=True) - a).reshape(len(x), -1)
    assert stats.kstest(levels, "uniform").pvalue.min() > 1e-4
    assert abs(np.corrcoef(x[:, 0, 1, 0], x[:, 1, 1, 0])[0, 1]) < 0.06


def test_a_copy_of_the_default_transform_narrows_nothing():
    with pm.Model() as model:
        pm.LKJCorr("x", n=3, eta=2, default_transform=transforms.CholeskyCorrTransform(3))
    assert not may_be_narrowed(described(model).free[0])

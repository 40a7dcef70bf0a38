import functools
import pickle
import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import stats

from pymc_mdl.core.errors import (
    ArgumentError,
    DataError,
    ImproperPriorError,
    UnsoundEstimateWarning,
    UnsupportedModelError,
)
from pymc_mdl.criteria.evidence import evidence
from pymc_mdl.criteria.fit import mle
from pymc_mdl.criteria.loo.elpd import loo
from tests.criteria.evidence import cases
from tests.criteria.evidence.traces import trace_of, walked_draws

pytestmark = pytest.mark.filterwarnings("error::pymc_mdl.core.errors.MDLWarning")
# The published truths have three decimals.
TRUTH_ERROR = 0.002


def assert_right(result, truth):
    assert result.sound
    assert result.se < 0.015
    assert result.value == pytest.approx(truth, abs=4 * result.se + TRUTH_ERROR)


@pytest.mark.parametrize("name", cases.CASES)
def test_from_a_trace(name):
    model, truth, potentials = cases.built(name)
    trace = trace_of(walked_draws(model, potentials))
    assert_right(evidence(model, trace, potentials=potentials, random_seed=0), truth)


SAMPLED = """two_of_ten forgetting_power ordered_by_transform ordered_by_potential ordered_rates
    log_transform_on_a_normal transform_turned_off invalid_probability circular_mean_at_the_cut
    dependent_bounds outlier_flags change_point missing_counts partly_missing_rows
    likelihood_as_a_potential likelihood_without_gradients named_dims sign_flip mixture_of_two
    mixture_with_allocations eight_schools_non_centred"""


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLED.split())
def test_without_a_trace(name):
    model, truth, potentials = cases.built(name)
    assert_right(evidence(model, potentials=potentials, random_seed=0, cores=1), truth)


@pytest.mark.slow
@pytest.mark.parametrize("own_trace", [True, False])
def test_centred_eight_schools_is_right_or_marked(own_trace):
    with pm.Model():
        truth = cases.eight_schools(centred=True)
        trace = pm.sample(chains=4, cores=1, random_seed=0, quiet=True) if own_trace else None
        # Without its statistics a trace shows no divergences.
        for given in (trace, trace.posterior) if own_trace else (None,):
            with warnings.catch_warnings(action="ignore", category=UnsoundEstimateWarning):
                result = evidence(trace=given, random_seed=0, cores=1)
            # Chains that miss the funnel's neck, τ < 1.5, lose 29% of the mass: 0.35 nats.
            assert result.value == pytest.approx(truth, abs=0.05 if result.sound else 0.35)


@pytest.mark.parametrize("coefficients", [1, 50, 200])
def test_regression_in_many_dimensions(coefficients):
    with pm.Model() as model:
        truth = cases.regression(coefficients)
    trace = trace_of(cases.regression_draws(coefficients, np.random.default_rng(0)))
    assert_right(evidence(model, trace, random_seed=0), truth)


@functools.cache
def mixture(name):
    model, truth, _ = cases.built(name)
    return model, truth, walked_draws(model)


@pytest.mark.parametrize("flipped", ["none", "one chain", "half at random"])
@pytest.mark.parametrize("name", ["mixture_of_two", "mixture_with_different_priors"])
def test_label_switching(name, flipped):
    model, truth, draws = mixture(name)
    rng = np.random.default_rng(1)
    ascending = draws["mu"][:, 0] < draws["mu"][:, 1]
    if flipped == "none":
        wanted = np.ones(len(ascending), bool)
    else:
        wanted = np.arange(4096) >= 1024 if flipped == "one chain" else rng.random(4096) < 0.5
    # Reweighting the relabelled draws makes them exact draws of the mode they are put in.
    means = [0, 0] if name == "mixture_of_two" else [-0.5, 0.5]
    moved = {}
    for side in (True, False):
        turn = (ascending != side)[:, None]
        mode = {key: np.where(turn, x[:, ::-1], x) for key, x in draws.items()}
        gain = stats.norm.pdf(mode["mu"], means, 3) / stats.norm.pdf(draws["mu"], means, 3)
        weights = gain.prod(1) / gain.prod(1).sum()
        rows = rng.choice(4096, 4096, p=weights)
        moved[side] = {key: x[rows] for key, x in mode.items()}
    mixed = {key: np.where(wanted[:, None], moved[True][key], moved[False][key]) for key in draws}
    result = evidence(model, trace_of(mixed), random_seed=0)
    assert result.diagnostics.labellings == 2
    assert_right(result, truth)


@pytest.mark.parametrize("unit", [1, 1e-12, 1e12])
def test_labellings_are_counted_in_any_units(unit):
    y, variance = np.array([5.0, 7, 9]), 1 / (4 + 0.01)
    with pm.Model() as model:
        pm.Normal("y", abs(pm.Normal("a", 0, 10 * unit, shape=3) / unit), 0.5, observed=y)
    a = np.random.default_rng(0).normal(4 * y * variance, variance**0.5, (2000, 3))
    result = evidence(model, trace_of({"a": a * unit}), random_seed=0)
    assert (result.diagnostics.labellings, result.diagnostics.redrawn) == (8, False)
    assert_right(result, np.log(8) + stats.norm.logpdf(y, 0, np.hypot(10, 0.5)).sum())


def test_too_many_labellings_are_marked():
    centres, rng = np.arange(7) * 10.0, np.random.default_rng(0)
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 1000, shape=7)
        pm.NormalMixture("y", np.ones(7) / 7, mu, sigma=1, observed=centres)
    with pytest.warns(UnsoundEstimateWarning, match="Order the components"):
        evidence(model, trace_of({"mu": rng.normal(centres, 1, (2000, 7))}), random_seed=0)


NEIGHBOURS = np.array([[0, 1, 0, 0], [1, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0]])
PRIORS = {
    "Normal": lambda: pm.Normal("x", 1, 2),
    "Cauchy": lambda: pm.Cauchy("x", 0, 1),
    "StudentT": lambda: pm.StudentT("x", 3),
    "Laplace": lambda: pm.Laplace("x", 0, 1),
    "HalfCauchy": lambda: pm.HalfCauchy("x", 5),
    "Exponential": lambda: pm.Exponential("x", 2),
    "Gamma": lambda: pm.Gamma("x", 0.5, 2),
    "LogNormal": lambda: pm.LogNormal("x"),
    "Weibull": lambda: pm.Weibull("x", 2, 1),
    "Beta": lambda: pm.Beta("x", 0.5, 0.5),
    "Triangular": lambda: pm.Triangular("x", 0, 3, 1),
    "TruncatedNormal": lambda: pm.TruncatedNormal("x", 0, 1, lower=1),
    "Truncated": lambda: pm.Truncated("x", pm.Gamma.dist(2, 1), upper=2),
    "Mixture": lambda: pm.NormalMixture("x", [0.3, 0.7], [0, 2], sigma=1),
    "VonMises": lambda: pm.VonMises("x", 3, 0.1),
    "Dirichlet": lambda: pm.Dirichlet("x", np.ones((2, 3))),
    "StickBreaking": lambda: pm.StickBreakingWeights("x", 2, 3),
    "ZeroSum": lambda: pm.ZeroSumNormal("x", shape=(3, 4), n_zerosum_axes=2),
    "MvNormal": lambda: pm.MvNormal("x", [0, 1], [[1, 0.5], [0.5, 1]]),
    "RandomWalk": lambda: pm.GaussianRandomWalk("x", init_dist=pm.Normal.dist(), steps=3),
    "LKJCorr": lambda: pm.LKJCorr("x", n=4, eta=2),
    "LKJCholeskyCov": lambda: pm.LKJCholeskyCov(
        "x", n=3, eta=1.5, sd_dist=pm.Exponential.dist(1), compute_corr=False
    ),
    "LKJCholeskyCov with deviations that could be negative": lambda: pm.LKJCholeskyCov(
        "x", n=2, eta=1, sd_dist=pm.Normal.dist(shape=2), compute_corr=False
    ),
    "CAR": lambda: pm.CAR("x", np.zeros(4), NEIGHBOURS, 0.5, 2.0, shape=(2, 4)),
    "CAR with parents": lambda: pm.CAR(
        "x", np.zeros(4), NEIGHBOURS, pm.Beta("alpha", 2, 2), pm.Gamma("tau", 5, 5)
    ),
    "CustomDist with dist and its own logp": lambda: pm.CustomDist(
        "x", dist=lambda size: pm.Normal.dist(size=size), logp=lambda x: -(x**2) / 2
    ),
    "Wishart": lambda: pm.Wishart("x", 5, np.eye(2)),
    "Poisson": lambda: pm.Poisson("x", 4),
    "Categorical": lambda: pm.Categorical("x", [0.2, 0.5, 0.3], shape=2),
    "ordered": lambda: pm.Gamma("x", [1, 2, 3], 1, transform=transforms.ordered),
    "ordered downward in rows": lambda: pm.Normal(
        "x", [[0, 1, 3], [1, 0, -1]], [1, 2, 0.5], transform=transforms.Ordered(ascending=False)
    ),
    "ordered and positive": lambda: pm.Normal(
        "x", [0, 1, 2], transform=transforms.Ordered(positive=True)
    ),
    "ordered against the prior": lambda: pm.Normal("x", [8, 0], transform=transforms.ordered),
    "ordered within different bounds": lambda: pm.Normal(
        "x",
        shape=2,
        default_transform=transforms.Interval(
            bounds_fn=lambda *_: (pt.constant([-1.0, -3.0]), pt.constant([3.0, 1.0]))
        ),
        transform=transforms.ordered,
    ),
    "ordered with parents": lambda: pm.Normal(
        "x", pm.Normal("centre"), shape=(2, 3), transform=transforms.Ordered(ascending=False)
    ),
}


@pytest.mark.parametrize("family", PRIORS)
def test_a_prior_alone_has_evidence_zero(family):
    with pm.Model() as model:
        # A likelihood of one that mentions x, so that x is integrated and not just dropped.
        pm.Potential("one", 1e-300 * pt.tanh(PRIORS[family]()).sum())
    assert_right(evidence(model, trace_of(walked_draws(model)), random_seed=0), 0)


def test_a_model_without_a_likelihood_needs_no_sampling():
    with pm.Model():
        pm.Normal("x", 0, pm.HalfCauchy("sd", 1), shape=50)
        assert (evidence().value, evidence().se) == (0, 0)


def test_no_free_parameter():
    with pm.Model():
        pm.Binomial("y", 10, 0.5, observed=[2, 6])
        result = evidence()
    assert result.value == pytest.approx(stats.binom.logpmf([2, 6], 10, 0.5).sum())
    assert result.se == 0
    assert pickle.loads(pickle.dumps(result)) == result


def test_impossible_data():
    with pm.Model(), pytest.raises(DataError, match="cannot produce the data"):
        pm.Binomial("y", 10, 0.0, observed=2)
        evidence()


def test_draws_that_round_onto_a_bound_still_count():
    with pm.Model() as model:
        pm.Binomial("y", 5, pm.Beta("p", 1, 0.05), observed=5)
    p = 1 - np.random.default_rng(0).beta(0.05, 6, 40_000)
    assert (p == 1).mean() > 0.1
    truth = stats.betabinom.logpmf(5, 5, 1, 0.05)
    assert_right(evidence(model, trace_of({"p": p}), random_seed=0), truth)


@pytest.mark.parametrize(
    "prior",
    [
        lambda: pm.Flat("level"),
        lambda: pm.HalfFlat("level"),
        lambda: pm.Flat("level", shape=2, transform=transforms.ordered).sum(),
    ],
)
def test_flat_prior_is_refused(prior):
    with pm.Model(), pytest.raises(ImproperPriorError, match="'level'"):
        pm.Normal("y", prior(), observed=1.0)
        evidence()


@pytest.mark.parametrize(
    ("prior", "potential"),
    [
        (pm.HalfFlat, lambda x: -pt.log(x)),
        (pm.Flat, lambda x: pt.switch(x > 0, 0, -np.inf)),
        (pm.Uniform, lambda x: -pt.log(x)),
    ],
)
def test_prior_that_a_potential_leaves_improper_is_refused(prior, potential):
    with pm.Model() as model:
        level = prior("level")
        pm.Potential("shape", potential(level))
        pm.Poisson("y", 10 * level, observed=[4, 5])
    roles = {"shape": "prior"}
    with pytest.raises(ImproperPriorError, match="'level'"):
        evidence(model, trace_of(walked_draws(model, roles)), potentials=roles, random_seed=0)


def _custom(expression):
    return lambda name: pm.CustomDist(name, dist=lambda size: expression(pm.Normal.dist(size=size)))


@pytest.mark.parametrize(
    "prior",
    [
        lambda name: pm.Censored(name, pm.Normal.dist(), 0, None),
        lambda name: pm.Mixture(name, [0.5, 0.5], [pm.DiracDelta.dist(0.0), pm.Normal.dist()]),
        _custom(lambda x: pt.clip(x, 0, np.inf)),
        _custom(lambda x: pm.Censored.dist(x, 0, None)),
    ],
)
def test_prior_with_point_masses_is_refused(prior):
    with pm.Model(), pytest.raises(UnsupportedModelError, match="'level' has point masses"):
        pm.Normal("y", prior("level"), observed=1.0)
        evidence()


def test_a_variable_outside_the_likelihood_can_still_limit_its_parent():
    with pm.Model() as model:
        level = pm.Normal("level")
        pm.Normal("y", level, observed=2.5)
        pm.Normal("next", 0, sigma=level)
    rng = np.random.default_rng(0)
    levels = rng.normal(1.25, 0.5**0.5, 5000)
    levels = levels[levels > 0][:4000]
    trace = trace_of({"level": levels, "next": rng.normal(0, levels)})
    truth = stats.norm.logpdf(2.5, 0, 2**0.5) + stats.norm.logcdf(1.25 / 0.5**0.5) + np.log(2)
    assert_right(evidence(model, trace, random_seed=0), truth)


@pytest.mark.parametrize("rows", [(), (2,)])
def test_car_likelihood_equals_its_normal(rows):
    y = np.random.default_rng(0).normal(size=(*rows, 4))
    precision = 2 * (np.diag(NEIGHBOURS.sum(0)) - 0.5 * NEIGHBOURS)
    truth = stats.multivariate_normal(cov=np.linalg.inv(precision)).logpdf(y).sum()
    with pm.Model():
        pm.CAR("y", np.zeros(4), NEIGHBOURS, 0.5, 2.0, observed=y)
        assert evidence().value == pytest.approx(truth)
        assert loo().elpd == pytest.approx(truth)
        assert mle().log_likelihood == pytest.approx(truth)


@pytest.mark.parametrize("keywords", [{"tol": 0}, {"cores": 0}, {"random_seed": "a"}, {"trace": 3}])
def test_wrong_keyword(keywords):
    with pytest.raises(ArgumentError):
        evidence(cases.built("two_of_ten")[0], **keywords)

"""Invariances of the complexity, and the honesty of its standard error."""

import pickle

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats
from scipy.special import gammaln

import pymc_mdl as mdl
from tests import reference_models as ref
from tests.reference_models import binomial_complexity, model_of


def decay(seed, form):
    """A random design and data set, as a model in one of several equivalent forms."""
    rng = np.random.default_rng(seed)
    t, n = rng.uniform(0.2, 6, 5), rng.integers(15, 40, 5)
    y = rng.binomial(n, 0.9 * np.exp(-0.3 * t))

    def body():
        if form == "reparameterised":
            a = pm.math.sigmoid(pm.Normal("logit_a"))
            b = 1 / pm.Pareto("time_constant", 1, 0.5)
        elif form == "redundant":
            a, b = pm.Uniform("a1") * pm.Beta("a2", 2, 2), pm.Uniform("b", 0, 2)
        else:
            a, b = pm.Uniform("a"), pm.Uniform("b", 0, 2)
        if form == "trials":
            order = rng.permutation(n.sum())
            trials = np.concatenate([np.arange(m) < hits for m, hits in zip(n, y, strict=True)])
            pm.Bernoulli("y", a * pt.exp(-b * t.repeat(n)[order]), observed=trials[order])
            return
        p = a * pt.exp(-b * t)
        if form == "reordered":
            pm.Binomial("y", n[::-1], p[::-1], observed=y[::-1])
        elif form == "split":
            pm.Binomial("early", n[:2], p[:2], observed=y[:2])
            pm.Multinomial("late", n[2:], pt.stack([p, 1 - p], 1)[2:], observed=np.c_[y, n - y][2:])
        else:
            pm.Binomial("y", n, p, observed=y)

    return model_of(body)


@pytest.mark.parametrize("form", ["reparameterised", "redundant", "trials", "reordered", "split"])
@pytest.mark.parametrize("seed", range(3))
def test_complexity_does_not_depend_on_the_form(seed, form):
    plain, other = (mdl.fia(decay(seed, f), tol=0.003, random_seed=seed) for f in ("plain", form))
    assert other.k == 2
    assert abs(other.complexity - plain.complexity) < 4 * np.hypot(plain.se, other.se)
    if form != "trials":
        assert other.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-6)


def test_long_data_of_few_conditions_equal_their_totals():
    rng = np.random.default_rng(0)
    design, who = rng.normal(size=(6, 2)), rng.integers(6, size=(40, 500))
    y = rng.integers(3, size=who.shape)

    def logits(x):
        weights = pm.Uniform("w", -1, 1, shape=(2, 2))
        return pt.concatenate([pt.zeros_like(x[..., :1]), x @ weights], axis=-1)

    long = model_of(
        lambda: pm.Categorical("y", logit_p=logits(pt.constant(design[who])), observed=y)
    )
    counts = np.histogram2d(who.ravel(), y.ravel(), (range(7), range(4)))[0]
    short = model_of(
        lambda: pm.Multinomial(
            "y", counts.sum(1), pm.math.softmax(logits(pt.constant(design)), -1), observed=counts
        )
    )
    a, b = (mdl.fia(model, tol=0.002, random_seed=0) for model in (long, short))
    assert abs(a.complexity - b.complexity) < 4 * np.hypot(a.se, b.se)
    orderings = gammaln(counts.sum(1) + 1).sum() - gammaln(counts + 1).sum()
    assert a.log_likelihood + orderings == pytest.approx(b.log_likelihood, abs=1e-5)


COVERED = {
    "forgetting": (lambda: ref.forgetting("exponential"), 4.9055),
    "multinomial": (lambda: ref.multinomial([5] * 4), 1.5 * np.log(10 / np.pi) + 2 * np.log(np.pi)),
    "ordered": (
        lambda: ref.ordered_binomials(4, 10, "potential"),
        binomial_complexity([10] * 4) - np.log(24),
    ),
    "logit": (
        lambda: ref.binomial_with(lambda: pt.sigmoid(pm.Normal("a"))),
        binomial_complexity(10),
    ),
    "redundant": (
        lambda: ref.binomial_with(lambda: pm.Uniform("a") * pm.Uniform("b")),
        binomial_complexity(10),
    ),
    "wall": (lambda: ref.binomial(high=3), binomial_complexity(10)),
}


@pytest.mark.parametrize("name", COVERED)
def test_two_standard_errors_cover_the_truth(name):
    build, truth = COVERED[name]
    model = build()
    volumes = [mdl.jeffreys_volume(model, random_seed=seed) for seed in range(100)]
    assert sum(abs(v.complexity - truth) <= 2 * v.se for v in volumes) >= 90
    assert max(v.se for v in volumes) <= 0.01


def test_a_small_tol_is_reached():
    volume = mdl.jeffreys_volume(ref.source_monitoring(), tol=3e-4, random_seed=0)
    assert volume.se <= 3e-4
    assert volume.complexity == pytest.approx(12.6206, abs=0.002 + 3 * volume.se)


def test_draws_follow_jeffreys_prior_and_survive_pickling():
    volume = pickle.loads(
        pickle.dumps(mdl.jeffreys_volume(ref.multinomial([3, 4, 5]), random_seed=0))
    )
    draws = volume.sample(2000, random_seed=0)["w"].values
    assert draws.shape == (2000, 3)
    assert stats.kstest(draws[:, 2], stats.beta(0.5, 1).cdf).pvalue > 0.001


def test_fia_and_the_evidence_under_jeffreys_prior_converge():
    def gap(n):
        counts = [n // 2, 3 * n // 10, n // 5]
        model = model_of(
            lambda: pm.Multinomial("y", n, pm.Dirichlet("w", [0.5] * 3), observed=counts)
        )
        draws = np.random.default_rng(0).dirichlet(np.add(counts, 0.5), (4, 1000))
        trace = xr.Dataset({"w": (("chain", "draw", "w_dim_0"), draws)})
        fia = mdl.fia(model, tol=0.001, random_seed=0)
        return abs(fia.value + mdl.evidence(model, trace, random_seed=0).value)

    gaps = [gap(n) for n in (10, 100, 10_000)]
    assert gaps[0] > 0.05 and gaps[0] > 3 * gaps[1] and gaps[2] < 0.005

"""Models from pymc_extras.marginalize, against their marginal likelihoods written out."""

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, special, stats

import pymc_mdl as mdl
from pymc_mdl.core.errors import UnsupportedModelError
from tests.criteria.evidence.cases import normal_evidence
from tests.criteria.evidence.traces import trace_of, walked_draws

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
SEEN = RNG.binomial(1, 0.5 * RNG.binomial(1, 0.6, (30, 1)), (30, 4))


@pytest.fixture(scope="module")
def marginalize():
    return pytest.importorskip("pymc_extras").marginalize


def occupancy(seen=SEEN, rates=1):
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Uniform("share"), shape=len(seen))
        pm.Bernoulli("y", z[:, None] * pm.Uniform("p", shape=rates).prod(), observed=seen)
    return model


def by_site(share, p):
    hits = SEEN.sum(1)
    return np.log(share * p**hits * (1 - p) ** (4 - hits) + (1 - share) * (hits == 0))


def test_the_table_of_an_occupancy_model(marginalize):
    model = marginalize(occupancy(), ["z"])
    traces = {"m": trace_of(walked_draws(model))}
    criteria = ["evidence", "loo"]

    row = mdl.compare({"m": model}, traces, criteria=criteria, random_seed=0).loc["m"]

    grid = (np.arange(200) + 0.5) / 200
    terms = by_site(grid[:, None, None], grid[:, None]).reshape(-1, 30)
    total = special.logsumexp(terms.sum(1))
    left_out = total - special.logsumexp(terms.sum(1)[:, None] - terms, 0)
    best = optimize.minimize(lambda x: -by_site(*x).sum(), [0.5, 0.5], bounds=[(0.01, 0.99)] * 2)
    assert row.log_evidence == pytest.approx(total - np.log(200**2), abs=0.02)
    assert row.elpd_loo == pytest.approx(left_out.sum(), abs=4 * row.elpd_mcse)
    assert (row.k, row.log_lik) == (2, pytest.approx(-best.fun, abs=1e-4))


@pytest.mark.parametrize(("visits", "rates", "k"), [(4, 2, 2), (1, 1, 1)])
def test_redundancy_inside_the_sum_is_seen(marginalize, visits, rates, k):
    assert mdl.mle(marginalize(occupancy(SEEN[:, :visits], rates), ["z"]), random_seed=0).k == k


def test_a_variable_summed_out_of_a_prior(marginalize):
    y = np.array([0.3, 1.9, 1.1])
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", 0, 0.5 + 2 * pm.Bernoulli("z", 0.3)), observed=y)
    model = marginalize(model, ["z"])
    parts = [normal_evidence(y, 0, sd**2 + np.eye(3)) for sd in (0.5, 2.5)]

    found = mdl.evidence(model, trace_of(walked_draws(model)), random_seed=0)

    assert found.value == pytest.approx(special.logsumexp(parts, b=[0.7, 0.3]), abs=0.02)


def test_normal_effects_summed_out(marginalize):
    y = np.random.default_rng(0).normal(1, 2, 20)
    with pm.Model() as model:
        z = pm.Normal("z", pm.Normal("mu"), pm.HalfNormal("sd"), shape=20)
        pm.Normal("y", z, observed=y)

    fit = mdl.mle(marginalize(model, ["z"]), random_seed=0)

    assert fit.k == 2
    assert fit.log_likelihood == pytest.approx(stats.norm.logpdf(y, y.mean(), y.std()).sum())


def test_layouts_that_would_be_misread_are_refused(marginalize):
    with occupancy() as two:
        pm.Normal("other", two["z"], observed=np.zeros(30))
    with pytest.raises(UnsupportedModelError, match=r"'z' summed out.*joint density. Stack"):
        mdl.mle(marginalize(two, ["z"]))
    with pm.Model() as turned:
        pm.Bernoulli("y", pm.Bernoulli("z", 0.5, shape=4) * pm.Uniform("p"), observed=SEEN[:4])
    with pytest.raises(UnsupportedModelError, match="Transpose"):
        mdl.mle(marginalize(turned, ["z"]))

"""Models written in awkward ways give the numbers of the same models written plainly."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
import xarray as xr
from pytensor.conditional.op import ifelse
from pytensor.scan.utils import until
from pytest import approx
from scipy import sparse, stats

import pymc_mdl as mdl
from tests.tensor.black_boxes import (
    TIMES,
    Decay,
    DecayLogLikelihood,
    DecayThroughCotangent,
    decay,
    decay_jacobian,
)
from tests.tensor.comparing import PYTHON

pytestmark = pytest.mark.filterwarnings("error::pymc_mdl.MDLWarning")

QUIET = {"random_seed": 1, "progressbar": False}
COUNTS = np.array([3, 5])


def square_root(q):
    def newton(x, q):
        return (x + q / x) / 2, until(abs(x**2 - q) < 1e-12)

    return pytensor.scan(newton, None, [np.float64(1)], [q], 60, return_updates=False)[-1]


def vectorised(q):
    def halving(start):
        return pytensor.scan(lambda x: x / 2, None, [start], n_steps=2, return_updates=False)

    return pt.vectorize(halving, "()->(t)")(pt.stack([4 * q, q]))[0, -1]


def solved(q):
    upper = pt.stack([[1.0, q], [0.0, 1.0]])
    x = pt.linalg.solve(upper, np.array([1.0, 0.0]), assume_a="pos")
    return -x[1] / x[0]


def through_sparse(q):
    scaled = ps.as_sparse_variable(sparse.csr_matrix(np.eye(2)[::-1])) * q
    return ps.structured_dot(scaled, pt.ones((2, 1)))[0, 0]


def through_sparse_data(q):
    return ps.structured_dot(pm.Data("w", sparse.csr_matrix(np.eye(2))), pt.ones((2, 1)) * q)[0, 0]


IDENTITIES = {
    "tied maximum": lambda q: (pt.ones(2) * q).max(),
    "tied minimum": lambda q: (pt.ones((2, 3)) * q).min(),
    "complex": lambda q: abs(q * np.exp(0.7j)),
    "sparse": through_sparse,
    "sparse data": through_sparse_data,
    "one triangle": solved,
    "uneven ifelse": lambda q: ifelse(
        q > 0.5, q.ravel()[pt.arange(1)], q * pt.ones(4)[pt.arange(4)] / 4
    ).sum(),
    "clip at itself": lambda q: pt.clip(q, q, 1) / 2 + pt.clip(q, 0, q) / 2,
    "while": lambda q: square_root(q) ** 2,
    "vectorised while": lambda q: pt.vectorize(square_root, "()->()")(pt.ones(2) * q).prod(),
    "vectorised scan": vectorised,
    "cumprod": lambda q: pt.cumprod(pt.stack([q, 0.0, q])).sum(),
    "prod": lambda q: q + pt.stack([q, 0.0]).prod(),
}


def binomial(identity):
    with pm.Model() as model:
        pm.Binomial("y", 10, identity(pm.Uniform("q")), observed=COUNTS)
    return model


def posterior():
    draws = np.random.default_rng(0).beta(9, 13, (4, 250))
    return xr.Dataset({"q": (("chain", "draw"), draws)})


@pytest.mark.parametrize("name", IDENTITIES)
def test_information_and_fit(name):
    model = binomial(IDENTITIES[name])
    assert mdl.fisher_information(model, {"q": 0.2}).item() == approx(20 / 0.16)
    best = stats.binom.logpmf(COUNTS, 10, 0.4).sum()
    assert mdl.mle(model, **QUIET).log_likelihood == approx(best, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", IDENTITIES)
def test_every_other_quantity(name):
    model = binomial(IDENTITIES[name])
    graph = pytensor.function(*mdl.fisher_graph(model), mode=PYTHON)
    assert graph(0.2).item() == approx(20 / 0.16)
    assert mdl.fia(model, **QUIET).complexity == approx(np.log(20 * np.pi / 2) / 2, abs=0.01)
    totals = np.arange(21)
    regret = np.log(stats.binom.pmf(totals, 20, totals / 20).sum())
    assert mdl.nml(model, **QUIET).complexity == approx(regret, abs=0.03)
    marginal = stats.hypergeom.logpmf(3, 20, 10, 8) - np.log(21)
    assert mdl.evidence(model, posterior(), **QUIET).value == approx(marginal, abs=0.02)
    left_out = 8 * np.log(8 / 21) + 12 * np.log(12 / 21)
    loo = mdl.loo(model, posterior(), loo_unit="trial", **QUIET)
    assert loo.elpd == approx(left_out, abs=0.1)


def test_one_triangle_in_a_log_density():
    with pm.Model() as model:
        pm.Normal("y", solved(pm.Uniform("q")), 0.1, observed=0.6)
    assert mdl.mle(model, **QUIET).log_likelihood == approx(stats.norm.logpdf(0, 0, 0.1))


def test_one_triangle_survives_rewriting_of_the_fisher_graph():
    inputs, matrix = mdl.fisher_graph(binomial(solved))
    graph = pytensor.function(inputs, matrix, mode=PYTHON.including("stabilize"))
    assert graph(0.2).item() == approx(20 / 0.16)


def test_product_leaves_zero_with_its_true_slope():
    with pm.Model() as model:
        b = pm.Normal("b", shape=2)
        pm.Normal("y", pt.cumprod(b) + b.prod(), 1, observed=[0.0, 1.0])
    information = mdl.fisher_information(model, {"b": [0.0, 3.0]})
    np.testing.assert_allclose(information, [[4**2 + 6**2, 0], [0, 0]])


def test_complex_step_without_a_rule_is_named():
    with pytest.raises(mdl.MDLError, match=r"(?i)tanh.* of complex numbers"):
        mdl.mle(binomial(lambda q: abs(pt.tanh(q + 0.1j))), **QUIET)


TRUTH = np.array([2.0, 0.6])
BLACK_BOXES = {
    "mean": lambda theta, y: pm.Normal("y", Decay()(theta), 1, observed=y),
    "cotangent": lambda theta, y: pm.Normal("y", DecayThroughCotangent()(theta), 1, observed=y),
    "potential": lambda theta, y: pm.Potential("y", DecayLogLikelihood()(theta, pt.as_tensor(y))),
    "logp": lambda theta, y: pm.CustomDist(
        "y",
        theta,
        logp=lambda y, theta: DecayLogLikelihood()(theta.ravel(), y),
        signature="(k)->()",
        observed=y,
    ),
    "logp of scalars": lambda theta, y: pm.CustomDist(
        "y",
        theta[0],
        theta[1],
        logp=lambda y, a, b: DecayLogLikelihood()(pt.concatenate([a, b]), y),
        observed=y,
    ),
}


@pytest.mark.parametrize("name", BLACK_BOXES)
def test_black_box_gradient(name):
    with pm.Model() as model:
        BLACK_BOXES[name](pm.Uniform("theta", 0, 3, shape=2), decay(TRUTH))
    fit = mdl.mle(model, **QUIET)
    assert fit.log_likelihood == approx(len(TIMES) * stats.norm.logpdf(0), abs=1e-6)
    if name in ("mean", "cotangent"):
        expected = decay_jacobian(TRUTH).T @ decay_jacobian(TRUTH)
        np.testing.assert_allclose(mdl.fisher_information(model, {"theta": TRUTH}), expected)
        graph = pytensor.function(*mdl.fisher_graph(model), mode=PYTHON)
        np.testing.assert_allclose(graph(TRUTH), expected)

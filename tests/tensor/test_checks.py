"""A wrong kernel falls back on PyTensor, a wrong derivative is refused, and valid models pass."""

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
import xarray as xr
from pytensor.graph.op import Op
from pytest import approx
from scipy import integrate, special, stats

import pymc_mdl as mdl
from pymc_mdl.model.slope_check import WrongDerivativeError
from pymc_mdl.tensor.batched import evaluate, scalars
from pymc_mdl.tensor.batched.rules import kernel_for
from pymc_mdl.tensor.tangents import elementwise
from tests.tensor.black_boxes import TIMES, Decay, DecayLogLikelihood, decay, decay_jacobian

pytestmark = pytest.mark.filterwarnings("error::pymc_mdl.MDLWarning")

QUIET = {"random_seed": 1, "progressbar": False}
POINT = np.array([2.0, 0.6])


class Halved(Op):
    itypes, otypes = (pt.dscalar,), (pt.dscalar,)

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(inputs[0] / 2)

    def pullback(self, inputs, outputs, cotangents):
        return [cotangents[0] / 2]


kernel_for.register(Halved, lambda op, node: lambda x: x / 2.001)


def test_broken_kernel_in_the_likelihood(monkeypatch):
    monkeypatch.setitem(scalars._KERNELS, ps.Sigmoid, lambda x: special.expit(1.001 * x))
    with pm.Model() as model:
        pm.Binomial("y", 10, logit_p=pm.Normal("x"), observed=2)
    with pytest.warns(mdl.MDLWarning, match="Sigmoid"):
        information = mdl.fisher_information(model, {"x": 1.0}).item()
    assert information == approx(10 * special.expit(1) * special.expit(-1))


def test_broken_kernel_in_a_constraint():
    with pm.Model() as model:
        p = pm.Uniform("p")
        pm.Potential("limit", pt.switch(Halved()(p) < 0.25, 0, -np.inf))
        pm.Binomial("y", 100, p, observed=80)
    with pytest.warns(mdl.MDLWarning, match="Halved"):
        fit = mdl.mle(model, **QUIET)
    assert fit.log_likelihood == approx(stats.binom.logpmf(80, 100, 0.5), abs=1e-3)


def test_broken_kernel_in_a_prior():
    with pm.Model() as model:
        x = pm.Normal("x", Halved()(pt.constant(2000.0, dtype="float64")))
        pm.Normal("y", x, observed=1002)
    draws = np.random.default_rng(0).normal(1001, np.sqrt(0.5), (4, 250))
    with pytest.warns(mdl.MDLWarning, match="Halved"):
        evidence = mdl.evidence(model, xr.Dataset({"x": (("chain", "draw"), draws)}), **QUIET)
    assert evidence.value == approx(stats.norm.logpdf(2, 0, np.sqrt(2)), abs=0.02)


CALLS = {
    "fisher_information": lambda model: mdl.fisher_information(model, {"theta": POINT}),
    "fisher_graph": mdl.fisher_graph,
    "mle": lambda model: mdl.mle(model, **QUIET),
    "fia": lambda model: mdl.fia(model, **QUIET),
    "nml": lambda model: mdl.nml(model, **QUIET),
}


def counted(rates):
    with pm.Model() as model:
        pm.Binomial("y", 20, rates(pm.Uniform("theta", 0, 3, shape=2)) / 3, observed=[9, 7, 4, 1])
    return model


@pytest.mark.parametrize("call", CALLS)
def test_broken_derivative_rule(call, monkeypatch):
    right = elementwise._partials

    def broken(node, positions):
        factor = 1.05 if isinstance(node.op.scalar_op, ps.Exp) else 1
        return [factor * partial for partial in right(node, positions)]

    monkeypatch.setattr(elementwise, "_partials", broken)
    with pytest.raises(WrongDerivativeError, match="gradient of Exp "):
        CALLS[call](counted(lambda theta: theta[0] * pt.exp(-theta[1] * TIMES)))


@pytest.mark.parametrize("factors", [(1, 2), (1.02, 1), (1, 0), (-1, 1)])
@pytest.mark.parametrize("call", CALLS)
def test_op_with_a_wrong_gradient(call, factors):
    with pytest.raises(WrongDerivativeError, match="Decay"):
        CALLS[call](counted(Decay(jacobian=lambda theta: decay_jacobian(theta) * factors)))


def doubled(theta):
    return 2 * decay_jacobian(theta)


def test_wrong_gradient_in_a_potential():
    with pm.Model() as model:
        theta = pm.Uniform("theta", 0, 3, shape=2)
        pm.Potential("fit", DecayLogLikelihood(doubled)(theta, pt.as_tensor(decay(POINT))))
    with pytest.raises(WrongDerivativeError, match="DecayLogLikelihood"):
        mdl.mle(model, **QUIET)


def test_wrong_gradient_in_a_constraint():
    def rates(theta):
        pm.Potential("limit", pt.switch(Decay(jacobian=doubled)(theta)[0] < 1, 0, -np.inf))
        return theta[0] * pt.exp(-theta[1] * TIMES)

    with pytest.raises(WrongDerivativeError, match="Decay"):
        mdl.mle(counted(rates), **QUIET)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_wrong_gradient_is_found_in_any_unit_and_on_long_data(unit):
    with pm.Model() as model:
        mean = Decay(jacobian=doubled)(pm.Normal("theta", shape=2) / unit)[np.arange(5000) % 4]
        pm.Normal("y", mean / unit, observed=np.zeros(5000))
    with pytest.raises(WrongDerivativeError, match="Decay"):
        mdl.fisher_information(model, {"theta": POINT * unit})


def noisy(theta):
    return decay(theta) + 1e-4 * np.sin(1e12 * theta.sum() * TIMES)


def stiff(theta):
    def rates(t, y):
        return [-theta[1] * y[0], 1e3 * (y[0] - y[1]) - theta[1] * y[0]]

    return integrate.solve_ivp(rates, (0, 4), [theta[0]] * 2, "BDF", TIMES).y[1]


ROUGH = {
    "exact": decay,
    "noisy": noisy,
    "rounded": lambda theta: decay(theta).round(3),
    "single precision": lambda theta: (
        decay(theta.astype("float32")).astype("float32") + 0.0 * TIMES
    ),
    "stiff solver": stiff,
}


@pytest.mark.parametrize("name", ROUGH)
def test_rough_black_box_passes_in_a_handful_of_calls(name):
    op = Decay(ROUGH[name])
    with pm.Model() as model:
        pm.Normal("y", op(pm.Uniform("theta", 0, 3, shape=2)), observed=np.zeros(4))
    for point in np.random.default_rng(0).uniform(0.1, 2.9, (5, 2)):
        op.calls = 0
        information = mdl.fisher_information(model, {"theta": point})
        np.testing.assert_allclose(information, decay_jacobian(point).T @ decay_jacobian(point))
        assert op.calls <= (6 if name == "exact" else 14)


HARD = {
    "kink": (lambda x: pt.maximum(x, 3 * x - 2), 1.0, 1),
    "beside a kink": (lambda x: abs(x - 1), 1 + 1e-9, 1),
    "beside a jump": (lambda x: x + (x > 1), 1 + 1e-9, 1),
    "saturated": (lambda x: 1 - pt.sigmoid(x) + pt.exp(-x), 45.0, -2 * np.exp(-45)),
    "far from zero": (lambda x: pt.sin(x) + 0.01 * x, 1e9, np.cos(1e9) + 0.01),
    "tiny": (lambda x: pt.log(x), 1e-100, 1e100),
    "absorbed": (lambda x: (x + 1e13) - 1e13, 0.3, 1),
    "long sum": (lambda x: pt.add(*(x**n for n in range(1, 41))), 1.0, 820),
    "float32": (lambda x: pt.exp(x.astype("float32")), 0.3, np.exp(0.3)),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_but_valid_graphs_pass(name):
    mean, x, slope = HARD[name]
    with pm.Model() as model:
        pm.Normal("y", mean(pm.Flat("x")), observed=0)
    assert mdl.fisher_information(model, {"x": x}).item() == approx(slope**2, rel=1e-6, abs=0)


def test_black_box_that_rejects_hashes_is_reported():
    def picky(theta):
        if theta[0] != theta[1]:
            raise ValueError("unequal rates")
        return decay(theta)

    with pm.Model() as model:
        q = pm.Uniform("q")
        pm.Binomial("y", 20, Decay(picky)(pt.stack([q, q * 1.0 + 0.0])), observed=[9, 7, 4, 1])
    with pytest.warns(mdl.MDLWarning, match="Decay raised .*unequal rates"):
        fit = mdl.mle(model, **QUIET)
    grid = [
        stats.binom.logpmf([9, 7, 4, 1], 20, decay([q, q])).sum() for q in np.linspace(0, 1, 501)
    ]
    assert fit.log_likelihood == approx(max(grid), abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("assume_a", ["gen", "sym", "pos", "tridiagonal", "banded"])
@pytest.mark.parametrize("gap", [1e-6, 1e-11, 1e-15, 0, -0.5, np.nan, np.inf])
def test_ill_conditioned_matrices_are_no_mismatch(assume_a, gap):
    a = pt.dmatrix()
    solved = pt.linalg.solve(a, np.arange(1.0, 4), assume_a=assume_a)
    graphs = [solved, pt.linalg.inv(a), pt.linalg.cholesky(a), pt.linalg.det(a)]
    matrix = np.ones((3, 3)) + np.diag([gap] * 3)
    results = evaluate(graphs, {a: matrix})
    assert [y.shape for y in results] == [(3,), (3, 3), (3, 3), ()]

"""Likelihoods through solvers and black boxes, against the same formulas written out."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import integrate, optimize, stats

import pymc_mdl as mdl
from pymc_mdl.core.errors import NoPointFitError, UnsupportedModelError

TIMES = np.linspace(0.5, 4, 8)
Y = 2 * np.exp(-0.7 * TIMES) + np.random.default_rng(0).normal(0, 0.1, 8)


def log_likelihood(height, rate):
    return stats.norm.logpdf(Y, height * np.exp(-rate * TIMES), 0.1)


BEST = -optimize.minimize(lambda x: -log_likelihood(*x).sum(), [2, 1]).fun


def boxed(function, *values):
    return wrap_py([pt.dvector], [pt.dvector])(lambda x: function(*x))(pt.stack(values))


def decay(height, rate):
    return height * np.exp(-rate * TIMES)


def solved(height, rate):
    return integrate.odeint(lambda y, t: -rate * y, height, [0, *TIMES])[1:, 0]


MEANS = {
    "plain": lambda a, b, c: boxed(decay, a, b),
    "tiny unit": lambda a, b, c: boxed(lambda a, b: decay(a, b * 1e9), a, b * 1e-9),
    "far origin": lambda a, b, c: boxed(lambda a, b: decay(a, b - 2020), a, b + 2020),
    "redundant inside": lambda a, b, c: boxed(lambda a, b, c: decay(a, b * c), a, b, c),
    "redundant across": lambda a, b, c: c * boxed(decay, a, b),
    "redundant solver": lambda a, b, c: boxed(lambda a, b, c: solved(a, b * c), a, b, c),
}


def model_of(mean):
    with pm.Model() as model:
        pm.Normal("y", mean(*(pm.Uniform(name, 0.1, 3) for name in "abc")), 0.1, observed=Y)
    return model


@pytest.mark.parametrize("name", MEANS)
def test_the_fit_through_a_black_box(name):
    fit = mdl.mle(model_of(MEANS[name]), random_seed=0)
    assert (fit.k, fit.log_likelihood) == (2, pytest.approx(BEST, abs=1e-4))


def test_a_black_box_as_the_logp():
    def logp(value, a, b):
        box = wrap_py([pt.dscalar, pt.dscalar, pt.dvector], [pt.dvector])
        return box(lambda a, b, y: -50 * (y - decay(a, b)) ** 2 + 1.3836465598)(a[0], b[0], value)

    with pm.Model() as model:
        pm.CustomDist("y", pm.Normal("a"), pm.HalfNormal("b"), logp=logp, observed=Y)
    row = mdl.compare({"m": model}, criteria=["aic", "bic", "fia"], random_seed=0).loc["m"]
    assert (row.aic, row.bic) == pytest.approx([4 - 2 * BEST, 2 * np.log(8) - 2 * BEST], abs=1e-3)
    assert np.isnan(row.fia)


def test_counts_get_a_fit_but_no_information():
    with pm.Model() as model:
        p = boxed(lambda a, b: np.array([a, a * b]), pm.Uniform("a"), pm.Uniform("b"))
        pm.Binomial("y", 10, p, observed=[6, 3])
    fit = mdl.mle(model, random_seed=0)
    assert fit.log_likelihood == pytest.approx(stats.binom.logpmf([6, 3], 10, [0.6, 0.3]).sum())
    for call in (mdl.fia, mdl.fisher_graph):
        with pytest.raises(UnsupportedModelError, match=r"has no derivative\. Give it a gradient"):
            call(model)


def test_a_step_inside_a_black_box_is_refused():
    with pytest.raises(NoPointFitError, match="jumps as 'b' moves"):
        mdl.mle(model_of(lambda a, b, c: boxed(lambda a, b: a * (b > TIMES), a, b)))


def ode(height, rate):
    system = pm.ode.DifferentialEquation(lambda y, t, p: -p[0] * y[0], TIMES, n_states=1, n_theta=1)
    return system([height], [rate])[:, 0]


def test_the_information_of_an_ode():
    point, formula = {"a": 2, "b": 0.7}, lambda a, b, c: a * pt.exp(-b * TIMES)
    found = mdl.fisher_information(model_of(lambda a, b, c: ode(a, b)), point)
    np.testing.assert_allclose(found, mdl.fisher_information(model_of(formula), point), 1e-5)

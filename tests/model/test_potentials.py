"""A prior written as a Potential marks out the region as a constraint would."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl import errors
from tests.reference_models import binomial_complexity, model_of

PRIOR = {"potentials": {"prior": "prior"}, "random_seed": 0}
FREE = 2 * binomial_complexity(10)


def rates(potential, y=(9, 1)):
    with pm.Model() as model:
        p = pm.Uniform("p", shape=len(y))
        pm.Potential("prior", potential(p))
        pm.Binomial("y", 10, p, observed=y)
    return model


ORDERS = {
    "normalised": lambda p: pt.switch(p[0] < p[1], np.log(2), -np.inf),
    "penalty": lambda p: pt.switch(p[0] < p[1], 0, -1e10),
    "small penalty": lambda p: pt.switch(p[0] > p[1], -100, 0),
    "bonus": lambda p: pt.switch(p[0] < p[1], 1e4, 0),
    "smooth branch": lambda p: pt.switch(p[0] < p[1], -(p**2).sum(), -1e6),
    "sum": lambda p: pm.logp(pm.Beta.dist(2, 2), p).sum() + pt.switch(p[0] < p[1], 0, -np.inf),
    "weighted test": lambda p: -1e10 * (p[0] > p[1]),
    "subtracted": lambda p: p[0] - 1e10 * (1 - (p[0] < p[1])),
    "counted": lambda p: -1e8 * (pt.diff(p) < 0).sum(),
    "averaged": lambda p: -1e8 * (pt.diff(p) < 0).mean(),
    "weight in data": lambda p: -pm.Data("weight", 1e9) * (p[0] > p[1]),
    "floored log": lambda p: pt.log((p[0] < p[1]) + 1e-300),
    "log of a product": lambda p: pt.log((p[0] < p[1]) * p[1]),
    "density of the gap": lambda p: pm.logp(pm.Exponential.dist(2), p[1] - p[0]),
    "gamma gap": lambda p: pm.logp(pm.Gamma.dist(2, 2), p[1] - p[0]),
    "undefined": lambda p: 0.5 * pt.log(p[1] - p[0]),
    "hinge": lambda p: -1e10 * pt.maximum(p[0] - p[1], 0),
    "lower hinge": lambda p: 1e10 * pt.minimum(p[1] - p[0], 0),
    "squared hinge": lambda p: -1e8 * (pt.clip(p[0] - p[1], 0, np.inf) ** 2).sum(),
    "switched hinge": lambda p: pt.switch(p[0] < p[1], 0, 1e9 * (p[1] - p[0])),
    "gated hinge": lambda p: -1e10 * (p[0] > p[1]) * (p[0] - p[1]),
    "shifted branch": lambda p: pt.switch(p[0] < p[1], -p[0], -p[0] - 1e10),
    "stacked": lambda p: pt.stack([-p[0], pt.switch(p[0] < p[1], 0, -1e10)]),
}


@pytest.mark.parametrize("form", ORDERS)
def test_what_a_prior_excludes_is_outside_the_region(form):
    result = mdl.fia(rates(ORDERS[form]), **PRIOR)
    assert result.log_likelihood == pytest.approx(2 * stats.binom.logpmf(1, 10, 0.5), abs=1e-3)
    assert result.complexity == pytest.approx(FREE - np.log(2), abs=0.03)


@pytest.mark.parametrize("form", ["normalised", "penalty", "undefined"])
def test_nml_leaves_it_out_too(form):
    assert mdl.nml(rates(ORDERS[form]), **PRIOR).complexity == pytest.approx(2.6395, abs=1e-3)


SHAPES = {
    "mild step": lambda p: pt.switch(p[0] < p[1], 0, -3),
    "constants": lambda p: pt.switch(p[0] < p[1], -50, -51),
    "offset": lambda p: pt.switch(p[0] < p[1], p[0], 0) - 500,
    "tight normal": lambda p: pm.logp(pm.Normal.dist(0.5, 1e-4), p),
    "steep square": lambda p: -1e8 * (p - 0.5) ** 2,
    "two pieces": lambda p: pt.switch(p < 0.5, -900 * (p - 0.5) ** 2, -((p - 0.5) ** 2)),
    "soft hinge": lambda p: -10 * pt.maximum(p[0] - p[1], 0),
    "jeffreys": lambda p: -0.5 * pt.log(p * (1 - p)),
    "gamma": lambda p: pm.logp(pm.Gamma.dist(2, 2), p),
}


@pytest.mark.parametrize("form", SHAPES)
def test_what_it_only_discourages_stays_inside(form):
    result = mdl.fia(rates(SHAPES[form]), **PRIOR)
    assert result.log_likelihood == pytest.approx(2 * stats.binom.logpmf(1, 10, 0.1), abs=1e-4)
    assert result.complexity == pytest.approx(FREE, abs=0.01)
    assert result.diagnostics["blocks"] == 2


def test_a_long_order_in_a_prior_costs_what_a_constraint_does():
    model = rates(lambda p: pt.switch(pt.all(pt.diff(p) > 0), 1.0, -1e10), y=range(9))
    expected = 9 * binomial_complexity(10) - np.log(np.arange(1, 10)).sum()
    assert mdl.fia(model, **PRIOR).complexity == pytest.approx(expected, abs=0.03)


def test_an_excluded_corner():
    model = rates(lambda p: -1e10 * (p[0] > 0.5) * (p[1] < 0.5))
    assert mdl.fia(model, **PRIOR).complexity == pytest.approx(FREE + np.log(0.75), abs=0.03)


def test_entries_that_differ_in_kind_are_refused():
    with pytest.raises(errors.AmbiguousPotentialError, match="of its own"):
        mdl.mle(rates(lambda p: np.array([-1e10, -1]) * (p > 0.5)), **PRIOR)


def test_recovery_draws_from_a_prior_only_if_it_can():
    keywords = {"criteria": ["aic"], "parameters": "prior", **PRIOR}
    assert mdl.recovery({"m": rates(ORDERS["penalty"])}, 20, **keywords).rates.item() == 1
    with pytest.raises(errors.UnsupportedModelError, match="shapes the prior"):
        mdl.recovery({"m": rates(SHAPES["gamma"])}, 20, **keywords)


def test_several_potentials_need_their_roles():
    def body():
        p = pm.Uniform("p")
        pm.Potential("fit", pm.logp(pm.Binomial.dist(10, p), 2))
        pm.Potential("belief", pm.logp(pm.Beta.dist(9, 9), p))
        pm.Potential("limit", pt.switch(p < 0.9, 0, -np.inf))

    for roles in (None, {"fit": "likelihood"}):
        with pytest.raises(errors.AmbiguousPotentialError, match="'belief'"):
            mdl.mle(model_of(body), potentials=roles)
    fit = mdl.mle(model_of(body), potentials={"belief": "prior"})
    assert fit.point["p"] == pytest.approx(0.2, abs=1e-5)

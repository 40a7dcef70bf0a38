"""Where the tempered integral diverges, a sampler would give a clean and wrong number."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import pymc_mdl as mdl
from pymc_mdl.core import errors
from tests.criteria.fractional.cases import linear
from tests.reference_models import model_of

RNG = np.random.default_rng(0)
HEAVY, SKEWED = RNG.standard_t(4, 60), RNG.normal(0.4, 0.05, 60) + RNG.exponential(0.1, 60)
SPARSE = np.append(np.zeros(51, int), [1, 1, 2, 1, 4, 1, 7, 2, 3])
MANY, GROUP = RNG.normal(size=3000), (np.arange(3000) < 3).astype(int)


def student():
    pm.StudentT(
        "y", pm.Gamma("nu", 2, 0.1), mu=pm.Normal("m"), sigma=pm.HalfNormal("s"), observed=HEAVY
    )


def ex_gaussian():
    pm.ExGaussian(
        "y", pm.Normal("m"), pm.HalfNormal("sigma"), nu=pm.HalfNormal("tau"), observed=SKEWED
    )


def mostly_zeros():
    pm.NegativeBinomial("y", pm.HalfNormal("m"), pm.HalfNormal("alpha"), observed=SPARSE)


def contaminated():
    parts = [pm.Normal.dist(pm.Normal("m"), pm.HalfNormal("s")), pm.Uniform.dist(0, 3)]
    pm.Mixture("y", [0.95, 0.05], parts, observed=SKEWED)


def tiny_group():
    sd = pt.stack([pm.HalfNormal("large"), pm.HalfNormal("small")])
    pm.Normal("y", pm.Normal("m", shape=2)[GROUP], sd[GROUP], observed=MANY)


DIVERGENT = {
    student: ("nu", {"nu": (1, 50)}),
    ex_gaussian: ("sigma", {"sigma": (0.01, 1), "tau": (0.01, 1)}),
    mostly_zeros: ("alpha", {"alpha": (0.01, 100), "m": (0.01, 100)}),
    contaminated: ("m", {"m": (0, 2), "s": (0.02, 1)}),
    tiny_group: ("small", {"small": (0.1, 10), "m": (-10, 10)}),
}


@pytest.mark.parametrize("body", DIVERGENT)
def test_a_divergent_integral_names_the_parameter(body):
    with pytest.raises(errors.InfiniteVolumeError, match=f'"{DIVERGENT[body][0]}": .low, high'):
        mdl.fractional(model_of(body))


@pytest.mark.parametrize("body", DIVERGENT)
def test_bounds_make_it_converge(body):
    model, bounds = model_of(body), DIVERGENT[body][1]
    first, second = (mdl.fractional(model, bounds=bounds, tol=0.02, random_seed=s) for s in (0, 1))
    assert first.sound and second.sound
    assert first.value == pytest.approx(second.value, abs=4 * np.hypot(first.se, second.se))


def test_the_cause_is_named_when_the_peak_itself_runs_to_the_edge():
    x = np.c_[np.ones(120), np.random.default_rng(1).normal(size=(120, 5))]

    def body():
        mean, nu = x @ pm.Normal("b", shape=6), pm.Gamma("nu", 2, 0.1)
        pm.StudentT("y", nu, mu=mean, sigma=pm.HalfNormal("s"), observed=MANY[:120])

    with pytest.raises(errors.InfiniteVolumeError, match='"nu"'):
        mdl.fractional(model_of(body), random_seed=0)


def test_the_cell_is_empty_and_says_why():
    table = mdl.compare({"t": model_of(student)}, criteria=["fractional"])
    assert table["fractional"].isna().all() and '"nu"' in table.at["t", "notes"]


@pytest.mark.parametrize("fraction", [0, 1, -0.1, np.nan, "half"])
def test_a_fraction_lies_between_0_and_1(fraction):
    with pytest.raises(errors.ArgumentError, match="between 0 and 1"):
        mdl.fractional(model_of(student), fraction)


def test_as_many_parameters_as_observations():
    with pytest.raises(errors.NotRegularError, match="more data or fewer parameters"):
        mdl.fractional(linear(np.vander([0.0, 1, 2], 2), [0.3, 0.2, 1.0]))

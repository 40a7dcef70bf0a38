"""Differences between models depend on no prior, parameterisation or unit."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import pymc_mdl as mdl
from tests.criteria.fractional.cases import linear_truth
from tests.reference_models import model_of

COEFFICIENTS = [
    lambda name, width: pm.Normal(name, 0, width),
    lambda name, width: pm.Cauchy(name, width, width),
    lambda name, width: pm.Flat(name),
    lambda name, width: pm.math.logit(pm.Beta(name, 2, 2)) * width,
]
SCALES = [
    lambda width: pm.HalfNormal("sd", width),
    lambda width: pm.Gamma("precision", 0.001, 0.001) ** -0.5,
    lambda width: pt.exp(pm.Normal("log_sd", 0, width)),
    lambda width: pt.sqrt(pm.InverseGamma("variance", 3, width)),
]


def lead(build, seed):
    models = {slope: model_of(lambda slope=slope: build(slope)) for slope in (False, True)}
    table = mdl.compare(models, criteria=["fractional"], random_seed=seed)
    return table.at[False, "fractional"] - table.at[True, "fractional"]


@pytest.mark.parametrize("seed", range(12))
def test_a_linear_regression(seed):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, 30))
    y = 0.4 * x + noise
    truth = linear_truth(np.vander(x, 1), y, 0.1) - linear_truth(np.vander(x, 2), y, 0.1)
    # A logit of a float reaches only some tens of its units, so that way keeps the units.
    if (coefficient := COEFFICIENTS[seed % 4]) is not COEFFICIENTS[3]:
        x, y = ((v + 10 ** rng.uniform(0, 3)) * 10 ** rng.uniform(-6, 6) for v in (x, y))
    width = 10 ** rng.uniform(1 if seed % 4 == 3 else -1, 3)

    def build(slope):
        mean = coefficient("a", width) + (coefficient("b", width) * x if slope else 0)
        pm.Normal("y", mean, SCALES[seed // 3](width), observed=y)

    assert lead(build, seed) == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize("seed", range(4))
def test_a_poisson_regression(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=30)
    y = rng.poisson(np.exp(0.5 + 0.3 * x))
    year = (x + 200) * 10 ** rng.uniform(-5, 5)

    def logs(slope):
        pm.Poisson("y", pt.exp(pm.Normal("a") + (pm.Normal("b") * x if slope else 0)), observed=y)

    def ratios(slope):
        growth = pm.LogNormal("r", 0, 3) ** x if slope else 1
        pm.Poisson("y", pm.Exponential("base", 0.01) * growth, observed=y)

    def other_units(slope):
        trend = pm.Normal("b", 0, 100) * year if slope else 0
        pm.Poisson("y", pt.exp(pm.Normal("a", 0, 100) + trend), observed=y)

    assert [lead(ratios, seed), lead(other_units, seed)] == pytest.approx(
        [lead(logs, seed)] * 2, abs=0.05
    )

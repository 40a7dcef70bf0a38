"""Each closed form against SciPy's density, against the fallback, and at extreme scales."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from pymc_mdl.fisher import information_factor
from pymc_mdl.fisher.fallback import factor_from_score
from tests.fisher.known import (
    assert_same_information,
    batch_information,
    expected_outer_score,
    information,
    model_of,
)

LINE, POSITIVE, COUNTS = (-np.inf, 0.3, np.inf), (0, 1, np.inf), None


def pareto(name, **kwargs):
    return pm.Pareto(name, m=1, **kwargs)


# Name: the distribution, a point, SciPy's distribution there, and its support.
CASES = {
    "Normal": (pm.Normal, {"mu": 0.3, "sigma": 2}, stats.norm, LINE),
    "LogNormal": (
        pm.LogNormal,
        {"mu": 0.3, "sigma": 0.6},
        lambda mu, sigma: stats.lognorm(sigma, 0, np.exp(mu)),
        POSITIVE,
    ),
    "HalfNormal": (pm.HalfNormal, {"sigma": 2}, lambda s: stats.halfnorm(0, s), POSITIVE),
    "Exponential": (pm.Exponential, {"lam": 2}, lambda lam: stats.expon(0, 1 / lam), POSITIVE),
    "Laplace": (pm.Laplace, {"mu": 0.3, "b": 200}, stats.laplace, LINE),
    "Logistic": (pm.Logistic, {"mu": 0.3, "s": 2}, stats.logistic, LINE),
    "Cauchy": (pm.Cauchy, {"alpha": 0.3, "beta": 2}, stats.cauchy, LINE),
    "HalfCauchy": (pm.HalfCauchy, {"beta": 2}, lambda b: stats.halfcauchy(0, b), POSITIVE),
    "Pareto": (pareto, {"alpha": 3}, stats.pareto, (1, np.inf)),
    "Gumbel": (pm.Gumbel, {"mu": 0.3, "beta": 2}, stats.gumbel_r, LINE),
    "Moyal": (pm.Moyal, {"mu": 0.3, "sigma": 2}, stats.moyal, LINE),
    "Weibull": (
        pm.Weibull,
        {"alpha": 1.7, "beta": 2},
        lambda a, b: stats.weibull_min(a, 0, b),
        POSITIVE,
    ),
    "VonMises": (
        pm.VonMises,
        {"mu": 0.3, "kappa": 2},
        lambda mu, kappa: stats.vonmises(kappa, mu),
        (-np.pi, np.pi),
    ),
    "Gamma": (pm.Gamma, {"alpha": 2.5, "beta": 2}, lambda a, b: stats.gamma(a, 0, 1 / b), POSITIVE),
    "InverseGamma": (
        pm.InverseGamma,
        {"alpha": 2.5, "beta": 2},
        lambda a, b: stats.invgamma(a, 0, b),
        POSITIVE,
    ),
    "ChiSquared": (pm.ChiSquared, {"nu": 5}, stats.chi2, POSITIVE),
    "Beta": (pm.Beta, {"alpha": 2.5, "beta": 4}, stats.beta, (0, 1)),
    "Wald": (
        pm.Wald,
        {"mu": 0.8, "lam": 2, "alpha": 0.3},
        lambda mu, lam, shift: stats.invgauss(mu / lam, shift, lam),
        (0.3, 1, np.inf),
    ),
    "StudentT": (pm.StudentT, {"nu": 4, "mu": 0.3, "sigma": 2}, stats.t, LINE),
    "HalfStudentT": (pm.HalfStudentT, {"nu": 4, "sigma": 2}, lambda n, s: stats.t(n, 0, s), LINE),
    "Poisson": (pm.Poisson, {"mu": 3.5}, stats.poisson, COUNTS),
    "Geometric": (pm.Geometric, {"p": 0.03}, stats.geom, COUNTS),
    "NegativeBinomial": (
        pm.NegativeBinomial,
        {"mu": 6, "alpha": 1.5},
        lambda mu, n: stats.nbinom(n, n / (n + mu)),
        COUNTS,
    ),
    "Binomial": (
        lambda name, **kwargs: pm.Binomial(name, n=500, **kwargs),
        {"p": 0.03},
        lambda p: stats.binom(500, p),
        COUNTS,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_scipy(name):
    distribution, point, frozen, support = CASES[name]
    if support is COUNTS:
        expected = expected_outer_score(
            lambda y, *theta: frozen(*theta).logpmf(y), [*point.values()], summed=range(2000)
        )
    else:
        expected = expected_outer_score(
            lambda y, *theta: frozen(*theta).logpdf(y), [*point.values()], over=support
        )
    assert_same_information(information(distribution, point), expected)


@pytest.mark.parametrize("name", CASES)
def test_against_the_fallback(name):
    distribution, point, *_ = CASES[name]
    model = model_of(distribution, point)
    factors = np.exp(np.random.default_rng(1).uniform(-3, 3, (200, len(point))))
    points = factors * [*point.values()]

    assert_same_information(
        batch_information(model, points, factor_from_score),
        batch_information(model, points, information_factor),
        tolerance=1e-5,
    )

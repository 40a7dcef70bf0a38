"""Each closed form against SciPy's density, against the fallback, and at extreme scales."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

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


HUGE = np.logspace(9, 17, 9)
# Name: the distribution, its parameters at extreme values, and the limit of the determinant.
LIMITS = {
    "Normal": (pm.Normal, {"mu": 1, "sigma": 1 / HUGE}, 2 * HUGE**4),
    "Gamma": (pm.Gamma, {"mu": 1, "sigma": HUGE**-0.5}, 2 * HUGE**2),
    "Beta": (pm.Beta, {"mu": 0.5, "nu": HUGE}, 2 / HUGE),
    "small Beta": (pm.Beta, {"mu": 0.5, "nu": 1 / HUGE}, 8 * HUGE**2),
    "StudentT": (pm.StudentT, {"nu": HUGE}, 3.5 / HUGE**4),
    "VonMises": (pm.VonMises, {"mu": 0, "kappa": HUGE}, 0.5 / HUGE),
    "flat VonMises": (pm.VonMises, {"mu": 0, "kappa": 1 / HUGE}, 0.25 / HUGE**2),
    "NegativeBinomial": (pm.NegativeBinomial, {"mu": 3, "alpha": HUGE}, 1.5 / HUGE**4),
    "TruncatedNormal": (
        lambda name, **free: pm.TruncatedNormal(name, **free, lower=0),
        {"mu": -HUGE},
        1 / HUGE**2,
    ),
    "HurdleGamma": (
        lambda name, **free: pm.HurdleGamma(name, 0.5, **free, beta=1),
        {"alpha": 1 / HUGE},
        0.5 * special.polygamma(1, 1 / HUGE),
    ),
}


@pytest.mark.parametrize("name", LIMITS)
def test_extreme_parameters_keep_their_digits(name):
    distribution, values, expected = LIMITS[name]
    model = model_of(distribution, dict.fromkeys(values, 0))
    points = np.column_stack(np.broadcast_arrays(*values.values()))

    found = batch_information(model, points, information_factor)

    np.testing.assert_allclose(np.linalg.det(found), expected, rtol=1e-5)


@pytest.mark.parametrize("eta", [-700, -400, 400, 700])
def test_log_links_over_the_whole_range_of_floats(eta):
    def make(name, eta, observed):
        pm.Normal(name, 0, pm.math.exp(eta), observed=observed)
        pm.Exponential("time", scale=pm.math.exp(eta), observed=observed)
        pm.Poisson("count", pm.math.exp(-720 + eta / 1000), observed=observed)

    assert information(make, {"eta": eta}).item() == pytest.approx(3)

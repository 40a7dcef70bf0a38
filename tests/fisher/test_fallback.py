"""The generic method, against densities written with SciPy."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

from pymc_mdl.core.errors import NotRegularError, NumericalError, UnsupportedModelError
from pymc_mdl.fisher import information_factor
from pymc_mdl.fisher.fallback import factor_from_score
from tests.fisher.known import (
    assert_same_information,
    batch_information,
    expected_outer_score,
    information,
    model_of,
)

INF = np.inf
LINE, POSITIVE = {"over": (-INF, 0.4, INF)}, {"over": (0, 1, INF)}
COUNTS = {"summed": range(3000)}


def wrapped(outer, inner, **fixed):
    def make(name, observed, **free):
        return outer(name, inner.dist(**free), observed=observed, **fixed)

    return make


def fixing(distribution, **fixed):
    return lambda name, **kwargs: distribution(name, **kwargs, **fixed)


def custom(**definition):
    return lambda name, observed, **free: pm.CustomDist(
        name, *free.values(), observed=observed, **definition
    )


def shifted(base):
    return custom(dist=lambda shift, *rest: shift + base.dist(*rest[:-1], size=rest[-1]))


def mixed(components):
    return lambda name, observed, w, **free: pm.Mixture(
        name, pt.stack([w, 1 - w]), components(**free), observed=observed
    )


def mix(w, first, second):
    return np.logaddexp(np.log(w) + first, np.log1p(-w) + second)


def zero(y):
    return np.where(y == 0, 0.0, -INF)


def negative_binomial(mu, n):
    return stats.nbinom(n, n / (n + mu))


def censored(y, frozen, lower, upper):
    inside = np.where(y == upper, frozen.logsf(upper), frozen.logpdf(y))
    return np.where(y == lower, frozen.logcdf(lower), inside)


def truncated(y, frozen, lower, upper):
    return frozen.logpdf(y) - np.log(frozen.cdf(upper) - frozen.cdf(lower))


def hurdle(y, psi, frozen):
    return np.where(y == 0, np.log1p(-psi), np.log(psi) + frozen.logpmf(y) - frozen.logsf(0))


def first_passage(y, drift, bound, shift):
    """A shifted Wald as modellers write it: the log of a density, NaN before the shift."""
    t = y - shift
    return pt.log(bound / pt.sqrt(2 * np.pi * t**3) * pt.exp(-((bound - drift * t) ** 2) / (2 * t)))


def lapsing(y, w, mu, sigma):
    bump = pt.exp(-0.5 * ((y - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    return pt.log(w * bump + (1 - w) * pt.exp(-abs(y)) / 2)


# Name: the distribution, a point, SciPy's log density, and where to integrate and sum it.
CASES = {
    "ExGaussian": (
        pm.ExGaussian,
        {"mu": 0.4, "sigma": 0.05, "nu": 0.2},
        lambda y, mu, sigma, nu: stats.exponnorm.logpdf(y, nu / sigma, mu, sigma),
        LINE,
    ),
    "SkewNormal": (
        pm.SkewNormal,
        {"mu": 0.4, "sigma": 2, "alpha": -3},
        lambda y, mu, sigma, alpha: stats.skewnorm.logpdf(y, alpha, mu, sigma),
        LINE,
    ),
    "SkewStudentT": (
        pm.SkewStudentT,
        {"a": 3, "b": 5, "mu": 0.4, "sigma": 2},
        stats.jf_skew_t.logpdf,
        LINE,
    ),
    "AsymmetricLaplace": (
        fixing(pm.AsymmetricLaplace, mu=0.4),
        {"kappa": 2, "b": 3},
        lambda y, kappa, b: stats.laplace_asymmetric.logpdf(y, kappa, 0.4, 1 / b),
        LINE,
    ),
    "Rice": (
        pm.Rice,
        {"nu": 2, "sigma": 0.7},
        lambda y, nu, sigma: stats.rice.logpdf(y, nu / sigma, 0, sigma),
        POSITIVE,
    ),
    "Kumaraswamy": (
        pm.Kumaraswamy,
        {"a": 2, "b": 3},
        lambda y, a, b: stats.beta.logpdf(y**a, 1, b) + np.log(a * y ** (a - 1)),
        {"over": (0, 1)},
    ),
    "LogitNormal": (
        pm.LogitNormal,
        {"mu": 0.4, "sigma": 0.7},
        lambda y, mu, s: stats.norm.logpdf(np.log(y / (1 - y)), mu, s) - np.log(y * (1 - y)),
        {"over": (0, 1)},
    ),
    "BetaBinomial": (
        fixing(pm.BetaBinomial, n=700),
        {"alpha": 0.6, "beta": 2},
        lambda y, a, b: stats.betabinom.logpmf(y, 700, a, b),
        COUNTS,
    ),
    "DiscreteWeibull": (
        pm.DiscreteWeibull,
        {"q": 0.8, "beta": 0.9},
        lambda y, q, beta: np.log(q ** (y**beta) - q ** ((y + 1) ** beta)),
        COUNTS,
    ),
    "ZeroInflatedPoisson": (
        pm.ZeroInflatedPoisson,
        {"psi": 0.7, "mu": 2},
        lambda y, psi, mu: mix(psi, stats.poisson.logpmf(y, mu), zero(y)),
        COUNTS,
    ),
    "ZeroInflatedBinomial": (
        fixing(pm.ZeroInflatedBinomial, n=8),
        {"psi": 0.7, "p": 0.2},
        lambda y, psi, p: mix(psi, stats.binom.logpmf(y, 8, p), zero(y)),
        COUNTS,
    ),
    "ZeroInflatedNegativeBinomial": (
        pm.ZeroInflatedNegativeBinomial,
        {"psi": 0.7, "mu": 20, "alpha": 0.8},
        lambda y, psi, *rest: mix(psi, negative_binomial(*rest).logpmf(y), zero(y)),
        COUNTS,
    ),
    "HurdlePoisson": (
        pm.HurdlePoisson,
        {"psi": 0.7, "mu": 2},
        lambda y, psi, mu: hurdle(y, psi, stats.poisson(mu)),
        COUNTS,
    ),
    "HurdleNegativeBinomial": (
        pm.HurdleNegativeBinomial,
        {"psi": 0.7, "mu": 4, "alpha": 1.5},
        lambda y, psi, *rest: hurdle(y, psi, negative_binomial(*rest)),
        COUNTS,
    ),
    "HurdleGamma": (
        pm.HurdleGamma,
        {"psi": 0.5, "alpha": 1, "beta": 1},
        lambda y, psi, a, b: np.where(
            y == 0, np.log1p(-psi), np.log(psi) + stats.gamma.logpdf(y, a, 0, 1 / b)
        ),
        POSITIVE | {"summed": [0]},
    ),
    "Censored Normal": (
        wrapped(pm.Censored, pm.Normal, lower=0, upper=2),
        {"mu": 0.4, "sigma": 1.5},
        lambda y, *theta: censored(y, stats.norm(*theta), 0, 2),
        {"over": (0, 2), "summed": [0, 2]},
    ),
    "Censored Gamma": (
        wrapped(pm.Censored, pm.Gamma, lower=None, upper=2),
        {"alpha": 1, "beta": 1},
        lambda y, a, b: censored(y, stats.gamma(a, 0, 1 / b), -1, 2),
        {"over": (0, 2), "summed": [2]},
    ),
    "Censored Poisson": (
        wrapped(pm.Censored, pm.Poisson, lower=None, upper=4),
        {"mu": 3},
        lambda y, mu: np.where(y == 4, stats.poisson.logsf(3, mu), stats.poisson.logpmf(y, mu)),
        {"summed": range(5)},
    ),
    "TruncatedNormal": (
        fixing(pm.TruncatedNormal, lower=0),
        {"mu": -0.4, "sigma": 1.5},
        lambda y, *theta: truncated(y, stats.norm(*theta), 0, INF),
        POSITIVE,
    ),
    "Truncated StudentT": (
        wrapped(pm.Truncated, pm.StudentT, lower=0, upper=3),
        {"nu": 4, "mu": 0.4},
        lambda y, *theta: truncated(y, stats.t(*theta), 0, 3),
        {"over": (0, 3)},
    ),
    "Truncated Weibull": (
        wrapped(pm.Truncated, pm.Weibull, lower=0.5),
        {"alpha": 1.5, "beta": 2},
        lambda y, a, b: truncated(y, stats.weibull_min(a, 0, b), 0.5, INF),
        {"over": (0.5, INF)},
    ),
    "NormalMixture": (
        mixed(lambda a, b, s: pm.Normal.dist(pt.stack([a, b]), pt.stack([s, 0.02]))),
        {"w": 0.8, "a": -1, "b": 0.4, "s": 2},
        lambda y, w, a, b, s: mix(w, stats.norm.logpdf(y, a, s), stats.norm.logpdf(y, b, 0.02)),
        {"over": (-INF, 0.2, 0.6, INF)},
    ),
    "contaminant": (
        mixed(lambda mu, s: [pm.LogNormal.dist(mu, s), pm.Uniform.dist(0, 5)]),
        {"w": 0.9, "mu": -0.7, "s": 0.01},
        lambda y, w, mu, s: mix(
            w, stats.lognorm.logpdf(y, s, 0, np.exp(mu)), stats.uniform.logpdf(y, 0, 5)
        ),
        {"over": (0, 0.45, 0.55, 5)},
    ),
    "working memory": (
        mixed(lambda kappa: [pm.VonMises.dist(0, kappa), pm.Uniform.dist(-np.pi, np.pi)]),
        {"w": 0.7, "kappa": 12},
        lambda y, w, kappa: mix(w, stats.vonmises.logpdf(y, kappa), -np.log(2 * np.pi)),
        {"over": (-np.pi, np.pi)},
    ),
    "guessing": (
        mixed(lambda p: [pm.Binomial.dist(30, p), pm.Binomial.dist(30, 0.5)]),
        {"w": 0.7, "p": 0.8},
        lambda y, w, p: mix(w, stats.binom.logpmf(y, 30, p), stats.binom.logpmf(y, 30, 0.5)),
        COUNTS,
    ),
    "lapsing choice": (
        mixed(lambda p: [pm.Categorical.dist([p / 2, p / 2, 1 - p]), pm.DiscreteUniform.dist(0, 3)]),
        {"w": 0.7, "p": 0.8},
        lambda y, w, p: np.log(w * np.array([p / 2, p / 2, 1 - p, 0])[y] + (1 - w) / 4),
        {"summed": range(4)},
    ),
    "shifted LogNormal": (
        shifted(pm.LogNormal),
        {"shift": 0.2, "mu": -0.7, "sigma": 0.5},
        lambda y, shift, mu, sigma: stats.lognorm.logpdf(y, sigma, shift, np.exp(mu)),
        {"over": (0.2, 1, INF)},
    ),
    "shifted Gamma": (
        shifted(pm.Gamma),
        {"shift": 0.2, "alpha": 6, "beta": 3},
        lambda y, shift, a, b: stats.gamma.logpdf(y, a, shift, 1 / b),
        {"over": (0.201, 1, INF)},
    ),
    "shifted Wald by logp": (
        custom(logp=first_passage),
        {"drift": 3, "bound": 1.2, "shift": 0.2},
        lambda y, v, a, shift: stats.invgauss.logpdf(y, 1 / (a * v), shift, a**2),
        {"over": (0.2, 1, INF)},
    ),
    "mixture by logp": (
        custom(logp=lapsing),
        {"w": 0.6, "mu": 3, "sigma": 0.1},
        lambda y, w, mu, s: mix(w, stats.norm.logpdf(y, mu, s), stats.laplace.logpdf(y)),
        {"over": (-INF, 0, 3, INF)},
    ),
    "counts by logp": (
        custom(logp=lambda y, r: pt.log1p(-r) + pt.switch(y < 0, -INF, y * pt.log(r)), dtype="int64"),
        {"r": 0.98},
        lambda y, r: stats.geom.logpmf(y + 1, 1 - r),
        COUNTS,
    ),
    "transformed": (
        custom(dist=lambda mu, s, size: pt.exp(mu + s * pm.Logistic.dist(size=size))),
        {"mu": 0.4, "s": 0.5},
        lambda y, mu, s: stats.fisk.logpdf(y, 1 / s, 0, np.exp(mu)),
        POSITIVE,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_scipy(name):
    distribution, point, logp, support = CASES[name]
    expected = expected_outer_score(logp, [*point.values()], **support)
    assert_same_information(information(distribution, point, [1, 1, 1]), 3 * expected, 1e-5)


def spread_around(point, width, count=300):
    """Points over `width` units of the log, or of the logit for a probability."""
    logs = np.random.default_rng(2).uniform(-width, width, (count, len(point)))
    rates = [name in ("p", "psi", "w") for name in point]
    return np.where(rates, 1 / (1 + np.exp(-logs)), np.exp(logs) * [*point.values()])


COMPOSED = [name for name in CASES if name.startswith(("Zero", "Hurdle", "Logit", "shifted Log"))]


@pytest.mark.parametrize("name", COMPOSED)
def test_composed_closed_forms_against_the_fallback(name):
    distribution, point, *_ = CASES[name]
    model, points = model_of(distribution, point), spread_around(point, 1.7)

    assert_same_information(
        batch_information(model, points, information_factor),
        batch_information(model, points, factor_from_score),
        tolerance=1e-5,
    )


def test_a_shift_by_addition_equals_the_walds_own():
    point = {"shift": 0.2, "mu": 0.8, "lam": 2}
    own = information(pm.Wald, {"alpha": 0.2, "mu": 0.8, "lam": 2})
    assert_same_information(information(shifted(pm.Wald), point), own, 1e-12)


@pytest.mark.parametrize("name", ["ExGaussian", "SkewNormal"])
def test_no_scale_is_special(name):
    distribution, point, *_ = CASES[name]
    scales = np.logspace(-17, 17, 35)[:, None]
    units = np.where([key != "alpha" for key in point], scales, 1.0)
    points = units * [*point.values()]
    points[:, 0] = 1.0

    found = batch_information(model_of(distribution, point), points, information_factor)

    assert_same_information(found * units[:, None] * units[..., None], found[[17] * 35])


def test_a_narrow_component_is_found_at_any_width():
    """Well apart, the components give w / σ² on the narrow one's mean."""
    point = {"w": 0.3, "mu": 1.0, "sigma": 1.0}
    model = model_of(mixed(lambda mu, sigma: [pm.Normal.dist(mu, sigma), pm.Cauchy.dist(0, 1)]), point)
    sigma = np.logspace(-17, -9, 9)
    points = np.column_stack([np.full(9, 0.3), np.ones(9), sigma])

    found = batch_information(model, points, information_factor)

    expected = np.column_stack([np.full(9, 1 / 0.21), 0.3 / sigma**2, 0.6 / sigma**2])
    assert_same_information(found, expected[..., None] * np.eye(3), 1e-5)


def test_the_fallback_is_right_or_nan_over_extreme_ranges():
    point = {"alpha": 1.0, "beta": 1.0}
    for distribution in (pm.Gamma, pm.Beta, pm.Weibull):
        model, points = model_of(distribution, point), spread_around(point, 30, 1000)
        found = batch_information(model, points, factor_from_score)
        kept = np.isfinite(found).all((1, 2))

        assert 100 < kept.sum() < 1000
        expected = batch_information(model, points[kept], information_factor)
        assert_same_information(found[kept], expected, 1e-3)


def test_each_observation_has_its_own_parameters():
    x, upper = np.array([[0.5, 1, 2], [3, 0.5, -1]]), np.array([1.0, 2, np.inf])

    def regression(name, slope, sigma, observed):
        pm.Censored(name, pm.Logistic.dist(slope * x, sigma), None, upper, observed=observed)

    expected = sum(
        expected_outer_score(
            lambda y, slope, s, i=i, j=j: censored(y, stats.logistic(slope * x[i, j], s), -9, upper[j]),
            [0.4, 0.7],
            over=(-INF, upper[j]) if j < 2 else LINE["over"],
            summed=[upper[j]] if j < 2 else [],
        )
        for i, j in np.ndindex(x.shape)
    )
    found = information(regression, {"slope": 0.4, "sigma": 0.7}, np.zeros((2, 3)))
    assert_same_information(found, expected)


IRREGULAR = {
    "Uniform": lambda t: pm.Uniform("y", 0, t, observed=0.1),
    "sliding Uniform": lambda t: pm.Uniform("y", t - 1, t + 1, observed=0.1),
    "Pareto": lambda t: pm.Pareto("y", 3, t, observed=1),
    "Triangular": lambda t: pm.Triangular("y", lower=-1, c=0, upper=t, observed=0.1),
    "shifted Exponential": lambda t: shifted(pm.Exponential)("y", 1, shift=t, lam=2.0),
    "shifted Gamma": lambda t: shifted(pm.Gamma)("y", 1, shift=t, alpha=2.0, beta=1.0),
    "scaled Uniform": lambda t: custom(dist=lambda t, size: t * pm.Uniform.dist(size=size))(
        "y", 0.1, t=t
    ),
    "by logp": lambda t: custom(logp=lambda y, t: pt.switch(y > t, t - y, -INF))("y", 1, t=t),
    "truncation": lambda t: pm.TruncatedNormal("y", 0, 1, lower=t, observed=1),
    "truncated counts": lambda t: pm.Truncated("y", pm.Poisson.dist(3), upper=9 * t, observed=1),
    "censoring": lambda t: pm.Censored("y", pm.Normal.dist(), None, t, observed=0),
    "contaminant": lambda t: pm.Mixture(
        "y", [0.9, 0.1], [pm.Normal.dist(), pm.Uniform.dist(-t, t)], observed=0
    ),
}
UNSUPPORTED = {
    "linked": lambda t: custom(logp=lambda y, t: -((y - t * pt.roll(y, 1)) ** 2))("y", [1, 2], t=t),
    "summed": lambda t: custom(logp=lambda y, t: -((y - t) ** 2).sum())("y", [1, 2], t=t),
    "centred": lambda t: custom(logp=lambda y, t: -t * (y - y.mean()) ** 2)("y", [1, 2], t=t),
    "no logp": lambda t: custom(random=lambda t, rng, size: rng.normal(t, size=size))("y", 1, t=t),
    "vector": lambda t: pm.DirichletMultinomial("y", 3, t * np.ones(2), observed=[1, 2]),
    "GARCH": lambda t: pm.GARCH11("y", t, 0.1, 0.1, 1.0, observed=[1.0, 2, 3]),
}


def with_one_parameter(likelihood):
    return information(lambda name, t, observed: likelihood(t), {"t": 0.5})


@pytest.mark.parametrize("name", IRREGULAR)
def test_a_moving_support_is_refused(name):
    with pytest.raises(NotRegularError, match="support of 'y' depends on a free parameter"):
        with_one_parameter(IRREGULAR[name])


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_other_joint_likelihoods_are_refused(name):
    with pytest.raises(UnsupportedModelError, match="'y'"):
        with_one_parameter(UNSUPPORTED[name])


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda t: custom(logp=lambda y, t: -((y - t) ** 2))("y", 1, t=t),
        lambda t: shifted(pm.Gamma)("y", 1, shift=t, alpha=3 * t, beta=1.0),
        lambda t: shifted(pm.Gamma)("y", 1, shift=t, alpha=4 * t, beta=1.0),
        lambda t: custom(dist=lambda t, size: pt.exp(pm.Uniform.dist(0, t, size=size)), logp=(
            lambda y, t: pt.switch((y > 1) & (pt.log(y) < t), -pt.log(t * y), -INF)
        ))("y", 1.1, t=t),
    ],
    ids=["not normalised", "infinite", "barely infinite", "hidden moving edge"],
)
def test_a_failed_check_gives_no_number(likelihood):
    with pytest.raises(NumericalError, match="infinite or cannot be computed"):
        with_one_parameter(likelihood)


def test_a_likelihood_without_free_parameters_adds_nothing():
    def both(name, t, observed):
        pm.Uniform("fixed", 0, 2, observed=observed)
        pm.Normal(name, t, 2, observed=observed)

    assert information(both, {"t": 0.5}).item() == pytest.approx(0.25)

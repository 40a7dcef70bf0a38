"""Distributions without a closed form of their own, each beside its density in SciPy."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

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
    "Censored LogNormal": (
        wrapped(pm.Censored, pm.LogNormal, lower=None, upper=2),
        {"mu": 0.4, "sigma": 0.5},
        lambda y, mu, sigma: censored(y, stats.lognorm(sigma, 0, np.exp(mu)), -1, 2),
        {"over": (0, 2), "summed": [2]},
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
        mixed(
            lambda p: [pm.Categorical.dist([p / 2, p / 2, 1 - p]), pm.DiscreteUniform.dist(0, 3)]
        ),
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
        custom(
            logp=lambda y, r: pt.log1p(-r) + pt.switch(y < 0, -INF, y * pt.log(r)), dtype="int64"
        ),
        {"r": 0.98},
        lambda y, r: stats.geom.logpmf(y + 1, 1 - r),
        COUNTS,
    ),
    "positive, unstated": (
        custom(logp=lambda y, rate: pt.log(rate) - rate * y),
        {"rate": 3},
        lambda y, rate: stats.expon.logpdf(y, 0, 1 / rate),
        POSITIVE,
    ),
    "circular, unstated": (
        custom(
            logp=lambda y, w, mu, k: pt.log(
                (w * pt.exp(k * pt.cos(y - mu)) / pt.i0(k) + 1 - w) / (2 * np.pi)
            )
        ),
        {"w": 0.7, "mu": 2, "kappa": 12},
        lambda y, w, mu, k: mix(w, stats.vonmises.logpdf(y, k, mu), -np.log(2 * np.pi)),
        {"over": (-np.pi, np.pi)},
    ),
    "binary, unstated": (
        custom(logp=lambda y, p: y * pt.log(p) + (1 - y) * pt.log1p(-p)),
        {"p": 0.3},
        stats.bernoulli.logpmf,
        {"summed": [0, 1]},
    ),
    "counts, unstated": (
        custom(logp=lambda y, mu: y * pt.log(mu) - mu - pt.gammaln(y + 1)),
        {"mu": 1.5},
        stats.poisson.logpmf,
        COUNTS,
    ),
    "with a floor": (
        custom(logp=lambda y, *theta: pt.log(pt.exp(pm.logp(pm.Gumbel.dist(*theta), y)) + 1e-10)),
        {"mu": 0.4, "beta": 0.2},
        stats.gumbel_r.logpdf,
        LINE,
    ),
    "with a floor on the log": (
        custom(logp=lambda y, *theta: pt.maximum(pm.logp(pm.Gumbel.dist(*theta), y), -30)),
        {"mu": 0.4, "beta": 0.2},
        stats.gumbel_r.logpdf,
        LINE,
    ),
    "rounded": (
        custom(dist=lambda mu, sigma, size: pt.round(pm.Normal.dist(mu, sigma, size=size))),
        {"mu": 0.5, "sigma": 0.3},
        lambda y, *theta: np.log(stats.norm.cdf(y + 0.5, *theta) - stats.norm.cdf(y - 0.5, *theta)),
        {"summed": range(-1, 3)},
    ),
    "transformed": (
        custom(dist=lambda mu, s, size: pt.exp(mu + s * pm.Logistic.dist(size=size))),
        {"mu": 0.4, "s": 0.5},
        lambda y, mu, s: stats.fisk.logpdf(y, 1 / s, 0, np.exp(mu)),
        POSITIVE,
    ),
}

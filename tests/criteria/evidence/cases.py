"""Models whose evidence is known. Each builds in the model context and returns the truth."""

import itertools

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.distributions import transforms
from pymc.distributions.dist_math import check_parameters
from pytensor.compile.ops import wrap_py
from scipy import integrate, special, stats

CASES = {}
POTENTIALS = {}


def case(build):
    CASES[build.__name__] = build
    return build


def built(name):
    with pm.Model() as model:
        truth = CASES[name]()
    return model, truth, POTENTIALS.get(name)


def require(name, condition):
    pm.Potential(name, pt.switch(condition, 0.0, -np.inf))


def log_quad(function, low, high):
    return np.log(integrate.quad(function, low, high, epsabs=0, epsrel=1e-9, limit=200)[0])


def normal_evidence(y, mean, covariance):
    return stats.multivariate_normal(np.broadcast_to(mean, len(y)), covariance).logpdf(y)


def log_chance_of_order(means, sd):
    """ln P(x₁ < x₂ < …) for independent normals, by repeated integration."""
    grid = np.linspace(-12, 12, 24001)
    below = np.ones_like(grid)
    for mean in means:
        below = integrate.cumulative_trapezoid(
            below * stats.norm.pdf(grid, mean, sd), grid, initial=0
        )
    return np.log(below[-1])


def ordered_means_truth(y, prior_means):
    y, prior_means = np.asarray(y), np.asarray(prior_means, float)
    posterior = log_chance_of_order((prior_means + 4 * y) / 5, 5**-0.5)
    free = stats.norm.logpdf(y, prior_means, 1.25**0.5).sum()
    return free + posterior - log_chance_of_order(prior_means, 1)


def regression_data(coefficients):
    rng = np.random.default_rng(coefficients)
    x = rng.normal(size=(2 * coefficients + 20, coefficients))
    y = x @ rng.normal(size=coefficients) + rng.normal(size=len(x))
    shape = 2 / 3 * (np.eye(len(x)) + x @ x.T)
    return x, y, stats.multivariate_t(np.zeros(len(x)), shape, df=6).logpdf(y)


def regression_draws(coefficients, rng, count=4000):
    x, y, _ = regression_data(coefficients)
    covariance = np.linalg.inv(np.eye(coefficients) + x.T @ x)
    mean = covariance @ x.T @ y
    variance = (2 + (y @ y - mean @ x.T @ y) / 2) / rng.gamma(3 + len(y) / 2, size=count)
    noise = rng.normal(size=(count, coefficients)) @ np.linalg.cholesky(covariance).T
    return {"variance": variance, "b": mean + np.sqrt(variance)[:, None] * noise}


def regression(coefficients):
    x, y, truth = regression_data(coefficients)
    sd = pt.sqrt(pm.InverseGamma("variance", 3, 2))
    pm.Normal("y", x @ pm.Normal("b", 0, sd, shape=coefficients), sd, observed=y)
    return truth


@case
def conjugate_regression():
    return regression(9)


@case
def two_of_ten():
    pm.Binomial("y", 10, pm.Uniform("p", initval=0.3), observed=2)
    return -np.log(11)


def _forgetting(curve):
    t, y = np.array([1, 3, 6, 9, 12, 18.0]), [94, 77, 40, 26, 24, 16]
    pm.Binomial("y", 100, curve(pm.Uniform("a"), pm.Uniform("b", 0, 3), t), observed=y)


@case
def forgetting_power():
    _forgetting(lambda a, b, t: a * (t + 1) ** -b)
    return -54.805


@case
def forgetting_exponential():
    _forgetting(lambda a, b, t: a * pt.exp(-b * t))
    return -29.617


@case
def dirichlet_multinomial():
    y, a = [5, 0, 12, 3], [0.5, 1, 2, 3]
    pm.Multinomial("y", 20, pm.Dirichlet("p", a), observed=y)
    return stats.dirichlet_multinomial(a, 20).logpmf(y)


@case
def ordered_by_transform():
    mu = pm.Normal("mu", shape=3, transform=transforms.ordered)
    pm.Normal("y", mu, 0.5, observed=[-0.3, 0.1, 0.4])
    return -2.3555


@case
def ordered_by_potential():
    mu = pm.Normal("mu", shape=3)
    require("order", (mu[0] < mu[1]) & (mu[1] < mu[2]))
    pm.Normal("y", mu, 0.5, observed=[-0.3, 0.1, 0.4])
    return -2.3555


@case
def ordered_rates():
    p = pm.Uniform("p", shape=2, transform=transforms.ordered, initval=[0.3, 0.6])
    pm.Binomial("y", 10, p, observed=[3, 7])
    return -4.1467


@case
def ordered_different_priors():
    mu = pm.Normal("mu", [-1, 1], transform=transforms.ordered)
    pm.Normal("y", mu, 0.5, observed=[-0.3, 0.4])
    return ordered_means_truth([-0.3, 0.4], [-1, 1])


@case
def twelve_ordered_different_priors():
    y, means = np.linspace(-1, 1.5, 12), np.linspace(0.5, -0.5, 12)
    pm.Normal("y", pm.Normal("mu", means, transform=transforms.ordered), 0.5, observed=y)
    return ordered_means_truth(y, means)


@case
def eight_ordered_by_potential():
    y, mu = np.linspace(-2, 2, 8), pm.Normal("mu", shape=8)
    require("order", pt.all(pt.diff(mu) > 0))
    pm.Normal("y", mu, 0.5, observed=y)
    return ordered_means_truth(y, np.zeros(8))


def _positive_mean(mu):
    pm.Normal("y", mu, 1, observed=0.3)
    return stats.skewnorm.logpdf(0.3, 1, scale=2**0.5)


@case
def log_transform_on_a_normal():
    return _positive_mean(pm.Normal("mu", default_transform=transforms.log, initval=1))


@case
def transform_turned_off():
    return _positive_mean(pm.HalfNormal("mu", default_transform=None))


@case
def prior_as_a_potential():
    mu = pm.HalfFlat("mu")
    pm.Potential("prior", -(mu**2) / 2)
    return _positive_mean(mu)


@case
def unnormalised_custom_prior():
    mu = pm.CustomDist("mu", logp=lambda x: 3 - x**2 / 2)
    pm.Normal("y", mu, 1, observed=0.3)
    return stats.norm.logpdf(0.3, 0, 2**0.5)


@case
def jeffreys_as_a_potential():
    p = pm.Uniform("p")
    pm.Potential("prior", -0.5 * pt.log(p * (1 - p)))
    pm.Binomial("y", 10, p, observed=2)
    return stats.betabinom.logpmf(2, 10, 0.5, 0.5)


POTENTIALS["prior_as_a_potential"] = POTENTIALS["jeffreys_as_a_potential"] = {"prior": "prior"}


@case
def flat_within_a_constraint():
    mu = pm.Flat("mu")
    require("range", abs(mu) < 3)
    pm.Normal("y", mu, 1, observed=0.3)
    return np.log((stats.norm.cdf(2.7) - stats.norm.cdf(-3.3)) / 6)


@case
def far_tail_constraint():
    mu = pm.Normal("mu", default_transform=transforms.Interval(5, None), initval=5.2)
    pm.Normal("y", mu, 1, observed=5.0)
    mass = stats.norm.logsf(5, 2.5, 0.5**0.5) - stats.norm.logsf(5)
    return stats.norm.logpdf(5, 0, 2**0.5) + mass


@case
def invalid_probability():
    pm.Binomial("y", 10, pm.Uniform("a") + pm.Uniform("b"), observed=2)
    return log_quad(lambda p: 2 * p * stats.binom.pmf(2, 10, p), 0, 1)


@case
def normal_prior_on_a_scale():
    y = [0.5, -1.2, 2.0, 0.7]
    pm.Normal("y", 0, pm.Normal("sd", 0.5, 1), observed=y)
    prior = stats.truncnorm(-0.5, np.inf, 0.5)
    return log_quad(lambda s: prior.pdf(s) * stats.norm.pdf(y, 0, s).prod(), 0, 12)


@case
def normal_prior_on_the_scale_of_effects():
    y = np.array([0.5, -1.2, 2.0, 0.7])
    effects = pm.Normal("effects", 0, pm.Normal("sd", 2, 2), shape=4)
    pm.Normal("y", effects, 0.05, observed=y)
    prior = stats.truncnorm(-1, np.inf, 2, 2)
    return log_quad(lambda s: prior.pdf(s) * stats.norm.pdf(y, 0, np.hypot(s, 0.05)).prod(), 0, 20)


@case
def vague_hyperprior():
    y = np.array([3, 90, 50, 10, 75])
    a = pm.Gamma("a", 0.001, 0.001)
    pm.Binomial("y", 100, pm.Beta("p", a, a, shape=5), observed=y)
    prior = stats.gamma(0.001, scale=1000)
    return log_quad(lambda a: prior.pdf(a) * stats.betabinom.pmf(y, 100, a, a).prod(), 0, 30)


@case
def vague_gamma_precision():
    y = np.array([0.5, -1.2, 2.0, 0.7, 0.1])
    pm.Normal("y", 0, tau=pm.Gamma("tau", 0.001, 0.001), observed=y)
    return stats.multivariate_t(np.zeros(5), np.eye(5), df=0.002).logpdf(y)


@case
def vague_log_scale():
    y = [0.5, -1.2, 2.0, 0.7]
    pm.Normal("y", 0, pt.exp(pm.Normal("s", 0, 1000)), observed=y)
    density = stats.norm.pdf
    return log_quad(lambda s: density(s, 0, 1000) * density(y, 0, np.exp(s)).prod(), -4, 12)


@case
def support_set_by_the_data():
    pm.Uniform("y", 0, pm.Pareto("top", 2, 1), observed=[0.4, 2.5, 1.1])
    return np.log(2 / 5) - 5 * np.log(2.5)


@case
def support_checked_by_a_custom_density():
    def logp(value, top):
        return check_parameters(-pt.log(top) * pt.ones_like(value), value <= top)

    pm.CustomDist("y", pm.Pareto("top", 2, 1), logp=logp, observed=[0.4, 2.5, 1.1])
    return np.log(2 / 5) - 5 * np.log(2.5)


def _von_mises(y):
    y = np.array(y)
    pm.VonMises("y", pm.VonMises("mu", 0, 0.5), 2, observed=y)
    length = abs(0.5 + 2 * np.exp(1j * y).sum())
    return np.log(special.i0(length) / special.i0(0.5) / (2 * np.pi * special.i0(2)) ** len(y))


@case
def circular_mean():
    return _von_mises([0.3, 1.1, -0.2])


@case
def circular_mean_at_the_cut():
    return _von_mises([3.0, -3.0, 2.8, -2.9])


@case
def dependent_bounds():
    high = pm.Uniform("high")
    pm.Binomial("y", 10, pt.stack([pm.Uniform("low", 0, high), high]), observed=[3, 7])
    return log_quad(lambda p: stats.binom.pmf(7, 10, p) * stats.beta.cdf(p, 4, 8) / 11 / p, 0, 1)


@case
def zero_sum():
    y = [0.5, -1.0, 2.0, 0.1]
    pm.Normal("y", pm.ZeroSumNormal("effect", 2, shape=4), 1, observed=y)
    return normal_evidence(y, 0, 4 * (np.eye(4) - 1 / 4) + np.eye(4))


PAIRS = np.array([[0.5, 0.9], [-1.0, -0.4], [1.5, 1.1], [0.2, -0.3], [-0.8, -1.2]])


def _correlated_pairs(r, sd1=1.0, sd2=1.0):
    a, b = (PAIRS[:, i] / np.expand_dims(sd, -1) for i, sd in enumerate((sd1, sd2)))
    r = np.expand_dims(r, -1)
    terms = np.exp(-(a**2 - 2 * r * a * b + b**2) / (2 * (1 - r**2))) / np.sqrt(1 - r**2)
    return terms.prod(-1) / (2 * np.pi * sd1 * sd2) ** len(PAIRS)


@case
def lkj_covariance():
    chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.LogNormal.dist(0, 0.3))
    pm.MvNormal("y", np.zeros(2), chol=chol, observed=PAIRS)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    sd, weights = np.exp(0.3 * nodes), weights / weights.sum()

    def given(r):
        return 0.75 * (1 - r**2) * weights @ _correlated_pairs(r, sd[:, None], sd) @ weights

    return log_quad(given, -1, 1)


@case
def lkj_correlation():
    pm.MvNormal("y", np.zeros(2), chol=pm.LKJCorr("chol", n=2, eta=2), observed=PAIRS)
    return log_quad(lambda r: 0.75 * (1 - r**2) * _correlated_pairs(r), -1, 1)


@case
def outlier_flags():
    y = np.array([0.1, -0.5, 0.4, 4.0, 0.9, -2.5, 0.2, 1.4])
    flag = pm.Bernoulli("flag", 0.2, shape=8)
    pm.Normal("y", pm.Normal("mu"), pt.switch(flag, 4.0, 1.0), observed=y)
    terms = [
        stats.bernoulli.logpmf(f, 0.2).sum()
        + normal_evidence(y, 0, 1 + np.diag(np.where(f, 16, 1)))
        for f in itertools.product([0, 1], repeat=8)
    ]
    return special.logsumexp(terms)


@case
def change_point():
    y = np.array([5, 4, 6, 3, 5, 2, 1, 2, 0, 1])
    before = np.arange(10) < pm.DiscreteUniform("switch", 1, 9)
    pm.Poisson("y", pt.switch(before, pm.Gamma("a", 2, 1), pm.Gamma("b", 2, 1)), observed=y)

    def part(y):
        return special.gammaln(2 + y.sum()) - (2 + y.sum()) * np.log(1 + len(y))

    terms = [part(y[:s]) + part(y[s:]) for s in range(1, 10)]
    return special.logsumexp(terms) - np.log(9) - special.gammaln(y + 1).sum()


@case
def unknown_number_of_trials():
    pm.Binomial("y", pm.Poisson("n", 20), 0.3, observed=8)
    return stats.poisson.logpmf(8, 6)


@case
def missing_counts():
    pm.Binomial("y", 10, pm.Uniform("p"), observed=np.ma.masked_invalid([3, np.nan, 7]))
    return 2 * np.log(special.comb(10, 3)) + special.betaln(11, 11)


@case
def missing_predictor():
    x = pm.Normal("x", pm.Normal("mu"), 1, observed=np.array([0.5, np.nan, -0.2]))
    pm.Normal("y", x, 1, observed=[1.0, 2.0, 0.0])
    seen = normal_evidence([0.5, 2.0, -0.2], 0, 1 + np.diag([1, 2, 1]))
    return seen + stats.norm.logpdf([0.5, 0.2]).sum()


@case
def partly_missing_rows():
    y = np.array([[0.5, np.nan], [1.0, 0.3], [np.nan, np.nan]])
    pm.MvNormal("y", pm.Normal("mu") * np.ones(2), np.eye(2), observed=y)
    return normal_evidence([0.5, 1.0, 0.3], 0, 1 + np.eye(3))


@case
def likelihood_as_a_potential():
    pm.Potential("fit", pm.logp(pm.Binomial.dist(10, pm.Uniform("p")), 2))
    return -np.log(11)


@wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
def _opaque_square(x):
    return np.asarray(x**2)


@case
def likelihood_without_gradients():
    pm.Binomial("y", 10, _opaque_square(pm.Beta("root", 2, 1)), observed=2)
    return -np.log(11)


@case
def likelihood_through_scan():
    mu, y = pm.Normal("mu"), [0.5, 1.4, 1.1]
    path = pytensor.scan(
        lambda level, mu: level + mu, None, [pt.zeros(())], [mu], n_steps=3, return_updates=False
    )
    pm.Normal("y", path, 1, observed=y)
    return normal_evidence(y, 0, np.outer([1, 2, 3], [1, 2, 3]) + np.eye(3))


@case
def named_dims():
    pm.modelcontext(None).add_coord("item", list("abc"))
    y = xr.DataArray([0.5, 1.4, -1.1], dims="item")
    mu = pmd.Normal("mu", 0, 1, dims="item")
    pmd.Normal("y", mu, pmd.Uniform("sd", 0.5, 2), observed=y, dims="item")
    return log_quad(lambda s: stats.norm.pdf(y, 0, np.hypot(1, s)).prod() / 1.5, 0.5, 2)


@case
def bounds_along_a_named_dim():
    pm.modelcontext(None).add_coords({"item": list("ab"), "time": range(3)})
    top = xr.DataArray([1.0, 2.0], dims="item")
    mu = pmd.Uniform("mu", 0, top, dims=("item", "time"))
    pmd.Normal("y", mu, 1, observed=xr.DataArray(np.zeros((2, 3)), dims=("item", "time")))
    return 3 * np.log((stats.norm.cdf(top) - 0.5) / top.values).sum()


@case
def unused_parameters():
    pm.Poisson("prediction", pm.HalfCauchy("unused", 1), shape=3)
    return two_of_ten()


@case
def sign_flip():
    pm.Binomial("y", 100, pm.Uniform("t", -1, 1) ** 2, observed=60)
    return stats.betabinom.logpmf(60, 100, 0.5, 1)


TWO_CLUSTERS = np.array([-3.2, -2.7, -3.5, -2.9, 2.6, 3.1, 3.4, 2.8, 3.0])
THREE_CLUSTERS = np.array([-4.2, -3.7, 0.1, -0.2, 0.3, 4.1, 3.8])


def mixture_truth(y, prior_means):
    """The sum over allocations, for sd 0.5, N(·, 3) means and uniform weights."""
    size, terms = len(prior_means), []
    for labels in itertools.product(range(size), repeat=len(y)):
        labels = np.array(labels)
        counts = np.bincount(labels, minlength=size)
        share = special.gammaln(counts + 1).sum() - special.gammaln(len(y) + size)
        covariance = 0.25 * np.eye(len(y)) + 9 * (labels[:, None] == labels)
        fit = normal_evidence(y, np.take(prior_means, labels), covariance)
        terms.append(special.gammaln(size) + share + fit)
    return special.logsumexp(terms)


def _mixture(y, means):
    w = pm.Dirichlet("w", np.ones(len(means)))
    pm.NormalMixture("y", w, pm.Normal("mu", means, 3), sigma=0.5, observed=y)
    return mixture_truth(y, means)


@case
def mixture_of_two():
    return _mixture(TWO_CLUSTERS, [0, 0])


@case
def mixture_of_three():
    return _mixture(THREE_CLUSTERS, [0, 0, 0])


@case
def mixture_with_different_priors():
    return _mixture(TWO_CLUSTERS, [-0.5, 0.5])


@case
def mixture_of_separate_variables():
    w, means = pm.Uniform("w"), [pm.Normal(name, 0, 3) for name in ("left", "right")]
    parts = [pm.Normal.dist(mean, 0.5) for mean in means]
    pm.Mixture("y", [w, 1 - w], parts, observed=TWO_CLUSTERS)
    return mixture_truth(TWO_CLUSTERS, [0, 0])


@case
def mixture_of_three_separate_variables():
    parts = [pm.Normal.dist(pm.Normal(name, 0, 3), 0.5) for name in "abc"]
    pm.Mixture("y", pm.Dirichlet("w", np.ones(3)), parts, observed=THREE_CLUSTERS)
    return mixture_truth(THREE_CLUSTERS, [0, 0, 0])


@case
def mixture_with_allocations():
    labels = pm.Categorical("labels", pm.Dirichlet("w", np.ones(2)), shape=len(TWO_CLUSTERS))
    pm.Normal("y", pm.Normal("mu", 0, 3, shape=2)[labels], 0.5, observed=TWO_CLUSTERS)
    return mixture_truth(TWO_CLUSTERS, [0, 0])


@case
def ordered_mixture():
    mu = pm.Normal("mu", 0, 3, shape=2, transform=transforms.ordered)
    pm.NormalMixture("y", pm.Dirichlet("w", np.ones(2)), mu, sigma=0.5, observed=TWO_CLUSTERS)
    return mixture_truth(TWO_CLUSTERS, [0, 0])


EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12.0])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18.0])


def eight_schools(centred):
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Normal("theta", mu, tau, shape=8) if centred else mu + tau * pm.Normal("z", shape=8)
    pm.Normal("y", theta, ERRORS, observed=EFFECTS)

    def given(tau):
        fit = normal_evidence(EFFECTS, 0, 25 + np.diag(ERRORS**2 + tau**2))
        return stats.halfcauchy.pdf(tau, scale=5) * np.exp(fit)

    return log_quad(given, 0, 300)


@case
def eight_schools_non_centred():
    return eight_schools(centred=False)

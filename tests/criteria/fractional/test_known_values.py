import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import betaln, expit, gammaln, logsumexp

import pymc_mdl as mdl
from tests.criteria.fractional.cases import REFERENCE, linear, linear_truth, on_grid
from tests.reference_models import model_of

RNG = np.random.default_rng(5)
X = RNG.normal(size=40)
Y = 1 + 0.5 * X + RNG.normal(size=40)
DESIGN = np.vander(X, 2)


def check(model, b, truth, **keywords):
    found = mdl.fractional(model, b, random_seed=0, **keywords)
    assert found.sound and found.se < 0.012
    assert found.value == pytest.approx(truth, abs=0.03)
    return found


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_values(name):
    build, b, truth = REFERENCE[name]
    assert check(build(), b, truth).fraction == b


def test_the_default_fraction_is_k_over_n():
    found = mdl.fractional(linear(DESIGN, Y), random_seed=0)
    assert (found.k, found.fraction) == (3, 3 / 40)
    assert found.value == pytest.approx(linear_truth(DESIGN, Y, 3 / 40), abs=0.03)


def test_twelve_correlated_coefficients():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 12)) + 3 * rng.normal(size=(100, 1))
    y = x[:, 0] + rng.normal(size=100)
    check(linear(x, y), 0.13, linear_truth(x, y, 0.13))


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_binomial_also_at_its_edges(hits):
    def log_integral(b):
        ways = gammaln(21) - gammaln(hits + 1) - gammaln(21 - hits)
        return b * ways + betaln(b * hits + 0.5, b * (20 - hits) + 0.5)

    model = model_of(lambda: pm.Binomial("y", 20, logit_p=pm.Normal("a"), observed=hits))
    check(model, 0.05, log_integral(0.05) - log_integral(1))


def test_no_parameter_leaves_the_rest_of_the_misfit():
    model = model_of(lambda: pm.Normal("y", 0, 1, observed=Y))
    assert mdl.fractional(model, 0.1).value == pytest.approx(-0.9 * stats.norm.logpdf(Y).sum())


MEANS = {
    "a product": lambda: pm.Normal("a") * pm.HalfNormal("g") * X + pm.Normal("c"),
    "a dummy too many": lambda: np.c_[DESIGN, X + 2] @ pm.Normal("b", shape=3),
    "a cube": lambda: pm.Normal("a") ** 3 * X + pm.Normal("c"),
}


@pytest.mark.parametrize("name", MEANS)
def test_one_family_written_otherwise(name):
    model = model_of(lambda: pm.Normal("y", MEANS[name](), pm.HalfNormal("sd"), observed=Y))
    assert check(model, 0.1, linear_truth(DESIGN, Y, 0.1)).k == 3


def test_symmetric_copies_cancel():
    model = model_of(
        lambda: pm.Normal("y", DESIGN @ pm.Normal("b", shape=2), abs(pm.Normal("s")), observed=Y)
    )
    check(model, 0.1, linear_truth(DESIGN, Y, 0.1))


def test_a_partial_overlap_counts_once():
    model = model_of(lambda: pm.Binomial("y", 20, pm.Uniform("t", -0.5, 1) ** 2, observed=4))
    truth = -0.9 * np.log(4845) + betaln(0.9, 2.1) - betaln(4.5, 16.5)
    check(model, 0.1, truth)


def test_separate_modes():
    t = np.linspace(0, 6, 30)
    y = 0.8 * np.sin(3 * t) + np.random.default_rng(1).normal(size=30)
    w = np.linspace(0.5, 10, 20001)[:, None]
    logs = stats.norm.logpdf(y, np.sin(w * t)).sum(1)
    volume = np.log(((t * np.cos(w * t)) ** 2).sum(1)) / 2
    model = model_of(lambda: pm.Normal("y", pt.sin(pm.Uniform("w", 0.5, 10) * t), 1, observed=y))
    check(model, 0.1, logsumexp(0.1 * logs + volume) - logsumexp(logs + volume))


@pytest.mark.parametrize("outcome", [Y > 1, X > 0], ids=["overlapping", "separated"])
def test_logistic_regression(outcome):
    angle, radius = np.meshgrid(np.arange(3000) * np.pi / 1500, np.linspace(-5, 9, 200))
    beta = np.exp(radius) * [np.cos(angle), np.sin(angle)]
    logits = beta.reshape(2, -1).T @ DESIGN.T
    w = expit(logits) * expit(-logits)
    with np.errstate(all="ignore"):
        centred = X - (w @ X / w.sum(1))[:, None]
        volume = np.nan_to_num(np.log(w.sum(1) * (w * centred**2).sum(1)) / 2, nan=-np.inf)
    logs = -np.logaddexp(0, np.where(outcome, -logits, logits)).sum(1)
    model = model_of(
        lambda: pm.Bernoulli("y", logit_p=DESIGN @ pm.Normal("b", shape=2), observed=outcome)
    )
    check(model, 0.05, on_grid(logs, volume + 2 * radius.ravel(), 0.05))


def test_wald():
    y = stats.invgauss.rvs(0.3, scale=2, size=30, random_state=0)
    mu, lam = np.meshgrid(np.linspace(-8, 25, 900), np.linspace(-25, 6, 600))
    m, s = np.exp(mu), np.exp(lam)
    spread = y.sum() / m**2 - 2 * len(y) / m + (1 / y).sum()
    logs = len(y) / 2 * np.log(s / 2 / np.pi) - 1.5 * np.log(y).sum() - s * spread / 2
    model = model_of(lambda: pm.Wald("y", pm.HalfNormal("m"), pm.HalfNormal("s"), observed=y))
    check(model, 0.1, on_grid(logs, (lam - mu) / 2, 0.1))


def test_student_t_of_known_degrees():
    mu, scale = np.meshgrid(1 + np.sinh(np.linspace(-7, 7, 300)), np.linspace(-6, 9, 200))
    logs = stats.t.logpdf(Y, 4, mu[..., None], np.exp(scale)[..., None]).sum(-1)
    model = model_of(
        lambda: pm.StudentT("y", 4, mu=pm.Normal("m"), sigma=pm.HalfNormal("s"), observed=Y)
    )
    check(model, 0.1, on_grid(logs, np.log(np.hypot(1, mu - 1)) - scale, 0.1))


def test_censored_times():
    y = np.minimum(np.random.default_rng(2).exponential(1, 30), 1.5)
    log_rate = np.linspace(-25, 5, 3000)
    logs = (y < 1.5).sum() * log_rate - np.exp(log_rate) * y.sum()
    volume = np.log(-np.expm1(-1.5 * np.exp(log_rate))) / 2

    def body():
        pm.Censored("y", pm.Exponential.dist(pm.HalfNormal("r")), None, 1.5, observed=y)

    check(model_of(body), 0.1, on_grid(logs, volume, 0.1))


def test_zero_inflated_counts():
    y = np.random.default_rng(3).poisson(3, 40) * (X > -0.5)
    angle, log_rate = np.meshgrid((np.arange(400) + 0.5) * np.pi / 800, np.linspace(-12, 5, 500))
    psi, rate = np.sin(angle) ** 2, np.exp(log_rate)
    seen = psi * -np.expm1(-rate)
    logs = (y == 0).sum() * np.log1p(-seen)
    logs += (np.log(psi)[..., None] + stats.poisson.logpmf(y[y > 0], rate[..., None])).sum(-1)
    # The chance of a count above zero is orthogonal to the truncated Poisson's rate.
    mean = rate / -np.expm1(-rate)
    volume = np.log(mean * (1 + rate - mean) / (1 - seen)) / 2
    volume += np.log(-np.expm1(-rate) * np.sin(2 * angle))

    def body():
        pm.ZeroInflatedPoisson("y", pm.Uniform("psi"), pm.HalfNormal("rate"), observed=y)

    check(model_of(body), 0.1, on_grid(logs, volume, 0.1))


def test_a_marginal_gp_of_known_length_is_a_whitened_regression():
    t, y = np.arange(15.0), Y[:15]
    root = np.linalg.cholesky(np.exp(-abs(t - t[:, None]) / 3) + np.eye(15) / 4)

    def body():
        sd, kernel = pm.HalfNormal("sd"), pm.gp.cov.Matern12(1, 3)
        process = pm.gp.Marginal(
            mean_func=pm.gp.mean.Linear(pm.Normal("b", shape=1), pm.Normal("a")),
            cov_func=sd**2 * kernel,
        )
        process.marginal_likelihood("y", t[:, None], y, sd / 2, jitter=0)

    design = np.linalg.solve(root, np.vander(t, 2))
    truth = linear_truth(design, np.linalg.solve(root, y), 0.2) + 0.8 * np.log(np.diag(root)).sum()
    assert check(model_of(body), None, truth).fraction == 0.2


def test_autoregression_is_conditional_on_its_history():
    y = np.cumsum(np.random.default_rng(4).normal(size=30) * 0.8 ** np.arange(30)[::-1] + 0.1)
    rho = np.sin(angle := (np.arange(4000) + 0.5) * np.pi / 4000 - np.pi / 2)
    logs = stats.norm.logpdf(y[0]) + stats.norm.logpdf(y[1:] - rho[:, None] * y[:-1]).sum(1)

    def body():
        pm.AR("y", pm.Uniform("rho", -1, 1, shape=1), 1, init_dist=pm.Normal.dist(), observed=y)

    check(model_of(body), 0.1, on_grid(logs, np.log(np.cos(angle)), 0.1))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["line", "log-linear rate", "gamma"])
def test_two_standard_errors_cover(name):
    build, b, truth = REFERENCE[name]
    model = build()
    runs = [mdl.fractional(model, b, random_seed=seed) for seed in range(100)]
    assert all(run.sound for run in runs)
    assert sum(abs(run.value - truth) < 2 * run.se for run in runs) >= 90

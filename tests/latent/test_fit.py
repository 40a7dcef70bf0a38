"""The marginal likelihood's maximum, against closed forms and lme4."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import optimize, special, stats

import pymc_mdl as mdl
from pymc_mdl.core import errors
from tests.latent import cases
from tests.shared_data import data_path

RNG = np.random.default_rng(3)
COUNTS = RNG.binomial(20, RNG.beta(3, 2, 30))
EVENTS = RNG.poisson(RNG.gamma(2, 2, 30))
CHOICES = RNG.multinomial(25, RNG.dirichlet([3, 2, 4], 20))
CLASSES = RNG.binomial(20, np.where(RNG.random(40) < 0.4, 0.25, 0.7))
ERRORS = 1 + RNG.standard_t(3, 60)
GROUP = np.repeat(np.arange(8), [2, 3, 4, 5, 6, 3, 4, 5])
Y = RNG.normal(size=8)[GROUP] + RNG.normal(size=len(GROUP))


def fit(body, *arguments, **keywords):
    with pm.Model():
        body(*arguments)
        return mdl.mle(random_seed=1, **keywords)


def rates(latent, counts=COUNTS, trials=20):
    a, b = pm.HalfNormal("a", 5), pm.HalfNormal("b", 5)
    if latent:
        return pm.Binomial("y", trials, pm.Beta("p", a, b, shape=len(counts)), observed=counts)
    pm.BetaBinomial("y", n=trials, alpha=a, beta=b, observed=counts)


def events(latent):
    mean, shape = pm.HalfNormal("mean", 5), pm.HalfNormal("shape", 5)
    if latent:
        return pm.Poisson("y", pm.Gamma("rate", shape, shape / mean, shape=30), observed=EVENTS)
    pm.NegativeBinomial("y", mu=mean, alpha=shape, observed=EVENTS)


def choices(latent):
    a = pm.HalfNormal("a", 5, shape=3)
    if latent:
        return pm.Multinomial("y", 25, pm.Dirichlet("p", a, shape=(20, 3)), observed=CHOICES)
    pm.DirichletMultinomial("y", 25, a, observed=CHOICES)


def classes(latent):
    w, p = pm.Dirichlet("w", [1, 1]), pm.Uniform("p", shape=2)
    if latent:
        return pm.Binomial("y", 20, p[pm.Categorical("z", w, shape=40)], observed=CLASSES)
    pm.Mixture("y", w, pm.Binomial.dist(20, p), observed=CLASSES)


def variable_precision(latent):
    mean, sd, nu = pm.Normal("mean"), pm.HalfNormal("sd"), pm.Uniform("nu", 2, 30)
    if latent:
        precision = pm.Gamma("precision", nu / 2, nu / 2, shape=60)
        return pm.Normal("y", mean, sd / pt.sqrt(precision), observed=ERRORS)
    pm.StudentT("y", nu=nu, mu=mean, sigma=sd, observed=ERRORS)


def intercepts(latent, y=Y):
    mean, sd, noise = pm.Normal("mean"), pm.HalfNormal("sd"), pm.HalfNormal("noise")
    if latent:
        return pm.Normal("y", pm.Normal("u", mean, sd, shape=9)[GROUP], noise, observed=y)
    cov = sd**2 * np.equal.outer(GROUP, GROUP) + noise**2 * np.eye(len(y))
    pm.MvNormal("y", mean * np.ones(len(y)), cov, observed=y)


def nested(latent):
    mean, sd, noise = pm.Normal("mean"), pm.HalfNormal("sd", shape=2), pm.HalfNormal("noise")
    school = np.array([0, 0, 0, 1, 1, 2, 2, 3])
    y = Y + np.array([-2, 0, 1, 3])[school[GROUP]]
    if latent:
        outer = mean + sd[0] * pm.Normal("z", shape=4)
        return pm.Normal("y", pm.Normal("u", outer[school], sd[1])[GROUP], noise, observed=y)
    cov = sum(sd[i] ** 2 * np.equal.outer(g, g) for i, g in enumerate([school[GROUP], GROUP]))
    pm.MvNormal("y", mean * np.ones(len(y)), cov + noise**2 * np.eye(len(y)), observed=y)


def crossed(latent):
    mean, sd, noise = pm.Normal("mean"), pm.HalfNormal("sd", shape=2), pm.HalfNormal("noise")
    item = np.arange(len(Y)) % 4
    y = Y + np.array([-2, 0, 1, 3])[item]
    if latent:
        u, v = pm.Normal("u", 0, sd[0], shape=8), sd[1] * pm.Normal("z", shape=4)
        return pm.Normal("y", mean + u[GROUP] + v[item], noise, observed=y)
    cov = sum(sd[i] ** 2 * np.equal.outer(g, g) for i, g in enumerate([GROUP, item]))
    pm.MvNormal("y", mean * np.ones(len(y)), cov + noise**2 * np.eye(len(y)), observed=y)


@pytest.mark.parametrize(
    "body", [rates, events, choices, classes, variable_precision, intercepts, nested, crossed]
)
def test_one_model_has_one_fit_however_it_is_written(body):
    latent, closed = fit(body, True), fit(body, False)
    assert latent.sound and latent.k == closed.k
    error = latent.diagnostics["integration_error"]
    assert latent.log_likelihood == pytest.approx(closed.log_likelihood, abs=error + 1e-5)
    assert latent.point.keys() == closed.point.keys()


def test_missing_data_and_a_group_without_any():
    counts = np.r_[COUNTS, np.nan, np.nan]
    with pytest.warns(match="missing"):
        found = fit(rates, True, counts)
    assert found.bic == pytest.approx(fit(rates, False).bic, abs=1e-3)
    assert found.notes == ("Integrated out: 'p', over 30 groups.",)


def test_a_population_without_spread_fits_as_one_rate():
    counts = np.tile([11, 12, 13], 6)
    expected = stats.binom.logpmf(counts, 20, 0.6).sum()
    assert fit(rates, True, counts).log_likelihood == pytest.approx(expected, abs=1e-3)
    y = Y - pd.Series(Y).groupby(GROUP).transform("mean").to_numpy()
    expected = stats.norm.logpdf(y, 0, y.std()).sum()
    assert fit(intercepts, True, y).log_likelihood == pytest.approx(expected, abs=1e-3)


def test_k_is_the_rank_of_the_marginal_model():
    single = (COUNTS > 12).astype(int)
    found = fit(rates, True, single, 1)
    assert found.k == 1
    expected = stats.bernoulli.logpmf(single, single.mean()).sum()
    assert found.log_likelihood == pytest.approx(expected, abs=1e-3)


def by_quadrature(log_likelihood, start):
    """The maximum, for a function of the parameters and a standard variate, as (node, group)."""
    z = np.linspace(-7, 7, 141)[:, None]

    def loss(x):
        return -special.logsumexp(log_likelihood(x, z) + stats.norm.logpdf(z), 0, b=0.1).sum()

    return -optimize.minimize(loss, start, method="Nelder-Mead", tol=1e-7).fun


def test_learners_in_one_scan():
    rng = np.random.default_rng(0)
    rewards = rng.random((25, 12))

    def predictions(rate):
        value = 0 * rate
        return np.array([value := value + rate * (reward - value) for reward in rewards])

    y = rng.normal(predictions(special.expit(rng.normal(size=12))), 0.3)

    def learners():
        rate = pm.math.sigmoid(pm.Normal("mean") + pm.HalfNormal("sd") * pm.Normal("z", shape=12))
        values = pytensor.scan(
            lambda reward, value, rate: value + rate * (reward - value),
            sequences=[pt.as_tensor(rewards)],
            outputs_info=[pt.zeros(12)],
            non_sequences=[rate],
            return_updates=False,
        )
        pm.Normal("y", values, 0.3, observed=y)

    def log_likelihood(x, z):
        means = predictions(special.expit(x[0] + x[1] * z) * np.ones(12))
        return stats.norm.logpdf(y[:, None], means, 0.3).sum(0)

    found = fit(learners)
    assert found.k == 2 and "12 groups" in found.notes[0]
    assert found.log_likelihood == pytest.approx(by_quadrature(log_likelihood, [0, 1]), abs=1e-3)


def test_guessers_beside_a_continuous_effect():
    counts = np.r_[COUNTS.clip(6) + 20, [20, 17, 22, 19, 23, 21]]

    def guessers():
        skill = pm.Normal("skill", pm.Normal("mean"), pm.HalfNormal("sd"), shape=36)
        guesses = pm.Bernoulli("guesses", pm.Uniform("share"), shape=36)
        pm.Binomial("y", 40, pt.switch(guesses, 0.5, pm.math.sigmoid(skill)), observed=counts)

    def log_likelihood(x, z):
        skilled = stats.binom.pmf(counts, 40, special.expit(x[0] + x[1] * z))
        return np.log(skilled + special.expit(x[2]) * (stats.binom.pmf(counts, 40, 0.5) - skilled))

    expected = by_quadrature(log_likelihood, [1, 0.7, -2])
    assert fit(guessers).log_likelihood == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_a_prior_under_which_all_looks_normal_does_not_choose_the_nodes():
    def narrow():
        u = pm.Normal("mean") + pm.LogNormal("sd", -9, 0.5) * pm.Normal("z", shape=30)
        pm.Poisson("y", pt.exp(u), observed=EVENTS)

    def log_likelihood(x, z):
        return stats.poisson.logpmf(EVENTS, np.exp(x[0] + x[1] * z))

    expected = by_quadrature(log_likelihood, [1, 0.7])
    assert fit(narrow).log_likelihood == pytest.approx(expected, abs=1e-3)


def test_a_random_walk_is_one_group():
    def walk():
        start = pm.Normal.dist(0, 1)
        x = pm.GaussianRandomWalk("x", sigma=pm.HalfNormal("sd"), init_dist=start, shape=12)
        pm.Normal("y", x, 0.5, observed=Y[:12])

    def loss(sd):
        cov = 1 + sd**2 * np.minimum.outer(range(12), range(12)) + 0.25 * np.eye(12)
        return -stats.multivariate_normal.logpdf(Y[:12], cov=cov)

    found = fit(walk)
    assert found.notes == ("Integrated out: 'x', over 1 group.",)
    best = optimize.minimize_scalar(loss, bounds=(0, 5))
    assert found.log_likelihood == pytest.approx(-best.fun, abs=1e-4)


def test_amplitudes_with_a_common_decay_are_parameters():
    def decay():
        fading = pt.exp(-pm.Uniform("rate") * (np.arange(len(Y)) % 5))
        pm.Normal("y", pm.Normal("height", shape=8)[GROUP] * fading, 1, observed=Y)

    assert fit(decay).k == 9


def test_the_user_can_say_what_is_latent():
    def fixed_population():
        effects = pm.Normal("u", shape=8)[GROUP]
        pm.Normal("y", pm.Normal("mean") + effects, 1, observed=Y)

    cov = np.equal.outer(GROUP, GROUP) + np.eye(len(Y))
    weights = np.linalg.solve(cov, np.ones(len(Y)))
    expected = stats.multivariate_normal.logpdf(Y - weights @ Y / weights.sum(), cov=cov)
    assert fit(fixed_population, latent=["u"]).log_likelihood == pytest.approx(expected)
    assert fit(intercepts, True, latent=()).k == 9
    for latent, cause in {"v": "names 'v'", "sd": "sets the prior of 'u'", 3: "list"}.items():
        with pytest.raises(errors.ArgumentError, match=cause):
            fit(intercepts, True, latent=latent)


def two_peaks():
    u = pm.Normal("u", pm.Uniform("mean", 0.1, 0.2), 2, shape=8)
    pm.Normal("y", u[GROUP] ** 2, 0.3, observed=4 + Y)


def own_scales():
    sd = pm.HalfNormal("sd", shape=2)[pm.Bernoulli("z", pm.Uniform("w"), shape=len(Y))]
    pm.Normal("y", pm.Normal("mean"), sd, observed=Y)


def narrowed():
    u = pm.Normal("u", pm.Normal("mean"), 1, shape=8, transform=pm.distributions.transforms.log)
    pm.Normal("y", u[GROUP], 1, observed=Y)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (two_peaks, "known only to"),
        (own_scales, "shrink"),
        (narrowed, "mass of one"),
        pytest.param(lambda: intercepts(True, 1.0 * GROUP), "no maximum", marks=pytest.mark.slow),
    ],
)
def test_what_cannot_be_integrated_gets_no_fit(body, cause):
    with pytest.raises(errors.NoPointFitError, match=cause):
        fit(body)


def published(name):
    file, _, variant = name.partition(" ")
    frame = pd.read_csv(data_path(f"{file}.csv"))
    if file == "sleepstudy":
        return cases.sleep_study(frame, variant.split()[0], "centred" in variant)
    if file == "penicillin":
        plate, sample = (pd.factorize(frame[column])[0] for column in ("plate", "sample"))
        return cases.crossed(frame["diameter"].to_numpy(float), plate, sample)
    if file == "cbpp":
        x = np.c_[np.ones(len(frame)), pd.get_dummies(frame["period"], drop_first=True)]
        return cases.logistic(x, *frame[["herd", "incidence", "size"]].to_numpy().T)
    if file == "verbagg":
        columns = pd.get_dummies(frame[["Anger", "Gender", "btype", "situ"]], drop_first=True)
        x = np.c_[np.ones(len(frame)), columns.to_numpy(float)]
        return cases.logistic(x, frame["id"].to_numpy(), (frame["r2"] == "Y").to_numpy(int))
    return cases.detection(*frame[["hit_3", "false_alarm_3"]].to_numpy().T, variant == "correlated")


@pytest.mark.parametrize(
    ("name", "k", "log_likelihood"),
    [
        ("sleepstudy intercept", 4, -897.039),
        ("sleepstudy independent", 5, -876.002),
        ("sleepstudy correlated", 6, -875.970),
        ("sleepstudy correlated centred", 6, -875.970),
        ("cbpp", 5, -91.983),
        ("broeder_schuetz_2009 independent", 4, -223.104),
        ("broeder_schuetz_2009 correlated", 5, -220.874),
        pytest.param("penicillin", 4, -166.094, marks=pytest.mark.slow),
        pytest.param("verbagg", 7, -4180.429, marks=pytest.mark.slow),
    ],
)
def test_published_fits(name, k, log_likelihood):
    found = mdl.mle(published(name), random_seed=1)
    assert found.k == k and found.log_likelihood == pytest.approx(log_likelihood, abs=0.002)


def test_bambi():
    bambi, frame = pytest.importorskip("bambi"), pd.DataFrame({"g": GROUP.astype(str), "y": Y})
    frame["x"] = np.arange(len(Y)) % 3
    frame["y"] += frame["x"] * np.cos(GROUP)
    model = bambi.Model("y ~ x + (1 + x | g)", frame)
    model.build()
    same, x = np.equal.outer(GROUP, GROUP), frame["x"].to_numpy()

    def loss(v):
        cov = same * (v[2] ** 2 + v[3] ** 2 * np.outer(x, x)) + v[4] ** 2 * np.eye(len(Y))
        return -stats.multivariate_normal.logpdf(frame["y"], v[0] + v[1] * x, cov)

    found = mdl.mle(model, random_seed=0)
    assert found.k == 5 and "8 groups" in found.notes[0]
    assert found.log_likelihood == pytest.approx(-optimize.minimize(loss, np.ones(5)).fun, abs=1e-3)

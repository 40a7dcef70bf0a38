"""Categorical regressions on the whole space, against enumeration and grids."""

import itertools

import numpy as np
import pymc as pm
import pytest
from pymc.distributions.transforms import ordered
from scipy import optimize, special, stats

import pymc_mdl as mdl
from tests.reference_models import model_of

RNG = np.random.default_rng(0)
X = np.c_[np.ones(60), RNG.normal(size=(60, 4))]


def binary(x, link="logit", width=2.0, n=1, prior=pm.Normal):
    def body():
        eta = x @ prior("b", sigma=width, shape=x.shape[1])
        p = pm.math.sigmoid(eta) if link == "logit" else pm.math.invprobit(eta)
        pm.Binomial("y", n, p, observed=np.arange(len(x)) % 2)

    return model_of(body)


def ordinal(x, cuts=2):
    def body():
        c = pm.Normal("c", 0, 3, shape=cuts, transform=ordered, initval=np.arange(cuts))
        pm.OrderedLogistic("y", pm.Normal("b") * x, c, observed=np.arange(len(x)) % (cuts + 1))

    return model_of(body)


def softmax(x):
    y = np.arange(len(x)) % 3
    return model_of(lambda: pm.Categorical("y", logit_p=x @ pm.Normal("b", shape=2), observed=y))


def polar_complexity(information, angles=(0, 2 * np.pi)):
    """`information` takes (point, 2) to a factor, (point, row, 2)."""
    steps, total = (np.arange(3000) + 0.5) / 3000, 0
    directions = np.c_[np.cos(a := angles[0] + np.ptp(angles) * steps), np.sin(a)]
    for log_radius in np.arange(-5, 7, 0.15):
        factor = information(np.exp(log_radius) * directions)
        volume = np.linalg.det(factor.swapaxes(1, 2) @ factor).clip(0) ** 0.5
        total += volume.mean() * np.ptp(angles) * np.exp(2 * log_radius) * 0.15
    return np.log(total / 2 / np.pi)


def logit_factor(x, n=1):
    return lambda b: (np.sqrt(n) / 2 / np.cosh((b @ x.T / 2).clip(-300, 300)))[..., None] * x


def probit_factor(x):
    def factor(b):
        eta = (b @ x.T).clip(-30, 30)
        log_variance = special.log_ndtr(eta) + special.log_ndtr(-eta)
        return np.exp(stats.norm.logpdf(eta) - log_variance / 2)[..., None] * x

    return factor


def softmax_factor(x):
    def factor(b):
        p = special.softmax(np.einsum("nck,pk->pnc", x, b), axis=-1)[..., None]
        return (p**0.5 * (x - (p * x).sum(2, keepdims=True))).reshape(len(b), -1, 2)

    return factor


EVEN = np.c_[np.ones(12), np.linspace(-1, 1, 12) ** 3 + np.linspace(0, 1, 12)]
TRIALS, OPTIONS = np.arange(1, 13) ** 2, RNG.integers(-3, 4, size=(6, 3, 2)).astype(float)
VOLUMES = {
    "logit": (lambda: binary(EVEN), logit_factor(EVEN)),
    "probit": (lambda: binary(EVEN, "probit"), probit_factor(EVEN)),
    "unequal trials": (lambda: binary(EVEN, n=TRIALS), logit_factor(EVEN, TRIALS)),
    "softmax": (lambda: softmax(OPTIONS), softmax_factor(OPTIONS)),
}


@pytest.mark.parametrize("name", VOLUMES)
def test_volume(name):
    build, factor = VOLUMES[name]
    found = mdl.jeffreys_volume(build(), random_seed=0)
    assert found.sound and found.complexity == pytest.approx(polar_complexity(factor), abs=0.03)


def test_positive_coefficients():
    x = EVEN - [0, 0.5]
    found = mdl.jeffreys_volume(binary(x, prior=pm.HalfNormal), random_seed=0)
    truth = polar_complexity(logit_factor(x), (0, np.pi / 2))
    assert found.complexity == pytest.approx(truth, abs=0.03)
    assert (found.sample(100)["b"] > 0).all()


def test_a_mirror_image_counts_once():
    def body():
        eta = pm.Normal("a") + abs(pm.Normal("b", 3)) * EVEN[:, 1]
        pm.Bernoulli("y", logit_p=eta, observed=np.arange(12) % 2)

    truth = polar_complexity(logit_factor(EVEN), (0, np.pi))
    assert mdl.fia(model_of(body), random_seed=0).complexity == pytest.approx(truth, abs=0.03)


def test_ordered_cutpoints_against_bounds_that_hold_nearly_all():
    model = ordinal(np.arange(-2.0, 3), cuts=3)
    wide = mdl.jeffreys_volume(model, bounds={"b": (-25, 25), "c": (-70, 70)}, random_seed=0)
    whole = mdl.jeffreys_volume(model, random_seed=0)
    assert whole.sound and whole.complexity == pytest.approx(wide.complexity, abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_neither_widths_nor_units_matter(seed):
    rng = np.random.default_rng(seed)
    x = X[:30, :4]
    moved = x @ np.triu(rng.normal(size=(4, 4))) * 10 ** rng.uniform(-3, 3, 4)
    plain, other = (
        mdl.fia(model, tol=0.02, random_seed=seed)
        for model in (binary(x), binary(moved, width=10 ** rng.uniform(-2, 3)))
    )
    assert plain.sound and other.sound
    assert plain.complexity == pytest.approx(other.complexity, abs=0.08)


def enumerated(log_p, n, categories, size, lower=None):
    """`log_p` takes parameters to (row, category), and is concave."""
    total = 0
    for y in itertools.product(range(categories), repeat=n):
        fit = optimize.minimize(
            lambda b, y=y: -log_p(b)[np.arange(n), y].sum(),
            np.full(size, 0.5),
            bounds=[(low, None) for low in lower or [None] * size],
        )
        total += np.exp(-fit.fun)
    return np.log(total)


def binary_logs(x, log_cdf):
    return lambda b: log_cdf(np.c_[-x @ b, x @ b])


def ordinal_logs(b):
    below, above = b[0] - b[2] * X[:5, 1], b[0] + b[1] - b[2] * X[:5, 1]
    middle = special.log_expit(above) + special.log_expit(-below) + np.log(-np.expm1(-b[1]))
    return np.c_[special.log_expit(below), middle, special.log_expit(-above)]


SUMS = {
    "logit": (lambda: binary(X[:8, :3]), (binary_logs(X[:8, :3], special.log_expit), 8, 2, 3)),
    "probit": (
        lambda: binary(X[:7, :2], "probit"),
        (binary_logs(X[:7, :2], special.log_ndtr), 7, 2, 2),
    ),
    "ordinal": (lambda: ordinal(X[:5, 1]), (ordinal_logs, 5, 3, 3, [None, 1e-9, None])),
    "softmax": (
        lambda: softmax(OPTIONS[:4]),
        (lambda b: special.log_softmax(OPTIONS[:4] @ b, axis=1), 4, 3, 2),
    ),
}


@pytest.mark.parametrize("name", SUMS)
def test_nml(name):
    build, truth = SUMS[name]
    found = mdl.nml(build(), tol=0.015, method="sample", random_seed=0)
    assert found.sound and found.complexity == pytest.approx(enumerated(*truth), abs=0.045)


def test_nml_is_a_little_above_the_count_of_separable_data_sets():
    """By Cover's (1965) formula. Each of them adds 1."""
    separable = np.log(2 * special.comb(59, range(4)).sum())
    found = mdl.nml(binary(X[:, :4]), tol=0.05, random_seed=0)
    assert found.sound and separable < found.complexity < separable + 0.4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logit"])
def test_two_standard_errors_cover_the_sum(name):
    build, truth = SUMS[name]
    model, truth = build(), enumerated(*truth)
    runs = [mdl.nml(model, method="sample", random_seed=seed) for seed in range(100)]
    assert sum(abs(run.complexity - truth) < 2 * run.se for run in runs) >= 90


@pytest.mark.slow
@pytest.mark.parametrize("name", ["probit", "softmax"])
def test_two_standard_errors_cover_the_volume(name):
    build, factor = VOLUMES[name]
    model, truth = build(), polar_complexity(factor)
    runs = [mdl.jeffreys_volume(model, random_seed=seed) for seed in range(100)]
    assert sum(abs(run.complexity - truth) < 2 * run.se for run in runs) >= 90

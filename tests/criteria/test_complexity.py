"""FIA's complexity against closed forms, published values and independent integration."""

import re
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats
from scipy.special import gammaln

import pymc_mdl as mdl
from tests import reference_models as ref
from tests.reference_models import binomial_complexity, binomial_with, model_of

LOG_2PI = np.log(2 * np.pi)
Y = np.random.default_rng(0).normal(1, 1, 20)


def check(model, expected, k=None, own_error=0.0, tol=0.005, **keywords):
    result = mdl.fia(model, tol=tol, random_seed=0, **keywords)
    assert result.sound
    assert abs(result.complexity - expected) < min(0.03, 4 * result.se + 1e-3) + own_error
    assert k is None or result.k == k
    return result


def uniform(name, *limits, **keywords):
    return pm.Uniform(name, *limits, **keywords)


ONE_RATE = {
    "uniform": lambda: uniform("p"),
    "beta": lambda: pm.Beta("p", 2, 5, initval=0.3),
    "no transform": lambda: uniform("p", default_transform=None),
    "logit": lambda: pm.math.sigmoid(pm.Normal("a")),
    "vague logit": lambda: pm.math.sigmoid(pm.Normal("a", 0, 1000)),
    "flat logit": lambda: pm.math.sigmoid(pm.Flat("a")),
    "offset logit": lambda: pm.math.sigmoid((pm.Normal("a", 500, 100) - 450) / 30),
    "probit": lambda: pm.math.invprobit(pm.Normal("a")),
    "erf": lambda: 0.5 + 0.5 * pt.erf(pm.Normal("a")),
    "odds": lambda: (x := pm.Gamma("odds", 2, 1)) / (1 + x),
    "decay": lambda: pt.exp(-pm.HalfNormal("rate")),
    "truncated prior": lambda: pm.Truncated("p", pm.Gamma.dist(2, 1), upper=1),
    "custom prior": lambda: pm.CustomDist(
        "p", logp=lambda p: pt.switch((p > 0) & (p < 1), 0, -np.inf)
    ),
    "product": lambda: uniform("a") * uniform("b"),
    "triple product": lambda: uniform("a") * uniform("b") * uniform("c"),
    "mean": lambda: (uniform("a") + uniform("b")) / 2,
    "sum of logits": lambda: pm.math.sigmoid(pm.Normal("a") + pm.Normal("b")),
    "signed product": lambda: pm.math.sigmoid(pm.Normal("a") * pm.Normal("b")),
    "radius": lambda: (uniform("a", -1, 1) ** 2 + uniform("b", -1, 1) ** 2) / 2,
    "square": lambda: uniform("t", -1, 1) ** 2,
    "partly folded square": lambda: uniform("t", -0.1, 1) ** 2,
    "parabola": lambda: 4 * (t := uniform("t")) * (1 - t),
    "partly folded parabola": lambda: 4 * (t := uniform("t", 0.45, 1)) * (1 - t),
    "uneven fold": lambda: 6.75 * (t := uniform("t")) * (1 - t) ** 2,
    "periodic": lambda: pt.sin(uniform("t", 0, 10)) ** 2,
    "invalid above one": lambda: uniform("p", 0, 3),
    "clipped": lambda: pt.clip(uniform("p", -1, 2), 0, 1),
    "unused parameter": lambda: [pm.Normal("other"), uniform("p")][1],
    "unused entry": lambda: uniform("p", shape=3)[1],
    "cancelled parameter": lambda: uniform("p") + 0 * pm.Normal("other"),
    "hyperprior of one rate": lambda: pm.Beta("p", pm.HalfNormal("a"), 1),
    "unused bound": lambda: uniform("p", uniform("low"), 1),
}


@pytest.mark.parametrize("name", ONE_RATE)
def test_every_way_to_write_one_rate(name):
    result = check(binomial_with(ONE_RATE[name]), binomial_complexity(10), k=1)
    assert result.value == pytest.approx(2.5745, abs=0.03)
    assert result.log_likelihood == pytest.approx(stats.binom.logpmf(2, 10, 0.2), abs=1e-6)


@pytest.mark.parametrize("how", ["transform", "potential", "bounds"])
@pytest.mark.parametrize("m", [2, 5, 10])
def test_ordered_rates(m, how):
    check(ref.ordered_binomials(m, 10, how), m * binomial_complexity(10) - gammaln(m + 1), k=m)


def constrained(condition):
    def body():
        a, b, c = (uniform(name) for name in "abc")
        pm.Potential("constraint", condition(a, b, c))
        pm.Binomial("y", 10, pt.stack([a, b, c]), observed=[2, 5, 7])

    return model_of(body)


@pytest.mark.parametrize(
    ("condition", "share"),
    [
        (lambda a, b, c: pt.log((c < a) & (a < b)), 1 / 6),
        (lambda a, b, c: pt.switch((a > c) | (b > c), -np.inf, 0), 1 / 3),
        (lambda a, b, c: pt.switch((a > c) | (b > c), 0, -np.inf), 2 / 3),
        (lambda a, b, c: pt.log(pt.switch(a + b < 1, 1, 0)), 1 / 2),
        (lambda a, b, c: pt.switch(a**2 < b**2, 0, -np.inf), 1 / 2),
        (lambda a, b, c: pt.switch(a < 0.25, 0, -np.inf), 1 / 3),
    ],
)
def test_constraints_keep_their_share(condition, share):
    check(constrained(condition), 3 * binomial_complexity(10) + np.log(share))


def test_non_linear_dependent_bound():
    def body():
        a, b = uniform("a"), uniform("b")
        pm.Binomial(
            "y", 10, pt.stack([a, b, uniform("c", pt.maximum(a, b), 1)]), observed=[2, 5, 3]
        )

    result = check(model_of(body), 3 * binomial_complexity(10) - np.log(3))
    pooled = stats.binom.logpmf([2, 5, 3], 10, [0.2, 0.4, 0.4]).sum()
    assert result.log_likelihood == pytest.approx(pooled, abs=1e-5)


def test_two_hundred_unrelated_rates():
    n = np.arange(10, 210)
    check(ref.binomial(n, np.full(200, 4)), binomial_complexity(n), k=200)


def test_signal_detection():
    def body():
        d, c = pm.Normal("d", 1, 2), pm.Normal("c")
        pm.Binomial("hits", 40, pm.math.invprobit(d / 2 - c), observed=30)
        pm.Binomial("alarms", 60, pm.math.invprobit(-d / 2 - c), observed=10)

    check(model_of(body), binomial_complexity([40, 60]), k=2)


def multinomial_complexity(n, size):
    return (size - 1) / 2 * (np.log(n) - LOG_2PI) + size / 2 * np.log(np.pi) - gammaln(size / 2)


@pytest.mark.parametrize("size", [2, 4, 17])
def test_multinomial(size):
    check(ref.multinomial([6] * size), multinomial_complexity(6 * size, size), k=size - 1)


CATEGORIES = np.repeat([0, 1, 2], [5, 9, 6])
THREE_CATEGORIES = {
    "softmax": lambda: pm.Categorical("y", logit_p=pm.Normal("a", shape=3), observed=CATEGORIES),
    "zero sum": lambda: pm.Categorical(
        "y", logit_p=pm.ZeroSumNormal("a", shape=3), observed=CATEGORIES
    ),
    "weights": lambda: pm.Categorical(
        "y", (w := uniform("w", shape=3)) / w.sum(), observed=CATEGORIES
    ),
    "ordinal": lambda: pm.OrderedLogistic(
        "y",
        0.0,
        pm.Normal("cuts", [-1, 1], transform=pm.distributions.transforms.ordered),
        observed=CATEGORIES,
    ),
}


@pytest.mark.parametrize("name", THREE_CATEGORIES)
def test_every_way_to_write_three_categories(name):
    check(model_of(THREE_CATEGORIES[name]), multinomial_complexity(20, 3), k=2)


def test_permutation_is_divided_out():
    def pair(ordered):
        a = uniform("a")
        b = uniform("b", a if ordered else 0, 1)
        p = [a * b, a + b - 2 * a * b, (1 - a) * (1 - b)]
        pm.Multinomial("y", 20, p, observed=[3, 12, 5])

    once = mdl.fia(model_of(partial(pair, True)), tol=0.001, random_seed=0)
    assert check(model_of(partial(pair, False)), once.complexity).region.copies == 2


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            lambda: pm.Poisson("y", uniform("rate", 0, 7), observed=[1, 2, 3]),
            np.log(2 * np.sqrt(21)) - LOG_2PI / 2,
        ),
        (
            lambda: pm.Exponential("y", uniform("rate", 0.5, 9), observed=abs(Y)),
            np.log(np.sqrt(20) * np.log(18)) - LOG_2PI / 2,
        ),
        (
            lambda: pm.Normal("y", uniform("m", -3, 5), uniform("s", 0.1, 4), observed=Y),
            np.log(20 * np.sqrt(2) * 8 * 9.75) - LOG_2PI,
        ),
        (
            lambda: pm.Normal("y", uniform("m", -3, 5), uniform("s", -2, 2) ** 2 + 0.1, observed=Y),
            np.log(20 * np.sqrt(2) * 8 * (10 - 1 / 4.1)) - LOG_2PI,
        ),
        (
            lambda: pm.Normal("y", uniform("a", -1, 1) + uniform("b", 0, 3), 1, observed=Y),
            np.log(np.sqrt(20) * 5) - LOG_2PI / 2,
        ),
        (
            lambda: pm.VonMises("y", uniform("m", -7, 7), 2.0, observed=np.sin(Y)),
            np.log(2 * np.pi * np.sqrt(20 * 2 * 0.6977746579640083)) - LOG_2PI / 2,
        ),
        (lambda: pm.Binomial("y", 10, 0.5, observed=2), 0.0),
    ],
)
def test_other_closed_forms(body, expected):
    check(model_of(body), expected)


def normal_model():
    return model_of(
        lambda: pm.Normal("y", pm.Normal("m", 0, 10), pm.HalfNormal("s", 5), observed=Y)
    )


def test_bounds_make_an_infinite_volume_finite():
    expected = np.log(20 * np.sqrt(2) * 8 * 9.75) - LOG_2PI
    result = check(normal_model(), expected, bounds={"m": (-3, 5), "s": (0.1, 4)})
    assert result.region.limits["s"] == (0.1, 4)


@pytest.mark.parametrize(
    ("body", "names"),
    [
        (lambda: pm.Normal("y", pm.Normal("m"), pm.HalfNormal("s"), observed=Y), "ms"),
        (lambda: pm.Normal("y", uniform("m"), uniform("s"), observed=Y), "s"),
        (lambda: pm.Normal("y", 0, pt.exp(pm.Normal("s", 0, 1000)), observed=Y), "s"),
        (lambda: pm.Exponential("y", uniform("r", 0, 9), observed=abs(Y)), "r"),
        (lambda: pm.Poisson("y", pt.exp(pm.Normal("b", 0, 100) * Y), observed=Y > 0), "b"),
        (lambda: pm.Bernoulli("y", 0.5 + pt.sin(pm.Normal("w") * Y) / 3, observed=Y > 0), "w"),
    ],
)
def test_an_infinite_volume_names_the_parameters_to_bound(body, names):
    example = ", ".join(f'"{name}": (low, high)' for name in names)
    with pytest.raises(mdl.errors.InfiniteVolumeError, match=re.escape(f"bounds={{{example}}}")):
        mdl.fia(model_of(body))


@pytest.mark.parametrize("width", [0.01, 1, 1000])
def test_a_finite_volume_is_whole_whatever_the_priors_width(width):
    x = np.linspace(-0.2, 0.2, 30)
    model = model_of(
        lambda: pm.Bernoulli("y", logit_p=pm.Normal("b", 0, width) * x, observed=x > 0)
    )
    density = lambda b: np.sqrt(x**2 @ stats.logistic.pdf(b * x))  # noqa: E731
    result = check(model, np.log(2 * integrate.quad(density, 0, 1e4, limit=200)[0]) - LOG_2PI / 2)
    assert result.log_likelihood == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("curve", "log_likelihood", "complexity", "short"),
    [("power", -46.5779, 4.2790, 1.5819), ("exponential", -20.5184, 4.9055, 2.1685)],
)
def test_forgetting(curve, log_likelihood, complexity, short):
    result = check(ref.forgetting(curve), complexity, own_error=0.002)
    assert result.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
    check(ref.forgetting(curve, np.array([1, 3, 6, 12]), [9, 7, 4, 2], 10), short, own_error=0.002)


@pytest.mark.parametrize(
    ("who", "options", "log_likelihood", "complexity"),
    [
        ("pooled", {}, -35.652, 24.8541),
        ("pooled", {"ordered": True}, -35.652, 20.1538),
        (1, {}, -17.3109, 11.9430),
        (1, {"detect_new": False}, -18.622, 12.0113),
    ],
)
@pytest.mark.parametrize("build", [ref.recognition, ref.recognition_tree])
def test_recognition(build, who, options, log_likelihood, complexity):
    counts = ref.recognition_counts()
    model = build(counts.sum() if who == "pooled" else counts.loc[who], **options)
    result = check(model, complexity, own_error=0.002)
    assert result.log_likelihood == pytest.approx(log_likelihood, abs=1e-3)


@pytest.mark.parametrize(
    ("build", "complexity", "k"),
    [
        (ref.pair_clustering, 35.739, 15),
        (ref.pair_clustering_tree, 35.739, 15),
        (ref.source_monitoring, 12.6206, 5),
        (ref.source_monitoring_tree, 12.6206, 5),
    ],
)
def test_processing_trees(build, complexity, k):
    check(build(), complexity, k, own_error=0.002)


@pytest.mark.parametrize(
    ("factors", "options", "k", "flmp", "lim"),
    [
        ((2, 2), {}, 3, 4.336, 3.078),
        ((2, 8), {}, 9, 14.99, 8.234),
        ((2, 8), {"parameter_range": (0.001, 0.999)}, 9, 14.555, 7.998),
        ((2, 8), {"parameter_range": (0.001, 0.999), "pin": 0.5}, 9, 13.749, 4.406),
        ((2, 8), {"parameter_range": (0.01, 0.99), "pin": 0.5}, 9, 12.465, 4.146),
    ],
)
def test_information_integration(factors, options, k, flmp, lim):
    for build, expected in ((mdl.models.flmp, flmp), (mdl.models.lim, lim)):
        own_error = 0.02 if expected == 14.99 else 0.004
        model = build(n=1, factors=factors, **options)
        result = check(model, expected - k / 2 * LOG_2PI, k, own_error, tol=0.01)
        assert result.region.redundant == (() if "pin" in options else ("theta_1", "theta_2"))


def test_three_factor_flmp_equals_its_identified_form():
    cells = np.indices((2, 2, 3)).reshape(3, -1)
    design = np.stack([np.ones(12), cells[0], cells[1], cells[2] == 1, cells[2] == 2], axis=1)
    identified = model_of(
        lambda: pm.Bernoulli(
            "y", logit_p=design @ pm.Normal("b", shape=5), observed=cells[0] * cells[1]
        )
    )
    expected = mdl.fia(identified, tol=0.005, bounds={"b": (-60, 60)}, random_seed=0)
    check(mdl.models.flmp(n=1, factors=(2, 2, 3)), expected.complexity, 5, 2 * expected.se)


@pytest.mark.parametrize(
    ("kind", "c_max", "expected"),
    [
        pytest.param(
            kind, c_max, value, marks=[pytest.mark.slow] * (kind == "exemplar" and c_max != 5)
        )
        for c_max, row in {
            2: (3.003, 2.851, 2.419),
            5: (6.854, 7.044, 6.790),
            20: (9.639, 11.244, 11.051),
        }.items()
        for kind, value in zip(("exemplar", "items", "means"), row, strict=True)
    ],
)
def test_categorisation(kind, c_max, expected):
    check(ref.categorisation(kind, c_max), expected - 3 * LOG_2PI, 6, own_error=0.003)

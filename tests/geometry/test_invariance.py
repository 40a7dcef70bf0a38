"""k, the fit and the complexity belong to the set of distributions, however it is written."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import optimize, special, stats

import pymc_mdl as mdl
from pymc_mdl import errors
from pymc_mdl.geometry.element import VolumeElement
from tests.reference_models import binomial_complexity, model_of

NOISE = np.random.default_rng(0).normal(size=40)


def recoded(seed):
    """A unit and an offset for each of x and y, and a width for the priors."""
    rng = np.random.default_rng(seed)
    offsets = rng.choice([-1, 1], 2) * 10 ** rng.uniform(0, 9, 2)
    return 10 ** rng.uniform(-9, 9, 2), offsets, 10 ** rng.uniform(-1, 3)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("noise", [stats.norm(), stats.t(4), stats.logistic()])
def test_a_regression_in_any_units(seed, noise):
    (x_unit, y_unit), (x_offset, y_offset), width = recoded(seed)
    x = np.linspace(-2, 2, 40)
    y = x + NOISE

    def body():
        mean = pm.Normal("a", 0, width) + pm.Normal("b", 0, width) * (x + x_offset) * x_unit
        scale, data = pm.HalfNormal("s", width), (y + y_offset) * y_unit
        if noise.dist.name == "t":
            pm.StudentT("y", 4, mu=mean, sigma=scale, observed=data)
        else:
            (pm.Normal if noise.dist.name == "norm" else pm.Logistic)(
                "y", mean, scale, observed=data
            )

    def loss(theta):
        return 40 * theta[2] - noise.logpdf((y - theta[0] - theta[1] * x) / np.exp(theta[2])).sum()

    fit, best = mdl.mle(model_of(body), random_seed=seed), optimize.minimize(loss, [0, 1, 0])
    assert fit.k == 3
    assert fit.log_likelihood + 40 * np.log(y_unit) == pytest.approx(-best.fun, abs=1e-3)


PUTTS = {
    "n": np.r_[
        [1443, 694, 455, 353, 272, 256, 240, 217, 200, 237],
        [202, 192, 174, 167, 201, 195, 191, 147, 152],
    ],
    "observed": [
        1346,
        577,
        337,
        208,
        149,
        136,
        111,
        69,
        67,
        75,
        52,
        46,
        54,
        28,
        27,
        31,
        33,
        20,
        24,
    ],
}
"""Berry (1996)."""


@pytest.mark.parametrize("seed", range(6))
def test_a_logistic_volume_in_any_units(seed):
    (unit, _), (offset, _), width = recoded(seed)
    feet = (np.arange(2, 21) + offset) * unit

    def body():
        names = np.random.default_rng(seed).permutation(["a", "b"])
        coefficients = {name: pm.Normal(str(name), 0, width) for name in names}
        pm.Binomial("y", logit_p=coefficients["a"] + coefficients["b"] * feet, **PUTTS)

    result = mdl.fia(model_of(body), random_seed=seed)
    assert (result.k, result.complexity) == pytest.approx((2, 9.415), abs=0.03)

    def loss(b):
        p = special.expit(b[0] + b[1] * np.arange(19))
        return -stats.binom.logpmf(PUTTS["observed"], PUTTS["n"], p).sum()

    assert result.log_likelihood == pytest.approx(-optimize.minimize(loss, [0, 0]).fun, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_bounded_location_and_scale_in_any_units(seed):
    (unit, _), (offset, _), _ = recoded(seed)

    def body():
        mean = pm.Uniform("m", (offset - 3) * unit, (offset + 5) * unit)
        pm.Normal("y", mean, pm.HalfNormal("s", unit), observed=(NOISE + offset) * unit)

    result = mdl.fia(model_of(body), bounds={"s": (0.1 * unit, 4 * unit)}, random_seed=seed)
    assert result.complexity == pytest.approx(
        np.log(40 * 2**0.5 * 8 * 9.75 / (2 * np.pi)), abs=0.03
    )
    expected = stats.norm.logpdf(NOISE, NOISE.mean(), NOISE.std()).sum() - 40 * np.log(unit)
    assert result.log_likelihood == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_a_redundant_tree_in_any_order(seed):
    rng = np.random.default_rng(seed)
    n, trees, answers = rng.choice([10, 100, 5000]), rng.permutation(3), rng.permutation(3)

    def body():
        values = pm.Uniform("v", shape=8)
        old_a, old_b, new, d_a, d_b, a, b, g = (values[i] for i in rng.permutation(8))
        guess = pt.stack([b * g, b * (1 - g), 1 - b])
        known = [
            [d_a + (1 - d_a) * a, (1 - d_a) * (1 - a), 0],
            [(1 - d_b) * a, 1 - (1 - d_b) * a, 0],
        ]
        rows = [
            d * pt.stack(x) + (1 - d) * guess for d, x in zip((old_a, old_b), known, strict=True)
        ]
        p = pt.stack([*rows, new * np.array([0, 0, 1]) + (1 - new) * guess])
        pm.Multinomial("y", n, p[trees][:, answers], observed=[[n, 0, 0]] * 3)

    volume = mdl.jeffreys_volume(model_of(body), random_seed=seed)
    expected = (6, 11.540 + 3 * np.log(n / 100))
    assert (volume.k, volume.complexity) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("bounded", [False, True])
def test_a_quartic_in_the_calendar_year(bounded):
    year = np.arange(1981.0, 2021)
    z = (year - year.mean()) / year.std()
    y = z**4 + NOISE / 2
    model = model_of(
        lambda: pm.Normal(
            "y", np.vander(year, 5) @ pm.Normal("b", shape=5), pm.HalfNormal("s"), observed=y
        )
    )
    fit = mdl.mle(model, bounds={"s": (0.1, 9)} if bounded else None, random_seed=0)
    residuals = y - np.polyval(np.polyfit(z, y, 4), z)
    assert fit.k == 6
    assert fit.log_likelihood == pytest.approx(
        stats.norm.logpdf(residuals, 0, residuals.std()).sum(), abs=1e-3
    )


def test_a_design_beyond_double_precision_is_refused():
    design = np.vander(np.arange(1981.0, 2021), 8)
    with pytest.raises(errors.NumericalError, match="Centre"):
        mdl.mle(model_of(lambda: pm.Normal("y", design @ pm.Normal("b", shape=8), observed=NOISE)))


@pytest.mark.parametrize("seed", range(4))
def test_a_free_frequency(seed):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, 100, 120))
    y = np.sin(2 * np.pi * rng.uniform(0.3, 1.8) * t + 1) + rng.normal(size=120)

    def body():
        angle = 2 * np.pi * (pm.Uniform("f", 0.01, 2) * t + pm.Uniform("phase"))
        pm.Normal(
            "y", pm.Uniform("size", 0, 3) * pt.sin(angle), pm.Uniform("s", 0.2, 3), observed=y
        )

    angles = 2 * np.pi * np.linspace(0.01, 2, 8000)[:, None] * t
    bases = np.linalg.qr(np.stack([np.sin(angles), np.cos(angles)], -1))[0]
    least = y @ y - ((y @ bases) ** 2).sum(1).max()
    best = -60 * (np.log(2 * np.pi * least / 120) + 1)
    assert mdl.mle(model_of(body), random_seed=seed).log_likelihood == pytest.approx(best, abs=0.05)


RATIOS = {
    "powers": lambda s, g: s**g / (s**g).sum(1, keepdims=True),
    "exponentials": lambda s, g: (e := pt.exp(g * np.log(s))) / (e @ np.ones((3, 1))),
    "columns": lambda s, g: pt.stack(e := [x**g for x in s.T], 1) / sum(e)[:, None],
}


@pytest.mark.parametrize("unit", [0.01, 100])
@pytest.mark.parametrize("form", RATIOS)
def test_luces_rule_does_not_overflow(form, unit):
    strengths = np.random.default_rng(0).uniform(1, 100, (30, 3)).round(1)
    logs, gains = np.log(strengths), np.geomspace(1e-7, 1e7, 3001)
    p = special.softmax(gains[:, None, None] * logs, -1)
    information = (p * (logs - (p * logs).sum(-1, keepdims=True)) ** 2).sum((1, 2))
    volume = np.trapezoid(information**0.5 * gains, np.log(gains))

    def body():
        chances = RATIOS[form](strengths * unit, pm.Exponential("g", 1))
        pm.Categorical("y", chances, observed=np.arange(30) % 3)

    result = mdl.fia(model_of(body), random_seed=0)
    assert result.complexity == pytest.approx(np.log(volume / (2 * np.pi) ** 0.5), abs=0.02)


DELAYS = np.array([1, 2, 4, 7, 12, 21, 35, 59, 99.0])


def power_law(base):
    def body():
        p = pm.Uniform("a") * base(pm.HalfNormal("c")) ** -pm.HalfNormal("b")
        pm.Binomial("y", 54, p, observed=[49, 41, 31, 23, 17, 14, 12, 12, 12])

    return model_of(body)


@pytest.mark.parametrize("unit", [1, 1 / 1440, 3600])
def test_power_forgetting_in_any_unit_of_time(unit):
    result = mdl.fia(power_law(lambda c: 1 + c * DELAYS * unit), random_seed=0)
    assert result.complexity == pytest.approx(4.955, abs=0.03)  # By quadrature.


def test_a_volume_that_rests_on_rounding_is_refused():
    with pytest.raises((errors.NumericalError, errors.InfiniteVolumeError), match="bounds="):
        mdl.fia(power_law(lambda c: (2 + 2 * c * DELAYS) / 2), random_seed=0)


def test_a_slow_tail_is_followed_to_its_end():
    model = model_of(lambda: pm.Binomial("y", 50, (1 + pm.HalfNormal("a")) ** -0.1, observed=35))
    assert mdl.fia(model).complexity == pytest.approx(binomial_complexity(50), abs=0.01)


def test_the_models_own_initial_point_is_a_start():
    def body():
        at = pm.Uniform("at", 0, 1e7, initval=4_321_000.5)
        pm.Binomial("y", 50, 0.1 + 0.8 * pt.exp(-((at - 4_321_000) ** 2)) + at / 1e9, observed=40)

    assert mdl.mle(model_of(body)).log_likelihood == pytest.approx(stats.binom.logpmf(40, 50, 0.8))


def test_a_density_that_breaks_down_is_not_climbed():
    def logp(y, m):
        return pm.logp(pm.Normal.dist(m), y) + pt.switch(m > 4, 1e60 * (m - 4), 0)

    model = model_of(lambda: pm.CustomDist("y", pm.Uniform("m", -5, 5), logp=logp, observed=NOISE))
    fit = mdl.mle(model, random_seed=0)
    assert fit.log_likelihood == pytest.approx(stats.norm.logpdf(NOISE, NOISE.mean()).sum())


@pytest.mark.parametrize(
    "prior",
    [lambda name: pm.Gamma(name, 0.001, 0.001), lambda name: pt.exp(pm.Normal(name, 0, 100))],
)
@pytest.mark.parametrize(
    "family",
    [
        lambda a, b, y: pm.StudentT("y", nu=a, sigma=b, observed=y),
        lambda a, b, y: pm.TruncatedNormal("y", a, b, upper=9, observed=y),
    ],
)
def test_rounding_error_under_a_vague_prior_is_not_climbed(family, prior):
    y = np.random.default_rng(0).gamma(2, size=12)
    plain, vague = (
        mdl.mle(model_of(lambda own=own: family(own("a"), own("b"), y)), random_seed=1)
        for own in (pm.HalfNormal, prior)
    )
    assert vague.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-3)


def test_a_weibull_with_an_overflowing_prior():
    times = [23, 47, 69, 148, 181, 5, 8, 10, 13, 18]

    def body():
        shape = pt.exp(10 * pm.Normal("a", 0, 0.1))
        pm.Weibull("y", shape, pt.exp(pm.Normal("mu", 0, 100) / shape), observed=times)

    best = stats.weibull_min(*stats.weibull_min.fit(times, floc=0)).logpdf(times).sum()
    assert mdl.mle(model_of(body), random_seed=0).log_likelihood == pytest.approx(best, abs=1e-4)


def test_a_gain_times_rates_is_only_redundant():
    model = model_of(
        lambda: pm.Binomial(
            "y", 20, pm.Uniform("gain") * pm.Uniform("rate", shape=3), observed=[9, 12, 7]
        )
    )
    assert mdl.fia(model, random_seed=0).complexity == pytest.approx(
        3 * binomial_complexity(20), abs=0.03
    )


def test_a_small_irregular_overlap():
    def body():
        t = np.array([1, 2, 4, 7, 12, 21, 35, 59, 99])
        p = pt.minimum(pt.exp(-pm.Uniform("decay") * t) + pm.Uniform("floor"), 1)
        pm.Binomial("y", 54, p, observed=[49, 41, 31, 23, 17, 14, 12, 12, 12])

    assert mdl.fia(model_of(body), random_seed=0).complexity == pytest.approx(5.59, abs=0.03)


def test_a_fit_never_integrates(monkeypatch):
    monkeypatch.setattr(VolumeElement, "in_box", None)
    separated = model_of(
        lambda: pm.Bernoulli("y", logit_p=pm.Normal("b") * NOISE, observed=NOISE > 0)
    )
    assert mdl.mle(separated).log_likelihood == pytest.approx(0, abs=1e-6)

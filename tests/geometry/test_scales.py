"""Raw predictors and vague priors, which saturate a model nearly everywhere in its region."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, optimize, special, stats

import pymc_mdl as mdl
from tests.reference_models import model_of

RNG = np.random.default_rng(0)
YES = np.array([1, 1, 5, 15, 25, 29, 29])


@pytest.mark.parametrize(
    ("prior", "centre"),
    [
        (lambda: pm.Uniform("m", 0, 100), 20),
        (lambda: pm.Normal("m", 0, 10), 50),
        (lambda: pm.Normal("m", 0, 1000), 50),
    ],
)
def test_threshold_in_a_wide_range(prior, centre):
    x = centre + np.arange(-3.0, 4)
    model = model_of(
        lambda: pm.Binomial("y", 30, 0.02 + 0.96 * pm.math.invprobit(x - prior()), observed=YES)
    )

    def density(m):
        p = 0.02 + 0.96 * special.ndtr(x - m)
        return np.sqrt(
            np.sum(30 * (0.96 * stats.norm.pdf(x - m)) ** 2 / (p * (1 - p))) / (2 * np.pi)
        )

    result = mdl.fia(model, random_seed=0)
    assert result.k == 1
    assert result.log_likelihood == pytest.approx(
        stats.binom.logpmf(YES, 30, 0.02 + 0.96 * special.ndtr(x - centre)).sum()
    )
    assert result.complexity == pytest.approx(
        np.log(integrate.quad(density, centre - 15, centre + 15)[0]), abs=0.03
    )


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize(("low", "high", "degree"), [(20, 80, 2), (100, 900, 1), (1000, 9000, 1)])
def test_regression_on_raw_predictors(link, low, high, degree):
    x = np.linspace(low, high, 200)
    standard = np.vander((x - x.mean()) / x.std(), degree + 1)
    y = np.random.default_rng(1).random(200) < special.expit(standard[:, -2])
    inverse, log_cdf = (
        (pm.math.sigmoid, special.log_expit)
        if link == "logit"
        else (pm.math.invprobit, special.log_ndtr)
    )
    design = np.vander(x, degree + 1)
    fit = mdl.mle(
        model_of(
            lambda: pm.Bernoulli(
                "y", inverse(design @ pm.Normal("b", 0, 10, shape=degree + 1)), observed=y
            )
        )
    )
    best = optimize.minimize(
        lambda b: -log_cdf((2 * y - 1) * (standard @ b)).sum(), np.zeros(degree + 1)
    )
    assert fit.k == degree + 1 and fit.log_likelihood == pytest.approx(-best.fun, abs=1e-4)


def test_long_delays_stay_apart():
    days, y = np.array([1, 30, 180, 365, 1825]), np.array([20, 19, 14, 9, 3])
    model = model_of(
        lambda: pm.Binomial("y", 20, 0.1 + 0.89 * pt.exp(-pm.Uniform("k") * days), observed=y)
    )
    rates = np.geomspace(1e-4, 1e-1, 20001)[:, None]
    best = stats.binom.logpmf(y, 20, 0.1 + 0.89 * np.exp(-rates * days)).sum(1).max()
    assert mdl.mle(model).log_likelihood == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(
    "design",
    [
        np.vander(np.linspace(100, 1000, 30), 3),
        np.c_[np.ones(30), np.arange(30) % 2, np.linspace(2e4, 9e4, 30)],
    ],
)
def test_a_small_effect_is_no_sign_flip(design):
    model = model_of(
        lambda: pm.Normal(
            "y", design @ pm.Uniform("b", -10, 10, shape=3), observed=RNG.normal(size=30)
        )
    )
    expected = np.log(abs(np.linalg.det(np.linalg.qr(design, mode="r")))) + 3 * np.log(
        20 / np.sqrt(2 * np.pi)
    )
    assert mdl.fia(model, random_seed=0).complexity == pytest.approx(expected, abs=0.01)


def test_collinear_design():
    year, y = np.arange(1990.0, 2020), RNG.normal(size=30)
    model = model_of(
        lambda: pm.Normal("y", np.vander(year, 4) @ pm.Normal("b", shape=4), observed=y)
    )
    fitted = np.polyval(np.polyfit(year - 2005, y, 3), year - 2005)
    assert mdl.mle(model).log_likelihood == pytest.approx(
        stats.norm.logpdf(y, fitted).sum(), abs=1e-3
    )


def test_tiny_data_are_not_an_unbounded_likelihood():
    y = 1e-9 * RNG.normal(size=20)
    fit = mdl.mle(model_of(lambda: pm.Normal("y", pm.Normal("m"), pm.HalfNormal("s"), observed=y)))
    assert fit.point["s"] == pytest.approx(y.std(), rel=1e-3)


def test_information_that_overflows_has_an_infinite_volume():
    seconds = 0.3 + RNG.lognormal(-1, 0.4, 60)

    def shifted(mu, sd, shift, size):
        return pm.LogNormal.dist(mu, sd, size=size) + shift

    def body():
        parameters = pm.Normal("mu"), pm.HalfNormal("sd"), pm.Uniform("shift", 0, 0.3)
        pm.CustomDist("rt, s", *parameters, dist=shifted, observed=seconds)

    with pytest.raises(mdl.errors.InfiniteVolumeError, match='"sd"'):
        mdl.fia(model_of(body))


def test_two_parameters_that_matter_only_in_a_corner():
    days, y = np.array([7, 30, 180, 365, 1825]), np.array([19, 18, 12, 5, 1])

    def body():
        value = 100 * pt.exp(-pm.Uniform("k") * days) - 45
        pm.Binomial("y", 20, logit_p=pm.Uniform("gain", 0, 5) * value, observed=y)

    assert mdl.mle(model_of(body)).k == 2


@pytest.mark.parametrize("prior", [lambda: pm.Flat("m"), lambda: pm.Normal("m", 0, 10)])
def test_data_far_outside_the_prior_are_refused_until_bounds_are_given(prior):
    x = np.arange(497.0, 504)
    model = model_of(
        lambda: pm.Binomial("y", 30, 0.02 + 0.96 * pm.math.invprobit(x - prior()), observed=YES)
    )
    with pytest.raises(mdl.errors.NumericalError, match="scale of the data"):
        mdl.fia(model)
    assert mdl.mle(model, bounds={"m": (400, 600)}).point["m"] == pytest.approx(500)


def test_two_rates_in_a_vast_box():
    def body():
        d, c = pm.Uniform("d", -1000, 1000), pm.Uniform("c", -1000, 1000)
        pm.Binomial("y", 20, pm.math.invprobit(pt.stack([d / 2 - c, -d / 2 - c])), observed=[15, 4])

    result = mdl.fia(model_of(body), random_seed=0)
    assert result.sound and result.complexity == pytest.approx(np.log(10 * np.pi), abs=0.01)


def discounting_volume(delay, now):
    """ln ∫ sqrt(det I) by the trapezoid rule, on a grid that grows finer as the spikes do."""
    total = 0.0
    for log_gain in np.arange(-10, 10, 0.5):
        gain, step = np.exp(log_gain), min(0.02, 0.04 * np.exp(-log_gain))
        # Away from every trial's point of indifference a high gain leaves no information.
        ties = np.sort(np.log((100 / now - 1) / delay))
        reach = min(30, 60 / gain)
        cells = np.arange(-int(reach / step), int(reach / step))
        log_k = step * np.unique(np.round(ties / step)[:, None] + cells)
        value = 100 / (1 + np.exp(log_k)[:, None] * delay)
        eta, along_k = gain * (value - now), -gain * value * (1 - value / 100)
        weight = special.expit(eta) * special.expit(-eta)
        a, b, c = ((weight * x).sum(1) for x in (eta**2, along_k**2, eta * along_k))
        total += 0.5 * step * np.sqrt(np.maximum(a * b - c**2, 0)).sum()
    return np.log(total)


@pytest.mark.parametrize(
    ("trials", "runs"), [(30, 1), pytest.param(100, 60, marks=pytest.mark.slow)]
)
def test_rare_spikes_at_a_high_gain_are_counted(trials, runs):
    rng = np.random.default_rng(0)
    delay, now = rng.integers(1, 180, trials), rng.uniform(10, 100, trials)

    def body():
        value = 100 / (1 + pm.LogNormal("k", -4, 1.5) * delay)
        gain = pm.HalfNormal("gain", 0.5)
        pm.Bernoulli("y", logit_p=gain * (value - now), observed=rng.random(trials) < 0.5)

    model, truth = model_of(body), discounting_volume(delay, now) - np.log(2 * np.pi)
    volumes = [mdl.jeffreys_volume(model, random_seed=seed) for seed in range(runs)]
    errors = np.array([abs(v.complexity - truth) for v in volumes])
    assert errors.max() < 0.03
    assert (errors > 2 * np.array([v.se for v in volumes])).sum() <= np.ceil(runs / 10)


@pytest.mark.parametrize("high", [2e4, 1e6])
@pytest.mark.parametrize("centre", [1000, 7777])
def test_stimuli_in_a_sliver_of_a_thresholds_range(high, centre):
    def model(low, high):
        def body():
            lapse = pm.Uniform("lapse", 0, 0.1)
            seen = pm.math.invprobit(centre + np.arange(-3, 4) - pm.Uniform("m", low, high))
            pm.Binomial("y", 30, lapse / 2 + (1 - lapse) * seen, observed=YES)

        return mdl.fia(model_of(body), random_seed=0)

    wide, narrow = model(0, high), model(centre - 20, centre + 20)
    assert wide.k == 2 and wide.value == pytest.approx(narrow.value, abs=0.03)


@pytest.mark.parametrize("high", [2000, 1e5])
def test_a_change_point_in_a_sliver_of_its_range_is_a_jump(high):
    def body():
        late = np.arange(1851, 1871) > pm.Uniform("year", 0, high)
        rate = pt.where(late, pm.Uniform("a"), pm.Uniform("b"))
        pm.Binomial("y", 10, rate, observed=[2] * 10 + [9] * 10)

    with pytest.raises(mdl.errors.NoPointFitError, match="jumps as 'year'"):
        mdl.mle(model_of(body))


VAGUE = {
    "gamma": lambda name: pm.Gamma(name, 0.001, 0.001),
    "half normal": lambda name: pm.HalfNormal(name, 1000),
    "uniform": lambda name: pm.Uniform(name, 0, 1000),
}


def retention(prior, n, recalled):
    floor, times = pm.Uniform("floor"), np.array([1, 3, 9, 27, 81])
    p = floor + (1 - floor) * pm.Uniform("start") * pt.exp(-prior("rate") * times)
    pm.Binomial("y", n, p, observed=recalled)


def psychometric(prior, n, seen):
    lapse, z = pm.Uniform("lapse", 0, 0.5), (np.arange(-2, 3) - pm.Normal("m", 0, 30)) / prior("s")
    pm.Binomial("y", n, lapse + (1 - 2 * lapse) * pm.math.invprobit(z), observed=seen)


@pytest.mark.parametrize("prior", VAGUE)
@pytest.mark.parametrize(
    ("body", "counts", "complexity"),
    # Both by quadrature.
    [(retention, [10, 11, 12, 12, 14], 3.264), (psychometric, [0, 2, 10, 17, 16], 4.04)],
)
def test_a_vague_prior_hides_no_parameter(prior, body, counts, complexity):
    plain = mdl.mle(model_of(lambda: body(pm.HalfNormal, 20, counts)), random_seed=0)
    result = mdl.fia(model_of(lambda: body(VAGUE[prior], 20, counts)), random_seed=0)
    assert result.k == 3 and result.complexity == pytest.approx(complexity, abs=0.03)
    assert result.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-3)


# By enumeration, with SciPy's fits from many starts.
@pytest.mark.parametrize(("body", "expected"), [(retention, 2.7280), (psychometric, 3.2416)])
def test_a_vague_prior_leaves_exact_nml_as_it_is(body, expected):
    result = mdl.nml(model_of(lambda: body(VAGUE["gamma"], 4, [0, 1, 2, 4, 3])), random_seed=0)
    assert result.se == 0 and result.complexity == pytest.approx(expected, abs=0.002)

"""The information of choices with times, and draws of them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, optimize, stats

import pymc_mdl as mdl
from pymc_mdl import errors
from pymc_mdl.likelihood.likelihood import Likelihood
from pymc_mdl.model.reading import read_model
from tests.races import ARRAY, ballistic, contaminated, diffused, diffusion, observe, walds
from tests.reference_models import model_of

QUIET = {"progressbar": False, "cores": 1, "random_seed": 0}
CHOICE, TIME = np.array([0, 1, 1]), np.array([0.6, 0.9, 1.3])
DIFFUSION = [
    [0.4944, -0.3296, 1.5, -1],
    [-0.3296, 2.8645, -1.4074, 9.1699],
    [1.5, -1.4074, 13.0672, -8.7017],
    [-1, 9.1699, -8.7017, 75.134],
]
WALDS = [
    [0.3298, 0, -0.8863, -2.3898],
    [0, 0.2151, -0.5561, -1.0832],
    [-0.8863, -0.5561, 5.8675, 19.810],
    [-2.3898, -1.0832, 19.810, 86.142],
]


def free(density, size, time=TIME, **layout):
    return model_of(
        lambda: observe(density, list(pm.Flat("x", shape=size)), CHOICE, time, **layout)
    )


def information(model, point):
    return mdl.fisher_information(model, {"x": point}).to_numpy() / len(CHOICE)


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"codes": (1, 2), "column": 0},
        {"codes": (-1, 1), "floor": 1e-10},
        {"column": None},
        {"has_signature": False},
    ],
)
def test_the_reference_matrices_in_any_layout(layout):
    for density, point, truth in [
        (diffusion, [1, 1.5, 0.45, 0.2], DIFFUSION),
        (walds, [2.5, 1.2, 1.1, 0.2], WALDS),
    ]:
        found = information(free(density, 4, **layout), point)
        np.testing.assert_allclose(found, truth, atol=1e-3)


def test_milliseconds():
    def slow(m, choice, time, v0, v1, b, start):
        return walds(m, choice, time / 1000, v0, v1, b, start / 1000) / 1000

    scale = np.array([1, 1, 1, 1000])
    found = information(free(slow, 4, TIME * 1000), scale * [2.5, 1.2, 1.1, 0.2])
    np.testing.assert_allclose(found * scale * scale[:, None], WALDS, atol=1e-3)


def by_differences(density, point, start):
    point = np.array(point)
    edges = np.sort(np.r_[0, 5, start + np.geomspace(1e-3, 1e5, 200)])
    nodes, weights = np.polynomial.legendre.leggauss(12)
    time = (edges[:-1, None] + np.outer(np.diff(edges), nodes + 1) / 2).ravel()
    weights, total = np.outer(np.diff(edges), weights / 2).ravel(), 0
    for choice in np.zeros(len(time)), np.ones(len(time)):
        f = lambda x: density(ARRAY, choice, time, *x)  # noqa: B023, E731
        slopes = np.array([f(point + h) - f(point - h) for h in 1e-5 * np.eye(len(point))]) / 2e-5
        total += (
            slopes * np.where(f(point) > 1e-13, weights / np.fmax(f(point), 1e-13), 0) @ slopes.T
        )
    return total


@pytest.mark.parametrize(
    ("density", "point"),
    [
        (ballistic, [2.5, 1.0, 0.6, 0.5, 0.2]),
        (contaminated(ballistic), [1.0, 0.3, 0.6, 0.5, 0.2, 0.05]),
        (contaminated(diffusion), [-2, 1.0, 0.6, 0.3, 0.02]),
        (contaminated(walds), [2.5, 1.2, 1.1, 0.2, 0.1]),
    ],
)
def test_against_a_plain_grid(density, point):
    truth = by_differences(density, point, point[-1 - (density is not ballistic)])
    scale = np.sqrt(np.outer(*[np.diag(truth)] * 2))
    np.testing.assert_allclose(
        information(free(density, len(point)), point) / scale, truth / scale, atol=1e-3
    )


def test_three_accumulators_indexed_by_the_choice():
    def logp(y, rates):
        chosen = rates[pt.arange(y.shape[0]), y[:, 0].astype("int64") - 1]
        return pt.log(chosen) - rates.sum(-1) * y[:, 1]

    def body():
        rates = pm.Flat("x", shape=3) * np.array([[1.0], [2], [3]])
        pm.CustomDist("y", rates, logp=logp, signature="(k)->(2)", observed=np.c_[[1, 2, 3], TIME])

    point = np.array([1, 2, 0.5])
    found = information(model_of(body), point)
    np.testing.assert_allclose(found, np.diag(1 / point / point.sum()), atol=1e-4)


@pytest.mark.parametrize("layout", [{"codes": (1, 2), "column": 0}, {"column": None}])
def test_draws_follow_the_density(layout):
    density, points = (
        contaminated(walds),
        np.array([[2.5, 1.2, 1.1, 0.2, 0.1], [1, 4, 0.5, 1, 0.01]]),
    )
    likelihood = Likelihood.read(read_model(free(density, 5, **layout)))
    [drawn] = likelihood.simulate(points.T.repeat(20_000, 1), np.random.default_rng(0)).parts
    if layout["column"] == 0:
        drawn = (2 * drawn[:, 0] - 3) * drawn[:, 1]
    grid = np.linspace(-20, 20, 80_001)
    for point, own in zip(points, np.split(drawn, 2, 1), strict=True):
        below = integrate.cumulative_trapezoid(density(ARRAY, grid > 0, abs(grid), *point), grid)
        assert stats.kstest(np.interp(own.ravel(), grid[1:], below), "uniform").pvalue > 0.001


def shifted_exponential(m, choice, time, rate, start):
    return m.where(time > start, rate * m.exp(-rate * (time - start)) / 2, 0.0)


def linked(m, choice, time, rate, start):
    return walds(m, choice, time, rate, rate, 1 + time.mean(), start)


def closed_over(m, choice, time, rate, start):
    return walds(m, choice, time, rate * TIME, rate, 1.0, start)


def lagged(m, choice, time, rate, start):
    return walds(m, choice, time, pt.roll(rate, 1), 1.0, 1.0, start)


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (shifted_exponential, "rise smoothly"),
        (lambda m, c, t, v, start: 2 * walds(m, c, t, v, v, 1.0, start), "sum to one"),
        (linked, "from that row"),
        (lagged, "from that row"),
        (closed_over, "as a parameter"),
    ],
)
def test_refusals_keep_the_fit(density, message):
    def body():
        observe(density, [pm.Uniform("v", 0, 9) * TIME, pm.Uniform("start")], CHOICE, TIME)

    model = model_of(body)
    row = mdl.compare({"m": model}, criteria=["fia"], **QUIET).loc["m"]
    assert message in row.notes
    assert np.isnan(row.fia) and np.isfinite(row.aic)


def test_a_choice_that_never_occurs():
    model = model_of(lambda: observe(walds, list(pm.Flat("x", shape=4)), CHOICE * 0, TIME))
    with pytest.raises(errors.UnsupportedModelError, match="every choice must occur"):
        information(model, [1, 1, 1, 0.1])


def test_a_pair_without_a_signature_keeps_its_own_draws():
    def body():
        def random(rate, rng, size):
            return np.stack([rng.exponential(1 / rate[..., 0, :]), np.ones(size[:-1])], -1)

        logp = lambda y, rate: pt.log(rate / 2) - rate * y[:, 0]  # noqa: E731
        pm.CustomDist(
            "y", pm.Flat("x") * TIME, logp=logp, random=random, observed=np.c_[TIME, CHOICE]
        )

    likelihood = Likelihood.read(read_model(model_of(body)))
    [drawn] = likelihood.simulate(np.full((1, 500), 2.0), np.random.default_rng(0)).parts
    assert (drawn[:, 1] == 1).all()
    np.testing.assert_allclose(drawn[:, 0].mean(1), 0.5 / TIME, rtol=0.2)


def unbiased(choice, time):
    v, a, start = pm.Uniform("v", -3, 3), pm.Uniform("a", 0.5, 2.5), pm.Uniform("start", 0, 0.3)
    observe(diffusion, [v, a, 0.5, start], choice, time)


def test_the_volume_of_a_diffusion():
    volume = mdl.jeffreys_volume(model_of(lambda: unbiased(CHOICE, TIME)), **QUIET)
    assert volume.value == pytest.approx(3.898, abs=0.03)


def two_parameters(density, *others):
    data = diffused(np.full(40, 1.0), 1.4, 0.25, np.random.default_rng(0))

    def body():
        v, start = pm.Normal("v"), pm.HalfNormal("start", initval=0.1)
        observe(density, [v, 1.4, 0.5, start, *others], *data)

    return model_of(body), data


@pytest.mark.parametrize("runs", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_the_fractional_code_ends_at_the_fastest_response(runs):
    model, (choice, time) = two_parameters(diffusion)
    v, start = np.linspace(-5, 7, 97), (np.arange(300) + 0.5) / 300 * time.min()
    with np.errstate(divide="ignore"):
        fits = np.log(
            [[diffusion(ARRAY, choice, time, x, 1.4, 0.5, s) for s in start] for x in v]
        ).sum(-1)
    matrices = np.array([by_differences(diffusion, [x, 1.4, 0.5, 0.2], 0.2) for x in v])
    volume = np.linalg.det(matrices[:, ::3, ::3])[:, None] ** 0.5
    truth = np.log((np.exp(fits / 20) * volume).sum() / (np.exp(fits) * volume).sum())
    found = [mdl.fractional(model, **QUIET | {"random_seed": seed}) for seed in range(runs)]
    z = np.array([(each.value - truth) / each.se for each in found])
    assert (abs(z) > 2).sum() <= 3
    assert abs(z.mean()) < 3 / runs**0.5


def test_with_a_contaminant_it_names_the_parameter_to_bound():
    with pytest.raises(errors.InfiniteVolumeError, match=r'bounds=.*"v"'):
        mdl.fractional(two_parameters(contaminated(diffusion), 0.05)[0], **QUIET)


def test_recovery_needs_no_random():
    time = np.linspace(0.5, 1, 40)

    def race(is_even):
        v = pm.Uniform("v", 2, 4)
        observe(
            walds,
            [v if is_even else 0.5, v, 1.0, pm.Uniform("start", 0, 0.3)],
            np.arange(40) % 2,
            time,
        )

    models = {
        name: model_of(lambda name=name: race(name == "even")) for name in ("even", "lopsided")
    }
    result = mdl.recovery(models, 30, criteria=["fia", "aic"], **QUIET)
    assert (np.diagonal(result.rates, axis1=1, axis2=2) > 0.9).all()
    assert not result.failures.any()


def test_the_fit_of_a_ballistic_accumulator_whose_earliest_times_are_lost_to_rounding():
    data = diffused(np.ones(150), 1.4, 0.25, np.random.default_rng(0))

    def body():
        drifts, lengths = pm.Normal("v", 1, shape=2), pm.HalfNormal("length", shape=2)
        observe(ballistic, [*drifts, *lengths, pm.Uniform("start", 0, 0.5, initval=0.1)], *data)

    fit = mdl.mle(model_of(body), bounds={"v": (0, 4), "length": (0.1, 2)}, random_seed=0)
    best = optimize.minimize(
        lambda x: -np.log(ballistic(ARRAY, *data, *x) + 1e-300).sum(),
        [1, 2, 1, 1, 0.1],
        method="Nelder-Mead",
        bounds=[(0, 4), (0, 4), (0.1, 2), (0.1, 2), (0, 0.5)],
    )
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.01)

"""The maximisers and their starts on functions whose peaks are known."""

import numpy as np
import pytest
from scipy.special import xlogy

from pymc_mdl.numerics.optimise.climb import Terrain, climb
from pymc_mdl.numerics.optimise.collinear import bounded_step
from pymc_mdl.numerics.optimise.maximise import Problems, maximise
from pymc_mdl.numerics.optimise.starts import other_peaks, spread_starts


def problems_of(derivatives, lower, upper, has_metric=True):
    lower, upper = np.array([lower, upper], float)[..., None]
    scale = np.ones_like(lower)
    return Problems(lambda *at: derivatives(*at)[0], derivatives, lower, upper, scale, has_metric)


@pytest.mark.parametrize("rivals", [1, 3])
def test_rates_inside_and_on_the_faces(rivals):
    hits = np.arange(11.0).repeat(rivals)

    def derivatives(p, which):
        y, variance = hits[which], p * (1 - p)
        value = xlogy(y, p[0]) + xlogy(10 - y, 1 - p[0])
        return value, (y - 10 * p) / variance, 10 / variance[None]

    start = np.random.default_rng(0).random((1, len(hits)))
    found = maximise(problems_of(derivatives, [0], [1]), start, 1e-10, rivals)
    assert found.converged.all()
    np.testing.assert_allclose(found.x[0], hits / 10, atol=1e-5)
    peaks = xlogy(hits, hits / 10) + xlogy(10 - hits, 1 - hits / 10)
    np.testing.assert_allclose(found.value, peaks, atol=1e-8)


@pytest.mark.parametrize("has_metric", [True, False])
@pytest.mark.parametrize(("limit", "peak"), [(np.inf, [1, 1]), (0.5, [0.5, 0.25])])
def test_rosenbrocks_valley(limit, peak, has_metric):
    def derivatives(x, which):
        residuals, one = np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]]), np.ones(x.shape[1])
        slopes = np.array([[-20 * x[0], 10 * one], [-one, 0 * one]])
        gradient = -np.einsum("rp,rip->ip", residuals, slopes)
        return -(residuals**2).sum(0) / 2, gradient, np.einsum("rip,rjp->ijp", slopes, slopes)

    problems = problems_of(derivatives, [-np.inf] * 2, [limit, np.inf], has_metric)
    found = maximise(problems, np.array([[-1.2, 0.0, -3.0], [1.0, 5.0, -4.0]]), 1e-12)
    assert found.converged.all()
    np.testing.assert_allclose(found.x.T, [peak] * 3, atol=1e-4)


@pytest.mark.parametrize(("room", "expected"), [(np.inf, [2, -1]), (0.5, [0.5, 0.5])])
def test_a_step_along_a_direction_that_the_metric_has_lost(room, expected):
    factor = np.array([[1, 1], [1e-7, -1e-7]])
    gradient = factor.T @ (factor @ [2, -1])
    step = bounded_step(factor, gradient, np.full(2, np.inf), np.array([room, np.inf]))
    np.testing.assert_allclose(step, expected, atol=0.02)


def test_climbs_move_integers_too_and_drop_impossible_starts():
    def log_density(u):
        return np.where(u[:, 1] < 0, -np.inf, -((u - [2.5, 7]) ** 2).sum(1))

    terrain = Terrain(log_density, None, np.array([[1.0, 0]]), np.array([0, 2.0]))
    with np.errstate(all="ignore"):
        ends, heights = climb(terrain, np.array([[-20.0, 0], [9, 30], [0, -1]]))
    np.testing.assert_allclose(ends, [[2.5, 7]] * 2, atol=0.01)
    np.testing.assert_allclose(heights, 0, atol=1e-4)


def test_starts_begin_at_the_top_and_reach_a_small_low_basin():
    pool = np.linspace(0, 1, 201)[None]
    heights = np.maximum(-20 * (pool - 0.2) ** 2, -0.5 - 2000 * (pool - 0.9) ** 2)
    heights[pool > 0.95] = -np.inf
    [starts] = spread_starts(heights, pool, np.array([True]), 4)
    assert starts[0] == 40 and np.isfinite(heights[0, starts]).all()
    assert (abs(pool[0, starts] - 0.9) < 0.05).any()


def test_other_peaks_lie_beyond_a_deep_valley():
    heights = np.array([[4, 0, 9, 8, 8.5, 1, 6], [9, 2, 5, 4, 3, 2, 1]])
    peaks = other_peaks(heights, np.array([2, 0]), depth=1)
    assert np.argwhere(peaks > -np.inf).tolist() == [[0, 0], [0, 6], [1, 2]]

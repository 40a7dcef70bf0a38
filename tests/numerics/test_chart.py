"""Charts and their cubes against known volumes and integrals."""

import numpy as np
import pytest
from scipy import special, stats

from pymc_mdl.numerics.chart import Chart, Frame, Limits, MovingLimit
from pymc_mdl.numerics.integrate.cube import WIDE, Cube

INF = np.inf


def chart_of(lower, upper, rows=(), offsets=(), moving=()):
    size = len(lower)
    arrays = [np.array(x, float) for x in (lower, upper, np.reshape(rows, (-1, size)), offsets)]
    return Chart(Limits(*arrays, moving), np.arange(size), np.zeros(size))


def gauss_grid(size, order):
    nodes, weights = np.polynomial.legendre.leggauss(order)
    index = np.indices([order] * size).reshape(size, -1)
    return (nodes[index] + 1) / 2, (weights[index] / 2).prod(0)


def check_inverse_and_slopes(chart, x):
    placed = chart.place(x, with_slopes=True)
    np.testing.assert_allclose(chart.locate(placed.theta), x, atol=1e-10)
    slopes = np.broadcast_to(placed.slopes, (chart.size, *x.shape))
    for side, step in enumerate(1e-6 * np.eye(chart.size)[..., None]):
        difference = chart.place(x + step).theta - chart.place(x - step).theta
        np.testing.assert_allclose(slopes[:, side], difference / 2e-6, atol=1e-7)


def under_parabola(theta, slopes):
    return theta[:1] ** 2, 2 * theta[:1, None] * slopes[:1]


PARABOLA = MovingLimit(np.array([1]), True, np.array([[True, False]]), under_parabola)
REGIONS = {
    "box": (chart_of([1, -2], [3, 5]), 14),
    "chain": (chart_of([0] * 3, [2] * 3, [[1, -1, 0], [0, 1, -1]], [0, 0]), 8 / 6),
    "last in the middle": (chart_of([0] * 3, [1] * 3, [[1, 0, -1], [0, -1, 1]], [0, 0]), 1 / 6),
    "one above two": (chart_of([0] * 3, [1] * 3, [[-1, 1, 0], [-1, 0, 1]], [0, 0]), 1 / 3),
    "limits passed along an order": (chart_of([0, -INF], [INF, 3], [[1, -1]], [0]), 4.5),
    "triangle": (chart_of([0, 0], [1, 1], [[1, 1]], [1]), 1 / 2),
    "under a parabola": (chart_of([0, 0], [2, INF], moving=(PARABOLA,)), 8 / 3),
}


@pytest.mark.parametrize("name", REGIONS)
def test_the_box_covers_the_region_once(name):
    chart, volume = REGIONS[name]
    x, weights = gauss_grid(chart.size, 4)
    theta, _, log_jacobian = chart.place(x)
    assert weights @ np.exp(log_jacobian) == pytest.approx(volume)
    assert (chart.limits.matrix @ theta <= chart.limits.offset[:, None]).all()
    check_inverse_and_slopes(chart, x)


def test_contains_only_ordered_points():
    theta = np.random.default_rng(0).uniform(-0.5, 2.5, (3, 500))
    inside = (np.diff(theta, axis=0, prepend=0, append=2) > 0).all(0)
    np.testing.assert_array_equal(REGIONS["chain"][0].contains(theta), inside)


def test_a_frame_whitens_the_real_sides_only():
    origin, root = np.array([[3.0], [-1.0]]), np.array([[2.0, 1.0], [0.0, 0.5]])
    plain = chart_of([-INF, 1, -INF], [INF, 5, INF])
    chart, x = plain.framed(Frame(origin, root)), np.random.default_rng(0).random((3, 5))
    theta = chart.place(x).theta
    np.testing.assert_allclose(root @ (theta[[0, 2]] - origin), x[[0, 2]])
    np.testing.assert_allclose(theta[1], 1 + 4 * x[1])
    np.testing.assert_allclose(chart.from_plain(plain.locate(theta)), x)
    check_inverse_and_slopes(chart, x)


@pytest.mark.parametrize(
    ("lower", "upper", "integrand", "integral"),
    [
        (0, 1, lambda p: (p * (1 - p)) ** -0.5, np.pi),
        (2, 5, np.square, 39),
        (0, INF, lambda x: x**1.5 * np.exp(-x), special.gamma(2.5)),
        (1, INF, lambda x: x**-2, 1),
        (-INF, 2, np.exp, np.exp(2)),
        (-INF, INF, stats.norm(1, 2).pdf, 1),
    ],
)
def test_the_cube_keeps_integrals(lower, upper, integrand, integral):
    chart = chart_of([lower], [upper])
    cube = Cube(chart, np.zeros(1), np.array([upper == 1]), np.array([WIDE]))
    v, weights = gauss_grid(1, 200)
    x, slope = cube.to_box(v)
    theta, _, log_jacobian = chart.place(x)
    found = weights @ (integrand(theta[0]) * slope[0] * np.exp(log_jacobian))
    assert found == pytest.approx(integral, rel=1e-6)
    np.testing.assert_allclose(cube.from_box(x), v, atol=1e-9)

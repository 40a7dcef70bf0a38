"""Stacked linear algebra against known answers, by NumPy's loops and by LAPACK."""

import numpy as np
import pytest

from pymc_mdl.numerics.gram import gram, least_squares, log_volume, singular_values, solve_each


@pytest.mark.parametrize(("size", "count"), [(1, 70), (5, 3), (5, 70), (20, 70)])
def test_products_solutions_and_volumes(size, count):
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(4 * size, size, count)) * (rng.random((4 * size, size, 1)) < 0.3)
    factor[:size] += 5 * np.eye(size)[..., None]
    matrices, x = np.einsum("rip,rjp->ijp", factor, factor), rng.normal(size=(size, count))
    np.testing.assert_allclose(gram(factor), matrices, atol=1e-12)
    np.testing.assert_allclose(solve_each(matrices, np.einsum("ijp,jp->ip", matrices, x)), x)
    np.testing.assert_allclose(log_volume(factor), np.linalg.slogdet(matrices.T)[1] / 2)


def test_volume_where_the_normal_equations_are_singular():
    t = 1000.0 + np.arange(4)
    # Vandermonde's determinant is the product of the differences.
    assert log_volume(np.vander(t)[..., None]) == pytest.approx(np.log(12), abs=1e-5)


def test_degenerate_factors():
    factor = np.stack([np.eye(2), [[1, 0], [0, 0]], [[1, 0], [0, np.inf]]], axis=-1)
    np.testing.assert_array_equal(log_volume(factor), [0, -np.inf, np.nan])
    assert log_volume(np.ones((1, 2, 1))) == -np.inf


def test_least_squares_on_nearly_equal_columns():
    # Läuchli's matrix, whose AᵀA rounds to rank one.
    columns = np.vstack([np.ones(3), 1e-9 * np.eye(3)])[..., None]
    truth = np.array([[1.0, 4.0], [2.0, -1.0], [3.0, 0.5]])
    found = least_squares(columns, (columns[..., 0] @ truth)[..., None])
    np.testing.assert_allclose(found[..., 0], truth, rtol=1e-6)


def test_least_squares_of_a_line():
    columns = np.array([[1.0, 0], [1, 1], [1, 2]])[..., None]
    found = least_squares(columns, np.array([6.0, 0, 0])[:, None, None])
    np.testing.assert_allclose(found.ravel(), [5, -3])


def test_singular_values_ignore_units():
    factor = np.array([[1, np.cos(0.3)], [0, np.sin(0.3)]]) * [1e-4, 1e5]
    expected = np.sqrt([[1 + np.cos(0.3), 1 - np.cos(0.3)]])
    np.testing.assert_allclose(singular_values(factor[..., None]), expected)

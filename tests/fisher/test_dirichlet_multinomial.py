"""Against the score's covariance over every table, in exact fractions."""

from fractions import Fraction
from itertools import product
from math import factorial, prod

import numpy as np
import pymc as pm
import pytest

import pymc_mdl as mdl
from tests.reference_models import model_of


def enumerated(n, total, shares):
    """In the total and the first two shares."""
    total, shares = Fraction(total), [Fraction(x) for x in shares]
    a, matrix = [total * x for x in shares], 0
    for y in (y for y in product(range(n + 1), repeat=3) if sum(y) == n):
        chance = prod((a[j] + i) / (i + 1) for j in range(3) for i in range(y[j])) * factorial(n)
        chance /= prod(total + i for i in range(n))
        common = sum(1 / (total + i) for i in range(n))
        s = [sum(1 / (a[j] + i) for i in range(y[j])) - common for j in range(3)]
        score = [np.dot(s, shares), total * (s[0] - s[2]), total * (s[1] - s[2])]
        matrix += chance * np.outer(score, score)
    return np.array(matrix, float)


@pytest.mark.parametrize("total", [1e-6, 0.5, 7, 1e4, 1e12])
def test_rows_of_unequal_size(total):
    def body():
        a = pm.HalfFlat("total") * pm.Dirichlet("shares", np.ones(3))
        pm.DirichletMultinomial("y", [6, 1, 3], a, observed=[[1, 2, 3], [0, 1, 0], [3, 0, 0]])

    point = {"total": total, "shares": [0.125, 0.25, 0.625]}
    found = mdl.fisher_information(model_of(body), point).to_numpy()
    truth = sum(enumerated(n, **point) for n in (6, 1, 3))
    scale = np.sqrt(np.outer(*[np.diag(truth)] * 2))
    np.testing.assert_allclose(found / scale, truth / scale, atol=1e-3)


def test_two_categories_are_a_beta_binomial():
    y, bounds = np.array([1, 9, 4, 7]), {"a": (0.2, 20)}
    one = model_of(lambda: pm.BetaBinomial("y", *pm.HalfFlat("a", shape=2), 10, observed=y))
    two = model_of(
        lambda: pm.DirichletMultinomial(
            "y", 10, pm.HalfFlat("a", shape=2), observed=np.c_[y, 10 - y]
        )
    )
    first, second = (
        mdl.fia(m, bounds=bounds, random_seed=0, progressbar=False) for m in (one, two)
    )
    assert first.value == pytest.approx(second.value, abs=0.01)

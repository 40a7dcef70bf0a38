import pickle

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from pymc_mdl.comparison.table import compare
from pymc_mdl.core.errors import (
    ArgumentError,
    DifferentDataError,
    UnsoundEstimateWarning,
    UnsupportedModelError,
)
from pymc_mdl.curves import best_subset, scan

T = np.linspace(-1, 1, 60)
Y = 1 + T - 3 * T**2 + np.random.default_rng(0).normal(0, 0.4, 60)
HITS = np.array([45, 12, 24, 27])


def powers(degree):
    return np.polynomial.legendre.legvander(T, degree)


def polynomial(degree, y=Y):
    with pm.Model() as model:
        b = pm.Normal("b", 0, 5, shape=degree + 1)
        pm.Normal("y", powers(degree) @ b, pm.HalfNormal("sd"), observed=y)
    return model


def free_rates(size):
    """The first ``size`` rates are free, and the rest are a half."""
    with pm.Model() as model:
        rates = pm.math.concatenate([pm.Beta("p", 1, 1, shape=size), np.full(4 - size, 0.5)])
        pm.Binomial("hits", 50, rates, observed=HITS)
    return model


def least_squares(count):
    """The log likelihood and BIC of the first ``count`` degrees."""
    rss = np.array([np.linalg.lstsq(powers(degree), Y)[1][0] for degree in range(count)])
    log_lik = -30 * (np.log(2 * np.pi * rss / 60) + 1)
    return log_lik, -2 * log_lik + np.log(60) * (np.arange(count) + 2)


def test_bic_of_polynomials_equals_least_squares():
    curve = pickle.loads(pickle.dumps(scan(polynomial, range(5), random_seed=0)))
    log_lik, bic = least_squares(5)
    np.testing.assert_allclose(curve.table["log_lik"], log_lik, atol=1e-4)
    np.testing.assert_allclose(curve.score, bic, atol=1e-3)
    assert (curve.best, curve.proven) == (bic.argmin(), False)
    assert curve.to_model()["b"].type.shape == (curve.best + 1,)


def test_bounded_search_builds_only_the_sizes_it_reports():
    built = []

    def build(degree):
        built.append(degree)
        return polynomial(degree)

    curve = scan(build, range(16), search="bounded", random_seed=0)
    assert curve.best == least_squares(16)[1].argmin()
    assert tuple(built) == curve.visited
    assert len(built) < 12


def test_fia_equals_the_closed_form():
    curve = scan(free_rates, range(1, 5), criterion="fia", random_seed=0)
    for size, fia in curve.score.items():
        rates = np.where(np.arange(4) < size, HITS / 50, 0.5)
        expected = size / 2 * np.log(25 * np.pi) - stats.binom.logpmf(HITS, 50, rates).sum()
        assert fia == pytest.approx(expected, abs=0.03)
    assert curve.best == 2


@pytest.mark.slow
def test_higher_evidence_is_better():
    curve = scan(free_rates, [1, 2, 3], criterion="evidence", search="bounded", random_seed=0)
    expected = [stats.binom.logpmf(HITS[s:], 50, 0.5).sum() - s * np.log(51) for s in (1, 2, 3)]
    np.testing.assert_allclose(curve.score, expected, atol=0.05)
    assert curve.best == 2


def test_unsound_criterion_warns():
    def build(size):
        with pm.Model() as model:
            pm.Normal("y", pm.Uniform("m", shape=size)[np.arange(4) % size], observed=[0, 1, 0, 1])
        return model

    with pytest.warns(UnsoundEstimateWarning, match="fia is not sound"):
        assert scan(build, [1, 2], criterion="fia").table["unsound"].tolist() == ["fia", "fia"]


def test_criterion_missing_at_every_size():
    def stepping(size):
        with pm.Model() as model:
            steps = pm.Uniform("steps", 0, 60, shape=size)
            pm.Normal("y", (steps < np.arange(60)[:, None]).sum(1), 1, observed=Y)
        return model

    with pytest.raises(UnsupportedModelError, match="bic could not be computed at any size"):
        scan(stepping, [4, 5])


@pytest.mark.parametrize("search", ["all", "bounded"])
def test_different_data_are_refused(search):
    with pytest.raises(DifferentDataError):
        scan(lambda degree: polynomial(degree, Y + degree), [0, 1], search=search)


def test_bad_arguments():
    with pytest.raises(ArgumentError, match=r"build\(1\) returned None"):
        scan(lambda size: None, [1])
    shared = polynomial(1)
    with pytest.raises(ArgumentError, match="same model"):
        scan(lambda size: shared, [1, 2])
    with pytest.raises(ArgumentError, match="function"):
        scan(polynomial(1), [1])
    with pytest.raises(ArgumentError, match="criterion"):
        scan(polynomial, [1], criterion="cp")


def test_finalists_go_into_compare():
    curve = best_subset(powers(4)[:, 1:], Y)
    table = compare({str(size): curve.to_model(size) for size in (0, 1, 2)}, criteria=("bic",))
    np.testing.assert_allclose(table["bic"].sort_index(), curve.table["bic"][:3], atol=1e-3)


def test_bounded_search_gives_bic_one_sample_size():
    def build(size):
        with pm.Model() as model:
            p = pm.Uniform("p", 0, 1)
            if size == 0:
                pm.Binomial("hits", 60, p, observed=HITS)
            else:
                s = pm.Uniform("s", 1, 100)
                pm.BetaBinomial("hits", n=60, alpha=p * s, beta=(1 - p) * s, observed=HITS)
        return model

    table = scan(build, [0, 1], search="bounded", random_seed=0).table
    np.testing.assert_allclose(table["bic"] + 2 * table["log_lik"], np.log(240) * np.array([1, 2]))

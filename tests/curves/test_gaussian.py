import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError, UnsoundEstimateWarning
from pymc_mdl.curves import gaussian_family, gaussian_mixture
from tests.curves.known import GVHD_BEST
from tests.shared_data import data_path

pytestmark = pytest.mark.filterwarnings("error")

# scikit-learn with 10 restarts.
GVHD_PEER = {2: -11727.2, 4: -11283.3, 7: -11078.3, 10: -11054.3, 15: -11009.3, 20: -11004.6}


def clusters(seed, count, d, points=100, distance=8.0):
    rng = np.random.default_rng(seed)
    shapes = np.eye(d) + rng.normal(0, 0.3 / np.sqrt(d), (count, d, d))
    centres = distance * np.arange(count)[:, None] * rng.choice([-1, 1], (count, d))
    return np.vstack(rng.normal(size=(count, points, d)) @ shapes + centres[:, None])


def log_lik(x, weights, means, covariances):
    parts = [
        stats.multivariate_normal(*part).logpdf(x) for part in zip(means, covariances, strict=True)
    ]
    return special.logsumexp(np.log(weights)[:, None] + parts, axis=0).sum()


def test_old_faithful():
    curve = gaussian_mixture(pd.read_csv(data_path("faithful.csv")), range(1, 7), random_seed=0)
    assert curve.table.loc[2, "log_lik"] == pytest.approx(-1130.264, abs=1e-3)
    assert curve.table.loc[2, "bic"] == pytest.approx(2322.192, abs=1e-3)
    assert (curve.best, curve.proven) == (2, False)
    assert curve.fits[2].columns == ("eruptions", "waiting")


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 8))]
)
def test_flow_cytometry(seed):
    x = pd.read_csv(data_path("gvhd_pc2_3962.csv"))
    curve = gaussian_mixture(x, range(1, 21), random_seed=seed)
    found = curve.table["log_lik"]
    assert curve.best == 7
    assert found[1] == pytest.approx(GVHD_BEST[1], abs=0.05)
    assert all(found[size] > best - 2 for size, best in GVHD_BEST.items() if size <= 10)
    assert all(found[size] > peer for size, peer in GVHD_PEER.items())
    bounded = gaussian_mixture(x, range(1, 21), search="bounded", random_seed=seed)
    assert (bounded.best, bounded.proven) == (7, False)
    assert len(bounded.visited) < 20


@pytest.mark.parametrize(("count", "d"), [(1, 1), (3, 1), (1, 3), (4, 2), (8, 2), (3, 6), (2, 12)])
def test_finds_clusters_and_reports_the_likelihood_of_its_fits(count, d):
    x = clusters(count, count, d, points=150)
    curve = gaussian_mixture(x, range(1, count + 4), random_seed=0)
    assert curve.best == count
    assert curve.table["log_lik"].is_monotonic_increasing
    groups = x.reshape(count, -1, d)
    truth = [np.full(count, 1 / count), groups.mean(1), [np.cov(g.T, ddof=0) for g in groups]]
    assert curve.fits[count].log_lik > log_lik(x, *truth) - 1e-3
    for size, fit in curve.fits.items():
        assert fit.log_lik == pytest.approx(log_lik(x, fit.weights, fit.means, fit.covariances))
        assert curve.table.loc[size, "k"] == size * (1 + d + d * (d + 1) // 2) - 1
        assert fit.weights.min() * len(x) > 0.95 * 2 * (d + 1)


def test_a_bounded_search_finds_the_clusters_and_skips_sizes():
    curve = gaussian_mixture(clusters(0, 4, 2), range(1, 21), search="bounded", random_seed=0)
    assert (curve.best, curve.proven) == (4, False)
    assert len(curve.visited) < 20


def test_rescaling_changes_only_the_constant():
    x, scale = clusters(0, 3, 3, distance=3), np.array([1e-7, -1, 1e9])
    plain = gaussian_mixture(x, range(1, 8), random_seed=3)
    scaled = gaussian_mixture((x + 50) * scale, range(1, 8), random_seed=3)
    shift = plain.table["log_lik"] - scaled.table["log_lik"]
    np.testing.assert_allclose(shift, len(x) * np.log(100), atol=1e-3, rtol=0)
    np.testing.assert_allclose(scaled.fits[3].means / scale - 50, plain.fits[3].means, atol=1e-4)


def test_seed_repeats_and_sparse_sizes_are_fitted():
    x = clusters(1, 3, 2)
    first, second = (gaussian_mixture(x, [14, 3, 3], random_seed=5) for _ in range(2))
    pd.testing.assert_frame_equal(first.table, second.table)
    assert {size: len(fit.weights) for size, fit in first.fits.items()} == {3: 3, 14: 14}


def test_distant_and_narrow_clusters_are_not_taken_for_collapse():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(0, 1, 200), rng.normal(1e4, 1, 200), rng.normal(0, 0.01, 80)])
    curve = gaussian_mixture(x, range(1, 6), random_seed=0)
    assert curve.best == 3
    np.testing.assert_allclose(
        np.sort(curve.fits[3].covariances.ravel() ** 0.5), [0.01, 1, 1], rtol=0.2
    )


def test_an_outlier_hides_no_cluster_and_collapses_no_component():
    x = np.vstack([clusters(0, 3, 2), [1e3, -500]])
    curve = gaussian_mixture(x, range(1, 7), random_seed=0)
    assert curve.best == 4
    np.testing.assert_allclose(curve.fits[4].weights[:3], 1 / 3, atol=0.02)
    assert np.linalg.eigvalsh(curve.fits[4].covariances).min() > 1e-3


def test_rounded_data_collapse_no_component():
    x = np.round(clusters(2, 3, 2, distance=5))
    curve = gaussian_mixture(x, range(1, 9), random_seed=0)
    assert curve.best == 3
    assert min(np.linalg.eigvalsh(fit.covariances).min() for fit in curve.fits.values()) > 1e-3


def test_sizes_that_only_collapse_repeat_a_component_and_warn():
    x = np.repeat([0.0, 1.0], [95, 5])
    with pytest.warns(UnsoundEstimateWarning, match="collapsed"):
        curve = gaussian_mixture(x, [1, 2, 3], random_seed=0)
    np.testing.assert_allclose(
        curve.table["log_lik"], stats.norm(x.mean(), x.std()).logpdf(x).sum()
    )
    np.testing.assert_allclose(curve.fits[3].weights, 1 / 3)
    assert "repeat a component" in repr(curve)


def test_large_data_are_streamed_to_the_same_fit(monkeypatch):
    x = clusters(0, 2, 2, points=4500)
    stored = gaussian_mixture(x, [1, 2, 3], random_seed=0)
    monkeypatch.setattr(gaussian_family, "MOST_STORED_FEATURES", 0)
    pd.testing.assert_frame_equal(gaussian_mixture(x, [1, 2, 3], random_seed=0).table, stored.table)
    assert stored.best == 2


X = clusters(0, 2, 2, points=15)


@pytest.mark.parametrize(
    ("x", "sizes", "error", "message"),
    [
        (np.vstack([X, [0, np.nan]]), [1], DataError, "Column 1.*NaN.*position 30"),
        (np.vstack([X, [np.inf, 0]]), [1], DataError, "infinite"),
        (np.column_stack([X, np.ones(30)]), [1], DataError, "Column 2 of x is constant"),
        (X[:, [0, 1, 0]], [1], DataError, "duplicate"),
        (X, [31], DataError, "30 points.*31 components.*up to 5"),
        (X.T, [1], DataError, "2 points in 30 dimensions"),
        (X * 1e200, [1], DataError, "Rescale"),
        (np.zeros((3, 3, 3)), [1], DataError, "not a table"),
        ([], [1], DataError, "empty"),
        (np.zeros((300, 101)), [1], TooLargeError, "limit is 100"),
        (np.arange(1000), [201], TooLargeError, "limit of 200"),
        (X, range(1, 10**12), TooLargeError, "limit"),
        (X, 3, ArgumentError, "range"),
        (X, [], ArgumentError, "empty"),
        (X, range(3), ArgumentError, "size=0"),
        (X, [1.5], ArgumentError, "integer"),
    ],
)
def test_bad_input(x, sizes, error, message):
    with pytest.raises(error, match=message):
        gaussian_mixture(x, sizes)


def test_a_repeated_tight_component_keeps_its_shape():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(0, 0.01, 14), rng.normal(10, 3, 6)])
    with warnings.catch_warnings(action="ignore", category=UnsoundEstimateWarning):
        curve = gaussian_mixture(x, range(1, 6), random_seed=0)
    assert "repeat a component" in str(curve)
    for size, fit in curve.fits.items():
        assert len(fit.weights) == size
        assert log_lik(x, fit.weights, fit.means, fit.covariances) == pytest.approx(
            fit.log_lik, abs=1e-4
        )

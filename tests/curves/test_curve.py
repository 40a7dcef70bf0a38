import numpy as np
import pandas as pd
import pytest

from pymc_mdl.core.errors import ArgumentError, DataError
from pymc_mdl.curves import best_subset, gaussian_mixture, markov_mixture
from pymc_mdl.curves.concavity import measure_concavity
from pymc_mdl.curves.search import bounded_search
from pymc_mdl.plots.curve import plot_curve


def test_concavity_on_uneven_sizes():
    sizes = np.array([1, 2, 4, 7, 8])
    fit = pd.Series(-(sizes**2.0), sizes)
    shape = measure_concavity("log_lik", fit, pd.Series([3, 1, 1, 2, 5], sizes))
    assert shape.gains.to_dict() == {2: -3, 4: -6, 7: -11, 8: -15}
    assert shape.second_differences.to_dict() == {2: -2, 4: -2, 7: -2}
    assert shape.concave and shape.unimodal
    shape = measure_concavity("log_lik", -fit, pd.Series([3, 1, 4, 2, 5], sizes))
    assert shape.violations.to_dict() == {2: 2, 4: 2, 7: 2}
    assert not shape.unimodal


def test_rounding_breaks_no_concavity():
    fit = pd.Series(1e6 + 0.1 * np.arange(50))
    assert measure_concavity("log_lik", fit, -fit).concave


def test_bounded_search_finds_the_best_of_any_rising_fit():
    rng = np.random.default_rng(0)
    for _ in range(500):
        sizes = sorted(rng.choice(60, rng.integers(1, 40), replace=False).tolist())
        fit = np.cumsum(rng.exponential(size=60) ** 3 * (rng.random(60) < 0.5))
        visited = []

        def visit(size, fit=fit, visited=visited):
            visited.append(size)
            return {size: 3 * size - fit[size]}

        bounded_search(sizes, visit, lambda size, _, larger, fit=fit: 3 * size - fit[larger])
        assert min(sizes, key=lambda size: 3 * size - fit[size]) in visited
        assert len(set(visited)) == len(visited)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 6))
    return X, X[:, :3].sum(axis=1) + rng.normal(size=50)


def test_summary(data):
    assert "Best size by bic (lower is better): 3, proven" in repr(best_subset(*data))
    assert "a larger one may be better" in repr(best_subset(*data, [0, 1, 2]))
    assert "<table" in best_subset(*data)._repr_html_()


@pytest.mark.parametrize("sizes", [None, [2], [1, 5]])
def test_plot_shows_fit_gains_and_score(data, sizes):
    matplotlib = pytest.importorskip("matplotlib")
    matplotlib.use("agg")
    curve = best_subset(*data, sizes)
    collection = plot_curve(curve, backend="matplotlib")
    drawn = {"fit": curve.table["rss"], "gain": curve.concavity.gains, "score": curve.table["bic"]}
    for panel, series in drawn.items():
        marker, line = collection.get_target("curve", {"panel": panel}).lines
        assert marker.get_xdata()[0] == curve.best
        np.testing.assert_array_equal(line.get_data(), [series.index, series])
    matplotlib.pyplot.close("all")


def test_plot_refuses_a_table(data):
    with pytest.raises(ArgumentError, match="DataFrame"):
        plot_curve(best_subset(*data).table)


def test_a_mixture_fits_the_sizes_that_the_data_allow():
    x = np.random.default_rng(0).normal(size=13) + 20 * (np.arange(13) % 3)
    for fit, data in [
        (gaussian_mixture, x),
        (markov_mixture, ["ab", "b", "aa"]),
    ]:
        curve = fit(data, range(1, 300), random_seed=1)
        assert curve.table.equals(fit(data, range(1, 4), random_seed=1).table)
        assert "Sizes 4 to 299 are left out" in repr(curve)
        with pytest.raises(DataError, match=r"too few for 4 components.*up to 3"):
            fit(data, [4, 5])

import pickle
import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg, signal

from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.curves import best_subset, branch_and_bound, lags
from tests.benchmarks.peers import has_r_package
from tests.curves.known import leaps
from tests.shared_data import data_path

SUPPRESSORS = pd.DataFrame(
    {
        "x1": [6, -4, 6, -4, 4, -6, 4, -6],
        "x2": [6, 6, -4, -4, 4, 4, -6, -6],
        "x3": [-9, 1, 1, 11, -11, -1, -1, 9],
    }
)
SUPPRESSED = [5, 3, 3, 5, -5, -3, -3, -5]


def regression(seed, p, n=40):
    """Correlated predictors; every other problem has suppressors, which help only together."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) @ (np.eye(p) + rng.uniform(0, 1) * rng.normal(size=(p, p)))
    if seed % 2:
        X += 5 * rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
        slopes = np.linalg.svd(X)[2][-1] * 3
    else:
        slopes = rng.normal(size=p) * (rng.random(p) < 0.4) * rng.uniform(0, 1)
    return X, X @ slopes + rng.normal(size=n)


def least_squares(X, y, columns):
    design = np.column_stack([np.ones(len(y)), X[:, list(columns)]])
    solution = np.linalg.lstsq(design, y)[0]
    return np.sum((y - design @ solution) ** 2), solution


def test_ten_year_yield():
    rate = pd.read_csv(data_path("us10y_monthly_307.csv"))["Rate"]
    curve = best_subset(*lags(rate, 12))
    rss = [1688.59273, 38.21034, 33.74673, 31.93149, 31.41156, 31.21909, 30.71914, 30.33049]
    rss += [29.84226, 29.73589, 29.52495, 29.49328, 29.49146]
    np.testing.assert_allclose(curve.table["rss"], rss, atol=5e-6, rtol=0)
    assert curve.fits[curve.best].columns == ("lag1", "lag2", "lag3")
    assert list(curve.concavity.violations.index) == [5, 7, 9]
    assert curve.concavity.violations[5] == pytest.approx(2 * rss[5] - rss[4] - rss[6], abs=2e-5)


def test_a_simulated_autoregression():
    series = signal.lfilter([1], [1, -1.3, 0.7, -0.35], np.random.default_rng(0).normal(size=300))
    past = np.column_stack([np.roll(series, lag)[6:] for lag in range(1, 7)])
    rss = [
        min(least_squares(past, series[6:], c)[0] for c in combinations(range(6), size))
        for size in range(7)
    ]
    curve = best_subset(*lags(series, 6))
    np.testing.assert_allclose(curve.table["rss"], rss)
    assert curve.fits[curve.best].columns == ("lag1", "lag2", "lag3")
    assert list(curve.concavity.violations.index) == [*np.flatnonzero(np.diff(rss, 2) < 0) + 1]


@pytest.mark.parametrize("search", ["all", "bounded"])
def test_where_bisection_fails(search):
    curve = best_subset(SUPPRESSORS, SUPPRESSED, search=search)
    assert (curve.best, curve.proven) == (3, True)
    rss = np.array([136, 131.077, 114.667, 8])
    np.testing.assert_allclose(curve.table["rss"], rss[curve.table.index], atol=5e-4)
    assert not best_subset(SUPPRESSORS, SUPPRESSED).concavity.unimodal


@pytest.mark.parametrize("seed", range(18))
def test_equals_enumeration(seed):
    p = 1 + seed % 9
    X, y = regression(seed, p, n=p + 2 if seed % 5 == 0 else 40)
    curve = best_subset(X, y)
    for size, fit in curve.fits.items():
        columns = min(combinations(range(p), size), key=lambda c: least_squares(X, y, c)[0])
        rss, solution = least_squares(X, y, columns)
        assert fit.columns == columns == best_subset(X, y, [size]).fits[size].columns
        assert fit.rss == pytest.approx(rss, rel=1e-8)
        np.testing.assert_allclose([fit.intercept, *fit.coefficients], solution, atol=1e-8)


@pytest.mark.parametrize("seed", range(24))
def test_fixed_categorical_and_too_many_predictors_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    n, levels = (9, 40)[seed % 2], rng.choice([0, 0, 0, 2, 3, 4], 8)
    X = pd.DataFrame(
        {
            f"x{j}": rng.permutation(np.resize([*"abcd"][:m], n)) if m else rng.normal(size=n)
            for j, m in enumerate(levels)
        }
    )
    coded = {x: pd.get_dummies(X[[x]], drop_first=True, dtype=float).to_numpy() for x in X}
    y = rng.normal(size=n) + coded["x1"][:, 0] + coded["x4"][:, -1]
    always = ["x3"] * (seed % 3 > 0)
    least, fixed = {}, sum(coded[x].shape[1] for x in always)
    for subset in (c for size in range(9) for c in combinations(X, size) if set(always) <= set(c)):
        design = np.hstack([np.ones((n, 1)), *(coded[x] for x in subset)])
        size, (solution, _, rank, _) = design.shape[1] - 1 - fixed, np.linalg.lstsq(design, y)
        if rank == design.shape[1] and (size < 4 or n == 40):
            least[size] = min(least.get(size, np.inf), np.sum((y - design @ solution) ** 2))
    curve = best_subset(
        X, y, None if n == 40 else range(4), always=always, search=("all", "bounded")[seed % 4 > 1]
    )
    assert curve.table["rss"].to_dict() == pytest.approx(least)
    assert list(curve.table["k"]) == [size + fixed + 2 for size in sorted(least)]
    assert curve.best == min(least, key=lambda s: n * np.log(least[s]) + s * np.log(n))
    for fit in curve.fits.values():
        design = np.hstack([np.ones((n, 1)), *(coded[x] for x in fit.columns)])
        assert np.sum((y - design @ [fit.intercept, *fit.coefficients]) ** 2) == pytest.approx(
            fit.rss
        )


def test_fixed_predictors_are_as_if_projected_out():
    X, y = regression(2, 5)
    # Coordinates in what the intercept and the first column leave, given a mean of their own.
    basis = linalg.null_space(np.c_[np.ones(40), X[:, 0]].T) @ linalg.helmert(39)
    kept, projected = best_subset(X, y, always=0), best_subset(basis.T @ X[:, 1:], basis.T @ y)
    columns = ["rss", "nml"]
    pd.testing.assert_frame_equal(kept.table[columns], projected.table[columns])
    assert kept.table.loc[4, "cp"] == pytest.approx(6)
    assert best_subset(X, y, always=0, search="bounded").best == kept.best


def test_a_category_of_numbers_is_one_predictor():
    X = pd.DataFrame({"site": pd.Categorical([3, 1, 2] * 4, [3, 2, 1, 0])})
    curve = best_subset(X, np.arange(12) % 3 * 10 + np.arange(12) // 3, range(3))
    assert curve.fits[2].coefficients.to_dict() == pytest.approx({"site[2]": 20, "site[1]": 10})
    assert "sizes [1]" in curve.diagnostics["notes"][0]
    assert curve.to_model(2).coords["predictor"] == ("site[2]", "site[1]")


def test_a_pair_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 300))
    X[:, 7], X[:, 299] = X[:, 200] + 0.01 * X[:, 7], X[:, 0]
    y = X[:, 7] - X[:, 200] + 1e-5 * rng.normal(size=20)
    assert best_subset(X, y, range(3)).fits[2].columns == (7, 200)
    with pytest.raises(DataError, match="exact linear function"):
        best_subset(X, X[:, 5] + X[:, 9], range(3))


def test_equals_leaps():
    if not has_r_package("leaps"):
        pytest.skip("leaps is not installed")
    X, y = regression(1, 25, n=100)
    curve, peer = best_subset(X, y, range(1, 26)), leaps(X, y)
    assert [fit.columns for fit in curve.fits.values()] == peer["columns"]
    np.testing.assert_allclose(curve.table[["rss", "cp"]].T, [peer["rss"], peer["cp"]], rtol=1e-8)


def test_ill_conditioned_powers():
    t = np.linspace(0, 1, 60)
    X, y = t[:, None] ** np.arange(1, 10), np.sin(7 * t) + 1e-3 * np.cos(300 * t)
    for size, fit in best_subset(X, y).fits.items():
        rss = min(least_squares(X, y, c)[0] for c in combinations(range(9), size))
        assert fit.rss == pytest.approx(rss, rel=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_near_twins_and_a_near_perfect_fit(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 8))
    X[:, :4] = X[:, 4:] + 3e-7 * X[:, :4]
    y = X[:, rng.choice(8, 3, replace=False)].sum(axis=1) + 1e-9 * rng.normal(size=40)
    for size, fit in best_subset(X, y).fits.items():
        rss = min(least_squares(X, y, c)[0] for c in combinations(range(8), size))
        assert fit.rss == pytest.approx(rss, rel=1e-4, abs=0)


@pytest.mark.parametrize("n", [20, 2000])
def test_predictors_that_matter_equally(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 10))
    y = X.sum(axis=1) + rng.normal(size=n)
    for size, fit in best_subset(X, y).fits.items():
        subsets = combinations(range(10), size)
        assert fit.columns == min(subsets, key=lambda c: least_squares(X, y, c)[0])


def test_size_of_the_stacks_changes_nothing(monkeypatch):
    X, y = regression(3, 20)
    expected = best_subset(X, y).table
    monkeypatch.setattr(branch_and_bound, "STACK_NUMBERS", 1)
    pd.testing.assert_frame_equal(best_subset(X, y).table, expected)


def test_orthogonal_predictors_up_to_the_limit_enter_by_their_effects():
    effects = np.random.default_rng(0).permutation(1.3 ** np.arange(50))
    design = linalg.hadamard(64)
    curve = best_subset(design[:, 1:51], design[:, 1:51] @ effects + design[:, 51])
    for size, fit in curve.fits.items():
        assert set(fit.columns) == set(np.argsort(-effects)[:size])


def test_imports_nothing_heavy():
    script = (
        "import sys, pymc_mdl as mdl; mdl.curves.best_subset([1, 2, 4], [1, 3, 2]); "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "pymc", "scipy.sparse", "scipy.stats"} & set(loaded)


def test_criteria():
    row = best_subset(SUPPRESSORS, SUPPRESSED).table.loc[3]
    log_lik = -4 * (np.log(2 * np.pi) + 1)
    expected = [5, log_lik, -2 * log_lik + 10, -2 * log_lik + 5 * np.log(8), 4]
    np.testing.assert_allclose(row[["k", "log_lik", "aic", "bic", "cp"]], expected)


def test_nml_is_a_density_flat_in_the_logs_of_both_sums_of_squares():
    # Three points leave a plane: `along` the predictor, and `across` it.
    x, residual = np.array([-1, 0, 1]) / np.sqrt(2), np.array([1, -2, 1]) / np.sqrt(6)

    def density(along, across):
        return np.exp(-best_subset(x, 5 + along * x + across * residual).table.loc[1, "nml"])

    grid = np.linspace(1, np.exp(0.5), 5)
    values = [[density(along, across) for along in grid] for across in grid]
    quadrant = integrate.simpson(integrate.simpson(values, x=grid), x=grid)
    assert 4 * quadrant == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_bounded_search_misses_nothing(count):
    fitted = []
    for seed in range(count):
        X, y = regression(seed, 12)
        table = best_subset(X, y).table
        for criterion in ("bic", "aic", "cp", "nml"):
            curve = best_subset(X, y, criterion=criterion, search="bounded")
            assert curve.best == table[criterion].idxmin()
            assert sorted(curve.visited) == list(curve.table.index) == list(curve.fits)
            fitted.append(len(curve.visited))
    assert np.mean(fitted) < 0.7 * 13


def test_units_and_origin_change_no_choice():
    X, y = regression(2, 6)
    plain, moved = best_subset(X, y), best_subset((X + 1e4) * np.logspace(-9, 9, 6), 1e5 + 3 * y)
    assert [f.columns for f in plain.fits.values()] == [f.columns for f in moved.fits.values()]
    np.testing.assert_allclose(
        moved.table["nml"] - plain.table["nml"] - 39 * np.log(3), [np.nan] + [0] * 6, atol=1e-6
    )


def test_tables_of_other_types_give_the_same_curve():
    expected = best_subset(SUPPRESSORS, SUPPRESSED)
    for X in (SUPPRESSORS.astype("Int64"), SUPPRESSORS.astype(str), SUPPRESSORS.to_dict("list")):
        curve = pickle.loads(pickle.dumps(best_subset(X, np.array(SUPPRESSED)[:, None])))
        pd.testing.assert_frame_equal(curve.table, expected.table)
        assert curve.fits[3].columns == ("x1", "x2", "x3")


def test_lags():
    X, y = lags(pd.Series([1, 2, 4, 8, 16], index=list("abcde")), [3, 1])
    assert X.to_dict("list") == {"lag1": [4, 8], "lag3": [1, 2]}
    assert y.to_dict() == {"d": 8, "e": 16}
    with pytest.raises(DataError, match="too few"):
        lags([1, 2], 2)
    with pytest.raises(DataError, match="oldest first"):
        lags(pd.Series([1, 2, 3], pd.date_range("2000", periods=3)[::-1]), 1)
    for order in (0, -1, 1.5, True, [0, 1]):
        with pytest.raises(ArgumentError, match="order"):
            lags([1, 2, 3], order)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (SUPPRESSORS.assign(one=0.1), SUPPRESSED, "'one' of X is constant"),
        (SUPPRESSORS.assign(copy=SUPPRESSORS.x2), SUPPRESSED, r"'copy'.*duplicate.*\['x2'\]"),
        (SUPPRESSORS.eval("s = x1 - 2 * x3 + 1"), SUPPRESSED, r"'s'.*\['x1', 'x3'\]"),
        (SUPPRESSORS[["x1", "x1"]], SUPPRESSED, "duplicate columns named 'x1'"),
        (SUPPRESSORS.replace(11, np.nan), SUPPRESSED, "'x3'.*NaN.*position 3"),
        (np.ma.masked_equal(SUPPRESSORS.to_numpy(), 11), SUPPRESSED, "NaN"),
        (SUPPRESSORS.assign(dose=[*"1234567", "?"]), SUPPRESSED, "'dose'.*not real.*category"),
        (SUPPRESSORS.assign(dose=["0,5", "1,5"] * 4), SUPPRESSED, "'dose'.*not real numbers"),
        (SUPPRESSORS.assign(group=[*"abababa", None]), SUPPRESSED, "'group'.*position 7"),
        (SUPPRESSORS.assign(group=[*"abababa", " "]), SUPPRESSED, "'group'.*position 7"),
        (SUPPRESSORS.assign(group="a"), SUPPRESSED, "'group'.*constant"),
        (SUPPRESSORS.assign(name=[*"abcdefgh"]), SUPPRESSED, "'name'.*every row"),
        (SUPPRESSORS, [np.inf, *SUPPRESSED[1:]], "y has NaN or infinite"),
        (SUPPRESSORS, [1] * 8, "y is constant"),
        (SUPPRESSORS, SUPPRESSORS.x1 + 2, "exact linear function"),
        (SUPPRESSORS, SUPPRESSED[1:], "8 rows and y has 7"),
        (SUPPRESSORS, pd.Series(SUPPRESSED).rename({0: -1}), "'0' are missing"),
        (SUPPRESSORS[:4], SUPPRESSED[:4], "at least 5 rows"),
        (SUPPRESSORS[[]], SUPPRESSED, "empty"),
        ([[1, 2], [3]], [1, 2], "not a table"),
    ],
)
def test_bad_data(X, y, message):
    with pytest.raises(DataError, match=message):
        best_subset(X, y)


def test_limits():
    with pytest.raises(TooLargeError, match=r"51 predictors.*sizes= of at most \d"):
        best_subset(*regression(0, 51, n=100))
    for options in ({"sizes": [4]}, {"criterion": "fia"}, {"search": "golden"}, {"always": "x4"}):
        with pytest.raises(ArgumentError):
            best_subset(SUPPRESSORS, SUPPRESSED, **options)

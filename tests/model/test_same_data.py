import numpy as np
import pymc as pm
import pytest

from pymc_mdl.core.errors import DifferentDataError
from pymc_mdl.model.reading import read_model
from pymc_mdl.model.same_data import check_same_data

TABLE = np.random.default_rng(0).normal(size=(4, 3))
COUNTS = np.array([3, 7, 5])


def described(build):
    with pm.Model() as model:
        build()
    return read_model(model)


def normal(*parts):
    return lambda: [pm.Normal(f"y{i}", observed=part) for i, part in enumerate(parts)]


def binomial(y, n=10):
    return lambda: pm.Binomial("y", n, 0.5, observed=y)


def check(first, second):
    return check_same_data({"first": described(first), "second": described(second)})


@pytest.mark.parametrize(
    "parts",
    [
        [TABLE.ravel()],
        [TABLE.T],
        list(TABLE[::-1]),
        list(TABLE.T[[2, 0, 1]]),
        [TABLE[:, 2:], TABLE[:, :2]],
        [TABLE.ravel()[5:], TABLE.ravel()[:5]],
        [TABLE.astype("float32")],
        [np.insert(TABLE.ravel(), 4, np.nan)],
    ],
)
def test_reordered_split_or_stacked(parts):
    orders = check(normal(TABLE), normal(*parts))
    own = np.concatenate([part.ravel() for part in parts])
    np.testing.assert_allclose(TABLE.ravel()[orders["second"]], own[~np.isnan(own)], rtol=1e-6)


def test_any_two_splits_of_repetitive_data_line_up():
    rng = np.random.default_rng(0)
    for _ in range(25):
        y = rng.integers(2, size=14).astype(float)
        splits = [np.split(y, np.sort(rng.choice(np.arange(1, 14), 3, False))) for _ in range(2)]
        splits = [[parts[i] for i in rng.permutation(4)] for parts in splits]
        orders = check(normal(*splits[0]), normal(*splits[1]))
        first, second = map(np.concatenate, splits)
        np.testing.assert_array_equal(first[orders["second"]], second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (binomial([3, 7]), binomial(np.array([3, np.nan, 7]))),
        (binomial(COUNTS), lambda: pm.Poisson("y", 5, observed=COUNTS)),
        (binomial(COUNTS), lambda: pm.BetaBinomial("y", n=10, alpha=1, beta=1, observed=COUNTS)),
        (binomial([0, 1], 1), lambda: pm.Bernoulli("y", 0.5, observed=[False, True])),
        (
            binomial(COUNTS),
            lambda: pm.Multinomial("y", 10, [0.5, 0.5], observed=np.c_[COUNTS, 10 - COUNTS]),
        ),
        (
            normal(TABLE),
            lambda: pm.MvNormal("y", np.zeros(3), np.eye(3), observed=TABLE),
        ),
    ],
)
def test_same_data_under_another_distribution(first, second):
    orders = check(first, second)
    np.testing.assert_array_equal(orders["first"], orders["second"])


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (normal(TABLE), normal(TABLE + 1e-4), "values differ"),
        (normal(TABLE), normal(TABLE[1:]), "12 observations and the other 9"),
        (normal(TABLE), normal(TABLE[[1, 0, 2, 3]]), "shuffled"),
        (binomial(COUNTS), normal(COUNTS), "mass and the other a density"),
        (binomial(COUNTS), binomial(COUNTS, 12), "different numbers of trials"),
        (binomial([2], 3), lambda: pm.Bernoulli("y", 0.5, observed=[1, 0, 1]), "by a constant"),
        (
            normal(np.array([0.0, 1.5])),
            lambda: pm.Censored("y", pm.Normal.dist(), 0, None, observed=[0.0, 1.5]),
            "mass and the other a density",
        ),
    ],
)
def test_different_data(first, second, cause):
    with pytest.raises(DifferentDataError, match=f"'first' and 'second'.*{cause}"):
        check(first, second)


def test_a_model_that_leaves_the_trials_open_hides_no_difference():
    builds = {
        "poisson": lambda: pm.Poisson("y", 5, observed=COUNTS),
        "ten": binomial(COUNTS),
        "twelve": binomial(COUNTS, 12),
    }
    with pytest.raises(DifferentDataError, match="'ten' and 'twelve'"):
        check_same_data({name: described(build) for name, build in builds.items()})


def test_a_potential_is_let_through():
    assert set(check(normal(TABLE), lambda: pm.Potential("fit", pm.Normal("x") ** 2))) == {"first"}

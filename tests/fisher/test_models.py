"""Models as people write them, against NumPy or against their careful forms."""

import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.transform.optimization import freeze_dims_and_data
from scipy import special, stats

from pymc_mdl.fisher import fisher_information
from tests.fisher.known import assert_same_information, information, jacobian

RNG = np.random.default_rng(0)
X = np.array([-1.0, 0.5, 2, 3])
CHOICES, REWARDS = RNG.integers(2, size=(2, 30, 3))


def categorical_information(probabilities, values):
    """`probabilities` has the categories on its last axis."""
    slopes = jacobian(probabilities, values).reshape(-1, len(values))
    return (slopes.T / probabilities(*values).ravel()) @ slopes


def logit_information(logit, values):
    slopes, p = jacobian(logit, values), special.expit(logit(*values))
    return (slopes.T * p * (1 - p)) @ slopes


def bernoulli(p_of, point):
    def make(name, observed, **free):
        p = p_of(**free)
        pm.Bernoulli(name, p, observed=np.zeros(p.type.shape))

    return information(make, point)


def test_q_learning_with_several_participants():
    people = np.arange(3)

    def step(choice, reward, values, rate, beta):
        chosen = values[people, choice]
        learned = pt.set_subtensor(chosen, chosen + rate * (reward - chosen))
        return learned, pt.special.softmax(beta * values, axis=-1)

    with pm.Model() as model:
        rate, beta = pm.Beta("rate", 1, 1, shape=3), pm.HalfNormal("beta", 5)
        _, p = pytensor.scan(
            step,
            sequences=[pm.Data("choices", CHOICES), pt.constant(REWARDS)],
            outputs_info=[pt.full((3, 2), 0.5, dtype="float64"), None],
            non_sequences=[rate, beta],
            return_updates=False,
        )
        pm.Categorical("y", p, observed=CHOICES)

    def probabilities(*theta):
        values, history = np.full((3, 2), 0.5), []
        for choice, reward in zip(CHOICES, REWARDS, strict=True):
            history.append(special.softmax(theta[3] * values, axis=-1))
            values[people, choice] += np.array(theta[:3]) * (reward - values[people, choice])
        return np.array(history)

    found = fisher_information(model, {"rate": [0.1, 0.4, 0.8], "beta": 3})
    assert_same_information(
        found.values, categorical_information(probabilities, [0.1, 0.4, 0.8, 3])
    )


def regression(x=X, observed=X, **keywords):
    with pm.Model(coords={"row": range(len(x))}) as model:
        a, b = pm.Normal("a", **keywords), pm.Normal("b")
        mean = a + b * pm.Data("x", x, dims="row")
        pm.Normal("y", mean, pm.HalfNormal("sigma", **keywords), observed=observed, dims="row")
    return model


def with_dims():
    with pm.Model(coords={"row": range(4)}) as model:
        mean = pmd.Normal("a") + pmd.Normal("b") * pmd.Data("x", X, dims=("row",))
        observed = pmd.as_xtensor(X, dims=("row",))
        pmd.Normal("y", mean, pmd.HalfNormal("sigma"), observed=observed, dims=("row",))
    return model


def with_new_data():
    with pm.Model() as model:
        x, y = pm.Data("x", [1.0, 2]), pm.Data("data", [1.0, 2])
        mean = pm.Normal("a") + pm.Normal("b") * x
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)
        pm.set_data({"x": X, "data": X})
    return model


def frozen():
    from pymc.model.transform.optimization import freeze_model

    return freeze_model(regression())


REGRESSIONS = {
    "plain": regression,
    "initval": lambda: regression(initval=0.5),
    "missing": lambda: regression(np.append(X, 7), np.append(X, np.nan)),
    "dims": with_dims,
    "new data": with_new_data,
    "frozen data": lambda: freeze_dims_and_data(regression()),
    "frozen": frozen,
}
REGRESSION_INFORMATION = np.array([[4, X.sum(), 0], [X.sum(), X @ X, 0], [0, 0, 8]]) / 0.25


@pytest.mark.parametrize("name", REGRESSIONS)
def test_one_regression_written_many_ways(name):
    found = fisher_information(REGRESSIONS[name](), {"a": 1, "b": 2, "sigma": 0.5})
    order = ["a", "b", "sigma"]
    assert_same_information(found.loc[order, order].values, REGRESSION_INFORMATION)


def test_bambi():
    bambi = pytest.importorskip("bambi")
    model = bambi.Model("y ~ x", pd.DataFrame({"x": X, "y": X**2}), center_predictors=False)
    model.build()

    found = fisher_information(model, {"Intercept": 1, "x": 2, "sigma": 0.5})

    order = ["Intercept", "x", "sigma"]
    assert_same_information(found.loc[order, order].values, REGRESSION_INFORMATION)


def test_the_fallback_with_dims_and_with_missing_data():
    def plain(name, mu, observed):
        pm.Censored(name, pm.Normal.dist(mu * X, 1), lower=0, upper=None, observed=observed)

    with pm.Model(coords={"row": range(4)}) as model:
        base = pmd.Normal.dist(pmd.Normal("mu") * pmd.as_xtensor(X, dims=("row",)), 1)
        observed = pmd.as_xtensor(abs(X), dims=("row",))
        pmd.Censored("y", base, lower=0, upper=None, observed=observed)
    whole = information(plain, {"mu": 0.3}, abs(X))
    assert_same_information(fisher_information(model, {"mu": 0.3}).values, whole)

    point = {"mu": 0.3, "sigma": 1, "nu": 2}
    missing = information(pm.ExGaussian, point, np.array([1, np.nan, 2]))
    assert_same_information(missing, 2 * information(pm.ExGaussian, point))


def test_dims_in_another_order():
    shapes = np.arange(1.0, 9).reshape(2, 4)
    with pm.Model(coords={"row": range(4), "column": range(2)}) as model:
        alpha = pmd.HalfNormal("a") * pmd.as_xtensor(shapes, dims=("column", "row"))
        observed = pmd.as_xtensor(shapes.T, dims=("row", "column"))
        pmd.Weibull("y", alpha, 2, observed=observed, dims=("row", "column"))

    expected = 8 * ((1 - np.euler_gamma) ** 2 + np.pi**2 / 6) / 0.5**2
    assert fisher_information(model, {"a": 0.5}).item() == pytest.approx(expected)


def test_zero_sum_effects():
    with pm.Model() as model:
        pm.Normal("y", pm.ZeroSumNormal("effect", shape=3)[[0, 1, 2, 2]], 1, observed=X)
    found = fisher_information(model, {"effect": [1, -3, 2]})
    np.testing.assert_allclose(found, [[3, 2], [2, 3]])


@pytest.mark.parametrize(
    ("family", "cdf"), [(pm.OrderedLogistic, special.expit), (pm.OrderedProbit, special.ndtr)]
)
def test_ordinal_families(family, cdf):
    with pm.Model() as model:
        cuts = pm.Normal("cuts", shape=2, transform=pm.distributions.transforms.ordered)
        family("y", eta=pm.Normal("slope") * X, cutpoints=cuts, observed=[0, 1, 2, 2])

    def probabilities(low, high, slope):
        return np.diff(cdf(np.array([-np.inf, low, high, np.inf]) - slope * X[:, None]))

    found = fisher_information(model, {"cuts": [-0.5, 1], "slope": 0.7})
    assert_same_information(found.values, categorical_information(probabilities, [-0.5, 1, 0.7]))


def test_prospect_utility_with_a_switch():
    x = np.array([-5.0, -1, 0, 2, 8])

    def p(a, loss):
        return pt.sigmoid(pt.switch(x >= 0, x**a, -loss * (-x) ** a))

    def logit(a, loss):
        return np.sign(x) * np.where(x < 0, loss, 1) * abs(x) ** a

    assert_same_information(bernoulli(p, {"a": 0.7, "loss": 2}), logit_information(logit, [0.7, 2]))


def test_prelec_weighting_at_zero_and_one():
    chances = np.array([0, 0.1, 0.5, 0.9, 1])

    def p(gamma, delta):
        return pt.sigmoid(3 * pt.exp(-delta * (-pt.log(chances)) ** gamma))

    def logit(gamma, delta):
        return 3 * np.exp(-delta * (-np.log(chances[1:-1])) ** gamma)

    found = bernoulli(p, {"gamma": 0.6, "delta": 1.2})
    assert_same_information(found, logit_information(logit, [0.6, 1.2]))


@pytest.mark.parametrize("phi", [lambda z: 0.5 + 0.5 * pt.erf(z / np.sqrt(2)), pm.math.invprobit])
def test_a_probit_far_in_the_tails(phi):
    x = np.array([-60.0, -12, -8.2, -1, 0.5, 8.2, 12, 60])
    logs = 2 * stats.norm.logpdf(x) - stats.norm.logcdf(x) - stats.norm.logsf(x)
    assert bernoulli(lambda b: phi(b * x), {"b": 1}).item() == pytest.approx(x**2 @ np.exp(logs))


def test_clipped_probabilities():
    found = bernoulli(lambda b: pt.clip(b * X, 0, 1), {"b": 0.4})
    assert found.item() == pytest.approx(0.5**2 / 0.16 + 2**2 / 0.16)


def test_a_distance_of_zero():
    squares = np.array([[0.0, 0], [1, 4], [2, 0.5]])

    def p(c, w):
        return pt.sigmoid(pt.exp(-c * pt.sqrt(w * squares[:, 0] + (1 - w) * squares[:, 1])))

    def logit(c, w):
        return np.exp(-c * np.sqrt(squares[1:] @ [w, 1 - w]))

    found = bernoulli(p, {"c": 0.8, "w": 0.3})
    assert_same_information(found, logit_information(logit, [0.8, 0.3]))

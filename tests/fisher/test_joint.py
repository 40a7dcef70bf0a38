"""Observations that are vectors or series."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.fisher import fisher_information
from tests.fisher.known import assert_same_information, information, jacobian

X = np.array([[1.0, 0.5, -1], [0, 2, 1]])
SERIES = np.random.default_rng(0).normal(size=(2, 9))


def normal_information(moments, values):
    """Of a Normal vector, by the formula of Slepian and Bangs."""
    d_mean, d_covariance = (jacobian(lambda *t, i=i: moments(*t)[i], values) for i in range(2))
    precision = np.linalg.inv(moments(*values)[1])
    spread = np.einsum("ab,bci,cd,daj->ij", precision, d_covariance, precision, d_covariance)
    return d_mean.T @ precision @ d_mean + spread / 2


def covariance(a, b):
    return a * np.eye(3) + b * (X.T @ X)


@pytest.mark.parametrize("form", ["cov", "chol", "tau"])
def test_mv_normal(form):
    def make(name, a, b, c, observed):
        matrix = covariance(a, b)
        given = {"cov": matrix, "chol": pt.linalg.cholesky(matrix), "tau": pt.linalg.inv(matrix)}
        pm.MvNormal(name, c * X + a, **{form: given[form]}, observed=observed)

    expected = sum(
        normal_information(lambda a, b, c, x=x: (c * x + a, covariance(a, b)), [0.7, 0.3, 2])
        for x in X
    )
    assert_same_information(information(make, {"a": 0.7, "b": 0.3, "c": 2}, X), expected)


def test_lkj_covariance():
    with pm.Model() as model:
        chol, *_ = pm.LKJCholeskyCov("c", n=2, eta=2, sd_dist=pm.HalfNormal.dist(1))
        pm.MvNormal("y", np.zeros(2), chol=chol, observed=np.ones((5, 2)))

    def moments(a, b, c):
        lower = np.array([[a, 0], [b, c]])
        return np.zeros(2), lower @ lower.T

    found = fisher_information(model, {"c": [1.2, -0.4, 0.8]}).values
    assert_same_information(found, 5 * normal_information(moments, [1.2, -0.4, 0.8]))


def test_mv_student_t():
    def make(name, nu, a, b, observed):
        scale = a * np.eye(2) + b * np.array([[1, 0.8], [0.8, 2]])
        pm.MvStudentT(name, nu, mu=a * X[0, :2], scale=scale, observed=observed)

    # Polar coordinates, with the trapezoid rule in the angle and in the log of the radius.
    radius, angle = np.exp(np.arange(-12, 8, 0.1))[:, None], np.arange(200) * np.pi / 100
    grid = (radius[..., None] * np.column_stack([np.cos(angle), np.sin(angle)])).reshape(-1, 2)
    areas = np.repeat(radius**2 * 0.1 * np.pi / 100, 200)

    def logp(nu, a, b):
        scale = a * np.eye(2) + b * np.array([[1, 0.8], [0.8, 2]])
        return stats.multivariate_t(a * X[0, :2], scale, df=nu).logpdf(grid)

    scores = jacobian(logp, [5, 0.7, 0.3])
    expected = (areas * np.exp(logp(5, 0.7, 0.3)) * scores.T) @ scores
    assert_same_information(information(make, {"nu": 5, "a": 0.7, "b": 0.3}, [0, 1]), expected)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_dirichlet(scale):
    a = scale * np.array([0.5, 2, 3])
    expected = np.diag(special.polygamma(1, a)) - special.polygamma(1, a.sum())
    found = information(pm.Dirichlet, {"a": a}, np.full((4, 3), 1 / 3))
    assert_same_information(found, 4 * expected, 1e-9)


def test_gaussian_random_walk():
    def make(name, mu, sigma, observed):
        start = pm.Normal.dist(2 * mu, 3)
        pm.GaussianRandomWalk(name, mu, sigma, init_dist=start, observed=observed)

    time = np.arange(9)
    expected = normal_information(
        lambda mu, sigma: (mu * (2 + time), 9 + sigma**2 * np.minimum.outer(time, time)), [0.3, 2]
    )
    point = {"mu": 0.3, "sigma": 2}
    assert_same_information(information(make, point, SERIES[0]), expected)
    assert_same_information(information(make, point, SERIES), 2 * expected)


def test_multivariate_random_walk():
    def make(name, a, b, observed):
        start = pm.MvNormal.dist(np.zeros(3), np.eye(3))
        pm.MvGaussianRandomWalk(
            name, a * X[0], cov=covariance(a, b), init_dist=start, observed=observed
        )

    expected = normal_information(lambda a, b: (a * X[0], covariance(a, b)), [0.7, 0.3])
    assert_same_information(information(make, {"a": 0.7, "b": 0.3}, np.ones((5, 3))), 4 * expected)


@pytest.mark.parametrize("series", [SERIES[0], SERIES], ids=["one", "two"])
def test_autoregression_equals_a_regression_on_the_lags(series):
    def joint(name, rho, sigma, observed):
        start = pm.Normal.dist(0, sigma)
        pm.AR(name, rho, sigma=sigma, constant=True, init_dist=start, observed=observed)

    def lagged(name, rho, sigma, observed):
        pm.Normal("start", 0, sigma, observed=observed[..., :2])
        mean = rho[0] + rho[1] * observed[..., 1:-1] + rho[2] * observed[..., :-2]
        pm.Normal(name, mean, sigma, observed=observed[..., 2:])

    point = {"rho": [0.1, 0.5, -0.2], "sigma": 2}
    assert_same_information(information(joint, point, series), information(lagged, point, series))


def test_missing_vectors():
    def make(name, mu, observed):
        pm.MvNormal(name, mu, np.eye(2), observed=np.array(observed))

    whole = information(make, {"mu": [0, 0]}, [[1, 2], [np.nan, np.nan], [0, 1]])
    np.testing.assert_allclose(whole, 2 * np.eye(2))
    with pytest.raises(UnsupportedModelError, match="missing"):
        information(make, {"mu": [0, 0]}, [[1, 2], [np.nan, 3]])

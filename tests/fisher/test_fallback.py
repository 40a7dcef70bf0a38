"""The generic method, against densities written with SciPy."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats

from pymc_mdl.core.errors import NotRegularError, NumericalError, UnsupportedModelError
from pymc_mdl.fisher import fisher_information, information_factor
from pymc_mdl.fisher.fallback import factor_from_score
from tests.fisher.families import CASES, INF, LINE, censored, custom, mixed, shifted
from tests.fisher.known import (
    assert_same_information,
    batch_information,
    expected_outer_score,
    information,
    model_of,
)


@pytest.mark.parametrize("name", CASES)
def test_against_scipy(name):
    distribution, point, logp, support = CASES[name]
    expected = expected_outer_score(logp, [*point.values()], **support)
    assert_same_information(information(distribution, point, [1, 1, 1]), 3 * expected, 1e-5)


def spread_around(point, width, count=300):
    """Points over `width` units of the log, or of the logit for a probability."""
    logs = np.random.default_rng(2).uniform(-width, width, (count, len(point)))
    rates = [name in ("p", "psi", "w") for name in point]
    return np.where(rates, 1 / (1 + np.exp(-logs)), np.exp(logs) * [*point.values()])


COMPOSED = [name for name in CASES if name.startswith(("Zero", "Hurdle")) or "Normal" in name[1:]]
COMPOSED.remove("SkewNormal")


@pytest.mark.parametrize("name", COMPOSED)
def test_composed_closed_forms_against_the_fallback(name):
    distribution, point, *_ = CASES[name]
    model, points = model_of(distribution, point), spread_around(point, 1.7)

    assert_same_information(
        batch_information(model, points, information_factor),
        batch_information(model, points, factor_from_score),
        tolerance=1e-5,
    )


def test_a_shift_by_addition_equals_the_walds_own():
    point = {"shift": 0.2, "mu": 0.8, "lam": 2}
    own = information(pm.Wald, {"alpha": 0.2, "mu": 0.8, "lam": 2})
    assert_same_information(information(shifted(pm.Wald), point), own, 1e-12)


@pytest.mark.parametrize("name", ["ExGaussian", "SkewNormal"])
def test_no_scale_is_special(name):
    distribution, point, *_ = CASES[name]
    scales = np.logspace(-17, 17, 35)[:, None]
    units = np.where([key != "alpha" for key in point], scales, 1.0)
    points = units * [*point.values()]
    points[:, 0] = 1.0

    found = batch_information(model_of(distribution, point), points, information_factor)

    assert_same_information(found * units[:, None] * units[..., None], found[[17] * 35])


def test_information_that_gathers_at_a_sharp_edge():
    """The edge holds next to no mass, but information of ∫ φ² / Φ over its width."""
    edge = integrate.quad(
        lambda z: np.exp(2 * stats.norm.logpdf(z) - stats.norm.logcdf(z)), -20, 20
    )[0]
    widths, ones = np.logspace(-17, -7, 11), np.ones(11)
    for name, rest, height in (
        ("ExGaussian", (widths, ones), 1),
        ("SkewNormal", (ones, 1 / widths), np.sqrt(2 / np.pi)),
    ):
        points = np.column_stack([ones, *rest])
        found = batch_information(model_of(*CASES[name][:2]), points, information_factor)
        np.testing.assert_allclose(found[:, 0, 0], height * edge / widths, rtol=1e-5)


def test_a_narrow_component_is_found_at_any_width():
    """Well apart, the components give w / σ² on the narrow one's mean."""
    point = {"w": 0.3, "mu": 1.0, "sigma": 1.0}
    model = model_of(
        mixed(lambda mu, sigma: [pm.Normal.dist(mu, sigma), pm.Cauchy.dist(0, 1)]), point
    )
    sigma = np.logspace(-17, -9, 9)
    points = np.column_stack([np.full(9, 0.3), np.ones(9), sigma])

    found = batch_information(model, points, information_factor)

    expected = np.column_stack([np.full(9, 1 / 0.21), 0.3 / sigma**2, 0.6 / sigma**2])
    assert_same_information(found, expected[..., None] * np.eye(3), 1e-5)


def test_the_fallback_is_right_or_nan_over_extreme_ranges():
    point = {"alpha": 1.0, "beta": 1.0}
    for distribution in (pm.Gamma, pm.Beta, pm.Weibull):
        model, points = model_of(distribution, point), spread_around(point, 30, 1000)
        found = batch_information(model, points, factor_from_score)
        kept = np.isfinite(found).all((1, 2))

        assert 100 < kept.sum() < 1000
        expected = batch_information(model, points[kept], information_factor)
        assert_same_information(found[kept], expected, 1e-3)


def test_each_observation_has_its_own_parameters():
    x, upper = np.array([[0.5, 1, 2], [3, 0.5, -1]]), np.array([1.0, 2, np.inf])

    def regression(name, slope, sigma, observed):
        pm.Censored(name, pm.Logistic.dist(slope * x, sigma), None, upper, observed=observed)

    expected = sum(
        expected_outer_score(
            lambda y, slope, s, i=i, j=j: censored(
                y, stats.logistic(slope * x[i, j], s), -9, upper[j]
            ),
            [0.4, 0.7],
            over=(-INF, upper[j]) if j < 2 else LINE["over"],
            summed=[upper[j]] if j < 2 else [],
        )
        for i, j in np.ndindex(x.shape)
    )
    found = information(regression, {"slope": 0.4, "sigma": 0.7}, np.zeros((2, 3)))
    assert_same_information(found, expected)


def test_a_mixture_whose_components_have_a_dim():
    with pm.Model(coords={"kind": ["low", "high"]}) as model:
        weights = pm.Dirichlet("w", np.ones(2), dims="kind")
        means = pm.Data("means", [0.0, 20.0], dims="kind")
        pm.NormalMixture("y", weights, means, pm.HalfNormal("sigma"), observed=[1, 2])
    found = fisher_information(model, {"w": [0.2, 0.8], "sigma": 0.5})
    assert_same_information(found.values, np.diag([2 / 0.16, 16]))


def test_a_mixture_whose_components_are_all_data():
    def make(name, sigma, observed, shape=(None,)):
        weights, means = pm.Data("w", [0.2, 0.8], shape=shape), pm.Data("means", [0.0, 20.0])
        pm.NormalMixture(name, weights, means, sigma, observed=observed)

    with pytest.raises(UnsupportedModelError, match="shape="):
        information(make, {"sigma": 0.5})
    assert information(partial(make, shape=(2,)), {"sigma": 0.5}).item() == pytest.approx(8)


IRREGULAR = {
    "Uniform": lambda t: pm.Uniform("y", 0, t, observed=0.1),
    "sliding Uniform": lambda t: pm.Uniform("y", t - 1, t + 1, observed=0.1),
    "Pareto": lambda t: pm.Pareto("y", 3, t, observed=1),
    "Triangular": lambda t: pm.Triangular("y", lower=-1, c=0, upper=t, observed=0.1),
    "shifted Exponential": lambda t: shifted(pm.Exponential)("y", 1, shift=t, lam=2.0),
    "shifted Gamma": lambda t: shifted(pm.Gamma)("y", 1, shift=t, alpha=2.0, beta=1.0),
    "scaled Uniform": lambda t: custom(dist=lambda t, size: t * pm.Uniform.dist(size=size))(
        "y", 0.1, t=t
    ),
    "by logp": lambda t: custom(logp=lambda y, t: pt.switch(y > t, t - y, -INF))("y", 1, t=t),
    "point mass": lambda t: pm.DiracDelta("y", t, observed=0.5),
    "truncation": lambda t: pm.TruncatedNormal("y", 0, 1, lower=t, observed=1),
    "truncated counts": lambda t: pm.Truncated("y", pm.Poisson.dist(3), upper=9 * t, observed=1),
    "censoring": lambda t: pm.Censored("y", pm.Normal.dist(), None, t, observed=0),
    "contaminant": lambda t: pm.Mixture(
        "y", [0.9, 0.1], [pm.Normal.dist(), pm.Uniform.dist(-t, t)], observed=0
    ),
}
UNSUPPORTED = {
    "linked": lambda t: custom(logp=lambda y, t: -((y - t * pt.roll(y, 1)) ** 2))("y", [1, 2], t=t),
    "summed": lambda t: custom(logp=lambda y, t: -((y - t) ** 2).sum())("y", [1, 2], t=t),
    "centred": lambda t: custom(logp=lambda y, t: -t * (y - y.mean()) ** 2)("y", [1, 2], t=t),
    "no logp": lambda t: custom(random=lambda t, rng, size: rng.normal(t, size=size))("y", 1, t=t),
    "matrix": lambda t: pm.MatrixNormal(
        "y", t * np.eye(2), np.eye(2), colcov=np.eye(2), observed=np.eye(2)
    ),
    "GARCH": lambda t: pm.GARCH11("y", t, 0.1, 0.1, 1.0, observed=[1.0, 2, 3]),
}


def with_one_parameter(likelihood):
    return information(lambda name, t, observed: likelihood(t), {"t": 0.5})


@pytest.mark.parametrize("name", IRREGULAR)
def test_a_moving_support_is_refused(name):
    with pytest.raises(NotRegularError, match="support of 'y' depends on a free parameter"):
        with_one_parameter(IRREGULAR[name])


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_other_joint_likelihoods_are_refused(name):
    with pytest.raises(UnsupportedModelError, match="'y'"):
        with_one_parameter(UNSUPPORTED[name])


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda t: custom(logp=lambda y, t: -((y - t) ** 2))("y", 1, t=t),
        lambda t: shifted(pm.Gamma)("y", 1, shift=t, alpha=3 * t, beta=1.0),
        lambda t: shifted(pm.Gamma)("y", 1, shift=t, alpha=4 * t, beta=1.0),
        lambda t: custom(
            dist=lambda t, size: pt.exp(pm.Uniform.dist(0, t, size=size)),
            logp=(lambda y, t: pt.switch((y > 1) & (pt.log(y) < t), -pt.log(t * y), -INF)),
        )("y", 1.1, t=t),
    ],
    ids=["not normalised", "infinite", "barely infinite", "hidden moving edge"],
)
def test_a_failed_check_gives_no_number(likelihood):
    with pytest.raises(NumericalError, match="infinite or cannot be computed"):
        with_one_parameter(likelihood)


def test_a_likelihood_without_free_parameters_adds_nothing():
    def both(name, t, observed):
        pm.Uniform("fixed", 0, 2, observed=observed)
        pm.Normal(name, t, 2, observed=observed)

    assert information(both, {"t": 0.5}).item() == pytest.approx(0.25)

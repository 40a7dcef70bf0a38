"""Bridge sampling from exact draws of densities whose integral is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from pymc_mdl.core.errors import NumericalError
from pymc_mdl.numerics.bridge.sampling import Target, bridge

SMOOTH = np.zeros(2, bool)
KNOWN = {
    "skewed": (
        Target(lambda u: (3 * u - np.exp(u)).sum(1), SMOOTH),
        lambda rng, shape: np.log(rng.gamma(3, size=shape)),
        2 * special.gammaln(3),
    ),
    "heavy tails": (
        Target(lambda u: -2 * np.log1p(u**2 / 3).sum(1), SMOOTH),
        lambda rng, shape: rng.standard_t(3, shape),
        2 * np.log(np.pi * 3**0.5 / 2),
    ),
    "integers": (
        Target(lambda u: (u * np.log(4) - special.gammaln(u + 1)).sum(1), ~SMOOTH),
        lambda rng, shape: rng.poisson(4, shape).astype(float),
        8,
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_the_error_covers_the_truth(name):
    (target, draw, truth), rng = KNOWN[name], np.random.default_rng(0)
    results = [bridge(target, draw(rng, (2, 600, 2)), 0.01, rng) for _ in range(12)]
    assert all(r.converged and not r.heavy_tailed and r.se <= 0.01 for r in results)
    z = np.array([(r.log_integral - truth) / r.se for r in results])
    # The central 99.8% of a root mean square of 12 standard normals is 0.43 to 1.66.
    assert 0.2 < np.sqrt(np.mean(z**2)) < 1.66


def test_a_normal_with_its_score_is_exact():
    covariance, rng = np.array([[4.0, 1.9], [1.9, 1.0]]), np.random.default_rng(0)
    normal = stats.multivariate_normal(cov=covariance)
    target = Target(
        lambda u: normal.logpdf(u) + 7, SMOOTH, lambda u: -u @ np.linalg.inv(covariance)
    )
    result = bridge(target, normal.rvs((2, 600), rng), 0.01, rng)
    assert result.log_integral == pytest.approx(7, abs=1e-5)


def test_draws_outside_the_support_are_refused():
    target, rng = Target(lambda u: np.full(len(u), -np.inf), SMOOTH), np.random.default_rng(0)
    with pytest.raises(NumericalError, match="Too few draws"):
        bridge(target, rng.normal(size=(2, 100, 2)), 0.01, rng)


@pytest.mark.slow
@pytest.mark.parametrize("costly", [False, True])
@pytest.mark.parametrize("name", KNOWN)
def test_the_error_covers_on_chains_that_stick(name, costly):
    (target, draw, truth), rng = KNOWN[name], np.random.default_rng(0)
    covered = []
    for _ in range(60):
        last_move = np.maximum.accumulate((rng.random((4, 500)) < 0.35) * np.arange(500), axis=1)
        draws = np.take_along_axis(draw(rng, (4, 500, 2)), last_move[..., None], axis=1)
        result = bridge(replace(target, costly=costly), draws, 0.01, rng)
        covered.append(abs(result.log_integral - truth) < 2 * result.se)
    # At a true rate of 95%, fewer than 52 of 60 are covered in 0.3% of such tests.
    assert sum(covered) >= 52

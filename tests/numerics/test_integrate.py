"""Integrals over the cube against closed forms, and the coverage of their standard errors."""

import numpy as np
import pytest
from scipy import special

from pymc_mdl.numerics.integrate.integration import integrate
from pymc_mdl.numerics.integrate.proposal import Proposal

KNOWN = {
    "peak": (2, lambda v: (v**20 * (1 - v) ** 30).prod(0), special.beta(21, 31) ** 2),
    "singular edge": (2, lambda v: (v**-0.3).prod(0), 0.7**-2),
    "wall": (3, lambda v: 1.0 * (v.sum(0) < 1), 1 / 6),
    "signed": (2, lambda v: 6 * v[0] * v[1] - 1, 0.5),
}


def run(size, function, seed=0, tol=0.01):
    def weigh(proposal, v, seed):
        values = function(v)
        with np.errstate(divide="ignore"):
            return np.log(abs(values)), np.sign(values)

    seed = np.random.SeedSequence(seed)
    return integrate(weigh, Proposal(size), seed, tol=tol, least=1024, most=2**17, chunk=4096)


@pytest.mark.parametrize("name", KNOWN)
def test_the_error_covers_the_truth(name):
    size, function, truth = KNOWN[name]
    results = [run(size, function, seed) for seed in range(40)]
    assert all(result.meets(0.01) for result in results)
    z = np.array([(result.value - np.log(truth)) / result.se for result in results])
    # At the nominal rate, more than 6 of 40 lie beyond two errors once in 500 runs.
    assert (abs(z) > 2).sum() <= 6 and abs(z).max() < 4.5
    assert z.std() > 0.2


def test_a_narrow_peak_teaches_a_proposal():
    result = run(5, lambda v: (v**60 * (1 - v) ** 20).prod(0))
    assert result.meets(0.01)
    assert result.value == pytest.approx(5 * special.betaln(61, 21), abs=4 * result.se)


def test_zero_and_divergent_integrals_never_meet_a_tolerance():
    assert run(1, lambda v: 0 * v[0]).value == -np.inf
    assert not run(1, lambda v: v[0] ** -1.5).meets(0.01)


def test_failed_points_are_counted():
    result = run(1, lambda v: np.where(v[0] < 0.25, np.nan, 1))
    assert result.failed == result.points / 4
    assert result.value == pytest.approx(np.log(0.75))

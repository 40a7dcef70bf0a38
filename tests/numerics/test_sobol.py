import numpy as np
import pytest

from pymc_mdl.numerics import sobol


def test_stretches_join_up():
    whole, parts = (sobol.SobolSequence(5, np.random.default_rng(0)) for _ in range(2))
    assert np.array_equal(np.hstack([parts.following(64) for _ in range(8)]), whole.following(512))


@pytest.mark.parametrize("seed", range(3))
def test_scrambled_points_stay_stratified(seed):
    u = sobol.sobol(20, 1024, np.random.default_rng(seed))
    assert (np.sort((u * 1024).astype(int)) == np.arange(1024)).all()
    assert (np.histogram2d(u[0], u[1], 32, [(0, 1)] * 2)[0] == 1).all()
    assert np.ptp(u * 1024 % 1, axis=1).min() > 0.4


@pytest.mark.parametrize("stride", [2, 4, 8])
def test_evenly_spaced_points_are_spread_too(stride):
    u = sobol.sobol(6, 4096, np.random.default_rng(0))[:, ::stride]
    assert abs(u.mean(1) - 0.5).max() < 0.05

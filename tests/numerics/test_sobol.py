import numpy as np
import pytest
from scipy.stats import qmc

from pymc_mdl.numerics import sobol


@pytest.mark.parametrize("dimension", [1, 12, 1001])
def test_the_plain_points_are_scipys(dimension):
    ours = sobol.stretch_of(sobol.directions(dimension), 0, 2**14) / 2**sobol.BITS
    # SciPy lists them in Gray code order.
    number = np.arange(2**14)
    assert np.array_equal(
        ours[:, number ^ number >> 1].T, qmc.Sobol(dimension, scramble=False).random(2**14)
    )


def test_stretches_join_up():
    generators = sobol.scrambled_directions(5, np.random.default_rng(0))
    parts = [sobol.stretch_of(generators, start, 64) for start in range(0, 512, 64)]
    assert np.array_equal(np.hstack(parts), sobol.stretch_of(generators, 0, 512))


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

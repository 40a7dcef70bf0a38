import numpy as np
import pytest
from scipy import stats

from pymc_mdl.numerics.integrate.importance import draw_sample
from pymc_mdl.numerics.integrate.integration import integrate
from pymc_mdl.numerics.integrate.planes import Planes
from pymc_mdl.numerics.integrate.surface import fitted_kernels, peak_of
from pymc_mdl.numerics.optimise.climb import Terrain

SEED = np.random.SeedSequence(0)
DENSITIES = {
    "far and thin": lambda x, y: stats.norm.logpdf(x, 3e4, 100) + stats.norm.logpdf(y, x, 0.01),
    "banana": lambda x, y: stats.norm.logpdf(x) + stats.norm.logpdf(y, x**2, 0.3),
    "funnel": lambda x, y: stats.norm.logpdf(x) + stats.norm.logpdf(y, 0, np.exp(x)),
    "heavy tails": lambda x, y: stats.t.logpdf(x, 3) + stats.t.logpdf(y, 4, x),
}


@pytest.mark.parametrize("name", DENSITIES)
@np.errstate(all="ignore")
def test_a_density_integrates_to_one(name):
    terrain = Terrain(lambda u: DENSITIES[name](*u.T), None, np.eye(2), np.zeros(2))
    surface, peak = peak_of(terrain, np.random.default_rng(0).normal(size=(8, 2)))
    kernels, _ = fitted_kernels(surface, peak, peak[:, :0], SEED)
    found = integrate(surface, kernels, SEED, tol=0.005, least=4096, most=2**17, chunk=4096)
    assert found.meets(0.005) and found.value == pytest.approx(0, abs=0.015)


def test_planes_weigh_any_density_without_bias():
    rng = np.random.default_rng(0)
    normals = np.vstack([rng.normal(size=(6, 3)), np.eye(3), [[2, 0, 0], [1, 1, 0]]])
    planes = Planes(normals, rng.normal(size=11), rng.integers(1, 9, 11), lambda x: x, 1)

    def normal(proposal, x, seed):
        return stats.norm.logpdf(x, 0, 2).sum(0), np.ones(x.shape[1])

    assert draw_sample(normal, planes, SEED, 2**16).log_mean == pytest.approx(0, abs=0.03)

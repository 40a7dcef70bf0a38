"""Leaves out afresh the points whose weights could not be smoothed:

p(yᵢ | the others) = ∫ p(y | θ) p(θ) dθ / ∫ p(y | θ) p(θ) / p(yᵢ | θ) dθ
"""

import math
from dataclasses import replace

import numpy as np

from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.criteria.loo.smoothing import Pointwise, pointwise_function
from pymc_mdl.numerics.bridge.proposal import covariance_root
from pymc_mdl.numerics.integrate.integration import Integral, integrate
from pymc_mdl.numerics.integrate.surface import fitted_kernels, peak_of
from pymc_mdl.numerics.optimise.climb import Terrain

TOL, LOOSEST = 0.02, 0.05
"""The error to aim for in the total, and the largest that one point may have."""
MOST_POINTS = 2**16
MOST_WORK, OVERHEAD = 4e4, 1000
"""Integrals times the numbers that one evaluation takes, with the proposal's own: some seconds."""
STARTS, COVERED = 8, 64


@np.errstate(all="ignore")
def refitted(result: Pointwise) -> Pointwise:
    """The same result if any of its failed points cannot be had in this way either."""
    posterior, [doubtful] = result.posterior, np.nonzero(result.doubtful)
    if not doubtful.size or posterior.labelling is None or result.points.counts.sum() == 1:
        return result
    density, target = posterior.labelling.density, posterior.labelling.target()
    size = len(density.discrete)
    most = int(MOST_WORK / (2 * target.width + 3 * size**2 + OVERHEAD)) - 1
    if (
        posterior.problems
        or result.points.unit == "group"
        or density.discrete.any()
        or density.costly
        or most < max(result.failed.sum(), 1)
    ):
        return result
    chosen = doubtful[np.argsort(-result.pareto_k[doubtful])[:most]]
    seed = child_seed(posterior.seed, "refits")
    draws = density.unconstrain(posterior.labelling.values)
    draws = generator(seed).permutation(draws[np.isfinite(draws).all(1)])
    axes = covariance_root(draws / draws.std(0)).T * draws.std(0)
    rows, counts = pointwise_function(result.points, density), result.points.counts
    tol = TOL / math.hypot(*counts[chosen], counts[chosen].sum())

    def without(left_out: list[int]) -> Integral | None:
        def log_density(u: np.ndarray) -> np.ndarray:
            logs = target.log_density(u) - rows(density.constrain(u), left_out).sum(0)
            return np.where(logs < np.inf, logs, -np.inf)

        terrain = Terrain(log_density, None, axes, np.zeros(size))
        return _integral(terrain, draws, tol, child_seed(seed, *left_out))

    if (whole := without([])) is None:
        return result
    elpd, pareto_k, errors = result.elpd.copy(), result.pareto_k.copy(), {}
    for index in chosen.tolist():
        if found := without([index]):
            elpd[index], pareto_k[index], errors[index] = whole.value - found.value, 0, found.se
        elif result.failed[index]:
            return result
    own = counts[list(errors)]
    return replace(
        result,
        elpd=elpd,
        penalty=result.penalty + result.elpd - elpd,
        pareto_k=pareto_k,
        error=math.hypot(result.error, own.sum() * whole.se, *own * list(errors.values())),
        refits=int(own.sum()),
    )


def _integral(
    terrain: Terrain, draws: np.ndarray, tol: float, seed: np.random.SeedSequence
) -> Integral | None:
    if (found := peak_of(terrain, draws[:STARTS])) is None:
        return None
    surface, peak = found
    kernels, _ = fitted_kernels(surface, peak, draws[:COVERED].T, child_seed(seed, "pilot"))
    whole = integrate(surface, kernels, seed, tol=tol, least=4096, most=MOST_POINTS, chunk=4096)
    return whole if whole.meets(LOOSEST) else None

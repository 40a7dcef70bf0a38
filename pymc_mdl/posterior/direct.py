"""Draws a small posterior without compiling anything.

A mixture of Student t kernels is fitted to the density, and is then the proposal of independence
Metropolis chains. They are exact, and their autocorrelation shows what they are worth.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
import xarray as xr

from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.model.density import Density
from pymc_mdl.numerics.integrate.importance import Sample, weighted
from pymc_mdl.numerics.integrate.surface import Surface, fitted_kernels, peak_of
from pymc_mdl.numerics.optimise.climb import Terrain, score_is_right
from pymc_mdl.posterior.sampling import CHAINS, draws_a_chain
from pymc_mdl.posterior.starts import possible_points

MOST_PARAMETERS = 32
TRIED, CLIMBED, MOST_OTHERS, FARTHEST = 128, 6, 32, 20.0
ATTEMPTS, LEAST_EFFICIENCY = 3, 0.12
LARGEST_SHARE = 0.003
"""Of the weight of one proposal. About as much mass may lie where none was made."""


def is_small(density: Density) -> bool:
    return len(density.discrete) <= MOST_PARAMETERS and not density.discrete.any()


def terrain_of(density: Density, probes: np.ndarray, rng: np.random.Generator) -> Terrain:
    size = probes.shape[1]
    terrain = Terrain(density.log_density, density.score, np.eye(size), np.zeros(size))
    is_right = score_is_right(terrain, probes, rng)
    return terrain if is_right else replace(terrain, score=None)


@np.errstate(all="ignore")
def direct_draws(density: Density, seed: np.random.SeedSequence) -> tuple[xr.Dataset, float] | None:
    """The draws, and the share of the mass that they may miss. None where the proposal does not
    fit well enough to be trusted."""
    rng = generator(seed)
    starts, length = _starts(density, rng), draws_a_chain(density)
    for attempt in range(ATTEMPTS):
        found = peak_of(terrain_of(density, starts, rng), starts) if len(starts) else None
        if found is None:
            break
        surface, peak = found
        density = density.centred_on(density.constrain(peak.T))
        surface = Surface(replace(surface.terrain, log_density=density.log_density))
        kernels, sample = fitted_kernels(surface, peak, peak[:, :0], child_seed(seed, attempt))
        for _ in range(ATTEMPTS):
            if sample.efficiency <= LEAST_EFFICIENCY:
                break
            step = int(np.ceil(1.5 / sample.efficiency))
            uniform = rng.random((kernels.dimension + 1, CHAINS * length * step))
            sample = weighted(surface, kernels, uniform, seed)
            largest = float(sample.weights.max())
            if sample.efficiency > LEAST_EFFICIENCY and largest < LARGEST_SHARE:
                return _as_trace(density, sample.points[:, _chain(sample, rng)[::step]].T), largest
            kernels = kernels.refitted(sample.points, sample.weights)
        # The heaviest points may lie on the way to a higher peak.
        heavy = sample.points[:, np.argsort(-sample.usable)[:CLIMBED]]
        starts = heavy[:, surface.log_density(heavy) > surface.log_density(peak) + 1].T
    return None


def _as_trace(density: Density, u: np.ndarray) -> xr.Dataset:
    length = len(u) // CHAINS
    values = density.split(density.constrain(u))
    coords = {"chain": np.arange(CHAINS), "draw": np.arange(length)}
    return xr.Dataset(
        {
            name: xr.Variable(
                [*coords, *(f"{name}_dim_{i}" for i in range(x.ndim - 1))],
                x.reshape(CHAINS, length, *x.shape[1:]),
            )
            for name, x in values.items()
        },
        coords,
    )


def _starts(density: Density, rng: np.random.Generator) -> np.ndarray:
    """The best of the usual ones, and of points at every scale, since a prior may be vague."""
    batches = (x for x in possible_points(density, TRIED, rng) if len(x))
    pools = [density.unconstrain(x) for x in islice(batches, 2)]
    shape = (8 * TRIED, len(density.discrete))
    pools.append(rng.normal(size=shape) * FARTHEST ** rng.random((shape[0], 1)))
    # The highest points can all lie on one plateau, so others are climbed too if that is cheap.
    starts, others = [], int(min(MOST_OTHERS, 1e4 / density.width))
    for u in pools:
        heights = density.log_density(u)
        u, heights = u[heights > -np.inf], heights[heights > -np.inf]
        starts += [u[np.argsort(-heights)[:CLIMBED]], u[:others]]
    return np.vstack(starts)


def _chain(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """The states of a chain that is offered the points in turn, from a start by their weights."""
    logs = sample.usable.tolist()
    limits = (sample.usable + rng.exponential(size=len(logs))).tolist()
    state, states = int(sample.resampled(1, rng)[0]), []
    for index, limit in enumerate(limits):
        state = index if limit > logs[state] else state
        states.append(state)
    return np.array(states)

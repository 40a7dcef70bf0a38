"""A log density that is known only by its values, as a target for `Kernels`."""

from dataclasses import dataclass, replace

import numpy as np

from pymc_mdl.numerics.integrate.importance import Sample
from pymc_mdl.numerics.integrate.kernels import Kernels, round_size
from pymc_mdl.numerics.optimise.climb import Terrain, climb

STEP = 0.1
"""Of the differences that give the curvature, in deviations."""
CURVATURES = 1e-3, 1e6
"""Their limits, relative to the terrain's own."""
MOST_CLIMBS, ROUNDS = 12, 6


@dataclass(frozen=True)
class Surface:
    """Its terrain takes points first. Like a proposal, it takes them last."""

    terrain: Terrain

    def log_density(self, s: np.ndarray) -> np.ndarray:
        return np.fmax(self.terrain.log_density(s.T), -np.inf)

    def __call__(self, proposal: object, s: np.ndarray, seed: object) -> tuple[np.ndarray, ...]:
        return self.log_density(s), np.ones(s.shape[1])

    def axes(self, s: np.ndarray) -> np.ndarray:
        """(point, coordinate, axis), from the size of the curvature whatever its sign."""
        terrain, size = self.terrain, len(s)
        sides = (s.T[:, None] + STEP * np.vstack([-terrain.axes, terrain.axes])).reshape(-1, size)
        heights = terrain.log_density(sides)
        slopes = terrain.slopes(sides, heights, terrain.axes).reshape(-1, 2, size, size)
        inside = np.isfinite(heights).reshape(-1, 2, size).all(1)
        curvature = (slopes[:, 0] - slopes[:, 1]) / (2 * STEP)
        curvature = np.where(inside[:, None] & inside[..., None], curvature, np.eye(size))
        values, vectors = np.linalg.eigh((curvature + curvature.swapaxes(1, 2)) / 2)
        return terrain.axes.T @ (vectors / abs(values).clip(*CURVATURES)[:, None] ** 0.5)


def peak_of(terrain: Terrain, starts: np.ndarray) -> tuple[Surface, np.ndarray] | None:
    """A surface in the units of the highest peak that the starts climb to, and that peak as a
    column. None if the climb goes on for ever, as into the neck of a funnel."""
    height = -np.inf
    for _ in range(MOST_CLIMBS):
        ends, heights = climb(terrain, starts, 20)
        starts, gain = ends[np.argsort(-heights)[: (len(ends) + 2) // 3]], heights.max() - height
        height, [axes] = heights.max(), Surface(terrain).axes(starts[:1].T)
        change = np.linalg.svd(np.linalg.solve(terrain.axes.T, axes), compute_uv=False)
        terrain = replace(terrain, axes=axes.T)
        if gain < 0.5 and abs(np.log(change)).max() < 1:
            return Surface(terrain), starts[:1].T
    return None


def fitted_kernels(
    surface: Surface, peaks: np.ndarray, others: np.ndarray, seed: np.random.SeedSequence
) -> tuple[Kernels, Sample]:
    """A proposal that also covers any `others` that need it, and its pilot sample."""
    draws = round_size(len(peaks))
    return Kernels.around(surface, peaks, others, draws).adapted(surface, seed, ROUNDS, False)

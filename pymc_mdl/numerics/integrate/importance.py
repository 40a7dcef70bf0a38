"""Weighted points, drawn from a proposal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from scipy.special import logsumexp, softmax

from pymc_mdl.core.seeds import generator
from pymc_mdl.numerics.sobol import sobol
from pymc_mdl.numerics.tails import HEAVY_TAIL, pareto_k

type Weigh = Callable[[Any, np.ndarray, np.random.SeedSequence], tuple[np.ndarray, ...]]
"""From (proposal, points, seed) to ln |integrand| and its sign. NaN marks a failed point."""


class Source(Protocol):
    @property
    def dimension(self) -> int: ...

    def draw(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points and their log density, from `dimension + 1` rows of uniform numbers."""


class Counter:
    """For an integrand that draws its own points, and needs only to be told how many."""

    dimension = 0

    def draw(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return uniform, np.zeros(uniform.shape[1])


@runtime_checkable
class Adaptive(Source, Protocol):
    """A proposal that can learn from weighted points."""

    def log_density(self, points: np.ndarray, /) -> np.ndarray: ...

    def refitted(self, points: np.ndarray, weights: np.ndarray, spiky: bool, /) -> Self:
        """`weights` sum to one. `spiky` aims at the least variance, and not at the mass itself."""


@dataclass(frozen=True)
class Sample:
    points: np.ndarray
    log_weights: np.ndarray
    signs: np.ndarray

    @classmethod
    def joined(cls, samples: Sequence["Sample"]) -> "Sample":
        fields = zip(*((s.points, s.log_weights, s.signs) for s in samples), strict=True)
        return samples[0] if len(samples) == 1 else cls(*map(np.hstack, fields))

    @property
    def usable(self) -> np.ndarray:
        """The log weights with failed points at zero weight."""
        return np.where(self.log_weights < np.inf, self.log_weights, -np.inf)

    @property
    def is_empty(self) -> bool:
        return not np.isfinite(self.usable).any()

    @property
    def weights(self) -> np.ndarray:
        return softmax(self.usable)

    @property
    def log_mean(self) -> float:
        return float(logsumexp(self.usable) - np.log(len(self.log_weights)))

    @property
    def efficiency(self) -> float:
        """The effective sample size as a share of the points."""
        return 0.0 if self.is_empty else efficiency_of(self.usable)

    @property
    def heavy_tailed(self) -> bool:
        return is_heavy(self.weights.max(), pareto_k(self.usable))

    def resampled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Indices in proportion to the weights, in random order."""
        spokes = (np.arange(count) + rng.random()) / count
        return np.searchsorted(self.weights.cumsum()[:-1], rng.permutation(spokes))

    def failed_share(self) -> float:
        """The share of the integral that failed points would add if like their neighbours."""
        failed = ~(self.log_weights < np.inf)
        if not failed.any() or self.is_empty:
            return float(failed.any())
        lost, sound = np.flatnonzero(failed), np.flatnonzero(~failed)[:4096]
        checked = lost[:512]
        known = self.points[:, sound]
        nearest = sound[((known**2).sum(0) - 2 * self.points[:, checked].T @ known).argmin(1)]
        imputed = logsumexp(self.log_weights[nearest]) + np.log(len(lost) / len(checked))
        return float(np.exp(imputed - logsumexp(self.usable)))


def thinned(weights: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Which points to keep and their new weights. Light ones stand in for their like."""
    light = 1 / most if len(weights) > most else 1e-6 / len(weights)
    passed = np.floor(np.minimum(weights / light, 1).cumsum())
    chosen = np.flatnonzero(np.diff(passed, prepend=0))
    kept = np.maximum(weights[chosen], light)
    return chosen, kept / kept.sum()


def is_heavy(largest_share: float, shape: float) -> bool:
    """Whether a heavy tail exists and holds enough weight to matter."""
    return bool(largest_share > 0.01 and shape > HEAVY_TAIL)


def efficiency_of(log_weights: np.ndarray) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights) / len(weights))


def weighted(
    weigh: Weigh, proposal: Source, uniform: np.ndarray, seed: np.random.SeedSequence
) -> Sample:
    points, log_density = proposal.draw(uniform)
    log_integrand, signs = weigh(proposal, points, seed)
    return Sample(points, log_integrand - log_density, signs)


def draw_sample(weigh: Weigh, proposal: Source, seed: np.random.SeedSequence, size: int) -> Sample:
    uniform = sobol(proposal.dimension + 1, size, generator(seed, "points"))
    return weighted(weigh, proposal, uniform, seed)

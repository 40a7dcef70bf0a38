"""A proposal for a peaked density on the whole space: a mixture of Student t kernels.

Each kernel starts with the shape that the target's own metric gives at its centre, so kernels
follow funnels and bent ridges without any draws to learn from. Weighted draws then correct the
shapes by EM (Cappé and others 2008), and new kernels go where the weights are heaviest (Raftery
and Bao 2010). Points lie along the last axis.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import gammaincinv, logsumexp, ndtri, softmax

from pymc_mdl.core.seeds import child_seed
from pymc_mdl.numerics.integrate.adaptation import SMOOTH, Pool, adapt
from pymc_mdl.numerics.integrate.importance import Sample, Weigh, thinned
from pymc_mdl.numerics.optimise.cliffs import within_cliffs
from pymc_mdl.numerics.student import log_student

DEGREES = (3, 5, 10)
EVEN = 0.15
"""The share of the draws that goes to the kernels almost regardless of their masses."""
NEGLIGIBLE, SLIGHT = 1e-8, 1e-6
"""The masses below which a kernel is dropped, and is not added."""
HEAVY = 12
"""A point gets a kernel if its weight is this many times the median."""
MOST_KERNELS = 192
FITTED_POINTS = 8192
NEEDED = np.log(1e-3)
"""A kernel is added if its mass would otherwise add this to the weights' log relative variance."""


def round_size(coordinates: int) -> int:
    """The draws that one round of adaptation should have."""
    return 1024 * (1 + (coordinates > 3) + 2 * (coordinates > 9))


class Peaked(Protocol):
    def log_density(self, s: np.ndarray) -> np.ndarray: ...

    def axes(self, s: np.ndarray) -> np.ndarray:
        """(point, coordinate, axis): conjugate steps of about one standard deviation."""


@dataclass(frozen=True, eq=False)
class Kernels:
    target: Peaked
    draws: int
    """The size of one round of adaptation, which sets how much a new kernel may cost."""
    centres: np.ndarray
    """(kernel, coordinate, 1)."""
    axes: np.ndarray
    masses: np.ndarray
    degrees: float = DEGREES[1]

    @classmethod
    def around(cls, target: Peaked, peaks: np.ndarray, others: np.ndarray, draws: int) -> "Kernels":
        """A kernel at each peak, and at those `others` whose mass would not be covered."""
        centres, axes = _honest(target, peaks, target.axes(peaks))
        own = _log_masses(target, peaks, axes)
        found = cls(target, draws, centres, axes, softmax(own))
        if not others.size:
            return found
        axes, heights = target.axes(others), target.log_density(others) - logsumexp(own)
        needs = found._needs(others.T[..., None], axes, heights)[0]
        kept = np.argsort(-needs)[: min(draws // len(peaks), (needs > NEEDED).sum())]
        return found._covering(*_honest(target, others[:, kept], axes[kept]), heights[kept])

    def adapted(
        self, weigh: Weigh, seed: np.random.SeedSequence, rounds: int, pooled: bool = True
    ) -> tuple["Kernels", Sample]:
        """With a pilot sample. `pooled` allows a costly last fit, where the weights are uneven."""
        kernels, pilot = adapt(weigh, self, seed, self.draws, rounds)
        if pooled and 0 < pilot.efficiency < SMOOTH:
            (pool := Pool[Kernels]()).add(kernels, pilot)
            kernels = pool.improved(weigh, child_seed(seed, "pool"), 2 * self.draws) or kernels
        return kernels, pilot

    @property
    def dimension(self) -> int:
        """The coordinates, and a kernel's radius."""
        return self.centres.shape[1] + 1

    @cached_property
    def shares(self) -> np.ndarray:
        flattened = self.masses**0.25
        return (1 - EVEN) * self.masses / self.masses.sum() + EVEN * flattened / flattened.sum()

    @cached_property
    def _whitening(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        inverses = np.linalg.inv(self.axes)
        heights = np.log(self.shares) - np.linalg.slogdet(self.axes)[1]
        return np.vstack([*inverses]), inverses @ (self.centres - self.centres[0]), heights[:, None]

    def draw(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points and their log density, from `dimension + 1` rows of uniform numbers."""
        chosen = np.searchsorted(self.shares.cumsum()[:-1], uniform[0])
        radius = np.sqrt(self.degrees / 2 / gammaincinv(self.degrees / 2, uniform[1]))
        s = ndtri(uniform[2:]) * radius
        for kernel in np.unique(chosen):
            own = chosen == kernel
            s[:, own] = self.centres[kernel] + self.axes[kernel] @ s[:, own]
        return s, self.log_density(s)

    def log_density(self, s: np.ndarray) -> np.ndarray:
        chunks = np.array_split(s, -(-s.size * len(self.masses) // 2**17), axis=1)
        return np.hstack(
            [_log_sum(self._log_parts(self._whitened(c), self.degrees)) for c in chunks]
        )

    def _whitened(self, s: np.ndarray) -> np.ndarray:
        """(kernel, coordinate, point)."""
        inverses, offsets, _ = self._whitening
        z = (inverses @ (s - self.centres[0])).reshape(len(offsets), *s.shape)
        z -= offsets
        return z

    def _log_parts(self, z: np.ndarray, degrees: float) -> np.ndarray:
        return self._whitening[2] + log_student(z.swapaxes(0, 1), degrees)

    def refitted(self, points: np.ndarray, weights: np.ndarray, spiky: bool = False) -> "Kernels":
        """`weights` sum to one."""
        kept, own = thinned(weights, FITTED_POINTS)
        fitted = self._stepped(points[:, kept], own)._stepped(points[:, kept], own)
        heaviest = np.argsort(-weights)[: max(self.draws // 16 // len(points), 1)]
        heavy = heaviest[weights[heaviest] > HEAVY * np.median(weights[kept])]
        if not heavy.size:
            return fitted
        centres, axes = _honest(self.target, points[:, heavy], self.target.axes(points[:, heavy]))
        return fitted._with(centres, axes, weights[heavy])

    def _stepped(self, points: np.ndarray, weights: np.ndarray) -> "Kernels":
        """One step of EM, in which a shape changes only by more than its own noise."""
        z = self._whitened(points).clip(-1e100, 1e100)
        parts = [self._log_parts(z, degrees) for degrees in DEGREES]
        best = int(np.argmax([_log_sum(part) @ weights for part in parts]))
        own, size = softmax(parts[best], axis=0) * weights + 1e-150, len(points)
        masses = own.sum(1)
        own /= masses[:, None]
        counts = (1 / (own**2).sum(1))[:, None, None]
        degrees = DEGREES[best]
        pulls = (own * (degrees + size) / (degrees + (z**2).sum(1)))[:, None]
        shifts = (pulls * z).sum(2, keepdims=True) / (pulls.sum(2, keepdims=True) + 1e-300)
        shifts *= _trusted((shifts**2).sum(1, keepdims=True), size / counts) * counts / (counts + 2)
        z = z - shifts
        spreads = (pulls * z) @ z.swapaxes(1, 2)
        level = np.einsum("kii->k", spreads)[:, None, None] / size + 1e-6
        shapes = spreads / level - np.eye(size)
        signal = (shapes**2).sum((1, 2), keepdims=True)
        shapes *= _trusted(signal, size**2 / counts) * counts / (counts + size)
        roots = np.linalg.cholesky(shapes + np.eye(size)) * level ** (counts / (counts + 4) / 2)
        # A kernel that got few draws keeps some of its mass, since they may have been unlucky.
        masses = np.maximum(masses, 0.1 * self.masses)
        kept = np.argsort(-masses)[: min((masses > NEGLIGIBLE).sum(), MOST_KERNELS)]
        centres, axes = self.centres + self.axes @ shifts, self.axes @ roots
        return Kernels(self.target, self.draws, centres[kept], axes[kept], masses[kept], degrees)

    def _needs(self, centres: np.ndarray, axes: np.ndarray, heights: np.ndarray) -> tuple:
        """For candidates at which the normalised target has these log `heights`, the log variance
        that their mass gives the weights; a few draws of each, and its log density there."""
        count, size = axes.shape[:2]
        z = np.random.default_rng(0).normal(size=(size, 16))
        trials = (centres + axes @ z).swapaxes(0, 1).reshape(size, -1)
        own = log_student(z, self.degrees) - np.linalg.slogdet(axes)[1][:, None]
        masses = np.minimum(heights + np.linalg.slogdet(axes)[1], 0)
        covered = self.log_density(trials).reshape(count, -1)
        needs = np.where(masses > np.log(SLIGHT), 2 * masses + (own - covered).mean(1), -np.inf)
        return needs, masses, trials, covered

    def _covering(self, centres: np.ndarray, axes: np.ndarray, heights: np.ndarray) -> "Kernels":
        """With the most needed candidate added, and so on until none is needed."""
        if not len(heights):
            return self
        needs, masses, trials, covered = self._needs(centres, axes, heights)
        chosen: list[int] = []
        while needs.max() > NEEDED and len(chosen) + len(self.masses) < MOST_KERNELS:
            chosen.append(best := int(needs.argmax()))
            added = Kernels(self.target, self.draws, centres[[best]], axes[[best]], np.ones(1))
            more = masses[best] + added.log_density(trials).reshape(covered.shape)
            gain = np.logaddexp(0, more - covered)
            needs, covered = needs - gain.mean(1), covered + gain
            needs[best] = -np.inf
        return self._with(centres[chosen], axes[chosen], np.exp(masses[chosen]))

    def _with(self, centres: np.ndarray, axes: np.ndarray, masses: np.ndarray) -> "Kernels":
        return replace(
            self,
            centres=np.concatenate([self.centres, centres]),
            axes=np.concatenate([self.axes, axes]),
            masses=np.append(self.masses, masses / max(1, masses.sum() / 2)),
        )


def _log_sum(parts: np.ndarray) -> np.ndarray:
    """Over the first axis. SciPy's `logsumexp` takes five times as long."""
    top = np.maximum(parts.max(0), -1e300)
    return top + np.log(np.exp(parts - top).sum(0) + 1e-300)


def _trusted(signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """James and Stein's factor for an estimate of that square, and that expected square error."""
    return np.maximum(1 - noise / (signal + 1e-300), 0)


def _honest(target: Peaked, points: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and axes, drawn in where a ridge bends away from its tangent or ends at a wall."""
    if not points.size:
        return points.T[..., None], axes
    centres, factors = within_cliffs(
        lambda s, _: target.log_density(s), points, axes.transpose(1, 2, 0)
    )
    return centres.T[..., None], axes * factors.T[:, None]


def _log_masses(target: Peaked, points: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Laplace's, up to a constant."""
    return np.fmax(target.log_density(points), -1e300) + np.linalg.slogdet(axes)[1]

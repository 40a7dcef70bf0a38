"""Nodes and weights for an integrand that is roughly a standard normal density."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from pymc_mdl.numerics.sobol import SobolSequence, digital_shifts, to_unit

SIDES = {1: (21, 45, 101, 241), 2: (9, 15, 27, 61), 3: (7, 10, 17, 31), 4: (5, 7, 10, 15)}
"""Nodes along each axis of a product rule, by dimension and level."""
SOBOL_POINTS = (256, 1024, 4096, 16384)
FREEDOM = 8
"""Of the Student t. A group's posterior has the tails of its population, not of its peak."""


class Nodes(NamedTuple):
    z: np.ndarray
    """(group or 1, axis, node)."""
    log_weights: np.ndarray
    """(group or 1, node), for the plain integral over z."""


@dataclass(frozen=True)
class Rule:
    dimension: int
    is_gaussian: bool
    """Whether the log of the integrand is quadratic, so that a few nodes are exact."""
    level: int = 0
    stream: int = 0

    @property
    def is_random(self) -> bool:
        return self.dimension > max(SIDES) and not self.is_gaussian

    @property
    def finer(self) -> "Rule | None":
        """Where it can be, a rule that would also be right if the integrand were not normal."""
        if self.is_gaussian and self.dimension in SIDES:
            return replace(self, is_gaussian=False)
        return replace(self, level=self.level + 1) if self.level + 1 < len(SOBOL_POINTS) else None

    @property
    def size(self) -> int:
        if not self.dimension:
            return 1
        if self.is_gaussian:
            return 2 * self.dimension * (1 + self.level)
        if self.is_random:
            return SOBOL_POINTS[self.level]
        return SIDES[self.dimension][self.level] ** self.dimension

    def nodes(self, groups: int) -> Nodes:
        if not self.dimension:
            return Nodes(np.zeros((1, 0, 1)), np.zeros((1, 1)))
        rng = np.random.default_rng([self.level, self.stream])
        if self.is_random:
            return _student(self.dimension, self.size, groups, rng)
        if self.is_gaussian:
            z, weights = _spherical(self.dimension, self.level)
        else:
            z, weights = _hermite(self.dimension, SIDES[self.dimension][self.level])
        return Nodes(z[None], np.log(weights)[None] - stats.norm.logpdf(z).sum(0))


def _hermite(dimension: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    z, weights = special.roots_hermitenorm(side)
    index = np.indices((side,) * dimension).reshape(dimension, -1)
    return z[index], (weights / weights.sum())[index].prod(0)


def _spherical(dimension: int, level: int) -> tuple[np.ndarray, np.ndarray]:
    """Exact for a normal density times a cubic. Each level looks at other radii."""
    squares = np.arange(1.0, level + 2) ** 2
    radii = np.sqrt(dimension * squares / squares.mean())
    z = np.kron(np.r_[radii, -radii], np.eye(dimension))
    return z, np.full(z.shape[1], 1 / z.shape[1])


def _student(dimension: int, count: int, groups: int, rng: np.random.Generator) -> Nodes:
    """Each group has its own shift, so that their errors do not add up."""
    digits = SobolSequence(dimension + 1, rng).following(count)
    uniform = to_unit(digits ^ digital_shifts(dimension + 1, groups, rng).T[..., None])
    z = special.ndtri(uniform[:, 1:]) / np.sqrt(special.chdtri(FREEDOM, uniform[:, :1]) / FREEDOM)
    density = stats.multivariate_t(np.zeros(dimension), df=FREEDOM)
    return Nodes(z, -density.logpdf(z.swapaxes(1, 2)).reshape(groups, count) - np.log(count))

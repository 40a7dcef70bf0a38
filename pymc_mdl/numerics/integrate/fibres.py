"""The volume of a set of distributions whose parameters are redundant.

The parameters that give one distribution form a fibre, of dimension r. By the co-area formula the
volume is ∫ g sqrt(pdet I) over all parameters, for any g that integrates to one over each fibre.
If w maps every fibre onto the whole of Rʳ with degree one, g = ρ(w) det(∂w) does so for any
density ρ, and no fibre has to be traced. In unconstrained units s, such a w is s itself,
projected on a basis of the fibre, because it points outward wherever the fibre ends.

Where the signs of the basis's minors never change, as in FLMP, LIM and all sums and products, one
fixed basis serves everywhere. Otherwise the basis turns with the fibre, which is noisier.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr
from scipy.special import logsumexp

from pymc_mdl.numerics.gram import least_squares, log_volume, singular_values
from pymc_mdl.numerics.student import log_student

STEP = 1e-5
"""For the turning of the basis, which is part of the weight g and not of the information."""
MAX_MINORS = 20_000
WIDTH, DEGREES = 2.0, 12
"""Of ρ, a Student t density. Any choice is right, and this one was the least noisy."""


@dataclass(frozen=True)
class Fibres:
    order: np.ndarray
    """The parameters, most informative first: the last r can be pinned without losing rank."""
    rank: int
    fixed_basis: np.ndarray | None = None
    steady: bool = True
    """Whether the same parameters can be pinned everywhere, which the method needs."""

    @classmethod
    def survey(cls, factor: np.ndarray, rank: int) -> "Fibres":
        """From the information factor at well-conditioned points, the best first."""
        turning = cls(qr(factor[:, :, 0], mode="r", pivoting=True)[1], rank)
        size = factor.shape[1]
        if (singular_values(factor[:, turning.order[:rank]])[:, -1] < 1e-14).any():
            return cls(turning.order, rank, steady=False)
        if math.comb(size, rank) > MAX_MINORS:
            return turning
        bases, _ = turning.bases(factor)
        subsets = list(itertools.combinations(range(size), size - rank))
        minors = np.linalg.det(bases[:, subsets])
        if ((minors > 1e-7).any(0) & (minors < -1e-7).any(0)).any():
            pinned = subsets[_never_zero(minors)]
            return cls(np.argsort(np.isin(range(size), pinned), kind="stable"), rank)
        evenness = np.sort(abs(minors), axis=1)[:, -(abs(minors) > 1e-7).sum(1).max()]
        return cls(turning.order, rank, bases[evenness.argmax()])

    def bases(self, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal bases, (point, parameter, r), and ln sqrt(pdet I / det I of the unpinned)."""
        order, rank, (size, count) = self.order, self.rank, factor.shape[1:]
        basis = np.zeros((size, size - rank, count))
        with np.errstate(all="ignore"):
            solved = -least_squares(factor[:, order[:rank]], factor[:, order[rank:]])
        basis[order[:rank]] = np.where(np.isfinite(solved).all((0, 1)), solved, 0)
        basis[order[rank:]] = np.eye(size - rank)[..., None]
        orthonormal, triangle = np.linalg.qr(basis.transpose(2, 0, 1))
        diagonal = np.einsum("pii->pi", triangle)
        return orthonormal * np.sign(diagonal)[:, None], np.log(abs(diagonal)).sum(1)

    def log_density(
        self, factor_at: Callable[[np.ndarray], np.ndarray], factor: np.ndarray, s: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """ln |g sqrt(pdet I)| and the sign of g at points `s`, where `factor` is `factor_at(s)`."""
        basis, log_tilt = self.bases(factor)
        if self.fixed_basis is None:
            pull, change = self._turning_pull(factor_at, basis, s)
        elif basis.shape[2] == 1:
            pull, change = _balance(self.fixed_basis[:, 0], basis, s)
        else:
            pull, change = s.T @ self.fixed_basis, self.fixed_basis.T @ basis
        sign, log_change = np.linalg.slogdet(change)
        if self.fixed_basis is not None:
            sign = np.ones_like(sign)
        log_kept = log_volume(factor[:, self.order[: self.rank]])
        return log_kept + log_tilt + log_change + log_student(pull.T / WIDTH, DEGREES) - pull.shape[
            1
        ] * np.log(WIDTH), sign

    def _turning_pull(
        self, factor_at: Callable[[np.ndarray], np.ndarray], basis: np.ndarray, s: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        pull = np.einsum("pir,ip->pr", basis, s)
        change = np.empty((*pull.shape, pull.shape[1]))
        for direction in range(pull.shape[1]):
            moved = s + STEP * basis[:, :, direction].T
            moved_basis, _ = self.bases(factor_at(moved))
            moved_basis *= np.where((moved_basis * basis).sum(1, keepdims=True) < 0, -1, 1)
            change[:, :, direction] = (np.einsum("pir,ip->pr", moved_basis, moved) - pull) / STEP
        return pull, change


def _never_zero(minors: np.ndarray) -> int:
    """The column of (point, minor) that is least likely to pass through zero, where a basis spins.

    A basis's sign is arbitrary at each point, but all minors that never vanish change with it.
    """
    sizes = np.log(abs(minors) + 1e-300).mean(0)
    largest = np.argsort(-sizes)[:200]
    signs = np.sign(minors[:, largest]) * (abs(minors[:, largest]) > 1e-7)
    shared = abs(signs.T) @ abs(signs)
    partners = ((abs(signs.T @ signs) == shared) & (2 * shared > len(minors))).sum(0)
    return int(largest[partners.argmax()])


def _balance(direction: np.ndarray, basis: np.ndarray, s: np.ndarray) -> tuple[np.ndarray, ...]:
    """For one direction: about the log ratio of the distances to the fibre's two ends."""
    moving = abs(direction) > 1e-7
    signs = np.sign(direction[moving])[:, None]
    ahead, behind = (logsumexp(side * signs * s[moving], axis=0) for side in (1, -1))
    slopes = signs * (np.exp(signs * s[moving] - ahead) + np.exp(-signs * s[moving] - behind))
    return (ahead - behind)[:, None], (slopes.T * basis[:, moving, 0]).sum(1)[:, None, None]

"""The EM driver for mixtures of an exponential family.

A component's log density is linear in a row's features, the first of which is the constant 1. A
mixture is held as its components' sums of features, one row of ``stats`` each. Merging components
is then adding rows, and ``stats[:, 0]`` is their number of points.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

# Rows handled at once, so that the working arrays stay in the processor's cache.
BLOCK_ROWS = 4096
# Smaller exponents add nothing, and underflow is slow.
LOWEST_EXPONENT = -200.0


@dataclass(frozen=True)
class Rows:
    """Data as features, one column for each row of the data, and how often each occurs."""

    features: "np.ndarray | sparse.csc_array"
    weights: np.ndarray

    def log_density(self, coefficients: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(coefficients @ self.features)

    def sums(self, shares: np.ndarray) -> np.ndarray:
        return shares @ self.features.T

    def take(self, index: np.ndarray) -> np.ndarray:
        chosen = self.features[:, index]
        return (chosen if isinstance(chosen, np.ndarray) else chosen.toarray()).T


class Family(Protocol):
    """What the driver and the path need to know of a kind of component."""

    #: EM has converged once a cycle gains fewer nats than this.
    tolerance: float
    #: No component is estimated from fewer points than this.
    min_points: float

    def blocks(self) -> Iterable[Rows]:
        """All the data."""

    def sample(self, rng: np.random.Generator) -> Rows:
        """Few enough rows to try many candidates on, weighted to stand for all the data."""

    def coefficients(self, stats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The M step: each log density's coefficients, and which components have collapsed."""

    def limit_leap(self, leap: np.ndarray, stats: np.ndarray) -> np.ndarray:
        """Bring an extrapolation from ``stats`` back to where the M step is defined."""

    def halve(self, stats: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Cut each component in two at random."""


@dataclass(frozen=True)
class Mixture:
    stats: np.ndarray
    log_lik: float
    converged: bool = False

    @property
    def size(self) -> int:
        return len(self.stats)


def log_joint_coefficients(
    family: Family, stats: np.ndarray, normalised: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """As ``family.coefficients``, with the log of each component's weight, or count, added."""
    coefficients, collapsed = family.coefficients(stats)
    counts = np.maximum(stats[:, 0], np.finfo(float).tiny)
    coefficients[:, 0] += np.log(counts / counts.sum() if normalised else counts)
    return coefficients, collapsed


def responsibilities(rows: Rows, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight shared among the components, and its log likelihood."""
    shares = rows.log_density(coefficients)
    top = shares.max(axis=0)
    shares -= top
    np.exp(shares.clip(LOWEST_EXPONENT, 0.0, out=shares), out=shares)
    total = shares.sum(axis=0)
    shares *= rows.weights / total
    return shares, top + np.log(total)


def em_step(
    family: Family, blocks: Iterable[Rows], stats: np.ndarray
) -> tuple[float, np.ndarray] | None:
    """The log likelihood at ``stats`` and the next ``stats``; None if a component collapsed."""
    coefficients, collapsed = log_joint_coefficients(family, stats)
    if collapsed.any():
        return None
    log_lik, following = 0.0, np.zeros_like(stats)
    for rows in blocks:
        shares, row_log_lik = responsibilities(rows, coefficients)
        log_lik += row_log_lik @ rows.weights
        following += rows.sums(shares)
    # A component that would starve keeps its shape, at the least weight. It can then hold an
    # outlier without shrinking onto it.
    starved = following[:, 0] < family.min_points
    if starved.any():
        following[starved] = stats[starved] * (family.min_points / stats[starved, :1])
    return float(log_lik), following


def run_em(
    family: Family, stats: np.ndarray, cycles: int, tolerance: float, sample: Rows | None = None
) -> Mixture | None:
    """EM with squared extrapolation (Varadhan & Roland 2008). None if a component collapses."""

    def step(stats: np.ndarray) -> tuple[float, np.ndarray] | None:
        return em_step(family, family.blocks() if sample is None else [sample], stats)

    if (start := step(stats)) is None:
        return None
    log_lik, once = start
    best, longest, small_gains = Mixture(stats, log_lik), 4.0, 0
    for _ in range(cycles):
        if (plain := step(once)) is None:
            return None
        change, twice = once - stats, plain[1]
        bend = twice - once - change
        length = np.sqrt(np.vdot(change, change) / max(np.vdot(bend, bend), 1e-300))
        length = min(max(length, 1.0), longest)
        leap = family.limit_leap(stats + 2 * length * change + length**2 * bend, twice)
        # A plain step after the leap repairs what the leap overshot.
        landed = step(leap)
        settled = step(landed[1]) if landed else None
        if landed and settled and settled[0] >= plain[0]:
            stats, (log_lik, once) = landed[1], settled
            longest *= 2.0 if length == longest else 1.0
        else:
            stats, (log_lik, once) = once, plain
            longest = max(length / 4, 1.0)
        # The limits on small components can make a step lose, so gains count from the best so far.
        small_gains = small_gains + 1 if log_lik - best.log_lik < tolerance else 0
        if log_lik >= best.log_lik:
            best = Mixture(stats, log_lik)
        if small_gains == 2:
            return replace(best, converged=True)
    return best

"""Whether draws visit each mode as often as its mass says they should.

For a mode of about mass m and shape q, h = m q / (m q + p) is near a half there and near zero
elsewhere. Draws of q give ∫ p h, and right draws of p give the same over ∫ p. Both averages are of
bounded terms, so a spike of the density counts for no more than the mass that it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_mdl.numerics.bridge.proposal import Warp
from pymc_mdl.numerics.bridge.sampling import OnPoints

SAMPLE = 256
REAL_SHARE = 0.002
"""The share of the mass from which a mode that has no draws is said to be missed."""
SMALL_SHARE = 0.02
"""Modes smaller than this are also judged together."""


@dataclass(frozen=True)
class Mode:
    shape: Warp
    log_mass: float
    log_core: float
    """ln ∫ p 2h, which is `log_mass` if the shape is exact and lower if not."""
    error: float
    """The relative error of the core."""


def weighed(log_density: OnPoints, shape: Warp, rng: np.random.Generator) -> Mode:
    """The mass and the core come from separate draws, so that one lucky draw makes no mode."""
    u, log_q = shape.from_normal(rng.normal(size=(2 * SAMPLE, shape.size)))
    first, second = np.split(np.fmax(log_density(u) - log_q, -1e300), 2)
    log_mass = special.logsumexp(first) - np.log(SAMPLE)
    logs = np.log(2) + special.log_expit(second - log_mass)
    log_core = log_mass + special.logsumexp(logs) - np.log(SAMPLE)
    error = special.softmax(logs).std() * SAMPLE**0.5
    return Mode(shape, float(log_mass), float(log_core), float(error))


@dataclass(frozen=True)
class Shares:
    due: np.ndarray
    """The share of the draws that each mode's core should have, and has."""
    seen: np.ndarray
    noise: np.ndarray

    @property
    def _groups(self) -> np.ndarray:
        return np.vstack([np.eye(len(self.due)), self.due < SMALL_SHARE])

    @property
    def missed(self) -> float:
        """The largest mass, beside that of the draws, which they all but leave out."""
        due, seen = self._groups @ self.due, self._groups @ self.seen
        return float(((due - seen) * (seen < due / 10)).max())

    @property
    def right(self) -> bool:
        gaps = np.abs(self._groups @ (self.due - self.seen))
        noise = np.sqrt(self._groups @ self.noise**2)
        return self.missed < REAL_SHARE and bool((gaps < REAL_SHARE + 4 * noise).all())


def shares(
    modes: Sequence[Mode],
    draws: np.ndarray,
    log_density: np.ndarray,
    effective_draws: float,
    rng: np.random.Generator,
) -> Shares:
    """The mode whose core and visits are best known sets the scale."""
    odds = [mode.log_mass + mode.shape.to_normal(draws, rng)[1] - log_density for mode in modes]
    visits = 2 * special.expit(np.fmax(odds, -np.inf))
    cores, errors = np.array([(mode.log_core, mode.error) for mode in modes]).T
    seen = visits.mean(1)
    home = (errors**2 + (visits.var(1) + 0.01) / (seen**2 * effective_draws)).argmin()
    ratios = np.exp(np.minimum(cores - cores[home], 100))
    due = seen[home] * ratios
    variance = (visits - ratios[:, None] * visits[home]).var(1) + np.maximum(due - seen, 0)
    noise = np.sqrt(variance / effective_draws + due**2 * (errors**2 + errors[home] ** 2))
    return Shares(due, seen, noise)

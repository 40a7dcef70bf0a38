"""A proposal for a density of several modes, with a part for each."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_mdl.numerics.bridge.proposal import Warp, best_proposal, candidate_proposals

EVEN_SHARE = 0.05
"""The weight that is spread evenly, so that a part without draws is still proposed."""


@dataclass(frozen=True)
class ModeMixture:
    """Maps points to standard normal z, as a `Warp` does. The size of z₀ picks the part.

    So z and −z lie in one part, and a move in z₀ carries a point to the same place in another
    mode.
    """

    parts: tuple[Warp, ...]
    weights: np.ndarray

    @property
    def size(self) -> int:
        return self.parts[0].size + 1

    def _log_shares(self, u: np.ndarray) -> np.ndarray:
        """How each point is divided among the parts, as (part, point)."""
        logs = np.array([part.to_normal(u)[1] for part in self.parts])
        logs = np.fmax(logs + np.log(self.weights)[:, None], -1e300)
        return special.log_softmax(logs, axis=0)

    def _assigned(self, u: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        shares = self._log_shares(u)
        chosen = (np.exp(shares[:-1]).cumsum(0) < rng.random(len(u))).sum(0)
        return chosen, shares[chosen, np.arange(len(u))]

    def to_normal(self, u: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        chosen, log_share = self._assigned(u, rng)
        z, log_q = np.empty((len(u), self.size)), np.empty(len(u))
        for k in np.unique(chosen):
            z[chosen == k, 1:], log_q[chosen == k] = self.parts[k].to_normal(u[chosen == k], rng)
        level = self.weights.cumsum()[chosen] - self.weights[chosen] * rng.random(len(u))
        z[:, 0] = special.ndtri(level / 2) * rng.choice([-1, 1], len(u))
        return z, log_q + np.log(self.weights[chosen]) - log_share

    def from_normal(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.searchsorted(self.weights.cumsum()[:-1], 2 * special.ndtr(-np.abs(z[:, 0])))
        u, log_q = np.empty_like(z[:, 1:]), np.empty(len(z))
        for k in np.unique(chosen):
            u[chosen == k], log_q[chosen == k] = self.parts[k].from_normal(z[chosen == k, 1:])
        log_share = self._log_shares(u)[chosen, np.arange(len(z))]
        return u, log_q + np.log(self.weights[chosen]) - log_share

    def refitted(
        self, draws: np.ndarray, log_density: np.ndarray, rng: np.random.Generator
    ) -> "ModeMixture":
        """Weighted as the draws are, with each part that has enough of them fitted anew."""
        chosen, log_share = self._assigned(draws, rng)
        counts, parts = np.bincount(chosen, minlength=len(self.parts)), list(self.parts)
        for k in np.flatnonzero(counts > 40 + 4 * self.size):
            held, fitted = np.split(np.flatnonzero(chosen == k), [counts[k] // 4])
            fits = candidate_proposals(draws[fitted], parts[k].discrete, None, rng)
            own = (log_density + log_share)[held]
            parts[k] = best_proposal([*fits, parts[k]], draws[held], own, rng)
        weights = (1 - EVEN_SHARE) * counts / counts.sum() + EVEN_SHARE / len(parts)
        return ModeMixture(tuple(parts), weights)

"""First-order Markov chains as components, for the EM driver."""

from collections.abc import Iterable

import numpy as np

from pymc_mdl.curves.em import BLOCK_ROWS, Rows
from pymc_mdl.curves.sequences import SequenceCounts

# EM can never leave a probability of zero, so no count is taken as less than this.
COUNT_FLOOR = 1e-9
SAMPLE_ROWS = 10_000


class MarkovFamily:
    """The features are 1 and the count of each step."""

    min_points = 1e-3

    def __init__(self, data: SequenceCounts):
        from scipy import sparse

        self.weights = np.bincount(data.pattern).astype(float)
        ones = sparse.csr_array(np.ones((len(self.weights), 1)))
        self.features = sparse.hstack([ones, data.counts], format="csr")
        steps = self.weights * data.counts.sum(axis=1)
        self.tolerance = max(0.005, 2e-5 * steps.sum())
        # Long and common sequences say most about the chains.
        self.chance = np.minimum(steps * (SAMPLE_ROWS / steps.sum()), 1.0)
        _, self.group_start, self.group = np.unique(
            data.source, return_index=True, return_inverse=True
        )
        self.stored = [
            Rows(self.features[start : start + BLOCK_ROWS].T, self.weights[start:][:BLOCK_ROWS])
            for start in range(0, len(self.weights), BLOCK_ROWS)
        ]

    def blocks(self) -> Iterable[Rows]:
        return self.stored

    def sample(self, rng: np.random.Generator) -> Rows:
        if len(self.weights) <= SAMPLE_ROWS:
            return Rows(self.features.T, self.weights)
        chosen = np.flatnonzero(rng.random(len(self.chance)) < self.chance)
        return Rows(self.features[chosen].T, self.weights[chosen] / self.chance[chosen])

    def probabilities(self, stats: np.ndarray) -> np.ndarray:
        """Each component's probability of each step, given its source."""
        counts = np.maximum(stats[:, 1:], COUNT_FLOOR)
        return counts / np.add.reduceat(counts, self.group_start, axis=1)[:, self.group]

    def coefficients(self, stats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coefficients = np.zeros(stats.shape)
        coefficients[:, 1:] = np.log(self.probabilities(stats))
        return coefficients, stats[:, 0] <= 0

    def limit_leap(self, leap: np.ndarray, stats: np.ndarray) -> np.ndarray:
        return np.maximum(leap, 0.1 * stats)

    def halve(self, stats: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        share = rng.beta(4, 4, size=stats.shape)
        share[:, 0] = 0.5
        return stats * share, stats * (1 - share)

"""Gaussian components with full covariances, for the EM driver."""

from collections.abc import Iterable

import numpy as np

from pymc_mdl.curves.em import BLOCK_ROWS, Rows

# Variances are in units of the data's own, in the same direction.
VARIANCE_FLOOR = 1e-12
# A few points that happen to line up are not a cluster: a component of under FEW times the minimum
# size must have at least THIN times the mixture's mean variance, in every direction.
FEW, THIN = 2, 0.005
SAMPLE_ROWS = 5000
MOST_STORED_FEATURES = 30_000_000


class GaussianFamily:
    """Works on whitened data, so that the units of the columns change nothing."""

    def __init__(self, standardised: np.ndarray, min_points: int):
        self.n, self.d = standardised.shape
        self.min_points = float(min_points)
        self.tolerance = max(0.02, 5e-6 * self.n)
        z, factor = np.linalg.qr(standardised)
        signs = np.sign(np.diag(factor))
        #: Standardised data are ``z @ self.root``.
        self.root = signs[:, None] * factor / np.sqrt(self.n)
        self.z = np.vstack([np.ones(self.n), (z * signs).T * np.sqrt(self.n)])
        # The features are the products of pairs of (1, z).
        self.first, self.second = np.triu_indices(self.d + 1)
        self.position = np.zeros((self.d + 1, self.d + 1), dtype=int)
        self.position[self.first, self.second] = np.arange(len(self.first))
        self.position[self.second, self.first] = np.arange(len(self.first))
        self.multiplier = np.where(self.first == self.second, -0.5, -1.0)
        fits_memory = self.n * len(self.first) <= MOST_STORED_FEATURES
        self.stored = list(self._build_blocks()) if fits_memory else None

    def blocks(self) -> Iterable[Rows]:
        return self.stored or self._build_blocks()

    def sample(self, rng: np.random.Generator) -> Rows:
        count = max(SAMPLE_ROWS, 10 * len(self.first))
        if self.n <= count:
            return self._rows(self.z)
        return self._rows(self.z[:, rng.choice(self.n, count, replace=False)], self.n / count)

    def moments(self, stats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each component's mean and covariance, on the whitened scale."""
        raw = stats[:, self.position] / np.maximum(stats[:, :1, None], 1e-100)
        means = raw[:, 0, 1:]
        return means, raw[:, 1:, 1:] - means[:, :, None] * means[:, None, :]

    def coefficients(self, stats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts = stats[:, 0]
        means, covariances = self.moments(stats)
        variances, axes = np.linalg.eigh(covariances)
        collapsed = (counts < self.min_points - 1e-6) | (variances[:, 0] < VARIANCE_FLOOR)
        variances = np.maximum(variances, VARIANCE_FLOOR)
        whiten = axes / np.sqrt(variances)[:, None, :]
        few = counts < FEW * self.min_points
        if few.any():
            typical = np.tensordot(counts / counts.sum(), covariances, 1)
            ratios = np.linalg.eigvalsh(whiten[few].mT @ typical @ whiten[few])
            collapsed[few] |= ratios[:, -1] > 1 / THIN
        affine = np.concatenate([-means[:, None, :] @ whiten, whiten], axis=1)
        coefficients = (affine @ affine.mT)[:, self.first, self.second] * self.multiplier
        coefficients[:, 0] -= 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        return coefficients, collapsed

    def limit_leap(self, leap: np.ndarray, stats: np.ndarray) -> np.ndarray:
        return leap

    def halve(self, stats: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        means, covariances = self.moments(stats)
        # Cut across a random direction, drawn towards the long axes on the standardised scale.
        across = rng.normal(size=(len(stats), self.d, 1))
        for _ in range(2):
            leaning = self.root.T @ covariances @ self.root @ across
            across = np.where(rng.random((len(stats), 1, 1)) < 0.5, leaning, across)
        across = self.root @ across
        shift = covariances @ across
        shift = (0.85 * shift / np.sqrt(across.mT @ shift))[:, :, 0]
        # Moving the mean and keeping the second moment about the old mean keeps the total.
        centre = np.column_stack([np.ones(len(stats)), means])
        shift = np.column_stack([np.zeros(len(stats)), shift])
        change = centre[:, self.first] * shift[:, self.second]
        change += shift[:, self.first] * centre[:, self.second]
        change *= stats[:, :1]
        return (stats + change) / 2, (stats - change) / 2

    def _build_blocks(self) -> Iterable[Rows]:
        for start in range(0, self.n, BLOCK_ROWS):
            yield self._rows(self.z[:, start : start + BLOCK_ROWS])

    def _rows(self, z: np.ndarray, weight: float = 1.0) -> Rows:
        return Rows(z[self.first] * z[self.second], np.full(z.shape[1], weight))

"""Gaussian components with full covariances, for the EM driver."""

from collections.abc import Iterable

import numpy as np

from pymc_mdl.curves.em import BLOCK_ROWS, Rows

# Variances are in units of the data's own, in the same direction.
VARIANCE_FLOOR = 1e-12
# A few points that happen to line up are not a cluster: a component of under FEW times the minimum
# size is given at least THIN times the mixture's mean variance, in every direction.
FEW, THIN, TIED = 2, 0.02, 1e-9
SAMPLE_ROWS = 5000
MOST_STORED_FEATURES = 30_000_000


class GaussianFamily:
    """Works on whitened data, so that the units of the columns change nothing."""

    def __init__(self, standardised: np.ndarray, min_points: int):
        self.n, self.d = standardised.shape
        self.min_points = float(min_points)
        self.tolerance = max(0.04, 5e-6 * self.n)
        z, factor = np.linalg.qr(standardised)
        signs = np.sign(np.diag(factor))
        #: Standardised data are ``z @ self.root``.
        self.root = signs[:, None] * factor / np.sqrt(self.n)
        self.z = np.vstack([np.ones(self.n), _snapped((z * signs).T * np.sqrt(self.n))])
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
        counts = np.maximum(stats[:, 0], 1e-100)
        raw = stats[:, self.position] / counts[:, None, None]
        means = raw[:, 0, 1:]
        covariances = raw[:, 1:, 1:] - means[:, :, None] * means[:, None, :]
        few = counts < FEW * self.min_points
        if few.any():
            variances, axes = np.linalg.eigh(covariances.T @ (counts / counts.sum()))
            spread = np.sqrt(np.maximum(variances, VARIANCE_FLOOR))
            ratios, turn = np.linalg.eigh((axes / spread).T @ covariances[few] @ (axes / spread))
            # Tied points are left at a variance of zero, to be refused as a collapse.
            ratios = np.where(ratios < TIED, 0.0, np.maximum(ratios, THIN))
            root = axes * spread @ turn
            covariances[few] = root * ratios[:, None, :] @ root.mT
        return means, covariances

    def coefficients(self, stats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, covariances = self.moments(stats)
        variances, axes = np.linalg.eigh(covariances)
        collapsed = (stats[:, 0] < self.min_points - 1e-6) | (variances[:, 0] < VARIANCE_FLOOR)
        variances = np.maximum(variances, VARIANCE_FLOOR)
        whiten = axes / np.sqrt(variances)[:, None, :]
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
        root = _snapped(self.root)
        for _ in range(2):
            leaning = root.T @ covariances @ root @ across
            across = np.where(rng.random((len(stats), 1, 1)) < 0.5, leaning, across)
        across = root @ across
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


def _snapped(values: np.ndarray) -> np.ndarray:
    """Drop the last digits, where a change of units leaves noise that would steer the search."""
    return np.round(values * 2**27) / 2**27

"""An importance density on the unit cube that is fitted to weighted points.

Each margin has a piecewise-linear density, which keeps the weights bounded and continuous, as
quasi-Monte Carlo needs. A mixture of Gaussian copulas on top follows ridges.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from pymc_mdl.numerics.integrate.importance import thinned

BINS = 32
COPULA_POINTS = 16_384
INDEPENDENT, WIDE = 0.1, 0.12
"""The shares of the copula's two guards: independent coordinates, and the whole fit widened."""


@dataclass(frozen=True)
class Margin:
    knots: np.ndarray
    heights: np.ndarray

    @cached_property
    def masses(self) -> np.ndarray:
        areas = np.diff(self.knots) * (self.heights[1:] + self.heights[:-1]) / 2
        return np.concatenate([[0], areas.cumsum()])

    @cached_property
    def tilts(self) -> np.ndarray:
        return np.diff(self.heights) / np.diff(self.knots)

    def quantile(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The point with probability `u` below it, and the density there."""
        piece = np.searchsorted(self.masses[1:-1], u)
        start, rest = self.heights[piece], u - self.masses[piece]
        density = np.sqrt(np.maximum(start**2 + 2 * self.tilts[piece] * rest, 1e-300))
        return self.knots[piece] + 2 * rest / (start + density), density

    def cdf(self, v: np.ndarray) -> np.ndarray:
        piece = np.searchsorted(self.knots[1:-1], v)
        step = v - self.knots[piece]
        return self.masses[piece] + step * (self.heights[piece] + self.tilts[piece] * step / 2)

    @classmethod
    def fit(cls, v: np.ndarray, weights: np.ndarray, pieces: int, dimension: int) -> "Margin":
        """`v` is sorted. The guards shrink with `dimension`, since all margins' costs multiply."""
        inner = np.interp(_crowded(pieces)[1:-1], weights.cumsum() - weights / 2, v)
        # Knots at growing distances let the density fall away beyond a narrow peak.
        ladder = 0.3 * 4.0 ** np.arange(8)
        left = inner[0] - max(inner[1] - inner[0], 1e-12) * ladder
        right = inner[-1] + max(inner[-1] - inner[-2], 1e-12) * ladder
        outer = [*left[left > inner[0] / 3], *right[1 - right > (1 - inner[-1]) / 3]]
        knots = np.unique(np.concatenate([[0, 1], inner, outer]).clip(0, 1))
        widths = np.diff(knots)
        piece = np.searchsorted(knots[1:-1], v)
        toward = (v - knots[piece]) / widths[piece]
        support = (np.append(widths, 0) + np.append(0, widths)) / 2
        shares = np.ones(len(knots)) * support
        # A few EM steps on the mixture of hat functions: the first alone would blur the shape.
        for _ in range(3):
            heights = shares / support
            right_part = toward * heights[piece + 1]
            right_part /= right_part + (1 - toward) * heights[piece] + 1e-300
            shares = np.bincount(piece + 1, weights * right_part, len(knots))
            shares += np.bincount(piece, weights * (1 - right_part), len(knots))
        floor = min(0.05, 0.3 / dimension)
        shares = shares / shares.sum() + floor * (support + 1 / len(knots)) / 2
        # Mass that was missed most often lies just beyond the mass that was seen.
        shares[np.isin(knots, [*left[:3], *right[:3]])] += 0.015 * min(1, 4 / dimension) ** 3
        return cls(knots, shares / shares.sum() / support)


@dataclass(frozen=True)
class Gaussian:
    share: float
    mean: np.ndarray
    factor: np.ndarray

    def log_density(self, z: np.ndarray) -> np.ndarray:
        white = np.linalg.inv(self.factor) @ (z - self.mean[:, None])
        return np.log(self.share) - np.log(np.diag(self.factor)).sum() - (white**2).sum(0) / 2


@dataclass(frozen=True)
class Proposal:
    """Uniform as long as it has neither margins nor a copula."""

    dimension: int
    margins: tuple[Margin, ...] = ()
    copula: tuple[Gaussian, ...] = ()

    def draw(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cube points and their log density, from `dimension + 1` rows of uniform numbers."""
        u = uniform[:-1]
        if self.copula:
            z = ndtri(u)
            chosen = np.searchsorted(np.cumsum([c.share for c in self.copula])[:-1], uniform[-1])
            for index, part in enumerate(self.copula):
                z[:, chosen == index] = part.mean[:, None] + part.factor @ z[:, chosen == index]
            u = ndtr(z.clip(-8, 8))
        v, densities = self.from_ranks(u)
        log_density = np.log(densities).sum(0)
        return v, log_density + self._log_copula(z) if self.copula else log_density

    def log_density(self, v: np.ndarray) -> np.ndarray:
        total = self._log_copula(self.scores(v)) if self.copula else np.zeros(v.shape[1])
        for margin, row in zip(self.margins, v, strict=False):
            total += np.log(np.interp(row, margin.knots, margin.heights))
        return total

    def from_ranks(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cube points at marginal probabilities `u`, and each margin's density there."""
        if not self.margins:
            return u, np.ones_like(u)
        v, densities = np.empty_like(u), np.empty_like(u)
        for j, margin in enumerate(self.margins):
            v[j], densities[j] = margin.quantile(u[j])
        return v, densities

    def ranks(self, v: np.ndarray) -> np.ndarray:
        if not self.margins:
            return v
        return np.stack([margin.cdf(row) for margin, row in zip(self.margins, v, strict=True)])

    def scores(self, v: np.ndarray) -> np.ndarray:
        """The normal scores of cube points, in which every margin is standard normal."""
        return ndtri(self.ranks(v).clip(1e-15, 1 - 1e-15))

    def from_scores(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cube points at normal scores `z`, and dv/dz."""
        v, densities = self.from_ranks(ndtr(z))
        return v, np.exp(-(z**2) / 2) / (np.sqrt(2 * np.pi) * densities)

    def log_score_density(self, z: np.ndarray) -> np.ndarray:
        shape = self._log_copula(z) if self.copula else 0
        return shape - (z**2).sum(0) / 2 - len(z) / 2 * np.log(2 * np.pi)

    @cached_property
    def score_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the precision of the normal scores."""
        parts = self.copula or (Gaussian(1.0, np.zeros(self.dimension), np.eye(self.dimension)),)
        mean = np.sum([c.share * c.mean for c in parts], axis=0)
        seconds = [c.share * (c.factor @ c.factor.T + np.outer(c.mean, c.mean)) for c in parts]
        return mean, np.linalg.inv(np.sum(seconds, axis=0) - np.outer(mean, mean))

    def _log_copula(self, z: np.ndarray) -> np.ndarray:
        return logsumexp([c.log_density(z) for c in self.copula], axis=0) + (z**2).sum(0) / 2

    def refitted(self, v: np.ndarray, weights: np.ndarray, spiky: bool = False) -> "Proposal":
        dimension, effective = len(v), 1 / (weights @ weights)
        pieces = int(np.clip(np.sqrt(effective / dimension), 12 if spiky else 4, 24))
        margins = []
        kept = slice(None) if spiky else weights > 1e-6 * weights.mean()
        for row in v[:, kept]:
            order = np.argsort(row)
            own = weights[kept][order]
            own = _root_mean_squares(own) if spiky else own
            margins.append(Margin.fit(row[order], own, pieces, dimension))
        fitted = Proposal(dimension, tuple(margins))
        if dimension == 1:
            return fitted
        chosen, weights = thinned(weights, COPULA_POINTS)
        return replace(fitted, copula=_fit_copula(fitted.scores(v[:, chosen]), weights))


def _root_mean_squares(weights: np.ndarray) -> np.ndarray:
    """Each weight replaced by the root mean square of its neighbours, summing to one.

    That is the margin of least variance (Lepage 1978). It gives more points to a range whose mass
    lies in rare spikes, as at a high gain of a choice rule, where the plain margin starves it.
    """
    edges = np.unique((_crowded(BINS) * len(weights)).astype(int))
    counts = np.diff(edges)
    roots = np.repeat(np.sqrt(np.add.reduceat(weights**2, edges[:-1]) / counts), counts)
    return roots / roots.sum()


def _crowded(pieces: int) -> np.ndarray:
    """Levels from 0 to 1 that crowd toward both ends, where a density changes fastest."""
    return np.sin(np.linspace(0, np.pi / 2, pieces + 1)) ** 2


def _fit_copula(z: np.ndarray, weights: np.ndarray) -> tuple[Gaussian, ...]:
    """A Gaussian mixture by weighted EM, or nothing if independence is nearly as good."""
    dimension, effective = len(z), 1 / (weights @ weights)
    entries = dimension * (dimension + 3) / 2
    count = int(np.clip(effective / (8 * entries), 1, 6))

    def component(share: np.ndarray) -> Gaussian:
        total = share.sum() + 1e-300
        mean = z @ share / total
        centred = z - mean[:, None]
        covariance = (centred * share) @ centred.T / total
        # Shrinking guards a component that rests on few points; widening bounds the weights.
        doubt = min(1.0, dimension * (share @ share) / total**2)
        covariance = (1 - doubt) * covariance + (doubt + 1e-9) * np.eye(dimension)
        widened = covariance * (1 + 0.5 / np.sqrt(dimension))
        return Gaussian(total, mean, np.linalg.cholesky(widened))

    # Dependence may lie in the signs or, as in a funnel, only in the sizes of the scores.
    dependence = 0.0
    for feature in (z, z**2):
        centred = feature - (feature @ weights)[:, None]
        covariance = (centred * weights) @ centred.T + 1e-12 * np.eye(dimension)
        log_det = np.linalg.slogdet(covariance)[1] - np.log(np.diag(covariance)).sum()
        dependence = max(dependence, -log_det / 2 - entries / effective)
    if dependence < 0.2:
        return ()
    # Start from slices along the main axis, each split by distance from the centre.
    main = np.linalg.eigh((z * weights) @ z.T)[1][:, -1] @ z
    inner = (z**2).sum(0) < weights @ (z**2).sum(0)
    slices = np.searchsorted(ndtri(np.linspace(0, 1, max(count - 1, 1) + 1)[1:-1]), main)
    labels = np.where(inner, count - 1, slices)
    shares = (labels == np.arange(count)[:, None]) * weights
    for _ in range(8 if count > 1 else 1):
        parts = [component(share) for share in shares if share.sum() > 1e-3]
        logs = np.array([part.log_density(z) for part in parts])
        shares = np.exp(logs - logs.max(0))
        shares *= weights / shares.sum(0)
    whole = component(weights)
    wide = Gaussian(WIDE, whole.mean, whole.factor * np.sqrt(1 + 5 / np.sqrt(dimension)))
    independent = Gaussian(INDEPENDENT, np.zeros(dimension), np.eye(dimension))
    scale = (1 - WIDE - INDEPENDENT) / sum(part.share for part in parts)
    return (*(replace(part, share=part.share * scale) for part in parts), wide, independent)

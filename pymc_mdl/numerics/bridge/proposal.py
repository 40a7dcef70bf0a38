"""The density that bridge sampling compares a posterior with: fitted margins, joined normally."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from scipy import linalg, special

from pymc_mdl.core.errors import NumericalError

LOG_SQRT_2PI = 0.5 * np.log(2 * np.pi)


@cache
def _shape_grid() -> tuple[np.ndarray, ...]:
    """Normal scores, and for each (skew, tail weight) its quantiles and their weights."""
    scores = np.linspace(-2.6, 2.6, 41)
    grid = np.meshgrid(np.linspace(-1.2, 1.2, 61), np.exp(np.arange(-36, 19) / 30))
    skew, tail = (axis.ravel() for axis in grid)
    angle = (np.arcsinh(scores)[:, None] + skew) / tail
    slope = np.cosh(angle) / tail / np.hypot(1, scores)[:, None]
    share = np.exp(-(scores**2) / 2) / np.exp(-(scores**2) / 2).sum()
    return scores, skew, tail, np.sinh(angle), share[:, None] / slope**2


@dataclass(frozen=True)
class SmoothMargins:
    """y = sinh(tail · asinh((u − centre) / scale) − skew), after Jones and Pewsey (2009)."""

    centre: np.ndarray
    scale: np.ndarray
    skew: np.ndarray
    tail: np.ndarray

    @classmethod
    def fit(cls, draws: np.ndarray, bend: bool) -> "SmoothMargins":
        mean, sd = draws.mean(0), draws.std(0)
        sd = np.where(sd > 0, sd, 1.0)
        if not bend:
            return cls(mean, sd, np.zeros_like(sd), np.ones_like(sd))
        # Weighted least squares of the sample's quantiles on those of every shape in a grid.
        scores, skew, tail, curve, weight = _shape_grid()
        quantiles = np.quantile((draws - mean) / sd, special.ndtr(scores), axis=0).T
        total = weight.sum(0)
        curve_mean = (weight * curve).sum(0) / total
        centred = curve - curve_mean
        level = quantiles @ weight / total
        covariance = quantiles @ (weight * centred)
        slope = np.maximum(covariance / (weight * centred**2).sum(0), 1e-100)
        misfit = (quantiles**2 @ weight - total * level**2 - slope * covariance) / slope**2
        rows, best = np.arange(len(sd)), misfit.argmin(1)
        normal = np.argmin(np.abs(skew) + np.abs(tail - 1))
        # Bending a margin that is normal within its noise would only add that noise.
        bent = (misfit[:, normal] - misfit[rows, best] > 6 / len(draws)) & (
            slope[rows, best] > 1e-50
        )
        centre = mean + sd * (level - slope * curve_mean)[rows, best]
        return cls(
            np.where(bent, centre, mean),
            np.where(bent, sd * slope[rows, best], sd),
            np.where(bent, skew[best], 0.0),
            np.where(bent, tail[best], 1.0),
        )

    @property
    def bent(self) -> np.ndarray:
        return np.flatnonzero((self.skew != 0) | (self.tail != 1))

    def _log_slope(self, inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
        constant = np.log(self.tail / self.scale).sum()
        return constant + 0.5 * np.log((1 + outer**2) / (1 + inner**2)).sum(1)

    def forward(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """y, and ln |dy/du|."""
        y, bent = (u - self.centre) / self.scale, self.bent
        inner = y[:, bent]
        y[:, bent] = outer = np.sinh(self.tail[bent] * np.arcsinh(inner) - self.skew[bent])
        return y, self._log_slope(inner, outer)

    def backward(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """u, and ln |dy/du|."""
        standard, bent = y.copy(), self.bent
        outer = y[:, bent]
        inner = np.sinh((np.arcsinh(outer) + self.skew[bent]) / self.tail[bent])
        standard[:, bent] = inner
        return self.centre + self.scale * standard, self._log_slope(inner, outer)

    def score(self, u: np.ndarray, y: np.ndarray, score_in_u: np.ndarray) -> np.ndarray:
        """The gradient of the log density of y."""
        inner = (u - self.centre) / self.scale
        stretch = np.hypot(1, inner) / (self.tail * np.hypot(1, y))
        return (score_in_u * self.scale + inner / (1 + inner**2)) * stretch - y / (1 + y**2)


@dataclass(frozen=True)
class SteppedMargin:
    """Gives each value that an integer took a stretch of the normal line, as long as its share."""

    values: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, draws: np.ndarray) -> "SteppedMargin":
        values, counts = np.unique(draws, return_counts=True)
        if values[-1] - values[0] < len(draws):
            padded = np.bincount((draws - values[0]).astype(int)) + 0.5
            # A count goes on past the values that were seen. An indicator has no others.
            tail = 0.5 ** np.arange(2, 6 if len(padded) > 2 else 2)
            padded = np.concatenate([tail[::-1], padded, tail])
            return cls(values[0] - len(tail) + np.arange(len(padded)), padded / padded.sum())
        return cls(values, counts / counts.sum())

    def _log_slope(self, index: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.log(self.shares[index]) + y**2 / 2 + LOG_SQRT_2PI

    def forward(
        self, u: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """y is anywhere in the value's stretch or, without `rng`, in its middle."""
        index = np.searchsorted(self.values, u).clip(max=len(self.values) - 1)
        level = self.shares.cumsum()[index] - self.shares[index] * (
            rng.random(len(u)) if rng else 0.5
        )
        y = special.ndtri(level.clip(1e-15, 1 - 1e-15))
        return y, np.where(self.values[index] == u, self._log_slope(index, y), -np.inf)

    def backward(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        index = np.searchsorted(self.shares.cumsum()[:-1], special.ndtr(y))
        return self.values[index], self._log_slope(index, y)


class Mapped(Protocol):
    """A map between points u and standard normal z. Both ways also give ln q(u)."""

    @property
    def size(self) -> int: ...

    def to_normal(
        self, u: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def from_normal(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Warp:
    """The map of a density with one mode."""

    discrete: np.ndarray
    smooth: SmoothMargins
    stepped: tuple[SteppedMargin, ...]
    mean: np.ndarray
    root: np.ndarray

    @property
    def size(self) -> int:
        return len(self.mean)

    def _log_normal(self, z: np.ndarray) -> np.ndarray:
        constant = np.log(np.diag(self.root)).sum() + len(self.mean) * LOG_SQRT_2PI
        return -0.5 * np.einsum("ij,ij->i", z, z) - constant

    def to_normal(
        self, u: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        y, log_slope = _to_margins(u, self.discrete, self.smooth, self.stepped, rng)
        z = linalg.solve_triangular(self.root, (y - self.mean).T, lower=True, check_finite=False).T
        return z, self._log_normal(z) + log_slope

    def from_normal(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y = self.mean + z @ self.root.T
        if not self.stepped:
            u, log_slope = self.smooth.backward(y)
            return u, self._log_normal(z) + log_slope
        u = np.empty_like(y)
        u[:, ~self.discrete], log_slope = self.smooth.backward(y[:, ~self.discrete])
        for column, margin in zip(np.flatnonzero(self.discrete), self.stepped, strict=True):
            u[:, column], term = margin.backward(y[:, column])
            log_slope += term
        return u, self._log_normal(z) + log_slope


def _to_margins(
    u: np.ndarray,
    discrete: np.ndarray,
    smooth: SmoothMargins,
    stepped: tuple[SteppedMargin, ...],
    rng: np.random.Generator | None,
) -> tuple[np.ndarray, np.ndarray]:
    y = np.empty_like(u)
    y[:, ~discrete], log_slope = smooth.forward(u[:, ~discrete])
    for column, margin in zip(np.flatnonzero(discrete), stepped, strict=True):
        y[:, column], term = margin.forward(u[:, column], rng)
        log_slope += term
    return y, log_slope


def _shrunk_covariance(y: np.ndarray) -> np.ndarray:
    """Correlations shrunk by their own noise (Schäfer and Strimmer 2005)."""
    count, size = y.shape
    sd = np.where(y.std(0) > 0, y.std(0), 1.0)
    standard = (y - y.mean(0)) / sd
    correlation = standard.T @ standard / count
    off = ~np.eye(size, dtype=bool)
    noise = ((1 - correlation[off] ** 2) ** 2).sum() / count
    shrinkage = np.clip(noise / max((correlation[off] ** 2).sum(), 1e-300), 1e-10, 1)
    return np.where(off, (1 - shrinkage) * correlation, 1.0) * np.outer(sd, sd)


def _covariance(y: np.ndarray) -> np.ndarray:
    covariance = np.atleast_2d(np.cov(y.T))
    return covariance + 1e-10 * np.diag(np.diag(covariance) + 1e-10)


def covariance_root(y: np.ndarray) -> np.ndarray:
    """A Cholesky factor of the draws' covariance, shrunk if they are few."""
    return np.linalg.cholesky(_covariance(y) if len(y) > 4 * y.shape[1] else _shrunk_covariance(y))


def _score_matched(y: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal of least Fisher divergence, which is exact for a normal target."""
    root = np.linalg.cholesky(_covariance(y))
    values, vectors = np.linalg.eigh(root.T @ _covariance(score) @ root)
    half = root @ vectors * np.maximum(values, 1e-12) ** -0.25
    covariance = half @ half.T
    return y.mean(0) + covariance @ score.mean(0), covariance


def candidate_proposals(
    draws: np.ndarray, discrete: np.ndarray, score: np.ndarray | None, rng: np.random.Generator
) -> list[Warp]:
    """Several fits to the draws, to be chosen among on other draws."""
    stepped = tuple(SteppedMargin.fit(column) for column in draws[:, discrete].T)
    margins = [SmoothMargins.fit(draws[:, ~discrete], bend=False)]
    if not discrete.all() and (bent := SmoothMargins.fit(draws[:, ~discrete], True)).bent.size:
        margins.append(bent)
    proposals = []
    for smooth in margins:
        y, _ = _to_margins(draws, discrete, smooth, stepped, rng)
        fits = [(y.mean(0), _shrunk_covariance(y))]
        if len(draws) > 2 * draws.shape[1] > 2:
            fits.append((y.mean(0), _covariance(y)))
            if score is not None:
                fits.append(_score_matched(y, smooth.score(draws, y, score)))
        for mean, covariance in fits:
            root, failed = linalg.lapack.dpotrf(covariance, lower=True)
            if not failed and np.isfinite(root).all():
                proposals.append(Warp(discrete, smooth, stepped, mean, root))
    return proposals


def best_proposal[P: Mapped](
    candidates: Sequence[P], draws: np.ndarray, log_density: np.ndarray, rng: np.random.Generator
) -> P:
    """The candidate of least Kullback-Leibler divergence on draws that it was not fitted to."""
    if not candidates:
        raise NumericalError("No proposal could be fitted to the draws. Sample for longer.")
    ratios = np.array([log_density - each.to_normal(draws, rng)[1] for each in candidates])
    ratios = ratios[:, np.isfinite(ratios).all(0)]
    return candidates[int(ratios.mean(1).argmin())] if ratios.size else candidates[0]

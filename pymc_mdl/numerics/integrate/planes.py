"""A proposal for Jeffreys' prior of logits η = Zx + c, over the whole space.

Nearly all of its mass lies far out, in thin tubes where only k logits are near zero. By the
Cauchy–Binet formula its square, det ZᵀWZ, is a sum over the sets S of k rows, of which each term
is the square of a density that is easy to draw from: independent logits for the rows of S. So S is
drawn first and then x. The term's share of the sum, p(S | x), makes the weight unbiased for any
integrand, and bounded for this one. Points lie along the last axis.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

DEPENDENT, ON_THE_RAY = 1e-12, 1e-9
"""A row lies in the span of others within this squared sine, and for the last row this sine."""
NEARER = 1 - 1e-5
"""Rounding must not decide the ties of a row with itself, since it depends on the rows' order."""
CACHED, RIDGE = 100_000, 1e-14


@dataclass(frozen=True, eq=False)
class Planes:
    normals: np.ndarray
    """Z, as (row, coordinate), of full rank."""
    offsets: np.ndarray
    trials: np.ndarray
    """Each row's weight in W, beside the logistic variance."""
    fold: Callable[[np.ndarray], np.ndarray]
    """Takes `folds` points to each one of the region, and points that have no such image to NaN."""
    folds: int

    @property
    def dimension(self) -> int:
        """With the one that every proposal gets: a number for each row of S, and for its logit."""
        return 2 * self.normals.shape[1] - 1

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.linalg.norm(self.normals, axis=1)

    @cached_property
    def _directions(self) -> np.ndarray:
        return self.normals / self._lengths[:, None]

    @cached_property
    def _products(self) -> np.ndarray:
        return (self.normals[:, :, None] * self.normals[:, None]).reshape(len(self.normals), -1)

    def _chunks(self, x: np.ndarray) -> list[np.ndarray]:
        return np.array_split(
            x, -(-x.shape[1] // max(CACHED // len(self.normals), 16)) or 1, axis=1
        )

    def draw(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points, and the log of what stands in for their density."""
        points, logs = zip(*map(self._draw, self._chunks(uniform)), strict=True)
        return np.hstack(points), np.hstack(logs)

    def _draw(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for_logits, for_rows = np.split(uniform, 2)
        rows, log_chance = self._rows(for_rows)
        logits = 2 * np.log(np.tan(np.pi / 2 * for_logits.T))
        chosen = self.normals[rows]
        x = np.linalg.solve(chosen, (logits - self.offsets[rows])[..., None])[..., 0].T
        log_root = np.linalg.slogdet(chosen)[1] - np.log(2 * np.cosh(logits / 2)).sum(1)
        log_density = log_chance + log_root - len(x) * np.log(np.pi)
        folded = self.fold(x)
        kept = np.isfinite(folded).all(0)
        log_share = 2 * log_root[kept] + np.log(self.trials[rows[kept]]).sum(1)
        log_share = np.minimum(log_share - 2 * self.log_volume(x[:, kept]), 0)
        log_order = self._log_last(rows[kept]) - math.lgamma(len(x))
        log_density[kept] -= log_share + log_order - math.log(self.folds)
        return folded, log_density

    def _log_last(self, rows: np.ndarray) -> np.ndarray:
        """About how likely the last row was to be drawn last. Any rule would be unbiased."""
        count, size = rows.shape
        rays = np.linalg.inv(self.normals[rows]).swapaxes(1, 2).reshape(-1, size)
        nearer = np.count_nonzero(abs(rays @ self.normals.T) < NEARER, axis=1).reshape(count, size)
        chances = _nearness(np.maximum(nearer - size + 1, 0), size)
        return np.log(chances[:, -1] / chances.sum(1))

    def _rows(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Independent rows, (point, k), and the log probability of each sequence.

        All but the last leave a ray, and the mass is where the last is one of the nearest to it.
        """
        (size, count), roots = uniform.shape, self.trials**0.5
        rows, log_chance, each = np.empty((count, size), int), np.zeros(count), np.arange(count)
        unspanned, rest = np.ones((1, len(roots))), np.tile(np.eye(size), (count, 1, 1))
        for step in range(size - 1):
            rows[:, step], log_own = _chosen((unspanned > DEPENDENT) * roots, uniform[step])
            new = np.einsum("pij,pj->pi", rest, self._directions[rows[:, step]])
            new = np.einsum("pij,pj->pi", rest, new)
            new /= np.linalg.norm(new, axis=1, keepdims=True)
            rest -= new[:, :, None] * new[:, None]
            if step < size - 2:
                unspanned = unspanned - (new @ self._directions.T) ** 2
            log_chance += log_own
        ray = rest[each, np.einsum("pii->pi", rest).argmax(1)]
        distances = abs(ray / np.linalg.norm(ray, axis=1, keepdims=True) @ self.normals.T)
        distances[is_on := distances < ON_THE_RAY * self._lengths] = np.inf
        order, ranks = np.argsort(distances, axis=1), np.arange(len(roots))
        weights = roots[order] * _nearness(ranks, size)
        weights[ranks >= len(roots) - np.count_nonzero(is_on, axis=1)[:, None]] = 0
        rank, log_own = _chosen(weights, uniform[-1])
        rows[:, -1] = order[each, rank]
        return rows, log_chance + log_own

    def _weights(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """η and W, as (point, row)."""
        logits = x.T @ self.normals.T + self.offsets
        odds = np.exp(-np.minimum(abs(logits), 300))
        return logits, self.trials * odds / (1 + odds) ** 2

    def _summed(self, weights: np.ndarray) -> np.ndarray:
        size = self.normals.shape[1]
        return (weights @ self._products).reshape(-1, size, size) * (1 + RIDGE * np.eye(size))

    def information(self, x: np.ndarray) -> np.ndarray:
        """ZᵀWZ, as (point, k, k)."""
        return np.concatenate([self._summed(self._weights(own)[1]) for own in self._chunks(x)])

    def log_volume(self, x: np.ndarray) -> np.ndarray:
        return np.linalg.slogdet(self.information(x))[1] / 2

    def derivatives(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`log_volume`, its gradient (Firth 1993), and a metric."""
        logits, weights = self._weights(x)
        information = self._summed(weights)
        leverages = weights * (
            np.linalg.inv(information).reshape(len(logits), -1) @ self._products.T
        )
        gradient = leverages * np.tanh(logits / 2) @ self.normals / -2
        metric = self._summed(leverages * weights / self.trials)
        return np.linalg.slogdet(information)[1] / 2, gradient.T, metric.T


def _nearness(ranks: np.ndarray, size: int) -> np.ndarray:
    """The mass falls with the last row's rank, and more steeply in more dimensions."""
    return (1 + 3 * (size - 1) * size / (ranks + size)) / (ranks + size)


def _chosen(weights: np.ndarray, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each number a column, by its own row of weights or one for all, and its log chance."""
    sums = weights.cumsum(1)
    columns = (sums >= (uniform * sums[:, -1])[:, None]).argmax(1)
    return columns, np.log(weights[np.arange(len(sums)), columns] / sums[:, -1])

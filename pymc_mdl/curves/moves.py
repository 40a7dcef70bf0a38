"""Starting points for a mixture, made from a fitted one of another size."""

import numpy as np

from pymc_mdl.curves.em import (
    LOWEST_EXPONENT,
    Family,
    Rows,
    log_joint_coefficients,
    responsibilities,
)

# Candidates are improved for this many steps, with the rest of the mixture held fixed.
PARTIAL_STEPS = 8
FEWEST_SPLITS = 12
INSERTIONS = 24


def larger_starts(
    family: Family, rows: Rows, stats: np.ndarray, extra: int, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Up to ``count`` splits and as many insertions, with ``extra`` more components."""
    shares, log_lik = responsibilities(rows, log_joint_coefficients(family, stats)[0])
    parents, left, right = _splits(family, rows, stats, shares, rng)
    starts = []
    for last in range(extra - 1, min(extra - 1 + count, len(parents))):
        chosen = [*range(extra - 1), last]
        starts.append(
            np.vstack([np.delete(stats, parents[chosen], 0), left[chosen], right[chosen]])
        )
    new = _insertions(family, rows, stats, shares, log_lik, rng)
    for last in range(extra - 1, min(extra - 1 + count, len(new))):
        starts.append(np.vstack([stats, new[: extra - 1], new[last]]))
    return starts


def smaller_starts(
    family: Family, rows: Rows, stats: np.ndarray, fewer: int, count: int
) -> list[np.ndarray]:
    """Up to ``count`` deletions of ``fewer`` components, and as many mergers."""
    shares, _ = responsibilities(rows, log_joint_coefficients(family, stats)[0])
    shares /= rows.weights
    weights = stats[:, 0] / stats[:, 0].sum()
    rest = np.log(np.maximum(1 - shares, 1e-16)) @ rows.weights
    order = np.argsort(rows.weights.sum() * np.log1p(-weights) - rest)
    starts = [
        np.delete(stats, [*order[: fewer - 1], last], 0) for last in order[fewer - 1 :][:count]
    ]
    if fewer == 1:
        overlap = (shares * rows.weights) @ shares.T
        length = np.sqrt(np.diag(overlap))
        first, second = np.triu_indices(len(stats), 1)
        alike = overlap[first, second] / (length[first] * length[second])
        for pair in np.argsort(-alike)[:count]:
            both = [first[pair], second[pair]]
            starts.append(np.vstack([np.delete(stats, both, 0), stats[both].sum(axis=0)]))
    return starts


def _splits(
    family: Family, rows: Rows, stats: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best split found for each component, most promising first."""
    parents = np.tile(np.arange(len(stats)), -(-FEWEST_SPLITS // len(stats)))
    whole, owned = rows.sums(shares)[parents], shares[parents]
    halves = np.vstack(family.halve(stats[parents], rng))
    failed = np.zeros(len(parents), dtype=bool)
    for _ in range(PARTIAL_STEPS):
        coefficients, collapsed = log_joint_coefficients(family, halves, normalised=False)
        left, right = np.split(coefficients, 2)
        failed |= collapsed.reshape(2, -1).any(axis=0)
        odds_against = _exp(rows.log_density(right - left))
        to_left = rows.sums(owned / (1 + odds_against))
        halves = np.vstack([to_left, whole - to_left])
    before = log_joint_coefficients(family, whole, normalised=False)[0]
    gain = ((left - before) * whole).sum(axis=1) + (owned * np.log1p(odds_against)).sum(axis=1)
    order = np.argsort(-gain)
    order = order[~failed[order]]
    # Another split of the same component ranks behind the best split of every component.
    is_best = np.zeros(len(order), dtype=bool)
    is_best[np.unique(parents[order], return_index=True)[1]] = True
    order = np.concatenate([order[is_best], order[~is_best]])
    return parents[order], halves[order], halves[len(parents) + order]


def _insertions(
    family: Family,
    rows: Rows,
    stats: np.ndarray,
    shares: np.ndarray,
    log_lik: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """New components grown around random rows, most promising first."""
    total = rows.weights.sum()
    seeds = rng.integers(len(log_lik), size=INSERTIONS)
    parents = stats[shares[:, seeds].argmax(axis=0)]
    breadth = np.exp(rng.uniform(np.log(0.03), np.log(0.6), size=(INSERTIONS, 1)))
    new = breadth * ((1 - breadth) * rows.take(seeds) * parents[:, :1] + breadth * parents) / 2
    for _ in range(PARTIAL_STEPS):
        coefficients, failed = log_joint_coefficients(family, new, normalised=False)
        remaining = np.maximum(total - new[:, 0], 1e-9 * total)
        coefficients[:, 0] -= np.log(remaining)
        odds = rows.log_density(coefficients)
        odds -= log_lik
        odds = _exp(odds)
        new = rows.sums(odds / (1 + odds) * rows.weights)
    gain = np.log1p(odds) @ rows.weights + total * np.log(remaining / total)
    order = np.argsort(-gain)
    order = order[~failed[order]]
    # Seeds that grew into the same component count once.
    claimed = odds[order] / (1 + odds[order])
    claimed /= np.linalg.norm(claimed, axis=1, keepdims=True)
    return new[order[~np.tril(claimed @ claimed.T > 0.7, -1).any(axis=1)]]


def _exp(exponent: np.ndarray) -> np.ndarray:
    return np.exp(exponent.clip(LOWEST_EXPONENT, -LOWEST_EXPONENT, out=exponent), out=exponent)

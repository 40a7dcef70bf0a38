"""The possible outcomes of multinomial experiments."""

import math

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy


def count_outcomes(totals: np.ndarray, sizes: np.ndarray, limit: int) -> int:
    """How many outcomes there are, or any number above `limit` once that is passed."""
    count = 1
    for total, size in zip(totals, sizes, strict=True):
        count *= math.comb(int(total + size - 1), int(size - 1))
        if count > limit:
            break
    return count


def _compositions(total: int, size: int) -> np.ndarray:
    parts = np.zeros((0, 1), dtype=int)
    for _ in range(size - 1):
        choices = total - parts.sum(0) + 1
        taken = np.arange(choices.sum()) - np.repeat(choices.cumsum() - choices, choices)
        parts = np.vstack([np.repeat(parts, choices, axis=1), taken])
    return np.vstack([parts, total - parts.sum(0)])


def all_outcomes(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Every table of counts, as (cell, outcome)."""
    tables = [_compositions(total, size) for total, size in zip(totals, sizes, strict=True)]
    index = np.indices([table.shape[1] for table in tables]).reshape(len(tables), -1)
    return np.vstack([table[:, i] for table, i in zip(tables, index, strict=True)]).astype(float)


def log_multiplicity(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """ln of the number of trial sequences that give each table."""
    return gammaln(totals + 1).sum() - gammaln(counts + 1).sum(0)


def free_multinomial_complexity(total: int, size: int) -> float:
    """NML's ln normaliser, by the recurrence of Kontkanen and Myllymäki (2007)."""
    terms = []
    for start in range(0, total + 1, 2**20):
        hits = np.arange(start, min(start + 2**20, total + 1))
        pair = np.stack([hits, total - hits])
        terms.append(
            logsumexp(log_multiplicity(pair, np.array(total)) + xlogy(pair, pair / total).sum(0))
        )
    logs = [0.0, float(logsumexp(terms))]
    for categories in range(1, size - 1):
        logs.append(float(np.logaddexp(logs[-1], np.log(total / categories) + logs[-2])))
    return logs[size - 1]

"""The subset of least residual sum of squares at each size, exactly.

A node of the tree fixes some columns as included and leaves others free. It holds the triangular
factor of the free columns and the response, with the fixed columns projected out. Child ``j``
fixes the first ``j`` free columns and drops the next. Dropping a column never lowers the residual
sum of squares, which bounds everything below a child. Only rotations touch the factor, so the
condition number is never squared.
"""

import math

import numba
import numpy as np

# The kernel returns this often, so that Python can act on an interrupt.
NODES_PER_CALL = 200_000


def best_columns(factor: np.ndarray, sizes: list[int]) -> dict[int, list[int]]:
    """The best columns for each size. ``factor`` is R of the centred matrix [X y]."""
    p = len(factor) - 1
    factors = np.zeros((p + 1, p + 1, p + 1))
    factors[0] = factor
    columns = np.tile(np.arange(p), (p + 1, 1))
    # Nothing beats minus infinity, so sizes that are not wanted keep no branch alive.
    best_rss = np.full(p + 1, -np.inf)
    best_rss[[size for size in sizes if size > 0]] = np.inf
    best = np.zeros((p + 1, p), dtype=np.int64)
    fixed, child = np.zeros(p + 1, dtype=np.int64), np.full(p + 1, p, dtype=np.int64)
    rss_without, row = np.zeros((p + 1, p)), np.zeros(p)
    depth = 0
    while depth >= 0:
        depth = _walk(depth, factors, columns, fixed, child, rss_without, row, best_rss, best)
    return {size: sorted(best[size, :size].tolist()) for size in sizes}


@numba.njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _walk(
    depth: int,
    factors: np.ndarray,
    columns: np.ndarray,
    fixed: np.ndarray,
    child: np.ndarray,
    rss_without: np.ndarray,
    row: np.ndarray,
    best_rss: np.ndarray,
    best: np.ndarray,
) -> int:
    """Go on, depth first. The node at ``depth`` has ``p - depth`` columns, fixed ones first."""
    p = len(row)
    for _ in range(NODES_PER_CALL):
        r, first, end = factors[depth], fixed[depth], p - depth
        if child[depth] == p:
            _sort_columns(r, columns[depth], rss_without[depth], row, first, end)
            rss = r[end, end] ** 2
            for size in range(end, first, -1):
                if rss < best_rss[size]:
                    best_rss[size] = rss
                    for i in range(size):
                        best[size, i] = columns[depth, i]
                rss += r[size - 1, end] ** 2
            child[depth] = end - 2

        # Weak columns are dropped first: good subsets found early tighten the bound.
        drop, to_beat = child[depth], -np.inf
        for size in range(drop + 2, end):
            if best_rss[size] > to_beat:
                to_beat = best_rss[size]
        while drop >= first:
            if best_rss[drop + 1] > to_beat:
                to_beat = best_rss[drop + 1]
            if rss_without[depth, drop] < to_beat:
                break
            drop -= 1
        if drop < first:
            depth -= 1
            if depth < 0:
                break
            continue

        child[depth] = drop - 1
        depth += 1
        fixed[depth], child[depth] = drop, p
        for i in range(end - 1):
            columns[depth, i] = columns[depth - 1, i + (i >= drop)]
        below = factors[depth]
        for i in range(drop, end + 1):
            for j in range(drop, end):
                below[i, j] = r[i, j + 1]
        for i in range(drop, end):
            _rotate(below, i, end - 1)
    return depth


@numba.njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _sort_columns(
    r: np.ndarray,
    columns: np.ndarray,
    rss_without: np.ndarray,
    row: np.ndarray,
    first: int,
    end: int,
) -> None:
    """Put the columns whose loss costs most first, so that the largest subtrees are cut."""
    for i in range(first, end):
        for j in range(i, end):
            row[j] = 0.0
        row[i] = 1.0
        coefficient = variance = 0.0
        for j in range(i, end):
            inverse = row[j] / r[j, j]
            coefficient += inverse * r[j, end]
            variance += inverse * inverse
            for k in range(j + 1, end):
                row[k] -= inverse * r[j, k]
        rss_without[i] = r[end, end] ** 2 + coefficient * coefficient / variance
    for i in range(first + 1, end):
        for j in range(i, first, -1):
            if rss_without[j] <= rss_without[j - 1]:
                break
            rss_without[j], rss_without[j - 1] = rss_without[j - 1], rss_without[j]
            columns[j], columns[j - 1] = columns[j - 1], columns[j]
            for k in range(first, j + 1):
                r[k, j], r[k, j - 1] = r[k, j - 1], r[k, j]
            _rotate(r, j - 1, end)


@numba.njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _rotate(r: np.ndarray, i: int, last: int) -> None:
    """The Givens rotation of rows ``i`` and ``i + 1`` that clears ``r[i + 1, i]``."""
    length = math.sqrt(r[i, i] ** 2 + r[i + 1, i] ** 2)
    cos, sin = r[i, i] / length, r[i + 1, i] / length
    r[i, i], r[i + 1, i] = length, 0.0
    for j in range(i + 1, last + 1):
        r[i, j], r[i + 1, j] = cos * r[i, j] + sin * r[i + 1, j], cos * r[i + 1, j] - sin * r[i, j]

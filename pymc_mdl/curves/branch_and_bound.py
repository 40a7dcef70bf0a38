"""The subset of least residual sum of squares at each size, exactly.

A node of the tree fixes some columns as included and leaves others free. It holds the free columns
and the response, with the fixed columns projected out. Child ``j`` fixes the first ``j`` free
columns and drops the next. Dropping a column never lowers the residual sum of squares, which bounds
everything below a child. Only reflections touch the columns, so the condition number is never
squared. Nodes with equally many free columns are stacked, and expanded at once.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

# A stack is full with this many numbers. Few enough to stay in the processor's cache.
STACK_NUMBERS = 2**16
# The most that a difference of sums of squares can be out by, as a fraction of the larger.
ROUNDING = 1e-12


class _Nodes(NamedTuple):
    """Nodes with m free columns. A set of columns is an integer, with a bit for each column."""

    vectors: np.ndarray  # (node, m + 1, coordinate): the free columns, then the response
    free: np.ndarray  # (node, m)
    fixed: np.ndarray  # (node,)


class _Best:
    """The best subset found so far at each size."""

    def __init__(self, p: int, sizes: list[int]):
        # Nothing beats minus infinity, so sizes that are not wanted keep no branch alive.
        self.rss = np.full(p + 1, -np.inf)
        self.rss[sizes] = np.inf
        self.subset = np.zeros(p + 1, dtype=np.int64)

    def offer(self, sizes: np.ndarray, rss: np.ndarray, subsets: np.ndarray) -> None:
        better = rss < self.rss[sizes]
        sizes, rss, subsets = sizes[better], rss[better], subsets[better]
        np.minimum.at(self.rss, sizes, rss)
        won = rss == self.rss[sizes]
        self.subset[sizes[won]] = subsets[won]


def best_columns(factor: np.ndarray, sizes: list[int]) -> dict[int, list[int]]:
    """The best columns for each size. ``factor`` is R of the centred matrix [X y]."""
    p = len(factor) - 1
    best = _Best(p, sizes)
    order = np.argsort(-_regress(factor.T[..., None]).losses()[0])
    root = _Nodes(factor.T[None, [*order, p]], 1 << order[None], np.zeros(1, dtype=np.int64))
    stacks, held = {p: [root]}, {p: root.vectors.size}
    while stacks:
        # Full stacks go deepest first, which bounds the memory. Otherwise the top feeds the rest.
        m = min((m for m in stacks if held[m] >= STACK_NUMBERS), default=max(stacks))
        del held[m]
        nodes = _Nodes(*map(np.concatenate, zip(*stacks.pop(m), strict=True)))
        for children in _expand(nodes, best):
            m = children.free.shape[1]
            stacks.setdefault(m, []).append(children)
            held[m] = held.get(m, 0) + children.vectors.size
    return {size: [j for j in range(p) if best.subset[size] >> j & 1] for size in sizes}


def _expand(nodes: _Nodes, best: _Best) -> Iterator[_Nodes]:
    """Offer the subsets that take the first free columns, and yield the children worth a visit."""
    m = nodes.free.shape[1]
    vectors = np.linalg.qr(nodes.vectors.mT, mode="r").mT
    # Entry j of these describes the subset with the first j + 1 free columns.
    subsets = nodes.fixed[:, None] + np.cumsum(nodes.free, axis=1)
    sizes = np.bitwise_count(subsets)
    rss = np.cumsum(vectors[:, m, :0:-1] ** 2, axis=1)[:, ::-1]
    best.offer(sizes, rss, subsets)

    # (column, coordinate, node): loops over the columns are fastest with the nodes last.
    lower = np.ascontiguousarray(vectors.transpose(1, 2, 0))
    fit = _regress(lower)
    # The other subsets of child j have j + 1 to m - 1 free columns. The smallest have two bounds.
    to_beat, own = best.rss[sizes[:, :-1]], fit.losses()[:, :-1]
    limits = fit.largest_useful_losses(to_beat - rss[:, -1:])
    alive = (own < limits) & (_least_with_one_more(lower) < to_beat)
    alive[:, :-1] |= own[:, :-1] < np.maximum.accumulate(limits[:, :0:-1], axis=1)[:, ::-1]
    dropped, parent = np.nonzero(alive.T)
    # Columns whose loss costs most go first, so that the largest subtrees are cut.
    losses = fit.losses_without(parent, dropped)
    losses[np.arange(m) <= dropped[:, None]] = -1
    orders = np.argsort(-losses, axis=1)
    orders[np.arange(len(orders)), m - 1 - dropped] = m  # The response follows those left free.
    for j, (start, stop) in enumerate(pairwise(np.searchsorted(dropped, np.arange(m)))):
        if start < stop:
            at, order = parent[start:stop], orders[start:stop, : m - j]
            yield _Nodes(
                vectors[at[:, None], order, j:],
                nodes.free[at[:, None], order[:, :-1]],
                subsets[at, j] - nodes.free[at, j],
            )


class _Fits(NamedTuple):
    """Each node's regression on all its free columns, for a noise variance of one."""

    slopes: np.ndarray
    variances: np.ndarray
    covariances: np.ndarray

    def losses(self) -> np.ndarray:
        """What dropping each column would add to the residual sum of squares."""
        return self.slopes**2 / self.variances

    def largest_useful_losses(self, room: np.ndarray) -> np.ndarray:
        """The loss that a dropped column must stay under, if 1 to m - 1 columns are to be kept.

        ``room`` is what all those dropped may add together. They add at least the sum of their
        losses over the largest eigenvalue of the slopes' correlations.
        """
        scale = self.variances**-0.5
        power = np.linalg.matrix_power(self.covariances * scale[:, None] * scale[..., None], 8)
        above_eigenvalue = np.einsum("nij,nij->n", power, power)[:, None] ** (1 / 16)
        others = np.zeros(room.shape)
        others[:, :-1] = np.cumsum(np.sort(self.losses(), axis=1)[:, :-2], axis=1)[:, ::-1]
        return np.minimum(room, above_eigenvalue * room - others)

    def losses_without(self, node: np.ndarray, dropped: np.ndarray) -> np.ndarray:
        """The losses once a column is dropped. They lose digits: use them to sort, not to bound."""
        covariances = self.covariances[node, dropped]
        pull = covariances / self.variances[node, dropped, None]
        slopes = self.slopes[node] - pull * self.slopes[node, dropped, None]
        variances = self.variances[node]
        return slopes**2 / np.maximum(variances - pull * covariances, 1e-16 * variances)


def _least_with_one_more(lower: np.ndarray) -> np.ndarray:
    """(node, j): just under the least RSS of child j with a single column of its own."""
    m = len(lower) - 1
    least = np.empty((m - 1, lower.shape[-1]))
    squares, products = np.zeros((2, *lower.shape[1:]))
    for j in range(m, -1, -1):
        squares[j:] += lower[j:, j] ** 2
        products[j:] += lower[j:, j] * lower[m, j]
        if j < m - 1:
            gain = (products[j + 1 : m] ** 2 / squares[j + 1 : m]).max(axis=0)
            least[j] = (1 - ROUNDING) * squares[m] - gain
    return least.T


def _regress(lower: np.ndarray) -> _Fits:
    m = len(lower) - 1
    # NumPy has no triangular solver for stacks.
    inverse = np.zeros((m, m, lower.shape[-1]))
    for j in range(m):
        inverse[j, j] = 1 / lower[j, j]
        inverse[j, :j] = np.einsum("kn,kin->in", lower[j, :j], inverse[:j, :j]) * -inverse[j, j]
    slopes = np.einsum("kn,kin->ni", lower[m, :m], inverse)
    inverse = np.ascontiguousarray(inverse.transpose(2, 0, 1))
    covariances = inverse.mT @ inverse
    return _Fits(slopes, np.diagonal(covariances, axis1=1, axis2=2).copy(), covariances)

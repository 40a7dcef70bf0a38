"""The best subsets where columns are fixed, enter together, or are too many to bound.

Each choice of the predictors that have several columns is projected out, with the fixed columns.
The single columns are then searched by branch and bound, or else one subset after another.
"""

import math
from collections.abc import Iterator

import numpy as np

from pymc_mdl.core.errors import TooLargeError
from pymc_mdl.curves.branch_and_bound import best_columns
from pymc_mdl.curves.columns import COLLINEAR

MAX_BOUNDED = 50
MAX_CHOICES = 2**14
# In numbers touched, of which one step of the enumeration costs as much as STEP.
MAX_WORK, STEP = 5 * 10**9, 4000

type Found = Iterator[tuple[float, list[int]]]
"""Subsets, each after its residual sum of squares."""


class SubsetSearch:
    """`factor` is R of [X y], with columns of length one. `optional` has each predictor's."""

    def __init__(
        self, factor: np.ndarray, fixed: list[int], optional: list[list[int]], has_full_rank: bool
    ):
        self.factor, self.fixed = factor, fixed
        self.singles = [own[0] for own in optional if len(own) == 1]
        self.groups = [own for own in optional if len(own) > 1]
        self._is_bounded = has_full_rank and 0 < len(self.singles) <= MAX_BOUNDED
        # Without groups each subset lies within one of every larger size, which bounds its fit.
        self.has_bounds = self._is_bounded and not self.groups
        sizes = set(range(len(self.singles) + 1))
        for group in self.groups:
            sizes |= {size + len(group) for size in sizes}
        self.sizes = sorted(sizes)

    def best(self, sizes: list[int]) -> dict[int, list[int]]:
        """The columns at each size that has an independent subset, the fixed ones included."""
        choices = self._choices(sizes[-1])
        self._check_work(choices, sizes[-1])
        best: dict[int, tuple[float, list[int]]] = {}
        for chosen in choices:
            wanted = [s - len(chosen) for s in sizes if 0 <= s - len(chosen) <= len(self.singles)]
            for rss, kept in self._with([*self.fixed, *chosen], wanted) if wanted else ():
                size = len(kept) - len(self.fixed)
                if size not in best or rss < best[size][0]:
                    best[size] = rss, kept
        return {size: sorted(best[size][1]) for size in sorted(best)}

    def _choices(self, largest: int) -> list[list[int]]:
        choices: list[list[int]] = [[]]
        for group in self.groups:
            choices += [[*own, *group] for own in choices if len(own) + len(group) <= largest]
            if len(choices) > MAX_CHOICES:
                raise TooLargeError(
                    f"The {len(self.groups)} categorical predictors combine in over "
                    f"{MAX_CHOICES:,} ways. Pass smaller sizes=, or name some in always=."
                )
        return choices

    def _check_work(self, choices: list[list[int]], largest: int) -> None:
        p, work, widths = len(self.singles), 0, np.bincount([len(own) for own in choices]).tolist()
        for size in () if self._is_bounded else range(1, largest + 1):
            for width, count in enumerate(widths[:size]):
                own = size - width
                work += count * (
                    math.comb(p, own) * len(self.factor) + math.comb(p, own - 1) * STEP
                )
            if work > MAX_WORK:
                raise TooLargeError(
                    f"The {p + len(self.groups)} predictors have too many subsets of size {size} "
                    f"to try. Pass sizes= of at most {size - 1}, or screen the predictors down to "
                    f"{MAX_BOUNDED} and to two fewer than the rows."
                )

    def _with(self, kept: list[int], sizes: list[int]) -> Found:
        """Subsets that add so many single columns to `kept`, among them the best."""
        count = len(kept)
        factor = np.linalg.qr(self.factor[:, [*kept, *self.singles, -1]], mode="r")
        if (np.abs(np.diag(factor)[:count]) < COLLINEAR).any():
            return
        rest = factor[count:, count:]
        if sizes[0] == 0:
            yield float(rest[:, -1] @ rest[:, -1]), kept
        if not (sizes := [size for size in sizes if size]):
            return
        search = _bounded(rest, sizes) if self._is_bounded else _enumerated(rest.T, sizes, [], 0)
        for rss, added in search:
            yield rss, kept + [self.singles[j] for j in added]


def _bounded(factor: np.ndarray, sizes: list[int]) -> Found:
    for kept in best_columns(factor, sizes).values():
        yield np.linalg.qr(factor[:, [*kept, -1]], mode="r")[-1, -1] ** 2, kept


def _enumerated(vectors: np.ndarray, sizes: list[int], kept: list[int], start: int) -> Found:
    """`vectors` has the columns from `start` on and then y, all with `kept` projected out."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors[:-1], vectors[:-1]))
    if not (usable := np.flatnonzero(lengths >= COLLINEAR)).size:
        return
    axes = vectors[usable] / lengths[usable, None]
    if len(kept) + 1 in sizes:
        # From the residuals, since a difference of sums of squares loses a near perfect fit.
        residuals = vectors[-1] - axes * (axes @ vectors[-1])[:, None]
        rss = np.einsum("ij,ij->i", residuals, residuals)
        yield rss.min(), [*kept, start + usable[rss.argmin()]]
    for j, axis in zip(usable.tolist(), axes, strict=True) if len(kept) + 1 < sizes[-1] else ():
        later = vectors[j + 1 :]
        projected = later - np.outer(later @ axis, axis)
        yield from _enumerated(projected, sizes, [*kept, start + j], start + j + 1)

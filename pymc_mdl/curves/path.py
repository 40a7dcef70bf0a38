"""The warm-started path: the best mixture found so far at each size."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pymc_mdl.curves.em import Family, Mixture, Rows, run_em
from pymc_mdl.curves.moves import larger_starts, smaller_starts

HEAT_CYCLES, MOST_CYCLES, POLISH_CYCLES = 3, 300, 8
# Tries at growing before a size is given up as collapsing.
ATTEMPTS = 4
# Passes down and up. A move is repeated once its origin has gained this many tolerances.
ROUNDS, WORTH_RETRYING = 3, 30
REGROUP_UP_TO, REGROUP_STARTS = 6, 8


class Path:
    """Grows mixtures by splitting and inserting components, and shrinks them again.

    A size is ``None`` in ``mixtures`` when every attempt at it collapsed.
    """

    def __init__(self, family: Family, rng: np.random.Generator):
        self.family, self.rng = family, rng
        whole = np.sum([rows.sums(rows.weights[None]) for rows in family.blocks()], axis=0)
        self.mixtures = {1: run_em(family, whole, 2, np.inf)}
        self._tried: dict[tuple[int, int], float] = {}
        self._regrouped: set[int] = set()
        self._polished: dict[int, float] = {}

    def best_within(self, size: int) -> Mixture:
        """The best mixture of at most this size, so that the fit cannot fall as the size grows."""
        found = [self.mixtures[known] for known in sorted(self.mixtures) if known <= size]
        return max(filter(None, found), key=lambda mixture: mixture.log_lik)

    def reach(self, size: int, growth: float = 1 / 6) -> None:
        """Fit a size from the nearest below, growing by at most that fraction in one move."""
        while size not in self.mixtures:
            below = max(known for known in self.mixtures if known < size)
            target = min(size, below + max(1, int(below * growth)))
            self.mixtures[target] = None
            self._move(self.best_within(below), target)
            if self.mixtures[target] is None and target > below + 1:
                # One bad new component spoils a long move, so go by single steps instead.
                del self.mixtures[target]
                self.reach(target, growth=0)

    def exchange(self, largest: int) -> None:
        """Refit each size from its neighbours, down and then up, until none of them improves."""
        if largest > 1 and largest == max(self.mixtures):
            self.reach(largest + 1)
        self._regroup(self.best_within(max(self.mixtures)))
        pairs = list(pairwise(sorted(self.mixtures)))
        for _ in range(ROUNDS):
            for small, large in reversed(pairs):
                if small > 1:
                    self._move(self.best_within(large), small)
            for small, large in pairs:
                self._move(self.best_within(small), large)
        self._polish()

    def _polish(self) -> None:
        for size, held in self.mixtures.items():
            if held and held.log_lik != self._polished.get(size):
                found = run_em(self.family, held.stats, POLISH_CYCLES, self.family.tolerance / 50)
                if found and found.log_lik > held.log_lik:
                    held = self.mixtures[size] = replace(found, converged=held.converged)
                self._polished[size] = held.log_lik

    def _regroup(self, source: Mixture) -> None:
        """Restart small sizes from random components of a large mixture.

        With too few components there are many ways to share out the clusters, and single moves do
        not lead from one to another.
        """
        for size in self.mixtures:
            if 1 < size <= REGROUP_UP_TO and size < source.size and size not in self._regrouped:
                self._regrouped.add(size)
                chance = source.stats[:, 0] / source.stats[:, 0].sum()
                starts = [
                    self.rng.choice(source.stats, size, replace=False, p=chance)
                    for _ in range(REGROUP_STARTS)
                ]
                self._race(starts, self.family.sample(self.rng), size)

    def _move(self, origin: Mixture, target: int) -> None:
        family, change = self.family, target - origin.size
        tried = self._tried.get((origin.size, target), -np.inf)
        if change == 0 or origin.log_lik < tried + WORTH_RETRYING * family.tolerance:
            return
        self._tried[origin.size, target] = origin.log_lik
        # In a large mixture each start costs more, and a poor choice loses less.
        count = 3 if target <= 11 else 2
        for _ in range(ATTEMPTS if change > 0 else 1):
            rows = family.sample(self.rng)
            if change > 0:
                starts = larger_starts(family, rows, origin.stats, change, count, self.rng)
            else:
                starts = smaller_starts(family, rows, origin.stats, -change, count)
            if self._race(starts, rows, target):
                return

    def _race(self, starts: list[np.ndarray], rows: Rows, size: int) -> bool:
        """Run the starts briefly on a sample, and the best to the end. False if all collapse."""
        family, heats = self.family, []
        for start in starts:
            heat = run_em(family, start, HEAT_CYCLES, family.tolerance, rows)
            if heat and heat.size == size:
                # A trace of the start keeps alive what the sample happened to lack.
                heats.append((heat.log_lik, 0.99 * heat.stats + 0.01 * start))
        for _, stats in sorted(heats, key=lambda heat: -heat[0]):
            if found := run_em(family, stats, MOST_CYCLES, family.tolerance):
                held = self.mixtures[size]
                if held is None or found.log_lik > held.log_lik:
                    self.mixtures[size] = found
                return True
        return False

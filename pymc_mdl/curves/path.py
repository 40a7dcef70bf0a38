"""The warm-started path: the best mixture found so far at each size."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pymc_mdl.curves.em import Family, Mixture, run_em
from pymc_mdl.curves.moves import larger_starts, smaller_starts

STARTS_OF_EACH_KIND = 2
HEAT_CYCLES = 4
MOST_CYCLES = 300
POLISH_CYCLES = 8
ROUNDS = 3
ATTEMPTS = 4


class Path:
    """Grows mixtures by splitting and inserting components, and shrinks them again.

    A size is ``None`` in ``mixtures`` when every attempt at it collapsed.
    """

    def __init__(self, family: Family, rng: np.random.Generator):
        self.family, self.rng = family, rng
        whole = np.sum([rows.sums(rows.weights[None]) for rows in family.blocks()], axis=0)
        self.mixtures = {1: run_em(family, whole, 2, np.inf)}
        self._tried: dict[tuple[int, int], float] = {}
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

    def exchange(self, largest: int) -> None:
        """Refit each size from its neighbours, down and then up, until none of them improves."""
        if largest > 1 and largest == max(self.mixtures):
            self.reach(largest + 1)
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

    def _move(self, origin: Mixture, target: int) -> None:
        tried = self._tried.get((origin.size, target), -np.inf)
        if origin.size == target or origin.log_lik < tried + 30 * self.family.tolerance:
            return
        self._tried[origin.size, target] = origin.log_lik
        for _ in range(ATTEMPTS if target > origin.size else 1):
            if found := self._race(origin, target):
                held = self.mixtures[target]
                if held is None or found.log_lik > held.log_lik:
                    self.mixtures[target] = found
                return

    def _race(self, origin: Mixture, target: int) -> Mixture | None:
        """Run several starts briefly on a sample, and the best of them to the end."""
        family, rows = self.family, self.family.sample(self.rng)
        change = target - origin.size
        if change > 0:
            starts = larger_starts(
                family, rows, origin.stats, change, STARTS_OF_EACH_KIND, self.rng
            )
        else:
            starts = smaller_starts(family, rows, origin.stats, -change, STARTS_OF_EACH_KIND)
        heats = []
        for start in starts:
            heat = run_em(family, start, HEAT_CYCLES, family.tolerance, rows)
            if heat and heat.size == target:
                # A trace of the start keeps alive what the sample happened to lack.
                heats.append((heat.log_lik, 0.99 * heat.stats + 0.01 * start))
        for _, stats in sorted(heats, key=lambda heat: -heat[0]):
            if found := run_em(family, stats, MOST_CYCLES, family.tolerance):
                return found
        return None

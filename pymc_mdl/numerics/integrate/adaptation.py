"""Fits a proposal to an integrand: first to find its mass, then to lower the variance."""

import numpy as np
from scipy.special import logsumexp, softmax

from pymc_mdl.core.seeds import child_seed
from pymc_mdl.numerics.integrate.importance import (
    Adaptive,
    Sample,
    Weigh,
    draw_sample,
    efficiency_of,
)

POOLED = 4
"""How many of the latest samples a refit rests on."""
SMOOTH = 0.6
"""With a more efficient pilot, a better proposal is not worth a search."""
WORTHWHILE = 1.3
"""The least factor by which a refit must promise to divide the variance."""


def _tempered(log_weights: np.ndarray, least: float) -> tuple[np.ndarray, bool]:
    """Weights flattened until their efficiency is `least`, and whether that was needed."""
    finite = np.isfinite(log_weights)
    for power in 0.75 ** np.arange(80):
        if efficiency_of(power * log_weights) >= min(least, 0.5 * finite.mean()):
            break
    return softmax(power * log_weights), bool(power < 1)


def adapt[P: Adaptive](
    weigh: Weigh,
    proposal: P,
    seed: np.random.SeedSequence,
    size: int,
    rounds: int = 25,
) -> tuple[P, Sample]:
    """Refit the proposal until it stops improving. Returns the best one and its last sample."""
    best: tuple[P, Sample] | None = None
    idle = 0
    for index in range(rounds):
        sample = draw_sample(weigh, proposal, child_seed(seed, index), size)
        if sample.is_empty:
            if index == 2 or best is not None:
                return best or (proposal, sample)
            size *= 8
            continue
        weights, flattened = _tempered(sample.usable, 0.1)
        # A sample that misses the main mass can look efficient, but it sums to less.
        found_more = best is None or sample.log_mean > best[1].log_mean + 0.5
        gain = np.inf if found_more or best is None else sample.efficiency / best[1].efficiency
        idle = 0 if gain > 1.2 else idle + 1
        if gain > 1:
            best = proposal, sample
        if sample.efficiency > 0.7 or idle > (4 if flattened else 0):
            break
        proposal = proposal.refitted(sample.points, weights, not flattened)
    assert best is not None
    return best


class Pool[P: Adaptive]:
    """The latest samples as one, weighted against the mixture of their proposals.

    A rare heavy weight then stays in view while later proposals learn to cover it (Cornuet and
    others 2012). Judged by its own sample, a proposal that misses such weights would look best.
    """

    def __init__(self) -> None:
        self.proposals: list[P] = []
        self.samples: list[Sample] = []
        self.densities: list[list[np.ndarray]] = []
        """The log density of each proposal at each sample."""

    def add(self, proposal: P, sample: Sample) -> None:
        kept = slice(1 - POOLED, None)
        older = zip(self.proposals[kept], self.densities[kept], strict=True)
        self.densities = [[*row[kept], q.log_density(sample.points)] for q, row in older]
        self.proposals = [*self.proposals[kept], proposal]
        self.samples = [*self.samples[kept], sample]
        self.densities.append([proposal.log_density(each.points) for each in self.samples])

    def _refit(self) -> tuple[P, float]:
        """A new proposal, and by what factor it promises to divide the latest one's variance."""
        points = np.hstack([sample.points for sample in self.samples])
        counts = np.array([[len(sample.usable)] for sample in self.samples])
        densities = np.block(self.densities).reshape(len(counts), -1)
        integrand = np.hstack([s.usable + self.densities[i][i] for i, s in enumerate(self.samples)])
        log_weights = integrand - np.logaddexp.reduce(densities + np.log(counts))
        proposal = self.proposals[-1].refitted(points, _tempered(log_weights, 0.005)[0], True)
        squares = integrand + log_weights - 2 * logsumexp(log_weights)
        before, after = (
            np.expm1(np.clip(logsumexp(squares - density), 0.01, 700))
            for density in (densities[-1], proposal.log_density(points))
        )
        return proposal, before / after

    def improved(self, weigh: Weigh, seed: np.random.SeedSequence, size: int) -> P | None:
        """Refit and sample anew for as long as that pays. None if it does not pay at all."""
        best = None
        for index in range(POOLED):
            proposal, gain = self._refit()
            if gain < WORTHWHILE:
                return proposal if best and gain > 1 else best
            best = proposal
            if index < POOLED - 1:
                self.add(proposal, draw_sample(weigh, proposal, child_seed(seed, index), size))
        return best

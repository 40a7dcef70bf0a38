"""Many short Markov chains moved together, for a density that is cheap on whole batches."""

from dataclasses import dataclass

import numpy as np

from pymc_mdl.numerics.bridge.proposal import Mapped, best_proposal, candidate_proposals
from pymc_mdl.numerics.bridge.sampling import Target

WALKERS = 4096
STEPS = 4
MOST_ROUNDS = 60
MOST_WORK = 1e9


@dataclass(frozen=True)
class Walkers:
    points: np.ndarray
    settled: bool


class _Ensemble:
    """Each half of the walkers moves by proposals made from the other half."""

    def __init__(self, target: Target, points: np.ndarray, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.points = points.reshape(2, WALKERS // 2, -1)
        self.log_density = target.log_density(points).reshape(2, -1)

    def try_move(self, half: int, proposed: np.ndarray, correction: np.ndarray | float) -> None:
        log_density = self.target.log_density(proposed)
        gain = log_density - self.log_density[half] + correction
        accepted = gain > np.log(self.rng.random(len(gain)))
        self.points[half, accepted] = proposed[accepted]
        self.log_density[half, accepted] = log_density[accepted]

    def step_sizes(self, smallest: float, largest: float) -> np.ndarray:
        return np.exp(self.rng.uniform(np.log(smallest), np.log(largest), (WALKERS // 2, 1)))

    def jump(self, half: int) -> None:
        """Differential evolution (ter Braak 2006), on all coordinates or on a few."""
        others, rng = self.points[1 - half], self.rng
        size = others.shape[1]
        step = (rng.permutation(others) - rng.permutation(others)) * self.step_sizes(0.1, 4)
        step += 1e-6 * rng.normal(size=step.shape)
        step *= rng.random(step.shape) < self.step_sizes(1 / size, 2)
        integers = step[:, self.target.discrete]
        step[:, self.target.discrete] = np.round(integers + rng.normal(0, 0.3, integers.shape))
        self.try_move(half, self.points[half] + step, 0.0)

    def stretch(self, half: int) -> None:
        """Scale the distance to another walker (Goodman and Weare 2010), to cross long tails."""
        here, others = self.points[half], self.rng.permutation(self.points[1 - half])
        chosen = self.rng.random(here.shape) < self.step_sizes(1 / here.shape[1], 2)
        chosen &= ~self.target.discrete
        count = chosen.sum(1)
        log_factor = self.rng.normal(size=len(here)) * 2 / np.sqrt(np.maximum(count, 1))
        stretched = others + (here - others) * np.exp(log_factor)[:, None]
        self.try_move(half, np.where(chosen, stretched, here), count * log_factor)

    def turn(self, half: int, proposal: Mapped) -> None:
        """A Crank-Nicolson move, which is always accepted if the proposal is the target."""
        z, log_q = proposal.to_normal(self.points[half], self.rng)
        angle = np.minimum(self.step_sizes(0.1, 3), np.pi / 2)
        turned = np.cos(angle) * z + np.sin(angle) * self.rng.normal(size=z.shape)
        proposed, proposed_log_q = proposal.from_normal(turned)
        self.try_move(half, proposed, log_q - proposed_log_q)

    def fitted(self, half: int) -> Mapped:
        points, log_density = self.points[half], self.log_density[half]
        if self.target.modes:
            return self.target.modes.refitted(points, log_density, self.rng)
        held = len(points) // 4
        candidates = candidate_proposals(points[held:], self.target.discrete, None, self.rng)
        return best_proposal(candidates, points[:held], log_density[:held], self.rng)

    def sweep(self) -> None:
        # Beside a narrow mode, the walkers of a wide one would pass for stragglers.
        if not self.target.modes:
            self.recall_stragglers()
        for half in (0, 1):
            proposal = self.fitted(1 - half)
            for _ in range(STEPS):
                self.jump(half)
                self.stretch(half)
                self.turn(half, proposal)

    def recall_stragglers(self) -> None:
        """A walker left on a plateau of negligible density would take very long to leave it."""
        low, high = np.quantile(self.log_density, [0.25, 0.75])
        lost = self.log_density < low - 20 - 4 * (high - low)
        chosen = self.rng.integers((~lost).sum(), size=lost.sum())
        self.points[lost] = self.points[~lost][chosen]
        self.log_density[lost] = self.log_density[~lost][chosen]

    def state(self) -> np.ndarray:
        return np.column_stack([self.points.reshape(WALKERS, -1), self.log_density.ravel()])


def _settled(earlier: np.ndarray, now: np.ndarray, tail: float) -> bool:
    """Whether the walkers are spread as they were, and have forgotten where each one was."""
    levels = np.array([tail, 0.1, 0.5, 0.9, 1 - tail])
    for cut in np.quantile(earlier, levels, axis=0):
        before, after = earlier <= cut, now <= cut
        variance = np.maximum(before.var(0), 1 / WALKERS)
        drift = np.abs(after.mean(0) - before.mean(0)) / np.sqrt(2 * variance / WALKERS)
        memory = ((before & after).mean(0) - before.mean(0) * after.mean(0)) / variance
        if drift.max() > 4 or memory.max() > 0.3:
            return False
    return True


def walk(
    target: Target, starts: np.ndarray, rng: np.random.Generator, tail: float = 0.1
) -> Walkers:
    """Nearly independent draws of the target, from any starts at which it is positive.

    They have settled when walkers come and go as far out as the `tail` share of each coordinate.
    """
    if len(starts) != WALKERS:
        starts = starts[rng.integers(len(starts), size=WALKERS)]
    ensemble = _Ensemble(target, starts.copy(), rng)
    rounds = int(np.clip(MOST_WORK / (3 * STEPS * WALKERS * target.width), 12, MOST_ROUNDS))
    earlier, done = ensemble.state(), 0
    with np.errstate(all="ignore"):
        while done < rounds:
            # The latest third of the run is compared with what came before it.
            for _ in range(max(2, done // 2)):
                ensemble.sweep()
                done += 1
            now = ensemble.state()
            if done >= 6 and _settled(earlier, now, tail):
                return Walkers(now[:, :-1], True)
            earlier = now
    return Walkers(earlier[:, :-1], False)

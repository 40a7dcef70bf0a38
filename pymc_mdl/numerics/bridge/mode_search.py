"""Searches a density for its modes, given draws that may have missed some.

Climbs start from the draws, from points spread over the whole space, and from the turns of the
density along each coordinate. Each peak gets a normal shape, and a mass by importance sampling.
While the draws are found wanting and new mass turns up, the search goes on from where it did.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymc_mdl.numerics.bridge.mode_mixture import ModeMixture
from pymc_mdl.numerics.bridge.mode_shares import (
    REAL_SHARE,
    SAMPLE,
    SMALL_SHARE,
    Mode,
    Shares,
    shares,
    weighed,
)
from pymc_mdl.numerics.bridge.mode_starts import turning_points
from pymc_mdl.numerics.bridge.peak_shape import carried_shape, peak_shape
from pymc_mdl.numerics.bridge.proposal import (
    Warp,
    best_proposal,
    candidate_proposals,
    covariance_root,
)
from pymc_mdl.numerics.bridge.sampling import OnPoints, Target
from pymc_mdl.numerics.optimise.climb import Terrain, climb, score_is_right

MOST_ROUNDS = 8
MOST_MODES = 256
MOST_DRAWS = 4096
OWN_STARTS = 24
MOST_HOLDS = 3
FAR = 1.5
"""The deviations from the draws' median past which a peak in their tail is no centre of theirs."""
NEGLIGIBLE = np.log(1e-6)
"""The log share of the mass below which a peak is not kept."""
WELL_FITTED = 0.05
"""The relative error of a mode's core below which its shape is good enough."""
PATIENCE = 12
"""After this many negligible peaks in a row, lower ones are not weighed."""


@dataclass(frozen=True)
class Landscape:
    target: Target
    unfolded: OnPoints
    """The density with every copy of a mode, under relabellings and whole turns of angles."""
    fold: OnPoints
    """Takes each point to its copy in the target."""


@dataclass(frozen=True)
class Survey:
    modes: list[Mode]
    """The first is fitted to the draws as a whole, and each other to a peak."""
    shares: Shares
    complete: bool
    """False if the search was still finding missed mass when it had to stop."""

    @property
    def large(self) -> list[Mode]:
        """The peaks that have, or should have, more than a few of the draws."""
        share = np.maximum(self.shares.due, self.shares.seen)
        return [self.modes[k] for k in range(1, len(share)) if share[k] > SMALL_SHARE]


def mixture_of(modes: list[Mode]) -> ModeMixture:
    weights = np.maximum(special.softmax([mode.log_core for mode in modes]), 1e-12)
    return ModeMixture(tuple(mode.shape for mode in modes), weights / weights.sum())


def _axes(draws: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Rows that whiten those columns of the draws."""
    axes = np.zeros((columns.sum(), len(columns)))
    if columns.any():
        scale = np.where(draws.std(0) > 0, draws.std(0), 1.0)[columns]
        axes[:, columns] = covariance_root(draws[:, columns] / scale).T * scale
    return axes


class _Search:
    def __init__(
        self,
        landscape: Landscape,
        draws: np.ndarray,
        whole: Mode,
        spread: np.ndarray,
        work: int,
        rng: np.random.Generator,
    ) -> None:
        self.landscape, self.draws, self.spread = landscape, draws, spread
        self.work, self.rng = work, rng
        self.modes, self.peaks = [whole], [draws[0]]
        self.home: np.ndarray | None = None
        """The highest peak under the draws."""
        self.weighed: list[tuple[Warp, float]] = []
        """Every peak's shape, and the log of its height over that shape's."""
        discrete = landscape.target.discrete
        self.deviations = np.where(draws.std(0) > 0, draws.std(0), 1.0)
        self.centre, self.held = np.median(draws, axis=0), np.zeros_like(discrete)
        strides = discrete * np.ceil(self.deviations)
        terrain = Terrain(
            landscape.unfolded, landscape.target.score, _axes(draws, ~discrete), strides
        )
        probes = np.concatenate([self.some(draws, 16), spread[:48]])
        right = score_is_right(terrain, probes, rng)
        self.terrain = terrain if right else replace(terrain, score=None)
        self.count = int(np.clip(work / 12 / self.terrain.step_cost, 8, 64))

    def some(self, points: np.ndarray, count: int) -> np.ndarray:
        return points[self.rng.integers(len(points), size=count)]

    def still(self, starts: np.ndarray) -> np.ndarray:
        return np.where(self.held, self.centre, starts)

    def own_peaks(self) -> np.ndarray:
        """Climb from the draws, and hold still whatever leads away from them.

        That is a hierarchy's scale, whose joint peak lies where there is no mass.
        """
        smooth = ~self.landscape.target.discrete
        low, high = np.quantile(self.draws, [0.1, 0.9], axis=0)
        count = min(OWN_STARTS, self.count) if self.landscape.target.costly else OWN_STARTS
        for holds in range(MOST_HOLDS + 1):
            ends, heights = climb(self.terrain, self.still(self.some(self.draws, count)))
            astray = smooth & ((ends < low) | (ends > high))
            distances = np.median(astray * np.abs(ends - self.centre), axis=0) / self.deviations
            if holds == MOST_HOLDS or not distances.max() > FAR:
                break
            self.held |= distances > max(FAR, 0.7 * distances.max())
            self.terrain = replace(self.terrain, axes=_axes(self.draws, smooth & ~self.held))
        self.add(ends := self.landscape.fold(ends))
        self.home = ends[heights.argmax()] if len(ends) else self.draws[0]
        return self.home

    def promising(self, pool: np.ndarray, count: int) -> np.ndarray:
        """The highest points outside the known peaks, and as many again at any height."""
        heights = self.terrain.log_density(pool)
        rows = np.flatnonzero(np.isfinite(heights) & ~self.known(pool, heights, self.weighed))
        highest = rows[np.argsort(-heights[rows])]
        return pool[np.union1d(highest[: count // 2], rows[: count // 2])]

    def explore(self, base: np.ndarray) -> None:
        terrain, count, rng = self.terrain, self.count, self.rng
        turns, rough = turning_points(terrain, base, self.deviations, self.spread, self.work)
        spread = self.still(rng.permutation(self.spread))
        subsets = rng.random(spread.shape) < rng.random((len(spread), 1)) ** 2
        starts = [
            self.promising(spread, count // 2),
            np.where(subsets, spread, base)[: count // 2],
        ]
        if rough.sum() > 1:
            starts.append(self.promising(np.where(rough, spread, base), count))
        if len(turns):
            turns = rng.permutation(turns)[: max(self.work // terrain.step_cost, count)]
            turns, heights = climb(terrain, turns, iterations=3)
            order = np.argsort(-heights)
            new = ~self.known(self.landscape.fold(turns), heights, self.weighed)
            starts.append(turns[order[new[order]][: 2 * count]])
        if len(self.peaks) > 2:
            # Coordinates that have several modes each have a mode for every combination.
            pair = [self.some(np.array(self.peaks[1:]), count) for _ in range(2)]
            starts.append(np.where(rng.random(pair[0].shape) < 0.5, *pair))
        self.add(self.landscape.fold(climb(terrain, np.concatenate(starts))[0]))

    def known(
        self, u: np.ndarray, heights: np.ndarray, shapes: list[tuple[Warp, float]]
    ) -> np.ndarray:
        """Which points lie within a shape that accounts for their height."""
        found = np.zeros(len(u), bool)
        for shape, level in shapes:
            z, log_q = shape.to_normal(u)
            found |= (level + log_q > heights - 1) & ((z**2).sum(1) < 4 + shape.size)
        return found

    def modes_at(self, peak: np.ndarray, shape: Warp) -> list[Mode]:
        """The peak with its own shape, and with that of the draws if that covers more."""
        log_density = self.landscape.target.log_density
        own = weighed(log_density, shape, self.rng)
        if self.home is None or (own.error < WELL_FITTED and not self.held.any()):
            return [own]
        shape = carried_shape(self.terrain, self.modes[0].shape, self.home, peak)
        carried = weighed(log_density, shape, self.rng)
        return [own, carried] if carried.log_core > own.log_core else [own]

    def spill(self, shape: Warp) -> np.ndarray:
        """A few points of the shape that lie across a fold, taken to their copies."""
        u = shape.from_normal(self.rng.normal(size=(SAMPLE, shape.size)))[0]
        folded = self.landscape.fold(u)
        return folded[(np.abs(folded - u) > 3 * u.std(0) + self.terrain.strides).any(1)][:4]

    def add(self, ends: np.ndarray, follow_folds: bool = True) -> None:
        """Weigh the peaks that are new, the highest first."""
        heights = self.terrain.log_density(ends)
        pending = np.isfinite(heights) & ~self.known(ends, heights, self.weighed)
        held, idle, spilled = np.diag(self.deviations)[self.held], 0, [ends[:0]]
        while pending.any() and idle < PATIENCE and len(self.modes) <= MOST_MODES:
            top = np.where(pending, heights, -np.inf).argmax()
            shape = peak_shape(self.terrain, ends[top], heights[top], held)
            self.weighed.append((shape, heights[top] - shape.to_normal(ends[[top]])[1][0]))
            pending &= ~self.known(ends, heights, self.weighed[-1:])
            pending[top] = False
            least = max(mode.log_core for mode in self.modes) + NEGLIGIBLE
            # A peak under the draws is kept however light, to show that they should not be there.
            modes = self.modes_at(ends[top], shape)
            modes = [mode for mode in modes if self.home is None or mode.log_mass > least]
            self.modes += modes
            self.peaks += [ends[top]] * len(modes)
            idle = 0 if modes else idle + 1
            if modes and follow_folds:
                spilled.append(self.spill(shape))
        if len(starts := np.concatenate(spilled)):
            # A mode that lies across a fold has its other part at the edge of a copy.
            self.add(climb(self.terrain, starts)[0], follow_folds=False)


def survey(
    landscape: Landscape,
    draws: np.ndarray,
    effective_draws: float,
    spread: np.ndarray,
    work: int,
    rng: np.random.Generator,
) -> Survey | None:
    """The modes, and how the target's `draws` are shared among them. None if they are too few.

    `spread` holds points from all over the space. A round takes about `work` evaluations.
    """
    target = landscape.target
    with np.errstate(all="ignore"):
        draws = rng.permutation(draws)[:MOST_DRAWS]
        log_density = target.log_density(draws)
        draws, log_density = draws[np.isfinite(log_density)], log_density[np.isfinite(log_density)]
        if len(draws) < OWN_STARTS:
            return None
        half = len(draws) // 2
        fits = candidate_proposals(draws[:half], target.discrete, None, rng)
        shape = best_proposal(fits, draws[half:], log_density[half:], rng)
        whole = weighed(target.log_density, shape, rng)
        search = _Search(landscape, draws, whole, spread, work, rng)
        base = search.own_peaks()
        effective_draws = min(effective_draws, len(draws) - half)
        for number in range(MOST_ROUNDS):
            before = len(search.modes)
            search.explore(base)
            found = shares(search.modes, draws[half:], log_density[half:], effective_draws, rng)
            new = special.softmax([mode.log_core for mode in search.modes])[before:]
            if len(search.modes) > MOST_MODES:
                break
            if found.right or (number and new.sum() < REAL_SHARE / 4):
                return Survey(search.modes, found, True)
            if len(new):
                base = search.peaks[before + new.argmax()]
        return Survey(search.modes, found, False)

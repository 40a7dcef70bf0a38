"""Follows a tempered density toward both ends of every side, to see what mass lies there.

A sampler cannot tell, since an infinite mass may lie behind a deep valley. Two kinds of path can.
A ridge refits the other sides at each step, and so follows mass that widens or bends. A straight
line goes on from each point of a ridge, and so finds mass where the likelihood levels off. Each
path's last trend gives the mass beyond it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import InfiniteVolumeError
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.divergence import GROWTH
from pymc_mdl.geometry.tempered import Tempered
from pymc_mdl.numerics.integrate.cube import WIDE
from pymc_mdl.numerics.optimise.maximise import Problems, maximise

RATIO, RIDGE_LEVELS = 2.5, 12
LADDER = np.append(2 * RATIO ** np.arange(RIDGE_LEVELS), [1e8, 1e16, 1e32, 1e64])
"""Distances from the peak, in its standard deviations."""
FADED = -15.0
"""The log share of the mass at which a ridge is followed no further."""
FLOATS = 700.0
"""How far a log or a logit can go."""
LEAST_SPAN = 3.0
"""A trend is taken to last for at least this much more of the log distance."""


@dataclass(frozen=True)
class Edges:
    ridges: np.ndarray
    """(side, point): the points of the ridges, where a proposal needs its tails."""
    beyond: np.ndarray
    """(side, end): the mass past the farthest point that can be computed, as a share."""
    farthest: np.ndarray
    """(side, end, side): how far the other sides moved on the way to that mass, in deviations."""


class _Paths:
    """Arrays are (edge, level), and the edges are both ends of each side in turn."""

    def __init__(self, target: Tempered, peak: np.ndarray) -> None:
        self.target, self.peak = target, peak
        size, real = len(peak), target.block.chart.real
        self.sides, self.signs = np.arange(size).repeat(2), np.tile([-1, 1], size)
        [axes] = target.axes(peak)
        self.deviations = np.linalg.norm(axes, axis=1)
        self.slants = (axes @ axes.T / self.deviations**2)[:, self.sides] * self.signs
        self.log_width = np.linalg.slogdet(axes)[1] - np.log(self.deviations[self.sides])
        self.log_mass = target.log_density(peak)[0] + np.linalg.slogdet(axes)[1]
        self.log_mass += np.log(2 * np.pi) / 2
        self.units = np.where(real, self.deviations, np.minimum(self.deviations, 1))[self.sides]
        room = abs(target.ranges[1] - peak)[..., 0].T.reshape(-1, 1)
        steps = self.units[:, None] * LADDER
        self.distances = np.where(1.5 * steps < room, steps, room)
        self.exists = np.diff(self.distances, prepend=0) > 0
        self.horizons = np.where(real[self.sides], steps[:, -1], FLOATS)

    def moved(self, points: np.ndarray, edges: np.ndarray, levels: np.ndarray | int) -> np.ndarray:
        sides, moved = self.sides[edges], points.copy()
        offsets = self.signs[edges] * self.distances[edges, levels]
        moved[sides, np.arange(len(edges))] = self.peak[sides, 0] + offsets
        return moved

    def refitted(self, starts: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """The best fit near each start, with its edge's side held."""
        target, is_free = self.target, np.arange(len(starts))[:, None] != self.sides[edges]

        def derivatives(s: np.ndarray, problems: np.ndarray) -> tuple:
            value, gradient, metric = target.derivatives(s)
            free = is_free[:, problems]
            held = np.eye(len(s))[..., None]
            return value, np.where(free, gradient, 0), np.where(free & free[:, None], metric, held)

        far = np.full_like(self.peak, np.inf)
        problems = Problems(
            lambda s, _: target.log_likelihood(s), derivatives, -far, far, self.units[::2, None]
        )
        return maximise(problems, starts, 0.05, iterations=12).x

    def ridges(self) -> tuple[np.ndarray, np.ndarray]:
        """Their points, with sides first and NaN past the end, and the log mass beyond each."""
        target, (count, _) = self.target, self.distances.shape
        points = np.full((len(self.peak), count, RIDGE_LEVELS), np.nan)
        fits, masses = np.full((2, count, len(LADDER)), np.nan)
        here, edges = self.peak.repeat(count, axis=1), np.arange(count)
        step = self.slants * self.distances[:, 0]
        for level in range(RIDGE_LEVELS):
            if not (going := self.exists[edges, level]).any():
                break
            edges, here, step = edges[going], here[:, going], step[:, going]
            starts = np.array([self.moved(here + x * step, edges, level) for x in (0, 1, RATIO)])
            heights = target.log_likelihood(np.hstack(starts)).reshape(len(starts), -1)
            found = self.refitted(starts[heights.argmax(0), :, np.arange(len(edges))].T, edges)
            axes = target.axes(found)
            own = np.linalg.norm(axes[np.arange(len(edges)), self.sides[edges]], axis=1)
            points[:, edges, level], fits[edges, level] = found, target.log_likelihood(found)
            masses[edges, level] = fits[edges, level] + target.log_volume(found)[0]
            masses[edges, level] += np.linalg.slogdet(axes)[1] - np.log(own)
            shares = masses[edges, level] + np.log(self.distances[edges, level]) - self.log_mass
            going = (shares > FADED) & (shares < np.inf)
            edges, here, step = edges[going], found[:, going], (found - here)[:, going]
        return points, self.remainders(np.arange(count), points, fits, masses)

    def lines(self, bases: np.ndarray, edges: np.ndarray, first: np.ndarray) -> np.ndarray:
        """The log mass beyond the line from each base, which starts at the level `first`."""
        target, shape = self.target, (len(edges), len(LADDER))
        lines, levels = np.nonzero(self.exists[edges] & (np.arange(shape[1]) >= first[:, None]))
        points, (fits, masses) = np.full((len(bases), *shape), np.nan), np.full((2, *shape), np.nan)
        points[:, lines, levels] = self.moved(bases[:, lines], edges[lines], levels)
        fits[lines, levels] = target.log_likelihood(points[:, lines, levels])
        # The volume costs far more, so it is computed from the far end inward until two are known.
        untried = fits > -np.inf
        while (wanted := untried.any(1) & ((masses < np.inf).sum(1) < 2)).any():
            at = np.flatnonzero(wanted), _last(untried[wanted])
            masses[at] = fits[at] + target.log_volume(points[:, *at])[0]
            untried[at] = False
        return self.remainders(edges, points, fits, masses + self.log_width[edges, None])

    def remainders(
        self, edges: np.ndarray, points: np.ndarray, fits: np.ndarray, masses: np.ndarray
    ) -> np.ndarray:
        """From each path's log likelihoods, and its log masses per unit of distance."""
        paths, block = np.arange(len(edges)), self.target.block
        distances, known = self.distances[edges], (masses < np.inf) & (fits > -np.inf)
        last = _last(known)
        before = _last(known & (np.arange(len(LADDER)) < last[:, None]))
        (near, far), (was, now) = (x[paths, [before, last]] for x in (np.log(distances), masses))
        slope = 1 + np.where(before < last, (now - was) / (far - near), 0)
        # Past an overflow of the likelihood itself nothing is known, so its trend counts briefly.
        broken = np.isneginf(fits) & (np.arange(len(LADDER)) > last[:, None])
        [lost], at = np.nonzero(broken.any(1)), broken.argmax(1)
        horizons = np.where(broken.any(1), distances[paths, at], self.horizons[edges])
        span = np.maximum(np.log(horizons) - far, LEAST_SPAN)
        logs = now + far + np.log(span * exprel(np.minimum(slope * span, FLOATS)))
        if lost.size:
            is_near = horizons[lost] < WIDE * self.units[edges[lost]]
            x = block.chart.constrained(points[:, lost, at[lost]])[0]
            is_wall = ~block.allows(block.chart.place(x).theta) | (is_near & ~block.inside(x))
            logs[lost[is_wall]] = -np.inf
        return np.where(known.any(1), np.fmax(logs, -np.inf), -np.inf)


def _last(flags: np.ndarray) -> np.ndarray:
    """The position of each row's last true entry, or the last position."""
    return flags.shape[1] - 1 - flags[:, ::-1].argmax(1)


@np.errstate(all="ignore")
def follow_edges(target: Tempered, peak: np.ndarray) -> Edges:
    paths, size = _Paths(target, peak), len(peak)
    points, remainders = paths.ridges()
    edges, levels = np.nonzero(np.isfinite(points).all(0))
    ridges, every = points[:, edges, levels], np.arange(2 * size)
    # The peak's own lines come first, so that no other side is blamed without need.
    bases = np.hstack([peak.repeat(2 * size, axis=1), ridges])
    edges, levels = np.append(every, edges), np.append(0 * every, levels + 1)
    ends = points[:, every, _last(np.isfinite(points).all(0))]
    logs = np.append(paths.lines(bases, edges, levels), remainders) - paths.log_mass
    owners = np.append(edges, every) == every[:, None]
    shares = np.where(owners, np.exp(np.minimum(logs, 0)), -1)
    moves = (np.hstack([bases, ends])[:, shares.argmax(1)] - peak) / paths.units[::2, None]
    return Edges(ridges, shares.max(1).reshape(size, 2), moves.T.reshape(size, 2, size))


def check_converges(block: Block, edges: Edges) -> None:
    if not (diverging := edges.beyond > GROWTH).any():
        return
    # A positive parameter that had to move far is as much the cause, as a StudentT's ν is.
    has_moved = (abs(edges.farthest[diverging]) > 3).any(0) & ~block.chart.real
    names = dict.fromkeys([*block.names(diverging.any(1)), *block.names(has_moved)])
    example = ", ".join(f'"{name}": (low, high)' for name in names)
    raise InfiniteVolumeError(
        "A fraction of these data does not make Jeffreys' prior proper: its mass is infinite, or "
        f"lies beyond the range of floats. Pass bounds={{{example}}} with the values that you think "
        f"possible, and keep any scale away from zero. {instead('evidence', 'LOO')}"
    )

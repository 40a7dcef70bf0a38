"""Follows a tempered density toward both ends of every side, to see what mass lies there.

A sampler cannot tell, since an infinite mass may lie behind a deep valley. Two kinds of path can.
A ridge refits the other sides at each step, and so follows mass that widens or bends. A straight
line goes on from each point of a ridge, and so finds mass where the likelihood levels off. Each
path's last trend gives the mass beyond it.
"""

import numpy as np
from scipy.special import exprel

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import InfiniteVolumeError
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.divergence import GROWTH, ask_for_bounds
from pymc_mdl.geometry.tempered import Tempered
from pymc_mdl.numerics.integrate.cube import WIDE
from pymc_mdl.numerics.optimise.maximise import Problems, maximise

RATIO, RIDGE_LEVELS = 2.5, 13
LADDER = np.append(0.8 * RATIO ** np.arange(RIDGE_LEVELS), [1e8, 1e16, 1e32, 1e64])
"""Distances from the peak, in its standard deviations."""
FADED, FADED_EACH = -12.0, -2.0
"""The log share of the mass at which a ridge ends, and its further part for each parameter."""
SLIGHT, MOST_FILLED = -10.0, 512
"""The log share below which a stretch of ridge gets no further points, and their limit."""
THINNEST = 1e10
"""A ridge that is this much longer than wide is lost to rounding."""
BENT, ASIDE = 0.5, 1e-6
FLOATS = 700.0
"""How far a log or a logit can go."""
LEAST_SPAN = 3.0
"""A trend is taken to last for at least this much more of the log distance."""


class _Paths:
    """Arrays are (edge, level), and the edges are both ends of each side in turn."""

    def __init__(self, target: Tempered, peak: np.ndarray) -> None:
        self.target, self.peak = target, peak
        size, real = len(peak), target.block.chart.real
        self.sides, self.signs = np.arange(size).repeat(2), np.tile([-1, 1], size)
        [axes] = target.axes(peak)
        self.deviations = np.linalg.norm(axes, axis=1)
        self.thinnest = max(THINNEST, 100 * _thinness(axes[None])[0])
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
        step = self.slants * self.distances[:, 1]
        # The first level is so near that the peak stands in for it.
        points[..., 0], (fits[:, 0], masses[:, 0]) = here, self.slices(self.peak, edges[:1])
        masses[:, 0] += self.log_width - self.log_width[0]
        for level in range(1, RIDGE_LEVELS):
            if not (going := self.exists[edges, level]).any():
                break
            edges, here, step = edges[going], here[:, going], step[:, going]
            starts = np.array([self.moved(here + x * step, edges, level) for x in (0, 1, RATIO)])
            heights = target.log_likelihood(np.hstack([*starts])).reshape(len(starts), -1)
            found = self.refitted(starts[heights.argmax(0), :, np.arange(len(edges))].T, edges)
            points[:, edges, level] = found
            fits[edges, level], masses[edges, level] = self.slices(found, edges)
            shares = masses[edges, level] + np.log(self.distances[edges, level]) - self.log_mass
            going = (shares > FADED + FADED_EACH * len(here)) & (shares < np.inf)
            edges, here, step = edges[going], found[:, going], (found - here)[:, going]
        return points, self.remainders(np.arange(count), points, fits, masses)

    def filled_in(self, points: np.ndarray, most: float) -> np.ndarray:
        """The ridges' points, with more wherever a ridge bends away from the chord between two."""
        target, (edges, levels) = self.target, np.nonzero(np.isfinite(points[..., 1:]).all(0))
        ends = np.array([points[:, edges, levels], points[:, edges, levels + 1]])
        found, top = [ends[1]], target.log_likelihood(self.peak)
        least = top + FADED - len(self.peak)
        while sum(x.shape[1] for x in found) < most:
            kept = target.log_likelihood(np.hstack([*ends])).reshape(2, -1).max(0) > least
            if not kept.any():
                break
            edges, ends = edges[kept], ends[..., kept]
            middles = self.refitted(ends.mean(0), edges)
            before, after = map(target.log_likelihood, (ends.mean(0), middles))
            gaps = abs(ends[1] - ends[0])[self.sides[edges], np.arange(len(edges))]
            if not (kept := after > before + BENT).any():
                break
            edges, (first, last), middles = edges[kept], ends[..., kept], middles[:, kept]
            # The likelihood may stay high along a ridge whose volume fades.
            fits, masses = self.slices(middles, edges)
            shares = top + (masses - fits) + np.log(gaps[kept]) - self.log_mass
            if not (kept := shares > SLIGHT).any():
                break
            found.append(middles := middles[:, kept])
            edges = np.tile(edges[kept], 2)
            ends = np.array(
                [np.hstack([first[:, kept], middles]), np.hstack([middles, last[:, kept]])]
            )
        points = np.hstack(found)
        return points[:, target.log_likelihood(points) > least]

    def slices(self, s: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood at a ridge's points, and Laplace's log mass across it."""
        axes, fits = self.target.axes(s), self.target.log_likelihood(s)
        own = np.linalg.norm(axes[np.arange(len(edges)), self.sides[edges]], axis=1)
        masses = fits + self.target.log_volume(s)[0] + np.linalg.slogdet(axes)[1] - np.log(own)
        return fits, np.where(_thinness(axes) < self.thinnest, masses, np.nan)

    def lines(self, bases: np.ndarray, edges: np.ndarray, first: np.ndarray) -> np.ndarray:
        """The log mass beyond the line from each base, which starts at the level `first`."""
        target, shape = self.target, (len(edges), len(LADDER))
        lines, levels = np.nonzero(self.exists[edges] & (np.arange(shape[1]) >= first[:, None]))
        points, fits = np.full((len(bases), *shape), np.nan), np.full(shape, np.nan)
        # A line speaks for the tube around it, so it must not run where a factor is exactly zero.
        bases = bases + ASIDE * self.units[::2, None]
        points[:, lines, levels] = self.moved(bases[:, lines], edges[lines], levels)
        fits[lines, levels] = target.log_likelihood(points[:, lines, levels])
        # The volume costs far more, so it is computed from the far end inward until two are known.
        untried, volumes = fits > -np.inf, np.full(shape, np.nan)
        while (wanted := untried.any(1) & ((volumes < np.inf).sum(1) < 2)).any():
            at = np.flatnonzero(wanted), _last(untried[wanted])
            volumes[at], untried[at] = target.log_volume(points[:, *at])[0], False
        # Where only the information fails, it is taken to go on as it was going.
        logs = np.log(self.distances[edges])
        far, height, slope = (x[:, None] for x in _trend(logs, volumes))
        volumes = np.where(logs > far, height + slope * (logs - far), volumes)
        return self.remainders(edges, points, fits, fits + volumes + self.log_width[edges, None])

    def remainders(
        self, edges: np.ndarray, points: np.ndarray, fits: np.ndarray, masses: np.ndarray
    ) -> np.ndarray:
        """From each path's log likelihoods, and its log masses per unit of distance."""
        block, logs = self.target.block, np.log(self.distances[edges])
        far, height, slope = _trend(logs, np.where(fits > -np.inf, masses + logs, np.nan))
        # Past an overflow of the likelihood itself nothing is known, so its trend counts briefly.
        broken = np.isneginf(fits) & (logs > far[:, None])
        [lost], at = np.nonzero(broken.any(1)), broken.argmax(1)
        horizons = self.horizons[edges]
        horizons[lost] = self.distances[edges[lost], at[lost]]
        span = np.maximum(np.log(horizons) - far, LEAST_SPAN)
        logs = np.fmax(height + np.log(span * exprel(np.minimum(slope * span, FLOATS))), -np.inf)
        if lost.size:
            is_near = horizons[lost] < WIDE * self.units[edges[lost]]
            x = block.chart.constrained(points[:, lost, at[lost]])[0]
            theta, densities = block.chart.place(x).theta, block.likelihood.densities
            is_wall = ~block.allows(theta) | (is_near & ~block.inside(x))
            for component, part in zip(densities[::-1], self.target.data.parts[::-1], strict=False):
                is_wall |= component.is_too_early(theta, part)
            logs[lost[is_wall]] = -np.inf
        return logs


def _thinness(axes: np.ndarray) -> np.ndarray:
    return np.linalg.cond(np.nan_to_num(axes / abs(axes).max(2, keepdims=True)))


def _trend(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's last known point, and the slope that led to it, if there is a point before."""
    rows, known = np.arange(len(y)), y < np.inf
    last = _last(known)
    known[rows, last] = False
    (near, far), (was, now) = (values[rows, [_last(known), last]] for values in (x, y))
    return (
        far,
        np.where(now < np.inf, now, np.nan),
        np.where(known.any(1), (now - was) / (far - near), 0),
    )


def _last(flags: np.ndarray) -> np.ndarray:
    """The position of each row's last true entry, or the last position."""
    return flags.shape[1] - 1 - flags[:, ::-1].argmax(1)


class Edges:
    """What lies around the peak of a tempered density."""

    @np.errstate(all="ignore")
    def __init__(self, target: Tempered, peak: np.ndarray) -> None:
        self._paths = _Paths(target, peak)
        self._points, self._remainders = self._paths.ridges()

    @np.errstate(all="ignore")
    def ridges(self, target: Tempered, peak: np.ndarray, points: int) -> np.ndarray:
        """(side, point): where a proposal needs its tails, for this or any higher power.

        `points` is how many the whole integral may take.
        """
        return _Paths(target, peak).filled_in(self._points, min(points / 32, MOST_FILLED))

    @np.errstate(all="ignore")
    def beyond(self, fit: np.ndarray) -> float:
        """The share of the mass past the farthest points that can be computed, if it is small.

        The peak may itself have run toward an edge, so causes are told by moves from the `fit`.
        """
        paths, points = self._paths, self._points
        edges, levels = np.nonzero(np.isfinite(points).all(0))
        every = np.arange(len(paths.sides))
        bases = points[:, edges, levels]
        logs = np.append(paths.lines(bases, edges, levels), self._remainders) - paths.log_mass
        if (diverging := logs > np.log(GROWTH)).any():
            ends = points[:, every, _last(np.isfinite(points).all(0))]
            moves = abs(np.hstack([bases, ends]) - fit)[:, diverging].max(1)
            # A positive parameter that had to move is as much the cause, as a StudentT's ν is.
            causes = ~paths.target.block.chart.real & (moves > 3 * paths.units[::2])
            causes[paths.sides[np.append(edges, every)[diverging]]] = True
            raise improper(paths.target.block, causes)
        return float(np.exp(logs.max()))


def improper(block: Block, causes: np.ndarray) -> InfiniteVolumeError:
    real = block.chart.real
    names = dict.fromkeys([*block.names(causes & ~real), *block.names(causes & real)])
    return InfiniteVolumeError(
        "A fraction of these data does not make Jeffreys' prior proper: its mass is infinite, or "
        f"lies beyond the range of floats. {ask_for_bounds(names)} {instead('evidence', 'LOO')}"
    )

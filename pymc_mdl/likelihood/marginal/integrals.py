"""Each group's ln p(y | θ) = ln Σ_z ∫ p(y, u, z | θ) du, on nodes around its own peak."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pymc_mdl.likelihood.marginal.integrand import Arrays, Integrand, taken
from pymc_mdl.numerics.inner.peaks import Peaks, find_peaks, stencil
from pymc_mdl.numerics.inner.rules import Nodes, Rule
from pymc_mdl.tensor.chunks import MOST_NUMBERS

USUAL_ITERATIONS = 5
ROUNDING = 1e-6
"""In nats. Where a group's integrand is noisier than this, it has no value."""
RESTARTS, VALLEY = 8, 0.5
"""How often a peak is sought from elsewhere, and the least depth in nats between two peaks."""


@dataclass(frozen=True)
class _Problems:
    """One for each state at each point."""

    integrand: Integrand
    theta: np.ndarray
    state: np.ndarray
    data: Arrays

    @classmethod
    def of(cls, integrand: Integrand, theta: np.ndarray, data: Arrays) -> "_Problems":
        points, state = np.divmod(np.arange(theta.shape[1] * integrand.states), integrand.states)
        return cls(integrand, theta[:, points], state, taken(data, points))

    def __call__(self, u: np.ndarray, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.integrand(self.theta[:, which], u, self.state[which], taken(self.data, which))

    @np.errstate(all="ignore")
    def are_quadratic(self) -> bool:
        integrand, rng = self.integrand, np.random.default_rng(0)
        z = rng.normal(size=(1, integrand.dimension, 16)) * np.geomspace(0.3, 3, 16)
        peaks = find_peaks(self, integrand.start(self.theta), 1e-3, 12)
        excess = self(peaks.placed(z)) - peaks.height[..., None] + (z**2).sum(1) / 2
        return bool((abs(excess[integrand.possible[:, self.state]]) < 1e-3).all())

    def is_noise(self, peaks: Peaks) -> np.ndarray:
        """Whether the last digits of θ and u move the integrand, as when a population collapses."""
        nudges = 1 + 4e-15 * np.random.default_rng(0).uniform(0.3, 1, (len(self.theta), 1))
        u = peaks.placed(np.ones((1, self.integrand.dimension, 1)))
        change = replace(self, theta=self.theta * nudges)(u * (1 - 4e-15)) - self(u)
        return abs(change[..., 0]) > ROUNDING + 1e-10 * abs(peaks.height)


def _log_sum(logs: np.ndarray) -> np.ndarray:
    top = np.nan_to_num(logs.max(-1), neginf=0)
    return np.log(np.exp(logs - top[..., None]).sum(-1)) + top


@dataclass(frozen=True, eq=False)
class Integrals:
    integrand: Integrand
    rule: Rule

    @classmethod
    def at(cls, integrand: Integrand, theta: np.ndarray) -> "Integrals":
        """With the first rule that suits the integrand at a few valid points."""
        is_gaussian = _Problems.of(integrand, theta, integrand.data).are_quadratic()
        return cls(integrand, Rule(integrand.dimension, is_gaussian))

    @property
    def finer(self) -> "Integrals | None":
        return None if (rule := self.rule.finer) is None else replace(self, rule=rule)

    @cached_property
    def _nodes(self) -> Nodes:
        return self.rule.nodes(self.integrand.groups.count)

    @cached_property
    def cost(self) -> int:
        """About how many terms one point takes."""
        integrand, size = self.integrand, self.rule.dimension
        search = USUAL_ITERATIONS * (stencil(size).shape[1] + 2) if size else 0
        return integrand.width * integrand.states * (self.rule.size + search)

    def _chunks(self, theta: np.ndarray, data: Arrays) -> Iterator[tuple[slice, _Problems]]:
        integrand, size = self.integrand, self.rule.dimension
        nodes = max(self.rule.size, size**2 + 2) * integrand.states
        step = max(MOST_NUMBERS // 4 // (integrand.groups.count * max(size, 1) * nodes), 1)
        for start in range(0, theta.shape[1], step):
            chunk = slice(start, start + step)
            yield chunk, _Problems.of(integrand, theta[:, chunk], taken(data, chunk))

    def _peaks(self, problems: _Problems, start: np.ndarray | None = None) -> Peaks:
        start = self.integrand.start(problems.theta) if start is None else start
        return find_peaks(problems, start, 0.4 if self.rule.is_random else 0.1)

    def _terms(self, problems: _Problems) -> tuple[np.ndarray, np.ndarray]:
        """The nodes, and the log of each one's share of the integral."""
        peaks = self._peaks(problems)
        u = peaks.placed(self._nodes.z)
        logs = problems(u) + self._nodes.log_weights[:, None] + peaks.log_volume[..., None]
        logs[np.isnan(logs) | problems.is_noise(peaks)[..., None]] = -np.inf
        return u, logs

    def _by_point(self, logs: np.ndarray) -> np.ndarray:
        return _log_sum(logs.reshape(len(logs), -1, self.integrand.states * logs.shape[-1]))

    @np.errstate(all="ignore")
    def values(self, theta: np.ndarray, data: Arrays) -> np.ndarray:
        """As (group, point)."""
        values = np.empty((self.integrand.groups.count, theta.shape[1]))
        for chunk, problems in self._chunks(theta, data):
            values[:, chunk] = self._by_point(self._terms(problems)[1])
        return values

    @np.errstate(all="ignore")
    def rough_totals(self, theta: np.ndarray, data: Arrays) -> np.ndarray:
        """Laplace's approximation after a few steps, less a constant."""
        totals = np.empty(theta.shape[1])
        for chunk, problems in self._chunks(theta, data):
            peaks = find_peaks(problems, self.integrand.start(problems.theta), 1, 3)
            totals[chunk] = self._by_point((peaks.height + peaks.log_volume)[..., None]).sum(0)
        return np.nan_to_num(totals, nan=-np.inf, neginf=-np.inf)

    @np.errstate(all="ignore")
    def scores(
        self, theta: np.ndarray, slopes: np.ndarray, data: Arrays
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values, and their derivatives as (group, direction, point).

        By Fisher's identity those are posterior means of the integrand's own.
        """
        integrand, states = self.integrand, self.integrand.states
        values = np.empty((integrand.groups.count, theta.shape[1]))
        scores = np.empty((len(values), slopes.shape[1], theta.shape[1]))
        for chunk, problems in self._chunks(theta, data):
            u, logs = self._terms(problems)
            values[:, chunk] = self._by_point(logs)
            weights = np.exp(logs - values[:, chunk].repeat(states, 1)[..., None])
            [along] = taken([slopes], np.arange(theta.shape[1])[chunk].repeat(states))
            means = integrand.mean_scores(
                problems.theta, along, u, problems.state, problems.data, weights
            )
            scores[..., chunk] = means.reshape(*means.shape[:2], -1, states).sum(-1)
        return values, np.where(np.isfinite(values)[:, None], scores, np.nan)

    def error(self, changes: np.ndarray) -> float:
        """Of a sum over groups, from how much each differs under the rule before this one."""
        return float(max(abs(changes.sum()), np.linalg.norm(changes)))

    @np.errstate(all="ignore")
    def overlooked(self, theta: np.ndarray, data: Arrays) -> float:
        """At one point, the nats that all rules alike may miss: other peaks, tails and links."""
        integrand, rng = self.integrand, np.random.default_rng(0)
        problems = _Problems.of(integrand, theta, data)
        own = self._peaks(problems)
        is_unlike = self.rule.is_gaussian and not problems.are_quadratic()
        if is_unlike or _are_linked(problems, own, rng):
            return np.inf
        masses = own.height + own.log_volume
        others = np.full(masses.shape, -np.inf)
        for _ in range(RESTARTS if integrand.dimension and not self.rule.is_gaussian else 0):
            found = self._peaks(problems, integrand.drawn_starts(problems.theta, rng))
            # Two peaks have a valley between them, and one peak has none.
            gap = (found.centre - own.centre)[..., None]
            way = problems(own.centre[..., None] + gap * np.linspace(0.1, 0.9, 9))
            is_other = way.min(-1) < np.minimum(own.height, found.height) - VALLEY
            others = np.fmax(others, np.where(is_other, found.height + found.log_volume, -np.inf))
        return float(np.logaddexp(0, _log_sum(others) - _log_sum(masses)).sum())


def _are_linked(problems: _Problems, peaks: Peaks, rng: np.random.Generator) -> bool:
    """Whether moving some groups moves others. Hashing cannot see into a scan."""
    moves = rng.random((len(peaks.centre), 1, 16)) < 0.5
    z = rng.normal(size=(*peaks.centre.shape[:2], 16)) * moves
    change = problems(peaks.placed(z)) - peaks.height[..., None]
    return bool(((abs(change) > ROUNDING) & ~moves).any())

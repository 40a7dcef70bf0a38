"""Simulates responses together with the inputs that follow from them, without a second model.

With all random numbers fixed, the model and the task alternate until the responses stop changing.
Each sweep settles at least one more trial, since a trial depends on earlier ones only.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import stats

from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.likelihood.count_component import CountComponent
from pymc_mdl.likelihood.following import Following
from pymc_mdl.likelihood.likelihood import Likelihood
from pymc_mdl.likelihood.task import Experiment, own_responses
from pymc_mdl.likelihood.terms import Observations
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.draws import sampler

CHECKED = 128
"""Data sets in the search for a model that looks ahead."""
EXPLORING = 0.1
"""Added to the chance of every possible response, so that a history visits them all."""
STREAM = (
    "The task's use of its random numbers must not depend on the responses, as that of rng.poisson "
    "or rng.binomial does: transform rng.random(shape)."
)
ORDER = (
    "A trial's probabilities may depend on earlier responses only. Use each value as it was before "
    "the trial, and in the task work along the axis of trials, which is not the first."
)


class Histories:
    """`likelihood` takes θ with the inputs beneath it. A `seed` fixes the task's random numbers."""

    def __init__(
        self,
        description: ModelDescription,
        experiment: Experiment,
        following: Following,
        likelihood: Likelihood,
    ) -> None:
        self.description, self.experiment = description, experiment
        self.following, self.likelihood = following, likelihood
        self.counts = [c for c in likelihood.components if isinstance(c, CountComponent)]

    def completed(self, responses: Observations, seed: int) -> Observations:
        return self.experiment.completed(self.description, responses, np.random.default_rng(seed))

    def simulate(
        self, theta: np.ndarray, rng: np.random.Generator, seed: int, exploring: float = 0
    ) -> Observations:
        start = own_responses(self.description, theta.shape[1])
        return self._settled(theta, self._responder(theta, rng, exploring), seed, start)

    @cached_property
    def _samplers(self) -> dict[str, Callable]:
        variables = self.following.variables
        return {
            c.term.name: sampler(self.description, c.term.name, c.term.draw, [*variables, c.theta])
            for c in self.likelihood.densities
        }

    def _responder(self, theta: np.ndarray, rng: np.random.Generator, exploring: float) -> Callable:
        """From the inputs of some data sets to their responses, with the same luck every time."""
        count = theta.shape[1]
        uniforms = [rng.random((c.cost, count)) for c in self.counts]
        seeds = rng.integers(2**63, size=len(self._samplers))

        def respond(packed: np.ndarray, sets: np.ndarray) -> Observations:
            rows = self.following.beneath(theta[:, sets], packed[:, sets])
            responses: Observations = {}
            for counts, uniform in zip(self.counts, uniforms, strict=True):
                p = counts.probabilities(rows)[0]
                cells = _cells(counts, p + exploring * (p > 0), uniform[:, sets])
                responses |= counts.as_observations(cells)
            for (name, draw), seed in zip(self._samplers.items(), seeds, strict=True):
                # A data set's luck is its place in the stream, so all are drawn.
                inputs = self.following.split(self.following.beneath(theta, packed)[:, None])
                drawn = draw(np.random.default_rng(seed), count, *inputs)
                responses[name] = np.moveaxis(drawn[sets], 0, -1)
            return responses

        return respond

    def _settled(
        self, theta: np.ndarray, respond: Callable, seed: int, start: Observations
    ) -> Observations:
        responses, every = {k: x.copy() for k, x in start.items()}, np.arange(theta.shape[1])
        before = np.array(np.nan)
        for _ in range(sum(x[..., 0].size for x in responses.values()) + 2):
            observations = self.completed(responses, seed)
            packed = self.following.packed(observations)
            sets = every[(packed != before).any(0) & ~np.isnan(packed).any(0)]
            if not sets.size:
                return observations
            # A draw of varying length moves the stream of the data sets after it.
            sets, before = every if self._samplers else sets, packed
            for name, new in respond(packed, sets).items():
                responses[name][..., sets] = new
        raise ArgumentError(f"The simulated responses never settle. {ORDER} {STREAM}")

    def check_order(self, theta: np.ndarray) -> None:
        """Refuse a model or a task that looks ahead, from some valid points."""
        theta, rng = theta[:, np.arange(CHECKED) % theta.shape[1]], np.random.default_rng(0)
        own = own_responses(self.description, CHECKED)
        inputs = self.following.packed(self.completed(own, 0))
        respond = self._responder(theta, rng, EXPLORING)
        first, second = (
            own | each(inputs, np.arange(CHECKED))
            for each in (respond, self._responder(theta, rng, 1))
        )
        streams = [np.random.default_rng(0) for _ in range(2)]
        for responses, stream in zip((first, second), streams, strict=True):
            self.experiment.completed(self.description, responses, stream)
        if streams[0].random() != streams[1].random():
            raise ArgumentError(STREAM)
        plain = self._predictions(theta, first, first)
        for name in first.keys() & plain.keys():
            # Each data set has other responses from some trial on.
            trials = len(plain[name])
            since = np.arange(trials)[:, None] - np.linspace(0, trials - 1, CHECKED).round()
            one, other = (x[name].reshape(trials, -1, CHECKED) for x in (first, second))
            mixed = np.where(since[:, None] < 0, one, other).reshape(first[name].shape)
            for target, new in self._predictions(theta, first | {name: mixed}, first).items():
                moved = ~np.isclose(new, plain[target], 1e-6, 1e-12, equal_nan=True).all(1)
                if len(new) == trials and (moved & (since < (target == name))).any():
                    raise ArgumentError(
                        f"The model looks ahead: {target!r} depends on {name!r} at the same trial "
                        f"or a later one. {ORDER}"
                    )
        if len(first) > 1:
            # Variables that depend on each other in a circle settle where they started.
            a, b = (
                self.following.packed(self._settled(theta, respond, 0, x)) for x in (first, second)
            )
            if not np.array_equal(a, b, equal_nan=True):
                raise ArgumentError(f"{list(first)} depend on each other in a circle. {ORDER}")

    def _predictions(
        self, theta: np.ndarray, responses: Observations, scored: Observations
    ) -> dict[str, np.ndarray]:
        """As (trial, ·, data set): each category's chance, or the log density of `scored`."""
        rows = self.following.beneath(theta, self.following.packed(self.completed(responses, 0)))
        found = {
            c.term.name: c.pointwise(rows, scored[c.term.name])[:, None]
            for c in self.likelihood.densities
        }
        for counts in self.counts:
            p, start = counts.probabilities(rows)[0], 0
            for term, grouping, trials, size in counts.parts:
                found[term.name] = np.zeros((len(trials), size, CHECKED))
                own = p[start : (start := start + len(grouping) * size)]
                found[term.name][grouping.members] = own.reshape(-1, size, CHECKED)
        return found


def _cells(counts: CountComponent, p: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """Counts by inversion, a category at a time, so that a small change of p seldom moves them."""
    cells, start = [], 0
    for _, grouping, trials, size in counts.parts:
        span = slice(start, start := start + len(grouping) * size)
        shares, u = (x[span].reshape(len(grouping), size, -1) for x in (np.fmax(p, 0), uniform))
        left = trials[grouping.members, None] + np.zeros(p.shape[1], int)
        drawn = np.empty(shares.shape, int)
        for j in range(size - 1):
            chance = shares[:, j] / np.fmax(shares[:, j:].sum(1), 1e-300)
            if trials.max() == 1:
                drawn[:, j] = left * (u[:, j] < chance)
            else:
                drawn[:, j] = stats.binom.ppf(1 - u[:, j], left, chance)
            left -= drawn[:, j]
        drawn[:, -1] = left
        cells.append(drawn.reshape(-1, p.shape[1]))
    return np.concatenate(cells)

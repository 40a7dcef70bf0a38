"""One observed variable that is not a count of categories, or one likelihood Potential."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.core.errors import MDLError
from pymc_mdl.fisher.generic.expectation import ScoreMoments
from pymc_mdl.fisher.parts import has_custom_part
from pymc_mdl.likelihood.grouping import Grouping, fingerprint
from pymc_mdl.likelihood.terms import DensityTerm, Observations
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.draws import sampler
from pymc_mdl.model.marginalised import is_marginalised
from pymc_mdl.model.rows import RowGraphs, row_function, whole

NODES = 3000
"""What one quadrature costs, in observations."""
CHOICE_NODES = 500
"""The same for choices with times, which are positive and have no components to search."""
RESOLUTION = 1e-14
"""No density is narrower than this share of its observation."""
SIMULATED_ROWS = 50
"""Observations for each parameter, whose scores stand in for the information."""


class DensityComponent:
    """Implements `terms.Component`. Groups share their information, but each has its own data."""

    def __init__(
        self, description: ModelDescription, term: DensityTerm, grouping: Grouping
    ) -> None:
        self.description, self.term, self.grouping = description, term, grouping
        self.theta, self.step = term.graphs.theta, term.graphs.step
        self.row_function: Callable = row_function
        self.has_information = not isinstance(term.information, MDLError)
        self.data_input = pt.scalar() if term.observed is None else term.observed.value
        self.data = description.values.get(self.data_input, np.zeros(()))[..., None]
        self.groups = len(grouping) if self.has_information else 1
        self.cost = max(len(grouping.members) * self.data.size // int(np.prod(grouping.shape)), 1)
        self.cost = max(self.cost, len(grouping.members))
        self.roots = np.sqrt(np.bincount(grouping.group_of))[:, None, None, None]

    @classmethod
    def read(cls, description: ModelDescription, term: DensityTerm) -> "DensityComponent | None":
        if term.observed is None:
            anywhere = {term.graphs.theta: np.full(term.graphs.theta.type.shape, 0.5)}
            shape = description.evaluate([term.checked_logp], anywhere)[0].shape
        else:
            shape = description.values[term.observed.value].shape[: term.checked_logp.ndim]
        grouping = Grouping.ungrouped(description, term.name, shape)
        return cls(description, term, grouping) if len(grouping) else None

    @cached_property
    def quadrature_cost(self) -> int:
        """About how many numbers the information takes at one point, beyond a closed form's."""
        if not self.has_information:
            return 0
        nodes = [x.owner for x in ancestors([self.term.information]) if x.owner]
        integrals = [n for n in nodes if isinstance(getattr(n.op, "core_op", None), ScoreMoments)]
        # Observations that differ only in a location share one.
        is_shared = all(all(x.broadcastable) for node in integrals for x in node.inputs)
        each = CHOICE_NODES if self.term.choice_times else NODES
        return each * bool(integrals) * (1 if is_shared else self.groups)

    def restricted(self, kept: np.ndarray) -> "DensityComponent":
        if not self.has_information:
            return self
        return DensityComponent(self.description, self.term, self.grouping.restricted(kept))

    def merged(self, fingerprints: np.ndarray) -> "DensityComponent":
        if not self.has_information:
            return self
        return DensityComponent(self.description, self.term, self.grouping.merged(fingerprints))

    def _function(
        self, key: str, inputs: list[Variable], graphs: list[tuple[Variable, int]], rows: np.ndarray
    ) -> Callable:
        group = RowGraphs(graphs, self.grouping.shape, rows)
        return self.row_function(self.description, (key, self.term), inputs, [group])

    @cached_property
    def _logp(self) -> Callable:
        inputs, graphs = [self.theta, self.data_input], [(self.term.logp, 0)]
        return self._function("logp", inputs, graphs, self.grouping.members)

    @cached_property
    def _with_score(self) -> Callable:
        inputs = [self.theta, self.step, self.data_input]
        graphs = [(self.term.logp, 0), (self.term.score, 0)]
        return self._function("score", inputs, graphs, self.grouping.members)

    @cached_property
    def _factor(self) -> Callable:
        inputs = [self.theta, self.step]
        if self.has_information:
            graphs = [(self.term.information, 1), (self.term.valid, 0)]
            return self._function("factor", inputs, graphs, self.grouping.leaders)
        slopes = pt.concatenate([pt.zeros(1), *self.term.parameter_slopes])
        group = whole([slopes, self.term.valid.all()])
        return self.row_function(self.description, ("slopes", self.term), inputs, [group])

    @cached_property
    def _valid(self) -> Callable:
        return self._function("valid", [self.theta], [(self.term.valid, 0)], self.grouping.leaders)

    def valid(self, theta: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self._valid(theta[:, None])[0].all((0, 1)), theta.shape[1:])

    def factor(self, theta: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where there is no information, a stand-in of the same rank."""
        factor, valid = self._factor(theta[:, None], slopes)
        axes = (slopes.shape[1], theta.shape[1])
        observed = self.term.observed
        if not self.has_information and observed is not None and is_marginalised(observed.rv):
            factor = self._simulated_scores(theta, slopes)
        factor = np.broadcast_to(factor, factor.shape[:2] + axes)
        if self.has_information and self.groups < len(self.grouping.members):
            factor = factor * self.roots
        return factor.reshape(-1, *axes), np.broadcast_to(valid[:, 0], (self.groups, axes[1]))

    def _simulated_scores(self, theta: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Summing a variable out hides redundancy, so that only the scores show the rank."""
        rows = len(self.grouping.members)
        sets = max(SIMULATED_ROWS * len(theta) // rows, 2 * len(theta))
        slopes = np.broadcast_to(slopes, (*slopes.shape[:2], theta.shape[1]))
        scores = np.full((rows, sets, *slopes.shape[1:]), np.nan)
        for i in np.flatnonzero(self.valid(theta)):
            # NumPy refuses to draw at extreme parameters, which then have no information.
            with suppress(ValueError):
                data = self.simulate(theta[:, [i] * sets], np.random.default_rng(0))
                own = theta[:, None, [i]], slopes[..., [i]], data[..., None, :]
                scores[..., i] = self._with_score(*own)[1].swapaxes(1, 2)
        return scores / sets**0.5

    def factor_groups(self, rows: int) -> np.ndarray:
        return np.repeat(np.arange(self.groups), rows // self.groups)

    def fingerprints(self, theta: np.ndarray) -> np.ndarray:
        if not self.has_information:
            return np.zeros((1, theta.shape[1]))
        trials = self.term.choice_times
        # Hashing cannot follow a logp that indexes by the choice, and its arguments say enough.
        graphs = [(x, 0) for x in (trials and trials.inputs) or [self.term.checked_logp]]
        group = RowGraphs(graphs, self.grouping.shape, self.grouping.leaders)
        inputs = [self.theta, self.data_input]
        function = row_function(self.description, self.term, inputs, [group], scrambled=True)
        hashes = function(theta[:, None], np.broadcast_to(0.5, (*self.data.shape, 1)))
        prints = fingerprint(np.stack(np.broadcast_arrays(*hashes), 1))
        return np.broadcast_to(prints, (self.groups, theta.shape[1]))

    def pointwise(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray:
        [logp] = self._logp(theta[:, None], data[..., None, :])
        return np.broadcast_to(logp[:, 0], (len(logp), max(theta.shape[1], data.shape[-1])))

    def headroom(self, theta: np.ndarray, data: np.ndarray) -> float:
        """In nats, before a density is as narrow as the rounding of its own observation."""
        return float(np.min(self._ceiling(data) - self.pointwise(theta, data)))

    def is_too_early(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray:
        """Whether a response precedes its non-decision time, so that a zero is no underflow."""
        if (trials := self.term.choice_times) is None:
            return np.zeros(theta.shape[1], bool)
        graph = self.description.once(("early", self.term), trials.is_too_early)
        function = self.description.compile([self.theta, self.data_input], [graph])
        return np.broadcast_to(function(theta[:, None], data[..., None, :])[0][0], theta.shape[1:])

    def is_plausible(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray:
        """Whether the logp falls away from each observation as a mass of one requires.

        Rounding, or a series that has broken down, can leave it level at any height.
        """
        observed, members = self.term.observed, self.grouping.members
        if observed is None or observed.discrete or data.shape[:-1] != self.grouping.shape:
            return np.ones(theta.shape[1], bool)
        if observed.is_tied_to_data:
            return np.ones(theta.shape[1], bool)
        logp = self.pointwise(theta, data)
        steps = np.zeros((data[..., 0].size, logp.shape[1]))
        with np.errstate(all="ignore"):
            steps[members] = 8 * np.exp(-logp.clip(-600))
            # A logp written by hand need not say where its support ends.
            far = np.ptp(data) if has_custom_part(observed.rv) else np.inf
            moves = steps.reshape(*self.grouping.shape, -1)
            below, above = (self.pointwise(theta, data + sign * moves) for sign in (-1, 1))
            is_level = (np.minimum(below, above) > logp - 1) & (steps[members] < far) & (logp > -30)
        return ~is_level.any(0)

    def _ceiling(self, data: np.ndarray) -> np.ndarray | float:
        """The highest log density that each observation can have and still be a density."""
        if self.term.observed is None or self.term.observed.discrete:
            return np.inf if self.term.observed is None else 5.0
        sizes = abs(data.astype(float))
        sizes[sizes == 0] = sizes[sizes > 0].min(initial=1)
        widths = np.log(RESOLUTION * sizes).reshape(
            np.prod(self.grouping.shape, dtype=int), -1, data.shape[-1]
        )
        return np.maximum(-widths.sum(1)[self.grouping.members], 5.0)

    def signature(self, theta: np.ndarray) -> np.ndarray:
        return self.pointwise(theta, self.data)

    def summarise(self, observations: Observations) -> tuple[np.ndarray, np.ndarray]:
        return observations.get(self.term.name, self.data), np.zeros(1)

    @cached_property
    def _draw(self) -> Callable:
        return sampler(self.description, self.term.name, self.term.draw, [self.theta])

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.moveaxis(self._draw(rng, theta.shape[1], theta[:, None]), 0, -1)

    def as_observations(self, data: np.ndarray) -> Observations:
        return {self.term.name: data}

    def value(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            logp = self.pointwise(theta, data)
            total = logp.sum(0)
        if np.fmax.reduce(logp, axis=None, initial=0) > 5:
            # A series that has broken down can give any height, which a fit would climb.
            total = np.where((logp > self._ceiling(data)).any(0), -np.inf, total)
        return np.where(np.isnan(total), -np.inf, total)

    def table(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray:
        # Going point by point, all data sets share one call of a black box.
        if data.shape[-1] < (2 if self.term.is_costly else theta.shape[1]):
            return np.array([self.value(theta, data[..., [i]]) for i in range(data.shape[-1])])
        return np.array([self.value(point[:, None], data) for point in theta.T]).T

    def derivatives(self, theta: np.ndarray, slopes: np.ndarray, data: np.ndarray) -> tuple:
        self.term.graphs.check_slopes(self.description, theta, self.term)
        logp, score = self._with_score(theta[:, None], slopes, data[..., None, :])
        axes = (slopes.shape[1], theta.shape[1])
        score = np.broadcast_to(score, (len(score), *axes))
        value = np.broadcast_to(logp[:, 0].sum(0), axes[1:])
        if not self.has_information or self.quadrature_cost:
            return value, score.sum(0), score
        factor, _ = self.factor(theta, slopes)
        failed = ~np.isfinite(factor.sum((0, 1)))
        if failed.any():
            # The outer product of the scores stands in where the information is not finite.
            factor = np.concatenate([np.where(failed, 0, factor), np.where(failed, score, 0)])
        return value, score.sum(0), factor

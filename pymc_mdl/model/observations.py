"""A model's observations one by one: their values, and the log likelihood of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.custom import CustomDistRV
from pymc.distributions.multivariate import DirichletMultinomialRV
from pytensor.graph.basic import Variable

from pymc_mdl.model.density import log_density_of
from pymc_mdl.model.description import ModelDescription, ObservedVariable, any_values
from pymc_mdl.model.private import HurdleRV
from pymc_mdl.tensor.batched import Program

_BINOMIAL, _BETA_BINOMIAL = type(pm.Binomial.rv_op), type(pm.BetaBinomial.rv_op)
_MULTINOMIAL = type(pm.Multinomial.rv_op)
_SINGLE_TRIAL = type(pm.Bernoulli.rv_op), type(pm.Categorical.rv_op)


@dataclass(frozen=True, eq=False)
class ObservedEntries:
    """One observed variable. An *entry* is a number; a *point* has one log likelihood."""

    description: ModelDescription
    variable: ObservedVariable

    @property
    def values(self) -> np.ndarray:
        return self.description.values[self.variable.value]

    def _evaluate(self, graph: Variable, fill: float = 1) -> np.ndarray:
        free = any_values(self.description.free, fill)
        program = self.description.once(graph, lambda: Program([graph]))
        return program.bind([], {**self.description.values, **free})()[0][..., 0, 0]

    def _fixed(self, graph: Variable) -> np.ndarray | None:
        return None if self.description.depended_on([graph]) else self._evaluate(graph)

    @property
    def _op(self) -> object:
        return self.variable.rv.owner.op

    @property
    def _parameters(self) -> list[Variable]:
        node = self.variable.rv.owner
        return node.op.dist_params(node)

    @cached_property
    def point_shape(self) -> tuple[int, ...]:
        return self.values.shape[: log_density_of(self.variable).ndim]

    @cached_property
    def seen(self) -> np.ndarray:
        """Which entries were observed."""
        joined, shape = self.variable.joined, self.values.shape
        if joined is not self.variable.value:
            return self._evaluate(joined, 0) == self._evaluate(joined, 1)
        present = self.description.present.get(self.variable.name, np.ones(shape, bool))
        return np.broadcast_to(present[..., *(None,) * (len(shape) - present.ndim)], shape)

    @property
    def has_categories(self) -> bool:
        return isinstance(self._op, _MULTINOMIAL | DirichletMultinomialRV)

    @property
    def is_single_trial(self) -> bool:
        return isinstance(self._op, _SINGLE_TRIAL)

    @cached_property
    def trials(self) -> np.ndarray | None:
        """For counts out of a known number of trials, that number at each entry."""
        if not (self.has_categories or isinstance(self._op, _BINOMIAL | _BETA_BINOMIAL)):
            return None
        trials = self._fixed(self._parameters[0])
        if trials is None:
            return None
        trials = trials[..., None] if self.has_categories else trials
        return np.broadcast_to(trials, self.values.shape)

    @property
    def is_mass(self) -> np.ndarray:
        """At each entry 1 for a probability, 0 for a density, and NaN if it could be either."""
        values = self.values
        mass = np.full(values.shape, float(self.variable.discrete))
        if isinstance(self._op, CustomDistRV) and not self.variable.discrete:
            return mass + (np.nan if (values == np.round(values)).all() else 0)
        if isinstance(self._op, HurdleRV):
            mass[values == 0] = 1
        if isinstance(self._op, CensoredRV):
            for bound in map(self._fixed, self.variable.rv.owner.inputs[1:3]):
                if bound is not None:
                    mass[values == bound] = 1
        return mass

    def outcome_counts(self) -> np.ndarray:
        """How many trials fell in each category, on a last axis. Successes come first."""
        if self.has_categories:
            return self.values
        return np.stack([self.values, self.trials - self.values], axis=-1)

    def outcome_log_likelihood(self) -> Variable:
        """The log probability of one trial in each category, given the cell's other trials."""
        trials, *parameters = self._parameters
        if isinstance(self._op, _BINOMIAL):
            return pt.stack([pt.log(parameters[0]), pt.log1p(-parameters[0])], axis=-1)
        if isinstance(self._op, _MULTINOMIAL):
            return pt.log(parameters[0])
        if not self.has_categories:
            parameters = [pt.stack(pt.broadcast_arrays(*parameters), axis=-1)]
        total = parameters[0].sum(-1, keepdims=True) + trials[..., None] - 1
        return pt.log(parameters[0] + (self.outcome_counts() - 1)) - pt.log(total)


def observations_of(description: ModelDescription) -> list[ObservedEntries]:
    return [ObservedEntries(description, variable) for variable in description.observed]

"""A model's observations one by one: their values, and the log likelihood of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.custom import CustomDistRV
from pytensor.graph.basic import Variable

from pymc_mdl.core.errors import DataError
from pymc_mdl.model.count_families import CATEGORY_COUNTS, SINGLE_TRIAL, SUCCESS_COUNTS, trials_of
from pymc_mdl.model.description import ModelDescription, ObservedVariable, any_values
from pymc_mdl.model.private import HurdleRV
from pymc_mdl.model.wrappers import is_from


@dataclass(frozen=True, eq=False)
class ObservedEntries:
    """One observed variable. An *entry* is a number; a *point* has one log likelihood."""

    description: ModelDescription
    variable: ObservedVariable

    @property
    def values(self) -> np.ndarray:
        return self.description.values[self.variable.value]

    def _fixed(self, graph: Variable) -> np.ndarray | None:
        description = self.description
        moves = description.once(("moves", graph), lambda: description.depended_on([graph]))
        return None if moves else description.evaluate([graph])[0]

    @property
    def _op(self) -> object:
        return self.variable.rv.owner.op

    @cached_property
    def point_shape(self) -> tuple[int, ...]:
        return self.values.shape[: self.variable.logp.ndim]

    @cached_property
    def seen(self) -> np.ndarray:
        """Which entries were observed."""
        joined, shape = self.variable.joined, self.values.shape
        if joined is not self.variable.value:
            fillings = (any_values(self.description.free, fill) for fill in (0, 1))
            return np.equal(*(self.description.evaluate([joined], given)[0] for given in fillings))
        present = self.description.present.get(self.variable.name, np.ones(shape, bool))
        return np.broadcast_to(present[..., *(None,) * (len(shape) - present.ndim)], shape)

    @property
    def scalar_count(self) -> int:
        """HSSM's choice and response time are one trial, and one signed time."""
        seen = self.seen[:, 0] if is_from("hssm", self._op) and self.seen.ndim > 1 else self.seen
        return int(seen.sum())

    @property
    def sample_size(self) -> int:
        """Trials, or else scalar values."""
        if self.trials is None:
            return self.scalar_count
        trials = self.trials * self.seen
        return int((trials[..., 0] if self.has_categories else trials).sum())

    @property
    def has_categories(self) -> bool:
        return isinstance(self._op, CATEGORY_COUNTS)

    @property
    def is_single_trial(self) -> bool:
        return isinstance(self._op, SINGLE_TRIAL)

    @property
    def most_trials(self) -> np.ndarray | None:
        """The known number of trials, also where the counts are censored, truncated or mixed."""
        rv = self.variable.rv
        graph = self.description.once(("trials", rv), lambda: trials_of(rv))
        return None if graph is None else self._fixed(graph)

    @cached_property
    def trials(self) -> np.ndarray | None:
        """For plain counts out of a known number of trials, that number at each entry."""
        is_plain = isinstance(self._op, SUCCESS_COUNTS | CATEGORY_COUNTS)
        if not is_plain or (trials := self.most_trials) is None:
            return None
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
        node = self.variable.rv.owner
        trials, *parameters = node.op.dist_params(node)
        if isinstance(self._op, pm.Binomial.rv_type):
            return pt.stack([pt.log(parameters[0]), pt.log1p(-parameters[0])], axis=-1)
        if isinstance(self._op, pm.Multinomial.rv_type):
            return pt.log(parameters[0])
        if not self.has_categories:
            parameters = [pt.stack(pt.broadcast_arrays(*parameters), axis=-1)]
        total = parameters[0].sum(-1, keepdims=True) + trials[..., None] - 1
        return pt.log(parameters[0] + (self.outcome_counts() - 1)) - pt.log(total)


def observations_of(description: ModelDescription) -> list[ObservedEntries]:
    return [ObservedEntries(description, variable) for variable in description.observed]


def check_no_count_without_trials(description: ModelDescription) -> None:
    """Refuse a count in a cell that has no trials, which the likelihood would leave out."""
    for entries in observations_of(description):
        if (trials := entries.most_trials) is None or trials.all():
            continue
        empty = np.broadcast_to(trials == 0, entries.values.shape)
        for at in np.argwhere(empty & entries.seen & (entries.values != 0)):
            place = f" at {at.tolist()}" if at.size else ""
            raise DataError(
                f"{entries.variable.name!r} has a count of {entries.values[*at]}{place}, out of no "
                "trials: n is 0 there. Correct n, or make the count 0 if the cell was not run."
            )

"""The likelihood of a design in which each data set has its own inputs."""

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.core.errors import EmptyRegionError, UnsupportedModelError
from pymc_mdl.likelihood.following import Following
from pymc_mdl.likelihood.histories import EXPLORING, Histories
from pymc_mdl.likelihood.history import behind_information, predictor_graphs
from pymc_mdl.likelihood.likelihood import Data, Likelihood
from pymc_mdl.likelihood.task import Experiment
from pymc_mdl.likelihood.terms import ModelGraphs, Observations
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.trial_inputs import value_roots

EXAMPLES = 4
"""The histories that show the rank and the symmetries."""
TRIED = 32
"""The fewest points that a table scores."""


def followed(description: ModelDescription, task: Experiment | None) -> dict[str, Variable]:
    """The inputs that follow from the responses and that matter to the model."""
    if task is None:
        return {}
    used = {*value_roots(predictor_graphs(description)), *behind_information(description)}
    return {name: x for name, x in task.followers(description).items() if x in used}


def under_task(plain: Likelihood, task: Experiment | None, theta: np.ndarray) -> Likelihood:
    """`theta` are some points near the prior."""
    if task is None or not plain.components:
        return plain
    description = plain.components[0].description
    variables = followed(description, task)
    return Sequential(description, task, variables, theta) if variables else plain


class Sequential(Likelihood):
    """The first part of its `Data` holds the inputs, and all parameters form one block.

    `factor` and `signature` are those of a few fixed histories, which is smooth and quick. The
    information that is expected over all histories comes from `simulated_factor`.
    """

    def __init__(
        self,
        description: ModelDescription,
        task: Experiment,
        variables: dict[str, Variable],
        theta: np.ndarray,
    ) -> None:
        _check_simulable(description, list(variables.values()))
        self.given, self.following = Likelihood.read(description), Following(description, variables)
        super().__init__(self.given.components)
        for component in self.components:
            component.row_function = self.following.row_function
        self.histories = Histories(description, task, self.following, self.given)
        if not (valid := self.given.valid(theta)).any():
            raise EmptyRegionError(
                "No history can be simulated, since the likelihood's parameters are invalid "
                "wherever the priors have their mass. Narrow the priors or bounds=."
            )
        self.histories.check_order(theta[:, valid])
        some = theta[:, valid][:, np.arange(EXAMPLES) % valid.sum()]
        examples = self.histories.simulate(some, np.random.default_rng(0), 0, EXPLORING)
        self.examples = self.following.packed(examples)
        self._check_region(theta)

    def _check_region(self, theta: np.ndarray) -> None:
        rows = self._on_examples(theta)
        valid = self.given.valid(rows).reshape(EXAMPLES, -1)
        broken = ~valid & ~np.isnan(self.given.signature(rows)).any(0).reshape(valid.shape)
        if (valid.any(0) & broken.any(0)).any():
            raise UnsupportedModelError(
                "Some parameter values are valid after one history and invalid after another, as "
                "when a probability passes 1. Use a link function, or narrow bounds=."
            )

    def _on_examples(self, theta: np.ndarray) -> np.ndarray:
        return np.vstack([np.tile(theta, EXAMPLES), self.examples.repeat(theta.shape[1], 1)])

    @property
    def counts(self) -> None:
        return None

    def merged(self, size: int) -> Likelihood:
        return self

    def restricted(self, kept: np.ndarray) -> Likelihood:
        return self if kept.any() else Likelihood([])

    def dependence(self, theta: np.ndarray) -> np.ndarray:
        return np.ones((self.groups, len(theta)), bool)

    def valid(self, theta: np.ndarray) -> np.ndarray:
        return self.given.valid(self._on_examples(theta)).reshape(EXAMPLES, -1).all(0)

    def signature(self, theta: np.ndarray) -> np.ndarray:
        return self.given.signature(self._on_examples(theta)).reshape(-1, theta.shape[1])

    def factor(self, theta: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = slopes if slopes.shape[2] == 1 else np.tile(slopes, EXAMPLES)
        factor, valid = self.given.factor(self._on_examples(theta), slopes)
        stacked = np.concatenate(np.split(factor, EXAMPLES, axis=2))
        return stacked / EXAMPLES**0.5, valid.reshape(EXAMPLES, -1).all(0)

    def simulated_factor(
        self, theta: np.ndarray, slopes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """At each point, the factor given one fresh history from that point."""
        rows = self.following.beneath(theta, self.following.packed(self._simulated(theta, rng)))
        slopes = np.broadcast_to(slopes, (*slopes.shape[:2], theta.shape[1]))
        chunks = self.chunks(theta.shape[1], slopes.shape[1])
        return np.dstack([self.given.factor(rows[:, s], slopes[..., s])[0] for s in chunks])

    def _simulated(self, theta: np.ndarray, rng: np.random.Generator) -> Observations:
        return self.histories.simulate(theta, rng, int(rng.integers(2**63)))

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> Data:
        return self.summarise(self._simulated(theta, rng))[0]

    def summarise(self, observations: Observations) -> tuple[Data, np.ndarray]:
        data, constant = self.given.summarise(observations)
        return Data((self.following.packed(observations), *data.parts)), constant

    def _apart(self, theta: np.ndarray, data: Data) -> tuple[np.ndarray, Data]:
        """For one data set a point, or one for all."""
        return self.following.beneath(theta, data.parts[0]), Data(data.parts[1:])

    def value(self, theta: np.ndarray, data: Data, owners: np.ndarray | None = None) -> np.ndarray:
        values = np.zeros(theta.shape[1])
        for chunk in self.chunks(theta.shape[1]):
            own = data[chunk] if owners is None else data.taken(owners[chunk])
            values[chunk] = self.given.value(*self._apart(theta[:, chunk], own))
        return values

    def table(self, theta: np.ndarray, data: Data) -> np.ndarray:
        """For choosing starts. Data sets share no work, so a batch skips most points as −inf."""
        values = np.full((len(data), theta.shape[1]), -np.inf)
        tried = slice(None, None, -(-theta.shape[1] // max(TRIED, 4096 // len(data))))
        values[:, tried] = self.value_at_each(np.tile(theta[:, tried], len(data)), data)
        return values

    def is_plausible(self, theta: np.ndarray, data: Data, owners: np.ndarray) -> np.ndarray:
        rows, own = self._apart(theta, data.taken(owners))
        return self.given.is_plausible(rows, own, np.arange(len(owners)))

    def derivatives(
        self, theta: np.ndarray, slopes: np.ndarray, data: Data, owners: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = self.following.beneath(theta, Data(data.parts[:1]).taken(owners).parts[0])
        return self.given.derivatives(rows, slopes, Data(data.parts[1:]), owners)


def _check_simulable(description: ModelDescription, variables: list[Variable]) -> None:
    graphs = ModelGraphs.of(description)
    if description.present or any(o.joined is not o.value for o in description.observed):
        cause = "some responses are missing. Drop those trials"
    elif description.potentials_with("likelihood"):
        cause = "part of the likelihood is a Potential. Use observed="
    elif not set(variables).isdisjoint(ancestors([term.cells.trials for term in graphs.counts])):
        cause = "a number of trials follows from the responses. Model the single trials"
    else:
        return
    raise UnsupportedModelError(f"No history can be simulated, since {cause}, or leave task= out.")

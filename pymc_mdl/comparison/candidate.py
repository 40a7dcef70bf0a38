"""One model in a recovery study: its simulator and its fitter."""

from dataclasses import dataclass, replace

import numpy as np

from pymc_mdl.comparison.inputs import naming
from pymc_mdl.core.errors import NoLikelihoodError
from pymc_mdl.core.seeds import child_seed
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.geometry.marginal import refined_each
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.likelihood.history import behind_information, check_history
from pymc_mdl.likelihood.likelihood import Likelihood, observations_in
from pymc_mdl.likelihood.marginal.graphs import not_integrated
from pymc_mdl.likelihood.sequential import Sequential
from pymc_mdl.likelihood.task import Experiment
from pymc_mdl.likelihood.terms import Observations
from pymc_mdl.model.new_data import with_data


def with_own_past(entrant: Entrant) -> Entrant:
    """An autoregression's placeholders must stand for no data set, even without a task."""
    responses = {observed.value for observed in entrant.description.observed}
    if entrant.task or responses.isdisjoint(behind_information(entrant.description)):
        return entrant
    return replace(entrant, task=Experiment())


@dataclass(frozen=True)
class Candidate:
    entrant: Entrant
    structure: Structure
    simulator: Likelihood
    doubts: tuple[str, ...]

    @classmethod
    def prepare(cls, entrant: Entrant, contest: Contest) -> "Candidate":
        with naming(entrant.name):
            structure = contest.analysis(entrant).structure
            if structure.has_potential:
                raise NoLikelihoodError("No data can be simulated from a Potential. Use observed=.")
            if structure.description.integrated and entrant.task:
                raise not_integrated(structure.description, "no task is simulated for groups.")
            doubts = check_history(entrant.description, "Model recovery", entrant.task)
        return cls(entrant, structure, Likelihood.read(entrant.description), doubts)

    def simulate(self, theta: np.ndarray, rng: np.random.Generator, luck: int) -> Observations:
        """`luck` fixes the task's random numbers, so that every model meets the same rewards."""
        if isinstance(likelihood := self.structure.likelihood, Sequential):
            return likelihood.histories.simulate(theta, rng, luck)
        if (description := self.structure.description).integrated:
            drawn = likelihood.simulate(theta, rng).parts
            return {o.name: x for o, x in zip(description.observed, drawn, strict=True)}
        parts = zip(
            self.simulator.components, self.simulator.simulate(theta, rng).parts, strict=True
        )
        return {
            k: x for component, part in parts for k, x in component.as_observations(part).items()
        }

    def completed(self, responses: Observations, luck: int) -> Observations:
        """With this model's own inputs."""
        if isinstance(likelihood := self.structure.likelihood, Sequential):
            return likelihood.histories.completed(responses, luck)
        names = {observed.name for observed in self.entrant.description.observed}
        return {name: x for name, x in responses.items() if name in names}

    def on(
        self, observations: Observations, seed: np.random.SeedSequence
    ) -> tuple[Entrant, Analysis]:
        """As a model of one simulated data set."""
        description = with_data(self.entrant.description, observations)
        own = replace(
            self.entrant, description=description, seed=child_seed(seed, self.entrant.name)
        )
        return own, Analysis(self.structure, own.seed, observations_in(description))

    def fit(self, observations: Observations, count: int) -> tuple[np.ndarray, ...]:
        """Each data set's largest log likelihood, and whether its fit failed."""
        total, failed = np.zeros(count), np.zeros(count, dtype=bool)
        for block in self.structure.blocks:
            data, constant = block.likelihood.summarise(observations)
            fitter = Fitter(block)
            found = fitter.fit(data, fitter.starts_needed(data))
            if block.description.integrated:
                found = refined_each(block, data, found)
            total += found.value + constant
            failed |= ~found.converged
        if (fixed := self.structure.constant).components:
            data, constant = fixed.summarise(observations)
            total += fixed.table(self.structure.reference[:, None], data)[:, 0] + constant
        return total, failed

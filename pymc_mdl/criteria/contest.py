"""The models of one table, with the work that their criteria share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from pymc_mdl.core.memo import Memo
from pymc_mdl.core.seeds import child_seed
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.structure import structure_of
from pymc_mdl.likelihood.sequential import Sequential
from pymc_mdl.likelihood.task import Experiment
from pymc_mdl.model.bounds import Bounds
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.same_data import Orders, check_same_data
from pymc_mdl.posterior.trace import Posterior, posterior_for


@dataclass(frozen=True, eq=False)
class Entrant:
    """One model of a comparison."""

    name: str
    description: ModelDescription
    bounds: Bounds | None
    seed: np.random.SeedSequence
    task: Experiment | None

    def analysed(self, task: Experiment | None) -> Analysis:
        return Analysis(structure_of(self.description, self.bounds, task), self.seed)


@dataclass(frozen=True)
class Effort:
    tol: float | None
    progressbar: bool
    cores: int | None


@dataclass(eq=False)
class Contest:
    entrants: Sequence[Entrant]
    effort: Effort
    traces: Mapping[str, Any] = field(default_factory=dict)
    loo_unit: str = "auto"
    analyses: Mapping[Entrant, Analysis | Exception] = field(default_factory=dict)
    """Those that were made beforehand, as for participants who share a design."""
    findings: dict[str, Any] = field(default_factory=dict)
    """What criteria report on the table as a whole."""
    memo: Memo = field(default_factory=Memo)

    @cached_property
    def orders(self) -> Orders:
        return check_same_data({entrant.name: entrant.description for entrant in self.entrants})

    @cached_property
    def sample_size(self) -> int:
        """One N for all, since a mixture hides the trials that a Binomial shows."""
        sizes = [0]
        for entrant in self.entrants:
            found = self.memo.outcome(("analysis", entrant), partial(self._analyse, entrant))
            sizes += [found.structure.sample_size] if isinstance(found, Analysis) else []
        return max(sizes)

    def analysis(self, entrant: Entrant) -> Analysis:
        return self.memo(("analysis", entrant), lambda: self._analyse(entrant))

    def _analyse(self, entrant: Entrant) -> Analysis:
        if isinstance(given := self.analyses.get(entrant), Exception):
            raise given
        return given or entrant.analysed(entrant.task)

    def conditional(self, entrant: Entrant) -> Analysis:
        """The analysis whose information is that of the observed history, whatever the task."""
        if isinstance((analysis := self.analysis(entrant)).structure.likelihood, Sequential):
            return self.memo(("conditional", entrant), lambda: entrant.analysed(None))
        return analysis

    def posterior(self, entrant: Entrant) -> Posterior:
        found = self.memo(("posterior", entrant), lambda: self._draw(entrant))
        self.findings.setdefault("sources", {})[entrant.name] = found.source
        return found

    def posteriors(self) -> dict[Entrant, Posterior]:
        """Of the models that have one."""
        found = {
            e: self.memo.outcome(("posterior", e), partial(self._draw, e)) for e in self.entrants
        }
        return {entrant: own for entrant, own in found.items() if isinstance(own, Posterior)}

    def _draw(self, entrant: Entrant) -> Posterior:
        return posterior_for(
            entrant.description,
            self.traces.get(entrant.name),
            seed=child_seed(entrant.seed, "posterior"),
            progressbar=self.effort.progressbar,
            cores=self.effort.cores,
        )

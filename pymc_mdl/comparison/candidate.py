"""One model in a recovery study: its complexities, and its simulator and fitter."""

from dataclasses import dataclass

import numpy as np

from pymc_mdl.comparison.inputs import Entrant, Settings, naming
from pymc_mdl.comparison.scores import NML_WORK, Scores, doubt_open_ranges
from pymc_mdl.core.errors import NoLikelihoodError
from pymc_mdl.criteria import nml, volume
from pymc_mdl.criteria.geometry.analysis import Analysis
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.fitter import Fitter
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.criteria.history import check_history
from pymc_mdl.fisher.likelihood import Likelihood
from pymc_mdl.fisher.terms import Observations


@dataclass(frozen=True)
class Candidate:
    entrant: Entrant
    analysis: Analysis
    simulator: Likelihood
    regions: list[Block] | None
    """The blocks within their cuts, for discrete data on a cut region."""
    scores: Scores

    @property
    def structure(self) -> Structure:
        return self.analysis.structure

    @property
    def complexities(self) -> dict[str, float]:
        return {c: self.scores.cells[c] for c in ("fia", "nml") if c in self.scores.cells}

    @property
    def errors(self) -> dict[str, float]:
        return {c: self.scores.cells[f"{c}_se"] for c in self.complexities}

    @classmethod
    def prepare(cls, entrant: Entrant, settings: Settings) -> "Candidate":
        with naming(entrant.name):
            structure = Structure(entrant.description, entrant.bounds)
            if structure.has_potential:
                raise NoLikelihoodError("No data can be simulated from a Potential. Use observed=.")
            doubts = check_history(entrant.description, "Model recovery", entrant.is_fixed)
        analysis, scores, region = Analysis(structure, entrant.seed, has_data=False), Scores(), None
        scores.note(*doubts)
        if "fia" in settings.criteria:
            with scores.attempt("fia"):
                found = volume.estimate_volume(
                    analysis, settings.tol or volume.DEFAULT_TOL, settings.cores
                )
                region = found.region
                scores.note(*found.notes)
                if found.sound:
                    scores.cells |= {"fia": found.complexity, "fia_se": found.se}
        if "nml" in settings.criteria:
            with scores.attempt("nml"):
                nml.check_summable(structure, entrant.is_fixed)
                tol = settings.tol or nml.DEFAULT_TOL
                total, own = nml.nml_complexity(analysis, tol, settings.cores, NML_WORK)
                if not total.problems:
                    scores.cells |= {"nml": total.value, "nml_se": total.se}
                scores.note(*total.problems, *(own.notes if region is None else ()))
                region = own
        if region is not None and not region.cut:
            doubt_open_ranges(scores, "fia", structure)
        regions = None
        if region is not None and region.cut and structure.has_finite_outcomes:
            regions = [analysis.settled(block).block for block in structure.blocks]
        return cls(entrant, analysis, Likelihood.read(entrant.description), regions, scores)

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> Observations:
        parts = zip(
            self.simulator.components, self.simulator.simulate(theta, rng).parts, strict=True
        )
        return {
            k: x for component, part in parts for k, x in component.as_observations(part).items()
        }

    def fit(
        self, blocks: list[Block], observations: Observations, count: int
    ) -> tuple[np.ndarray, ...]:
        """Each data set's largest log likelihood, and whether its fit failed."""
        total, failed = np.zeros(count), np.zeros(count, dtype=bool)
        for block in blocks:
            data, constant = block.likelihood.summarise(observations)
            fitter = Fitter(block)
            found = fitter.fit(data, fitter.starts_needed(data))
            total += found.value + constant
            failed |= ~found.converged
        if (fixed := self.structure.constant).components:
            data, constant = fixed.summarise(observations)
            total += fixed.table(self.structure.reference[:, None], data)[:, 0] + constant
        return total, failed

"""One design and one data set: the maximum of the likelihood in each block."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pymc_mdl.core.errors import DataError, MDLError, NoPointFitError, NumericalError
from pymc_mdl.core.seeds import RandomSeed, generator, root_seed
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.geometry.marginal import refined
from pymc_mdl.geometry.refusals import REMEDY
from pymc_mdl.geometry.structure import Structure, structure_of
from pymc_mdl.geometry.unbounded import can_collapse, has_no_maximum
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.likelihood.task import Experiment, Task
from pymc_mdl.likelihood.terms import Observations
from pymc_mdl.model.bounds import Bounds
from pymc_mdl.model.initial import initial_theta
from pymc_mdl.model.reading import read_model

UNBOUNDED = (
    "The likelihood is unbounded: it grows for ever as a scale shrinks around some observations. "
    f"Keep that scale away from zero with bounds=. {REMEDY}"
)


@dataclass(frozen=True)
class BlockFit:
    x: np.ndarray
    theta: np.ndarray
    log_likelihood: float
    converged: bool
    error: float = 0.0
    """What integrating out latent variables may add to `log_likelihood`."""


class Analysis:
    def __init__(
        self,
        structure: Structure,
        seed: np.random.SeedSequence,
        observations: Observations | None = None,
    ) -> None:
        self.structure, self.seed = structure, seed
        self.has_data = not structure.description.is_design
        self.observations = observations or structure.likelihood.observations
        self._found: dict[Block, BlockFit] = {}

    @classmethod
    def of(
        cls,
        model: Any,
        bounds: Bounds | None,
        potentials: Any,
        seed: RandomSeed,
        task: Task | None = None,
        latent: Any = None,
    ) -> "Analysis":
        root, description = root_seed(seed), read_model(model, potentials, latent)
        return cls(structure_of(description, bounds, Experiment.read(description, task)), root)

    @staticmethod
    def fit_together(analyses: Sequence["Analysis"]) -> None:
        """Fit data sets of one design in one batch. Those that fail are left for their own turn."""
        for block in analyses[0].structure.blocks:
            summaries = {}
            for analysis in analyses:
                with suppress(DataError):
                    summaries[analysis] = block.likelihood.summarise(analysis.observations)
            maxima = analyses[0]._maxima(block, [data for data, _ in summaries.values()])
            for (analysis, summary), found in zip(summaries.items(), maxima, strict=True):
                with suppress(MDLError):
                    analysis._found[block] = _checked(block, *summary, *found)

    def _maxima(self, block: Block, datasets: Sequence[Data]) -> list[tuple]:
        if not datasets:
            return []
        if can_collapse(block):
            raise NoPointFitError(UNBOUNDED)
        parts = zip(*(data.parts for data in datasets), strict=True)
        data = Data(tuple(np.concatenate(part, -1) for part in parts))
        structure = self.structure
        initial = structure.remembered(
            "initial", lambda: initial_theta(structure.description, structure.coordinates)
        )
        x, values, converged = Fitter(block).search(data, initial, generator(self.seed, "starts"))
        return list(zip(x.T, values, converged, strict=True))

    @cached_property
    def fits(self) -> list[BlockFit]:
        for block in (block for block in self.structure.blocks if block not in self._found):
            data, constant = block.likelihood.summarise(self.observations)
            self._found[block] = _checked(block, data, constant, *self._maxima(block, [data])[0])
        return [self._found[block] for block in self.structure.blocks]

    @cached_property
    def theta(self) -> np.ndarray:
        theta = self.structure.reference.copy()
        for block, fit in zip(self.structure.blocks, self.fits, strict=True):
            theta[block.chart.positions] = fit.theta[block.chart.positions]
        return theta

    @cached_property
    def log_likelihood(self) -> float:
        fixed, total = self.structure.constant, sum(fit.log_likelihood for fit in self.fits)
        if fixed.components:
            data, constant = fixed.summarise(self.observations)
            total += float(fixed.value(self.theta[:, None], data)[0] + constant[0])
        if not np.isfinite(total):
            raise NumericalError(
                "Some observations have zero probability whatever the parameters. Check the data "
                "against the model's fixed probabilities."
            )
        return float(total)


def _checked(
    block: Block, data: Data, constant: np.ndarray, x: np.ndarray, value: float, converged: bool
) -> BlockFit:
    if value == -np.inf:
        raise DataError(
            "The data have zero probability at every parameter value tried. Check that they "
            "lie in the likelihood's support, and widen the priors or bounds=."
        )
    if has_no_maximum(block, data, x):
        raise NoPointFitError(UNBOUNDED)
    error = 0.0
    if block.description.integrated:
        x, value, error = refined(block, data, x)
    theta = block.place(x[:, None]).theta[:, 0]
    return BlockFit(x, theta, float(value + constant[0]), bool(converged), error)

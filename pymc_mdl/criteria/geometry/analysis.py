"""One model and one data set: the fit and the region that the fit, FIA and NML share."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pymc_mdl.core.errors import DataError, MDLError, NoPointFitError, NumericalError, TooLargeError
from pymc_mdl.core.seeds import RandomSeed, generator, root_seed
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.fitter import Fitter
from pymc_mdl.criteria.geometry.refusals import REMEDY
from pymc_mdl.criteria.geometry.settling import Settled, fitted, settle
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.criteria.geometry.unbounded import can_collapse, is_still_climbing
from pymc_mdl.fisher.likelihood import Data
from pymc_mdl.fisher.terms import Observations
from pymc_mdl.graph.bounds import Bounds
from pymc_mdl.graph.reading import read_model
from pymc_mdl.numerics.gram import gram

MAX_COUPLED = 100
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


def settled_block(structure: Structure, block: Block) -> Settled:
    """The block's region before any widening for a particular data set."""
    if (reason := block.likelihood.missing_information) is not None:
        raise reason
    if block.size > MAX_COUPLED:
        raise TooLargeError(
            f"{block.size} parameters depend on each other, past the limit of {MAX_COUPLED} for "
            f"the volume. {REMEDY}"
        )
    return structure.remembered(("settled", block), lambda: settle(structure, block))


class Analysis:
    def __init__(
        self,
        structure: Structure,
        seed: np.random.SeedSequence,
        observations: Observations | None = None,
        has_data: bool = True,
    ) -> None:
        """Without `has_data` the observations are placeholders, and have no say in the region."""
        self.structure, self.seed = structure, seed
        self.has_data = has_data and not structure.description.is_design
        self.observations = observations or structure.likelihood.observations
        self._free: dict[Block, BlockFit] = {}

    @classmethod
    def of(cls, model: Any, bounds: Bounds | None, potentials: Any, seed: RandomSeed) -> "Analysis":
        root = root_seed(seed)
        return cls(Structure(read_model(model, potentials), bounds), root)

    @staticmethod
    def fit_together(analyses: Sequence["Analysis"]) -> None:
        """Fit data sets of one design in one batch. Those that fail are left for their own turn."""
        for block in analyses[0].structure.blocks:
            summaries = {}
            for analysis in analyses:
                with suppress(DataError):
                    summaries[analysis] = block.likelihood.summarise(analysis.observations)
            for (analysis, summary), found in zip(
                summaries.items(),
                analyses[0]._maxima(block, [d for d, _ in summaries.values()]),
                strict=True,
            ):
                with suppress(MDLError):
                    analysis._free[block] = analysis._checked(block, *summary, *found)

    def _maxima(self, block: Block, datasets: Sequence[Data]) -> list[tuple]:
        if not datasets:
            return []
        if can_collapse(block):
            raise NoPointFitError(UNBOUNDED)
        data = Data(
            tuple(np.concatenate(p, -1) for p in zip(*(d.parts for d in datasets), strict=True))
        )
        starts = int(
            np.clip(3e5 / (block.likelihood.cost * block.size), 4, 24 if block.size > 1 else 8)
        )
        x, values, converged = self._fitter(block, data).fit(data, starts, 1e-10)
        return list(zip(x.T, values, converged, strict=True))

    def _checked(
        self,
        block: Block,
        data: Data,
        constant: np.ndarray,
        x: np.ndarray,
        value: float,
        converged: bool,
    ) -> BlockFit:
        if value == -np.inf:
            raise DataError(
                "The data have zero probability at every parameter value tried. Check that they "
                "lie in the likelihood's support, and widen the priors or bounds=."
            )
        if is_still_climbing(block, data, x):
            raise NoPointFitError(UNBOUNDED)
        with np.errstate(all="ignore"):
            x, value = Fitter(block).polished(data, x, value)
        theta = block.place(x[:, None]).theta[:, 0]
        return BlockFit(x, theta, float(value + constant[0]), bool(converged))

    def _fitter(self, block: Block, data: Data) -> Fitter:
        """With starts of the user's seed added, and more until some can explain the data."""
        pool = block.starts
        for attempt in range(3):
            extra = block.cube.scatter(
                block.scatter[0].shape[1] * 8**attempt, generator(self.seed, "starts", attempt)
            )
            fitter = Fitter(block, pool := np.hstack([pool, extra[:, block.inside(extra)]]))
            if (
                not block.likelihood.densities
                or np.isfinite(block.likelihood.table(fitter.pool_theta, data)).any(1).all()
            ):
                break
        return fitter

    def free_fit(self, block: Block) -> BlockFit:
        if block not in self._free:
            data, constant = block.likelihood.summarise(self.observations)
            [found] = self._maxima(block, [data])
            self._free[block] = self._checked(block, data, constant, *found)
        return self._free[block]

    def _precision(self, block: Block) -> np.ndarray:
        """For each coordinate, one over the fit's standard error; near zero on a plateau."""
        fit = self.free_fit(block)
        slopes = block.place(fit.x[:, None]).slopes
        information = gram(block.likelihood.factor(fit.theta[:, None], slopes)[0])[..., 0]
        information = np.nan_to_num(information, posinf=1e300, neginf=-1e300)
        unit = 1 / np.sqrt(np.maximum(np.diag(information), 1e-300))
        values, vectors = np.linalg.eigh(information * unit[:, None] * unit)
        kept = slice(block.size - block.rank, None)
        variance = (vectors[:, kept] ** 2 / np.maximum(values[kept], 1e-30)).sum(1)
        with np.errstate(divide="ignore"):
            return np.where(unit < 1e149, 1 / (np.sqrt(variance) * unit), 0)

    def settled(self, block: Block) -> Settled:
        """The block's region, with any cut widened to hold a finite maximum."""
        plain = settled_block(self.structure, block)
        if not self.has_data or (np.isnan(plain.cut).all() and block.chart.bounded.all()):
            return plain
        try:
            theta = self.free_fit(block).theta
        except (NoPointFitError, DataError):
            return plain
        precision = np.zeros(len(theta))
        precision[block.chart.positions] = self._precision(block)
        self._check_reach(plain.block, theta, precision)
        with np.errstate(invalid="ignore"):
            beyond = np.stack([plain.cut[0] - theta, theta - plain.cut[1]])
            # A maximum at infinity lies on a plateau, a negligible distance from the cut.
            widen = beyond * precision > 0.02
        if not widen.any():
            return plain
        cut = np.where(widen, theta, plain.cut)
        key = ("widened", block, cut.tobytes())
        return self.structure.remembered(key, lambda: fitted(block, cut, plain.proposal))

    def _check_reach(self, block: Block, theta: np.ndarray, precision: np.ndarray) -> None:
        """A volume that seemed to settle cannot have seen a sharp maximum beyond its wide range."""
        chart, own = block.chart, block.chart.positions
        x = chart.locate(theta[:, None])
        s = block.cube.unconstrained(x)[:, 0]
        beyond = (s > block.cube.ends[1]) | (chart.real & (s < block.cube.ends[0]))
        lost = own[beyond & block.cube.open & (abs(x[:, 0]) * precision[own] > 1)]
        if lost.size:
            names = ", ".join(map(repr, self.structure.coordinates.names(lost)))
            raise NumericalError(
                f"The best fit of {names} lies far outside its prior, where the volume was not "
                "explored. Put the prior on the scale of the data, or pass bounds=."
            )

    def fit(self, block: Block) -> BlockFit:
        """The maximum within the block's region, which matters only for a fit that runs away."""
        free = self.free_fit(block)
        chart = block.chart
        at_edge = (free.x - chart.box_lower < 1e-9) | (chart.box_upper - free.x < 1e-9)
        if (
            not block.rank
            or block.likelihood.missing_information is not None
            or not (
                at_edge.any() or (self._precision(block) * (block.scale + abs(free.x)) < 0.1).any()
            )
        ):
            return free
        try:
            region = self.settled(block).block
        except MDLError:
            return free
        return (
            free
            if region.chart.contains(free.theta[:, None])[0] or region is block
            else self.free_fit(region)
        )

    @cached_property
    def fits(self) -> list[BlockFit]:
        return [self.fit(block) for block in self.structure.blocks]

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

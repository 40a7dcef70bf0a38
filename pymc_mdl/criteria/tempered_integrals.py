"""ln ∫ (L / L(θ̂))^b J dθ for each block, at b and at 1, with each distribution counted once."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pymc_mdl.core.errors import TooLargeError
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.criteria.precision import in_turn
from pymc_mdl.geometry.analysis import Analysis, BlockFit
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.divergence import GROWTH, PILOT_SEED
from pymc_mdl.geometry.edges import Edges, improper
from pymc_mdl.geometry.element import VolumeElement
from pymc_mdl.geometry.measure import MAX_WORK, check_coupled
from pymc_mdl.geometry.peaks import TemperedPilot, centred, maxima, piloted_around
from pymc_mdl.geometry.symmetry import Counted, counted_once
from pymc_mdl.geometry.tempered import Tempered
from pymc_mdl.numerics.integrate.integration import Integral, integrate

KERNEL_WORK = 600
"""What the proposal itself costs a point."""
FEWEST_POINTS = 2048
ALONE = "Call mdl.fractional on the model, with the table's fraction."


def tempered_integrals(
    analysis: Analysis, b: float, tol: float, cores: int | None, max_work: float
) -> tuple[list[Integral], list[Integral], int]:
    """Those at 1, those at b, and the most copies of one distribution."""
    structure = analysis.structure
    blocks = [pair for pair in zip(structure.blocks, analysis.fits, strict=True) if pair[0].rank]
    work = sum(VolumeElement(block).work + KERNEL_WORK for block, _ in blocks)
    if max_work < min(work * FEWEST_POINTS, MAX_WORK):
        raise TooLargeError(f"The fractional code would take too long for a table. {ALONE}")
    points = int(max(max_work * max(1, 0.01 / tol) ** 0.5 / max(work, 1) / 2, FEWEST_POINTS))
    # Every block must converge before any time goes into integrating one.
    pairs = [_Pair.piloted(analysis, block, fit, b, points) for block, fit in blocks]
    seed = partial(child_seed, analysis.seed, "fractional")
    runs = [
        partial(pair.integral, power, seed=seed(index, power), cores=cores)
        for index, pair in enumerate(pairs)
        for power in (1, b)
    ]
    integrals = in_turn(runs, tol)
    return integrals[::2], integrals[1::2], math.prod(pair.counted.copies for pair in pairs)


@dataclass(frozen=True, eq=False)
class _Pair:
    """What the two integrals of a block share."""

    counted: Counted[TemperedPilot]
    tops: np.ndarray
    edges: Edges
    beyond: float
    """The share of the tempered mass that lies past the range of floats."""
    best: float
    """The block's largest log likelihood, less the part that has no θ."""
    points: int

    @classmethod
    def piloted(
        cls, analysis: Analysis, block: Block, fit: BlockFit, b: float, points: int
    ) -> "_Pair":
        check_coupled(block)
        data, found = block.likelihood.summarise(analysis.observations)[0], []

        def pilot(block: Block) -> TemperedPilot:
            theta = fit.theta[:, None]
            known = block.chart.locate(theta)[:, block.chart.contains(theta)]
            tops = maxima(block, data, block.chart.unconstrained(known))
            target, peaks = centred(Tempered(VolumeElement(block), data, b), tops)
            edges = Edges(target, peaks[:, :1])
            # Finitely many outcomes have a finite volume, and L is at most 1.
            is_open = not analysis.structure.has_finite_outcomes
            found.append((tops, edges, edges.beyond(tops[:, :1]) if is_open else 0))
            piloted = piloted_around(
                target, peaks, edges.ridges(target, peaks[:, :1], points), points, PILOT_SEED
            )
            if is_open and (causes := target.growth_in(piloted.pilot) > GROWTH).any():
                raise improper(block, causes)
            return piloted

        counted = counted_once(pilot(block), pilot)
        best = float(block.likelihood.value(fit.theta[:, None], data)[0])
        return cls(counted, *found[-1], best, points)

    def integral(
        self, power: float, tol: float, seed: np.random.SeedSequence, cores: int | None
    ) -> Integral:
        counted, found = self.counted, self.counted.piloted
        block, tops, is_piloted = found.block, self.tops, power == found.target.power
        if not is_piloted:
            # The tempered draws range widely, and so lead to maxima that the fit's starts missed.
            wide = found.pilot.points[:, found.pilot.resampled(256, generator(PILOT_SEED))]
            tops = maxima(block, found.target.data, np.hstack([tops, wide]))
        if not is_piloted or len(counted.group) > 1:
            target, peaks = centred(Tempered(counted.element, found.target.data, power), tops)
            peaks, tails = (
                counted.images(s)
                for s in (peaks, self.edges.ridges(target, peaks[:, :1], self.points))
            )
            found = piloted_around(target, peaks, tails, self.points, child_seed(seed, "pilot"))
        run = partial(
            integrate,
            found.target,
            found.proposal,
            seed,
            least=int(np.clip(self.points / 16, 512, 4096)),
            most=self.points,
            chunk=counted.element.chunk,
            cores=cores,
        )
        whole = counted.corrected(run, tol, self.points, generator(seed, "overlap"))
        beyond = found.target.growth_in(whole.sample).max() + self.beyond * is_piloted
        return replace(
            whole, value=whole.value - power * self.best, se=math.hypot(whole.se, beyond)
        )

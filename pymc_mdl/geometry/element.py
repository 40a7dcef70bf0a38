"""Jeffreys' volume element, sqrt(det I), as an integrand on a block's unit cube."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymc_mdl.geometry.block import Block
from pymc_mdl.numerics.gram import log_volume, singular_values
from pymc_mdl.numerics.integrate.fibres import Fibres
from pymc_mdl.numerics.integrate.proposal import Proposal


@dataclass(frozen=True)
class VolumeElement:
    block: Block
    copies: Callable[[np.ndarray], np.ndarray] | None = None
    """How many points of the region give the same distribution as each θ."""
    centre: np.ndarray | float = 0.0
    units: np.ndarray | float = 1.0
    """Of the unconstrained sides, as columns. Redundant parameters are weighted near there."""

    @property
    def work(self) -> int:
        """About how many numbers one point takes."""
        block = self.block
        return max(block.information_work, 100, 50 * block.size) * (1 + block.size - block.rank)

    @property
    def chunk(self) -> int:
        """How many points make one job."""
        return int(np.clip(4e7 / self.work, 32, 2**15))

    def __call__(self, proposal: Proposal, v: np.ndarray, seed: object) -> tuple[np.ndarray, ...]:
        x, slope = self.block.cube.to_box(v)
        log_density, signs = self.in_box(x)
        return log_density + np.log(slope).sum(0), signs

    def in_box(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ln |density| in box coordinates, and its sign."""
        block, count = self.block, x.shape[1]
        log_density, signs = np.empty(count), np.ones(count)
        with np.errstate(all="ignore"):
            for chunk in block.likelihood.chunks(count, block.size):
                if block.rank < block.size:
                    log_density[chunk], signs[chunk] = self._across_fibres(x[:, chunk])
                    continue
                theta, slopes, log_jacobian = block.place(x[:, chunk])
                factor, valid = block.likelihood.factor(theta, slopes)
                inside = valid & (log_jacobian > -np.inf)
                log_density[chunk] = log_jacobian
                if inside.all():
                    log_density[chunk] += log_volume(factor)
                else:
                    log_density[chunk][inside] += log_volume(factor[:, :, inside])
                    log_density[chunk][~inside] = -np.inf
        if self.copies is not None:
            counted = np.isfinite(log_density)
            log_density[counted] -= np.log(self.copies(block.place(x[:, counted]).theta))
        return log_density, signs

    @cached_property
    def fibres(self) -> Fibres:
        block = self.block
        # The pool's first points crowd around the prior's centre, which is often a special point.
        count = max(10**6 // block.likelihood.information_cost // block.size, 8)
        spread = block.pool[:, block.pool.shape[1] // 2 :]
        x = np.hstack([block.typical[:, :1], spread[:, :: -(-spread.shape[1] // count)]])
        factor = self._factor_at((block.chart.unconstrained(x) - self.centre) / self.units)
        factor = factor[:, :, np.isfinite(factor).all((0, 1))]
        regular = singular_values(factor)[:, block.rank - 1] > 1e-4
        regular[0] = True
        return Fibres.survey(factor[:, :, regular], block.rank)

    def _factor_at(self, s: np.ndarray) -> np.ndarray:
        x, slope = self.block.chart.constrained(self.centre + self.units * s)
        return self.block.factor(x)[0] * slope * self.units

    def _across_fibres(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s = self.block.chart.unconstrained(x)
        slope, s = self.block.chart.constrained(s)[1] * self.units, (s - self.centre) / self.units
        factor, inside = self.block.factor(x)
        log_density, signs = self.fibres.log_density(self._factor_at, factor * slope, s)
        return np.where(inside, log_density - np.log(slope).sum(0), -np.inf), signs

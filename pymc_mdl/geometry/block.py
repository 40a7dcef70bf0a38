"""A set of parameters, with the observations that depend on them and on no others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pymc_mdl.geometry.rounding import quiet_box
from pymc_mdl.likelihood.likelihood import Likelihood
from pymc_mdl.likelihood.terms import ModelGraphs
from pymc_mdl.model.coordinates import Coordinates
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.support import Indicator
from pymc_mdl.numerics.chart import Chart, Placed
from pymc_mdl.numerics.integrate.cube import Cube
from pymc_mdl.numerics.scatter import Scatter
from pymc_mdl.tensor.batched.program import numbers_computed

NUMBERS_AN_ENTRY = 7


@dataclass(frozen=True, eq=False)
class Domain:
    """A likelihood on a chart. Points `x` are in the chart's box, as (side, point)."""

    description: ModelDescription
    likelihood: Likelihood
    chart: Chart
    indicators: Sequence[Indicator]

    @property
    def size(self) -> int:
        return self.chart.size

    @property
    def coordinates(self) -> Coordinates:
        return ModelGraphs.of(self.description).coordinates

    def names(self, sides: Any) -> tuple[str, ...]:
        return self.coordinates.names(self.chart.positions[sides])

    def allows(self, theta: np.ndarray) -> np.ndarray:
        allowed = np.ones(theta.shape[1], dtype=bool)
        for indicator in self.indicators:
            allowed &= indicator.holds(theta)
        return allowed

    def place(self, x: np.ndarray, with_slopes: bool = False) -> Placed:
        """Like `Chart.place`, with a log Jacobian of -inf wherever a constraint is broken."""
        placed = self.chart.place(x, with_slopes)
        if self.indicators:
            placed.log_jacobian[~self.allows(placed.theta)] = -np.inf
        return placed

    def factor(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The information factor in box coordinates, and which points lie in the region."""
        theta, slopes, log_jacobian = self.place(x, with_slopes=True)
        factor, valid = self.likelihood.factor(theta, slopes)
        return factor, valid & (log_jacobian > -np.inf)

    def inside(self, x: np.ndarray) -> np.ndarray:
        theta, _, log_jacobian = self.place(x)
        return self.likelihood.valid(theta) & (log_jacobian > -np.inf)

    def near_origin(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Points like `x` whose real sides lie around the frame's origin, wherever the prior is."""
        real, near = self.chart.real, x.copy()
        if not real.any():
            return x[:, :0]
        near[real] = rng.normal(size=near[real].shape) * np.exp(rng.normal(size=near[real].shape))
        return near[:, self.inside(near)]


@dataclass(frozen=True, eq=False)
class Block(Domain):
    """A domain as `survey` found it. Its chart's real sides are in units of the information."""

    rank: int
    typical: np.ndarray
    """Points at which the information shows that rank, the best first."""
    pool: np.ndarray
    """Points of the region at every scale: the candidates for the starts of a fit."""
    outside: np.ndarray
    """The trial points that fell outside the region."""
    cube: Cube
    scatter: Scatter

    @cached_property
    def box(self) -> np.ndarray:
        """The lower and upper limits of a fit, each as a column."""
        return quiet_box(self.likelihood, self.chart, self.pool)[..., None]

    @cached_property
    def information_work(self) -> int:
        """About how many entries of a Jacobian take as long as the information at one point."""
        entries, x = self.likelihood.information_cost * self.size, self.typical[:, :1]
        # A closed form may hide a fixed quadrature, a matrix for a whole series, or a long formula.
        return max(entries, numbers_computed(lambda: self.factor(x)) // NUMBERS_AN_ENTRY)

    @property
    def scale(self) -> np.ndarray:
        """Each box coordinate's typical size."""
        return np.where(self.chart.half_line, self.typical[:, 0], 1.0)

    def scattered(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Further trial points of the region."""
        x = self.chart.from_plain(self.scatter.points(count, rng))
        return np.hstack([x[:, self.inside(x)], self.near_origin(x, rng)])

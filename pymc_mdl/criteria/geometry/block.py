"""A set of parameters, with the observations that depend on them and on no others."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from pymc_mdl.core.errors import EmptyRegionError, NumericalError
from pymc_mdl.criteria.geometry.rounding import quiet_box
from pymc_mdl.fisher.likelihood import Likelihood
from pymc_mdl.graph.description import ModelDescription
from pymc_mdl.graph.support import Indicator
from pymc_mdl.numerics.chart import Limits, Placed
from pymc_mdl.numerics.cube import Cube
from pymc_mdl.numerics.gram import generic_rank, singular_values

PROBES = 24


class Block:
    def __init__(
        self,
        description: ModelDescription,
        likelihood: Likelihood,
        cube: Cube,
        indicators: Sequence[Indicator],
        rank: int | None = None,
    ) -> None:
        self.description, self.likelihood, self.indicators = description, likelihood, indicators
        self.cube, self.chart, self.size = cube, cube.chart, cube.chart.size
        if rank is not None:
            self.rank = rank

    def within(self, limits: Limits) -> "Block":
        cube = self.cube.on(self.chart.with_limits(limits))
        block = Block(self.description, self.likelihood, cube, self.indicators, self.rank)
        # The best probes can be hard to find again.
        theta = self.place(self.typical).theta
        kept = cube.chart.locate(theta[:, cube.chart.contains(theta)])
        block.pool = np.hstack([kept[:, : PROBES // 2], block.pool])
        return block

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

    @cached_property
    def scatter(self) -> tuple[np.ndarray, np.ndarray]:
        """Box points at many scales, and which lie in the region. The same for every seed."""
        count = 2 ** int(np.log2(np.clip(2e6 / self.likelihood.cost, 64, 512)))
        while True:
            x = self.cube.scatter(count, np.random.default_rng(count))
            inside = self.inside(x)
            if inside.sum() >= PROBES or count * max(self.likelihood.cost, 300) > 3e7:
                break
            count *= 8
        if not inside.any():
            raise EmptyRegionError(
                f"None of {count} trial points satisfies the constraints and gives the likelihood "
                "valid parameters. Check that probabilities sum to one, and narrow the priors or "
                "bounds= to the allowed values."
            )
        return x, inside

    @cached_property
    def pool(self) -> np.ndarray:
        x, inside = self.scatter
        return x[:, inside]

    @property
    def starts(self) -> np.ndarray:
        """Candidates for the starts of a fit."""
        return np.hstack([self.pool, self._everyday])

    @cached_property
    def _everyday(self) -> np.ndarray:
        x = self.scatter[0]
        x = self.cube.everyday(x[:, : x.shape[1] // 2], np.random.default_rng(0))
        return x[:, self.inside(x)]

    def add_probes(self, x: np.ndarray) -> None:
        """Take further points of the region into account, if they show a higher rank."""
        if x.size:
            with suppress(NumericalError):
                probed = self._probe(x)
                if (rank := generic_rank(probed[1])) > self.rank:
                    self.rank, self._probed = rank, probed
                    self.pool = np.hstack([x, self.pool])
                    vars(self).pop("typical", None)

    @cached_property
    def _probed(self) -> tuple[np.ndarray, np.ndarray]:
        return self._probe(self.pool[:, :PROBES])

    def _probe(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points with finite information, and its singular values there."""
        slope = self.cube.constrained(self.cube.unconstrained(x))[1]
        values, finite = [], []
        for chunk in self.likelihood.chunks(x.shape[1], self.size):
            factor = self.factor(x[:, chunk])[0] * slope[:, chunk]
            finite.append(np.isfinite(factor).all((0, 1)))
            values.append(singular_values(factor[:, :, finite[-1]]))
        if not np.concatenate(finite).any():
            raise NumericalError(
                "The Fisher information is not finite at any trial point. Look for a division by "
                "zero or an overflow in the model, or narrow the priors."
            )
        return x[:, np.concatenate(finite)], np.concatenate(values)

    @cached_property
    def rank(self) -> int:
        return generic_rank(self._probed[1])

    @cached_property
    def typical(self) -> np.ndarray:
        """Box points of the region, the best conditioned first."""
        x, values = self._probed
        return x[:, np.argsort(-values[:, self.rank - 1], kind="stable")]

    @cached_property
    def box(self) -> np.ndarray:
        """The lower and upper limits of a fit, each as a column."""
        return quiet_box(self.likelihood, self.cube, lambda: self.typical[:, :1])[..., None]

    @cached_property
    def scale(self) -> np.ndarray:
        """Each box coordinate's typical size."""
        sizes = np.where(self.cube.half_line, np.exp(self.cube.centre * self.cube.half_line), 1.0)
        return np.where(self.chart.real, self.cube.spread, sizes).clip(1e-9, 1e3)

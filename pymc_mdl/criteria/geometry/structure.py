"""Splits a model into independent blocks."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pymc_mdl.core.errors import MDLError, TooLargeError
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.rank import confirm_rank, scaled_effects
from pymc_mdl.criteria.geometry.refusals import check_continuity, check_variables, hierarchical
from pymc_mdl.fisher.count_component import CountComponent
from pymc_mdl.fisher.likelihood import Likelihood
from pymc_mdl.fisher.terms import ModelGraphs
from pymc_mdl.graph.batched import Program, unbatch
from pymc_mdl.graph.bounds import Bounds, checked_bounds
from pymc_mdl.graph.dependence import may_jump
from pymc_mdl.graph.description import ModelDescription
from pymc_mdl.graph.new_data import check_shapes
from pymc_mdl.graph.observations import observations_of
from pymc_mdl.graph.prior_range import rough_quantiles
from pymc_mdl.graph.support import Indicator, read_support
from pymc_mdl.numerics.chart import Chart
from pymc_mdl.numerics.cube import Cube

MAX_JACOBIAN = 2 * 10**7
"""Parameters times observations."""


def _excludes_any(indicator: Indicator, cube: Cube) -> bool:
    rng = np.random.default_rng(0)
    x = cube.scatter(2048, rng)
    theta, _, log_jacobian = cube.chart.place(np.hstack([x, cube.everyday(x, rng)]))
    return not indicator.holds(theta[:, np.isfinite(log_jacobian)]).all()


class Structure:
    """What holds for a design whatever the observations: its blocks and their ranks."""

    def __init__(self, description: ModelDescription, bounds: Bounds | None) -> None:
        self.user_bounded = bool(checked_bounds(description, bounds))
        check_variables(description)
        self.description, self.graphs = description, ModelGraphs.of(description)
        self.coordinates = self.graphs.coordinates
        self.size = len(self.coordinates.labels)
        self.support = read_support(description, self.coordinates, bounds)
        try:
            self._read_likelihood()
        except (ValueError, IndexError) as error:
            if not isinstance(error, MDLError):
                check_shapes(description)
            raise

    def _read_likelihood(self) -> None:
        self.likelihood = Likelihood.read(self.description)
        self._memo: dict[Any, Any] = {}
        self.reference = np.zeros(self.size)
        self.blocks: list[Block] = []
        self.constant = self.likelihood
        if self.size * self.likelihood.cost > MAX_JACOBIAN:
            raise TooLargeError(
                f"{self.size} parameters times {self.likelihood.cost} data values is past the "
                f"limit of {MAX_JACOBIAN:,}. Aggregate repeated trials, or use compare_each."
            )
        if self.size and self.likelihood.components:
            self._split()

    def _split(self) -> None:
        limits = self.support.limits
        open_sided = ~np.isfinite(limits.upper - limits.lower)
        prior = rough_quantiles(self.description, self.coordinates, open_sided)
        smooth = np.isinf(self.support.natural).all(0)
        whole = Cube(Chart(limits, np.arange(self.size), self.reference), prior, smooth)
        x = whole.scatter(32, np.random.default_rng(0))
        probes = whole.chart.place(x).theta
        self.reference = probes[:, np.isfinite(probes).all(0).argmax()]
        if may_jump(self.graphs.roots, self.graphs.theta):
            check_continuity(self.likelihood, self.coordinates, whole.chart, x)
        self.likelihood = self.likelihood.merged(self.size)
        pattern = self.likelihood.dependence(probes[:, :16])
        indicators = [i for i in self.support.indicators if i.stated or _excludes_any(i, whole)]
        ties = [np.isin(np.arange(self.size), i.positions) for i in indicators]
        links = csr_array(np.vstack([pattern, limits.links(), *ties]).astype(float))
        count, labels = connected_components(links.T @ links, directed=False)
        for label in range(count):
            positions = np.flatnonzero(labels == label)
            groups = pattern[:, positions].any(1)
            if not groups.any():
                continue
            cube = Cube(Chart(limits, positions, self.reference), prior, smooth)
            own = [i for i in indicators if np.isin(i.positions, positions).all()]
            block = Block(self.description, self.likelihood.restricted(groups), cube, own)
            if not self.has_potential and block.rank < block.size:
                if found := scaled_effects(block, self.coordinates):
                    raise hierarchical(f"{found[0]!r} scales", found[1])
                confirm_rank(block, self.coordinates)
            self.blocks.append(block)
        self.constant = self.likelihood.restricted(~pattern.any(1))

    def remembered[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for the design. A refusal is remembered too."""
        if key not in self._memo:
            try:
                self._memo[key] = compute()
            except MDLError as error:
                self._memo[key] = error
        if isinstance(self._memo[key], MDLError):
            raise self._memo[key]
        return self._memo[key]

    @property
    def has_potential(self) -> bool:
        return bool(self.description.potentials_with("likelihood"))

    @property
    def k(self) -> int | None:
        """None for a Potential, which does not show its set of distributions."""
        return None if self.has_potential else sum(block.rank for block in self.blocks)

    @cached_property
    def trials(self) -> int:
        """The volume's N, in which a vector or a series is one observation."""
        return self._counted(by_value=False)

    @cached_property
    def sample_size(self) -> int:
        """BIC's N: scalar values, or trials."""
        return self._counted(by_value=True)

    def _counted(self, by_value: bool) -> int:
        counts = [c for c in self.likelihood.components if isinstance(c, CountComponent)]
        total = sum(component.totals.sum() for component in counts)
        entries = {each.variable.name: each for each in observations_of(self.description)}
        for component in self.likelihood.densities:
            own, members = entries.get(component.term.name), component.grouping.members
            if own is None or own.trials is None:
                total += own.seen.sum() if own and by_value else len(members)
            else:
                total += (
                    (own.trials[..., 0] if own.has_categories else own.trials).flat[members].sum()
                )
        return int(total)

    @cached_property
    def has_finite_outcomes(self) -> bool:
        """Whether the data are discrete, with an upper limit on every count."""
        theta = self.reference.copy()
        for block in self.blocks:
            own = block.chart.positions
            theta[own] = block.place(block.typical[:, :1]).theta[own, 0]
        return not any(
            c.term.is_continuous or np.isfinite(c.pointwise(theta[:, None], c.data + 10**7)).any()
            for c in self.likelihood.densities
        )

    def values(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """The likelihood's variables at each column of θ, with points on the first axis."""
        used = self.description.in_likelihood
        graphs = [pt.as_tensor(self.coordinates.values[variable.value]) for variable in used]
        program = self.description.once("values", lambda: Program(graphs))
        results = program.bind([self.graphs.theta], self.description.values)(theta[:, None])
        return {v.name: unbatch(x, theta.shape[1]) for v, x in zip(used, results, strict=True)}

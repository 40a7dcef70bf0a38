"""Splits a model into independent blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import MDLError, TooLargeError, UnsupportedModelError
from pymc_mdl.core.memo import Memo
from pymc_mdl.geometry.block import Block, Domain
from pymc_mdl.geometry.effects import scaled_effects
from pymc_mdl.geometry.marginal import marginal_block, marginal_likelihood
from pymc_mdl.geometry.refusals import check_continuity, check_variables, hierarchical
from pymc_mdl.geometry.survey import survey
from pymc_mdl.likelihood.count_component import CountComponent
from pymc_mdl.likelihood.likelihood import Likelihood
from pymc_mdl.likelihood.marginal.graphs import check_integrable, not_integrated
from pymc_mdl.likelihood.sequential import followed, under_task
from pymc_mdl.likelihood.task import Experiment
from pymc_mdl.likelihood.terms import ModelGraphs
from pymc_mdl.model.bounds import Bounds, checked_bounds
from pymc_mdl.model.coordinates import Coordinates
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.latent import marginal_model
from pymc_mdl.model.new_data import check_shapes
from pymc_mdl.model.observations import observations_of
from pymc_mdl.model.prior_range import rough_quantiles
from pymc_mdl.model.support import Indicator, Support, read_support
from pymc_mdl.numerics.chart import Chart
from pymc_mdl.numerics.scatter import Scatter
from pymc_mdl.tensor.batched import Program, unbatch
from pymc_mdl.tensor.dependence import may_jump

MAX_JACOBIAN = 2 * 10**7
"""Parameters times observations."""


@dataclass(frozen=True, eq=False)
class Structure:
    """What holds for a design whatever the observations: its blocks and their ranks."""

    description: ModelDescription
    likelihood: Likelihood
    blocks: tuple[Block, ...]
    constant: Likelihood
    """The observations that depend on no parameter."""
    reference: np.ndarray
    """A θ of the region, for the coordinates that are in no block."""
    user_bounded: bool
    task: Experiment | None
    remembered: Memo = field(default_factory=Memo, repr=False)
    """What is computed once for the design."""

    @property
    def coordinates(self) -> Coordinates:
        return ModelGraphs.of(self.description).coordinates

    @property
    def size(self) -> int:
        return len(self.reference)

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

    @property
    def open_ranges(self) -> str | None:
        """Why the complexity is unsound, if the data are unbounded and no ranges were chosen."""
        if not self.k or self.user_bounded or self.has_finite_outcomes:
            return None
        return (
            "With continuous or unbounded data the complexity depends strongly on the parameters' "
            "ranges, and may be infinite. Pass bounds= to choose them. " + instead("fractional")
        )

    @cached_property
    def sample_size(self) -> int:
        """BIC's N: scalar values, or trials."""
        return self._counted(by_value=True)

    @cached_property
    def units(self) -> int:
        """The fractional code's N: trials, or cells and rows, or the values of a single series."""
        total = self.likelihood.trials
        seen = {each.variable.name: each.seen for each in observations_of(self.description)}
        for component in self.likelihood.densities:
            if len(component.grouping.members) == 1:
                total += int(seen[component.term.name].sum()) - 1
        return total

    def _counted(self, by_value: bool) -> int:
        if self.description.integrated:
            each = observations_of(self.description)
            return sum(x.sample_size for x in each) if by_value else self.likelihood.trials
        counts = [c for c in self.likelihood.components if isinstance(c, CountComponent)]
        total = sum(component.totals.sum() for component in counts)
        entries = {each.variable.name: each for each in observations_of(self.description)}
        for component in self.likelihood.densities:
            own, members = entries.get(component.term.name), component.grouping.members
            if own is None or own.trials is None:
                total += own.scalar_count if own and by_value else len(members)
            else:
                total += (
                    (own.trials[..., 0] if own.has_categories else own.trials).flat[members].sum()
                )
        return int(total)

    @cached_property
    def has_finite_outcomes(self) -> bool:
        """Whether the data are discrete, with an upper limit on every count."""
        if self.description.integrated:
            each = observations_of(self.description)
            return all(x.is_single_trial or x.most_trials is not None for x in each)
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
        results = program.bind([self.coordinates.theta], self.description.values)(theta[:, None])
        return {v.name: unbatch(x, theta.shape[1]) for v, x in zip(used, results, strict=True)}


def structure_of(
    description: ModelDescription, bounds: Bounds | None, task: Experiment | None = None
) -> Structure:
    user_bounded = bool(checked_bounds(description, bounds))
    if marginal := marginal_model(description):
        if followed(description, task):
            raise UnsupportedModelError(
                "No history can be simulated with latent variables integrated out. Leave this "
                "model out of task=, or fit each participant with compare_each."
            )
        check_integrable(description := marginal, bounds or ())
    check_variables(description)
    support = read_support(description, ModelGraphs.of(description).coordinates, bounds)
    try:
        if description.integrated:
            return _integrate(description, support, user_bounded, task)
        return _split(description, support, user_bounded, task)
    except (ValueError, IndexError) as error:
        if not isinstance(error, MDLError):
            check_shapes(description)
        raise


def _split(
    description: ModelDescription, support: Support, user_bounded: bool, task: Experiment | None
) -> Structure:
    graphs, likelihood = ModelGraphs.of(description), Likelihood.read(description)
    coordinates, limits, size = graphs.coordinates, support.limits, len(support.limits.lower)
    if size * likelihood.cost > MAX_JACOBIAN:
        raise TooLargeError(
            f"{size} parameters times {likelihood.cost} data values is past the limit of "
            f"{MAX_JACOBIAN:,}. Aggregate repeated trials, or use compare_each."
        )
    if not (size and likelihood.components):
        likelihood = under_task(likelihood, task, np.zeros((size, 1)))
        return Structure(
            description, likelihood, (), likelihood, np.zeros(size), user_bounded, task
        )
    whole = _scatter(description, support)
    x = whole.near_prior(32, np.random.default_rng(0))
    probes = whole.chart.place(x).theta
    reference = probes[:, np.isfinite(probes).all(0).argmax()]
    likelihood = under_task(likelihood, task, probes)
    if may_jump(graphs.roots, graphs.theta):
        check_continuity(likelihood, coordinates, whole.chart, x)
    likelihood = likelihood.merged(size)
    pattern = likelihood.dependence(probes[:, : 16 if likelihood.information_cost < 1e5 else 4])
    indicators = [i for i in support.indicators if i.stated or _excludes_any(i, whole)]
    ties = [np.isin(np.arange(size), indicator.positions) for indicator in indicators]
    blocks = []
    for positions in _connected(np.vstack([pattern, limits.links(), *ties])):
        if (groups := pattern[:, positions].any(1)).any():
            own = [i for i in indicators if np.isin(i.positions, positions).all()]
            chart = Chart(limits, positions, reference)
            domain = Domain(description, likelihood.restricted(groups), chart, own)
            block = survey(domain, Scatter.of(chart, whole.prior, whole.is_real))
            _check_unpooled(block)
            blocks.append(block)
    constant = likelihood.restricted(~pattern.any(1))
    return Structure(
        description, likelihood, tuple(blocks), constant, reference, user_bounded, task
    )


def _integrate(
    description: ModelDescription, support: Support, user_bounded: bool, task: Experiment | None
) -> Structure:
    """The population's parameters are one block."""
    if not len(support.limits.lower):
        raise not_integrated(description, "no parameter is left to fit.")
    whole = _scatter(description, support)
    probes = whole.chart.place(whole.near_prior(32, np.random.default_rng(0))).theta
    likelihood = marginal_likelihood(description, probes)
    indicators = [i for i in support.indicators if i.stated or _excludes_any(i, whole)]
    block = marginal_block(Domain(description, likelihood, whole.chart, indicators), whole)
    _check_unpooled(block)
    reference = block.place(block.typical[:, :1]).theta[:, 0]
    return Structure(
        description, likelihood, (block,), Likelihood([]), reference, user_bounded, task
    )


def _scatter(description: ModelDescription, support: Support) -> Scatter:
    coordinates, limits = ModelGraphs.of(description).coordinates, support.limits
    prior = rough_quantiles(description, coordinates, ~np.isfinite(limits.upper - limits.lower))
    chart = Chart(limits, np.arange(len(limits.lower)), np.zeros(len(limits.lower)))
    return Scatter.of(chart, prior, np.isinf(support.natural).all(0))


def _check_unpooled(block: Block) -> None:
    """Refuse the effects that were not found to be latent, such as separate scalars."""
    description = block.description
    may_pool = description.latent is None and not description.potentials_with("likelihood")
    if may_pool and block.rank < block.size and (found := scaled_effects(block)):
        raise hierarchical(f"{found[0]!r} scales", found[1])


def _connected(links: np.ndarray) -> Iterator[np.ndarray]:
    """The sets of coordinates that the rows of a boolean matrix tie together."""
    matrix = csr_array(links.astype(float))
    count, labels = connected_components(matrix.T @ matrix, directed=False)
    return (np.flatnonzero(labels == label) for label in range(count))


def _excludes_any(indicator: Indicator, scatter: Scatter) -> bool:
    theta, _, log_jacobian = scatter.chart.place(scatter.points(2048, np.random.default_rng(0)))
    return not indicator.holds(theta[:, np.isfinite(log_jacobian)]).all()

"""Each observed variable's graphs as functions of θ, built once for a model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from operator import and_
from typing import Any, Protocol, Self

import numpy as np
import pytensor.tensor as pt
from pymc.ode import DifferentialEquation
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.core.errors import MDLError, NotRegularError, UnsupportedModelError
from pymc_mdl.fisher.choice_times import ChoiceTimes, choice_times
from pymc_mdl.fisher.counts import Cells, cells_of
from pymc_mdl.fisher.differentiated import behind_constraints, behind_information, behind_score
from pymc_mdl.fisher.registry import information_factor
from pymc_mdl.model.coordinates import Coordinates
from pymc_mdl.model.description import ModelDescription, ObservedVariable, evaluated_data
from pymc_mdl.model.private import has_own_draws
from pymc_mdl.model.rows import RowGraphs
from pymc_mdl.model.slope_check import SlopeCheck
from pymc_mdl.model.support import region_variables
from pymc_mdl.tensor.dependence import calls_black_box
from pymc_mdl.tensor.far_range import for_far_range
from pymc_mdl.tensor.inequalities import elementwise, parameter_checks
from pymc_mdl.tensor.ops import ops_in
from pymc_mdl.tensor.rewriting import quick_graphs, stabilised
from pymc_mdl.tensor.tangents import Direction, or_zero, substitute
from pymc_mdl.tensor.tangents.differences import Differences

_MOST_CHECKS = 3
"""Derivatives are checked again where the first points were saturated or invalid."""

type Observations = dict[str, np.ndarray]
"""Each observed variable's data, with data sets on a last axis."""


class Component(Protocol):
    """A share of the likelihood, over groups of observations that have one distribution.

    θ is (coordinate, point), its slopes are (coordinate, direction, point or 1), and data have
    one data set a point, or a single one for all.
    """

    description: ModelDescription
    groups: int
    cost: int
    """About how many numbers one point takes."""
    row_function: Callable
    """`rows.row_function`, or the like for a θ that has inputs beneath it."""

    def restricted(self, kept: np.ndarray) -> Self: ...

    def fingerprints(self, theta: np.ndarray) -> np.ndarray:
        """(group, point), from the scrambled graph: equal where the computation is the same."""

    def merged(self, fingerprints: np.ndarray) -> Self: ...

    def valid(self, theta: np.ndarray) -> np.ndarray: ...

    def factor(self, theta: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A, as (row, direction, point), and whether each group's parameters are valid."""

    def factor_groups(self, rows: int) -> np.ndarray:
        """The group of each of A's rows."""

    def signature(self, theta: np.ndarray) -> np.ndarray:
        """Numbers that are equal at two points when their distributions are."""

    def summarise(self, observations: Observations) -> tuple[np.ndarray, np.ndarray]:
        """Its own form of the data, and the part of the log likelihood that has no θ."""

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...

    def as_observations(self, data: np.ndarray) -> Observations:
        """The inverse of `summarise`, for a component whose rows are not merged."""

    def value(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray: ...

    def table(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray:
        """The log likelihood of every data set at every point, as (data set, point)."""

    def derivatives(
        self, theta: np.ndarray, slopes: np.ndarray, data: np.ndarray
    ) -> tuple[Any, ...]:
        """The log likelihood, its gradient (direction, point), and a factor of a metric."""


class ModelGraphs:
    """θ, a direction in it, and the term of each observed variable and likelihood Potential."""

    def __init__(self, description: ModelDescription) -> None:
        self.coordinates = Coordinates(description, region_variables(description))
        self.theta = self.coordinates.theta
        self.step = self.theta.type("step")
        self.direction = Direction({self.theta: self.step})
        self.counts: list[CountTerm] = []
        self.densities: list[DensityTerm] = []
        # One substitution for all, so that what the variables share stays shared.
        potentials = description.potentials_with("likelihood")
        graphs = self.coordinates.in_theta(
            [*(o.rv for o in description.observed), *(p.value for p in potentials)]
        )
        graphs = for_far_range(graphs, self.theta)
        for original, rv in zip(description.observed, graphs, strict=False):
            observed = replace(original, rv=rv)
            cells = cells_of(observed)
            if cells is None or self.theta in ancestors([cells.trials]):
                self.densities.append(DensityTerm(self, observed.name, observed, None))
            else:
                self.counts.append(CountTerm(self, observed, cells))
        for potential, graph in zip(potentials, graphs[len(description.observed) :]):  # noqa: B905
            self.densities.append(DensityTerm(self, potential.name, None, graph))
        self.roots: list[Variable] = graphs
        self._checks_left: dict[DensityTerm | None, int] = {}

    @classmethod
    def of(cls, description: ModelDescription) -> "ModelGraphs":
        return description.once("model graphs", lambda: cls(description))

    def slope(self, graph: Variable) -> Variable:
        with quick_graphs():
            return or_zero(self.direction(graph)[0], graph)

    @cached_property
    def factors(self) -> list[Variable]:
        """The slopes that the information, or what stands in for it, is made of."""
        found = [term.with_slopes[1][0] for term in self.counts]
        for term in self.densities:
            known = not isinstance(term.information, MDLError)
            found += [term.information] if known else term.parameter_slopes
        return found

    @cached_property
    def is_approximate(self) -> bool:
        """Whether some derivative comes from differences or from a solver."""
        return any(
            isinstance(op, Differences | DifferentialEquation) for op in ops_in(self.factors)
        )

    def check_slopes(
        self, description: ModelDescription, theta: np.ndarray, term: "DensityTerm | None" = None
    ) -> None:
        """Raise if the term's score is wrong near `theta`, or with no term the information."""
        if not (left := self._checks_left.get(term, _MOST_CHECKS)):
            return
        if term is None:
            groups = self._behind_information(description)
        else:
            groups = [behind_score(description, term.observed, term.logp)]
        check = SlopeCheck(description, self.direction, [self.theta, self.step], lambda *same: same)
        self._checks_left[term] = (
            0 if check(groups, theta[: len(self.coordinates.labels)]) else left - 1
        )

    @quick_graphs()
    def _behind_information(self, description: ModelDescription) -> list[RowGraphs]:
        """With the constraints, which a fit follows."""
        terms: list[tuple[ObservedVariable, Cells | None]]
        terms = [(term.observed, term.cells) for term in self.counts]
        terms += [(term.observed, None) for term in self.densities if term.observed]
        groups = [g for t in terms for g in behind_information(description, *t, self.direction)]
        return groups + behind_constraints(description, self.coordinates, self.direction)


class CountTerm:
    def __init__(self, graphs: ModelGraphs, observed: ObservedVariable, cells: Cells) -> None:
        self.graphs, self.observed, self.cells = graphs, observed, cells
        self.name = observed.name

    @cached_property
    def with_slopes(self) -> list[tuple[Variable, int]]:
        """The cells' probabilities and their slopes, each with its one axis of categories."""
        return [(self.cells.probabilities, 1), (self.graphs.slope(self.cells.probabilities), 1)]

    @cached_property
    def with_factor(self) -> list[tuple[Variable, int]]:
        """As `with_slopes`, with the information factor of one trial."""
        with quick_graphs():
            factor = self.cells.unit_factor(self.graphs.direction)
        p = self.cells.p[..., None] if self.cells.binary else self.cells.p
        return [(self.cells.probabilities, 1), (or_zero(factor, p), 1)]


class DensityTerm:
    """Any other distribution, or a Potential, known through its log density."""

    def __init__(
        self,
        graphs: ModelGraphs,
        name: str,
        observed: ObservedVariable | None,
        potential: Variable | None,
    ) -> None:
        self.graphs, self.name, self.observed = graphs, name, observed
        self.checked_logp: Variable = potential if observed is None else observed.logp
        data = None if observed is None else observed.value
        checks = [c for c in parameter_checks(self.checked_logp) if data not in ancestors([c])]
        op = None if observed is None else observed.rv.owner.op
        ndims = getattr(op, "ndims_params", None)
        # With scalar parameters each observation has its own check, and blocks stay apart.
        self.checks_by_row = ndims is not None and not any(ndims) and op.ndim_supp == 0  # type: ignore[union-attr]
        parts = [x for c in checks for x in elementwise(c)] if self.checks_by_row else checks
        self.valid = reduce(
            and_, [pt.as_tensor(x).astype("bool") for x in parts], pt.constant(np.True_)
        )
        self._checks = checks

    @property
    def is_continuous(self) -> bool:
        return self.observed is None or not self.observed.discrete

    @cached_property
    def is_costly(self) -> bool:
        return calls_black_box([self.checked_logp], [self.graphs.theta])

    @cached_property
    def logp(self) -> Variable:
        with quick_graphs():
            passed = {check: check.type.constant_type(check.type, True) for check in self._checks}
            [unchecked] = substitute([self.checked_logp], passed)
            return pt.switch(self.valid, stabilised([unchecked])[0], -np.inf)

    @cached_property
    def score(self) -> Variable:
        return self.graphs.slope(self.logp)

    @cached_property
    def information(self) -> Variable | MDLError:
        """The factor of one observation, or the reason why there is none."""
        if self.observed is None:
            return NotRegularError(
                f"The likelihood is given as the Potential {self.name!r}, which says nothing of "
                "other data sets. Write it as a CustomDist with observed= to get FIA, NML and LOO."
            )
        try:
            with quick_graphs():
                factor = information_factor(self.observed, self.graphs.direction)
        except MDLError as error:
            return error
        return pt.zeros(1) if factor is None else factor

    @cached_property
    def draw(self) -> Variable:
        """A graph of random observations."""
        assert self.observed is not None
        if self.observed.is_tied_to_data:
            raise evaluated_data(self.name)
        has_own = has_own_draws(self.observed.rv.owner.op)
        return self.choice_times.draws() if self.choice_times and not has_own else self.observed.rv

    @cached_property
    def choice_times(self) -> ChoiceTimes | None:
        with suppress(UnsupportedModelError), quick_graphs():
            return choice_times(self.observed, self.graphs.direction) if self.observed else None
        return None

    @cached_property
    def parameter_slopes(self) -> list[Variable]:
        """Without information, these still show which parameters the distribution depends on."""
        pending = [] if self.observed is None else list(self.observed.rv.owner.inputs)
        slopes = []
        for x in pending:
            if x.owner is not None and hasattr(x.owner.op, "ndim_supp"):
                pending += x.owner.inputs
            elif (slope := self.graphs.direction(x)[0]) is not None:
                slopes.append(slope.ravel())
        return slopes

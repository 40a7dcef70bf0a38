"""The set of parameters that the priors and constraints allow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.logprob import transforms as logprob_transforms
from pytensor.graph.basic import Variable

from pymc_mdl.core.errors import EmptyRegionError, UnsupportedModelError
from pymc_mdl.model.bounds import Bounds, checked_bounds
from pymc_mdl.model.coordinates import Coordinates, Parameter, support_transforms
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.exclusions import exclusion
from pymc_mdl.model.prior_range import found_support, has_known_support
from pymc_mdl.numerics.chart import Limits, MovingLimit
from pymc_mdl.tensor.batched import evaluate
from pymc_mdl.tensor.inequalities import required_slacks
from pymc_mdl.tensor.tangents import Direction, NoDerivativeError, or_zero
from pymc_mdl.tensor.tangents.direction import check_not_differenced


def limit_graphs(variable: FreeVariable) -> list[tuple[bool, Any]]:
    """(is_upper, limit) for every limit on the variable's entries."""
    limits: list[tuple[bool, Any]] = []
    for transform in support_transforms(variable):
        match transform:
            case logprob_transforms.LogTransform() | transforms.LogExpM1():
                limits.append((False, 0.0))
            case transforms.Ordered(positive=True):
                limits.append((False, 0.0))
            case logprob_transforms.LogOddsTransform() | logprob_transforms.SimplexTransform():
                limits += [(False, 0.0), (True, 1.0)]
            case logprob_transforms.CircularTransform():
                limits += [(False, -np.pi), (True, np.pi)]
            case logprob_transforms.IntervalTransform():
                limits += zip((False, True), transform.args_fn(*variable.rv.owner.inputs))  # noqa: B905
            case transforms.CholeskyCovPacked():
                rows, columns = np.tril_indices(int((2 * variable.size) ** 0.5))
                limits.append((False, np.where(rows == columns, 0, -np.inf)))
    return [(is_upper, limit) for is_upper, limit in limits if limit is not None]


def _constraints(description: ModelDescription) -> list[tuple[Variable, bool]]:
    """Each Potential's excluding part, and whether the user wrote it as a constraint."""
    parts = [(exclusion(description, p), p.role == "constraint") for p in description.potentials]
    return [(graph, stated) for graph, stated in parts if graph is not None]


def region_variables(description: ModelDescription) -> list[FreeVariable]:
    """The likelihood's variables, and those that bound or constrain them."""
    constraints = [set(description.depended_on([graph])) for graph, _ in _constraints(description)]
    chosen: set[FreeVariable] = set()
    pending = list(description.in_likelihood)
    while pending:
        variable = pending.pop()
        if variable in chosen:
            continue
        chosen.add(variable)
        if not variable.imputed:
            limits = [x for _, x in limit_graphs(variable) if isinstance(x, Variable)]
            pending += description.depended_on(limits)
        pending += [other for tied in constraints if variable in tied for other in tied]
    return [variable for variable in description.free if variable in chosen]


@dataclass(frozen=True)
class Indicator:
    """A constraint that the limits do not express. Points that break it are rejected."""

    graph: Variable
    positions: np.ndarray
    holds: Callable[[np.ndarray], np.ndarray]
    stated: bool
    """Otherwise it is read from a prior's Potential, and may well hold everywhere."""


@dataclass(frozen=True)
class Support:
    limits: Limits
    indicators: tuple[Indicator, ...]
    natural: np.ndarray
    """Each coordinate's own lower and upper limit, before `bounds` and constraints."""


def read_support(
    description: ModelDescription, coordinates: Coordinates, bounds: Bounds | None
) -> Support:
    return _SupportReader(description, coordinates).read(checked_bounds(description, bounds))


class _SupportReader:
    def __init__(self, description: ModelDescription, coordinates: Coordinates) -> None:
        self.description, self.coordinates = description, coordinates
        self.size = len(coordinates.labels)
        self.box = np.repeat([[-np.inf], [np.inf]], self.size, axis=1)
        self.rows: list[np.ndarray] = []
        self.offsets: list[float] = []
        self.moving: list[MovingLimit] = []
        self.indicators: list[Indicator] = []

    def read(self, bounds: dict[str, np.ndarray]) -> Support:
        for parameter in self.coordinates.parameters:
            if parameter.kind != "unconstrained":
                self.read_prior(parameter)
        natural = self.box.copy()
        for parameter in self.coordinates.parameters:
            if parameter.variable.name in bounds:
                self.read_bounds(parameter, bounds[parameter.variable.name])
        charted = {parameter.variable for parameter in self.coordinates.parameters}
        for graph, stated in _constraints(self.description):
            if charted.issuperset(self.description.depended_on([graph])):
                self.read_constraint(graph, stated)
        for potential in self.description.potentials_with("prior"):
            # It also excludes wherever it is undefined, as log(b - a) does.
            self.add_indicator(potential.value, stated=False)
        for parameter in self.coordinates.parameters:
            if parameter.kind == "simplex":
                self.read_simplex(parameter)
        empty = np.flatnonzero(~(self.box[0] < self.box[1]))
        if empty.size:
            raise EmptyRegionError(
                f"No value of {self.coordinates.labels[empty[0]]} lies within its prior's support, "
                "its constraints and its bounds. Widen bounds= or the prior."
            )
        matrix = np.array(self.rows).reshape(len(self.rows), self.size)
        limits = Limits(*self.box, matrix, np.array(self.offsets), tuple(self.moving))  # type: ignore[call-arg]
        return Support(limits, tuple(self.indicators), natural)

    def narrow(self, where: Any, is_upper: bool, limit: Any) -> None:
        tighter = np.minimum if is_upper else np.maximum
        self.box[int(is_upper), where] = tighter(self.box[int(is_upper), where], limit)

    def require(self, row: np.ndarray, offset: float) -> None:
        """row @ θ ≤ offset."""
        used = np.flatnonzero(row)
        if len(used) == 1:
            self.narrow(used[0], bool(row[used[0]] > 0), offset / row[used[0]])
        elif len(used) > 1 and offset < np.inf:
            self.rows.append(row)
            self.offsets.append(offset)
        elif offset < 0:
            raise EmptyRegionError("A constraint can never hold. Check the model's Potentials.")

    def read_prior(self, parameter: Parameter) -> None:
        variable, unit = parameter.variable, np.eye(self.size)
        for is_upper, limit in limit_graphs(variable):
            if isinstance(limit, Variable) and self.description.depended_on([limit]):
                self.read_dependent_limit(parameter, is_upper, limit)
                continue
            if isinstance(limit, Variable):
                [limit] = evaluate([limit], self.description.values)
            self.narrow(parameter.span, is_upper, np.broadcast_to(limit, parameter.shape).ravel())
        if not has_known_support(variable):
            *ends, gapless = found_support(
                self.description, parameter, *self.box[:, parameter.span]
            )
            self.box[:, parameter.span] = ends
            if not gapless:
                self.add_indicator(variable.logp)
        for transform in support_transforms(variable):
            if isinstance(transform, transforms.Ordered):
                own = self.box[:, parameter.positions]
                if parameter.kind != "natural" or (own != own[..., :1]).any():
                    raise UnsupportedModelError(
                        f"The ordered transform of {variable.name!r} acts on rescaled entries, not "
                        "on the variable itself. State the order with a Potential instead."
                    )
                chain = parameter.positions[..., :: 1 if transform.ascending else -1]
                for low, high in zip(chain[..., :-1].ravel(), chain[..., 1:].ravel(), strict=True):
                    self.require(unit[low] - unit[high], 0.0)

    def linearised(self, graph: Variable) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """A vector graph's function, its slopes at probe points, and its intercepts if linear."""
        theta = self.coordinates.theta
        step = theta.type()
        [graph] = self.coordinates.in_theta([pt.cast(graph, "float64")])
        outputs = [graph, or_zero(Direction({theta: step})(graph)[0], graph)]
        check_not_differenced(outputs)
        function = self.description.compile([theta, step], outputs)
        rng = np.random.default_rng(0)
        probes = np.hstack([rng.uniform(0, 1, (self.size, 16)), rng.normal(0, 1, (self.size, 32))])
        probes[:, 32:] *= np.geomspace(0.01, 1e4, 16)
        probes[:, 0] = 0
        values, slopes = function(probes[:, None], np.eye(self.size)[:, :, None])
        values, slopes = values[:, 0], np.broadcast_to(slopes, (len(values), self.size, 48))
        with np.errstate(invalid="ignore"):
            linear = (slopes == slopes[..., :1]).all() and np.allclose(
                values, values[:, :1] + slopes[..., 0] @ probes
            )
        return function, slopes, values[:, 0] if linear else None

    def read_dependent_limit(self, parameter: Parameter, is_upper: bool, limit: Variable) -> None:
        function, slopes, intercepts = self.linearised(
            pt.broadcast_to(limit, parameter.shape).ravel()
        )
        positions, sign = parameter.positions.ravel(), 1 if is_upper else -1
        if intercepts is not None:
            for position, slope, intercept in zip(positions, slopes[..., 0], intercepts):  # noqa: B905
                self.require(sign * (np.eye(self.size)[position] - slope), sign * intercept)
            return

        def limit_at(theta: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            wanted = steps.shape[1]
            value, slope = function(theta[:, None], steps if wanted else 0 * theta[:, None])
            return value[:, 0], slope if wanted else slope[:, :0]

        self.moving.append(MovingLimit(positions, is_upper, (slopes != 0).any(2), limit_at))

    def read_bounds(self, parameter: Parameter, limits: np.ndarray) -> None:
        if parameter.kind == "natural":
            for is_upper in (False, True):
                self.narrow(parameter.span, is_upper, limits[int(is_upper)].ravel())
            return
        value = parameter.variable.value
        self.read_constraint(pt.switch((value >= limits[0]) & (value <= limits[1]), 0, -np.inf))

    def read_constraint(self, graph: Variable, stated: bool = True) -> None:
        linear = [slack is not None and self.read_slack(slack) for slack in required_slacks(graph)]
        if not all(linear):
            self.add_indicator(graph, stated)

    def read_slack(self, slack: Variable) -> bool:
        """Require it to be positive if it is linear, and say whether it is."""
        try:
            _, slopes, intercepts = self.linearised(slack)
        except NoDerivativeError:
            return False
        for row, intercept in enumerate(() if intercepts is None else intercepts):
            self.require(-slopes[row, :, 0], intercept)
        return intercepts is not None

    def read_simplex(self, parameter: Parameter) -> None:
        """Each partial sum leaves room for the least that the later entries can be."""
        for entries in parameter.positions.reshape(-1, parameter.shape[-1] or 1):
            for count in range(1, len(entries) + 1):
                row = np.zeros(self.size)
                row[entries[:count]] = 1
                self.require(row, 1 - self.box[0, entries[count:]].clip(0).sum())

    def add_indicator(self, log_weight: Variable, stated: bool = True) -> None:
        involved = self.description.depended_on([log_weight])
        parameters = [p for p in self.coordinates.parameters if p.variable in involved]
        if len(parameters) < len(involved):
            # A prior's support that rests on variables outside the likelihood is taken as whole.
            return
        [graph] = self.coordinates.in_theta([log_weight])
        function = self.description.compile([self.coordinates.theta], [pt.all(graph > -np.inf)])
        positions = np.concatenate([np.zeros(0, int), *(p.positions.ravel() for p in parameters)])
        self.indicators.append(
            Indicator(graph, positions, lambda theta: function(theta[:, None])[0][0], stated)
        )

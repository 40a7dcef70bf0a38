"""The information matrix of a whole model, as a symbolic graph and at a point."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
import xarray as xr
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Variable
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from pymc_mdl.core.errors import ImproperPriorError, NumericalError, UnsupportedModelError
from pymc_mdl.fisher.counts import Cells, cells_of
from pymc_mdl.fisher.differentiated import behind_information, observation_shape
from pymc_mdl.fisher.generic.expectation import allow_compilation
from pymc_mdl.fisher.points import checked_point
from pymc_mdl.fisher.registry import information_factor
from pymc_mdl.fisher.rules import leaves_certainty
from pymc_mdl.model.coordinates import Coordinates, check_are_parameters
from pymc_mdl.model.description import FreeVariable, ModelDescription, ObservedVariable, any_values
from pymc_mdl.model.draws import prior_draws
from pymc_mdl.model.reading import read_model
from pymc_mdl.model.rows import RowGraphs
from pymc_mdl.model.slope_check import SlopeCheck
from pymc_mdl.tensor.batched import batch, lift
from pymc_mdl.tensor.ops import ops_in
from pymc_mdl.tensor.rewriting import quick_graphs, safe_to_rewrite
from pymc_mdl.tensor.tangents import Direction, substitute
from pymc_mdl.tensor.tangents.direction import check_not_differenced
from pymc_mdl.tensor.tangents.sparse import is_sparse_op


class _Factors:
    """The information factors of a model, as functions of its variables' values and of `axis`."""

    def __init__(self, description: ModelDescription) -> None:
        if potentials := description.potentials_with("likelihood"):
            raise UnsupportedModelError(
                f"The Potential {potentials[0].name!r} is part of the likelihood, but does not say "
                "what other data could have been seen. Write it as a pm.CustomDist with observed=."
            )
        self.description, self.variables = description, description.in_likelihood
        check_are_parameters(self.variables, UnsupportedModelError)
        self.coordinates = coordinates = Coordinates(description, self.variables)
        self.axis = coordinates.theta.type("axis")
        """A direction in θ."""
        slopes = Direction({coordinates.theta: self.axis})(*coordinates.values.values())
        slopes = substitute(slopes, {coordinates.theta: coordinates.from_values()})
        self.direction = Direction(dict(zip(coordinates.values, slopes, strict=True)))
        self.by_observed: dict[str, Variable] = {}
        """The factor of all the observations that are present, as one vector."""
        self.differentiated: list[RowGraphs] = []
        for observed in description.observed:
            cells = cells_of(observed)
            if (factor := _factor(observed, cells, self.direction)) is not None:
                everywhere = np.ones(observation_shape(description, observed), bool)
                present = description.present.get(observed.name, everywhere)[..., None]
                self.by_observed[observed.name] = pt.switch(present, factor, 0.0).ravel()
            self.differentiated += behind_information(description, observed, cells, self.direction)

    def check_slopes(self, arrays: Sequence[np.ndarray]) -> None:
        """Near the points that `arrays` gives, as a batch of each variable's values."""
        description, coordinates = self.description, self.coordinates
        if not coordinates.labels:
            return
        entries = description.compile([*coordinates.values], coordinates.entries)(*arrays)
        theta = np.concatenate([x.reshape(-1, x.shape[-1]) for x in entries], dtype=float)
        values = description.compile([coordinates.theta], list(coordinates.values.values()))
        inputs = [*coordinates.values, self.axis]
        check = SlopeCheck(description, self.direction, inputs, lambda at, v: [*values(at), v])
        check(self.differentiated, theta)


def _factor(
    observed: ObservedVariable, cells: Cells | None, direction: Direction
) -> Variable | None:
    """Infinite, unlike the factor that is integrated, where the point is exactly on an edge."""
    check_not_differenced([factor := information_factor(observed, direction)])
    if factor is None or cells is None:
        return factor
    on_edge = leaves_certainty(cells.probabilities, *direction(cells.probabilities)).any(-1)
    return pt.switch((on_edge & (cells.trials > 0))[..., None], np.inf, factor)


def _some_values(description: ModelDescription, variables: list[FreeVariable]) -> list[np.ndarray]:
    """Draws from the prior, or where it gives none a value that lies in most supports."""
    try:
        draws = prior_draws(description, variables, 8, np.random.default_rng(0))
    except (ImproperPriorError, UnsupportedModelError):
        return list(map(lift, any_values(variables, 0.3).values()))
    return [batch(draws[variable.name]) for variable in variables]


def fisher_graph(
    model: Any = None, *, potentials: Mapping[str, str] | None = None
) -> tuple[list[Variable], Variable]:
    """The expected Fisher information of the whole data set, as a PyTensor graph.

    Parameters
    ----------
    model : pymc.Model, optional
        By default the model in context. Its present data enter the graph as constants.
    potentials : dict, optional
        The role of each Potential that is not a constraint: ``{"name": "prior"}``.

    Returns
    -------
    inputs : list of TensorVariable
        One named input, on its natural scale, for each free variable that the likelihood uses.
    matrix : TensorVariable
        The k x k information, over the inputs' entries in order. A simplex or zero-sum vector
        drops its last entry, and `fisher_information` labels the rows.

    Examples
    --------
    >>> with pm.Model() as model:
    ...     y = pm.Binomial("y", 10, pm.Uniform("p"), observed=2)
    >>> inputs, matrix = fisher_graph(model)
    >>> pytensor.function(inputs, matrix)(0.5)
    array([[40.]])
    """
    description = read_model(model, potentials)
    factors = _Factors(description)
    factors.check_slopes(_some_values(description, factors.variables))
    allow_compilation()
    k = len(factors.coordinates.labels)
    matrix = pt.zeros((k, k), dtype="float64")
    for factor in factors.by_observed.values():
        columns = _along_every_axis(factor, factors.axis, k)
        matrix += columns @ columns.T
    data = {
        root: pt.constant(value, dtype=root.dtype, name=root.name)
        for root, value in description.values.items()
    }
    [matrix] = safe_to_rewrite(substitute([matrix], data)).outputs
    inputs = [variable.value for variable in factors.variables]
    # A constant information, such as a Normal mean's, must still accept its inputs.
    used = set(ancestors([matrix]))
    for unused in (x for x in inputs if x not in used):
        matrix = pt.second(unused.sum(), matrix)
    return inputs, pt.specify_shape(matrix, (k, k))


def _along_every_axis(vector: Variable, axis: Variable, k: int) -> Variable:
    if not any(isinstance(op, Scan | IfElse) or is_sparse_op(op) for op in ops_in([vector])):
        rows = vectorize_graph(vector, {axis: pt.constant(np.eye(k))})
        return pt.broadcast_to(rows, (k, rows.shape[-1]))
    # Once vectorised, these Ops can be neither compiled natively nor differentiated.
    return pt.stack([substitute([vector], {axis: pt.constant(unit)})[0] for unit in np.eye(k)])


def fisher_information(
    model: Any, point: Mapping[str, Any], *, potentials: Mapping[str, str] | None = None
) -> xr.DataArray:
    """The expected Fisher information of the whole data set at one point.

    Parameters
    ----------
    model : pymc.Model or None
        None stands for the model in context.
    point : dict
        A value, on its natural scale, for each free variable that the likelihood uses. Values of
        the model's other variables are ignored.
    potentials : dict, optional
        The role of each Potential that is not a constraint: ``{"name": "prior"}``.

    Returns
    -------
    xarray.DataArray
        The k x k matrix, with dims ``parameter`` and ``parameter_bis``. A simplex or zero-sum
        vector drops its last entry.

    Examples
    --------
    >>> with pm.Model() as model:
    ...     y = pm.Binomial("y", 10, pm.Uniform("p"), observed=2)
    >>> fisher_information(model, {"p": 0.5}).item()
    40.0
    """
    description = read_model(model, potentials)
    with quick_graphs():
        factors = _Factors(description)
        values = checked_point(description, factors.coordinates, point)
    factors.check_slopes(list(map(lift, values.values())))
    labels = factors.coordinates.labels
    k = len(labels)
    function = description.compile([*values, factors.axis], list(factors.by_observed.values()))
    results = function(*map(lift, values.values()), np.eye(k)[..., None])
    matrix = np.zeros((k, k))
    for name, result in zip(factors.by_observed, results, strict=True):
        rows = np.broadcast_to(result[..., 0], (len(result), k))
        with np.errstate(all="ignore"):
            matrix += rows.T @ rows
        if not np.isfinite(matrix).all():
            raise NumericalError(
                f"The information of {name!r} is infinite or cannot be computed at this "
                "point. Move the point away from the edge of the parameters' range, and check "
                "that a custom logp is normalised."
            )
    coords = {"parameter": labels, "parameter_bis": labels}
    return xr.DataArray(matrix, coords, dims=list(coords), name="fisher_information")

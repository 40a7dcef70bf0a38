"""The graphs whose derivatives go into an observed variable's information and score, or a fit."""

from contextlib import suppress

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.fisher.counts import Cells
from pymc_mdl.fisher.parts import has_custom_part, support_ndim, tensor_parameters
from pymc_mdl.model.coordinates import Coordinates
from pymc_mdl.model.description import ModelDescription, ObservedVariable
from pymc_mdl.model.rows import RowGraphs, whole
from pymc_mdl.tensor.inequalities import comparisons_in, slack
from pymc_mdl.tensor.ops import ops_in
from pymc_mdl.tensor.tangents import Direction, NoDerivativeError
from pymc_mdl.tensor.tangents.direction import is_differentiable

_SAMPLED_ROWS = 512
_SELECTING = (Subtensor, AdvancedSubtensor, DimShuffle)


def observation_shape(description: ModelDescription, observed: ObservedVariable) -> tuple[int, ...]:
    shape = description.values[observed.value].shape
    return shape[: len(shape) - support_ndim(observed.rv)]


def behind_information(
    description: ModelDescription,
    observed: ObservedVariable,
    cells: Cells | None,
    direction: Direction,
) -> list[RowGraphs]:
    """The distribution's parameters, and its logp where the user wrote that."""
    shape = observation_shape(description, observed)
    if cells is not None:
        return [_some_rows([(cells.probabilities, 1)], shape)]
    op = observed.rv.owner.op
    parameters = [x for x in tensor_parameters(observed.rv) if is_differentiable(x)]
    moving = [x for x in parameters if x.owner is not None or x in direction.known]
    if isinstance(op, RandomVariable) and not op.ndim_supp and not any(op.ndims_params):
        groups = [_some_rows([(x, 0) for x in moving], shape)]
    else:
        groups = [whole(moving)]
    # A distribution with a registered rule needs no logp.
    with suppress(UnsupportedModelError):
        if has_custom_part(observed.rv) and _has_slope(observed.logp, direction):
            groups.append(behind_score(description, observed, observed.logp))
    return groups


def behind_score(
    description: ModelDescription, observed: ObservedVariable | None, logp: Variable
) -> RowGraphs:
    """A log density, which is a Potential if nothing is `observed`."""
    if observed is None:
        return whole([logp])
    return _some_rows([(logp, 0)], description.values[observed.value].shape[: logp.ndim])


def behind_constraints(
    description: ModelDescription, coordinates: Coordinates, direction: Direction
) -> list[RowGraphs]:
    """How far θ is from breaking each comparison, along which a fit follows a constraint."""
    conditions = [potential.value for potential in description.potentials_with("constraint")]
    # An order among the parameters themselves has slopes of ±1, which its values confirm.
    computed = [
        comparison
        for comparison in comparisons_in(conditions)
        if not all(isinstance(op, _SELECTING) for op in ops_in(comparison.owner.inputs))
    ]
    slacks = [slack(c) for c in coordinates.in_theta(computed) if not description.depended_on([c])]
    return [whole([x]) for x in slacks if _has_slope(x, direction)]


def _has_slope(graph: Variable, direction: Direction) -> bool:
    """Where a derivative is needed and missing, its user raises the error."""
    try:
        direction(graph)
    except NoDerivativeError:
        return False
    return True


def _some_rows(graphs: list[tuple[Variable, int]], shape: tuple[int, ...]) -> RowGraphs:
    size = int(np.prod(shape))
    if size <= 2 * _SAMPLED_ROWS:
        return RowGraphs(graphs, shape, np.arange(size))
    return RowGraphs(graphs, shape, np.random.default_rng(0).integers(size, size=_SAMPLED_ROWS))

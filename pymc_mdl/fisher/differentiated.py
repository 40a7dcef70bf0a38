"""The graphs whose derivatives go into an observed variable's information and score."""

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.tensor.random.op import RandomVariable

from pymc_mdl.fisher.counts import Cells
from pymc_mdl.fisher.parts import has_custom_part, support_ndim, tensor_parameters
from pymc_mdl.graph.description import ModelDescription, ObservedVariable
from pymc_mdl.graph.rows import RowGraphs, whole
from pymc_mdl.graph.tangents import Direction, NoDerivativeError
from pymc_mdl.graph.tangents.direction import is_differentiable

_SAMPLED_ROWS = 512


def behind_information(
    description: ModelDescription,
    observed: ObservedVariable,
    cells: Cells | None,
    direction: Direction,
) -> list[RowGraphs]:
    """The distribution's parameters, and its logp where the user wrote that."""
    shape = description.values[observed.value].shape
    shape = shape[: len(shape) - support_ndim(observed.rv)]
    if cells is not None:
        return [_some_rows([(cells.probabilities, 1)], shape)]
    op = observed.rv.owner.op
    parameters = [x for x in tensor_parameters(observed.rv) if is_differentiable(x)]
    moving = [x for x in parameters if x.owner is not None or x in direction.known]
    if isinstance(op, RandomVariable) and not op.ndim_supp and not any(op.ndims_params):
        groups = [_some_rows([(x, 0) for x in moving], shape)]
    else:
        groups = [whole(moving)]
    if has_custom_part(observed.rv) and _has_score(observed, direction):
        groups.append(behind_score(description, observed, observed.logp))
    return groups


def behind_score(
    description: ModelDescription, observed: ObservedVariable | None, logp: Variable
) -> RowGraphs:
    """A log density, which is a Potential if nothing is `observed`."""
    if observed is None:
        return whole([logp])
    return _some_rows([(logp, 0)], description.values[observed.value].shape[: logp.ndim])


def _has_score(observed: ObservedVariable, direction: Direction) -> bool:
    """A distribution with a registered rule needs neither a logp nor its derivative."""
    try:
        direction(observed.logp)
    except (NotImplementedError, NoDerivativeError):
        return False
    return True


def _some_rows(graphs: list[tuple[Variable, int]], shape: tuple[int, ...]) -> RowGraphs:
    size = int(np.prod(shape))
    if size <= 2 * _SAMPLED_ROWS:
        return RowGraphs(graphs, shape, np.arange(size))
    return RowGraphs(graphs, shape, np.random.default_rng(0).integers(size, size=_SAMPLED_ROWS))

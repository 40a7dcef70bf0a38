"""Decides whether each Potential is a constraint, part of the prior or part of the likelihood."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Max, Min, Prod, Sum
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import AmbiguousPotentialError, ArgumentError
from pymc_mdl.graph.batched.scalars import scalar_kernel
from pymc_mdl.graph.description import Potential

INDICATOR = {0.0, -np.inf}
REARRANGING = DimShuffle | Reshape | SpecifyShape | Subtensor | AdvancedSubtensor | Alloc | ViewOp


def possible_values(variable: Variable) -> set[float] | None:
    """Every value that an entry can take, or None where there are more than a few."""
    if isinstance(variable, Constant):
        values = np.unique(variable.data)
        return set(values.astype(float).tolist()) if values.size <= 4 else None
    if variable.dtype == "bool":
        return {0.0, 1.0}
    if variable.owner is None:
        return None
    op, inputs = variable.owner.op, variable.owner.inputs
    scalar_op = op.scalar_op if isinstance(op, Elemwise) else None
    if isinstance(op, REARRANGING | CAReduce):
        inputs = inputs[:1]
    elif isinstance(scalar_op, ps.Switch | ps.Second):
        inputs = inputs[1:]
    elif scalar_op is None and not isinstance(op, Join | MakeVector):
        return None
    sets = []
    for x in inputs:
        if (found := possible_values(x)) is None:
            return None
        sets.append(found)
    if isinstance(op, CAReduce):
        closed = {Sum: INDICATOR, Prod: {0.0, 1.0}, Max: sets[0], Min: sets[0]}.get(type(op), set())
        return sets[0] if sets[0] <= closed else None
    if scalar_op is None or isinstance(scalar_op, ps.Switch | ps.Second):
        return set().union(*sets)
    grid = np.array(list(itertools.product(*sets))).T
    with np.errstate(all="ignore"):
        columns = (column.astype(x.dtype) for column, x in zip(grid, inputs, strict=True))
        return set(scalar_kernel(scalar_op, variable.owner)(*columns).astype(float).tolist())


def classify_potentials(
    graphs: Mapping[str, Variable], stated: Mapping[str, str] | None, has_observed: bool
) -> tuple[Potential, ...]:
    stated = {} if stated is None else stated
    if not isinstance(stated, Mapping):
        raise ArgumentError('potentials must be a dict such as {"name": "prior"}.')
    for name, role in stated.items():
        check_choice(f"potentials[{name!r}]", role, ("prior", "likelihood"))
        if name not in graphs:
            raise ArgumentError(
                f"potentials names {name!r}, but the model's Potentials are {list(graphs)}. "
                "Correct the name or leave it out."
            )

    roles: dict[str, Any] = dict(stated)
    for name, graph in graphs.items():
        if roles.get(name) != "likelihood" and (possible_values(graph) or {np.nan}) <= INDICATOR:
            roles[name] = "constraint"
    unknown = [name for name in graphs if name not in roles]
    if len(unknown) > 1:
        raise AmbiguousPotentialError(
            f"Each of the Potentials {unknown} could be part of the prior or of the likelihood. "
            f"Say which is which, as in potentials={{{unknown[0]!r}: 'likelihood', "
            f"{unknown[1]!r}: 'prior'}}."
        )
    if unknown and (has_observed or "likelihood" in roles.values()):
        [name] = unknown
        raise AmbiguousPotentialError(
            f"The Potential {name!r} could be part of the prior or of the likelihood. Say which: "
            f"potentials={{{name!r}: 'prior'}} or {{{name!r}: 'likelihood'}}."
        )
    return tuple(Potential(name, x, roles.get(name, "likelihood")) for name, x in graphs.items())

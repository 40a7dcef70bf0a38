"""The few values that the entries of an indicator-like graph can take."""

import itertools

import numpy as np
import pytensor.scalar as ps
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.elemwise import CAReduce
from pytensor.tensor.math import Max, Min, Prod, Sum

from pymc_mdl.tensor.batched.scalars import scalar_kernel
from pymc_mdl.tensor.ops import REARRANGING, elementwise_op_of

INDICATOR = {0.0, -np.inf}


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
    scalar_op = elementwise_op_of(variable)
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

"""Removes the floors with which hand-written densities avoid the log of zero.

A floor such as ``pdf + 1e-10`` or ``maximum(logp, -100)`` gives the whole line an infinite mass.
Without it the density is the one that was meant, and its mass is still checked.
"""

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import toposort

_HIGHEST_FLOOR = 1e-8
FLOORING = ps.Add | ps.Maximum | ps.Clip | ps.Switch


def without_floors(logp: Variable, y: Variable) -> Variable:
    new = {y: y}
    for node in toposort([logp]):
        if any(x in new for x in node.inputs):
            op = getattr(node.op, "scalar_op", None)
            inputs = [new.get(x, x) for x in node.inputs]
            if isinstance(op, FLOORING):
                inputs = [without_floor(x, op) for x in inputs]
            new.update(zip(node.outputs, node.op(*inputs, return_list=True), strict=True))
    return new.get(logp, logp)


def without_floor(operand: Variable, op: object) -> Variable:
    if isinstance(operand, Constant) and not operand.ndim:
        if 0 < operand.data <= _HIGHEST_FLOOR:
            return pt.constant(np.float64(0))
        if not isinstance(op, ps.Add) and operand.data <= np.log(_HIGHEST_FLOOR):
            return pt.constant(-np.inf)
    return operand

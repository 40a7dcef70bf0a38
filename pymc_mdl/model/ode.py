"""The derivative of a ``pm.ode`` solution, from the sensitivities that its solver gives with it."""

from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt
from pymc.ode import DifferentialEquation
from pytensor.graph.basic import Apply

from pymc_mdl.tensor.tangents import Tangent, chain, or_zero
from pymc_mdl.tensor.tangents.direction import rule_for


@rule_for.register(DifferentialEquation)
def _solution(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    moves = pt.concatenate(list(map(or_zero, incoming, node.inputs)))
    return [chain(node.outputs[1], moves).sum(-1), None]

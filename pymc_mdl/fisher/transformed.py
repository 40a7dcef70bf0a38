"""A CustomDist given by ``dist``, where it is a known distribution re-expressed or shifted."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.custom import CustomSymbolicDistRV
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.fisher.continuous import wald
from pymc_mdl.fisher.fallback import factor_from_score
from pymc_mdl.fisher.parts import is_distribution, unwrapped, written_out
from pymc_mdl.fisher.registry import factor_of, factor_rule
from pymc_mdl.fisher.rules import Rows, combine, values_and_slopes
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.ops import op_of, scalar_op_of
from pymc_mdl.tensor.tangents import Direction

_ONE_TO_ONE = ps.Add | ps.Sub | ps.Neg | ps.Mul | ps.TrueDiv | ps.Exp | ps.Log | ps.Sigmoid


@factor_rule.register(CustomSymbolicDistRV)
def _written_out(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    expression = written_out(observed.rv)
    while expression is not None:
        if is_distribution(expression) and expression is unwrapped(expression):
            return factor_of(expression, observed, direction)
        step = scalar_op_of(expression)
        inputs = expression.owner.inputs if isinstance(step, _ONE_TO_ONE) else []
        random = [x for x in inputs if any(map(is_distribution, ancestors([x])))]
        if len(random) != 1 or random[0].broadcastable != expression.broadcastable:
            break
        [expression] = random
        slopes = [
            x for x in direction(*(x for x in inputs if x is not expression)) if x is not None
        ]
        # A fixed one-to-one map of the observations leaves their information as it is.
        if not slopes:
            continue
        if isinstance(step, ps.Add) and (rule := _SHIFTED.get(type(op_of(expression)))):
            values, own = values_and_slopes(expression, direction)
            return combine(rule(*values), [*own, sum(slopes[1:], slopes[0])])
        break
    return factor_from_score(observed, direction)


def _shifted_log_normal(mu: Variable, sigma: Variable) -> Rows:
    variance = sigma**2
    rate = pt.exp(variance / 2 - mu)
    growth = pt.switch(variance < 1e-6, variance / 2, pt.expm1(variance) / variance - 1)
    return [
        [1 / sigma, 0, rate / sigma],
        [0, np.sqrt(2) / sigma, -np.sqrt(2) * rate],
        [0, 0, rate * pt.sqrt(pt.expm1(variance) + growth)],
    ]


def _shifted_wald(*values: Variable) -> Rows:
    return [[*row, row[-1]] for row in wald(*values)]


_SHIFTED: dict[type, Any] = {
    pm.LogNormal.rv_type: _shifted_log_normal,
    pm.Wald.rv_type: _shifted_wald,
}
"""Rules with one more column, for the shift."""

"""Takes away the floor that HSSM puts under its series for the density of a response time.

The floor is then multiplied by a factor that grows without limit. Where the bounds are far apart
that gives densities of e⁵⁰, which no chain reaches but a search for the maximum or for modes does.
"""

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors, explicit_graph_inputs

from pymc_mdl.tensor.batched import evaluate
from pymc_mdl.tensor.ops import elementwise_op_of
from pymc_mdl.tensor.tangents import substitute

HIGHEST_FLOOR = 1e-25
"""HSSM's is 2e-29, under a density in a time that has no unit."""


def without_hssm_floor(logp: Variable) -> Variable:
    logged = [x.owner.inputs[0] for x in ancestors([logp]) if elementwise_op_of(x) == ps.log]
    floored = {}
    for x in (x for x in logged if isinstance(elementwise_op_of(x), ps.Maximum)):
        series, floor = x.owner.inputs
        if not list(explicit_graph_inputs(floor)) and evaluate([floor], {})[0] < HIGHEST_FLOOR:
            floored[x] = pt.maximum(series, 0.0)
    return substitute([logp], floored)[0]

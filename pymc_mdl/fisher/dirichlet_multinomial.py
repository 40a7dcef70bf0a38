"""The information of DirichletMultinomial counts: diag(D) − c 11ᵀ in the concentrations α.

D is a sum over each category's BetaBinomial count. The two terms all but cancel along the total,
so that direction is written in r = i / (α + i), in which they do not.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from pymc_mdl.fisher.parts import parameters, unbroadcast
from pymc_mdl.fisher.registry import factor_rule
from pymc_mdl.fisher.rules import side_by_side
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.tangents import Direction


@factor_rule.register(pm.DirichletMultinomial.rv_type)
def _factor(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    trials, concentrations = parameters(observed.rv)
    [slope] = direction(concentrations)
    if slope is None:
        return None
    # (..., category, i)
    a, n = pt.cast(concentrations, "float64")[..., None], unbroadcast(trials)[..., None, None]
    i, total = pt.arange(trials.max()).astype("float64"), a.sum(-2, keepdims=True)
    rest = (1 - pt.eye(a.shape[-2], dtype="float64")) @ a

    def counted(x: Variable) -> Variable:
        return pt.switch(i < n, x, 0.0)

    none = counted(pt.log((rest + i) / (total + i))).sum(-1, keepdims=True)
    ratios = counted(pt.log((n - i) * (a + i) / ((i + 1) * (rest + (n - i - 1)))))
    chances = counted(pt.exp(none + pt.cumsum(ratios, -1)))

    def expected(terms: Variable) -> Variable:
        """E Σ over i below the category's count."""
        return (chances * pt.cumsum(terms, -1)).sum(-1)

    r, whole = i / (a + i), counted(i / (total + i))
    each, common = expected(1 / (a + i) ** 2), counted(1 / (total + i) ** 2).sum(-1)
    on_scale = expected(r**2).sum(-1, keepdims=True) - (whole**2).sum(-1)
    cross = (whole / (total + i)).sum(-1) - expected(r / (a + i))
    total = total[..., 0]
    # Σ 1/D = (1 − gap) / c.
    gap = (on_scale - (cross**2 / each).sum(-1, keepdims=True)) / (total**2 * common)
    change = slope.sum(-1, keepdims=True)
    shares = 1 / (each * (1 / each).sum(-1, keepdims=True))
    on_total = pt.sqrt(pt.maximum(gap, 0) / (1 / each).sum(-1, keepdims=True))
    factor = side_by_side([pt.sqrt(each) * (slope - shares * change), on_total * change])
    return pt.switch(n[..., 0] > 0, factor, 0.0)

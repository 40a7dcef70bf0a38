"""Truncated and censored Normals, which are common enough in regressions to merit a fixed rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from pymc_mdl.fisher.fallback import factor_from_score
from pymc_mdl.fisher.parts import parameters, unbroadcast
from pymc_mdl.fisher.registry import factor_rule
from pymc_mdl.fisher.rules import Rows, combine, values_and_slopes
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.tangents import Direction

_NODES = 32
_DECAY = 26.0
"""The log density is followed this far down from its highest value."""


@dataclass(frozen=True)
class _Inside:
    """The part of a standard Normal between two bounds."""

    mass: Variable
    mean_score: list[Variable]
    rows: Rows
    """Of the scores' covariance. Columns are for μ and σ, and in units of 1/σ."""


def _inside(mu: Variable, sigma: Variable, lower: Variable, upper: Variable) -> _Inside:
    # The textbook moments cancel in a tail or a narrow range. These are about the highest point.
    top = pt.minimum(pt.maximum(mu, lower), upper)
    peak = (top - mu) / sigma
    span = 2 * _DECAY / (abs(peak) + pt.sqrt(peak**2 + 2 * _DECAY))
    start = pt.maximum(lower - top, -span * sigma) / sigma
    length = pt.minimum(upper - top, span * sigma) / sigma - start
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    t = start[..., None] + length[..., None] * ((nodes + 1) / 2)
    term = weights / 2 * pt.exp(t * (-0.5 * t - peak[..., None]))
    sums = [term.sum(-1)] + [(term := term * t).sum(-1) for _ in range(4)]
    first, second, third, fourth = (total / sums[0] for total in sums[1:])
    variance, cross = second - first**2, third - first * second
    spread, rest = pt.sqrt(variance), pt.sqrt(fourth - second**2 - cross**2 / variance)
    return _Inside(
        mass=length * sums[0] * pt.exp(-0.5 * peak**2) / np.sqrt(2 * np.pi),
        mean_score=[peak + first, peak * (peak + 2 * first) + second - 1],
        rows=[[spread, 2 * peak * spread + cross / spread], [0, rest]],
    )


def _scaled(rows: Rows, factor: Variable) -> Rows:
    return [[x if isinstance(x, int) else x * factor for x in row] for row in rows]


@factor_rule.register(pm.TruncatedNormal.rv_type)
def _truncated(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    values, slopes = values_and_slopes(observed.rv, direction)
    if any(slope is not None for slope in slopes[2:]):
        return factor_from_score(observed, direction)
    return combine(_scaled(_inside(*values).rows, 1 / values[1]), slopes[:2])


@factor_rule.register(pm.Censored.rv_type)
def _censored(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    base, *bounds = parameters(observed.rv)
    kind = type(base.owner.op)
    fixed = all(slope is None for slope in direction(*bounds))
    if not fixed or kind not in (pm.Normal.rv_type, pm.LogNormal.rv_type):
        return factor_from_score(observed, direction)
    (mu, sigma), slopes = values_and_slopes(base, direction)
    lower, upper = (pt.cast(unbroadcast(bound), "float64") for bound in bounds)
    if kind is pm.LogNormal.rv_type:
        lower, upper = (pt.log(pt.maximum(bound, 0)) for bound in (lower, upper))
    inside = _inside(mu, sigma, lower, upper)
    rows = [*_scaled([inside.mean_score, *inside.rows], pt.sqrt(inside.mass))]
    for bound, side in ((lower, -1), (upper, 1)):
        z = pt.clip((bound - mu) / sigma, -37, 37)
        root = pt.exp(-0.5 * z**2) / pt.sqrt(np.pi * pt.erfc(side * z / np.sqrt(2)))
        root = pt.switch(abs(z) < 37, root, 0.0)
        rows.append([root, root * z])
    return combine(_scaled(rows, 1 / sigma), slopes)

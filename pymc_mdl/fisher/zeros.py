"""Closed forms for hurdle and zero-inflated models, from that of the distribution inside."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.mixture import MixtureRV
from pytensor.graph.basic import Constant, Variable

from pymc_mdl.fisher.counts import complement
from pymc_mdl.fisher.discrete import negative_binomial
from pymc_mdl.fisher.fallback import factor_from_score
from pymc_mdl.fisher.parts import parameters, unbroadcast, untruncated
from pymc_mdl.fisher.registry import factor_of, factor_rule
from pymc_mdl.fisher.rules import Rows, combine, leaves_certainty, side_by_side, values_and_slopes
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.model.private import HurdleRV
from pymc_mdl.tensor.ops import beneath
from pymc_mdl.tensor.tangents import Direction, chain, or_zero


@dataclass(frozen=True)
class _SplitAtZero:
    """A count distribution as the chance of zero and the distribution of the rest."""

    log_zero: Variable
    d_log_zero: Variable
    positive_factor: Variable | None


def _rows_and_zero(op: Any, values: list[Variable]) -> tuple[Rows, Variable, list[Variable]] | None:
    """The rows of R, ln P(0), and the score at zero as a combination of the rows."""
    if isinstance(op, pm.Poisson.rv_type):
        [mu] = values
        return [[1 / pt.sqrt(mu)]], -mu, [-pt.sqrt(mu)]
    if not isinstance(op, pm.Binomial.rv_type | pm.NegativeBinomial.rv_type):
        return None
    n, p = values
    q = complement(p)
    if isinstance(op, pm.Binomial.rv_type):
        return [[0, pt.sqrt(n / (p * q))]], n * _log(q, p), [-pt.sqrt(n * p / q)]
    rows = negative_binomial(n, p)
    log_p = _log(p, q)
    curvature = pt.switch(q < 1e-5, -(q**2) * (1 / 2 + q / 3), log_p + q)
    return rows, n * log_p, [-pt.sqrt(n * q), chain(curvature, 1 / rows[1][0])]


def _log(p: Variable, q: Variable) -> Variable:
    return pt.switch(p < 0.5, pt.log(p), pt.log1p(-q))


def _split_at_zero(rv: Variable, direction: Direction) -> _SplitAtZero | None:
    values, slopes = values_and_slopes(rv, direction)
    if (found := _rows_and_zero(rv.owner.op, values)) is None:
        return None
    rows, log_zero, score = found
    # Leaving zero out shrinks the information along its score, and nowhere else.
    length = sum(x**2 for x in score)
    kept = pt.sqrt(pt.maximum(1 - length / pt.expm1(-log_zero), 0))
    along = [
        sum(x * row[j] for x, row in zip(score, rows, strict=True)) for j in range(len(slopes))
    ]
    scale = 1 / pt.sqrt(-pt.expm1(log_zero))
    shrunk = [
        [scale * (entry - (1 - kept) * x * a / length) for entry, a in zip(row, along, strict=True)]
        for x, row in zip(score, rows, strict=True)
    ]
    d_log_zero = or_zero(combine([along], slopes), log_zero[..., None]).sum(-1)
    return _SplitAtZero(log_zero, d_log_zero, combine(shrunk, slopes))


def _weight(weights: Variable, position: int) -> Variable:
    return pt.switch(np.arange(2) == position, weights, 0.0).sum(-1)


def _two_parts(
    zero: Variable, positive: Variable, slope: Variable | None, inner: Variable | None
) -> Variable | None:
    """From the chances of zero and of more, the slope of either, and the factor of the rest."""
    variance = zero * positive
    # A chance that has rounded to 0 or 1 lies where its information has vanished.
    scale = pt.switch(variance <= 0, 0.0, 1 / pt.sqrt(variance))
    if slope is not None:
        slope = chain(slope, pt.switch(leaves_certainty(variance, slope), np.inf, scale))
    return side_by_side(
        [
            None if slope is None else slope[..., None],
            None if inner is None else chain(pt.sqrt(positive)[..., None], inner),
        ]
    )


@factor_rule.register(HurdleRV)
def _hurdle(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    weights, _, rest = parameters(observed.rv)
    if rest.dtype.startswith("float"):
        inner = factor_of(rest, observed, direction)
    elif (split := _split_at_zero(untruncated(rest), direction)) is not None:
        inner = split.positive_factor
    else:
        return factor_from_score(observed, direction)
    psi = _weight(weights, 1)
    return _two_parts(_weight(weights, 0), psi, direction(psi)[0], inner)


def _is_point_at_zero(rv: Variable) -> bool:
    if not isinstance(rv.owner.op, pm.DiracDelta.rv_type):
        return False
    place = beneath(unbroadcast(parameters(rv)[0]), pt.elemwise.DimShuffle)
    return isinstance(place, Constant) and not place.data.any()


@factor_rule.register(MixtureRV)
def _zero_inflated(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    weights, *components = parameters(observed.rv)
    inflated = len(components) == 2 and _is_point_at_zero(components[0])
    if not inflated or (split := _split_at_zero(components[1], direction)) is None:
        return factor_from_score(observed, direction)
    psi = _weight(weights, 1)
    [d_psi] = direction(psi)
    if d_psi is None and split.positive_factor is None:
        return None
    zero, positive = pt.exp(split.log_zero), -pt.expm1(split.log_zero)
    slope = or_zero(d_psi, psi) * positive - chain(psi * zero, split.d_log_zero)
    return _two_parts(
        _weight(weights, 0) + psi * zero, psi * positive, slope, split.positive_factor
    )

"""Closed forms for time series. Each whole series is one observation."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.timeseries import AutoRegressiveRV, RandomWalkRV
from pytensor.graph.basic import Variable

from pymc_mdl.fisher.registry import factor_of, factor_rule
from pymc_mdl.fisher.rules import side_by_side
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.tangents import Direction


@factor_rule.register(RandomWalkRV)
def _random_walk(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    start, innovation = observed.rv.owner.inputs[:2]
    steps = observed.value.shape[-op.ndim_supp].astype("float64") - 1
    parts = []
    for rv, count in ((start, 1.0), (innovation, steps)):
        if (factor := factor_of(rv, observed, direction)) is not None:
            # PyMC puts time first, and no parameter varies along it.
            has_time = factor.ndim > observed.rv.ndim - op.ndim_supp + 1
            parts.append(pt.sqrt(count) * (factor[0] if has_time else factor))
    return side_by_side(parts)


@factor_rule.register(AutoRegressiveRV)
def _autoregression(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    """Conditional on the observed history, like a regression on the lagged series."""
    rhos, sigma, start = observed.rv.owner.inputs[:3]
    series, order = observed.value, op.ar_order
    d_rhos, d_sigma = direction(rhos, sigma)
    parts = []
    if d_rhos is not None:
        lagged = [series[..., order - lag : -lag] for lag in range(1, order + 1)]
        design = pt.stack([pt.ones_like(lagged[0])] * op.constant_term + lagged, axis=-1)
        parts.append((design * d_rhos[..., None, :]).sum(-1) / sigma[..., None])
    if d_sigma is not None:
        steps = series.shape[-1].astype("float64") - order
        parts.append((pt.sqrt(2 * steps) * d_sigma / sigma)[..., None])
    if (factor := factor_of(start, observed, direction)) is not None:
        if start.owner.op.ndim_supp:
            parts.append(factor)
        else:
            each = factor * np.ones((order, 1))
            parts += [each[..., lag, :] for lag in range(order)]
    return side_by_side(parts)

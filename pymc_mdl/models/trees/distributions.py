"""Two scalar priors for ordered parameters, whose bounds may be other parameters."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import BoundedContinuous, bounded_cont_transform
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor import config
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.utils import normalize_size_param

from pymc_mdl.model.private import transform_rule


def _filled(size: Any, value: TensorVariable) -> TensorVariable:
    return value if rv_size_is_none(size) else pt.full(size, value)


class _ScalarRV(SymbolicRandomVariable):
    """A subclass gives `draw(*params, size, rng)`, which returns the next rng and the draws."""

    @classmethod
    def rv_op(cls, *params: Any, size: Any = None, rng: Any = None) -> Any:
        # Distinct inputs, even where two parameters are the same variable or number.
        outer = [normalize_rng_param(rng), normalize_size_param(size)]
        values = [pt.as_tensor(param, dtype=config.floatX) for param in params]
        inner = [value.type() for value in values]
        outputs = cls.draw(*pt.broadcast_arrays(*inner), rng=outer[0], size=outer[1])
        return cls(inputs=[*outer, *inner], outputs=list(outputs))(*outer, *values)


class OrderStatisticRV(_ScalarRV):
    name = "order_statistic"
    extended_signature = "[rng],[size],(),(),(),()->[rng],()"
    _print_name = ("OrderStatistic", "\\operatorname{OrderStatistic}")

    @staticmethod
    def draw(lower: Any, upper: Any, below: Any, above: Any, **state: Any) -> Any:
        next_rng, unit = pt.random.beta(below + 1, above + 1, return_next_rng=True, **state)
        return next_rng, lower + (upper - lower) * unit


class UniformAboveRV(_ScalarRV):
    name = "uniform_above"
    extended_signature = "[rng],[size],(),(),()->[rng],()"
    _print_name = ("UniformAbove", "\\operatorname{UniformAbove}")

    @staticmethod
    def draw(floor: Any, upper: Any, lower: Any, **state: Any) -> Any:
        return pt.random.uniform(lower, upper, return_next_rng=True, **state)


class OrderStatistic(BoundedContinuous):
    """A uniform value on (lower, upper), given that `below` others are smaller, `above` larger.

    It is Beta(below + 1, above + 1), stretched to the range.
    """

    rv_type = OrderStatisticRV
    rv_op = OrderStatisticRV.rv_op

    @classmethod
    def dist(cls, lower: Any, upper: Any, below: Any, above: Any, **kwargs: Any) -> TensorVariable:
        return super().dist([lower, upper, below, above], **kwargs)

    def support_point(
        rv: Any, size: Any, lower: Any, upper: Any, below: Any, above: Any
    ) -> TensorVariable:
        return _filled(size, lower + (upper - lower) * (below + 1) / (below + above + 2))

    def logp(value: Any, lower: Any, upper: Any, below: Any, above: Any) -> TensorVariable:
        unit = (value - lower) / (upper - lower)
        density = pm.logp(pm.Beta.dist(below + 1, above + 1), unit) - pt.log(upper - lower)
        return check_parameters(density, lower <= upper, msg="lower <= upper")


class UniformAbove(BoundedContinuous):
    """Uniform(lower, upper), kept above `floor` by its transform.

    As with PyMC's `ordered` transform, the density is not renormalised, which keeps the joint
    prior flat, and forward draws ignore the floor.
    """

    rv_type = UniformAboveRV
    rv_op = UniformAboveRV.rv_op

    @classmethod
    def dist(cls, floor: Any, upper: Any, lower: Any, **kwargs: Any) -> TensorVariable:
        return super().dist([floor, upper, lower], **kwargs)

    def support_point(rv: Any, size: Any, floor: Any, upper: Any, lower: Any) -> TensorVariable:
        return _filled(size, floor + (upper - floor) / 3)

    def logp(value: Any, floor: Any, upper: Any, lower: Any) -> TensorVariable:
        return pt.switch((value >= lower) & (value <= upper), -pt.log(upper - lower), -np.inf)


@transform_rule.register(OrderStatisticRV)
@transform_rule.register(UniformAboveRV)
def _between_bounds(op: Any, rv: TensorVariable) -> Any:
    # The op's inputs are the rng, the size and then the two bounds.
    return bounded_cont_transform(op, rv, bound_args_indices=(2, 3))

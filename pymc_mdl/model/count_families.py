"""Recognises the distributions of trials that fall into categories."""

from functools import reduce

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.distribution import DiracDeltaRV
from pymc.distributions.mixture import MixtureRV
from pytensor.graph.basic import Variable
from pytensor.tensor.random.basic import HyperGeometricRV

FAMILIES = {
    pm.Bernoulli.rv_type: "bernoulli",
    pm.Binomial.rv_type: "binomial",
    pm.Categorical.rv_type: "categorical",
    pm.Multinomial.rv_type: "multinomial",
}
"""Those whose trials are independent."""
SINGLE_TRIAL = pm.Bernoulli.rv_type | pm.Categorical.rv_type
SUCCESS_COUNTS = pm.Binomial.rv_type | pm.BetaBinomial.rv_type
CATEGORY_COUNTS = pm.Multinomial.rv_type | pm.DirichletMultinomial.rv_type


def trials_of(rv: Variable) -> Variable | None:
    """The number of trials behind each entry, if the distribution has one."""
    op, inputs = rv.owner.op, rv.owner.inputs
    if isinstance(op, CensoredRV):
        return trials_of(inputs[0])
    if isinstance(op, MixtureRV):
        parts = [trials_of(x) for x in inputs[2:] if not isinstance(x.owner.op, DiracDeltaRV)]
        known = [part for part in parts if part is not None]
        if not known or len(known) < len(parts):
            return None
        if len(inputs) > 3:
            return reduce(pt.maximum, known)
        return pt.atleast_Nd(known[0], n=op.ndim_supp + 1).max(-op.ndim_supp - 1)
    # A truncated variable starts with the inputs of its base.
    base = getattr(op, "base_rv_op", op)
    if isinstance(base, HyperGeometricRV):
        return inputs[4]
    if isinstance(base, CATEGORY_COUNTS):
        return inputs[2][..., None]
    return inputs[2] if isinstance(base, SUCCESS_COUNTS) else None

"""Refuses a count in a cell that has no trials, which the likelihood would leave out."""

from functools import reduce

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.distribution import DiracDeltaRV
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.multivariate import DirichletMultinomialRV
from pytensor.graph.basic import Variable
from pytensor.tensor.random.basic import HyperGeometricRV

from pymc_mdl.core.errors import DataError
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.observations import ObservedEntries
from pymc_mdl.tensor.batched import Program

_SUCCESSES = type(pm.Binomial.rv_op), type(pm.BetaBinomial.rv_op)
_CATEGORIES = type(pm.Multinomial.rv_op), DirichletMultinomialRV


def _trials(rv: Variable) -> Variable | None:
    """The number of trials behind each entry, if the distribution has one."""
    op, inputs = rv.owner.op, rv.owner.inputs
    if isinstance(op, CensoredRV):
        return _trials(inputs[0])
    if isinstance(op, MixtureRV):
        parts = [_trials(x) for x in inputs[2:] if not isinstance(x.owner.op, DiracDeltaRV)]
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
    if isinstance(base, _CATEGORIES):
        return inputs[2][..., None]
    return inputs[2] if isinstance(base, _SUCCESSES) else None


def check_no_count_without_trials(description: ModelDescription) -> None:
    def symbolic() -> tuple[list, Program]:
        graphs = {o: _trials(o.rv) for o in description.observed}
        known = {
            o: n for o, n in graphs.items() if n is not None and not description.depended_on([n])
        }
        return list(known), Program(list(known.values()))

    observed, program = description.once("known trials", symbolic)
    results = program.bind([], description.values)() if observed else ()
    for variable, trials in zip(observed, results, strict=True):
        if trials.all():
            continue
        entries = ObservedEntries(description, variable)
        empty = np.broadcast_to(trials[..., 0, 0] == 0, entries.values.shape)
        for at in np.argwhere(empty & entries.seen & (entries.values != 0)):
            place = f" at {at.tolist()}" if at.size else ""
            raise DataError(
                f"{variable.name!r} has a count of {entries.values[*at]}{place}, out of no trials: "
                "n is 0 there. Correct n, or make the count 0 if the cell was not run."
            )

"""The terms of ln p(y, u, z | θ) as graphs, with the latent values in two flat vectors.

u holds the continuous ones with their bounds transformed away, and z the discrete ones.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.logprob.transforms import CircularTransform
from pytensor.graph.basic import Variable

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import NoPointFitError
from pymc_mdl.likelihood.terms import DensityTerm, ModelGraphs
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.on_points import is_costly
from pymc_mdl.model.prior_kinds import has_atoms, has_unknown_mass, may_be_narrowed
from pymc_mdl.tensor.batched import Program
from pymc_mdl.tensor.batched.scrambled import scrambled_program
from pymc_mdl.tensor.rewriting import lowered
from pymc_mdl.tensor.tangents import substitute


def not_integrated(description: ModelDescription, reason: str) -> NoPointFitError:
    names = ", ".join(repr(variable.name) for variable in description.integrated)
    return NoPointFitError(
        f"The model is hierarchical, and {names} cannot be integrated out: {reason} "
        + instead("evidence", "LOO")
    )


class JointGraphs:
    """Built once for a marginal model, whatever its data."""

    def __init__(self, description: ModelDescription) -> None:
        self.model = ModelGraphs.of(description)
        self.theta, self.step = self.model.theta, self.model.step
        self.u, self.z = pt.dvector("u"), pt.lvector("z")
        self.size, self.states = 0, np.zeros(0, int)
        """How long u is, and how many values each entry of z takes."""
        values = dict(self.model.coordinates.values)
        at_start, forwards, priors = dict(values), [pt.zeros(0)], []
        for variable in description.integrated:
            if variable.discrete:
                values[variable.value] = self._indicator(description, variable)
                at_start[variable.value] = pt.zeros(variable.shape, variable.value.dtype)
            else:
                value, jacobian, forward = self._continuous(description, variable)
                [values[variable.value]] = substitute([value], values)
                priors += jacobian
                # The random variable is in that graph for its shape alone.
                shaped = {variable.rv: pt.zeros(variable.shape, variable.rv.dtype)}
                centre = lowered(substitute([support_point(variable.rv)], shaped))
                [point] = substitute(centre, at_start)
                at_start[variable.value] = pt.broadcast_to(point, variable.shape)
                forwards.append(forward.ravel())
            priors.append(variable.logp)
        self.forward = pt.concatenate(forwards)
        """u from the variables' values."""
        [self.start] = substitute([self.forward], at_start)
        """A central u at θ."""
        graphs = substitute([*(o.rv for o in description.observed), *priors], values)
        self.observed = [
            replace(o, rv=rv) for o, rv in zip(description.observed, graphs, strict=False)
        ]
        terms = [DensityTerm(self.model, o.name, o, None) for o in self.observed]
        terms += [DensityTerm(self.model, "", None, x) for x in graphs[len(self.observed) :]]
        self.terms = terms
        """The observed variables' first, and then the populations'."""
        self.valid = pt.all([term.valid.all() for term in terms[len(self.observed) :]])
        self.inputs = [self.theta, self.u, self.z, *(o.value for o in self.observed)]

    @classmethod
    def of(cls, description: ModelDescription) -> "JointGraphs":
        return description.once("joint graphs", lambda: cls(description))

    def _indicator(self, description: ModelDescription, variable: FreeVariable) -> Variable:
        node, count = variable.rv.owner, 2
        if isinstance(node.op, pm.Categorical.rv_type):
            count = description.evaluate([node.op.dist_params(node)[0]])[0].shape[-1]
        elif not isinstance(node.op, pm.Bernoulli.rv_type):
            reason = f"{variable.name!r} is discrete, but neither Bernoulli nor Categorical."
            raise not_integrated(description, reason)
        own = self.z[len(self.states) : len(self.states) + variable.size]
        self.states = np.r_[self.states, np.full(variable.size, count)]
        return pt.cast(own.reshape(variable.shape), variable.value.dtype)

    def _continuous(
        self, description: ModelDescription, variable: FreeVariable
    ) -> tuple[Variable, list[Variable], Variable]:
        """Its value from u, any log Jacobian, and its part of u from its value."""
        transform, parents = variable.default_transform, variable.rv.owner.inputs
        if isinstance(transform, CircularTransform):
            raise not_integrated(description, f"{variable.name!r} is an angle.")
        forward = transform.forward(variable.value, *parents) if transform else variable.value
        [example] = description.evaluate([forward])
        own = self.u[self.size : self.size + example.size].reshape(example.shape)
        self.size += example.size
        if not transform:
            return pt.cast(own, variable.value.dtype), [], forward
        value = pt.cast(transform.backward(own, *parents), variable.value.dtype)
        return value, [transform.log_jac_det(own, *parents)], forward

    @cached_property
    def logp(self) -> Program:
        return Program([term.logp for term in self.terms])

    @cached_property
    def score(self) -> Program:
        return Program([term.score for term in self.terms])

    @cached_property
    def hashed(self) -> Program:
        """z keeps its true values, since it may serve as an index."""
        return scrambled_program([term.checked_logp for term in self.terms], [self.theta, self.u])


def check_integrable(description: ModelDescription, bounded: Collection[str] = ()) -> None:
    """Refuse what would keep p(y, u | θ) from being a density of y and u."""
    for potential in description.potentials:
        tied = set(description.depended_on([potential.value])) & set(description.integrated)
        if tied or potential.role == "likelihood":
            reason = f"the Potential {potential.name!r} is no distribution. Write it as one."
            raise not_integrated(description, reason)
    if is_costly(description, [observed.logp for observed in description.observed]):
        raise not_integrated(description, "each node would call a solver or a black box.")
    for variable in description.in_likelihood:
        if variable.imputed or variable.discrete:
            kind = "stands for missing data" if variable.imputed else "is discrete"
            raise not_integrated(description, f"{variable.name!r} {kind}.")
    for variable in description.integrated:
        if variable.name in bounded:
            reason = f"bounds= names {variable.name!r}. Bound the population's parameters instead."
            raise not_integrated(description, reason)
        if may_be_narrowed(variable) or has_unknown_mass(variable) or has_atoms(variable):
            reason = f"the prior of {variable.name!r} may not be a density with a mass of one."
            raise not_integrated(description, reason)

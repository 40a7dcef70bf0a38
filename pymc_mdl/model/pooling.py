"""Finds random effects: variables whose prior has a free parameter."""

from pytensor.graph.basic import Variable
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle

from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.draws import with_ancestors
from pymc_mdl.model.on_points import is_costly
from pymc_mdl.model.slopes import Slopes, parameters_of
from pymc_mdl.model.support import limit_graphs
from pymc_mdl.tensor.ops import beneath
from pymc_mdl.tensor.tangents import NoDerivativeError
from pymc_mdl.tensor.tangents.direction import is_differentiable


def pooled_by_prior(description: ModelDescription) -> dict[FreeVariable, list[FreeVariable]]:
    """Each variable that sets the prior of several effects, with them."""
    used = [variable for variable in description.in_likelihood if not variable.imputed]
    children: dict[FreeVariable, list[FreeVariable]] = {}
    for variable in with_ancestors(description, used):
        limits = [x for _, x in limit_graphs(variable) if isinstance(x, Variable)]
        inputs = variable.rv.owner.inputs
        # An Op holds its limits broadcast, so they are told apart by what they are made from.
        cores = {beneath(x, DimShuffle | Alloc) for x in limits}
        shaping = [x for x in inputs if beneath(x, DimShuffle | Alloc) not in cores]
        for parent in description.depended_on(shaping):
            if parent not in used or (variable.size > 1 and _is_own(description, parent, shaping)):
                children.setdefault(parent, []).append(variable)
    for potential in description.potentials_with("prior"):
        tied = description.depended_on([potential.value])
        for parent in (variable for variable in tied if variable not in used):
            children.setdefault(parent, []).extend(
                variable for variable in tied if variable in used
            )
    return {
        parent: effects
        for parent, effects in children.items()
        if sum(effect.size for effect in set(effects)) > 1
    }


def _is_own(description: ModelDescription, parent: FreeVariable, shaping: list[Variable]) -> bool:
    """Whether an entry shapes a prior without being the noise, as a conjugate variance is."""
    if description.potentials_with("likelihood"):
        return False
    noise = [x for o in description.observed if not o.discrete for x in parameters_of(o.rv)[1:]]
    if parent.discrete or parent.size == 1 or is_costly(description, noise):
        return parent not in description.depended_on(noise)
    try:
        graphs = [x for x in shaping if is_differentiable(x)], noise
        shapes, is_noise = (Slopes(description, own).acts(parent, ()) for own in graphs)
    except NoDerivativeError:
        return False
    return bool((shapes & ~is_noise).any())

"""Finds random effects: variables whose prior is set by one outside the likelihood."""

from pytensor.graph.basic import Variable
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle

from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.support import limit_graphs
from pymc_mdl.tensor.ops import beneath


def pooled_by_prior(description: ModelDescription) -> tuple[str, str] | None:
    """A variable outside the likelihood and the effects whose prior it sets, if there are such."""
    used = [variable for variable in description.in_likelihood if not variable.imputed]
    children: dict[FreeVariable, list[FreeVariable]] = {}
    for variable in used:
        limits = [x for _, x in limit_graphs(variable) if isinstance(x, Variable)]
        inputs = variable.rv.owner.inputs
        # An Op holds its limits broadcast, so they are told apart by what they are made from.
        cores = {beneath(x, DimShuffle | Alloc) for x in limits}
        shaping = [x for x in inputs if beneath(x, DimShuffle | Alloc) not in cores]
        for parent in description.depended_on(shaping):
            if parent not in used:
                children.setdefault(parent, []).append(variable)
    for potential in description.potentials_with("prior"):
        tied = description.depended_on([potential.value])
        for parent in (variable for variable in tied if variable not in used):
            children.setdefault(parent, []).extend(
                variable for variable in tied if variable in used
            )
    for parent, effects in children.items():
        if sum(effect.size for effect in set(effects)) > 1:
            return parent.name, effects[0].name
    return None

"""Whether other data sets can stand in for a model's own."""

from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.core.errors import HiddenDataError
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.fisher.counts import cells_of
from pymc_mdl.fisher.parts import tensor_parameters
from pymc_mdl.graph.dependence import hidden_observations
from pymc_mdl.graph.description import ModelDescription


def check_swappable(structure: Structure, purpose: str) -> None:
    """Simulated data need trials whose distributions do not depend on earlier responses."""
    if found := hidden_observations(structure.description, predictors(structure.description)):
        raise HiddenDataError(
            f"{purpose} needs other data sets of the same design, but {found[0]!r} {found[1]}, so "
            "the design depends on the responses. Use FIA, the evidence or LOO."
        )


def predictors(description: ModelDescription) -> list[Variable]:
    """The graphs that set the observations' distributions. A number of trials is design."""
    graphs = []
    for observed in description.observed:
        cells = cells_of(observed)
        graphs += [cells.p] if cells else tensor_parameters(observed.rv)
        if cells:
            reached = set(ancestors([cells.trials]))
            graphs += [other.value for other in description.observed if other.value in reached]
    return graphs

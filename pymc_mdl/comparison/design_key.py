"""Tells which data sets of one model have one complexity."""

from collections.abc import Hashable

from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.fisher.counts import cells_of
from pymc_mdl.likelihood.history import predictor_graphs
from pymc_mdl.likelihood.terms import ModelGraphs
from pymc_mdl.model.description import ModelDescription, any_values
from pymc_mdl.model.trial_inputs import value_roots
from pymc_mdl.tensor.batched import Program


def design_key(description: ModelDescription) -> Hashable:
    def symbolic() -> tuple[list, Program]:
        graphs = [*predictor_graphs(description), *(p.value for p in description.potentials)]
        graphs += [variable.rv for variable in description.free]
        graphs += _behind_information(description)
        inputs = [x for x in ancestors(graphs) if x in description.values]
        trials = [cells.trials for cells in map(cells_of, description.observed) if cells]
        return inputs, Program(trials)

    inputs, trials = description.once("design", symbolic)
    arrays = [description.values[x] for x in inputs]
    arrays += trials.bind([], {**description.values, **any_values(description.free)})()
    shapes = [description.values[observed.value].shape for observed in description.observed]
    masks = [(name, mask.tobytes()) for name, mask in description.present.items()]
    return *((a.shape, a.astype(float).tobytes()) for a in arrays), *shapes, *masks


def _behind_information(description: ModelDescription) -> list[Variable]:
    """The inputs that it depends on. An autoregression's are its own observations."""
    try:
        factors = [term.information for term in ModelGraphs.of(description).densities]
    except Exception:  # The model then has no complexity, and its table says why.
        return []
    return list(value_roots([x for x in factors if isinstance(x, Variable)]))

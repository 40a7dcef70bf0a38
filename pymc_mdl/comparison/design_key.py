"""Tells which data sets of one model have one complexity."""

from collections.abc import Hashable

from pytensor.graph.traversal import ancestors

from pymc_mdl.fisher.counts import cells_of
from pymc_mdl.likelihood.history import behind_information, predictor_graphs
from pymc_mdl.likelihood.task import Experiment
from pymc_mdl.model.description import ModelDescription, any_values
from pymc_mdl.tensor.batched import Program


def design_key(description: ModelDescription, task: Experiment | None = None) -> Hashable:
    def symbolic() -> tuple[list, Program]:
        graphs = [*predictor_graphs(description), *(p.value for p in description.potentials)]
        graphs += [variable.rv for variable in description.free]
        graphs += behind_information(description)
        inputs = [x for x in ancestors(graphs) if x in description.values]
        trials = [cells.trials for cells in map(cells_of, description.observed) if cells]
        return inputs, Program(trials)

    inputs, trials = description.once("design", symbolic)
    # What follows from the responses is no part of the design, but for its shape.
    followers = set(task.followers(description).values() if task else ())
    arrays = [description.values[x] * (x not in followers) + 0 for x in inputs]
    arrays += trials.bind([], {**description.values, **any_values(description.free)})()
    shapes = [description.values[observed.value].shape for observed in description.observed]
    masks = [(name, mask.tobytes()) for name, mask in description.present.items()]
    return *((a.shape, a.astype(float).tobytes()) for a in arrays), *shapes, *masks

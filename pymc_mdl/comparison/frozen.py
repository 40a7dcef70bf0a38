"""Finds one participant's data in a finished model that `compare_each` is to give other data."""

from collections.abc import Iterator, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors, walk

from pymc_mdl.core.errors import ArgumentError, HiddenDataError
from pymc_mdl.criteria.contest import Entrant
from pymc_mdl.fisher.counts import cells_of
from pymc_mdl.fisher.parts import tensor_parameters
from pymc_mdl.likelihood.history import find_history, predictor_graphs, predictors
from pymc_mdl.likelihood.task import OVERRIDE
from pymc_mdl.model.bounds import checked_bounds
from pymc_mdl.model.description import ModelDescription, ObservedVariable
from pymc_mdl.model.new_data import swapped_inputs
from pymc_mdl.model.observations import ObservedEntries, observations_of
from pymc_mdl.model.support import limit_graphs
from pymc_mdl.model.trial_inputs import (
    generic_values,
    is_about,
    label_of,
    loop_constants,
    value_roots,
    varying_arrays,
)
from pymc_mdl.numerics.digits import source_of
from pymc_mdl.tensor.batched import Program
from pymc_mdl.tensor.batched.rules import is_numeric
from pymc_mdl.tensor.dependence import moved_by, value_inputs

BY_FUNCTION = "Pass a function that builds each participant's model"


def held_fixed(entrant: Entrant, names: set[str]) -> list[str]:
    """What stays as in the model itself, when data sets replace the inputs `names`."""
    description = entrant.description
    swapped = swapped_inputs(description, names)
    fixed = [name for name, variable in description.data.items() if variable not in swapped]
    for observed in description.observed:
        cells = cells_of(observed)
        if (
            cells
            and cells.family == "binomial"
            and set(description.data.values()).isdisjoint(ancestors([cells.trials]))
        ):
            fixed.append(f"n of {observed.name}")
    constants = _plain_constants(description, _likelihood_graphs(description))
    return list(dict.fromkeys([*fixed, *(label_of(*pair) for pair in constants.items())]))


def check_replaceable(entrant: Entrant, names: set[str]) -> None:
    """Refuse a model that would keep its own participant's responses or trials."""
    description = entrant.description
    swapped = swapped_inputs(description, names)
    for observed in description.observed:
        if observed.value not in swapped:
            remedy = "Add them to every data set."
            if observed.name.endswith("_observed"):
                remedy = (
                    "Build the model on data without missing values; the data sets may have them."
                )
            raise ArgumentError(
                f"The data sets hold no observations for {observed.name!r} of model "
                f"{entrant.name!r}. {remedy}"
            )
    task = entrant.task
    followers = task.followers(description) if task else {}
    for name in (name for name, x in followers.items() if x not in swapped):
        raise ArgumentError(
            f"The task says that {name!r} follows from the responses, but the data sets do not "
            "hold it. Add each participant's own."
        )
    if found := _by_trial(description):
        raise HiddenDataError(
            f"In model {entrant.name!r}, {found} varies by trial, and may be one participant's "
            f"own. {BY_FUNCTION}; or make it a pm.Data, and pass it in each data set unless all "
            "share it."
        )
    history = find_history(description, bool(task and task.is_fixed), swapped)
    if history is not None and history.refused:
        raise HiddenDataError(
            f"In model {entrant.name!r}, {history.cause}, and that input would stay the same for "
            f"every participant. {BY_FUNCTION}; or make it a pm.Data, and pass it in each data "
            f"set. {OVERRIDE}"
        )


def _likelihood_graphs(description: ModelDescription) -> list[Variable]:
    potentials = description.potentials_with("likelihood")
    return predictor_graphs(description) + [potential.value for potential in potentials]


def _plain_constants(
    description: ModelDescription, graphs: Sequence[Variable]
) -> dict[Variable, np.ndarray]:
    """The arrays that no data set can replace."""
    named = {*description.data.values(), *(o.value for o in description.observed)}
    roots = [x for x in value_roots(graphs) if x not in named]
    return varying_arrays(description, roots + loop_constants(graphs))


def _has_single_trials(entries: ObservedEntries) -> bool:
    return entries.trials is None or entries.trials.max(initial=0) <= 1


def _trial_counts(entries: ObservedEntries) -> set[int]:
    """The lengths that an axis of trials can have. A lone vector is a series."""
    shape = entries.point_shape if np.prod(entries.point_shape) > 1 else entries.values.shape
    return {int(n) for n in (*shape, np.prod(shape)) if n > 1}


def _by_trial(description: ModelDescription) -> str | None:
    """A plain constant that makes single trials differ, or a likelihood's data in a Potential."""
    for potential in description.potentials_with("likelihood"):
        for pair in _plain_constants(description, [potential.value]).items():
            return f"{label_of(*pair)} in the Potential {potential.name!r}"
    for entries in filter(_has_single_trials, observations_of(description)):
        graphs = predictors(description)[entries.variable.name]
        if not (constants := _plain_constants(description, graphs)):
            continue
        # A constant may reach the trials' length only once it is joined, cut or used as an index.
        given = moved_by(graphs, description.data.values())
        made = moved_by(graphs, constants) - given
        nodes = [x for x in walk(graphs, value_inputs) if x in made and is_numeric(x)]
        points = generic_values(description)
        results = Program(nodes).bind([*points], description.values)(*points.values())
        arrays = {x: array[..., None, None] for x, array in constants.items()}
        for node, array in (arrays | dict(zip(nodes, results, strict=True))).items():
            for axis, length in enumerate(array.shape[:-2]):
                rows = np.nan_to_num(np.moveaxis(array, axis, 0))
                if (
                    any(is_about(length, n) for n in _trial_counts(entries))
                    and (rows != rows[0]).any()
                ):
                    root = next(x for x in value_roots([node]) if x in constants)
                    return label_of(root, constants[root])
    return None


def along_rows(entrant: Entrant, observed: ObservedVariable, swapped: set[Variable]) -> str | None:
    """An input that stays fixed, though it has an entry for each of the observations."""
    description = entrant.description
    graphs = [observed.rv, *predictors(description)[observed.name]]
    roots = [x for x in value_roots(graphs) if x not in swapped]
    for root, array in varying_arrays(description, roots).items():
        if description.values[observed.value].size in array.shape:
            return label_of(root, array)
    return None


def check_scalars(entrant: Entrant, others: Sequence[ModelDescription], with_priors: bool) -> None:
    """Refuse a number that was taken from the model's own data. `others` has everyone's."""
    numbers = list(_scalars(entrant, with_priors))
    for entries in observations_of(entrant.description):
        own, name = entries.values[entries.seen].astype(float), entries.variable.name
        if entries.trials is not None or entries.is_single_trial or own.size < 2:
            continue
        everyone = [d.values[entries.variable.value] for d in others]
        for place, is_limit, number in numbers:
            if source := source_of(number, own, everyone, is_limit):
                raise HiddenDataError(
                    f"In model {entrant.name!r}, the number {number:g} in {place} comes from the "
                    f"{source} of {name!r}, and would stay the same for every participant. "
                    f"{BY_FUNCTION}; or observe a pm.Data and compute it from that, as in "
                    "pm.Uniform('t0', 0, data.min())."
                )


def _scalars(entrant: Entrant, with_priors: bool) -> Iterator[tuple[str, bool, float]]:
    """Where each plain number of the model stands, whether it is a limit, and its value."""
    description = entrant.description
    places = [("the likelihood", False, _likelihood_graphs(description))]
    places += [(repr(p.name), p.role != "likelihood", [p.value]) for p in description.potentials]
    for variable in (v for v in description.free if not v.imputed):
        limits = [pt.as_tensor(x) for _, x in limit_graphs(variable)]
        places.append((f"a limit of {variable.name!r}", True, limits))
        if with_priors:
            places.append(
                (f"the prior of {variable.name!r}", False, tensor_parameters(variable.rv))
            )
    for name, ends in checked_bounds(description, entrant.bounds).items():
        places.append((f"the bounds of {name!r}", True, [pt.constant(ends)]))
    for place, is_limit, graphs in places:
        for root in value_roots(graphs):
            values = np.unique(root.data) if isinstance(root, Constant) else np.empty(0)
            # Among the many numbers of an array, one can be a statistic by chance.
            if is_limit or values.size == 1:
                yield from ((place, is_limit, float(x)) for x in values[np.isfinite(values)][:16])

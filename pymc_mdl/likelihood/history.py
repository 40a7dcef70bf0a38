"""Whether a design depends on the responses, so that other data cannot stand in for a model's."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import HiddenDataError
from pymc_mdl.fisher.counts import cells_of
from pymc_mdl.fisher.parts import has_custom_part, tensor_parameters
from pymc_mdl.likelihood.task import OVERRIDE, Experiment
from pymc_mdl.likelihood.terms import ModelGraphs
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.observations import ObservedEntries, observations_of
from pymc_mdl.model.trial_inputs import (
    Feed,
    Feeds,
    Predictors,
    columns_of,
    label_of,
    loop_constants,
    value_roots,
    varying_arrays,
)
from pymc_mdl.numerics.delta_rule import shrinks_on_repeats
from pymc_mdl.numerics.echoes import CHANCE, MOST_LEVELS, codes_of, matching_shifts
from pymc_mdl.numerics.feedback import FEWEST_TRIALS, explained_shares
from pymc_mdl.tensor.tangents import substitute

REFUSED_SHARE = 0.5
NOTED_CHANCE = 0.01


@dataclass(frozen=True)
class History:
    """A sign that an input follows from the responses."""

    cause: str
    refused: bool = True
    in_graph: bool = False
    """Whether the graph shows it, so that the user cannot overrule it."""


def check_history(
    description: ModelDescription, purpose: str, task: Experiment | None
) -> tuple[str, ...]:
    """Refuse an input that follows from the responses unknown to the task. A weaker sign of one
    gives a note."""
    known = task.followers(description).values() if task and task.function else ()
    found = find_history(description, bool(task and task.is_fixed), [*known])
    if found is None:
        return ()
    is_open = not (found.in_graph or (task and task.names))
    remedy = (
        f"Make each such input a pm.Data, and return it from task=. {OVERRIDE * is_open}".strip()
    )
    if not found.refused:
        return (f"{purpose} takes the design as fixed, although {found.cause}. {remedy}",)
    raise HiddenDataError(
        f"{purpose} needs other data sets of the same design, but {found.cause}, so the design "
        f"depends on the responses. {remedy} "
        + instead(*["FIA"] * (task is None), "fractional", "evidence", "LOO")
    )


def behind_information(description: ModelDescription) -> list[Variable]:
    """The inputs that it depends on. An autoregression's are its own observations."""
    try:
        factors = [term.information for term in ModelGraphs.of(description).densities]
    except Exception:  # The model then has no complexity, and its table says why.
        return []
    return value_roots([x for x in factors if isinstance(x, Variable)])


def predictors(description: ModelDescription) -> Predictors:
    """The graphs that set each observed variable's distribution. A number of trials is design."""

    def read() -> Predictors:
        graphs = {}
        for observed in description.observed:
            if cells := cells_of(observed):
                reached = set(ancestors([cells.trials]))
                own = [cells.p, *(o.value for o in description.observed if o.value in reached)]
            else:
                own = tensor_parameters(observed.rv)
            if has_custom_part(observed.rv):
                # A user's logp can hold inputs of its own.
                flat = observed.value.ones_like()
                own += substitute([observed.logp], {observed.value: flat})
            graphs[observed.name] = own
        return graphs

    return description.once("predictors", read)


def predictor_graphs(description: ModelDescription) -> list[Variable]:
    return [graph for own in predictors(description).values() for graph in own]


def find_history(
    description: ModelDescription, is_fixed: bool, ignored: Collection[Variable] = ()
) -> History | None:
    """The strongest sign, among the inputs that are not `ignored`."""
    graphs = predictor_graphs(description)
    roots = [x for x in value_roots(graphs) if x not in ignored]
    for observed in description.observed:
        sources = [x for x in value_roots([observed.source]) if x in description.values]
        # A wider table of data holds predictors beside the responses.
        is_holder = len(sources) == 1 and sources[0].ndim == observed.value.ndim
        if observed.value in roots or (is_holder and sources[0] in roots):
            return History(f"{observed.name!r} is itself a predictor", in_graph=True)
    if is_fixed or description.is_design:
        return None
    search = _Search(description, roots, loop_constants(graphs))
    weaker = None
    for entries in observations_of(description) if search.arrays else ():
        for axis in range(len(entries.point_shape)):
            for found in search.signs(entries, axis):
                if found.refused:
                    return found
                weaker = weaker or found
    return weaker


@dataclass(frozen=True)
class _Column:
    label: str
    values: np.ndarray
    feed: Feed
    shifts: dict[int, float]
    """Where it matches the responses: see `matching_shifts`."""

    def at_fed_trials(self, trials: int) -> np.ndarray:
        return self.values.take(np.arange(trials) - self.feed.delay, 1, mode="clip")


class _Search:
    def __init__(
        self, description: ModelDescription, roots: list[Variable], looped: list[Variable]
    ) -> None:
        self.description, self.looped = description, looped
        self.arrays = varying_arrays(description, roots + looped)
        self.feeds: dict[Variable, Feeds] = {}

    def feed(self, root: Variable, column: np.ndarray, entries: ObservedEntries, axis: int) -> Any:
        if root in self.looped:
            return Feed(1, True, frozenset())
        if root not in self.feeds:
            graphs = predictors(self.description)
            self.feeds[root] = Feeds(self.description, graphs, root, self.arrays[root])
        return self.feeds[root].of(column, entries.point_shape, axis)

    def columns(self, entries: ObservedEntries, axis: int, y: np.ndarray) -> Iterator[_Column]:
        series, trials, width = y.shape
        for root, array in self.arrays.items():
            for column in columns_of(array.shape, series, trials):
                values = np.nan_to_num(array.ravel()[column].astype(float))
                if (values == values[:, :1]).all():
                    continue
                shifts: dict[int, float] = {}
                for part in range(width):
                    shifts |= matching_shifts(values, y[..., part])
                matters = shifts or series * trials > FEWEST_TRIALS
                if matters and (feed := self.feed(root, column, entries, axis)):
                    yield _Column(label_of(root, array), values, feed, shifts)

    def signs(self, entries: ObservedEntries, axis: int) -> Iterator[History]:
        name, shape = entries.variable.name, entries.point_shape
        y = np.where(entries.seen, entries.values, np.nan).reshape(*shape, -1)[..., :MOST_LEVELS]
        y = np.moveaxis(y, axis, -2).reshape(-1, shape[axis], y.shape[-1])
        # Equal rows, as placeholders have, show nothing.
        if shape[axis] < 3 or not np.nansum(abs(np.diff(y, axis=1))):
            return
        columns = list(self.columns(entries, axis, y))
        # What a perfect participant saw is what they answered, and so is any lag of it.
        perfect = [
            c
            for c in columns
            if -c.feed.delay in c.shifts and not c.feed.spreads and name in c.feed.variables
        ]
        for column in (c for c in columns if all(c is not other for other in perfect)):
            if not {0, column.values.shape[1] - shape[axis]}.isdisjoint(column.shifts):
                yield History(f"{column.label} repeats {name!r} and feeds other trials")
            elif not perfect and (chance := min(column.shifts.values(), default=1)) < NOTED_CHANCE:
                yield History(f"{column.label} repeats {name!r} at a lag", chance < CHANCE)
        for column in columns if y.shape[-1] == 1 else ():
            if shrinks_on_repeats(column.at_fed_trials(shape[axis]), y[..., 0]):
                yield History(f"{column.label} moves as values that {name!r} updates in turn do")
        if columns:
            inputs = np.stack([column.at_fed_trials(shape[axis]) for column in columns], -1)
            codes = np.stack(codes_of(y[..., 0]), -1) if y.shape[-1] == 1 else y
            shares = explained_shares(inputs, codes)
            if share := float(shares.max()):
                yield History(
                    f"earlier responses of {name!r} explain at least {share:.0%} of what is new in "
                    + columns[shares.argmax()].label,
                    share > REFUSED_SHARE,
                )

"""The user's `task`, which says how a design's inputs follow from the responses."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from pytensor.graph.basic import Variable

from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.likelihood.terms import Observations
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.new_data import holder
from pymc_mdl.numerics.echoes import MOST_LEVELS

type Task = Callable[[dict[str, np.ndarray], np.random.Generator], Mapping[str, np.ndarray]]

OVERRIDE = "If the design was fixed beforehand, say so: task=lambda responses, rng: {}."
TRIED = 3
"""Data sets in the first call."""
REPLAYS = 64
"""Of the recorded responses, to see which inputs they can lead to."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """A checked task. Without a `function`, only a series' own past follows from the responses."""

    function: Task | None = None
    names: tuple[str, ...] = ()
    """What it returns, for this model or for others."""

    @classmethod
    def read(
        cls, description: ModelDescription, task: Task | None, shared: Collection[str] = ()
    ) -> "Experiment | None":
        """`shared` are the ``pm.Data`` of other models that have the same task."""
        if task is None:
            return None
        if not callable(task):
            raise ArgumentError(f"task is a {type(task).__name__}, not a function. {OVERRIDE}")
        responses = own_responses(description, TRIED)
        experiment = cls(task, tuple(_called(task, responses, np.random.default_rng(0))))
        held = {holder(description, o) for o in description.observed}
        known = sorted({*description.data, *shared} - held)
        for name in (name for name in experiment.names if name not in known):
            cause = "is observed, and follows by itself" if name in held else "is no pm.Data"
            raise ArgumentError(
                f"task returned {name!r}, which {cause}. It may return {known}. Make every input "
                "that follows from the responses a pm.Data, and return it under its name."
            )
        experiment.completed(description, responses, np.random.default_rng(0))
        return experiment

    @property
    def is_fixed(self) -> bool:
        """Whether it declares that nothing but the observed data follows from the responses."""
        return self.function is not None and not self.names

    def followers(self, description: ModelDescription) -> dict[str, Variable]:
        """Every input that differs between data sets, by its name in `completed`."""
        held = [holder(description, o) for o in description.observed]
        data = {name: x for name, x in description.data.items() if name in (*self.names, *held)}
        return data | {o.name: o.value for o in description.observed}

    def completed(
        self, description: ModelDescription, responses: Observations, rng: np.random.Generator
    ) -> Observations:
        """The responses, and the model's ``pm.Data`` that follow from them."""
        responses = {o.name: responses[o.name].astype(o.value.dtype) for o in description.observed}
        inputs = _called(self.function, responses, rng) if self.function else {}
        if set(inputs) != set(self.names):
            raise ArgumentError(
                f"task returned {list(self.names)} in one call and {list(inputs)} in another. "
                "Return the same names whatever the responses."
            )
        count, result = next(iter(responses.values())).shape[-1], dict(responses)
        for name in inputs.keys() & description.data.keys():
            like = description.values[description.data[name]]
            result[name] = np.moveaxis(_checked(name, inputs[name], like, count), 0, -1)
        for observed in description.observed:
            if name := holder(description, observed):
                result[name] = responses[observed.name]
        return result


def mismatches(description: ModelDescription, task: Experiment | None) -> tuple[str, ...]:
    """Notes on the recorded inputs that the task would not give for the recorded responses."""
    if task is None or not task.names:
        return ()
    notes, rng = [], np.random.default_rng(0)
    given = task.completed(description, own_responses(description, REPLAYS), rng)
    for name in (name for name in task.names if name in description.data):
        recorded, drawn = description.values[description.data[name]], given[name] * 1.0
        is_certain, levels = (drawn == drawn[..., :1]).all(), np.unique(drawn)
        possible = drawn[..., :1] if is_certain else levels
        if len(levels) > MOST_LEVELS and not is_certain:
            continue
        if (abs(recorded[..., None] - possible).min(-1) > 1e-3 * np.ptp(levels)).any():
            notes.append(
                f"The task does not give the recorded {name!r} for these responses, so the "
                "complexity may be that of another experiment. Check its coding and lag."
            )
    return tuple(notes)


def own_responses(description: ModelDescription, count: int) -> Observations:
    values = description.values
    return {o.name: values[o.value][..., None].repeat(count, -1) for o in description.observed}


def _called(task: Task, responses: Observations, rng: np.random.Generator) -> Mapping:
    given = {name: np.moveaxis(x, -1, 0).copy() for name, x in responses.items()}
    try:
        inputs = task(given, rng)
    except Exception as error:  # The user's own code, which can raise anything.
        shapes = {name: x.shape for name, x in given.items()}
        raise ArgumentError(
            f"task(responses, rng) raised {type(error).__name__}: {error}. It must take responses "
            f"of shapes {shapes}, with any number of data sets on the first axis."
        ) from error
    if not isinstance(inputs, Mapping):
        raise ArgumentError(f"task returned a {type(inputs).__name__}, not a dict. {OVERRIDE}")
    return inputs


def _checked(name: str, given: object, like: np.ndarray, count: int) -> np.ndarray:
    array = np.asarray(given)
    if array.shape != (count, *like.shape):
        raise ArgumentError(
            f"task returned {name!r} with shape {array.shape} for {count} data sets. Return shape "
            f"{(count, *like.shape)}: the data sets, and then the shape of the pm.Data."
        )
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ArgumentError(f"task returned {name!r} with NaN or non-numbers. Fill every entry.")
    if like.dtype.kind != "f" and (array.astype(like.dtype) != array).any():
        raise ArgumentError(
            f"task returned values for {name!r} that its pm.Data of {like.dtype} cannot hold. "
            "Build the model with floats there."
        )
    return array

"""Moves simulated data between models that lay the same observations out differently."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymc_mdl.core.errors import DifferentDataError
from pymc_mdl.criteria.contest import Entrant
from pymc_mdl.likelihood.terms import Observations
from pymc_mdl.model.observations import ObservedEntries, observations_of
from pymc_mdl.model.same_data import check_same_data, numbered_entries


def _design(layout: list[ObservedEntries]) -> dict[str, tuple]:
    """Everything about the observations but their values."""
    return {
        o.variable.name: (o.variable.discrete, np.array(o.trials).tolist(), o.seen.tolist())
        for o in layout
    }


class Translator:
    """Lays one model's simulated observations out as another model observes them."""

    def __init__(self, entrants: Sequence[Entrant]) -> None:
        descriptions = {entrant.name: entrant.description for entrant in entrants}
        self.layouts = {name: observations_of(d) for name, d in descriptions.items()}
        self.orders = None
        try:
            self.orders = check_same_data(descriptions)
        except DifferentDataError:
            # The observations are only placeholders here, so equal layouts are enough.
            first, *others = map(_design, self.layouts.values())
            if any(other != first for other in others):
                raise

    def __call__(self, observations: Observations, source: str, target: str) -> Observations:
        if self.orders is None or source == target:
            return observations
        count = max(array.shape[-1] for array in observations.values())
        common = np.zeros((len(self.orders[source]), count))
        for each, numbers in self._numbered(source):
            if each.variable.name in observations:
                kept = numbers >= 0
                common[self.orders[source][numbers[kept]]] = observations[each.variable.name][kept]
        translated = {}
        for each, numbers in self._numbered(target):
            array = np.repeat(each.values[..., None], count, axis=-1)
            array[numbers >= 0] = common[self.orders[target][numbers[numbers >= 0]]]
            if each.has_categories and numbers.shape[-1] == 2:
                array[..., 1, :] = each.values.sum(-1)[..., None] - array[..., 0, :]
            translated[each.variable.name] = array
        return translated

    def _numbered(self, name: str) -> Any:
        return zip(self.layouts[name], numbered_entries(self.layouts[name]), strict=True)

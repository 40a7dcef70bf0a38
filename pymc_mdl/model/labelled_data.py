"""Lays out one data set's labelled arrays in the model's order, and in step with one another."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.labelled import Labelled
from pymc_mdl.core.labels import AS_GIVEN, Axis, Order, by_label, to_coords, to_partner
from pymc_mdl.core.totals import check_no_margin
from pymc_mdl.model.axes import axes_of
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.observations import observations_of

type Place = tuple[str, int]
"""A variable's name, and one of its axes."""
type Dims = Mapping[str, tuple[str | None, ...]]


@dataclass(frozen=True)
class SharedAxis:
    """One axis of the model, as each array of a data set has it."""

    coords: Axis
    given: dict[Place, Axis]
    is_open: bool = False
    """Whether it may have any length. Then no position means anything, and any labels will do."""
    of_trials: bool = False

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.given}

    @property
    def labelled(self) -> dict[Place, Axis]:
        return {place: axis for place, axis in self.given.items() if axis.labels is not None}

    def leader(self, axis: Axis) -> Axis:
        """The one order for all arrays that have these labels."""
        partners = [other for other in self.labelled.values() if other.has_labels_of(axis)]
        return replace(
            next(filter(_ascends, partners), partners[0] if partners else axis),
            may_be_rows=all(other.may_be_rows for other in partners),
            is_keyed=all(other.is_keyed for other in partners),
        )

    def to_model(self, what: str, axis: Axis) -> Order:
        if not self.is_open:
            return to_coords(what, axis, self.coords, self.of_trials)
        is_rows = axis.is_bare or (
            axis.may_be_rows and self.of_trials and self.coords.counts_from_zero
        )
        if is_rows or not (axis.has_labels_of(self.coords) and axis.keys.is_unique):
            return AS_GIVEN
        return by_label(what, axis, self.coords)


class LabelledData:
    """`can_grow` says whether the model takes another length at all those places together."""

    def __init__(
        self,
        description: ModelDescription,
        tables: Mapping[str, Labelled],
        dims: Dims,
        can_grow: Callable[[frozenset[Place]], bool],
    ) -> None:
        self.description, self.dims, self.can_grow = description, dims, can_grow
        self.tables: dict[str, Labelled] = {}
        for name in sorted(tables, key=lambda name: not any(dims[name])):
            self.tables[name] = tables[name].oriented(self._layout(name, tables[name]))
        self.shared = [self._described(x) for x in self._grouped() if x.labelled]

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: table.values for name, table in self.tables.items()}
        for shared in self.shared:
            for (name, position), order in self._orders(shared):
                arrays[name] = arrays[name][*(AS_GIVEN,) * position, order]
        return arrays

    def _layout(self, name: str, table: Labelled) -> list[Axis]:
        """An array without dims lies like an earlier one that has the same axes."""
        for other in () if any(self.dims[name]) else self.tables.values():
            if len(other.axes) == len(table.axes) and all(
                any(a.has_labels_of(b) or a.name == b.name is not None for b in other.axes)
                for a in table.axes
            ):
                return list(other.axes)
        return axes_of(self.description, self.dims[name])

    def _grouped(self) -> list[SharedAxis]:
        groups: list[SharedAxis] = []
        for name, table in self.tables.items():
            wanted = axes_of(self.description, self.dims[name])
            for position, (axis, coords) in enumerate(zip(table.axes, wanted, strict=True)):
                others = [group for group in groups if name not in group.names]
                if coords.name is None:
                    group = self._likeliest(axis, table.values.shape[position], others)
                else:
                    group = next((x for x in others if x.coords.name == coords.name), None)
                if group is None:
                    groups.append(group := SharedAxis(coords, {}))
                group.given[name, position] = axis
        return groups

    def _likeliest(self, axis: Axis, length: int, groups: list[SharedAxis]) -> SharedAxis | None:
        """For an axis without a dim: one with its labels, or else with its length."""
        fitting = [
            group
            for group in groups
            if any(self.tables[name].values.shape[at] == length for name, at in group.given)
        ]
        for group in fitting:
            if any(map(axis.overlaps, [group.coords, *group.given.values()])):
                return group
        is_numbered = axis.labels is None or axis.may_be_rows
        return next((group for group in fitting if is_numbered or not group.labelled), None)

    def _described(self, shared: SharedAxis) -> SharedAxis:
        observed = [x for x in observations_of(self.description) if x.variable.name in shared.names]
        parameter_dims = {dim for variable in self.description.free for dim in variable.dims if dim}
        has_cells = shared.coords.name in parameter_dims or any(
            x.trials is not None and x.trials.max(initial=0) > 1 for x in observed
        )
        is_open = bool(observed) and self.can_grow(frozenset(shared.given))
        return replace(shared, is_open=is_open, of_trials=not has_cells)

    def _orders(self, shared: SharedAxis) -> Iterator[tuple[Place, Order]]:
        first = min(shared.labelled.values(), key=lambda axis: axis.is_bare)
        for (name, position), axis in shared.labelled.items():
            table, leader = self.tables[name], shared.leader(axis)
            if shared.is_open:
                rows = np.moveaxis(table.values, position, 0)
                check_no_margin(table.what, "observation", axis.keys, rows)
            in_step = to_partner(table.what, axis, leader)
            in_model = shared.to_model(table.what, leader)
            # Refuses labels that only partly agree.
            to_partner(table.what, axis, first)
            if shared.is_open and not (in_step is AS_GIVEN and in_model is AS_GIVEN):
                self._check_all_follow(shared, table.what, axis)
            yield (name, position), in_step
            yield (name, position), in_model

    def _check_all_follow(self, shared: SharedAxis, what: str, moved: Axis) -> None:
        for (name, position), axis in shared.given.items():
            varies = np.diff(self.tables[name].values, axis=position).any()
            if varies and not axis.has_labels_of(moved):
                raise DataError(
                    f"The labels of {what} put its entries in another order, and {name!r} lacks "
                    "those labels, so it could follow either. Label both, or neither."
                )


def _ascends(axis: Axis) -> bool:
    """Numbers or times that still ascend show the order of the trials."""
    index = pd.Index(axis.labels)
    return index.dtype.kind in "iufmM" and index.is_monotonic_increasing

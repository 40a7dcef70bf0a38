"""The uniform prior on a region of ordered parameters.

Each parameter keeps its name, and has bounds that depend on the others. NUTS therefore never
meets a wall, and starts inside the region.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_mdl.models.inputs import natural_order
from pymc_mdl.models.trees.distributions import OrderStatistic, UniformAbove
from pymc_mdl.models.trees.restrictions import Restricted

ORDER_POTENTIAL = "order restrictions"
# Splitting at the first name lists the parameters in order. Along a longer chain it would crowd
# them into one end of the range, so such a chain is split at its middle.
MOST_SPLIT_BY_NAME = 8

type Variables = dict[str, pt.TensorVariable]
type Bound = float | str  # a number, or a parameter


class _Ranked(NamedTuple):
    """A parameter's bounds, and how many others lie between them below and above it."""

    low: Bound
    high: Bound
    below: int
    above: int


def add_priors(names: list[str], region: Restricted) -> Variables:
    """Add the parameters to the model in context: in sorted order, but each after its bounds."""
    names = sorted(names, key=natural_order)
    ranked: dict[str, _Ranked] = {}
    for group in _connected(names, region):
        if len({region.ranges[name] for name in group}) == 1:
            ranked |= _order_statistics(group, region, *region.ranges[group[0]])
    variables: Variables = {}
    conditions = []

    def resolve(bound: Bound) -> float | pt.TensorVariable:
        if isinstance(bound, str) and bound not in variables:
            variables[bound] = of_known_rank(bound) if bound in ranked else cut_down(bound)
        return variables[bound] if isinstance(bound, str) else bound

    def of_known_rank(name: str) -> pt.TensorVariable:
        low, high, below, above = ranked[name]
        if below or above:
            return OrderStatistic(name, resolve(low), resolve(high), float(below), float(above))
        return pm.Uniform(name, resolve(low), resolve(high))

    def cut_down(name: str) -> pt.TensorVariable:
        """A uniform prior that a condition cuts down, which serves for any partial order."""
        low, high = region.ranges[name]
        indirect = set().union(*(region.below[smaller] for smaller in region.below[name]))
        nearest = sorted(region.below[name] - indirect, key=natural_order)
        if not nearest:
            return pm.Uniform(name, low, high)
        floor = reduce(pt.maximum, map(resolve, nearest), low)
        variable = UniformAbove(name, floor, high, low)
        conditions.append(pt.ge(variable, floor))
        return variable

    for name in names:
        resolve(name)
    if conditions:
        pm.Potential(ORDER_POTENTIAL, pt.switch(pt.all(conditions), 0.0, -np.inf))
    return variables


def _are_ordered(first: str, second: str, region: Restricted) -> bool:
    return first in region.below[second] or second in region.below[first]


def _connected(names: list[str], region: Restricted) -> list[list[str]]:
    """Groups with no restriction between them."""
    groups, rest = [], list(names)
    while rest:
        group = [rest.pop(0)]
        for member in group:
            linked = [name for name in rest if _are_ordered(member, name, region)]
            rest = [name for name in rest if name not in linked]
            group += linked
        groups.append(group)
    return groups


def _split(group: list[str], region: Restricted) -> tuple[list[str], str, list[str]] | None:
    """A parameter whose rank is known, between those below and above it."""
    splits = []
    for pivot in sorted(group, key=natural_order):
        lower = [name for name in group if name in region.below[pivot]]
        upper = [name for name in group if pivot in region.below[name]]
        if len(lower) + len(upper) == len(group) - 1:
            splits.append((lower, pivot, upper))
    if len(group) > MOST_SPLIT_BY_NAME:
        splits.sort(key=lambda split: abs(len(split[0]) - len(split[2])))
    return splits[0] if splits else None


def _order_statistics(
    group: list[str], region: Restricted, low: Bound, high: Bound
) -> dict[str, _Ranked]:
    """A parameter of known rank is Beta distributed, and given it both sides are uniform.

    Empty if some part of the group has no such parameter.
    """
    if (split := _split(group, region)) is None:
        return {}
    lower, pivot, upper = split
    ranked = {pivot: _Ranked(low, high, len(lower), len(upper))}
    for side, ends in [(lower, (low, pivot)), (upper, (pivot, high))]:
        for part in _connected(side, region):
            ranked |= _order_statistics(part, region, *ends)
    return ranked if len(ranked) == len(group) else {}

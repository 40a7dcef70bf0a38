"""The uniform prior on a region of ordered parameters.

Each parameter keeps its name, and has bounds that depend on the others. NUTS therefore never
meets a wall, and starts inside the region.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_mdl.models.inputs import natural_order
from pymc_mdl.models.trees.distributions import OrderStatistic, UniformAbove
from pymc_mdl.models.trees.restrictions import Region

ORDER_POTENTIAL = "order restrictions"

type Variables = dict[str, pt.TensorVariable]
type Bound = float | pt.TensorVariable


def add_priors(names: list[str], region: Region) -> Variables:
    """Add the parameters to the model in context."""
    variables: Variables = {}
    conditions = []
    for group in _connected(sorted(names, key=natural_order), region):
        if len({region.ranges[name] for name in group}) == 1 and _can_split(group, region):
            variables |= _order_statistics(group, region, *region.ranges[group[0]])
        else:
            conditions += _add_restricted(group, region, variables)
    if conditions:
        pm.Potential(ORDER_POTENTIAL, pt.switch(pt.all(conditions), 0.0, -np.inf))
    return variables


def _are_ordered(first: str, second: str, region: Region) -> bool:
    return first in region.below[second] or second in region.below[first]


def _connected(names: list[str], region: Region) -> list[list[str]]:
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


def _split(group: list[str], region: Region) -> tuple[list[str], str, list[str]] | None:
    """The most central parameter whose rank is known, between those below and above it."""
    splits = []
    for pivot in group:
        lower = [name for name in group if name in region.below[pivot]]
        upper = [name for name in group if pivot in region.below[name]]
        if len(lower) + len(upper) == len(group) - 1:
            splits.append((lower, pivot, upper))
    return min(splits, key=lambda split: abs(len(split[0]) - len(split[2])), default=None)


def _can_split(group: list[str], region: Region) -> bool:
    split = _split(group, region)
    return split is not None and all(
        _can_split(part, region) for side in split[::2] for part in _connected(side, region)
    )


def _order_statistics(group: list[str], region: Region, low: Bound, high: Bound) -> Variables:
    """A parameter of known rank is Beta distributed, and given it both sides are uniform."""
    split = _split(group, region)
    assert split is not None
    lower, name, upper = split
    if lower or upper:
        pivot = OrderStatistic(name, low, high, float(len(lower)), float(len(upper)))
    else:
        pivot = pm.Uniform(name, low, high)
    variables = {name: pivot}
    for side, ends in [(lower, (low, pivot)), (upper, (pivot, high))]:
        for part in _connected(side, region):
            variables |= _order_statistics(part, region, *ends)
    return variables


def _add_restricted(
    group: list[str], region: Region, variables: Variables
) -> list[pt.TensorVariable]:
    """Uniform priors cut down to any partial order. Returns the conditions that cut them."""
    conditions = []
    for name in (name for name in region.ranges if name in group):
        low, high = region.ranges[name]
        indirect = set().union(*(region.below[smaller] for smaller in region.below[name]))
        nearest = [variables[smaller] for smaller in sorted(region.below[name] - indirect)]
        floor: Bound = low
        for smaller in nearest:
            floor = pt.maximum(floor, smaller)
        if nearest:
            variables[name] = UniformAbove(name, floor, high, low)
            conditions.append(pt.ge(variables[name], floor))
        else:
            variables[name] = pm.Uniform(name, low, high)
    return conditions

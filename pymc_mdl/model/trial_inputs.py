"""The constants and data that run along a model's trials, and which trials each of them feeds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors, walk
from pytensor.scan.op import Scan

from pymc_mdl.model.description import ModelDescription
from pymc_mdl.numerics.echoes import LONGEST_LAG
from pymc_mdl.tensor.batched import Program, lift
from pymc_mdl.tensor.batched.rules import is_numeric
from pymc_mdl.tensor.dependence import value_inputs
from pymc_mdl.tensor.ops import op_of
from pymc_mdl.tensor.tangents import substitute

MOST_COLUMNS = 100
SWAPS = 6

type Predictors = Mapping[str, Sequence[Variable]]
"""For each observed variable, the graphs that set its distribution."""


def value_roots(graphs: Sequence[Variable]) -> list[Variable]:
    return [x for x in walk(graphs, value_inputs) if x.owner is None and is_numeric(x)]


def loop_constants(graphs: Sequence[Variable]) -> list[Variable]:
    """The constants that the step of a scan holds, which are no inputs of the outer graph."""
    scans = [op for op in map(op_of, ancestors(graphs)) if isinstance(op, Scan)]
    steps = [y for scan in scans for y in scan.inner_outputs]
    if not steps:
        return []
    return [x for x in value_roots(steps) if isinstance(x, Constant)] + loop_constants(steps)


def varying_arrays(
    description: ModelDescription, roots: Collection[Variable]
) -> dict[Variable, np.ndarray]:
    """The present values of those roots whose entries are not all alike."""
    values = description.values
    arrays = {x: np.asarray(x.data if isinstance(x, Constant) else values.get(x, 0)) for x in roots}
    return {x: a for x, a in arrays.items() if a.size > 1 and (a != a.flat[0]).any()}


def label_of(root: Variable, array: np.ndarray) -> str:
    is_named = root.name and not isinstance(root, Constant)
    return repr(root.name) if is_named else f"a constant of shape {np.squeeze(array).shape}"


def is_about(length: int, trials: int) -> bool:
    """Whether an axis may run along the trials, with a few dropped at either end."""
    return abs(length - trials) <= min(LONGEST_LAG, trials // 5)


def columns_of(shape: tuple[int, ...], series: int, trials: int) -> Iterator[np.ndarray]:
    """Each (series, trial) sheet of an array, as positions in the raveled array."""
    positions = np.arange(np.prod(shape)).reshape([n for n in shape if n > 1])
    axes = range(positions.ndim)
    for order in permutations(axes) if positions.ndim <= 3 else [tuple(axes)]:
        for split in range(1, positions.ndim + 1):
            length, rest = divmod(np.prod([positions.shape[a] for a in order[:split]]), series)
            if not rest and is_about(length, trials) and sorted(order[split:]) == [*order[split:]]:
                sheets = positions.transpose(order).reshape(series, length, -1)
                yield from np.moveaxis(sheets, -1, 0)[:MOST_COLUMNS]


def generic_values(description: ModelDescription) -> dict[Variable, np.ndarray]:
    """Two batched points, at one of which a link function is unlikely to be saturated."""
    rng = np.random.default_rng(0)
    return {
        v.value: (rng.uniform(0.2, 0.6, (*v.shape, 1, 2)) * [1, 1e-3]).astype(v.value.dtype)
        for v in description.free
    }


@dataclass(frozen=True)
class Feed:
    """Entry t of an input first reaches trial t + `delay`, and with `spreads` later ones too."""

    delay: int
    spreads: bool
    variables: frozenset[str]


class Feeds:
    """Finds what a root feeds by exchanging some of its entries, which keeps them valid."""

    def __init__(
        self,
        description: ModelDescription,
        predictors: Predictors,
        root: Variable,
        array: np.ndarray,
    ) -> None:
        self.array, self.owners = array, [name for name, own in predictors.items() for _ in own]
        stand_in, points = root.type(), generic_values(description)
        graphs = substitute([x for own in predictors.values() for x in own], {root: stand_in})
        function = Program(graphs).bind([stand_in, *points], description.values)
        self.at = lambda entries: function(lift(entries), *points.values())
        self.plain = self.at(array)

    def of(self, column: np.ndarray, shape: tuple[int, ...], axis: int) -> Feed | None:
        """For observations of `shape` whose trials run along `axis`. None if it feeds nothing."""
        swapped: list[int] = []
        entries = self.array.flatten()
        order = np.random.default_rng(0).permutation(column.shape[1])
        values = entries[column[:, order]]
        differs = (values != values[:, :1]).any(0)
        for pair in zip(order[differs], order[~differs][: 1 + len(order) // 12], strict=False):
            if len(swapped) < 2 * SWAPS:
                entries[column[:, pair]] = entries[column[:, pair[::-1]]]
                swapped += pair
        changed, variables = np.zeros(shape, bool), set()
        results = self.at(entries.reshape(self.array.shape))
        for owner, before, after in zip(self.owners, self.plain, results, strict=True):
            moved = ~np.isclose(before, after, rtol=1e-9, atol=0, equal_nan=True).all((-2, -1))
            if moved.any():
                variables.add(owner)
                changed |= _on_trials(moved, shape)
        if not variables:
            return None
        fed = np.unique(np.nonzero(changed)[axis])
        for delay in sorted(range(-LONGEST_LAG, LONGEST_LAG + 1), key=abs):
            if np.isin(fed - delay, swapped).all():
                return Feed(delay, False, frozenset(variables))
        return Feed(int(np.clip(fed[0] - min(swapped), 0, 1)), True, frozenset(variables))


def _on_trials(moved: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A parameter's axes beyond the observations' own are its categories or components."""
    moved = moved.any(tuple(range(len(shape), moved.ndim)))
    fits = all(a in (1, b) for a, b in zip(moved.shape[::-1], shape[::-1], strict=False))
    return moved if fits else np.ones(shape, bool)

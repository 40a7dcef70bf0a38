"""Compares derivatives with differences of the values, and names the Op where they part."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pytensor.scalar as ps
from pytensor.graph.basic import Variable

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.rows import RowGraphs, row_function, whole
from pymc_mdl.tensor.batched.performed import is_sparse
from pymc_mdl.tensor.batched.rules import lacks_kernel
from pymc_mdl.tensor.ops import elementwise_op_of, ops_in
from pymc_mdl.tensor.rewriting import quick_graphs
from pymc_mdl.tensor.tangents import Direction, or_zero
from pymc_mdl.tensor.tangents.direction import is_differentiable

TOLERANCE = 0.005
"""Relative to a graph's largest slope. The gradient of an ODE solver can be this far off."""
_FIRST_STEP = 1e-6
_FURTHER_STEPS = 0.03 / 3.0 ** np.arange(12)
"""Both are relative to each coordinate's own size."""
_STEPS_TO_CONVICT = 4
_MOST_PROBES, _FEW_PROBES = 8, 3


class WrongDerivativeError(UnsupportedModelError):
    """The gradient that an Op gives is not the derivative of its values."""


class _Change(NamedTuple):
    """What one graph's entries do over one step. Those that are not finite count as zero."""

    residual: np.ndarray
    """The difference quotient less the mean of the slopes at the two ends."""
    bend: np.ndarray
    """How far apart those slopes are."""
    scale: float
    rounding: float
    frozen: float
    """The largest slope of an entry whose value did not move, which is left out of the rest."""


type _Changes = Callable[[float, int, int], _Change]
"""From the length of the step, the graph and the probe."""


@dataclass(frozen=True)
class SlopeCheck:
    description: ModelDescription
    direction: Direction
    inputs: Sequence[Variable]
    arrays: Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]
    """The inputs' values from θ and a direction in it, both as (coordinate, 1, point)."""

    def __call__(self, groups: Sequence[RowGraphs], theta: np.ndarray) -> bool:
        """Check near some of the points, and say whether their slopes gave anything to check."""
        graphs = [graph for group in groups for graph, _ in group.graphs]
        theta = theta[:, np.isfinite(theta).all(0)]
        if not graphs or not theta.size:
            return not graphs
        costly = any(map(lacks_kernel, ops_in(graphs))) or any(
            not group.shape and graph.ndim > 1 for group in groups for graph, _ in group.graphs
        )
        points, steps = _probes(theta, _FEW_PROBES if costly else _MOST_PROBES)
        changes, telling = self._changes(groups, points, steps), set()
        for position, probe in np.ndindex(len(graphs), points.shape[1]):
            if changes(_FIRST_STEP, position, probe).scale > 0:
                telling.add(probe)
            if _is_wrong(changes, position, probe):
                self._blame(graphs[position], points[:, [probe]], steps[:, [probe]])
        return 2 * len(telling) >= points.shape[1]

    def _changes(
        self, groups: Sequence[RowGraphs], points: np.ndarray, steps: np.ndarray
    ) -> _Changes:
        with quick_graphs():
            paired = [g._replace(graphs=list(self._with_slopes(g.graphs))) for g in groups]
        function = row_function(self.description, None, self.inputs, paired)
        count = points.shape[1]

        def evaluated(*lengths: float) -> list[np.ndarray]:
            theta = np.hstack([points + length * steps for length in lengths])
            results = function(*self.arrays(theta[:, None], np.tile(steps, len(lengths))[:, None]))
            return [y.reshape(-1, y.shape[-1]) + np.zeros(theta.shape[1]) for y in results]

        first = evaluated(0, _FIRST_STEP)

        @cache
        def over(length: float) -> list[list[_Change]]:
            end = [y[:, count:] for y in first] if length == _FIRST_STEP else evaluated(length)
            start = [y[:, :count] for y in first]
            ends = zip(start[::2], start[1::2], end[::2], end[1::2], strict=True)
            return [_compared(length, *arrays) for arrays in ends]

        return lambda length, position, probe: over(length)[position][probe]

    def _with_slopes(
        self, graphs: Sequence[tuple[Variable, int]]
    ) -> Iterator[tuple[Variable, int]]:
        for graph, core in graphs:
            yield graph, core
            yield or_zero(self.direction(graph)[0], graph), core

    def _blame(self, wrong: Variable, point: np.ndarray, step: np.ndarray) -> None:
        """Follow a wrong derivative back to the Op whose inputs have right ones, and raise."""
        while wrong.owner is not None:
            inputs = list(_numeric_sources(wrong))
            changes = self._changes([whole(inputs)], point, step)
            earlier = [x for position, x in enumerate(inputs) if _is_wrong(changes, position, 0)]
            if earlier:
                wrong = earlier[0]
                continue
            small = [changes(_FURTHER_STEPS[_STEPS_TO_CONVICT], i, 0) for i in range(len(inputs))]
            if any(change.frozen > TOLERANCE * change.scale for change in small):
                # Rounding has stopped an input, as 1 − p for p near 1, so differences say nothing.
                return
            if isinstance(elementwise_op_of(wrong), ps.Log):
                # It only magnifies entries that are lost to rounding, as an LBA's earliest are.
                return
            raise WrongDerivativeError(
                f"The gradient of {wrong.owner.op} disagrees with differences of its values. "
                "Correct that gradient or tighten its solver's tolerance, or write the step with "
                "other PyTensor operations. " + instead("evidence", "LOO")
            )


def _numeric_sources(variable: Variable) -> Iterator[Variable]:
    for source in filter(is_differentiable, variable.owner.inputs):
        if source.owner is not None and is_sparse(source):
            yield from _numeric_sources(source)
        elif source.owner is not None:
            yield source


def _probes(theta: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Points, and a direction at each. Coordinates take turns, so that none hides another."""
    size, available = theta.shape
    count = min(max(size, min(available, _FEW_PROBES)), most)
    points = theta[:, np.arange(count) * available // count]
    turns = min(size, count)
    moves = np.arange(size)[:, None] % turns == np.arange(count) % turns
    # Unequal weights, lest the effects of two coordinates cancel.
    weights = 0.5 + (np.arange(size)[:, None] * np.sqrt(2)) % 0.5
    return points, moves * weights * np.where(points == 0, 1.0, -points)


def _compared(
    length: float, value: np.ndarray, slope: np.ndarray, end: np.ndarray, end_slope: np.ndarray
) -> list[_Change]:
    with np.errstate(all="ignore"):
        quotient, mean = (end - value) / length, (slope + end_slope) / 2
        finite = np.isfinite(quotient - mean)
        moved = finite & (quotient != 0)
        residual = np.where(moved, quotient - mean, 0)
        bend = np.where(moved, abs(end_slope - slope), 0)
        scale = np.maximum(abs(quotient), abs(mean)).max(0, where=moved, initial=0)
        rounding = 100 * np.finfo(float).eps / length * abs(value).max(0, where=moved, initial=0)
        frozen = abs(mean).max(0, where=finite & ~moved, initial=0)
    return list(map(_Change, residual.T, bend.T, scale, rounding, frozen))


def _is_wrong(changes: _Changes, position: int, probe: int) -> bool:
    """A wrong derivative leaves the same residual at every step, which noise and curves do not."""
    first = changes(_FIRST_STEP, position, probe)
    # Even across a kink, the quotient lies between the slopes at the two ends.
    if (abs(first.residual) <= first.bend / 2 + TOLERANCE * first.scale + first.rounding).all():
        return False
    residuals: list[np.ndarray] = []
    for length in _FURTHER_STEPS:
        change = changes(length, position, probe)
        if not change.scale or change.bend.max() > 0.2 * change.scale:
            continue
        residuals.append(change.residual)
        size, drift = abs(change.residual).max(), abs(change.residual - residuals[0]).max()
        if size <= TOLERANCE * change.scale + change.rounding or drift > size / 4:
            return False
        if len(residuals) == _STEPS_TO_CONVICT:
            return True
    return False

"""The derivative of an Op that has no gradient, from differences of its values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op

from pymc_mdl.tensor.batched.performed import performed

FIRST_STEP = 1e-5
"""Relative to each input's own size."""
FAINT = 1e-7
"""A change of the outputs, relative to their size, below which rounding spoils a difference."""
BENT = 2e-4
"""A second difference, relative to the first, above which the curvature does."""
TRIES = 6


def slope_along(values: Callable[[float], np.ndarray], here: np.ndarray, step: float) -> np.ndarray:
    """The derivative at zero, by a step that is lengthened or shortened until it is sound."""
    best, least = np.full(here.shape, np.nan), np.inf
    known = np.isfinite(here)
    level, factor = abs(here[known]).max(initial=0), 0.0
    for _ in range(TRIES):
        back, forth = here - values(-step), values(step) - here
        # At the edge of the Op's domain, one side must do.
        back, forth = (
            np.where(np.isfinite(back), back, forth),
            np.where(np.isfinite(forth), forth, back),
        )
        change, bend = (abs(x[known]).max(initial=0) for x in (forth + back, forth - back))
        rounding = FAINT * level / change if change else 1 / FAINT
        curvature = bend / change / BENT if change else 0.0
        # A step of NaN counts as too long.
        fault = np.nan_to_num(np.maximum(rounding, curvature**2), nan=np.inf)
        if fault < least:
            best, least = (forth + back) / (2 * step), fault
        wanted = 100 if rounding > curvature**2 else 1 / 30
        if fault <= 1 or factor not in (0, wanted):
            break
        step, factor = step * wanted, wanted
    return best


class Differences(Op):
    """From a node's inputs, its float outputs and the inputs' tangents, the outputs' tangents."""

    def __init__(self, node: Apply, moving: Sequence[int], floats: Sequence[int]) -> None:
        inputs, outputs = ([x.type() for x in side] for side in (node.inputs, node.outputs))
        self.inner, self.moving, self.floats = Apply(node.op, inputs, outputs), moving, floats

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, inputs, [self.inner.outputs[i].type() for i in self.floats])

    def perform(self, node: Apply, arrays: Sequence[Any], storage: list[list[Any]]) -> None:
        count = len(self.inner.inputs)
        inputs, outputs = arrays[:count], arrays[count : -len(self.moving)]
        tangents = dict(zip(self.moving, arrays[-len(self.moving) :], strict=True))
        here = _joined(outputs)

        def values(step: float) -> np.ndarray:
            moved = [
                np.asarray(x + step * tangents[i], x.dtype) if i in tangents else x
                for i, x in enumerate(inputs)
            ]
            try:
                results = performed(self.inner, moved)
            except (ValueError, ArithmeticError):
                return np.full(here.shape, np.nan)
            return _joined([results[i] for i in self.floats])

        sizes, speeds = abs(_joined([inputs[i] for i in tangents])), abs(_joined(tangents.values()))
        if speeds.any() and np.isfinite(speeds).all():
            reach = (np.where(sizes > 0, sizes, 1)[speeds > 0] / speeds[speeds > 0]).min()
            slopes = slope_along(values, here, FIRST_STEP * reach)
        else:
            slopes = np.full(here.shape, 0 * speeds.sum())
        parts = np.split(slopes, np.cumsum([y.size for y in outputs]))
        for cell, y, part in zip(storage, outputs, parts, strict=False):
            cell[0] = part.reshape(y.shape)


def _joined(arrays: Any) -> np.ndarray:
    return np.concatenate([np.ravel(x) for x in arrays], dtype=float)


def by_differences(
    node: Apply, incoming: Sequence[Variable | None]
) -> list[Variable | None] | None:
    """None unless all is in double precision, since single leaves too few digits."""
    moving = [i for i, tangent in enumerate(incoming) if tangent is not None]
    floats = [i for i, y in enumerate(node.outputs) if "float" in getattr(y.type, "dtype", "")]
    outputs = [node.outputs[i] for i in floats]
    numbers = [*(node.inputs[i] for i in moving), *outputs]
    if not all(isinstance(x.type, pt.TensorType) and x.dtype == "float64" for x in numbers):
        return None
    op = Differences(node, moving, floats)
    slopes = op(*node.inputs, *outputs, *(incoming[i] for i in moving), return_list=True)
    return list(map(dict(zip(floats, slopes, strict=True)).get, range(len(node.outputs))))

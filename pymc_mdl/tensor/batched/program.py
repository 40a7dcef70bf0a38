"""Orders a graph's nodes into steps, folds what is constant, and runs the rest."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.tensor.batched.axes import batch_shape, lift, spread
from pymc_mdl.tensor.batched.performed import Kernel, is_numeric, unchecked
from pymc_mdl.tensor.batched.pieces import Pieces, UnevenShapesError, listed, rejoined, taken
from pymc_mdl.tensor.batched.rules import kernel_of
from pymc_mdl.tensor.batched.value_check import POINTS, needs_check, replacement

_PASSED: WeakSet[Apply] = WeakSet()
"""Nodes whose kernel has been checked. A model's programs share most of their nodes."""
_TALLY: ContextVar[list[int] | None] = ContextVar("tally", default=None)


def numbers_computed(call: Callable[[], object]) -> int:
    """How many numbers the programs within a call work out: a measure of time that repeats."""
    token = _TALLY.set(tally := list[int]())
    try:
        call()
    finally:
        _TALLY.reset(token)
    return sum(tally)


def _new_numbers(value: Any) -> int:
    """A view costs nothing."""
    return value.size if isinstance(value, np.ndarray) and value.base is None else 0


class Step:
    """One node's kernel, which is compared with PyTensor at the first points that it meets."""

    __slots__ = ("kernel", "node", "points_to_check", "reads", "writes")

    def __init__(
        self, kernel: Kernel, node: Apply, reads: Sequence[int], writes: Sequence[int]
    ) -> None:
        self.kernel, self.node, self.reads, self.writes = kernel, node, reads, writes
        self.points_to_check = POINTS if node not in _PASSED and needs_check(kernel, node) else 0

    def run(self, slots: list[Any]) -> Pieces | None:
        """Write the outputs to their slots, unless they come in pieces."""
        inputs = [slots[slot] for slot in self.reads]
        result = self.kernel(*inputs)
        if self.points_to_check > 0:
            result = self._checked(inputs, result)
        if isinstance(result, Pieces):
            return result
        if isinstance(result, (list, tuple)):
            self.write(slots, result)
        else:
            slots[self.writes[0]] = result
        return None

    def write(self, slots: list[Any], outputs: Sequence[Any]) -> None:
        for slot, value in zip(self.writes, outputs, strict=True):
            slots[slot] = value

    def _checked(self, inputs: list[Any], result: Any) -> Any:
        if isinstance(result, Pieces):
            points, outputs = result.parts[0]
            own = taken(inputs, points)
        else:
            own, outputs = inputs, listed(result)
        directions, count = batch_shape(own)
        if not directions * count:
            return result
        fallback = replacement(self.node, own, outputs, self.points_to_check)
        if fallback is None:
            self.points_to_check -= count
            if self.points_to_check <= 0:
                _PASSED.add(self.node)
            return result
        self.kernel, self.points_to_check = fallback, 0
        return fallback(*inputs)


class Function:
    """A program with its constants folded. Takes and returns arrays with the two batch axes."""

    def __init__(
        self, steps: list[Step], slots: list[Any], inputs: list[int | None], outputs: list[int]
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        needed = set(outputs)
        self.steps: list[tuple[Step, set[int]]] = []
        for step in reversed(steps):
            self.steps.append((step, set(step.reads) - needed))
            needed.update(step.reads)
        self.steps.reverse()
        self.slots = [value if slot in needed else None for slot, value in enumerate(slots)]

    def __call__(self, *arrays: Any) -> list[Any]:
        outputs = self.in_pieces(*arrays)
        if isinstance(outputs, Pieces):
            raise UnevenShapesError(outputs.op)
        return outputs

    @unchecked
    def in_pieces(self, *arrays: Any) -> list[Any] | Pieces:
        """The kernel of an Op that this implements. Its own steps are the ones that are checked."""
        slots = self.slots.copy()
        for slot, array in zip(self.inputs, arrays, strict=True):
            if slot is not None:
                slots[slot] = array
        try:
            with np.errstate(all="ignore"):
                return self._run(slots, 0)
        except UnevenShapesError:
            if (axes := batch_shape(arrays))[0] == 1:
                raise
        # Only the axis of points can be split, so the directions join it.
        size = axes[0] * axes[1]
        flat = [
            spread(a, axes).reshape(*a.shape[:-2], 1, size) if isinstance(a, np.ndarray) else a
            for a in arrays
        ]
        return [spread(y, (1, size)).reshape(*y.shape[:-2], *axes) for y in self(*flat)]

    def _run(self, slots: list[Any], start: int) -> list[Any] | Pieces:
        tally = _TALLY.get()
        for position, (step, last_read) in enumerate(self.steps[start:], start):
            if (pieces := step.run(slots)) is not None:
                return self._run_each(pieces, slots, position)
            if tally is not None:
                tally.append(_new_numbers(slots[step.writes[0]]))
            for slot in last_read:
                slots[slot] = None
        return [slots[slot] for slot in self.outputs]

    def _run_each(self, pieces: Pieces, slots: list[Any], position: int) -> list[Any] | Pieces:
        """Take each piece of a step's outputs through the remaining steps."""
        parts = []
        for points, outputs in pieces.parts:
            own = taken(slots, points)
            self.steps[position][0].write(own, outputs)
            rest = self._run(own, position + 1)
            if isinstance(rest, Pieces):
                parts += [(points[inner], values) for inner, values in rest.parts]
            else:
                parts.append((points, rest))
        return rejoined(Pieces(pieces.op, parts))


class Program:
    """A compiled graph, which serves any number of data sets through `bind`."""

    def __init__(self, outputs: Sequence[Variable], kernels: Callable = kernel_of) -> None:
        self.steps: list[Step] = []
        self.constants: list[Any] = []
        self.roots: dict[Variable, int] = {}
        slot_of: dict[Variable, int] = {}
        seen: dict[Any, list[int]] = {}

        def new_slot(value: Any = None) -> int:
            self.constants.append(value)
            return len(self.constants) - 1

        def slot(variable: Variable) -> int:
            if variable not in slot_of:
                if not isinstance(variable, Constant):
                    slot_of[variable] = self.roots[variable] = new_slot()
                else:
                    value = lift(variable.data) if is_numeric(variable) else variable.data
                    scalar = isinstance(value, np.ndarray) and value.size == 1
                    key = (value.dtype, value.ndim, value.tobytes()) if scalar else variable
                    if key not in seen:
                        seen[key] = [new_slot(value)]
                    slot_of[variable] = seen[key][0]
            return slot_of[variable]

        for node in toposort(outputs):
            reads = tuple(map(slot, node.inputs))
            # Comparing Ops that hold graphs costs more than evaluating one twice.
            key = (id(node.op) if hasattr(node.op, "fgraph") else node.op, reads)
            fresh: list[int] = []
            # One look-up, since hashing an Op is slow.
            writes = seen.setdefault(key, fresh)
            if writes is fresh:
                writes += [new_slot() for _ in node.outputs]
                self.steps.append(Step(kernels(node.op, node), node, reads, writes))
            slot_of.update(zip(node.outputs, writes, strict=True))
        self.outputs = [slot(output) for output in outputs]

    def bind(
        self,
        inputs: Sequence[Variable],
        values: Mapping[Variable, Any],
        wanted: Sequence[int] | None = None,
    ) -> Function:
        """A function of `inputs`, with every other root fixed at its plain array in `values`.

        `wanted` picks outputs by position, and drops the steps that only the others need.
        """
        outputs = self.outputs if wanted is None else [self.outputs[i] for i in wanted]
        needed, steps = set(outputs), []
        for step in reversed(self.steps):
            if not needed.isdisjoint(step.writes):
                needed.update(step.reads)
                steps.append(step)
        slots = self.constants.copy()
        varying = {self.roots[variable] for variable in inputs if variable in self.roots}
        for root, slot in self.roots.items():
            if slot in varying or slot not in needed:
                continue
            if root not in values:
                raise UnsupportedModelError(
                    f"The graph uses {root}, which is neither a variable nor data of the model. "
                    "Name every random variable in the model, and pass those that a scan uses "
                    "through non_sequences=."
                )
            slots[slot] = lift(values[root]) if is_numeric(root) else values[root]
        remaining = []
        with np.errstate(all="ignore"):
            for step in reversed(steps):
                if varying.isdisjoint(step.reads):
                    step.run(slots)
                else:
                    varying.update(step.writes)
                    remaining.append(step)
        return Function(remaining, slots, [self.roots.get(v) for v in inputs], outputs)


def evaluate(outputs: Sequence[Variable], values: Mapping[Variable, Any]) -> list[np.ndarray]:
    """The outputs as plain arrays, at one value of each root."""
    return [result[..., 0, 0] for result in Program(outputs).bind([], values)()]

"""Orders a graph's nodes into steps, folds what is constant, and runs the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import toposort

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.graph.batched.axes import lift
from pymc_mdl.graph.batched.rules import Kernel, is_numeric, kernel_for

# Freeing one large block teaches glibc to reuse smaller ones. Until then it hands every temporary
# array back to the system, and page faults take more time than the arithmetic.
np.empty(31 * 2**20, dtype=np.uint8)


@dataclass(frozen=True, slots=True)
class Step:
    kernel: Kernel
    reads: tuple[int, ...]
    writes: tuple[int, ...]

    def run(self, slots: list[Any]) -> None:
        result = self.kernel(*[slots[slot] for slot in self.reads])
        if len(self.writes) == 1:
            slots[self.writes[0]] = result
        else:
            for slot, value in zip(self.writes, result, strict=True):
                slots[slot] = value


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
        slots = self.slots.copy()
        for slot, array in zip(self.inputs, arrays, strict=True):
            if slot is not None:
                slots[slot] = array
        with np.errstate(all="ignore"):
            for step, last_read in self.steps:
                step.run(slots)
                for slot in last_read:
                    slots[slot] = None
        return [slots[slot] for slot in self.outputs]


class Program:
    """A compiled graph, which serves any number of data sets through `bind`."""

    def __init__(self, outputs: Sequence[Variable], kernels: Callable = kernel_for) -> None:
        self.steps: list[Step] = []
        self.constants: list[Any] = []
        self.roots: dict[Variable, int] = {}
        slot_of: dict[Variable, int] = {}
        seen: dict[Any, tuple[int, ...]] = {}

        def new_slot(value: Any = None) -> int:
            self.constants.append(value)
            return len(self.constants) - 1

        def slot(variable: Variable) -> int:
            if variable not in slot_of:
                if not isinstance(variable, Constant):
                    slot_of[variable] = self.roots[variable] = new_slot()
                else:
                    value = lift(variable.data) if is_numeric(variable) else variable.data
                    scalar = is_numeric(variable) and np.size(variable.data) == 1
                    key = (variable.type, value.tobytes()) if scalar else variable
                    if key not in seen:
                        seen[key] = (new_slot(value),)
                    slot_of[variable] = seen[key][0]
            return slot_of[variable]

        for node in toposort(outputs):
            reads = tuple(map(slot, node.inputs))
            # Comparing Ops that hold graphs costs more than evaluating one twice.
            key = (id(node.op) if hasattr(node.op, "fgraph") else node.op, reads)
            if key not in seen:
                seen[key] = tuple(new_slot() for _ in node.outputs)
                self.steps.append(Step(kernels(node.op, node), reads, seen[key]))
            slot_of.update(zip(node.outputs, seen[key], strict=True))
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

"""Evaluates per-observation graphs at chosen observations only.

Indexing the result would still compute every row, so on long data the index is pushed down
through the graph to the constants. That is what lets 100,000 trials of 20 conditions cost 20 rows.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor.basic import Join
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.special import LogSoftmax, LogSumExp, Softmax
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from pymc_mdl.model.description import ModelDescription
from pymc_mdl.tensor.batched import Program
from pymc_mdl.tensor.batched.scrambled import scrambled_program

LONG = 64
"""With fewer observations than this, rebuilding the graph costs more than it saves."""

type Picks = tuple[Variable | None, ...]
"""For each axis an index vector, or None to keep the axis whole."""


class _Picker:
    """``pick(x, picks)`` has a first axis of picked rows, or of length one, then the kept axes."""

    def __init__(self) -> None:
        self.done: dict[tuple[Variable, Picks], Variable] = {}

    def __call__(self, x: Variable, picks: Picks) -> Variable:
        if (x, picks) not in self.done:
            self.done[x, picks] = self.build(x, picks)
        return self.done[x, picks]

    def build(self, x: Variable, picks: Picks) -> Variable:
        kept = [axis for axis, pick in enumerate(picks) if pick is None]
        picked = [a for a, pick in enumerate(picks) if pick is not None and not x.broadcastable[a]]
        if not picked:
            return x.dimshuffle(["x", *kept])
        pushed = None if x.owner is None else self.push(x, picks, kept)
        if pushed is not None:
            return pushed
        return x.dimshuffle(picked + kept)[*(picks[axis] for axis in picked)]

    def push(self, x: Variable, picks: Picks, kept: list[int]) -> Variable | None:
        op, inputs = x.owner.op, x.owner.inputs
        if isinstance(op, SpecifyShape):
            return self(inputs[0], picks)
        if isinstance(op, Elemwise):
            return op(*(self(y, picks) for y in inputs), return_list=True)[x.index]
        if isinstance(op, DimShuffle):
            source = {axis: place for place, axis in enumerate(op.new_order) if axis != "x"}
            inner = tuple(picks[source[a]] if a in source else None for a in range(op.input_ndim))
            inner_kept = [axis for axis, pick in enumerate(inner) if pick is None]
            order = [op.new_order[place] for place in kept]
            new_order = ["x" if axis == "x" else 1 + inner_kept.index(axis) for axis in order]
            return self(inputs[0], inner).dimshuffle([0, *new_order])
        if isinstance(op, CAReduce | LogSumExp) and op.axis is not None:
            rest = iter(picks)
            inner = tuple(None if a in op.axis else next(rest) for a in range(inputs[0].ndim))
            axes = [1 + sum(pick is None for pick in inner[:axis]) for axis in op.axis]
            if isinstance(op, LogSumExp):
                return pt.logsumexp(self(inputs[0], inner), axis=axes)
            return op.clone(axis=axes)(self(inputs[0], inner))
        if isinstance(op, Softmax | LogSoftmax) and set(op.axis or [-1]) <= set(kept):
            function = pt.special.softmax if isinstance(op, Softmax) else pt.special.log_softmax
            return function(self(inputs[0], picks), axis=tuple(1 + kept.index(a) for a in op.axis))
        if isinstance(op, Join) and op.axis in kept:
            parts = [self(y, picks) for y in inputs]
            index = next(pick for pick in picks if pick is not None)
            rows = index.dimshuffle([0, *"x" * len(kept)])
            return pt.concatenate([pt.second(rows, y) for y in parts], 1 + kept.index(op.axis))
        if isinstance(op, Subtensor) and op.idx_list[:1] == (slice(None),):
            if all(pick is None for pick in picks[1:]):
                return op(self(inputs[0], (picks[0], *[None] * (inputs[0].ndim - 1))), *inputs[1:])
            return None
        if isinstance(op, AdvancedSubtensor) and op.idx_list == tuple(range(len(inputs) - 1)):
            return self.push_into_indices(inputs[0], inputs[1:], picks)
        if isinstance(getattr(op, "core_op", op), Dot) and x.ndim == 2:
            return self.push_into_product(inputs[0], inputs[1], picks)
        if isinstance(op, Blockwise):
            loops = op.batch_ndim(x.owner)
            if kept == list(range(loops, x.ndim)):
                cut = [self(y, picks[:loops] + (None,) * (y.ndim - loops)) for y in inputs]
                return op(*cut, return_list=True)[x.index]
        return None

    def push_into_indices(
        self, source: Variable, indices: list[Variable], picks: Picks
    ) -> Variable | None:
        depth = max(index.ndim for index in indices)
        if any(pick is None for pick in picks[:depth]) or any(i.dtype == "bool" for i in indices):
            return None
        chosen = [self(pt.atleast_Nd(index, n=depth), picks[:depth]) for index in indices]
        return self(source, (*chosen, *picks[depth:]))

    def push_into_product(self, a: Variable, b: Variable, picks: Picks) -> Variable:
        if picks[1] is None or b.broadcastable[1]:
            product = pt.dot(self(a, (picks[0], None)), b)
            return product if picks[1] is None else product[:, 0]
        if picks[0] is None:
            return pt.dot(self(b, (None, picks[1])), a.T)
        return (self(a, (picks[0], None)) * self(b, (None, picks[1]))).sum(1)


class RowGraphs(NamedTuple):
    """Graphs whose leading axes broadcast against one variable's observations."""

    graphs: Sequence[tuple[Variable, int]]
    """Each with its number of further, core axes."""
    shape: tuple[int, ...]
    rows: np.ndarray
    """The observations wanted, as positions in the raveled shape."""


def whole(graphs: Sequence[Variable]) -> RowGraphs:
    """Graphs that belong to no observation, as one row."""
    return RowGraphs([(graph, graph.ndim) for graph in graphs], (), np.zeros(1, int))


def row_function(
    description: ModelDescription,
    key: Hashable,
    inputs: Sequence[Variable],
    groups: Sequence[RowGraphs],
    scrambled: bool = False,
) -> Callable[..., list[np.ndarray]]:
    """A batched function that gives each graph, for groups with rows, as (row, *core, *batch).

    Calls with the very same graphs share their program. So do those with one `key`, unless None.
    """
    sizes = [int(np.prod(group.shape)) for group in groups]
    pushed = tuple(
        size >= LONG and len(group.rows) <= size / 2
        for size, group in zip(sizes, groups, strict=True)
    )

    def build() -> tuple[Program, list[Picks]]:
        outputs, indices, pick = [], [], _Picker()
        for group, push in zip(groups, pushed, strict=True):
            picks = tuple(pt.lvector() for _ in group.shape) if push else ()
            indices.append(picks)
            for graph, core in group.graphs:
                padded = pt.atleast_Nd(graph, n=len(group.shape) + core)
                outputs.append(pick(padded, picks + (None,) * core) if push else padded)
        return scrambled_program(outputs, inputs) if scrambled else Program(outputs), indices

    content = (tuple((tuple(g.graphs), len(g.shape)) for g in groups), pushed, scrambled)
    shared = partial(description.once, content, build)
    program, indices = (
        shared() if key is None else description.once((key, pushed, scrambled), shared)
    )
    wanted: list[int] = []
    values, selections, position = dict(description.values), [], 0
    for group, picks, size in zip(groups, indices, sizes, strict=True):
        if len(group.rows):
            index = np.unravel_index(group.rows, group.shape) if group.shape else ()
            values.update(zip(picks, index, strict=False))
            whole = len(group.rows) == size and bool((np.diff(group.rows) > 0).all())
            shape = (len(group.rows),) if picks else group.shape
            wanted += range(position, position + len(group.graphs))
            selections += [(shape, None if picks or whole else index)] * len(group.graphs)
        position += len(group.graphs)
    function = program.bind(inputs, values, wanted)

    def evaluate(*arrays: np.ndarray) -> list[np.ndarray]:
        results = []
        for result, (shape, index) in zip(function(*arrays), selections, strict=True):
            rest = result.shape[len(shape) :]
            if result.shape[: len(shape)] != shape:
                result = np.broadcast_to(result, shape + rest)
            results.append(
                result.reshape(math.prod(shape), *rest) if index is None else result[index]
            )
        return results

    return evaluate

"""Evaluates a model's graphs at any number of points, a chunk at a time."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from pymc_mdl.model.description import ModelDescription
from pymc_mdl.tensor.batched import batch, unbatch
from pymc_mdl.tensor.chunks import chunks_of
from pymc_mdl.tensor.dependence import calls_black_box
from pymc_mdl.tensor.ops import ops_in

type OnPoints = Callable[[np.ndarray], list[np.ndarray]]


def graph_width(description: ModelDescription, graphs: Sequence[Variable]) -> int:
    """About how many entries the largest array of a graph has at one point."""
    arrays = [
        x.data if isinstance(x, Constant) else description.values.get(x) for x in ancestors(graphs)
    ]
    # A matrix is usually multiplied by a vector, which leaves one entry a row.
    sizes = [
        max(max(a.shape), a.size // 16) for a in arrays if isinstance(a, np.ndarray) and a.ndim
    ]
    return max([1, *sizes, *(variable.size for variable in description.depended_on(graphs))])


def is_costly(description: ModelDescription, graphs: Sequence[Variable]) -> bool:
    """Whether the graphs call a black box at each point, which may take any time."""
    return calls_black_box(graphs, [variable.value for variable in description.free])


def has_scan(graphs: Sequence[Variable]) -> bool:
    return any(isinstance(op, Scan) for op in ops_in(graphs))


def on_points(
    description: ModelDescription, inputs: Sequence[Variable], outputs: Sequence[Variable]
) -> OnPoints:
    """A function of (point, entry) arrays that hold the inputs, raveled and joined."""
    function = description.compile(inputs, outputs)
    shapes = [x.type.shape for x in inputs]
    edges = np.cumsum([0, *(int(np.prod(shape)) for shape in shapes)])
    width = max(graph_width(description, outputs), edges[-1])
    loops = has_scan(outputs)

    def on_chunk(points: np.ndarray) -> list[np.ndarray]:
        columns = batch(points)
        with np.errstate(invalid="ignore"):
            arrays = [
                columns[start:stop].reshape(*shape, 1, len(points)).astype(x.dtype, copy=False)
                for x, shape, (start, stop) in zip(inputs, shapes, pairwise(edges), strict=True)
            ]
        try:
            return [unbatch(result, len(points)) for result in function(*arrays)]
        except IndexError:
            # An integer outside its support was used as an index. Only its point is spoiled.
            if len(points) > 1:
                return joined([on_chunk(half) for half in np.array_split(points, 2)])
            if any(output.ndim for output in outputs):
                raise
            return [np.full(1, np.nan) for _ in outputs]

    def joined(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    return lambda points: joined(
        [on_chunk(points[chunk]) for chunk in chunks_of(len(points), width, loops)]
    )

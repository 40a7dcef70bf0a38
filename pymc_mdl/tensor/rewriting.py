"""The few rewrites of PyTensor's that graphs need before they are evaluated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pytensor
from pytensor.graph.basic import Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.linalg.solvers.general import Solve, solve
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor.type import XTensorType


@contextmanager
def quick_graphs() -> Iterator[None]:
    """Skip the stack trace that PyTensor stores with each new node: a third of building time."""
    with pytensor.config.change_flags(traceback__limit=0):
        yield


def safe_to_rewrite(outputs: Sequence[Variable]) -> FunctionGraph:
    """A copy of the graph, on the same inputs, whose values PyTensor's rewrites will keep."""
    graph = FunctionGraph(outputs=list(outputs), clone=True, copy_inputs=False, copy_orphans=False)
    for node in list(graph.apply_nodes):
        op = getattr(node.op, "core_op", None)
        if isinstance(op, Solve) and op.assume_a == "pos" and not op.lower:
            # One of them reads the lower triangle, whichever the solver was told to read.
            a, b = node.inputs
            solved = solve(a.mT.conj(), b, assume_a="pos", lower=True, b_ndim=op.b_ndim)
            graph.replace(node.outputs[0], solved)
    return graph


def rewritten(outputs: Sequence[Variable], *rewrites: str) -> list[Variable]:
    """A rewritten copy of the graph, on the same inputs."""
    graph = safe_to_rewrite(outputs)
    # Folding constants would start a compiler, and the evaluator folds them anyway.
    with pytensor.config.change_flags(cxx=""):
        return list(rewrite_graph(graph, include=rewrites, clone=False).outputs)


def without_dims(outputs: Sequence[Variable]) -> list[Variable]:
    """Lower ``pymc.dims`` operations to plain tensor ones."""
    outputs = [x.values if isinstance(x.type, XTensorType) else x for x in outputs]
    if any(isinstance(x.type, XTensorType) for x in ancestors(outputs)):
        return rewritten(outputs, "lower_xtensor")
    return outputs


def lowered(outputs: Sequence[Variable]) -> list[Variable]:
    """A log density in plain tensors, free of random variables that were kept for their shape."""
    outputs = without_dims(outputs)
    if any(isinstance(x.type, RandomType) for x in ancestors(outputs)):
        return rewritten(outputs, "ShapeOpt", "canonicalize")
    return outputs


def stabilised(outputs: Sequence[Variable]) -> list[Variable]:
    """The forms that PyMC's samplers evaluate, such as softplus for the log of a sigmoid."""
    return rewritten(outputs, "canonicalize", "stabilize")

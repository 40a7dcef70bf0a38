"""The few rewrites of PyTensor's that graphs need before they are evaluated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pytensor
from pytensor.graph.basic import Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor.type import XTensorType

_UNSAFE = ("psd_solve_to_chol_solve",)
"""It reads a matrix's lower triangle even where the solver was told to read the upper one."""


@contextmanager
def quick_graphs() -> Iterator[None]:
    """Skip the stack trace that PyTensor stores with each new node: a third of building time."""
    with pytensor.config.change_flags(traceback__limit=0):
        yield


def rewritten(outputs: Sequence[Variable], *rewrites: str) -> list[Variable]:
    """A rewritten copy of the graph, on the same inputs."""
    graph = FunctionGraph(outputs=list(outputs), clone=True, copy_inputs=False, copy_orphans=False)
    # Folding constants would start a compiler, and the evaluator folds them anyway.
    with pytensor.config.change_flags(cxx=""):
        return list(rewrite_graph(graph, include=rewrites, exclude=_UNSAFE, clone=False).outputs)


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

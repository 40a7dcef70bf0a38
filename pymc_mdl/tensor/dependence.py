"""Which parts of a graph depend on an input, and whether they may jump with it."""

from collections.abc import Iterable, Iterator, Sequence

import pytensor.scalar as ps
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.shape import Shape, Shape_i

from pymc_mdl.tensor.batched.rules import is_numeric, lacks_kernel
from pymc_mdl.tensor.ops import ROUNDING, scalar_op_of

_STEPS = ROUNDING | ps.Trunc | ps.Sign | ps.IntDiv | ps.Mod | ps.ArcTan2
_OWN_OPS = ("pytensor.tensor", "pytensor.sparse", "pymc.distributions", "pymc_mdl.")
_GRADIENT_RULES = ("pullback", "L_op", "grad")


def _moving_nodes(graphs: Sequence[Variable], sources: Sequence[Variable]) -> Iterator:
    """The nodes whose values depend on the sources, those inside a scan or a subgraph included."""
    moving = set(sources)
    for node in toposort(graphs):
        if moving.isdisjoint(node.inputs) or isinstance(node.op, Shape | Shape_i):
            continue
        moving.update(node.outputs)
        if isinstance(node.op, RNGConsumerOp):
            continue
        if hasattr(node.op, "inner_outputs"):
            floats = [x for x in node.op.inner_inputs if "float" in getattr(x.type, "dtype", "")]
            yield from _moving_nodes(node.op.inner_outputs, floats)
        else:
            yield node


def _has_no_gradient(op: Op) -> bool:
    """Such an Op makes no claim to be smooth."""
    kind = type(getattr(op, "core_op", op))
    return all(getattr(kind, rule, None) is getattr(Op, rule, None) for rule in _GRADIENT_RULES)


def may_jump(graphs: Sequence[Variable], source: Variable) -> bool:
    for node in _moving_nodes(graphs, [source]):
        op = node.op.scalar_op if isinstance(node.op, Elemwise) else node.op
        discrete = any(is_numeric(x) and "float" not in x.dtype for x in node.outputs)
        if discrete or isinstance(op, _STEPS | IfElse) or _has_no_gradient(node.op):
            return True
    return False


def calls_black_box(graphs: Sequence[Variable], sources: Sequence[Variable]) -> bool:
    """Whether each new value of the sources runs a solver or a function of the user's."""
    ops = (getattr(node.op, "core_op", node.op) for node in _moving_nodes(graphs, sources))
    return any(lacks_kernel(op) and not type(op).__module__.startswith(_OWN_OPS) for op in ops)


def uses_values(graphs: Sequence[Variable], source: Variable) -> bool:
    """Whether the graphs depend on more of the source than its shape."""
    return any(True for _ in _moving_nodes(graphs, [source]))


def log_gamma_inputs(graph: Variable, source: Variable) -> list[Variable]:
    """What depends on the source and goes into a log gamma function, or a subgraph with one."""
    moving = moved_by([graph], [source])
    return [
        x for node in filter(_has_log_gamma, toposort([graph])) for x in node.inputs if x in moving
    ]


def _has_log_gamma(node: Apply) -> bool:
    inner = toposort(getattr(node.op, "inner_outputs", []))
    return isinstance(scalar_op_of(node.outputs[0]), ps.GammaLn) or any(map(_has_log_gamma, inner))


def value_inputs(x: Variable) -> list[Variable]:
    """The inputs that matter for more than their shape."""
    if x.owner is None or isinstance(x.owner.op, Shape | Shape_i):
        return []
    return x.owner.inputs[isinstance(scalar_op_of(x), ps.Second) :]


def moved_by(graphs: Sequence[Variable], sources: Iterable[Variable]) -> set[Variable]:
    """The sources, and all in the graphs whose values depend on more of them than their shapes."""
    moving = set(sources)
    for node in toposort(graphs):
        if not moving.isdisjoint(value_inputs(node.outputs[0])):
            moving.update(node.outputs)
    return moving

"""What a model's graph reveals: random effects, possible jumps, and data hidden in constants."""

from collections.abc import Iterator, Sequence

import numpy as np
import pytensor.scalar as ps
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import toposort, walk
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.shape import Shape, Shape_i

from pymc_mdl.graph.batched.rules import is_numeric
from pymc_mdl.graph.description import FreeVariable, ModelDescription
from pymc_mdl.graph.support import limit_graphs
from pymc_mdl.numerics.lags import echoes

_STEPS = ps.Floor | ps.Ceil | ps.Trunc | ps.Sign | ps.IntDiv | ps.Mod | ps.ArcTan2
_ROUNDING = ps.RoundHalfToEven | ps.RoundHalfAwayFromZero


def pooled_by_prior(description: ModelDescription) -> tuple[str, str] | None:
    """A variable outside the likelihood and the effects whose prior it sets, if there are such."""
    used = [variable for variable in description.in_likelihood if not variable.imputed]
    children: dict[FreeVariable, list[FreeVariable]] = {}
    for variable in used:
        limits = [x for _, x in limit_graphs(variable) if isinstance(x, Variable)]
        inputs = variable.rv.owner.inputs
        # An Op holds its limits broadcast, so they are told apart by what they are made from.
        cores = {_without_broadcasts(x) for x in limits}
        shaping = [x for x in inputs if _without_broadcasts(x) not in cores]
        for parent in description.depended_on(shaping):
            if parent not in used:
                children.setdefault(parent, []).append(variable)
    for potential in description.potentials_with("prior"):
        tied = description.depended_on([potential.value])
        for parent in (variable for variable in tied if variable not in used):
            children.setdefault(parent, []).extend(
                variable for variable in tied if variable in used
            )
    for parent, effects in children.items():
        if sum(effect.size for effect in set(effects)) > 1:
            return parent.name, effects[0].name
    return None


def _without_broadcasts(x: Variable) -> Variable:
    while x.owner is not None and type(x.owner.op).__name__ in ("DimShuffle", "Alloc"):
        x = x.owner.inputs[0]
    return x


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


def may_jump(graphs: Sequence[Variable], source: Variable) -> bool:
    for node in _moving_nodes(graphs, [source]):
        op = node.op.scalar_op if isinstance(node.op, Elemwise) else node.op
        discrete = any(is_numeric(x) and "float" not in x.dtype for x in node.outputs)
        if discrete or isinstance(op, _STEPS | _ROUNDING | IfElse):
            return True
    return False


def uses_values(graphs: Sequence[Variable], source: Variable) -> bool:
    """Whether the graphs depend on more of the source than its shape."""
    return any(True for _ in _moving_nodes(graphs, [source]))


def has_log_gamma(graph: Variable, source: Variable) -> bool:
    nodes = _moving_nodes([graph], [source])
    return any(isinstance(getattr(node.op, "scalar_op", None), ps.GammaLn) for node in nodes)


def _value_inputs(x: Variable) -> list[Variable]:
    """The inputs that matter for more than their shape."""
    if x.owner is None or isinstance(x.owner.op, Shape | Shape_i):
        return []
    return x.owner.inputs[isinstance(getattr(x.owner.op, "scalar_op", None), ps.Second) :]


def hidden_observations(
    description: ModelDescription, graphs: Sequence[Variable], ignored: Sequence[Variable] = ()
) -> tuple[str, str] | None:
    """An observed variable that the graphs use as a predictor, and how; None if there is none."""
    roots = [x for x in walk(graphs, _value_inputs) if x.owner is None and x not in ignored]
    for observed in description.observed:
        if observed.value in roots:
            return observed.name, "is itself a predictor of other observations"
        data = description.values[observed.value]
        for root in roots:
            array = root.data if isinstance(root, Constant) else description.values.get(root)
            if is_numeric(root) and array is not None and echoes(np.asarray(array), data):
                holder = f"{root.name!r}" if root.name else "a constant"
                return observed.name, f"is repeated, as it is or shifted, in {holder}"
    return None

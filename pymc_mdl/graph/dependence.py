"""What a model's graph reveals: random effects, possible jumps, and data hidden in constants."""

from collections.abc import Iterator, Sequence

import numpy as np
import pytensor.scalar as ps
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Max, Min
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.shape import Shape, Shape_i

from pymc_mdl.graph.batched.rules import is_numeric
from pymc_mdl.graph.description import FreeVariable, ModelDescription
from pymc_mdl.graph.support import limit_graphs

_STEPS = ps.Floor | ps.Ceil | ps.Trunc | ps.Sign | ps.IntDiv | ps.Mod | ps.ArcTan2
_ROUNDING = ps.RoundHalfToEven | ps.RoundHalfAwayFromZero
_KINKS = ps.Clip | ps.Maximum | ps.Minimum | ps.Abs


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
    for parent, effects in children.items():
        if sum(effect.size for effect in effects) > 1:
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


def smoothness(graphs: Sequence[Variable], sources: Sequence[Variable]) -> tuple[bool, bool]:
    """Whether the graphs may jump, and whether they may have flat pieces, as the sources move."""
    jumps = kinks = False
    for node in _moving_nodes(graphs, sources):
        op = node.op.scalar_op if isinstance(node.op, Elemwise) else node.op
        discrete = any(is_numeric(x) and "float" not in x.dtype for x in node.outputs)
        jumps |= discrete or isinstance(op, _STEPS | _ROUNDING | IfElse)
        kinks |= isinstance(op, _KINKS | Max | Min)
    return jumps, jumps or kinks


def uses_values(graphs: Sequence[Variable], source: Variable) -> bool:
    """Whether the graphs depend on more of the source than its shape."""
    return any(True for _ in _moving_nodes(graphs, [source]))


def has_log_gamma(graph: Variable, source: Variable) -> bool:
    nodes = _moving_nodes([graph], [source])
    return any(isinstance(getattr(node.op, "scalar_op", None), ps.GammaLn) for node in nodes)


def hidden_observations(
    description: ModelDescription, graphs: Sequence[Variable], ignored: Sequence[Variable] = ()
) -> tuple[str, str] | None:
    """An observed variable that the graphs use as a predictor, and how; None if there is none."""
    roots = [x for x in ancestors(graphs) if x.owner is None and x not in ignored]
    for observed in description.observed:
        if observed.value in roots:
            return observed.name, "is itself a predictor of other observations"
        data = description.values[observed.value]
        for root in roots:
            array = root.data if isinstance(root, Constant) else description.values.get(root)
            if is_numeric(root) and array is not None and _echoes(np.asarray(array), data):
                holder = f"{root.name!r}" if root.name else "a constant"
                return observed.name, f"is repeated, as it is or shifted, in {holder}"
    return None


def _echoes(array: np.ndarray, data: np.ndarray) -> bool:
    """Whether the array, or a column or row of it, is the data at some lag and in some code."""
    if data.size < 2 or array.size < 2 or array.ndim > data.ndim + 1:
        return False
    array, data = np.squeeze(array), np.squeeze(data)
    if array.shape == data.shape and np.array_equal(array, data):
        return bool(np.ptp(data) > 0)
    candidates = [array] if array.ndim == data.ndim else []
    if array.ndim == data.ndim + 1:
        candidates += [*np.moveaxis(array, -1, 0)[:256], *array[:256]]
    for candidate in candidates:
        for x in {candidate.shape: candidate, candidate.T.shape: candidate.T}.values():
            if _is_lag(x, data) or (x.shape == x.T.shape and x.ndim > 1 and _is_lag(x.T, data)):
                return True
    return False


def _is_lag(x: np.ndarray, data: np.ndarray, longest: int = 12) -> bool:
    for axis in range(data.ndim):
        a, b = np.moveaxis(x, axis, 0), np.moveaxis(data, axis, 0)
        if a.shape[1:] != b.shape[1:] or abs(len(a) - len(b)) > longest:
            continue
        for lag in range(-min(longest, len(b) // 2), min(longest, len(b) // 2) + 1):
            first, second = a[max(lag, 0) :], b[max(-lag, 0) :]
            length = min(len(first), len(second))
            # Equal rows, as placeholder counts have, are the same at every lag and so show none.
            if lag and (second[:length] == second[:1]).all():
                continue
            if _agrees(first[:length].ravel(), second[:length].ravel(), lagged=lag != 0):
                return True
    return False


def _agrees(x: np.ndarray, y: np.ndarray, lagged: bool) -> bool:
    """Whether x follows y too closely for chance."""
    x, y = x[:4096].astype(float), y[:4096].astype(float)
    changes = np.count_nonzero(np.diff(y))
    if changes >= 3 and np.array_equal(x, y):
        return True
    if not lagged or changes < 8:
        return False
    # A lag may be recoded as ±1 or centred, and the first trial of each block holds a filler.
    # So look for one line through nearly all points, in data that chance could not put on it.
    steps = np.flatnonzero(np.diff(y))
    slope = np.median(np.diff(x)[steps] / np.diff(y)[steps])
    with np.errstate(invalid="ignore"):
        rest = x - slope * y
        on_line = np.isclose(rest, np.median(rest))
    misses = len(y) - on_line.sum()
    return bool(slope != 0 and misses <= (changes - 8) / 6 and np.ptp(np.diff(y)) > 0)

"""Forward-mode derivatives of a graph that stay finite wherever the true derivative is.

PyTensor supplies each Op's derivative. The chain rule is applied here because a term that one
factor makes exactly zero must be zero: ``sqrt(0)``, ``0**a`` and the branch that a ``switch``
does not take would otherwise spread NaN.
"""

from collections.abc import Mapping, Sequence
from functools import reduce, singledispatch
from operator import add
from typing import Any

import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import ViewOp
from pytensor.gradient import DisconnectedType, NullTypeGradError, pullback, pushforward
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.null_type import NullType
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan
from pytensor.tensor import basic, extra_ops, special, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Prod, Sum
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.sort import SortOp

from pymc_mdl.core.errors import UnsupportedModelError

type Tangent = Variable | None
"""None stands for a derivative that is zero by structure."""


class NoDerivativeError(UnsupportedModelError):
    """An Op between the parameters and the likelihood has no derivative."""

    def __init__(self, op: object) -> None:
        super().__init__(op)

    def __str__(self) -> str:
        return (
            f"The likelihood passes through {self.args[0]}, which has no derivative. Write that "
            "step with PyTensor operations, or compare the models by evidence and LOO."
        )


class ChainProduct(ps.Composite):
    """a * b, except that an exact zero wins over infinity and NaN."""

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        return [cotangents[0] * inputs[1], cotangents[0] * inputs[0]]


_a, _b = ps.float64(), ps.float64()
_chain_product = Elemwise(
    ChainProduct([_a, _b], [ps.switch(ps.eq(_a, 0) | ps.eq(_b, 0), 0.0, _a * _b)])
)


def chain(a: Any, b: Any) -> Variable:
    """The product of two factors in a chain rule: zero if either is exactly zero."""
    return _chain_product(pt.cast(a, "float64"), pt.cast(b, "float64"))


class Direction:
    """Differentiates along the direction that `seeds` gives for some inputs, sharing all work."""

    def __init__(self, seeds: Mapping[Variable, Variable]) -> None:
        self.known: dict[Variable, Tangent] = dict(seeds)

    def __call__(self, *outputs: Variable) -> list[Tangent]:
        known = self.known
        for node in toposort(outputs, blockers=list(known)):
            incoming = [known.get(variable) for variable in node.inputs]
            slopes: Sequence[Tangent] = [None] * len(node.outputs)
            if any(t is not None for t in incoming) and any(map(_is_float, node.outputs)):
                slopes = _rule(node.op, node, incoming)
            for output, slope in zip(node.outputs, slopes, strict=True):
                known.setdefault(output, slope)
        return [known.get(output) for output in outputs]


def _is_float(variable: Variable) -> bool:
    return str(getattr(variable.type, "dtype", "")).startswith("float")


def or_zero(tangent: Tangent, variable: Variable) -> Variable:
    return pt.zeros_like(variable, dtype="float64") if tangent is None else tangent


@singledispatch
def _rule(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    stand_ins = [x if t is None else x.type() for x, t in zip(node.inputs, incoming, strict=True)]
    moving = [position for position, tangent in enumerate(incoming) if tangent is not None]
    outputs = node.clone_with_new_inputs(stand_ins).outputs
    floats = [output for output in outputs if _is_float(output)]
    seeds = [stand_ins[position].type() for position in moving]
    try:
        # One input at a time: PyTensor drops terms when one cotangent is built from another.
        parts = [
            pushforward(floats, [stand_ins[i]], [seed], disconnected_outputs="ignore")
            for i, seed in zip(moving, seeds, strict=True)
        ]
    except (NotImplementedError, NullTypeGradError) as error:
        raise NoDerivativeError(str(op)) from error
    results = [reduce(add, terms) for terms in zip(*parts, strict=True)]
    restore = {stand_ins[i]: node.inputs[i] for i in moving}
    restore |= {seed: pt.cast(incoming[i], seed.dtype) for seed, i in zip(seeds, moving)}  # noqa: B905
    by_output = dict(zip(floats, substitute(results, restore), strict=True))
    return [by_output.get(output) for output in outputs]


def substitute(outputs: Sequence[Variable], new: Mapping[Variable, Variable]) -> list[Variable]:
    """Rebuild only the nodes that depend on a replaced variable, and never the originals."""
    known = dict(new)
    for node in toposort(outputs, blockers=list(new)):
        if any(variable in known for variable in node.inputs):
            inputs = [known.get(variable, variable) for variable in node.inputs]
            rebuilt = _rebuilt(node, inputs)
            known |= {a: b for a, b in zip(node.outputs, rebuilt.outputs) if a not in new}  # noqa: B905
    return [known.get(output, output) for output in outputs]


def _rebuilt(node: Apply, inputs: list[Variable]) -> Apply:
    # A random variable would infer its static shape anew, which is most of the time of reading.
    if (
        isinstance(node.op, RandomVariable)
        and inputs[1] is node.inputs[1]
        and all(new.type == old.type for new, old in zip(inputs, node.inputs, strict=True))
    ):
        return Apply(node.op, inputs, [output.clone() for output in node.outputs])
    return node.clone_with_new_inputs(inputs, strict=False)


@_rule.register(DimShuffle)
@_rule.register(Sum)
@_rule.register(Reshape)
@_rule.register(SpecifyShape)
@_rule.register(basic.Alloc)
@_rule.register(basic.ExtractDiag)
@_rule.register(basic.Split)
@_rule.register(subtensor.Subtensor)
@_rule.register(subtensor.AdvancedSubtensor)
def _linear_in_first(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    if incoming[0] is None:
        return [None] * len(node.outputs)
    return op(incoming[0], *node.inputs[1:], return_list=True)


@_rule.register(ViewOp)
@_rule.register(CheckAndRaise)
def _unchecked(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return incoming[:1]


@_rule.register(extra_ops.CumOp)
def _cumulative(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return (_linear_in_first if op.mode == "add" else _rule.dispatch(object))(op, node, incoming)


@_rule.register(Prod)
def _running_product(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    [output] = node.outputs
    return [chain(pullback(output, node.inputs[0], pt.ones_like(output)), incoming[0]).sum(op.axis)]


@_rule.register(SortOp)
def _sort(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return [pt.take_along_axis(incoming[0], pt.argsort(node.inputs[0], op.axis), op.axis)]


@_rule.register(basic.Join)
def _join(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return [op(*map(or_zero, incoming, node.inputs))]


@_rule.register(basic.MakeVector)
def _make_vector(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    zero = pt.constant(0.0, dtype="float64")
    return [basic.MakeVector("float64")(*(zero if t is None else t for t in incoming))]


@_rule.register(subtensor.IncSubtensor)
@_rule.register(subtensor.AdvancedIncSubtensor)
def _write(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return [op(*map(or_zero, incoming[:2], node.inputs[:2]), *node.inputs[2:])]


@_rule.register(Dot)
@_rule.register(Blockwise)
def _product(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    if not isinstance(getattr(op, "core_op", op), Dot):
        return _rule.dispatch(object)(op, node, incoming)
    (a, b), (da, db) = node.inputs, incoming
    terms = [op(x, y) for x, y in ((da, b), (a, db)) if x is not None and y is not None]
    return [reduce(add, terms)]


@_rule.register(Elemwise)
def _elemwise(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    if len(node.outputs) > 1:
        raise NoDerivativeError(str(op))
    scalar_op, [output] = op.scalar_op, node.outputs
    if isinstance(scalar_op, ps.Switch):
        if incoming[1] is None and incoming[2] is None:
            return [None]
        terms = [pt.switch(node.inputs[0], *(0.0 if t is None else t for t in incoming[1:]))]
    elif isinstance(scalar_op, ps.Second):
        terms = [] if incoming[1] is None else [incoming[1]]
    elif isinstance(scalar_op, ps.Add | ps.Identity | ps.Cast):
        terms = [t for t in incoming if t is not None]
    elif isinstance(scalar_op, ps.Sub | ps.Neg):
        *plus, minus = incoming
        if minus is None or (plus and plus[0] is not None):
            terms = [plus[0] if minus is None else plus[0] - minus]
        else:
            terms = [-minus]
    elif isinstance(scalar_op, ps.Mul | ChainProduct) and len(incoming) == 2:
        terms = [chain(x, t) for x, t in zip(node.inputs[::-1], incoming) if t is not None]  # noqa: B905
    else:
        moving = [position for position, t in enumerate(incoming) if t is not None]
        partials = _partials(node, moving)
        terms = [chain(p, incoming[i]) for i, p in zip(moving, partials) if p is not None]  # noqa: B905
    if not terms:
        return [None]
    total = reduce(add, terms)
    return [total if total.broadcastable == output.broadcastable else pt.second(output, total)]


def _partials(node: Apply, positions: list[int]) -> list[Tangent]:
    """An elementwise node's partial derivatives, lifted from its scalar Op's."""
    op, [output] = node.op.scalar_op, node.outputs
    if isinstance(op, ps.Sigmoid):
        return [output * pt.sigmoid(-node.inputs[0])]
    scalars = [ps.get_scalar_type(x.dtype)() for x in (*node.inputs, output)]
    lifted = dict(zip(scalars, (*node.inputs, output), strict=True))

    def lift(scalar: Variable) -> Variable:
        if scalar not in lifted:
            if scalar.owner is None:
                lifted[scalar] = pt.constant(scalar.data, ndim=output.ndim, dtype=scalar.dtype)
            else:
                results = Elemwise(scalar.owner.op)(
                    *map(lift, scalar.owner.inputs), return_list=True
                )
                lifted.update(zip(scalar.owner.outputs, results, strict=True))
        return lifted[scalar]

    try:
        slopes = op.pullback(scalars[:-1], scalars[-1:], [ps.constant(1.0, dtype="float64")])
    except NotImplementedError as error:
        raise NoDerivativeError(str(op)) from error
    wanted = [slopes[position] for position in positions]
    if any(isinstance(slope.type, NullType) for slope in wanted):
        raise NoDerivativeError(str(op))
    return [None if isinstance(s.type, DisconnectedType) else lift(s) for s in wanted]


@_rule.register(special.Softmax)
@_rule.register(special.LogSoftmax)
@_rule.register(special.LogSumExp)
def _normalising(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    shares = special.softmax(node.inputs[0], axis=op.axis)
    mean = chain(shares, incoming[0]).sum(op.axis, keepdims=not isinstance(op, special.LogSumExp))
    if isinstance(op, special.LogSumExp):
        return [mean]
    centred = incoming[0] - mean
    return [chain(shares, centred) if isinstance(op, special.Softmax) else centred]


@_rule.register(special.LogAddExp)
def _log_add_exp(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    pairs = zip(node.inputs, incoming, strict=True)
    return [reduce(add, [chain(pt.exp(x - node.outputs[0]), t) for x, t in pairs if t is not None])]


def _inner_tangents(node: Apply, inputs: Sequence[Variable], incoming: Sequence[Tangent]) -> Any:
    # Stand-ins keep two inputs apart when one variable fills both.
    stand_ins = [variable.type() for variable in node.op.inner_inputs]
    outputs = node.op.fgraph.bind(dict(zip(node.op.inner_inputs, stand_ins, strict=True)))
    seeds = {x: t for x, t in zip(stand_ins, incoming, strict=True) if t is not None}
    slopes = Direction(seeds)(*outputs)
    present = [slope for slope in slopes if slope is not None]
    restored = substitute([*outputs, *present], dict(zip(stand_ins, inputs, strict=True)))
    rest = iter(restored[len(outputs) :])
    return restored[: len(outputs)], [None if slope is None else next(rest) for slope in slopes]


@_rule.register(OpFromGraph)
def _op_from_graph(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    return _inner_tangents(node, node.inputs, incoming)[1]


@_rule.register(Scan)
def _scan(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    """A second scan that carries each state's derivative beside the state."""
    info = op.info
    if info.as_while or info.n_mit_mot or info.n_untraced_sit_sot:
        return _rule.dispatch(object)(op, node, incoming)
    lags = info.mit_sot_in_slices + info.sit_sot_in_slices
    states = slice(1 + info.n_seqs, 1 + info.n_seqs + len(lags))
    sequences, d_sequences = op.outer_seqs(node.inputs), op.outer_seqs(incoming)
    constants, d_constants = op.outer_non_seqs(node.inputs), op.outer_non_seqs(incoming)
    starts = [x[: -min(taps)] for x, taps in zip(node.inputs[states], lags, strict=True)]
    floats = [i for i, output in enumerate(node.outputs) if _is_float(output)]
    d_starts = {
        i: or_zero(incoming[states][i], node.inputs[states][i])[: -min(lags[i])]
        for i in floats
        if i < len(lags)
    }

    def recurrence(start: Variable, taps: tuple[int, ...]) -> Any:
        return start[0] if taps == (-1,) else {"initial": start, "taps": list(taps)}

    def step(*arguments: Variable) -> list[Variable]:
        given = iter(arguments)
        now = [next(given) for _ in sequences]
        d_now = [None if t is None else next(given) for t in d_sequences]
        past = [next(given) for taps in lags for _ in taps]
        d_past = [next(given) if i in d_starts else None for i, t in enumerate(lags) for _ in t]
        outputs, slopes = _inner_tangents(
            node, [*now, *past, *constants], [*d_now, *d_past, *d_constants]
        )
        return [*outputs[: len(lags)], *(or_zero(slopes[i], outputs[i]) for i in floats)]

    results = pytensor.scan(
        step,
        sequences=[*sequences, *(t for t in d_sequences if t is not None)],
        outputs_info=[
            *map(recurrence, starts, lags),
            *(recurrence(d_starts[i], lags[i]) if i in d_starts else None for i in floats),
        ],
        n_steps=node.inputs[0],
        return_list=True,
        return_updates=False,
    )
    slopes = dict(zip(floats, results[len(lags) :], strict=True))
    slopes |= {i: pt.concatenate([start, slopes[i]]) for i, start in d_starts.items()}
    return [slopes.get(i) for i in range(len(node.outputs))]

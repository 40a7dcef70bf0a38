"""Derivatives of Ops that hold a graph or an Op: OpFromGraph, ``scan`` and Blockwise."""

from collections.abc import Sequence
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Variable
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise

from pymc_mdl.tensor.tangents.direction import (
    Direction,
    NoDerivativeError,
    Tangent,
    check_not_differenced,
    from_pytensor,
    is_differentiable,
    or_zero,
    rule_for,
)
from pymc_mdl.tensor.tangents.substitution import substitute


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


@rule_for.register(OpFromGraph)
def _op_from_graph(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    if op.pullback_overrides is None and type(op).pullback is OpFromGraph.pullback:
        return _inner_tangents(node, node.inputs, incoming)[1]
    try:
        check_not_differenced(slopes := _inner_tangents(node, node.inputs, incoming)[1])
    except NoDerivativeError:
        return from_pytensor(op, node, incoming)
    return slopes


def through_core(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    """A Blockwise of the core Op's derivative."""
    core, inputs = op._create_dummy_core_node(node.inputs, return_dummy_inputs=True)
    moving = {position: t for position, t in enumerate(incoming) if t is not None}
    seeds = {inputs[i]: inputs[i].type.clone(dtype=t.dtype)() for i, t in moving.items()}
    slopes = Direction(seeds)(*core.outputs)
    present = [position for position, slope in enumerate(slopes) if slope is not None]
    if not present:
        return slopes
    derivative = OpFromGraph(
        [*inputs, *seeds.values()], [slopes[i] for i in present], on_unused_input="ignore"
    )
    sides = (
        [*op.inputs_sig, *(op.inputs_sig[i] for i in moving)],
        [op.outputs_sig[i] for i in present],
    )
    signature = "->".join(",".join(f"({','.join(axes)})" for axes in side) for side in sides)
    results = Blockwise(derivative, signature)(*node.inputs, *moving.values(), return_list=True)
    by_position = dict(zip(present, results, strict=True))
    return [by_position.get(position) for position in range(len(slopes))]


@rule_for.register(Scan)
def _scan(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    """A second scan that carries each state's derivative beside the state."""
    info = op.info
    if info.n_mit_mot or info.n_untraced_sit_sot:
        return from_pytensor(op, node, incoming)
    lags = info.mit_sot_in_slices + info.sit_sot_in_slices
    states = slice(1 + info.n_seqs, 1 + info.n_seqs + len(lags))
    sequences, d_sequences = op.outer_seqs(node.inputs), op.outer_seqs(incoming)
    constants, d_constants = op.outer_non_seqs(node.inputs), op.outer_non_seqs(incoming)
    starts = [x[: -min(taps)] for x, taps in zip(node.inputs[states], lags, strict=True)]
    floats = [i for i, output in enumerate(node.outputs) if is_differentiable(output)]
    d_starts = {
        i: or_zero(incoming[states][i], node.inputs[states][i])[: -min(lags[i])]
        for i in floats
        if i < len(lags)
    }
    steps = node.inputs[0]
    if info.as_while:
        steps = node.outputs[0].shape[0] + (min(lags[0]) if lags else 0)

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
        n_steps=steps,
        return_list=True,
        return_updates=False,
    )
    slopes = dict(zip(floats, results[len(lags) :], strict=True))
    slopes |= {i: pt.concatenate([start, slopes[i]]) for i, start in d_starts.items()}
    return [slopes.get(i) for i in range(len(node.outputs))]

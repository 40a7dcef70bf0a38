"""Kernels for Ops that hold a graph of their own: ``scan`` and OpFromGraph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply
from pytensor.scan.op import Scan
from pytensor.tensor import special as symbolic
from scipy import special

from pymc_mdl.tensor.batched.axes import aligned, lift, static
from pymc_mdl.tensor.batched.performed import Kernel, looped, unchecked
from pymc_mdl.tensor.batched.pieces import Pieces, split_by, taken, with_fixed
from pymc_mdl.tensor.batched.program import Function, Program
from pymc_mdl.tensor.batched.rules import kernel_for
from pymc_mdl.tensor.batched.value_check import Reference, reference_for


def _inner_function(op: Any) -> Function:
    return Program(op.inner_outputs).bind(op.inner_inputs, {})


@kernel_for.register(OpFromGraph)
def _op_from_graph(op: Any, node: Apply) -> Kernel:
    return _inner_function(op).in_pieces


@reference_for.register(OpFromGraph)
def _defining_graph(op: Any, node: Apply) -> tuple[Reference, Callable[[], Kernel]]:
    """For the Ops of this kind, such as softmax, that have a kernel of their own."""
    inner = _inner_function(op)
    return lambda inputs: [static(y) for y in inner(*map(lift, inputs))], lambda: inner.in_pieces


kernel_for.register(symbolic.XLogY, lambda op, node: special.xlogy)
kernel_for.register(symbolic.XLog1PY, lambda op, node: special.xlog1py)
kernel_for.register(
    symbolic.LogAddExp,
    lambda op, node: np.logaddexp if len(node.inputs) == 2 else _op_from_graph(op, node),
)


@kernel_for.register(Scan)
def _scan(op: Any, node: Apply) -> Kernel:
    info, slow = op.info, looped(op, node)
    if info.n_mit_mot or (info.as_while and info.n_untraced_sit_sot):
        return slow
    step = _inner_function(op)
    taps = info.mit_sot_in_slices + info.sit_sot_in_slices
    traced = len(taps) + info.n_nit_sot

    def kernel(*outer: Any) -> Any:
        count = outer[0].item()
        # With no steps, only the outputs that have initial values have a shape.
        if count < (1 if info.n_nit_sot else 0):
            return slow(*outer)
        sequences, constants = op.outer_seqs(outer), op.outer_non_seqs(outer)
        buffers = [*op.outer_mitsot(outer), *op.outer_sitsot(outer)]
        carried = op.outer_untraced_sit_sot(outer)
        histories = [list(buffer[: -min(lags)]) for buffer, lags in zip(buffers, taps, strict=True)]
        histories += [[] for _ in range(info.n_nit_sot)]
        stopped, surplus = lift(False), lift(0)
        for time in range(count):
            recalled = [past[lag] for past, lags in zip(histories, taps) for lag in lags]  # noqa: B905
            results = step(*(s[time] for s in sequences), *recalled, *carried, *constants)
            for past, result in zip(histories, results[:traced], strict=True):
                past.append(result)
            if info.as_while:
                surplus, stopped = surplus + stopped, stopped | (results.pop() != 0)
                if stopped.all():
                    break
            carried = results[traced:]
        outputs = [*(np.stack(aligned(past)) for past in histories), *carried]
        return _without_surplus(op, outputs, surplus) if surplus.any() else outputs

    return unchecked(with_fixed(op, slice(1), kernel))


def _without_surplus(op: Any, histories: Sequence[np.ndarray], surplus: np.ndarray) -> Pieces:
    """Drop the steps that each point of a while-scan took after its own stop."""
    return split_by(
        op, surplus, lambda at: taken([x[: len(x) - surplus[0, at[0]]] for x in histories], at)
    )

"""Kernels for Ops that hold a graph of their own: ``scan`` and OpFromGraph."""

from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply
from pytensor.scan.op import Scan
from pytensor.tensor import special as symbolic
from scipy import special

from pymc_mdl.graph.batched.axes import batch_shape, spread
from pymc_mdl.graph.batched.program import Function, Program
from pymc_mdl.graph.batched.rules import Kernel, kernel_for, looped


def _inner_function(op: Any) -> Function:
    return Program(op.inner_outputs).bind(op.inner_inputs, {})


@kernel_for.register(OpFromGraph)
def _op_from_graph(op: Any, node: Apply) -> Kernel:
    inner = _inner_function(op)
    return (lambda *inputs: inner(*inputs)[0]) if len(node.outputs) == 1 else inner


kernel_for.register(symbolic.XLogY, lambda op, node: special.xlogy)
kernel_for.register(symbolic.XLog1PY, lambda op, node: special.xlog1py)
kernel_for.register(
    symbolic.LogAddExp,
    lambda op, node: np.logaddexp if len(node.inputs) == 2 else _op_from_graph(op, node),
)


def _stack(steps: list[np.ndarray]) -> np.ndarray:
    axes = batch_shape(steps)
    return np.stack([spread(step, axes) for step in steps])


@kernel_for.register(Scan)
def _scan(op: Any, node: Apply) -> Kernel:
    info = op.info
    if info.as_while or info.n_mit_mot:
        return looped(op, node)
    step = _inner_function(op)
    taps = info.mit_sot_in_slices + info.sit_sot_in_slices
    traced = len(taps) + info.n_nit_sot

    def kernel(*outer: Any) -> Any:
        sequences, constants = op.outer_seqs(outer), op.outer_non_seqs(outer)
        buffers = [*op.outer_mitsot(outer), *op.outer_sitsot(outer)]
        carried = op.outer_untraced_sit_sot(outer)
        histories = [list(buffer[: -min(lags)]) for buffer, lags in zip(buffers, taps, strict=True)]
        histories += [[] for _ in range(info.n_nit_sot)]
        for time in range(outer[0].item()):
            recalled = [past[lag] for past, lags in zip(histories, taps) for lag in lags]  # noqa: B905
            results = step(*(s[time] for s in sequences), *recalled, *carried, *constants)
            for past, result in zip(histories, results[:traced], strict=True):
                past.append(result)
            carried = results[traced:]
        outputs = [*map(_stack, histories), *carried]
        return outputs[0] if len(outputs) == 1 else outputs

    return kernel

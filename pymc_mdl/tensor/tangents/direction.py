"""Chains the rules through a graph, and asks PyTensor where an Op has no rule here."""

from collections.abc import Mapping, Sequence
from functools import reduce, singledispatch
from operator import add
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError, pullback, pushforward
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.scalar import upcast

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.tensor.ops import ops_in
from pymc_mdl.tensor.tangents.chain_product import chain
from pymc_mdl.tensor.tangents.differences import Differences, by_differences
from pymc_mdl.tensor.tangents.sparse import is_sparse_op, sparse_tangents
from pymc_mdl.tensor.tangents.substitution import substitute

type Tangent = Variable | None
"""None stands for a derivative that is zero by structure."""


class NoDerivativeError(UnsupportedModelError):
    """An Op between the parameters and the likelihood has no derivative."""

    def __str__(self) -> str:
        return (
            f"The likelihood passes through {self.args[0]}, which has no derivative. Give it a "
            "gradient, or write that step with PyTensor operations. " + instead("evidence", "LOO")
        )


def check_not_differenced(slopes: Sequence[Tangent]) -> None:
    """Differences serve a fit, but fail in the far ranges where the information is integrated."""
    for op in ops_in([slope for slope in slopes if slope is not None]):
        if isinstance(op, Differences):
            raise NoDerivativeError(str(op.inner.op))


class Direction:
    """Differentiates along the direction that `seeds` gives for some inputs, sharing all work."""

    def __init__(self, seeds: Mapping[Variable, Variable]) -> None:
        self.known: dict[Variable, Tangent] = dict(seeds)

    def __call__(self, *outputs: Variable) -> list[Tangent]:
        known = self.known
        for node in toposort(outputs, blockers=list(known)):
            incoming = [known.get(variable) for variable in node.inputs]
            slopes: Sequence[Tangent] = [None] * len(node.outputs)
            if any(t is not None for t in incoming) and any(map(is_differentiable, node.outputs)):
                slopes = _tangents(node, incoming)
            for output, slope in zip(node.outputs, slopes, strict=True):
                known.setdefault(output, slope)
        return [known.get(output) for output in outputs]


def _tangents(node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    if not is_sparse_op(node.op):
        return rule_for(node.op, node, incoming)
    if (slopes := sparse_tangents(node, incoming)) is None:
        raise NoDerivativeError(str(node.op))
    return slopes


def is_differentiable(variable: Variable) -> bool:
    return str(getattr(variable.type, "dtype", "")).startswith(("float", "complex"))


def is_complex(node: Apply) -> bool:
    variables = (*node.inputs, *node.outputs)
    return any(str(getattr(x.type, "dtype", "")).startswith("complex") for x in variables)


def or_zero(tangent: Tangent, variable: Variable) -> Variable:
    if tangent is not None:
        return tangent
    return pt.zeros_like(variable, dtype=upcast(variable.dtype, "float64"))


def from_pytensor(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    """From the Op's own gradient."""
    if is_complex(node):
        # PyTensor's gradients follow no one convention for complex numbers.
        raise NoDerivativeError(f"{op} of complex numbers")
    stand_ins = [x if t is None else x.type() for x, t in zip(node.inputs, incoming, strict=True)]
    moving = [position for position, tangent in enumerate(incoming) if tangent is not None]
    outputs = node.clone_with_new_inputs(stand_ins).outputs
    floats = list(filter(is_differentiable, outputs))
    seeds = [stand_ins[position].type() for position in moving]
    try:
        # One input at a time: PyTensor drops terms when one cotangent is built from another.
        parts = [_pushed(floats, stand_ins[i], seed) for i, seed in zip(moving, seeds, strict=True)]
    except (NotImplementedError, NullTypeGradError) as error:
        if (slopes := by_differences(node, incoming)) is None:
            raise NoDerivativeError(str(op)) from error
        return slopes
    results = [reduce(add, terms) for terms in zip(*parts, strict=True)]
    restore = {stand_ins[i]: node.inputs[i] for i in moving}
    restore |= {seed: pt.cast(incoming[i], seed.dtype) for seed, i in zip(seeds, moving)}  # noqa: B905
    by_output = dict(zip(floats, substitute(results, restore), strict=True))
    return [by_output.get(output) for output in outputs]


rule_for = singledispatch(from_pytensor)


def _pushed(outputs: list[Variable], source: Variable, seed: Variable) -> list[Variable]:
    if not any(output.ndim for output in outputs):
        return [_row_by_row(outputs, output, source, seed) for output in outputs]
    try:
        return pushforward(outputs, [source], [seed], disconnected_outputs="ignore")
    except (NotImplementedError, NullTypeGradError):
        # PyTensor differentiates the gradient in its cotangent, which a black box may have taken.
        return [_row_by_row(outputs, output, source, seed) for output in outputs]


def _row_by_row(
    outputs: list[Variable], output: Variable, source: Variable, seed: Variable
) -> Variable:
    """The Jacobian times `seed`, with one gradient for each entry of `output`."""
    unit = output.type() if output.ndim else pt.constant(1, dtype=output.dtype)
    cotangents = [unit if y is output else y.zeros_like() for y in outputs]
    row = pullback(outputs, source, cotangents, disconnected_inputs="ignore")
    if not output.ndim:
        return chain(row, seed).sum()
    units = pt.eye(output.size, dtype=output.dtype).reshape((output.size, *output.shape))
    jacobian = vectorize_graph(row, {unit: units}).reshape((output.size, -1))
    return pt.specify_shape((jacobian @ seed.ravel()).reshape(output.shape), output.type.shape)

"""Derivatives of elementwise Ops."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.null_type import NullType
from pytensor.tensor import special
from pytensor.tensor.elemwise import Elemwise

from pymc_mdl.tensor.tangents.chain_product import ChainProduct, chain
from pymc_mdl.tensor.tangents.direction import (
    NoDerivativeError,
    Tangent,
    is_complex,
    or_zero,
    rule_for,
)

_OF_COMPLEX: dict[type, Callable[..., Variable]] = {
    ps.TrueDiv: lambda y, a, da, b, db: (da - y * db) / b,
    ps.Pow: lambda y, a, da, b, db: (
        b * a ** (b - 1) * da + pt.switch(pt.eq(db, 0), 0, y * pt.log(a + 0j) * db)
    ),
    ps.Complex: lambda y, a, da, b, db: da + 1j * db,
    ps.Reciprocal: lambda y, z, dz: -y * y * dz,
    ps.Sqr: lambda y, z, dz: 2 * z * dz,
    ps.Sqrt: lambda y, z, dz: dz / (2 * y),
    ps.Exp: lambda y, z, dz: y * dz,
    ps.Log: lambda y, z, dz: dz / z,
    ps.Conj: lambda y, z, dz: pt.conj(dz),
    ps.Real: lambda y, z, dz: pt.real(dz),
    ps.Imag: lambda y, z, dz: pt.imag(dz),
    ps.Abs: lambda y, z, dz: chain(pt.real(pt.conj(z) * dz), 1 / y),
}
"""From the output, and each input with its derivative."""


@rule_for.register(Elemwise)
def _elemwise(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    if len(node.outputs) > 1:
        raise NoDerivativeError(str(op))
    scalar_op, [output] = op.scalar_op, node.outputs
    slopes: list[Any] = [0.0 if t is None else t for t in incoming]
    if isinstance(scalar_op, ps.Switch):
        if incoming[1] is None and incoming[2] is None:
            return [None]
        terms = [pt.switch(node.inputs[0], *slopes[1:])]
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
    elif is_complex(node):
        terms = [_of_complex(node, incoming)]
    elif isinstance(scalar_op, ps.Clip):
        # PyTensor credits both limits where they have crossed.
        x, low, high = node.inputs
        dx, d_low, d_high = slopes
        terms = [pt.switch(x < low, d_low, pt.switch(x > high, d_high, dx))]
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


def _of_complex(node: Apply, incoming: list[Tangent]) -> Variable:
    kind = type(node.op.scalar_op)
    if kind is ps.Mul:
        moving = [(i, t) for i, t in enumerate(incoming) if t is not None]
        return reduce(add, [pt.mul(t, *node.inputs[:i], *node.inputs[i + 1 :]) for i, t in moving])
    if kind not in _OF_COMPLEX:
        raise NoDerivativeError(f"{node.op} of complex numbers")
    pairs = [(x, or_zero(t, x)) for x, t in zip(node.inputs, incoming, strict=True)]
    return _OF_COMPLEX[kind](node.outputs[0], *(x for pair in pairs for x in pair))


def _partials(node: Apply, positions: list[int]) -> list[Tangent]:
    """An elementwise node's partial derivatives, lifted from its scalar Op's."""
    op, [output] = node.op.scalar_op, node.outputs
    if isinstance(op, ps.Sigmoid):
        return [output * pt.sigmoid(-node.inputs[0])]
    if isinstance(op, ps.TrueDiv):
        # PyTensor's -a / b² overflows long before the ratio does.
        inverse = 1 / node.inputs[1].astype("float64")
        return [-output * inverse if position else inverse for position in positions]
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


@rule_for.register(special.LogAddExp)
def _log_add_exp(op: Any, node: Apply, incoming: list[Tangent]) -> Sequence[Tangent]:
    pairs = zip(node.inputs, incoming, strict=True)
    return [reduce(add, [chain(pt.exp(x - node.outputs[0]), t) for x, t in pairs if t is not None])]

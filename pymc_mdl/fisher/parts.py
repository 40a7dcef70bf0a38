"""Takes a random variable apart into its parameters and the distributions that it wraps."""

from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph.basic import Variable
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import SpecifyShape
from pytensor.xtensor.basic import XTensorFromTensor, XTypeCastOp

from pymc_mdl.model.private import DimCensoredRV, DimSymbolicRandomVariable
from pymc_mdl.tensor.ops import beneath, op_of, scalar_op_of


def is_custom(op: Any) -> bool:
    return isinstance(op, CustomDistRV | CustomSymbolicDistRV)


def is_distribution(variable: Variable) -> bool:
    kinds = RandomVariable | SymbolicRandomVariable | DimSymbolicRandomVariable
    return isinstance(op_of(unwrapped(variable)), kinds)


def unwrapped(variable: Variable) -> Variable:
    """The variable without the transposes and conversions that ``pymc.dims`` leaves around it."""
    return beneath(variable, DimShuffle | SpecifyShape | XTypeCastOp)


def support_ndim(rv: Variable) -> int:
    """The number of axes of one observation."""
    return getattr(op_of(unwrapped(rv)), "ndim_supp", 0)


def has_custom_part(rv: Variable) -> bool:
    """Whether any of the density was written by the user."""
    op = op_of(unwrapped(rv))
    named = isinstance(op, DimSymbolicRandomVariable) and not isinstance(op, DimCensoredRV)
    inner = filter(is_distribution, parameters(rv))
    return named or is_custom(getattr(op, "base_rv_op", op)) or any(map(has_custom_part, inner))


def untruncated(rv: Variable) -> Variable:
    return rv.owner.op.base_rv_op.make_node(*rv.owner.inputs[:-2]).default_output()


def parameters(rv: Variable) -> list[Variable]:
    """The Op's own parameters. Those of a mixture or a Censored include distributions."""
    node = unwrapped(rv).owner
    if isinstance(node.op, DimSymbolicRandomVariable):
        named = node.inputs[: node.op.n_params]
        return [x.owner.inputs[0] if isinstance(op_of(x), XTensorFromTensor) else x for x in named]
    if isinstance(node.op, TruncatedRV):
        return [*parameters(untruncated(node.default_output())), *node.inputs[-2:]]
    unsigned = isinstance(node.op, SymbolicRandomVariable) and node.op.extended_signature is None
    if unsigned or not hasattr(node.op, "dist_params"):
        return [x for x in node.inputs if isinstance(x.type, pt.TensorType)]
    return list(node.op.dist_params(node))


def tensor_parameters(rv: Variable) -> list[Variable]:
    """The parameters of the distribution and of those that it wraps."""
    nested = [tensor_parameters(x) if is_distribution(x) else [x] for x in parameters(rv)]
    return [tensor for tensors in nested for tensor in tensors]


def written_out(rv: Variable) -> Variable | None:
    """The expression of a CustomDist that is defined by ``dist`` alone."""
    op = op_of(rv)
    if not (isinstance(op, CustomSymbolicDistRV) and op.inline_logprob):
        return None
    return op.fgraph.bind(rv.owner.inputs)[rv.index]


def unbroadcast(variable: Variable) -> Variable:
    """The variable before it was repeated along its axes, so that shared work is done once."""
    op = op_of(variable)
    if isinstance(op, Alloc | SpecifyShape):
        return pt.atleast_Nd(unbroadcast(variable.owner.inputs[0]), n=variable.ndim)
    if isinstance(scalar_op_of(variable), ps.Second):
        return unbroadcast(variable.owner.inputs[1])
    if isinstance(op, DimShuffle):
        inner = unbroadcast(variable.owner.inputs[0])
        return variable if inner is variable.owner.inputs[0] else op(inner)
    return variable

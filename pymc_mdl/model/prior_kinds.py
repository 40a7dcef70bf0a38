"""What one variable's prior is like: flat, of unknown mass, with atoms, narrowed or ordered."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import DiracDeltaRV
from pymc.distributions.multivariate import ICARRV
from pymc.distributions.transforms import CholeskyCorrTransform, Ordered, log
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph.basic import Apply, Variable, equal_computations
from pytensor.graph.traversal import ancestors, toposort

from pymc_mdl.model.density import transform_inputs
from pymc_mdl.model.description import FreeVariable
from pymc_mdl.model.marginalised import is_marginalised
from pymc_mdl.model.private import HurdleRV, LKJCholeskyCovRV, transform_rule
from pymc_mdl.tensor.ops import ROUNDING, elementwise_op_of, op_of

_FLATTENING = ps.Clip | ps.Maximum | ps.Minimum | ROUNDING


def is_random(variable: Variable) -> bool:
    return isinstance(variable.type, pt.random.type.RandomType)


def _nodes(graphs: Sequence[Variable]) -> Iterator[Apply]:
    """The nodes of the graphs, and of the distributions that they wrap."""
    for node in toposort(graphs):
        yield node
        if isinstance(node.op, CustomSymbolicDistRV | TruncatedRV) or is_marginalised(
            node.outputs[0]
        ):
            yield from _nodes(node.op.fgraph.outputs)


def _draws_from(variable: FreeVariable, *ops: type) -> bool:
    return any(isinstance(node.op, ops) for node in _nodes([variable.rv]))


def _custom_expressions(variable: FreeVariable) -> list[CustomSymbolicDistRV]:
    return [node.op for node in _nodes([variable.rv]) if isinstance(node.op, CustomSymbolicDistRV)]


def is_flat(variable: FreeVariable) -> bool:
    return _draws_from(variable, FlatRV, HalfFlatRV)


def has_unknown_mass(variable: FreeVariable) -> bool:
    """Whether the prior's own log density may not integrate to one."""
    own_logp = not all(op.inline_logprob for op in _custom_expressions(variable))
    return own_logp or _draws_from(variable, FlatRV, HalfFlatRV, CustomDistRV, ICARRV)


def _flattens_draws(node: Apply) -> bool:
    return (
        isinstance(elementwise_op_of(node.outputs[0]), _FLATTENING)
        and node.outputs[0].dtype.startswith("float")
        and any(map(is_random, ancestors(node.inputs)))
    )


def has_atoms(variable: FreeVariable) -> bool:
    """Whether a variable that is sampled as a continuous one has point masses."""
    derived = [op for op in _custom_expressions(variable) if op.inline_logprob]
    return not variable.discrete and (
        _draws_from(variable, CensoredRV, HurdleRV, DiracDeltaRV)
        or any(_flattens_draws(node) for op in derived for node in toposort(op.fgraph.outputs))
    )


_NARROWED: WeakKeyDictionary[FreeVariable, bool] = WeakKeyDictionary()


def may_be_narrowed(variable: FreeVariable) -> bool:
    """Whether the transform may reach only a part of what the distribution gives."""
    if variable not in _NARROWED:
        _NARROWED[variable] = _may_be_narrowed(variable)
    return _NARROWED[variable]


def _may_be_narrowed(variable: FreeVariable) -> bool:
    default, inputs = variable.default_transform, transform_inputs(variable)
    if isinstance(op_of(variable.rv), LKJCholeskyCovRV):
        # Its transform keeps the standard deviations positive, whatever their own distribution.
        deviations = inputs[-1]
        if transform_rule(deviations.owner.op, deviations) is not log:
            return True
    if variable.transform is None or variable.transform is default:
        return False
    if default is None:
        return True
    if type(default) is type(variable.transform) is CholeskyCorrTransform:
        return False
    given, usual = (t.forward(variable.value, *inputs) for t in (variable.transform, default))
    return not equal_computations([given], [usual])


def ordering(variable: FreeVariable) -> int:
    """1 or −1 if the transform sorts the last axis upward or downward, else 0."""
    *before, last = getattr(variable.transform, "transform_list", [variable.transform])
    if not isinstance(last, Ordered) or any(t.ndim_supp for t in before):
        return 0
    return 1 if last.ascending else -1

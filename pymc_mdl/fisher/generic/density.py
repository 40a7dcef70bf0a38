"""Reduces a distribution's ``logp`` to a formula in scalars, for one observation."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors, explicit_graph_inputs
from pytensor.graph.utils import MissingInputError
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.special import LogAddExp, LogSumExp
from pytensor.tensor.subtensor import Subtensor

from pymc_mdl.fisher.generic.floors import without_floors
from pymc_mdl.fisher.parts import has_custom_part, is_distribution, tensor_parameters
from pymc_mdl.model.description import logp_of
from pymc_mdl.model.private import logp_rule
from pymc_mdl.tensor.batched import evaluate
from pymc_mdl.tensor.ops import ROUNDING, op_of, scalar_op_of
from pymc_mdl.tensor.rewriting import without_dims
from pymc_mdl.tensor.tangents import substitute

type Index = tuple[int | str, ...]
"""For each axis of a tensor, a fixed position or the name of an axis of the observations."""


class NotSeparableError(Exception):
    """The log density is not an elementwise formula in the observations."""


@dataclass(frozen=True, eq=False)
class ScalarDensity:
    y: Variable
    logp: Variable
    arguments: dict[Variable, Variable]
    """For each scalar parameter, the model's tensor, which broadcasts against the observations."""
    discrete: bool


class _Choice(RandomVariable):
    """A Categorical whose logp does not use the observation as an index."""

    name, signature, dtype = "choice", "(p)->()", "int64"


@logp_rule.register(_Choice)
def _choice_logp(op: Any, values: list[Variable], *inputs: Variable, **kwargs: Any) -> Variable:
    p = inputs[-1]
    if p.type.shape[-1] is None:
        raise NotSeparableError
    chosen = pt.eq(values[0][..., None], np.arange(p.type.shape[-1]))
    return pt.log(pt.switch(chosen, p, 0.0).sum(-1))


def density_of(rv: Variable) -> ScalarDensity:
    # PyMC copies the graphs that it infers a density from, and only inputs survive the copy.
    stand_ins = {x: x.type() for x in tensor_parameters(rv) if not isinstance(x, Constant)}
    [detached] = substitute([rv], stand_ins)
    choices = [x for x in ancestors([detached]) if isinstance(op_of(x), pm.Categorical.rv_type)]
    [detached] = substitute(
        [detached], {x: _Choice().make_node(*x.owner.inputs).out for x in choices}
    )
    value = rv.type()
    try:
        [logp] = without_dims([logp_of(detached, value)])
    except MissingInputError as error:
        raise NotSeparableError from error
    if logp.ndim != rv.ndim:
        raise NotSeparableError
    reader = _Reader(value, {new: old for old, new in stand_ins.items()})
    formula = reader.entry(logp, reader.rows, True)
    if has_custom_part(rv):
        formula = without_floors(formula, reader.y)
    used = set(ancestors([formula]))
    arguments = {scalar: tensor for scalar, tensor in reader.arguments.items() if scalar in used}
    uses_of_y = [scalar_op_of(x) for x in used if x.owner and reader.y in x.owner.inputs]
    rounded = bool(uses_of_y) and all(isinstance(op, ROUNDING) for op in uses_of_y)
    return ScalarDensity(reader.y, formula, arguments, rounded or not rv.dtype.startswith("float"))


class _Reader:
    def __init__(self, value: Variable, actual: dict[Variable, Variable]) -> None:
        self.value, self.actual = value, actual
        self.rows: Index = tuple(map(str, range(value.ndim)))
        self.y = pt.dscalar("y")
        self.arguments: dict[Variable, Variable] = {}
        self.known: dict[tuple[Variable, Index], Variable] = {}

    def entry(self, variable: Variable, index: Index, in_logp: bool) -> Variable:
        """One entry of a tensor. Outside the ``logp``, only rearrangements are looked through."""
        index = _aligned(index, variable)
        if (variable, index) not in self.known:
            self.known[variable, index] = self.read(variable, index, in_logp)
        return self.known[variable, index]

    def read(self, variable: Variable, index: Index, in_logp: bool) -> Variable:
        if variable is self.value:
            if index != _aligned(self.rows, variable):
                raise NotSeparableError
            return self.y
        if variable in self.actual:
            return self.entry(self.actual[variable], index, False)
        if (source := _source(variable, index)) is not None:
            return self.entry(*source, in_logp)
        if in_logp and (formula := self.computed(variable, index)) is not None:
            return formula
        if self.value in ancestors([variable]):
            raise NotSeparableError
        return self.argument(variable, index, in_logp)

    def computed(self, variable: Variable, index: Index) -> Variable | None:
        op = op_of(variable)
        if isinstance(op, Elemwise | LogAddExp):
            inputs = [self.entry(x, index, True) for x in variable.owner.inputs]
            if isinstance(op, LogAddExp):
                return reduce(pt.logaddexp, inputs)
            return Elemwise(op.scalar_op)(*inputs, return_list=True)[variable.index]
        if isinstance(op, CAReduce | LogSumExp):
            [whole] = variable.owner.inputs
            axes = range(whole.ndim) if op.axis is None else np.ravel(op.axis) % whole.ndim
            # Only an axis beyond those of the observations, such as a mixture's, is unrolled.
            extra = len(axes) == 1 and whole.ndim > len(self.rows) and whole.type.shape[axes[0]]
            if not extra or self.value not in ancestors([whole]):
                return None
            before, after = index[: axes[0]], index[axes[0] :]
            positions = range(whole.type.shape[axes[0]])
            terms = [self.entry(whole, (*before, j, *after), True) for j in positions]
            return reduce(
                pt.logaddexp if isinstance(op, LogSumExp) else Elemwise(op.scalar_op), terms
            )
        if isinstance(op, OpFromGraph) and not is_distribution(variable):
            return self.entry(op.fgraph.bind(variable.owner.inputs)[variable.index], index, True)
        return None

    def argument(self, variable: Variable, index: Index, in_logp: bool) -> Variable:
        [tensor] = substitute([variable], self.actual) if in_logp else [variable]
        fixed = [isinstance(i, int) and not b for i, b in zip(index, tensor.broadcastable)]  # noqa: B905
        if any(fixed):
            tensor = tensor[*(i if f else slice(None) for i, f in zip(index, fixed, strict=True))]
        kept = [i for i, f in zip(index, fixed, strict=True) if not f]
        order = [kept.index(row) if row in kept else "x" for row in self.rows]
        tensor = tensor if order == list(range(tensor.ndim)) else tensor.dimshuffle(order)
        dtype = "bool" if tensor.dtype == "bool" else "float64"
        if not any(True for _ in explicit_graph_inputs([tensor])):
            values = np.unique(evaluate([tensor], {})[0])
            if len(values) == 1:
                return pt.constant(values[0].astype(dtype))
        scalar = pt.dscalar()
        self.arguments[scalar] = pt.cast(tensor, "float64")
        return pt.cast(scalar, dtype)


def _aligned(index: Index, variable: Variable) -> Index:
    own = index[len(index) - variable.ndim :]
    return tuple(0 if single else i for i, single in zip(own, variable.broadcastable, strict=True))


def _source(variable: Variable, index: Index) -> tuple[Variable, Index] | None:
    """Where an entry was copied from, if its Op only moves, repeats or checks entries."""
    op: Any = op_of(variable)
    inputs = [] if op is None else variable.owner.inputs
    if isinstance(op, Alloc | SpecifyShape | CheckAndRaise | ViewOp):
        return inputs[0], index
    if isinstance(scalar_op_of(variable), ps.Second):
        return inputs[1], index
    if isinstance(op, DimShuffle):
        placed = dict(zip(op.new_order, index, strict=True))
        return inputs[0], tuple(placed.get(axis, 0) for axis in range(op.input_ndim))
    if isinstance(op, MakeVector) and isinstance(index[0], int):
        return inputs[index[0]], ()
    if isinstance(op, Join) and isinstance(position := index[op.axis], int):
        for part in inputs:
            if (length := part.type.shape[op.axis]) is None:
                return None
            if position < length:
                return part, (*index[: op.axis], position, *index[op.axis + 1 :])
            position -= length
    if isinstance(op, Subtensor) and len(inputs) == 2 and op.idx_list[-1] == 0:
        axis = len(op.idx_list) - 1
        whole = all(entry == slice(None) for entry in op.idx_list[:-1])
        if whole and isinstance(inputs[1], Constant) and inputs[1].data >= 0:
            return inputs[0], (*index[:axis], int(inputs[1].data), *index[axis:])
    return None

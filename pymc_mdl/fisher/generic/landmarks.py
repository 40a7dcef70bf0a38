"""Reads from a scalar density where it is centred, ends or jumps, and what it is a mixture of.

A value y is handled as an anchor plus an offset. Each difference y − c in the formula is then
(anchor − c) + offset, which is exact next to c however small the offset: a standard deviation of
1e-17 around a mean of 1, or the first instants after a shift.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add, mul
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.special import LogAddExp

from pymc_mdl.fisher.generic.density import ScalarDensity
from pymc_mdl.tensor.ops import ORDERING, op_of, operands, scalar_op_of
from pymc_mdl.tensor.tangents import substitute

_COMPARISONS = ORDERING | ps.EQ | ps.NEQ


@dataclass(frozen=True, eq=False)
class Anchored:
    anchor: Variable
    offset: Variable
    logp: Variable
    anchors: list[Variable]
    atoms: list[Variable]
    """The anchors that the formula tests y for equality with."""
    edges: list[Variable]
    """The anchors that the formula compares y with."""
    components: list[Variable]
    """Log densities, up to constants, whose peaks include every peak of the whole."""


@dataclass(frozen=True)
class _Line:
    """slope × (y − root)."""

    slope: Any
    root: Variable

    def plus(self, term: Any) -> "_Line":
        return _Line(self.slope, self.root - term / self.slope)


def _line(op: Any, inputs: list[Variable], position: int, line: _Line) -> _Line | None:
    """The output of a node whose one y-dependent input is a line, if it is a line too."""
    others = inputs[:position] + inputs[position + 1 :]
    if isinstance(op, ps.Add):
        return line.plus(reduce(add, others, 0.0))
    if isinstance(op, ps.Sub | _COMPARISONS):
        return _Line(-line.slope if position else line.slope, line.plus(-others[0]).root)
    if isinstance(op, ps.Neg):
        return _Line(-line.slope, line.root)
    if isinstance(op, ps.Identity) or (isinstance(op, ps.Cast) and "float" in op.o_type.dtype):
        return line
    if isinstance(op, ps.Mul):
        return _Line(reduce(mul, others, line.slope), line.root)
    if isinstance(op, ps.TrueDiv) and position == 0:
        return _Line(line.slope / others[0], line.root)
    return None


def anchored(density: ScalarDensity) -> Anchored:
    anchor, offset = pt.dscalar("anchor"), pt.dscalar("offset")
    logp = _settle_equalities(density.logp, density.y)
    lines = {density.y: _Line(1.0, pt.constant(np.float64(0)))}
    roots: dict[Variable, Variable] = {}
    new: dict[Variable, Variable] = {}
    atoms, edges = [], []

    def exact(line: _Line) -> Variable:
        distance = (anchor - line.root) + offset
        roots[distance] = line.root
        return distance if line.slope > 0 else -distance

    new[density.y] = exact(lines[density.y])
    for node in toposort([logp]):
        varying = [i for i, x in enumerate(node.inputs) if x in new]
        if not varying:
            continue
        op, output = getattr(node.op, "scalar_op", None), node.outputs[0]
        inputs = [new.get(x, x) for x in node.inputs]
        new.update(zip(node.outputs, node.op(*inputs, return_list=True), strict=True))
        given = lines.get(node.inputs[varying[0]]) if len(varying) == 1 else None
        if given is None:
            continue
        line = _line(op, node.inputs, varying[0], given)
        unscaled = isinstance((line or given).slope, float)
        if line is not None and isinstance(op, _COMPARISONS):
            edges.append(line.root)
            atoms += [line.root] if isinstance(op, ps.EQ | ps.NEQ) else []
            new[output] = node.op(exact(line), 0.0) if unscaled else new[output]
        elif line is not None:
            lines[output] = line
            new[output] = exact(line) if unscaled else new[output]
        elif isinstance(op, ps.Log1p) and unscaled:
            new[output] = pt.switch(inputs[0] > -0.5, new[output], pt.log(exact(given.plus(1.0))))
    logp = new.get(logp, logp)
    anchors = [roots[x] for x in ancestors([logp]) if x in roots]
    anchors = list(dict.fromkeys([*anchors, *edges])) or [lines[density.y].root]
    components = [logp, *dict.fromkeys(x for terms in summands(logp, offset) for x in terms)]
    return Anchored(anchor, offset, logp, anchors, atoms, edges, components)


def _settle_equalities(logp: Variable, y: Variable) -> Variable:
    """Put c for y in the branch for y = c, so that a censored tail is computed once."""
    new: dict[Variable, Variable] = {}
    for node in toposort([logp]):
        inputs = [new.get(x, x) for x in node.inputs]
        if isinstance(scalar_op_of(node.outputs[0]), ps.Switch):
            test = inputs[0]
            if isinstance(scalar_op_of(test), ps.EQ) and test.owner.inputs[0] is y:
                [inputs[1]] = substitute([inputs[1]], {y: test.owner.inputs[1]})
        if inputs != node.inputs:
            new.update(zip(node.outputs, node.op(*inputs, return_list=True), strict=True))
    return new.get(logp, logp)


def summands(logp: Variable, y: Variable) -> list[list[Variable]]:
    """For each sum that the formula takes the log of, the logs of the terms that involve y."""
    sums = []
    for x in ancestors([logp]):
        if isinstance(op_of(x), LogAddExp):
            sums.append(operands(x, LogAddExp))
        elif isinstance(scalar_op_of(x), ps.Log):
            terms = operands(x.owner.inputs[0], ps.Add)
            if len(terms) > 1:
                products = ps.Mul | ps.TrueDiv | ps.Exp
                sums.append([pt.log(t) for t in terms if isinstance(scalar_op_of(t), products)])
    return [[term for term in terms if y in ancestors([term])] for terms in sums]


def is_location(density: ScalarDensity, parameter: Variable) -> bool:
    """Whether the formula stays the same when y and the parameter move together."""
    rates = {density.y: 1, parameter: 1}
    for node in toposort([density.logp]):
        op, given = scalar_op_of(node.outputs[0]), [rates.get(x, 0) for x in node.inputs]
        if isinstance(op, ps.Add | ps.Identity):
            rates[node.outputs[0]] = sum(given)
        elif isinstance(op, ps.Sub | ps.Neg):
            rates[node.outputs[0]] = sum(given[:-1]) - given[-1]
        elif any(given) and not (isinstance(op, _COMPARISONS) and given[0] == given[1]):
            return False
    return not density.discrete and not rates.get(density.logp)

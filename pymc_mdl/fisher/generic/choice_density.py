"""Reads the ``logp`` of choices with times as a formula for one trial.

The user's own function is called on a single row, so it may sum a series or index by the choice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors, explicit_graph_inputs, toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.random.op import RandomVariable

from pymc_mdl.fisher.generic.density import NotSeparableError
from pymc_mdl.fisher.generic.floors import FLOORING, without_floor
from pymc_mdl.fisher.generic.landmarks import Anchored
from pymc_mdl.fisher.parts import parameters, unbroadcast
from pymc_mdl.model.private import logp_rule
from pymc_mdl.tensor.batched import Program, evaluate
from pymc_mdl.tensor.dependence import moved_by
from pymc_mdl.tensor.ops import ORDERING, elementwise_op_of, op_of
from pymc_mdl.tensor.rewriting import lowered
from pymc_mdl.tensor.tangents import substitute

MOST_CHOICES = 12
LATEST = 1e7
"""In typical times. Beyond it a formula such as the LBA's is mostly rounding error."""


@dataclass(frozen=True)
class Coding:
    """How the observations hold choices and times."""

    choices: tuple[float, ...]
    column: int | None
    """Of the choices. None for signed times."""
    unit: float
    """A typical time."""

    @classmethod
    def of(cls, data: np.ndarray, is_pair: bool) -> "Coding | None":
        if not is_pair:
            is_signed = data.min() < 0 < data.max()
            return cls((-1, 1), None, np.median(abs(data[data != 0]))) if is_signed else None
        levels = [np.unique(data[..., j]) for j in range(data.shape[-1])]
        column = int(np.argmin([len(x) if (x == x.round()).all() else np.inf for x in levels]))
        codes = levels[column]
        if len(levels) != 2 or (codes != codes.round()).any() or np.ptp(codes) >= MOST_CHOICES:
            return None
        if len(codes) < 2 or levels[1 - column][0] <= 0:
            return None
        return cls(tuple(codes), column, np.median(data[..., 1 - column]))

    def read(self, value: Variable) -> tuple[Variable, Variable]:
        if self.column is None:
            return pt.sign(value), abs(value)
        return value[..., self.column], value[..., 1 - self.column]

    def written(self, choice: Variable, time: Variable) -> Variable:
        if self.column is None:
            return choice * time
        return pt.stack([time, choice] if self.column else [choice, time], axis=-1)


@dataclass(frozen=True, eq=False)
class ChoiceDensity:
    coding: Coding
    choice: Variable
    marked: Anchored
    """Of the time in `coding.unit`."""
    arguments: dict[Variable, Variable]
    """For each scalar parameter, the model's tensor, which broadcasts against the trials."""


def choice_density(rv: Variable, coding: Coding) -> ChoiceDensity:
    batch = rv.ndim - (coding.column is not None)
    arguments: dict[Variable, Variable] = {}
    rows = {x: _one_row(x, batch, arguments) for x in parameters(rv)}

    def logp_of(value: Variable, given: dict[Variable, Variable]) -> Variable:
        inputs = [given.get(x, x) for x in rv.owner.inputs]
        if isinstance(rv.owner.op, RandomVariable):
            inputs[1] = pt.constant(np.array(value.type.shape[:batch], int))
        [logp] = lowered([logp_rule(rv.owner.op, [value], *inputs)])
        checks = [x for x in ancestors([logp]) if isinstance(op_of(x), CheckAndRaise)]
        while checks:
            [logp] = substitute([logp], {x: x.owner.inputs[0] for x in checks})
            checks = [x for x in ancestors([logp]) if isinstance(op_of(x), CheckAndRaise)]
        return logp

    choice, time = pt.dscalars("choice", "time")
    logp = logp_of(pt.atleast_Nd(coding.written(choice, time * coding.unit), n=rv.ndim), rows)
    points = _telling_points(logp, arguments, choice, time, coding)
    # Three trials together, with parameters of their own, must give what each gives alone.
    rows_at = [evaluate(list(rows.values()), point) for point in points]
    longer = {
        x: pt.constant(own[0] if all(x.broadcastable[:batch]) else np.concatenate(own, batch - 1))
        for x, own in zip(rows, zip(*rows_at, strict=True), strict=True)
    }
    codes, times = (np.array([point[x] for point in points]) for x in (choice, time))
    several = coding.written(pt.constant(codes), pt.constant(times * coding.unit))
    [together] = evaluate([logp_of(pt.atleast_Nd(several, n=rv.ndim), longer)], {})
    alone = np.ravel([evaluate([logp], point) for point in points])
    if together.size != 3 or not np.allclose(together.ravel(), alone, 1e-9):
        raise NotSeparableError

    def at(graphs: list[Variable], code: float, when: float) -> list[np.ndarray]:
        return evaluate(graphs, points[0] | {choice: np.float64(code), time: np.float64(when)})

    return ChoiceDensity(coding, choice, _anchored(logp, time, coding, at), arguments)


def _telling_points(
    logp: Variable,
    arguments: dict[Variable, Variable],
    choice: Variable,
    time: Variable,
    coding: Coding,
) -> list[dict]:
    """Three trials with a finite logp, whose parameters differ wherever the model's can."""
    rng, program = np.random.default_rng(0), Program([logp])
    for _ in range(32):
        columns = {
            x: probe(own, np.resize(rng.uniform(0.2, 0.9, 1 if all(own.broadcastable) else 3), 3))
            for x, own in arguments.items()
        }
        columns |= {
            choice: np.resize(coding.choices, 3) * 1.0,
            time: 1 / coding.unit + rng.random(3),
        }
        points = [{x: column[i] for x, column in columns.items()} for i in range(3)]
        if all(np.isfinite(program.bind([], point)()).all() for point in points):
            return points
    raise NotSeparableError


def probe(tensor: Variable, numbers: np.ndarray) -> np.ndarray:
    """Trial values of a parameter. A whole number may be an index."""
    return numbers * tensor.dtype.startswith("float")


def _one_row(parameter: Variable, batch: int, arguments: dict[Variable, Variable]) -> Variable:
    """The parameter of one trial, from scalars that join `arguments`."""
    core, tensor = parameter.type.shape[batch:], unbroadcast(parameter)
    if None in core or parameter.ndim < batch:
        raise NotSeparableError
    is_constant, entries = not any(True for _ in explicit_graph_inputs([tensor])), []
    for index in product(*map(range, core)):
        at = np.multiply(index, np.logical_not(tensor.broadcastable[batch:])).tolist()
        own = tensor[..., *at] if at else tensor
        if is_constant and len(values := np.unique(evaluate([own], {})[0])) == 1:
            entries.append(pt.constant(values[0]))
        else:
            arguments[scalar := pt.dscalar()] = own
            entries.append(scalar.astype(parameter.dtype))
    row = pt.stack(entries).reshape(core) if core else entries[0]
    return pt.atleast_Nd(row, n=parameter.ndim)


def _anchored(logp: Variable, time: Variable, coding: Coding, at: Callable) -> Anchored:
    """The anchors are whatever the formula subtracts from the time, or compares it with."""
    anchor, offset = pt.dscalars("anchor", "offset")
    moving = moved_by([logp], [time])
    nodes = [
        x.owner
        for x in ancestors([logp])
        if x in moving and isinstance(elementwise_op_of(x), ps.Sub | ps.Add | ORDERING)
    ]
    operands = list({x for node in nodes for x in node.inputs})
    times = np.array([0.83, 1.71])
    seen = zip(*(at(operands, c, t) for c in coding.choices for t in times), strict=True)
    is_time, is_steady = set(), set()
    for operand, values in zip(operands, seen, strict=True):
        if values[0].size == 1:
            table = np.reshape(values, (-1, 2))
            is_time.update([operand] * np.allclose(table, times * coding.unit, 1e-12, 0))
            is_steady.update([operand] * np.array_equal(*table.T))
    new, anchors = {time: anchor + offset}, [pt.constant(np.float64(0))]
    distances: set[Variable] = set()
    for node in toposort([logp]):
        if new.keys().isdisjoint(node.inputs):
            continue
        op, inputs = elementwise_op_of(node.outputs[0]), [new.get(x, x) for x in node.inputs]
        place = next((i for i, x in enumerate(node.inputs) if x in is_time), 0)
        is_edge = node in nodes and len(inputs) == 2 and node.inputs[place] in is_time
        if is_edge and (other := node.inputs[1 - place]) in is_steady:
            [other] = substitute([other.astype("float64")], {time: pt.constant(np.float64(1))})
            root = other / (-coding.unit if isinstance(op, ps.Add) else coding.unit)
            anchors.append(root.sum())
            # Exact however soon after the anchor.
            inputs[place] = pt.atleast_Nd(
                (anchor - root + offset) * coding.unit, n=node.outputs[0].ndim
            )
            inputs[1 - place] = pt.constant(np.float64(0))
            distances.update(node.outputs)
        elif isinstance(op, FLOORING) and distances.isdisjoint(node.inputs):
            inputs = [without_floor(_folded(x), op) for x in inputs]
        rebuilt = node.op.make_node(*inputs) if op else node.clone_with_new_inputs(inputs, False)
        new.update(zip(node.outputs, rebuilt.outputs, strict=True))
    whole = new.get(logp, logp).sum() + np.log(coding.unit)
    whole = pt.switch(anchor + offset < LATEST, whole, -np.inf)
    return Anchored(anchor, offset, whole, anchors, [], [], [whole])


def _folded(x: Variable) -> Variable:
    """A single constant number as one without axes."""
    if all(x.broadcastable) and not any(True for _ in explicit_graph_inputs([x])):
        return pt.constant(evaluate([x], {})[0].reshape(()))
    return x

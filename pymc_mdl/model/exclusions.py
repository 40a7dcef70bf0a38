"""The part of a prior's Potential that excludes values: −inf, or a penalty that stands for it."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.math import Sum

from pymc_mdl.core.errors import AmbiguousPotentialError
from pymc_mdl.model.description import ModelDescription, Potential
from pymc_mdl.tensor.batched.scalars import scalar_kernel
from pymc_mdl.tensor.dependence import moved_by
from pymc_mdl.tensor.ops import REARRANGING, elementwise_op_of, op_of, operands
from pymc_mdl.tensor.values import possible_values

STEP = 20.0
"""A step down of this many nats excludes."""
WALL = 1e6
"""So does a term of this weight that sets in on one side, as -1e10 * maximum(x, 0) does."""

type Nats = Callable[[Any], np.ndarray]
"""What the Potential is worth for a value of one of its nodes. Entries that differ give several."""


def exclusion(description: ModelDescription, potential: Potential) -> Variable | None:
    """A graph that is −inf where a branch of the Potential excludes, and 0 elsewhere."""
    if potential.role != "prior":
        return potential.value if potential.role == "constraint" else None

    def read() -> Variable | None:
        with np.errstate(all="ignore"):
            return _Reader(description, potential).excluded(potential.value, np.asarray)

    return description.once(("exclusion", potential), read)


def _is_additive(nats: Nats) -> bool:
    slope = nats(1.0) - nats(0.0)
    return bool(np.isfinite(slope).all() and np.allclose(nats(-2.0) - nats(0.0), -2 * slope))


def _or_zero(part: Variable | None, like: Variable) -> Variable:
    if part is not None and part.broadcastable == like.broadcastable:
        return part
    return pt.second(like, np.float64(0) if part is None else part)


class _Reader:
    def __init__(self, description: ModelDescription, potential: Potential) -> None:
        self.description, self.name = description, potential.name
        self.moving = moved_by([potential.value], [v.value for v in description.free])

    def extremes(self, x: Variable) -> np.ndarray:
        return np.unique(np.sort(self.description.evaluate([x])[0], None)[[0, -1]]).astype(float)

    def at(self, x: Variable, nats: Nats) -> np.ndarray:
        return np.stack([nats(value) for value in self.extremes(x)])

    def agreed(self, verdicts: np.ndarray) -> bool:
        if verdicts.any() != verdicts.all():
            raise AmbiguousPotentialError(
                f"The Potential {self.name!r} excludes values for some of its entries and only "
                "discourages them for others. Write what it excludes as a Potential of its own, "
                "pt.switch(allowed, 0, -np.inf)."
            )
        return bool(verdicts.all())

    def excluded(self, x: Variable, nats: Nats) -> Variable | None:
        if x not in self.moving or x.owner is None:
            return None
        op, scalar_op, inputs = x.owner.op, elementwise_op_of(x), x.owner.inputs
        if x.dtype != "bool":
            if isinstance(scalar_op, ps.Switch):
                return self.branches(*inputs, nats=nats)
            if isinstance(op, CheckAndRaise):
                return self.excluded(inputs[0], nats)
            if scalar_op is not None:
                return self.elementwise(x, nats)
            if isinstance(op, REARRANGING) or (isinstance(op, Sum) and _is_additive(nats)):
                part = self.excluded(inputs[0], nats)
                op = Sum(op.axis) if isinstance(op, Sum) else op
                return None if part is None else op(_or_zero(part, inputs[0]), *inputs[1:])
            if isinstance(op, Join | MakeVector):
                parts = [self.excluded(y, nats) for y in inputs]
                join = MakeVector("float64") if isinstance(op, MakeVector) else op
                found = any(part is not None for part in parts)
                return join(*map(_or_zero, parts, inputs)) if found else None
        if possible_values(x) == {0.0, 1.0}:
            return self.branches(x, pt.constant(1.0), pt.constant(0.0), nats=nats)
        return None

    def elementwise(self, x: Variable, nats: Nats) -> Variable | None:
        op, inputs = elementwise_op_of(x), x.owner.inputs
        moving = [y for y in inputs if y in self.moving]
        if len(moving) == 1 and isinstance(op, ps.Maximum | ps.Minimum | ps.Clip):
            [u], limits = moving, [y for y in inputs if y not in self.moving]
            # A clip is a hinge at whichever limit is nearer to zero.
            side = int(np.argmin([self.weight(limit) for limit in limits]))
            held = u > limits[side] if side or isinstance(op, ps.Minimum) else u < limits[side]
            return self.branches(held, limits[side], u, nats=nats)
        if len(moving) == 1:
            return self.excluded(moving[0], self.through(x, nats))
        if isinstance(op, ps.Mul):
            factors = operands(x, ps.Mul)
            gates = [y for y in factors if y in self.moving and possible_values(y) == {0.0, 1.0}]
            if not gates:
                return None
            others = [y for y in factors if y not in gates]
            rest = pt.mul(np.float64(1), *others) if others else pt.constant(1.0)
            return self.branches(reduce(pt.mul, gates), rest, pt.constant(0.0), nats=nats)
        if not isinstance(op, ps.Add | ps.Sub) or not _is_additive(nats):
            return None
        second = (lambda value: nats(-value)) if isinstance(op, ps.Sub) else nats
        parts = [self.excluded(y, second if i else nats) for i, y in enumerate(inputs)]
        found = [part for part in parts if part is not None]
        return reduce(add, found) if found else None

    def through(self, x: Variable, nats: Nats) -> Nats:
        """`nats` for the one input of an elementwise node that moves."""
        kernel = scalar_kernel(elementwise_op_of(x), x.owner)
        fixed = [None if y in self.moving else self.extremes(y) for y in x.owner.inputs]
        count = max((len(values) for values in fixed if values is not None), default=1)

        def composed(value: Any) -> np.ndarray:
            given = [np.full(count, value) if v is None else np.resize(v, count) for v in fixed]
            return np.stack([nats(result) for result in kernel(*given)])

        return composed

    def weight(self, x: Variable) -> float:
        """The largest plain number that is a factor or a term of `x`."""
        if x not in self.moving:
            return float(abs(self.extremes(x)).max())
        op, inputs = elementwise_op_of(x), x.owner.inputs if x.owner else []
        if isinstance(op, ps.Mul):
            return float(np.prod([self.weight(y) for y in inputs]))
        if isinstance(op, ps.Add | ps.Sub | ps.Neg):
            return max(map(self.weight, inputs))
        if isinstance(op_of(x), REARRANGING | Sum):
            return self.weight(inputs[0])
        return 1.0

    def is_penalty(self, branch: Variable, other: Variable, nats: Nats) -> bool:
        ordinary = np.stack([nats(0.0), nats(1.0)])
        ordinary = np.where(np.isfinite(ordinary), ordinary, np.inf).min(0)
        if branch not in self.moving:
            level = ordinary if other in self.moving else self.at(other, nats).max(0)
            return self.agreed(self.at(branch, nats) <= level - STEP)

        def is_wall(x: Variable) -> np.ndarray:
            height = abs(nats(self.weight(x)) - nats(0.0))
            return np.isfinite(height) & (height >= WALL)

        if other in self.moving:
            return self.agreed(is_wall(branch) & ~is_wall(other))
        return self.agreed(is_wall(branch)) and not self.is_penalty(other, branch, nats)

    def branches(
        self, condition: Variable, a: Variable, b: Variable, *, nats: Nats
    ) -> Variable | None:
        self.moving |= moved_by([condition, a, b], self.moving)
        is_gate = condition in self.moving
        parts = [
            np.float64(-np.inf)
            if is_gate and self.is_penalty(branch, other, nats)
            else self.excluded(branch, nats)
            for branch, other in ((a, b), (b, a))
        ]
        if all(part is None for part in parts):
            return None
        return pt.switch(condition, *(np.float64(0) if part is None else part for part in parts))

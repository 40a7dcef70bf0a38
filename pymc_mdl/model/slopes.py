"""Which entries of the free variables move a distribution's parameters, and how."""

from collections.abc import Collection, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType
from scipy import sparse

from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.tensor.batched import Program, lift
from pymc_mdl.tensor.batched.performed import is_sparse
from pymc_mdl.tensor.chunks import chunks_of
from pymc_mdl.tensor.tangents import Direction, or_zero
from pymc_mdl.tensor.tangents.direction import is_differentiable


def parameters_of(rv: Variable) -> list[Variable]:
    """Those of a distribution, and of any distributions that it is made from."""
    found = []
    for x in rv.owner.inputs:
        if any(isinstance(y.type, RandomType) for y in ancestors([x])):
            found += parameters_of(x) if x.owner else []
        elif is_differentiable(x) and not is_sparse(x):
            found.append(x)
    return found


class Slopes:
    """The Jacobian of some graphs, at small generic values."""

    def __init__(self, description: ModelDescription, graphs: Sequence[Variable]) -> None:
        used = [v for v in description.free if not v.discrete]

        def build() -> tuple[list[Variable], Program]:
            steps = [v.value.type() for v in used]
            direction = Direction({v.value: step for v, step in zip(used, steps, strict=True)})
            flat = pt.concatenate([pt.zeros(1), *(pt.as_tensor(x).ravel() for x in graphs)])
            return steps, Program([or_zero(direction(flat)[0], flat)])

        steps, program = description.once(("slopes", *graphs), build)
        rng, self.used = np.random.default_rng(0), used
        self.point = {
            v: lift(
                np.ones(v.shape, v.value.dtype) if v.discrete else rng.uniform(0.05, 0.2, v.shape)
            )
            for v in description.free
        }
        self.function = program.bind([*(v.value for v in self.point), *steps], description.values)
        self.rows = len(self.function(*self.point.values(), *(self.point[v] for v in used))[0])

    def of(self, variable: FreeVariable, zeroed: Collection[FreeVariable] = ()) -> sparse.csc_array:
        point, parts = [x * (v not in zeroed) for v, x in self.point.items()], []
        for chunk in chunks_of(variable.size, max(self.rows, variable.size), True):
            entries = np.arange(variable.size)[chunk]
            units = (np.arange(variable.size)[:, None] == entries).reshape(*variable.shape, -1, 1)
            steps = [1.0 * units if v is variable else 0 * self.point[v] for v in self.used]
            slopes = np.nan_to_num(self.function(*point, *steps)[0][..., 0], posinf=0, neginf=0)
            parts.append(sparse.csc_array(np.broadcast_to(slopes, (self.rows, len(entries)))))
        return sparse.hstack(parts, "csc")

    def acts(self, variable: FreeVariable, zeroed: Collection[FreeVariable]) -> np.ndarray:
        """Which of its entries have any effect."""
        return abs(self.of(variable, zeroed)).sum(0) > 0

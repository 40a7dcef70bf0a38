"""Bernoulli, Binomial, Categorical and Multinomial data: trials that fall into categories."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor.elemwise import DimShuffle

from pymc_mdl.fisher.registry import factor_rule
from pymc_mdl.model.count_families import FAMILIES
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.ops import elementwise_op_of, op_of, scalar_op_of
from pymc_mdl.tensor.tangents import Direction, chain


@dataclass(frozen=True, eq=False)
class Cells:
    """Any of the four families as a multinomial. A binary one has cells (success, failure)."""

    family: str
    trials: Variable
    p: Variable
    """PyMC's own parameter."""
    probabilities: Variable
    """Categories are on the last axis."""

    @property
    def binary(self) -> bool:
        return self.family in ("bernoulli", "binomial")

    def counts(self, data: np.ndarray, trials: np.ndarray, categories: int) -> np.ndarray:
        """The observations as counts, with categories on a last axis."""
        if self.binary:
            return np.stack(np.broadcast_arrays(data, trials - data), axis=-1)
        if self.family == "categorical":
            return (data[..., None] == np.arange(categories)).astype(int)
        return data

    def unit_factor(self, direction: Direction) -> Variable | None:
        """The information factor of one trial."""
        [slope] = direction(self.p)
        if slope is None:
            return None
        variance = self.p * complement(self.p) if self.binary else self.p
        # A probability that has rounded to 0 or 1 lies where its information has vanished.
        factor = chain(slope, pt.switch(variance <= 0, 0.0, 1 / pt.sqrt(variance)))
        return factor[..., None] if self.binary else factor


def complement(p: Variable) -> Variable:
    """1 − p, kept precise in the upper tail of a logit or probit link."""
    op, scalar_op = op_of(p), elementwise_op_of(p)
    if isinstance(op, DimShuffle):
        return op(complement(p.owner.inputs[0]))
    if isinstance(scalar_op, ps.Sigmoid):
        return pt.sigmoid(-p.owner.inputs[0])
    if isinstance(scalar_op, ps.Mul) and len(p.owner.inputs) == 2:
        half, tail = p.owner.inputs
        if isinstance(scalar_op_of(tail), ps.Erfc):
            return pt.switch(pt.eq(half, 0.5), half * pt.erfc(-tail.owner.inputs[0]), 1 - p)
    return 1 - p


def cells_of(observed: ObservedVariable) -> Cells | None:
    """None for any other distribution."""
    node = observed.rv.owner
    family = FAMILIES.get(type(node.op))
    if family is None or observed.joined is not observed.value:
        return None
    *trials, p = node.op.dist_params(node)
    p = pt.cast(p, "float64")
    binary = family in ("bernoulli", "binomial")
    probabilities = pt.stack([p, complement(p)], axis=-1) if binary else p
    return Cells(family, trials[0] if trials else pt.constant(1), p, probabilities)


def _count_factor(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    cells = cells_of(observed)
    assert cells is not None
    factor = cells.unit_factor(direction)
    return None if factor is None else pt.sqrt(cells.trials.astype("float64"))[..., None] * factor


for _op_type in FAMILIES:
    factor_rule.register(_op_type, _count_factor)

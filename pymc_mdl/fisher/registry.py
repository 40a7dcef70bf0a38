"""Finds the rule that gives a distribution's information."""

from functools import singledispatch
from typing import Any

from pytensor.graph.basic import Variable

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.graph.description import ObservedVariable
from pymc_mdl.graph.tangents import Direction


@singledispatch
def factor_rule(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    raise UnsupportedModelError(f"The Fisher information of {observed.name!r} ({op}) is not known.")


def information_factor(observed: ObservedVariable, direction: Direction) -> Variable | None:
    """A factor A of the information along `direction`, or None if nothing depends on it.

    A is linear in the direction v. Its leading axes broadcast against the observations, and the
    sum of squares over its one last axis is vᵀ I v for a single observation.
    """
    return factor_rule(observed.rv.owner.op, observed, direction)

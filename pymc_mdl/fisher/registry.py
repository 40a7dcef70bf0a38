"""Finds the rule that gives a distribution's information."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatch
from typing import Any

from pytensor.graph.basic import Variable

from pymc_mdl.core import packing
from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.fisher.fallback import factor_from_score
from pymc_mdl.fisher.parts import is_custom, support_ndim
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.tangents import Direction

type FactorRule = Callable[[Any, ObservedVariable, Direction], Variable | None]

custom_rules: dict[str, FactorRule] = {}
"""By ``class_name``, since every call of ``pm.CustomDist`` makes an Op type of its own."""


@singledispatch
def factor_rule(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    return factor_from_score(observed, direction)


packing.dispatchers.append(factor_rule)


def information_factor(observed: ObservedVariable, direction: Direction) -> Variable | None:
    """A factor A of the information along `direction`, or None if nothing depends on it.

    A is linear in the direction v. Its leading axes broadcast against the observations, and the
    sum of squares over its one last axis is vᵀ I v for a single observation.
    """
    if observed.joined is not observed.value and support_ndim(observed.rv):
        raise UnsupportedModelError(
            f"Some observations of {observed.name!r} are only partly missing. Drop those rows. "
            + instead("evidence", "LOO")
        )
    return factor_of(observed.rv, observed, direction)


def factor_of(rv: Variable, observed: ObservedVariable, direction: Direction) -> Variable | None:
    """The factor of a distribution that `observed` is built from."""
    op = rv.owner.op
    rule = custom_rules.get(type(op).__name__, factor_rule) if is_custom(op) else factor_rule
    return rule(op, replace(observed, rv=rv, joined=observed.value), direction)

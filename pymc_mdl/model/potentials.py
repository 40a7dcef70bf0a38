"""Decides whether each Potential is a constraint, part of the prior or part of the likelihood."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pytensor.graph.basic import Variable

from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import AmbiguousPotentialError, ArgumentError
from pymc_mdl.model.description import Potential
from pymc_mdl.tensor.values import INDICATOR, possible_values


def classify_potentials(
    graphs: Mapping[str, Variable], stated: Mapping[str, str] | None, has_observed: bool
) -> tuple[Potential, ...]:
    stated = {} if stated is None else stated
    if not isinstance(stated, Mapping):
        raise ArgumentError('potentials must be a dict such as {"name": "prior"}.')
    for name, role in stated.items():
        check_choice(f"potentials[{name!r}]", role, ("prior", "likelihood"))
        if name not in graphs:
            raise ArgumentError(
                f"potentials names {name!r}, but the model's Potentials are {list(graphs)}. "
                "Correct the name or leave it out."
            )

    roles: dict[str, Any] = dict(stated)
    for name, graph in graphs.items():
        if roles.get(name) != "likelihood" and (possible_values(graph) or {np.nan}) <= INDICATOR:
            roles[name] = "constraint"
    unknown = [name for name in graphs if name not in roles]
    if len(unknown) > 1:
        raise AmbiguousPotentialError(
            f"Each of the Potentials {unknown} could be part of the prior or of the likelihood. "
            f"Say which is which, as in potentials={{{unknown[0]!r}: 'likelihood', "
            f"{unknown[1]!r}: 'prior'}}."
        )
    if unknown and (has_observed or "likelihood" in roles.values()):
        [name] = unknown
        raise AmbiguousPotentialError(
            f"The Potential {name!r} could be part of the prior or of the likelihood. Say which: "
            f"potentials={{{name!r}: 'prior'}} or {{{name!r}: 'likelihood'}}."
        )
    return tuple(Potential(name, x, roles.get(name, "likelihood")) for name, x in graphs.items())

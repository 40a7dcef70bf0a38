"""Finds densities that jump, or end too steeply, at a place that depends on a free parameter."""

from collections.abc import Sequence

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.fisher.generic.density import ScalarDensity
from pymc_mdl.fisher.generic.landmarks import Anchored
from pymc_mdl.tensor.batched import Program

_NEAR, _NEARER = 1e-60, 1e-120
_PROBES = 128


def support_moves(density: ScalarDensity, marked: Anchored, moving: Sequence[Variable]) -> bool:
    """Whether the information fails to exist at all values of the parameters.

    Where it exists at some, as for a shifted Gamma with a free shape, the others give NaN.
    """
    candidates = marked.edges if density.discrete else marked.anchors
    places = [x for x in candidates if not set(moving).isdisjoint(ancestors([x]))]
    if density.discrete or not places:
        return bool(places)
    parameters = list(density.arguments)
    # Half of the values are fit to be probabilities, and a quarter to be a shape above 2.
    logs = np.random.default_rng(0).uniform(-2, 2, (len(parameters), 1, _PROBES))
    logp = Program([marked.logp]).bind([marked.anchor, marked.offset, *parameters], {})
    offsets = np.array([-_NEAR, _NEAR, -_NEARER, _NEARER, 0])[:, None]
    for place in Program(places).bind(parameters, {})(*np.exp(logs)):
        [values] = logp(place, offsets, *np.exp(logs))
        values = np.broadcast_to(np.where(np.isfinite(values), values, -np.inf), (5, _PROBES))
        near, nearer = values[:2].max(0), values[2:4].max(0)
        if (values[4] > nearer + 1e-6).any():
            return True
        seen = (near > -np.inf) & (nearer > -np.inf)
        # The density behaves as the distance to this power, which must exceed one at an end.
        power = (nearer[seen] - near[seen]) / np.log(_NEARER / _NEAR)
        jumps = nearer[seen] - values[2:4, seen].min(0) > 1e-6
        if (jumps & (abs(power) < 1e-9)).any() or (
            seen.any() and (jumps & (power < 1 + 1e-9)).all()
        ):
            return True
    return False

"""The point from which PyMC itself would start, found without compiling anything."""

import numpy as np
from pymc.distributions.distribution import support_point
from pytensor.graph.basic import Variable

from pymc_mdl.core.errors import MDLError
from pymc_mdl.model.coordinates import Coordinates
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.draws import with_ancestors
from pymc_mdl.tensor.batched import evaluate
from pymc_mdl.tensor.rewriting import lowered


def initial_theta(description: ModelDescription, coordinates: Coordinates) -> np.ndarray:
    """Each variable's ``initval``, or else its support point. NaN where there is neither."""
    values = dict(description.values)
    for variable in with_ancestors(description, [p.variable for p in coordinates.parameters]):
        start = np.broadcast_to(_start(description, variable, values), variable.shape)
        values[variable.value] = start.astype(variable.value.dtype)
    return np.concatenate([x.ravel() for x in evaluate(coordinates.entries, values)])


def _start(
    description: ModelDescription, variable: FreeVariable, values: dict[Variable, np.ndarray]
) -> np.ndarray:
    model = description.model
    given = model.rvs_to_initial_values.get(model[variable.name])
    if not isinstance(given, str | Variable | None):
        return np.asarray(given)
    try:
        graph = description.once(("start", variable), lambda: lowered([support_point(variable.rv)]))
        return evaluate(graph, values)[0]
    except (NotImplementedError, MDLError):
        return np.asarray(np.nan)

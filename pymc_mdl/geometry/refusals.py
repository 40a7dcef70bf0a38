"""Refuses the models that a point fit would misread."""

import numpy as np

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import NoPointFitError, TooLargeError
from pymc_mdl.likelihood.likelihood import Likelihood
from pymc_mdl.model.coordinates import Coordinates, check_are_parameters
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.support import region_variables
from pymc_mdl.numerics.chart import Chart
from pymc_mdl.numerics.optimise.jumps import has_jump

MAX_PARAMETERS = 1000
REMEDY = instead("evidence", "LOO")


def hierarchical(cause: str, effects: str) -> NoPointFitError:
    return NoPointFitError(
        f"The model is hierarchical: {cause} the random effects {effects!r}. Counting them as free "
        f"parameters would ignore the pooling. Name them all in latent= to integrate them out. "
        f"{REMEDY}"
    )


def check_variables(description: ModelDescription) -> None:
    variables = region_variables(description)
    check_are_parameters(variables, NoPointFitError)
    size = sum(variable.size for variable in variables)
    if size > MAX_PARAMETERS:
        raise TooLargeError(
            f"{size} parameters are past the limit of {MAX_PARAMETERS}. Use compare_each "
            f"for separate participants. {REMEDY}"
        )


def check_continuity(
    likelihood: Likelihood, coordinates: Coordinates, chart: Chart, x: np.ndarray
) -> None:
    """Look for a jump on lines between the box points `x`, and across each bounded range."""

    def jumps(*lines: np.ndarray) -> bool:
        return has_jump(likelihood.signature, *np.concatenate(lines, axis=-1))

    between = np.array(np.split(chart.place(x).theta, 2, axis=1))
    across = {}
    for parameter in coordinates.parameters:
        # The data may span a sliver of the range, which lines between probes can all miss.
        ends = x[:, [0, 0]]
        ends[parameter.span][chart.bounded[parameter.span]] = [1e-6, 1 - 1e-6]
        across[parameter] = chart.place(ends).theta.T[..., None]
    if not jumps(between, *across.values()):
        return
    culprits = []
    for parameter, line in across.items():
        alone = between[[0, 0]]
        alone[1, parameter.span] = between[1, parameter.span]
        if jumps(alone, line):
            culprits.append(repr(parameter.variable.name))
    raise NoPointFitError(
        f"The likelihood jumps as {', '.join(culprits) or 'a parameter'} moves, as at a change "
        f"point, so Fisher information does not describe it. {REMEDY}"
    )

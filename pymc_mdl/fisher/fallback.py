"""The information of any univariate distribution, from the score of its ``logp``."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor.blockwise import Blockwise

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import NotRegularError, UnsupportedModelError
from pymc_mdl.fisher.choice_times import choice_times
from pymc_mdl.fisher.generic.density import NotSeparableError, ScalarDensity, density_of
from pymc_mdl.fisher.generic.expectation import SCORE_TOLERANCE, ScoreMoments
from pymc_mdl.fisher.generic.landmarks import anchored, is_location
from pymc_mdl.fisher.generic.quadrature import Outcomes
from pymc_mdl.fisher.generic.regularity import support_moves
from pymc_mdl.fisher.parts import has_custom_part, support_ndim, tensor_parameters, unwrapped
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.tangents import Direction, chain


def factor_from_score(observed: ObservedVariable, direction: Direction) -> Variable | None:
    """NaN at points where the mass does not come to one or the mean score to zero."""
    if all(slope is None for slope in direction(*tensor_parameters(observed.rv))):
        return None
    trials = choice_times(observed, direction)
    density: Any = trials.density if trials else _density(observed)
    found = zip(density.arguments, direction(*density.arguments.values()), strict=True)
    slopes = {scalar: slope for scalar, slope in found if slope is not None}
    if not slopes:
        return None
    moments = trials.moments() if trials else _moments(observed, density, list(slopes))
    columns, means = moments[: len(slopes)], moments[len(slopes) :]

    def along(coefficients: list[Variable], size: bool = False) -> Variable:
        pairs = zip(coefficients, slopes.values(), strict=True)
        return reduce(add, [chain(c, (abs(s) if size else s)[..., None]) for c, s in pairs])

    # Only along a direction of the model: a mixture's weights, for one, cannot move alone.
    drift = along([mean[..., None] for mean in means])
    spread = along([pt.sqrt(pt.sqr(c).sum(-1, keepdims=True)) for c in columns], size=True)
    return pt.switch(abs(drift) > SCORE_TOLERANCE * spread, np.nan, along(columns))


def _density(observed: ObservedVariable) -> ScalarDensity:
    if support_ndim(observed.rv):
        raise UnsupportedModelError(
            f"The Fisher information of {observed.name!r} is not known: each observation is a "
            f"vector from {unwrapped(observed.rv).owner.op._print_name[0]}. "
            + instead("evidence", "LOO")
        )
    try:
        return density_of(observed.rv)
    except NotImplementedError as error:
        raise UnsupportedModelError(
            f"{observed.name!r} has no logp, so no Fisher information. Give it one."
        ) from error
    except NotSeparableError as error:
        raise UnsupportedModelError(
            f"The logp of {observed.name!r} sums, indexes, links or evaluates its observations, so "
            "its Fisher information is not known. Return an elementwise formula with one value an "
            "observation, and give pm.Data that hold a mixture's components a shape=."
        ) from error


def _supports(rv: Variable, discrete: bool) -> list[Outcomes]:
    """A logp written by hand need only be right at the data, so it often leaves its support out."""
    if not has_custom_part(rv):
        return [Outcomes(discrete)]
    counts = [Outcomes(True), Outcomes(True, 0, 1), Outcomes(True, 0), Outcomes(True, 1)]
    numbers = [
        Outcomes(False),
        Outcomes(False, 0),
        Outcomes(False, -np.pi, np.pi),
        Outcomes(False, 0, 1),
    ]
    return counts if discrete else numbers + counts


def _moments(
    observed: ObservedVariable, density: ScalarDensity, moving: list[Variable]
) -> list[Variable]:
    marked = anchored(density)
    if support_moves(density, marked, moving):
        raise NotRegularError(
            f"The support of {observed.name!r} depends on a free parameter, so its Fisher "
            "information does not exist. Fix that bound or shift. " + instead("evidence", "LOO")
        )
    arguments = dict(density.arguments)
    # A location changes nothing, so observations that differ only in it share one quadrature.
    location = next((x for x in arguments if is_location(density, x)), None)
    if location is not None:
        arguments[location] = pt.constant(np.float64(0))
    op = ScoreMoments(marked, list(arguments), moving, _supports(observed.rv, density.discrete))
    return Blockwise(op)(*arguments.values())

"""The mass that a prior keeps under its transforms, its Potentials and the likelihood's limits.

Where the prior can be drawn from, this is the share of draws that are allowed. A share too small
to count, or a prior given by a density alone, is sampled and bridged like a posterior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from pymc_mdl.core.errors import (
    EmptyRegionError,
    ImproperPriorError,
    NumericalError,
    UnsupportedModelError,
)
from pymc_mdl.model.density import Density
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.draws import with_ancestors
from pymc_mdl.model.on_points import graph_width, is_costly, on_points
from pymc_mdl.model.prior_kinds import (
    has_atoms,
    has_unknown_mass,
    is_flat,
    may_be_narrowed,
    ordering,
)
from pymc_mdl.model.prior_restrictions import (
    bearing_variables,
    broken_conditions,
    costly_probes,
    unrestricted_draws,
    validity_conditions,
)
from pymc_mdl.numerics.bridge.sampling import Target, bridge
from pymc_mdl.numerics.bridge.walkers import walk
from pymc_mdl.posterior.prior_order import OrderedDraws

FIRST_DRAWS = 2**13
MOST_DRAWS = 2**22
MOST_WORK = 1e8
UNSETTLED = (
    "The prior's mass within its constraints could not be estimated reliably. Write the "
    "constraints as bounds of the priors, or use priors that are normalised as they stand."
)


@dataclass(frozen=True)
class PriorMass:
    log_mass: float = 0.0
    se: float = 0.0
    problems: tuple[str, ...] = ()


def _improper(name: str) -> ImproperPriorError:
    return ImproperPriorError(
        f"The prior of {name!r} is improper, so the model has no evidence. Give it a proper "
        "prior, such as a Normal or a Uniform, as wide as you truly believe."
    )


def check_prior(description: ModelDescription) -> None:
    """Refuse, before any sampling, the priors that nothing could normalise."""
    potentials = description.potentials_with("constraint", "prior")
    restricted = description.depended_on([potential.value for potential in potentials])
    for variable in bearing_variables(description):
        bounded = may_be_narrowed(variable) and not ordering(variable)
        if is_flat(variable) and not (bounded or variable in restricted):
            raise _improper(variable.name)
        if has_atoms(variable):
            raise UnsupportedModelError(
                f"The prior of {variable.name!r} has point masses, which a sampler of densities "
                "never visits. Give it a continuous prior, and clip it in a Deterministic or "
                "multiply it by a Bernoulli variable."
            )


def _restricted_prior(description: ModelDescription, conditions: Sequence[Variable]) -> Density:
    """The prior of only those variables that its mass depends on."""
    terms = [p.value.sum() for p in description.potentials_with("constraint", "prior")]
    terms += [pt.switch(condition, 0.0, -np.inf) for condition in conditions]
    unsure = [
        v for v in bearing_variables(description) if may_be_narrowed(v) or has_unknown_mass(v)
    ]
    variables = with_ancestors(description, [*description.depended_on(terms), *unsure])
    zero = pt.zeros((), "float64")
    return Density(description, variables, sum(terms, zero), zero)


def _counted(
    prior: Density, tol: float, rng: np.random.Generator
) -> tuple[PriorMass | None, np.ndarray]:
    """The mass, if counting can give it to `tol`, and some points that are allowed."""
    description, variables = prior.description, prior.variables
    points = np.empty((0, prior.size))
    if (x := unrestricted_draws(description, variables, 256, rng)) is None:
        return None, points
    draw = OrderedDraws(prior, x, tol / 2, rng)
    factor = on_points(description, [variable.value for variable in variables], [prior.factor])
    narrowed = prior.entries_of([v for v in variables if may_be_narrowed(v)])
    width = max(graph_width(description, [prior.factor]), prior.size)
    most = np.clip(MOST_WORK / width, FIRST_DRAWS, MOST_DRAWS)
    costly = is_costly(description, [prior.factor])
    count, goal = (costly_probes(tol), tol) if costly else (FIRST_DRAWS, tol / 4)
    total = hits = 0
    while (x := draw(count)) is not None:
        allowed = x[factor(x)[0] > -np.inf]
        if narrowed.any() and len(allowed):
            allowed = allowed[prior.reached(allowed)[:, narrowed].all(1)]
        total, hits = total + count, hits + len(allowed)
        points = np.concatenate([points, allowed[: FIRST_DRAWS - len(points)]])
        if description.potentials_with("prior") or not hits:
            break
        se = np.sqrt(1 / hits - 1 / total)
        if se <= goal or (se <= tol and total >= most):
            log_mass = draw.log_chance + np.log(hits / total)
            return PriorMass(float(log_mass), float(np.hypot(se, draw.se))), points
        if total * (se / tol) ** 2 > most:
            break
        count = int(min(total, max(2**21 // prior.size, FIRST_DRAWS)))
    return None, points


def _check_bounded(prior: Density, u: np.ndarray) -> None:
    """Walkers on an improper density spread without end."""
    shaped = prior.description.depended_on([prior.factor])
    x = prior.constrain(u)
    spans = zip(prior.variables, prior.spans, prior.unconstrained_spans, prior.transforms)  # noqa: B905
    for variable, span, free, transform in spans:
        far = (np.abs(x[:, span]) > 1e15).any(1)
        if transform is not None:
            far |= (np.abs(u[:, free]) > 200).any(1) & (np.abs(x[:, span]) < 1e-80).any(1)
        if (has_unknown_mass(variable) or variable in shaped) and far.mean() > 0.05:
            raise _improper(variable.name)


def _bridged(prior: Density, starts: np.ndarray, tol: float, rng: np.random.Generator) -> PriorMass:
    starts = prior.unconstrain(starts)
    starts = starts[np.isfinite(prior.log_density(starts))]
    if not len(starts):
        raise EmptyRegionError(
            "No parameter value was found that meets the prior's constraints. Loosen them."
        )
    width = max(graph_width(prior.description, [prior.factor]), prior.size)
    target = Target(prior.log_density, prior.discrete, None, width)
    walkers = walk(target, starts, rng)
    _check_bounded(prior, walkers.points)
    result = bridge(target, walkers.points[None], tol / 2, rng)
    sound = walkers.settled and result.converged and not result.heavy_tailed
    if not walkers.settled and (flat := [v.name for v in prior.variables if is_flat(v)]):
        raise _improper(flat[0])
    return PriorMass(result.log_integral, result.se, () if sound else (UNSETTLED,))


def prior_mass(
    description: ModelDescription,
    posterior_draws: Mapping[str, np.ndarray],
    tol: float,
    rng: np.random.Generator,
) -> PriorMass:
    broken = broken_conditions(description, validity_conditions(description), rng, tol)
    prior = _restricted_prior(description, broken)
    if not prior.size:
        [constant] = on_points(description, [], [prior.factor])(np.empty((1, 0)))
        if not np.isfinite(constant[0]):
            raise NumericalError("A Potential is not finite, whatever the parameters. Correct it.")
        return PriorMass(float(constant[0]))
    mass, points = _counted(prior, tol, rng)
    if mass is not None:
        return mass
    if len(points) < 20:
        points = np.concatenate([points, prior.flatten(posterior_draws)])
    return _bridged(prior, points, tol, rng)

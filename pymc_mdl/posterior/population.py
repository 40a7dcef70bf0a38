"""The posterior of the population's parameters alone, with the latent variables integrated out."""

from dataclasses import dataclass, replace

import numpy as np
import pytensor.tensor as pt
from scipy import special

from pymc_mdl.likelihood.marginal.graphs import check_integrable, not_integrated
from pymc_mdl.likelihood.marginal.integrals import Integrals
from pymc_mdl.likelihood.marginal.integrand import Integrand
from pymc_mdl.model.density import Density
from pymc_mdl.model.latent import marginal_model
from pymc_mdl.model.on_points import OnPoints, on_points
from pymc_mdl.numerics.bridge.sampling import Target

MOST_COST = 6e5
"""Terms at one point. The evidence and LOO each take some thousands of points."""
STREAMS, PROBES = 16, 4
"""The rule is compared with a finer one at their product of draws."""
GOAL, RANDOM_GOAL, LARGEST_ERROR = 0.003, 0.03, 0.3
"""In nats. Random nodes gain far less from a further level than a product rule does."""


@dataclass(frozen=True, eq=False)
class Population:
    prior: Density
    values: np.ndarray
    """The posterior's draws of the prior's variables."""
    theta_of: OnPoints
    integrals: Integrals
    shift: float = 0.0
    """What a finer rule adds to the log likelihood, over the posterior."""
    error: float = 0.0
    """What is then left of the error of integration."""

    def theta(self, values: np.ndarray) -> np.ndarray:
        return self.theta_of(values)[0].T

    def by_group(self, values: np.ndarray) -> np.ndarray:
        """Log likelihoods as (group, point)."""
        logs = self.integrals.values(self.theta(values), self.integrals.integrand.data)
        return logs + self.shift / len(logs)

    def target(self) -> Target:
        def log_density(u: np.ndarray) -> np.ndarray:
            logs = self.prior.log_density(u)
            if (inside := np.isfinite(logs)).any():
                logs[inside] += self.by_group(self.prior.constrain(u[inside])).sum(0)
            return logs

        return Target(log_density, self.prior.discrete, None, self.integrals.cost, costly=True)


def population_of(joint: Density, draws: np.ndarray, rng: np.random.Generator) -> Population | None:
    """None if nothing is latent. An error says why what is latent cannot be integrated out."""
    if (description := marginal_model(joint.description)) is None:
        return None
    check_integrable(description)
    kept = [variable for variable in joint.variables if variable not in description.integrated]
    if not kept:
        raise not_integrated(description, "no parameter is left.")
    integrand = Integrand(description)
    if integrand.groups.with_latent < 2:
        raise not_integrated(description, "they tie all observations into one group.")
    if set(description.depended_on([v.rv for v in kept])) & set(description.integrated):
        raise not_integrated(description, "they set the prior of a variable outside the data.")
    potentials = description.potentials_with("constraint", "prior")
    factor = sum((p.value.sum() for p in potentials), pt.zeros((), "float64"))
    values = draws[:, joint.entries_of(kept)]
    prior = Density(joint.description, kept, factor, pt.zeros(())).centred_on(values)
    graph = integrand.graphs.model.coordinates.from_values()
    theta_of = on_points(description, [variable.value for variable in kept], [graph])
    theta = theta_of(values[rng.integers(len(values), size=STREAMS * PROBES)])[0].T
    integrals, shift, error = _accurate(Integrals.at(integrand, theta[:, :3]), theta, rng)
    return Population(prior, values, theta_of, integrals, shift, error)


def _accurate(
    integrals: Integrals, theta: np.ndarray, rng: np.random.Generator
) -> tuple[Integrals, float, float]:
    """The first rule that meets the goal, or the last that is affordable; its shift and error."""
    integrand = integrals.integrand
    if integrals.cost > MOST_COST:
        raise not_integrated(integrand.description, "that would take too long.")
    while True:
        finer = integrals.finer
        assert finer is not None
        shift, error = _compared(integrals, finer, theta, rng)
        goal = RANDOM_GOAL if finer.rule.is_random else GOAL
        if error < goal or finer.finer is None or finer.cost > MOST_COST:
            break
        integrals = finer
    error += max(finer.overlooked(point[:, None], integrand.data) for point in theta.T[:2])
    if not error < LARGEST_ERROR:
        raise not_integrated(integrand.description, f"the integrals are {error:.2g} nats off.")
    return integrals, shift, error


@np.errstate(all="ignore")
def _compared(
    rough: Integrals, finer: Integrals, theta: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    data, is_random = rough.integrand.data, finer.rule.is_random
    totals = [
        replace(finer, rule=replace(finer.rule, stream=int(rng.integers(2**31))))
        .values(own, data)
        .sum(0)
        for own in np.split(theta, STREAMS if is_random else 1, axis=1)
    ]
    changes = np.concatenate(totals) - rough.values(theta, data).sum(0)
    shift = special.logsumexp(changes, b=1 / len(changes))
    # Fresh random nodes have no bias, and a finer fixed rule may keep some of it.
    left = changes.reshape(STREAMS, -1).mean(1).std(ddof=1) / STREAMS**0.5 if is_random else shift
    # The bridge and LOO weigh the draws otherwise than the posterior does.
    return float(shift), float(np.hypot(left, changes.std() / 2))

"""Leaves out a group, with its effects integrated out (Merkle, Furr and Rabe-Hesketh 2019)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pymc_mdl.core.errors import MDLError, UnsupportedModelError
from pymc_mdl.criteria.loo.points import Points, points_of
from pymc_mdl.criteria.loo.smoothing import Pointwise, log_likelihoods, smoothed
from pymc_mdl.model.density import Density
from pymc_mdl.model.observations import observations_of
from pymc_mdl.model.same_data import Orders, numbered_entries
from pymc_mdl.posterior.population import Population
from pymc_mdl.posterior.trace import Posterior

NO_GROUPS = (
    "loo_unit='group' takes its groups from a model with latent variables that can be integrated "
    "out, and there is none. Name them in latent=, or use loo_unit='observation'."
)


@dataclass(frozen=True, eq=False)
class GroupPoints(Points):
    firsts: np.ndarray
    """Each group's first entry, in the order that all models share."""

    @property
    def counts(self) -> np.ndarray:
        return np.ones(len(self.firsts), int)

    def keys(self, order: np.ndarray) -> np.ndarray:
        return self.firsts


def leave_out_groups(
    posteriors: Mapping[str, Posterior], orders: Orders
) -> tuple[dict[str, Pointwise], dict[str, MDLError]]:
    """By the groups of the models that have latent variables; and why a model has no result."""
    results, failed, partitions = {}, {}, {}
    for name, posterior in posteriors.items():
        if isinstance(population := posterior.population, MDLError):
            failed[name] = population
        elif population is not None:
            partitions[name] = _partition(population, orders[name])
    shared = next(iter(partitions.values()), None)
    for name, posterior in ((n, p) for n, p in posteriors.items() if n not in failed):
        try:
            if shared is None:
                raise UnsupportedModelError(NO_GROUPS)
            if not all(np.array_equal(own, shared) for own in partitions.values()):
                raise UnsupportedModelError(
                    f"The models {list(partitions)} group the data differently, so there is no "
                    "one group to leave out. Use loo_unit='observation'."
                )
            results[name] = _leave_out(posterior, shared, orders[name])
        except MDLError as error:
            failed[name] = error
    return results, failed


def _groups_of_entries(population: Population) -> np.ndarray:
    integrand = population.integrals.integrand
    numbered = numbered_entries(observations_of(integrand.description))
    return np.concatenate(
        [
            groups.repeat(numbers.size // groups.size)[numbers.ravel() >= 0]
            for numbers, groups in zip(numbered, integrand.groups.of_terms, strict=False)
        ]
    )


def _partition(population: Population, order: np.ndarray) -> np.ndarray:
    """For each entry in the shared order, the first entry of its group."""
    groups = _groups_of_entries(population)[np.argsort(order)]
    _, firsts, own = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[own]


def _leave_out(posterior: Posterior, partition: np.ndarray, order: np.ndarray) -> Pointwise:
    points = points_of(posterior.density.description, "observation")
    firsts, group_of = np.unique(partition[order], return_inverse=True)
    if isinstance(population := posterior.population, Population):
        firsts = firsts[group_of[np.unique(_groups_of_entries(population), return_index=True)[1]]]
        density, values, by_group = population.prior, population.values, population.by_group
        inner_error = population.error
    else:
        density, values, inner_error = posterior.density, posterior.values, 0.0
        sums = _summing(points, group_of)

        def by_group(values: np.ndarray) -> np.ndarray:  # type: ignore[misc]
            return sums @ log_likelihoods(points, density, values)

    _check_shared_parameters(density, values, by_group)
    groups = GroupPoints(points.description, "group", points.blocks, firsts)
    result = smoothed(by_group(values), groups, posterior)
    return replace(result, error=float(np.hypot(result.error, inner_error)))


def _summing(points: Points, group_of: np.ndarray) -> sparse.csr_array:
    """The matrix that adds up each group's observations."""
    lowest, highest = (
        points.joined([end(np.append(group_of, none)[b.entries], -1) for b in points.blocks])
        for end, none in ((np.min, len(group_of)), (np.max, -1))
    )
    if not points.is_whole or (lowest != highest).any():
        raise UnsupportedModelError(
            "Its likelihood joins observations of different groups. Observe each group in rows "
            "of its own, or use loo_unit='observation'."
        )
    return sparse.csr_array((np.ones(len(lowest)), (lowest, np.arange(len(lowest)))))


def _check_shared_parameters(
    density: Density, values: np.ndarray, by_group: Callable[[np.ndarray], np.ndarray]
) -> None:
    if not density.size:
        return
    u = density.unconstrain(values)
    moved = np.where(np.eye(u.shape[1]), np.where(u[0] < u.max(0), u.max(0), u.min(0)), u[0])
    logs = by_group(density.constrain(np.vstack([u[0], moved])))
    # A group's integral moves a little with the others', which share its search for the peak.
    changes = abs(logs[:, 1:] - logs[:, :1])
    if (own := (changes > 1e-3 * changes.max(0)).sum(0) == 1).any():
        raise UnsupportedModelError(
            f"{str(density.names[own.argmax()])!r} has a parameter for one group alone, so it "
            "predicts no new group. Give it a population, or use loo_unit='observation'."
        )

"""The marginal likelihood, with the interface of any other."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import MDLError, NotRegularError
from pymc_mdl.likelihood.likelihood import Data, Likelihood, observations_in
from pymc_mdl.likelihood.marginal.integrals import Integrals
from pymc_mdl.likelihood.terms import Observations
from pymc_mdl.numerics.gram import gram

SIMULATED_GROUPS = 8
"""For each parameter. Their scores stand in for the information."""


@dataclass(eq=False)
class MarginalLikelihood(Likelihood):
    """All its parameters are one block. A `Data` has a part for each observed variable."""

    integrals: Integrals
    least_sets: int = 1
    """How many data sets are simulated for the stand-in."""

    def __post_init__(self) -> None:
        super().__init__([])
        self.integrand = self.integrals.integrand
        self.cost, self.groups = self.integrals.cost, 1

    @property
    def finer(self) -> "MarginalLikelihood | None":
        finer = self.integrals.finer
        return None if finer is None else replace(self, integrals=finer)

    @property
    def trials(self) -> int:
        return self.integrand.groups.count

    @cached_property
    def sets(self) -> int:
        [size] = self.integrand.graphs.theta.type.shape
        return max(min(-(-SIMULATED_GROUPS * size // self.trials), 2 * size), self.least_sets)

    @property
    def information_cost(self) -> int:
        return self.cost * self.sets

    @property
    def work(self) -> int:
        """About how many terms the derivatives take at one point."""
        [size] = self.integrand.graphs.theta.type.shape
        at_nodes = self.integrand.width * self.integrand.states * self.integrals.rule.size
        return (1 + self.sets) * (self.cost + size * at_nodes)

    @property
    def counts(self) -> None:
        return None

    @property
    def missing_information(self) -> MDLError:
        return NotRegularError(
            "The model is hierarchical, so its information is only simulated, which serves FIA "
            "alone. " + instead("FIA", "evidence", "LOO")
        )

    @property
    def observations(self) -> Observations:
        return observations_in(self.integrand.description)

    def chunks(self, count: int, directions: int = 1) -> list[slice]:
        return [slice(0, count)]

    def summarise(self, observations: Observations) -> tuple[Data, np.ndarray]:
        observed = self.integrand.description.observed
        return Data(tuple(observations[o.name] for o in observed)), np.zeros(1)

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> Data:
        return Data(tuple(self.integrand.simulate(theta, rng)))

    def valid(self, theta: np.ndarray) -> np.ndarray:
        return self.integrand.valid(theta)

    def signature(self, theta: np.ndarray) -> np.ndarray:
        return self.integrals.values(theta, self.integrand.data)

    def value(self, theta: np.ndarray, data: Data, owners: np.ndarray | None = None) -> np.ndarray:
        return self.integrals.values(
            theta, (data if owners is None else data.taken(owners)).parts
        ).sum(0)

    def table(self, theta: np.ndarray, data: Data) -> np.ndarray:
        """Rough, since it only ranks starts."""
        each = (data.taken(np.array([i])).parts for i in range(len(data)))
        return np.array([self.integrals.rough_totals(theta, x) for x in each])

    def derivatives(
        self, theta: np.ndarray, slopes: np.ndarray, data: Data, owners: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values, scores = self.integrals.scores(theta, slopes, data.taken(owners).parts)
        # Where no simulated score is finite, the real ones have to do.
        [factor] = self._simulated_scores(theta, slopes, self.integrals)
        failed = ~np.isfinite(factor).all((0, 1))
        metric = np.where(failed, gram(scores), gram(np.where(failed, 0, factor)))
        return values.sum(0), scores.sum(0), metric

    def factor(self, theta: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A stand-in of the information's rank, which errors of integration must not raise."""
        rules = self.integrals, self.integrals.finer or self.integrals
        rough, factor = self._simulated_scores(theta, slopes, *rules)
        for point in range(theta.shape[1]):
            factor[..., point] = _without_noise(factor[..., point], rough[..., point])
        return factor, self.valid(theta)

    def _simulated_scores(
        self, theta: np.ndarray, slopes: np.ndarray, *rules: Integrals
    ) -> np.ndarray:
        """As (rule, row, direction, point). One stream serves every point."""
        sets, drawn = self.sets, {}
        for point in np.flatnonzero(self.valid(theta)):
            # NumPy refuses to draw at extreme parameters, which then have no information.
            with suppress(ValueError):
                drawn[point] = self.simulate(
                    theta[:, [point] * sets], np.random.default_rng(0)
                ).parts
        factors = np.full((len(rules), self.trials, sets, slopes.shape[1], theta.shape[1]), np.nan)
        if drawn:
            data = [np.concatenate(parts, -1) for parts in zip(*drawn.values(), strict=True)]
            points = np.repeat(list(drawn), sets)
            along = slopes if slopes.shape[2] == 1 else slopes[..., points]
            for factor, rule in zip(factors, rules, strict=True):
                scores = rule.scores(theta[:, points], along, data)[1]
                by_set = scores.reshape(*scores.shape[:2], -1, sets)
                factor[..., list(drawn)] = np.moveaxis(by_set, 3, 1)
        return factors.reshape(len(rules), -1, *factors.shape[3:]) / sets**0.5


def _without_noise(factor: np.ndarray, rough: np.ndarray) -> np.ndarray | float:
    """Drop the directions in which two rules disagree. NaN if one of them might be real."""
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(factor, axis=0)
        lengths[lengths == 0] = 1
        scaled, errors = factor / lengths, (factor - rough) / lengths
    if not np.isfinite(errors + lengths).all():
        return np.nan
    left, values, right = np.linalg.svd(scaled, full_matrices=False)
    is_noise = values < np.maximum(20 * np.linalg.norm(errors @ right.T, axis=0), 1e-9)
    if (values[is_noise] > 1e-3).any():
        return np.nan
    return (left * np.where(is_noise, 0, values)) @ right * lengths if is_noise.any() else factor

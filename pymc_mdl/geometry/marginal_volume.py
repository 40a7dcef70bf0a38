"""Jeffreys' volume of a marginal model, whose information is the covariance of a group's score.

At each point that covariance comes from fresh simulated groups, so its noise averages out. Its
determinant is biased by a term in 1 / groups, which the two halves of the groups reveal.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pymc_mdl.core.errors import NotRegularError, TooLargeError
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.fisher.mixtures import has_free_components
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.divergence import ask_for_bounds
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.geometry.measure import MAX_WORK, TOO_LONG
from pymc_mdl.geometry.refusals import REMEDY
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.geometry.twins import copies_refusal, data_at
from pymc_mdl.likelihood.marginal.likelihood import MarginalLikelihood
from pymc_mdl.numerics.gram import log_volume
from pymc_mdl.numerics.integrate.adaptation import adapt
from pymc_mdl.numerics.integrate.integration import Integral, integrate
from pymc_mdl.numerics.integrate.proposal import Proposal

GROUPS_FOR_FIA, SIMULATED_GROUPS = 5, 40
"""For each parameter."""
PILOT, ROUNDS, LEAST = 128, 3, 256
CHECKED, CHECKED_SETS = 16, 4
"""At so many points the information is found again, by a finer rule from so many times the data."""
LARGEST_BIAS = 0.1


def check_has_volume(structure: Structure) -> str | None:
    """Refuse a marginal model that has none. Returns why its FIA would be unsound, if it would."""
    [block], likelihood = structure.blocks, structure.likelihood
    assert isinstance(likelihood, MarginalLikelihood)
    groups = likelihood.integrand.groups.with_latent
    if groups < 2:
        raise NotRegularError(f"The latent variables tie all observations together. {REMEDY}")
    if structure.task is not None:
        raise NotRegularError(f"A task is not simulated for a hierarchical model. {REMEDY}")
    if likelihood.integrand.states > 1:
        raise NotRegularError(
            f"The information of latent classes is singular where they coincide. {REMEDY}"
        )
    for observed in structure.description.observed:
        if has_free_components(structure.description, observed):
            raise NotRegularError(f"{observed.name!r} is a mixture with free components. {REMEDY}")
    if block.rank < block.size:
        raise NotRegularError(f"The population's parameters trade off. Fix one of them. {REMEDY}")
    if not block.chart.bounded.all():
        raise NotRegularError(
            "The model is hierarchical, so its volume needs limits on every parameter. "
            f"{ask_for_bounds(block.names(~block.chart.bounded))} {REMEDY}"
        )
    if groups >= GROUPS_FOR_FIA * block.size:
        return None
    return (
        f"FIA needs {GROUPS_FOR_FIA} groups for each parameter, and there are {groups} for "
        f"{block.size}. {REMEDY}"
    )


@dataclass(frozen=True, eq=False)
class SimulatedElement:
    """sqrt(det I) as an integrand on the block's unit cube."""

    block: Block
    likelihood: MarginalLikelihood
    sets: int
    """An even number of data sets."""

    @property
    def work(self) -> int:
        return self.sets * self.likelihood.work // (1 + self.likelihood.sets)

    def to_box(self, v: np.ndarray) -> np.ndarray:
        return self.block.cube.to_box(v)[0]

    @np.errstate(all="ignore")
    def __call__(self, _: object, v: np.ndarray, seed: np.random.SeedSequence) -> tuple:
        x, slope = self.block.cube.to_box(v)
        logs, signs, inside = (
            np.full(x.shape[1], -np.inf),
            np.ones(x.shape[1]),
            self.block.inside(x),
        )
        if inside.any():
            [scores] = self.scores(x[:, inside], generator(seed), self.likelihood)
            logs[inside], signs[inside] = _extrapolated(scores)
        return logs + np.log(slope).sum(0), signs

    def scores(
        self, x: np.ndarray, rng: np.random.Generator, *rules: MarginalLikelihood
    ) -> np.ndarray:
        """As (rule, set, group, direction, point)."""
        theta, slopes, _ = self.block.place(x.repeat(self.sets, 1), with_slopes=True)
        data = self.likelihood.simulate(theta, rng).parts
        scores = np.array([rule.integrals.scores(theta, slopes, data)[1] for rule in rules])
        return np.moveaxis(scores.reshape(*scores.shape[:3], -1, self.sets), -1, 1)


def _extrapolated(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ln |sqrt(det I)| and its sign, from scores as (set, group, direction, point)."""
    whole, *halves = (
        log_volume(part.reshape(-1, *part.shape[2:]) / len(part) ** 0.5)
        for part in (scores, *np.split(scores, 2))
    )
    factor = np.where(whole == -np.inf, 1, 2 - np.exp(np.array(halves) - whole).mean(0))
    return whole + np.log(abs(factor)), np.sign(factor)


def marginal_volume(
    structure: Structure, seed: np.random.SeedSequence, tol: float, max_work: float
) -> tuple[list, list[Integral]]:
    [block], likelihood = structure.blocks, structure.likelihood
    assert isinstance(likelihood, MarginalLikelihood)
    sets = 2 * math.ceil(SIMULATED_GROUPS * block.size / likelihood.trials / 2)
    element = SimulatedElement(block, likelihood, sets)
    if (most := int(max_work / element.work)) < LEAST + PILOT:
        raise TooLargeError(
            TOO_LONG if max_work < MAX_WORK else f"The volume would take too long. {REMEDY}"
        )
    proposal, _ = adapt(element, Proposal(block.size), child_seed(seed, "pilot"), PILOT, ROUNDS)
    whole = integrate(element, proposal, seed, tol=tol, least=LEAST, most=most, chunk=PILOT)
    if whole.sample.is_empty:
        return [element], [whole]
    rng = generator(seed, "checks")
    x = element.to_box(whole.sample.points[:, whole.sample.resampled(CHECKED, rng)])
    _check_no_twins(block, x[:, :4])
    if not (bias := _bias(element, x, rng)) < LARGEST_BIAS:
        raise NotRegularError(
            "The information cannot be simulated well enough where a population is very wide or "
            f"lies near a ceiling. Narrow the region with bounds=. {REMEDY}"
        )
    return [element], [replace(whole, se=math.hypot(whole.se, bias))]


@np.errstate(all="ignore")
def _bias(element: SimulatedElement, x: np.ndarray, rng: np.random.Generator) -> float:
    """In nats: what too few groups and too rough a rule may leave, at points drawn by weight."""
    larger, likelihood = replace(element, sets=CHECKED_SETS * element.sets), element.likelihood
    rough, fine = larger.scores(x, rng, likelihood, likelihood.finer or likelihood)
    best, same_rule = _extrapolated(fine)[0], _extrapolated(rough)[0]
    parts = map(_extrapolated, np.split(rough, CHECKED_SETS))
    ratios = np.mean([sign * np.exp(log - same_rule) for log, sign in parts], 0)
    bias = float(np.hypot(ratios.mean() - 1, np.expm1(same_rule - best).mean()))
    finer, theta = (likelihood.finer or likelihood).integrals, element.block.place(x[:, :3]).theta
    points = (point[:, None] for point in theta.T)
    return bias + max(finer.overlooked(at, likelihood.simulate(at, rng).parts) for at in points)


def _check_no_twins(block: Block, x: np.ndarray) -> None:
    """Fit data from each point, and look for equal maxima with a valley between them."""
    data = data_at(block, x)
    found = Fitter(block).from_starts(data, range(6), 1e-6)
    best = found.x[:, np.arange(len(data)), found.value.argmax(1)]
    between = block.place((0.55 * found.x + 0.45 * best[..., None]).reshape(block.size, -1))
    valleys = found.value - block.likelihood.value_at_each(between.theta, data)
    if ((found.value > found.value.max(1, keepdims=True) - 1e-4) & (valleys > 1e-2)).any():
        raise copies_refusal("as a scale of either sign does")

"""What LOO leaves out: whole observations, single trials of counts, or values of a normal vector.

Trials of one cell that fell in the same category share their predictive density, so they are one
point with a count.
"""

from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor.random.basic import MvNormalRV

from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import NoLikelihoodError, UnsupportedModelError
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.observations import ObservedEntries, observations_of
from pymc_mdl.model.same_data import numbered_entries
from pymc_mdl.tensor.rewriting import quick_graphs

LOO_UNITS = ("auto", "observation", "trial", "group")


@dataclass(frozen=True, eq=False)
class VariablePoints:
    """The points of one observed variable."""

    observations: ObservedEntries
    log_likelihood: Variable
    counts: np.ndarray
    """How many times each point occurs; 0 where it is missing."""
    entries: np.ndarray
    """The numbers of each point's entries, on a last axis."""
    failure: np.ndarray
    """Whether the point is a cell's second outcome, which shares the first one's entry."""
    by_trial: bool = False


@dataclass(frozen=True, eq=False)
class Points:
    description: ModelDescription
    unit: str
    blocks: list[VariablePoints]

    def joined(self, arrays: list[np.ndarray]) -> np.ndarray:
        """One value a point, on the last axis, from an array for each block."""
        return np.concatenate(
            [
                array[..., block.counts > 0]
                for array, block in zip(arrays, self.blocks, strict=True)
            ],
            axis=-1,
        )

    @property
    def counts(self) -> np.ndarray:
        return self.joined([block.counts for block in self.blocks])

    @property
    def is_whole(self) -> bool:
        """Whether every point is one of the likelihood's own terms."""
        return all(b.log_likelihood is b.observations.variable.logp for b in self.blocks)

    def keys(self, order: np.ndarray) -> np.ndarray:
        """A number for each point that is the same in every model of the same data."""
        places = np.append(order, len(order))
        return self.joined([2 * places[b.entries].min(-1) + b.failure for b in self.blocks])


def first_unit(loo_unit: str) -> str:
    check_choice("loo_unit", loo_unit, LOO_UNITS)
    return "observation" if loo_unit == "auto" else loo_unit


def check_has_points(description: ModelDescription) -> None:
    if description.potentials_with("likelihood") or not description.observed:
        raise NoLikelihoodError(
            "LOO needs a likelihood for each observation, and a Potential gives only their sum. "
            "Write the likelihood with observed=, as a pm.CustomDist or pm.Censored if need be."
        )


def _whole_observations(each: ObservedEntries, numbers: np.ndarray) -> VariablePoints:
    if _is_lone_normal_vector(each):
        return _conditionals(each, numbers)
    shape = each.point_shape
    seen = each.seen.reshape(*shape, -1)
    if (seen.any(-1) != seen.all(-1)).any():
        raise UnsupportedModelError(
            f"Some rows of {each.variable.name!r} are partly missing, so LOO has no likelihood "
            "for them. Observe each pattern of columns as a variable of its own."
        )
    counts, entries = seen.all(-1).astype(int), numbers.reshape(*shape, -1)
    return VariablePoints(each, each.variable.logp, counts, entries, np.zeros(shape, bool))


def _is_lone_normal_vector(each: ObservedEntries) -> bool:
    is_normal = isinstance(each.variable.rv.owner.op, MvNormalRV)
    return is_normal and each.values.size == each.values.shape[-1]


def _conditionals(each: ObservedEntries, numbers: np.ndarray) -> VariablePoints:
    """Each value of a normal vector given all the others, as for a marginal Gaussian process."""
    node, shape = each.variable.rv.owner, each.values.shape
    mean, covariance = node.op.dist_params(node)
    root = pt.linalg.cholesky(covariance)
    whiten = pt.linalg.solve_triangular(root, np.eye(shape[-1]), lower=True, b_ndim=2)
    standard = whiten @ (each.variable.joined - mean)[..., None]
    pull, precision = (whiten * standard).sum(-2), pt.sqr(whiten).sum(-2)
    logp = (pt.log(precision / (2 * np.pi)) - pt.sqr(pull) / precision) / 2
    counts = each.seen.astype(int)
    return VariablePoints(each, logp, counts, numbers[..., None], np.zeros(shape, bool))


def _trials(each: ObservedEntries, numbers: np.ndarray) -> VariablePoints:
    whole = _whole_observations(each, numbers)
    counts = each.outcome_counts() * whole.counts[..., None]
    failure = np.zeros(counts.shape, bool)
    if counts.shape[-1] == 2:
        numbers = np.repeat(whole.entries[..., :1], 2, axis=-1)
        # A cell of one trial is the same point as a Bernoulli observation.
        failure[..., 1] = counts.sum(-1) > 1
    return VariablePoints(
        each, each.outcome_log_likelihood(), counts, numbers[..., None], failure, True
    )


def points_of(description: ModelDescription, unit: str) -> Points:
    check_has_points(description)
    observed = observations_of(description)
    split = [unit == "trial" and each.trials is not None for each in observed]
    if unit == "trial" and not any(split) and not any(each.is_single_trial for each in observed):
        raise UnsupportedModelError(
            "loo_unit='trial' needs Binomial or Multinomial counts out of a known number of "
            "trials, and the model has none. Use loo_unit='observation'."
        )
    with quick_graphs():
        blocks = [
            (_trials if by_trial else _whole_observations)(each, numbers)
            for each, numbers, by_trial in zip(observed, numbered_entries(observed), split)  # noqa: B905
            if each.seen.any()
        ]
    if not any(block.counts.any() for block in blocks):
        raise NoLikelihoodError("There is no observation to leave out. Give the model data.")
    return Points(description, unit, blocks)

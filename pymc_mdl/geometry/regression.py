"""Recognises a regression of categories on an open region, by its probabilities alone.

Its volume lies in tubes that are too many and too thin for the cube, so `Planes` draws it.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.divergence import PILOT_SEED
from pymc_mdl.geometry.element import VolumeElement
from pymc_mdl.numerics.chart import Chart
from pymc_mdl.numerics.integrate.importance import Sample, draw_sample
from pymc_mdl.numerics.integrate.planes import Planes

PROBIT = 1.9
"""The logits a probit at which their informations fall away most alike."""
SATURATED = 12.0
"""Beyond this logit, a probability that is written as "the rest" has too few digits."""
CHECKED = 64


@dataclass(frozen=True, eq=False)
class Regression:
    block: Block
    proposal: Planes
    pilot: Sample

    def to_box(self, x: np.ndarray) -> np.ndarray:
        return x


class BoxElement(VolumeElement):
    """On the box itself."""

    @property
    def work(self) -> int:
        """With the draw of a point."""
        return super().work + self.block.likelihood.cost * self.block.size

    def __call__(self, proposal: object, x: np.ndarray, seed: object) -> tuple[np.ndarray, ...]:
        logs, kept = np.full(x.shape[1], -np.inf), np.isfinite(x[0])
        logs[kept] = self.in_box(x[:, kept])[0]
        return logs, np.ones(len(logs))


def as_regression(block: Block) -> Regression | None:
    if (planes := _planes_of(block)) is None:
        return None
    element = BoxElement(block)
    size = int(np.clip(2e7 / element.work, 128, 1024))
    return Regression(block, planes, draw_sample(element, planes, PILOT_SEED, size))


def _planes_of(block: Block) -> Planes | None:
    """None unless logits of the probabilities are affine in the box, and outnumber its sides."""
    counts, size = block.likelihood.counts, block.size
    if counts is None or block.chart.bounded.any() or not 1 < size == block.rank < counts.groups:
        return None
    base, others = block.typical[:, :1], block.pool[:, :: -(-block.pool.shape[1] // CHECKED)]
    x = np.hstack([base, base + np.diag(block.scale), others])
    p, parts = counts.signature(block.place(x).theta), []
    for categories in np.unique(counts.sizes):
        own = p[np.repeat(counts.sizes == categories, counts.sizes)]
        fits = (_affine(x, logits) for logits in _logits(own.reshape(-1, categories, x.shape[1])))
        if (fit := next((fit for fit in fits if fit is not None), None)) is None:
            return None
        trials = counts.totals[counts.sizes == categories]
        parts.append(np.c_[fit, trials.repeat(len(fit) // len(trials))])
    rows = np.vstack(parts)
    rows = rows[abs(rows[:, :size]) @ block.scale > 1e-10]
    if np.linalg.matrix_rank(rows[:, :size] * block.scale) < size:
        return None
    chains = _chains(block.chart)
    folds = math.prod(math.factorial(len(chain)) for chain in chains)
    return Planes(
        rows[:, :size], rows[:, size], rows[:, -1], partial(_folded, block.chart, chains), folds
    )


@np.errstate(all="ignore")
def _logits(p: np.ndarray) -> list[np.ndarray]:
    """From (group, category, point): those of cumulative logit and probit links, and softmax."""
    below, above = p.cumsum(1)[:, :-1].clip(0), p[:, ::-1].cumsum(1)[:, -2::-1].clip(0)
    probits = np.where(below < above, ndtri(below), -ndtri(above))
    first, second = np.triu_indices(p.shape[1], 1)
    # Of two probabilities that have both all but underflowed, the ratio says nothing.
    ratios = np.where(p[:, first] + p[:, second] > 1e-200, p[:, first] / p[:, second], np.nan)
    return [
        x.reshape(-1, p.shape[2]) for x in (np.log(below / above), PROBIT * probits, np.log(ratios))
    ]


@np.errstate(all="ignore")
def _affine(x: np.ndarray, logits: np.ndarray) -> np.ndarray | None:
    """Each row's slopes and offset, from the first points, if they predict the others."""
    size = len(x)
    slopes = (logits[:, 1 : size + 1] - logits[:, :1]) / np.diag(x[:, 1:] - x[:, :1])
    # An option that is never offered has no finite logit anywhere.
    is_absent = ~np.isfinite(logits).any(1)
    slopes[is_absent] = 0
    offsets = np.where(is_absent, 0, logits[:, 0]) - slopes @ x[:, 0]
    predicted = (slopes @ x + offsets[:, None]).clip(-SATURATED, SATURATED)
    misses = abs(predicted - logits.clip(-SATURATED, SATURATED)) > 1e-6 * (1 + abs(slopes) @ abs(x))
    is_affine = np.isfinite(offsets).all() and not misses[~is_absent].any()
    return np.c_[slopes, offsets] if is_affine else None


def _chains(chart: Chart) -> list[np.ndarray]:
    """The positions of parameters that are in increasing order and otherwise free, as cutpoints."""
    chains: list[list[int]] = []
    for side, [(is_upper, intercepts, coefficients), *more] in chart.linear.items():
        follows = np.array_equal(coefficients, np.eye(side)[-1:]) and not intercepts.any()
        if follows and not is_upper and not more:
            if chains and chains[-1][-1] == side - 1:
                chains[-1].append(side)
            elif chart.real[side - 1]:
                chains.append([side - 1, side])
    return [chart.positions[chain] for chain in chains]


def _folded(chart: Chart, chains: list[np.ndarray], x: np.ndarray) -> np.ndarray:
    if chains:
        theta = chart.place(x).theta
        for chain in chains:
            theta[chain] = np.sort(theta[chain], axis=0)
        x = chart.locate(theta)
    return np.where((x >= chart.box_lower[:, None]).all(0), x, np.nan)

"""Searches for twins: separate parameter points that give one distribution."""

from typing import Protocol

import numpy as np

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import NotRegularError, UnsupportedModelError
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.numerics.integrate.importance import Sample
from pymc_mdl.numerics.optimise.maximise import Maxima

STARTS = 4


class Spread(Protocol):
    """A block, and weighted points that are spread as the mass of some integral over it is."""

    @property
    def block(self) -> Block: ...

    @property
    def pilot(self) -> Sample: ...

    def to_box(self, points: np.ndarray, /) -> np.ndarray: ...


def copies_refusal(cause: str) -> NotRegularError:
    return NotRegularError(
        f"Separate parameter values give the same distribution, {cause}. Restrict the parameters "
        "to one copy with bounds= or an order constraint. " + instead("NML", "evidence")
    )


def spread_points(found: Spread) -> np.ndarray:
    """Box points spread as the mass is, so that a partial overlap is met in proportion."""
    block, sample = found.block, found.pilot
    count = int(
        np.clip(8000 / (block.likelihood.cost * block.size), 4, 32 if block.size > 2 else 128)
    )
    chosen = np.searchsorted(sample.weights.cumsum(), (np.arange(count) + 0.5) / count)
    return found.to_box(sample.points[:, chosen])


def data_at(block: Block, x: np.ndarray) -> Data:
    """Data whose best fit is at or near each point: exactly so for counts."""
    theta, likelihood = block.place(x).theta, block.likelihood
    if (counts := likelihood.counts) is not None:
        return Data((counts.cell_totals * counts.probabilities(theta)[0].clip(0),))
    try:
        return likelihood.simulate(theta, np.random.default_rng(0))
    except (UnsupportedModelError, ValueError):
        return likelihood.summarise(likelihood.observations)[0]


def are_twins(block: Block, data: Data, found: Maxima, anchors: np.ndarray) -> np.ndarray:
    """Which maxima equal their data set's anchor in height, with a valley between the two."""
    top = block.likelihood.value(block.place(anchors).theta, data)[:, None]
    between = (0.55 * found.x + 0.45 * anchors[..., None]).reshape(block.size, -1)
    valley = block.likelihood.value_at_each(block.place(between).theta, data)
    with np.errstate(invalid="ignore"):
        gap = abs(found.value - top)
        return (gap < 1e-9 + 1e-14 * abs(top)) & (top - valley > 1e-6 + 1e4 * gap)


def find_twins(fitter: Fitter, targets: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of separate points, in the block's own θ, that give one distribution."""
    block = fitter.block
    data = data_at(block, targets)
    starts = max(STARTS, 24 // len(data), min(block.size, 12))
    found = fitter.from_starts(data, range(starts), 1e-11)
    anchors = found.x[:, np.arange(len(data)), found.value.argmax(1)]
    if block.likelihood.counts is not None:
        anchors = targets
    sets, others = np.nonzero(are_twins(block, data, found, anchors))
    if not sets.size:
        return []
    ends = [anchors[:, sets], found.x[:, sets, others]]
    # Where the information is singular, equal heights say nothing about the rest of the region.
    regular = np.ones(len(sets), dtype=bool)
    free, scale = fitter.box[0, :, 0] < fitter.box[1, :, 0], block.scale[:, None]
    apart = np.linalg.norm((ends[0] - ends[1]) / scale, axis=0)
    for x in ends:
        factor = np.nan_to_num(block.factor(x)[0] * scale, posinf=0, neginf=0)[:, free]
        # Along a bent and nearly level ridge, two points are one maximum.
        weakest = np.linalg.svd(factor.transpose(2, 0, 1), compute_uv=False)[:, -1]
        regular &= weakest * apart > 1e-3
        regular &= abs(block.chart.unconstrained(x)[~block.chart.real]).max(0, initial=0) < 18
    first, second = (block.place(x[:, regular]).theta[block.chart.positions].T for x in ends)
    return list(zip(first, second, strict=True))


class CountedByFitting:
    """Counts the copies of each point by fitting its expected data from many starts."""

    def __init__(self, found: Spread) -> None:
        if found.block.likelihood.counts is None or found.block.size > 6:
            raise copies_refusal("and not by a sign flip, a shift or a permutation")
        self.fitter, self.to_box = Fitter(found.block), found.to_box

    def thinned(self, sample: Sample, count: int, rng: np.random.Generator) -> Sample:
        """`count` of the points, drawn by their weights and then weighted by 1 / copies."""
        points = sample.points[:, sample.resampled(count, rng)]
        copies = self._copies(self.to_box(points))
        return Sample(points, -np.log(copies), np.ones(count))

    def _copies(self, x: np.ndarray) -> np.ndarray:
        block = self.fitter.block
        data = data_at(block, x)
        found = self.fitter.from_starts(data, range(40), 1e-11)
        copies, open_ = np.ones(x.shape[1]), are_twins(block, data, found, x)
        while open_.any():
            copies += open_.any(1)
            counted = found.x[:, np.arange(len(copies)), open_.argmax(1)]
            open_ &= are_twins(block, data, found, counted)
        if copies.max(initial=0) > 5:
            raise copies_refusal("in too many irregular copies to count")
        return copies

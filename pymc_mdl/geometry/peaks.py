"""Finds the peaks of a tempered density, and fits a proposal to it."""

from dataclasses import dataclass, replace

import numpy as np

from pymc_mdl.core.errors import NumericalError
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.geometry.tempered import Tempered
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.numerics.integrate.importance import Sample
from pymc_mdl.numerics.integrate.kernels import Kernels, round_size

DEPTH = 15.0
"""A maximum that is this much lower than the best gets no kernel of its own."""
MOST_CLIMBS = 6
VALLEY = 0.1


@dataclass(frozen=True, eq=False)
class TemperedPilot:
    target: Tempered
    proposal: Kernels
    pilot: Sample

    @property
    def block(self) -> Block:
        return self.target.block

    def to_box(self, s: np.ndarray) -> np.ndarray:
        return self.block.chart.constrained(s)[0]


def maxima(block: Block, data: Data, known: np.ndarray) -> np.ndarray:
    """Separate maxima of the likelihood, the best first. `known` points are among the starts.

    Like them they are unconstrained.
    """
    chart, likelihood = block.chart, block.likelihood
    given = chart.constrained(known)[0].clip(*block.box)
    count = int(np.clip(1e5 / (likelihood.cost * block.size), 2, 16))
    found = Fitter(block, np.hstack([given, block.pool])).from_starts(data, range(count), 1e-4)
    order = np.argsort(-found.value[0])
    x, heights = found.x[:, 0, order], found.value[0, order]
    x, heights, kept = x[:, heights > -np.inf], heights[heights > -np.inf], [0]
    for index in range(1, len(heights)):
        between = block.place(0.55 * x[:, kept] + 0.45 * x[:, [index]]).theta
        if (likelihood.value(between, data) < heights[index] - VALLEY).all():
            kept.append(index)
    return chart.unconstrained(x[:, kept])


def centred(target: Tempered, tops: np.ndarray) -> tuple[Tempered, np.ndarray]:
    """The density's own peaks near the likelihood's `tops`, and a target whose weight on any
    redundant parameters is as narrow as the first of them."""
    lower, upper = target.ranges[0]
    tops = tops.clip(lower, upper)
    if target.block.rank < target.block.size:
        element = replace(target.element, centre=tops[:, :1], units=target.units(tops[:, :1]))
        target = replace(target, element=element)
    heights = target.log_likelihood(tops)
    tops = tops[:, heights >= heights.max() - DEPTH]
    peaks = np.hstack([*(target.peak_near(top[:, None]) for top in tops.T[:MOST_CLIMBS]), tops])
    if not np.isfinite(heights := target.log_density(peaks))[0]:
        raise NumericalError(
            "The Fisher information is not finite near the best fit. Look for an overflow or a "
            "division by zero in the model, or narrow the region with bounds=."
        )
    return target, peaks[:, np.isfinite(heights)]


def piloted_around(
    target: Tempered,
    peaks: np.ndarray,
    tails: np.ndarray,
    points: int,
    seed: np.random.SeedSequence,
) -> TemperedPilot:
    """`points` is how many the whole integral may take."""
    draws = 2 ** int(np.log2(np.clip(points / 16, 256, round_size(len(peaks)))))
    kernels = Kernels.around(target, peaks, tails, draws)
    rounds = int(np.clip(points / 3 / draws, 2, 25))
    return TemperedPilot(target, *kernels.adapted(target, seed, rounds, points > 32 * draws))

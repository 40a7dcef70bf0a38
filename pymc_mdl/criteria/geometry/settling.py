"""Decides whether a block's volume is finite, and cuts the sides along which it grows."""

from dataclasses import dataclass

import numpy as np

from pymc_mdl.core.errors import InfiniteVolumeError
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.element import VolumeElement
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.graph.prior_range import quantiles
from pymc_mdl.numerics.adaptation import Pool, adapt
from pymc_mdl.numerics.cube import Cube
from pymc_mdl.numerics.importance import Sample, draw_sample
from pymc_mdl.numerics.proposal import Proposal

GROWTH = 0.02
"""A volume has settled if doubling the wide range adds less than this, in nats."""
CUT_TAIL = 0.001
EASY = 0.25
"""With a less efficient pilot, a heavy tail may be hiding."""
SMOOTH = 0.6
"""With a more efficient pilot, a better proposal is not worth a search."""
PILOT_SEED = np.random.SeedSequence(0)
"""The region is a property of the model, so the user's seed has no say in it."""


@dataclass(frozen=True, eq=False)
class Settled:
    """A block with a finite volume, and a proposal that is fitted to it."""

    block: Block
    cut: np.ndarray
    """The lower and upper cut of each coordinate of θ; NaN where there is none."""
    proposal: Proposal
    pilot: Sample


def pilot_size(block: Block) -> int:
    wanted = 256 if block.size == 1 else max(256 * block.size, 1024)
    affordable = max(2e7 / (block.likelihood.cost * block.size), 64 * block.size)
    return 2 ** int(np.ceil(np.log2(min(wanted, affordable))))


def fitted(block: Block, cut: np.ndarray, start: Proposal | None = None) -> Settled:
    """`block` within the cuts."""
    if not np.isnan(cut).all():
        block = block.within(block.chart.limits.narrowed(*cut))
    start = start or Proposal(block.size)
    return Settled(block, cut, *adapt(VolumeElement(block), start, PILOT_SEED, pilot_size(block)))


def _refitted(settled: Settled) -> Settled:
    block = settled.block
    size = pilot_size(block) * (8 if block.likelihood.cost * block.size < 2000 else 1)
    proposal, pilot = adapt(VolumeElement(block), settled.proposal, PILOT_SEED, size, rounds=3)
    return Settled(block, settled.cut, proposal, pilot)


def settle(structure: Structure, whole: Block) -> Settled:
    cut = np.full((2, structure.size), np.nan)
    while True:
        block = whole if np.isnan(cut).all() else whole.within(whole.chart.limits.narrowed(*cut))
        growing = _growing_along_lines(block)
        if not growing.any():
            settled = fitted(whole, cut)
            pilot = settled.pilot
            hard = not pilot.is_empty and (pilot.efficiency < EASY or pilot.heavy_tailed)
            if hard and block.cube.open.any():
                settled = _refitted(settled)
            growing = _growing_in_sample(block.cube, settled.pilot)
        sides = np.zeros(cut.shape, dtype=bool)
        # A box side that runs down from an upper limit has its ends the other way round.
        flipped = block.chart.has_upper & ~block.chart.has_lower
        sides[:, block.chart.positions] = np.where(flipped, growing[::-1], growing)
        if not sides.any():
            if settled.pilot.efficiency < EASY and not np.isnan(cut).all():
                # The value rests on a cut already, so the edges of unbounded scales may go too.
                unbounded = np.isinf(whole.chart.upper - whole.chart.lower)
                sides[:, block.chart.positions] = unbounded
                sides &= np.isnan(cut) & np.isfinite(block.cube.prior[1])
            if not sides.any():
                return settled
        fresh = sides & np.isnan(cut)
        if not fresh.any():
            raise _infinite(structure, sides, "even within its prior's 0.001 and 0.999 quantiles")
        cut = np.where(fresh, _cut_points(structure, fresh, CUT_TAIL), cut)


def thorough_proposal(settled: Settled) -> Proposal:
    """One that also covers what a pilot misses, for integrands that cost far more than this one."""
    block, pool = settled.block, Pool()
    if settled.pilot.is_empty or settled.pilot.efficiency > SMOOTH:
        return settled.proposal
    size = int(np.clip(1e7 / (block.likelihood.cost * block.size), 2048, 32_768))
    element = VolumeElement(block)
    pool.add(settled.proposal, settled.pilot)
    pool.add(settled.proposal, draw_sample(element, settled.proposal, PILOT_SEED, size))
    return pool.improved(element, PILOT_SEED, size) or settled.proposal


def cut_further(structure: Structure, settled: Settled) -> Settled:
    """The same block with each cut moved out to a tenth of its tail."""
    position = settled.block.chart.positions[0]
    whole = next(block for block in structure.blocks if position in block.chart.positions)
    further = _cut_points(structure, ~np.isnan(settled.cut), CUT_TAIL / 10)
    cut = np.stack([np.minimum(further[0], settled.cut[0]), np.maximum(further[1], settled.cut[1])])
    return fitted(whole, cut, settled.proposal)


def _cut_points(structure: Structure, sides: np.ndarray, tail: float) -> np.ndarray:
    """The prior's `tail` and 1 − `tail` quantiles on the given sides, and NaN elsewhere."""
    points = np.full(sides.shape, np.nan)
    for parameter in structure.coordinates.parameters:
        if sides[:, parameter.span].any():
            points[:, parameter.span] = quantiles(
                structure.description,
                structure.coordinates,
                parameter,
                structure.support.natural,
                np.array([tail, 1 - tail]),
            )
    limits = structure.support.limits
    if (sides & np.isnan(points)).any():
        raise _infinite(structure, sides & np.isnan(points), "and a flat prior has nowhere to cut")
    beyond = sides & np.stack([points[0] >= limits.upper, points[1] <= limits.lower])
    if beyond.any():
        raise _infinite(structure, beyond, "and the prior has next to no mass within its bounds")
    return np.where(sides, points, np.nan)


def _infinite(structure: Structure, sides: np.ndarray, because: str) -> InfiniteVolumeError:
    names = structure.coordinates.names(np.flatnonzero(sides.any(0)))
    example = ", ".join(f'"{name}": (low, high)' for name in names)
    return InfiniteVolumeError(
        f"The volume grows without limit along {', '.join(map(repr, names))}, {because}. "
        f"Pass bounds={{{example}}} with the range of values that you think possible."
    )


def _growing_along_lines(block: Block) -> np.ndarray:
    """The (end, side) pairs where lines through typical points have mass beyond the wide range."""
    cube, size = block.cube, block.size
    bases = cube.unconstrained(block.typical[:, :3])
    shares = np.array([0, 0.04, 0.15, 0.45, 1])
    centre = cube.centre.clip(*cube.wide)
    inner = centre[:, None] + (cube.wide - centre)[..., None] * shares
    levels = np.concatenate([inner, cube.ends[..., None]], axis=-1)
    # (coordinate, end, side, level, base)
    s = np.broadcast_to(bases[:, None, None, None], (size, *levels.shape, bases.shape[1])).copy()
    s[np.arange(size), :, np.arange(size)] = levels.transpose(1, 0, 2)[..., None]
    x, slope = cube.constrained(s.reshape(size, -1))
    with np.errstate(all="ignore"):
        logs = (VolumeElement(block).in_box(x)[0] + np.log(slope).sum(0)).reshape(s.shape[1:])
        for level in range(2, levels.shape[2]):
            # Where the information overflows, it is taken to go on as it was going.
            run = np.diff(levels[:, :, level - 2 : level + 1])[..., None]
            trend = (logs[:, :, level - 1] - logs[:, :, level - 2]) * run[:, :, 1] / run[:, :, 0]
            failed = ~(logs[:, :, level] < np.inf)
            logs[:, :, level][failed] = (logs[:, :, level - 1] + trend)[failed]
        logs = np.where(logs < np.inf, logs, -np.inf)
        logs = np.fmax(logs - logs.max((0, 2), keepdims=True), -700)
        # Between levels the log density is taken as linear, which is exact for a power law.
        drop = np.maximum(abs(np.diff(logs, axis=2)), 1e-9)
        top = np.exp(np.maximum(logs[:, :, 1:], logs[:, :, :-1]))
        masses = top * -np.expm1(-drop) / drop * abs(np.diff(levels))[..., None]
        growth = np.log1p(masses[:, :, -1] / masses[:, :, :-1].sum((0, 2)))
    return np.median(np.where(logs[:, :, -1] > -700, growth, 0), axis=-1) > GROWTH


def _growing_in_sample(cube: Cube, sample: Sample) -> np.ndarray:
    """The same from the whole integrand, which also shows ridges and corners."""
    if sample.is_empty:
        return np.zeros(cube.wide.shape, dtype=bool)
    s = cube.unconstrained(cube.to_box(sample.points)[0])
    beyond = np.stack([s < cube.wide[0, :, None], s > cube.wide[1, :, None]])
    if -np.log1p(-min(beyond.any((0, 1)) @ sample.weights, 0.99)) > GROWTH:
        shares = beyond @ sample.weights
        return shares > min(GROWTH / 4, shares.max() / 10)
    infinite = np.stack([cube.chart.real, cube.open])
    return infinite & (sample.heavy_tailed or sample.efficiency < 0.02)

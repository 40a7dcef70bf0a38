"""Decides whether a block's volume is finite, and fits a proposal to one that is.

There is one test: a volume diverges on a side if the last doubling of the widest range that we
can follow still adds to it. It is applied first to a few lines, which is cheap, and then to a
pilot sample, which also sees ridges and corners.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import InfiniteVolumeError
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.element import VolumeElement
from pymc_mdl.numerics.integrate.adaptation import SMOOTH, Pool, adapt
from pymc_mdl.numerics.integrate.cube import WIDE, Cube
from pymc_mdl.numerics.integrate.importance import Sample, draw_sample
from pymc_mdl.numerics.integrate.proposal import Proposal
from pymc_mdl.numerics.sobol import sobol

GROWTH = 0.02
"""A volume diverges if the last doubling adds more than this share."""
NEGLIGIBLE = 0.002
"""Open sides are followed further until it adds less than this."""
FARTHEST, WIDEST = 1e6, 8 * WIDE
"""For a real side, in units of the information; and for the log of a positive one."""
PILOT_SEED = np.random.SeedSequence(0)
"""The verdict is a property of the model, so the user's seed has no say in it."""


@dataclass(frozen=True, eq=False)
class Piloted:
    """A block whose cube holds its volume, with a proposal that is fitted to it."""

    block: Block
    proposal: Proposal
    pilot: Sample
    diverging: np.ndarray
    """The sides along which the volume is infinite."""

    def to_box(self, v: np.ndarray) -> np.ndarray:
        return self.block.cube.to_box(v)[0]


def check_finite(found: Sequence[Piloted]) -> None:
    if names := [name for each in found for name in each.block.names(each.diverging)]:
        others = instead("fractional", "evidence", "LOO")
        raise InfiniteVolumeError(f"The volume is infinite. {ask_for_bounds(names)} {others}")


def ask_for_bounds(names: Iterable[str]) -> str:
    example = ", ".join(f'"{name}": (low, high)' for name in dict.fromkeys(names))
    return (
        f"Pass bounds={{{example}}} with the values that you think possible, and keep any scale "
        "away from zero."
    )


def pilot_size(block: Block) -> int:
    wanted = 256 if block.size == 1 else max(256 * block.size, 1024)
    affordable = max(2e7 / VolumeElement(block).work, 16 * block.size)
    return 2 ** int(np.ceil(np.log2(min(wanted, affordable))))


def piloted(block: Block, max_work: float) -> Piloted:
    size = pilot_size(block)
    rounds = int(np.clip(max_work / (size * VolumeElement(block).work), 2, 25))
    while True:
        cube, growth = block.cube, _growth_along_lines(block)
        found = Piloted(
            block,
            Proposal(block.size),
            Sample(np.empty((0, 0)), *np.empty((2, 0))),
            growth > GROWTH,
        )
        if not (found.diverging.any() or _widened(cube, growth)):
            proposal, pilot = adapt(VolumeElement(block), _central(cube), PILOT_SEED, size, rounds)
            growth = growth_in(cube, pilot)
            found = Piloted(block, proposal, pilot, growth > GROWTH)
        if (wider := _widened(cube, growth)) is None:
            return found
        block = replace(block, cube=wider)


def _widened(cube: Cube, growth: np.ndarray) -> Cube | None:
    """Sides of one kind widen together, since mass often lies on ridges between them."""
    reach, chart = cube.reach.copy(), cube.chart
    for kind, factor, farthest in ((chart.real, 8, FARTHEST), (chart.half_line, 2, WIDEST)):
        if (growth[kind] > NEGLIGIBLE).any():
            reach[kind & (reach < farthest)] *= factor
    return replace(cube, reach=reach) if (reach > cube.reach).any() else None


def _central(cube: Cube) -> Proposal:
    """A first proposal, which favours the few units around the centre of each open side."""
    chart = cube.chart
    if chart.bounded.all():
        return Proposal(chart.size)
    v = sobol(chart.size, 1024, np.random.default_rng(0))
    x = chart.constrained(cube.centre[:, None] + np.sinh(1.2 * ndtri(v)).clip(-WIDE, WIDE))[0]
    v[~chart.bounded] = cube.from_box(x)[~chart.bounded]
    return Proposal(chart.size).refitted(v, np.full(v.shape[1], 1 / v.shape[1]))


def thorough_proposal(found: Piloted) -> Proposal:
    """One that also covers what a pilot misses, for integrands that cost far more than this one."""
    if found.pilot.is_empty or found.pilot.efficiency > SMOOTH:
        return found.proposal
    element, pool = VolumeElement(found.block), Pool[Proposal]()
    size = int(np.clip(1e7 / element.work, 2048, 32_768))
    pool.add(found.proposal, found.pilot)
    pool.add(found.proposal, draw_sample(element, found.proposal, PILOT_SEED, size))
    return pool.improved(element, PILOT_SEED, size) or found.proposal


def growth_in(cube: Cube, sample: Sample) -> np.ndarray:
    """For each side, the share of a sample's weight that lies beyond the wide range."""
    if sample.is_empty:
        return np.zeros(cube.chart.size)
    s, (lower, upper) = cube.chart.unconstrained(cube.to_box(sample.points)[0]), cube.ranges[0]
    return ((s < lower[:, None]) | (s > upper[:, None])) @ sample.weights


def _overflows(block: Block, x: np.ndarray) -> np.ndarray:
    return ~np.isfinite(block.likelihood.signature(block.place(x).theta)).all(0)


def _growth_along_lines(block: Block) -> np.ndarray:
    """The same share on lines through typical points."""
    cube, chart, size = block.cube, block.chart, block.size
    is_cheap = 54 * size * VolumeElement(block).work < 3e7
    bases, real = chart.unconstrained(block.typical[:, : 3 if is_cheap else 1]), chart.real[:, None]
    steps = (
        [0, 0.04, 0.15, 0.3, 0.45, 0.6, 0.8, 1]
        if is_cheap or not chart.bounded.all()
        else [0, 0.3, 1]
    )
    centre = cube.centre[:, None]
    # (end, side, level), in units in which a power law is a straight line.
    wide, ends = (
        np.where(real, np.arcsinh(x[..., None]), x[..., None] - centre) for x in cube.ranges
    )
    levels = np.concatenate([wide * steps, ends], axis=-1)
    with np.errstate(all="ignore"):
        offsets = np.where(real, np.sinh(levels), levels + centre)
        # (coordinate, end, side, level, base)
        s = np.broadcast_to(
            bases[:, None, None, None], (size, *levels.shape, bases.shape[1])
        ).copy()
        s[np.arange(size), :, np.arange(size)] = offsets.transpose(1, 0, 2)[..., None]
        x, slope = chart.constrained(s.reshape(size, -1))
        logs = (VolumeElement(block).in_box(x)[0] + np.log(slope).sum(0)).reshape(s.shape[1:])
        logs += np.where(real, np.log(np.cosh(levels)), 0)[..., None]
        # Far out, a density that is not finite shows an overflow and not a constraint.
        far = (~chart.bounded[:, None] & (abs(offsets - centre) > WIDE))[..., None]
        invalid = _overflows(block, x).reshape(logs.shape) if far.any() else far
        for level in range(2, levels.shape[2]):
            # Where the information overflows, it is taken to go on as it was going.
            run = np.diff(levels[:, :, level - 2 : level + 1])[..., None]
            trend = (logs[:, :, level - 1] - logs[:, :, level - 2]) * run[:, :, 1] / run[:, :, 0]
            failed = ~(logs[:, :, level] < np.inf) | (far[:, :, level - 1] & invalid[:, :, level])
            logs[:, :, level][failed] = (logs[:, :, level - 1] + trend)[failed]
        logs = np.where(logs < np.inf, logs, -np.inf)
        logs = np.fmax(logs - logs.max((0, 2), keepdims=True), -700)
        drop = np.maximum(abs(np.diff(logs, axis=2)), 1e-9)
        top = np.exp(np.maximum(logs[:, :, 1:], logs[:, :, :-1]))
        masses = top * -np.expm1(-drop) / drop * abs(np.diff(levels))[..., None]
        shares = np.where(logs[:, :, -1] > -700, masses[:, :, -1], 0).sum(0) / masses.sum((0, 2))
    return np.median(shares, axis=-1)

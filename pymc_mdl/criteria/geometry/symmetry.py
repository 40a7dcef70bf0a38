"""Finds the separate parameter points that give one distribution, so that it counts once."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pymc_mdl.core.errors import NotRegularError, UnsupportedModelError
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.element import VolumeElement
from pymc_mdl.criteria.geometry.fitter import Fitter
from pymc_mdl.criteria.geometry.settling import Settled, fitted
from pymc_mdl.fisher.likelihood import Data
from pymc_mdl.numerics.gram import singular_values
from pymc_mdl.numerics.maximise import Maxima

MAX_COPIES = 5040
STARTS = 4


def _refusal(cause: str) -> NotRegularError:
    return NotRegularError(
        f"Separate parameter values give the same distribution, {cause}. Restrict the parameters "
        "to one copy with bounds= or an order constraint, or use NML or the evidence."
    )


@dataclass(frozen=True)
class Counted:
    """A block in which every distribution counts once."""

    settled: Settled
    element: VolumeElement
    copies: int
    """The most copies of one distribution that were found."""


def counted_once(settled: Settled) -> Counted:
    if settled.block.rank < settled.block.size:
        return _without_reflections(settled)
    block = settled.block
    pairs = _twins(Fitter(block), _targets(settled))
    maps = [m for m in _plain_candidates(block) if _is_symmetry(block, m)]
    group = _closure(block, maps)
    for first, second in pairs:
        if not any(_takes(m, first, second) for m in group):
            candidate = _affine_map(block, first, second)
            if not _is_symmetry(block, candidate):
                return Counted(settled, VolumeElement(block, _CountedByFitting(block)), 2)
            maps.append(candidate)
            group = _closure(block, maps)
    if len(group) == 1:
        return Counted(settled, VolumeElement(block), 1)
    return Counted(settled, VolumeElement(block, _orbit_counter(block, group)), len(group))


def _targets(settled: Settled) -> np.ndarray:
    """Box points spread as the volume is, so that a partial overlap is met in proportion."""
    block, sample = settled.block, settled.pilot
    count = int(
        np.clip(8000 / (block.likelihood.cost * block.size), 4, 32 if block.size > 2 else 128)
    )
    chosen = np.searchsorted(sample.weights.cumsum(), (np.arange(count) + 0.5) / count)
    return block.cube.to_box(sample.points[:, chosen])[0]


def _data_at(block: Block, x: np.ndarray) -> Data:
    """Data whose best fit is at or near each point: exactly so for counts."""
    theta, likelihood = block.place(x).theta, block.likelihood
    if (counts := likelihood.counts) is not None:
        return Data((counts.cell_totals * counts.probabilities(theta)[0].clip(0),))
    try:
        return likelihood.simulate(theta, np.random.default_rng(0))
    except (UnsupportedModelError, ValueError):
        return likelihood.summarise(likelihood.observations)[0]


def _separate(block: Block, data: Data, found: Maxima, anchors: np.ndarray) -> np.ndarray:
    """Which maxima equal their data set's anchor in height, with a valley between the two."""
    top = block.likelihood.value(block.place(anchors).theta, data)[:, None]
    between = (0.55 * found.x + 0.45 * anchors[..., None]).reshape(block.size, -1)
    valley = block.likelihood.value_at_each(block.place(between).theta, data)
    with np.errstate(invalid="ignore"):
        gap = abs(found.value - top)
        return (gap < 1e-9 + 1e-14 * abs(top)) & (top - valley > 1e-6 + 1e4 * gap)


def _twins(fitter: Fitter, targets: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of separate points, in the block's own θ, that give one distribution."""
    block = fitter.block
    data = _data_at(block, targets)
    starts = max(STARTS, 24 // len(data), min(block.size, 12))
    found = fitter.from_starts(data, range(starts), 1e-11)
    anchors = found.x[:, np.arange(len(data)), found.value.argmax(1)]
    if block.likelihood.counts is not None:
        anchors = targets
    sets, others = np.nonzero(_separate(block, data, found, anchors))
    if not sets.size:
        return []
    ends = [anchors[:, sets], found.x[:, sets, others]]
    # Where the information is singular, equal heights say nothing about the rest of the region.
    regular = np.ones(len(sets), dtype=bool)
    for x in ends:
        factor = np.nan_to_num(block.factor(x)[0], posinf=0, neginf=0)
        regular &= singular_values(factor)[:, block.rank - 1] > 1e-5
        regular &= abs(block.cube.unconstrained(x)[~block.chart.real]).max(0, initial=0) < 18
    first, second = (block.place(x[:, regular]).theta[block.chart.positions].T for x in ends)
    return list(zip(first, second, strict=True))


type Map = np.ndarray
"""An affine map of the block's own θ, as a matrix in homogeneous coordinates."""


def _apply(affine: Map, own: np.ndarray) -> np.ndarray:
    return affine[:-1, :-1] @ own + affine[:-1, -1:]


def _takes(affine: Map, first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(_apply(affine, first[:, None])[:, 0], second, rtol=1e-3, atol=1e-3)


def _reflection(centres: np.ndarray, flipped: np.ndarray) -> Map:
    affine = np.diag(np.append(np.where(flipped, -1.0, 1.0), 1))
    affine[:-1, -1] = 2 * centres * flipped
    return affine


def _plain_candidates(block: Block) -> list[Map]:
    """Single sign flips, which a search would miss where they overlap only a little."""
    spans_zero = (block.chart.lower < 0) & (block.chart.upper > 0)
    return [
        _reflection(np.zeros(block.size), row) for row in np.eye(block.size, dtype=bool)[spans_zero]
    ]


def _affine_map(block: Block, first: np.ndarray, second: np.ndarray) -> Map:
    theta = block.chart.embed(np.stack([first, second], axis=1))
    factor, _ = block.likelihood.factor(theta, block.place(block.typical[:, :1]).slopes)
    matrix = np.linalg.lstsq(*np.nan_to_num(factor).transpose(2, 0, 1)[::-1])[0]
    matrix = np.where(abs(matrix - matrix.round()) < 1e-2, matrix.round(), matrix)
    shift = second - matrix @ first
    shift = np.where(abs(shift - shift.round()) < 1e-4, shift.round(), shift)
    return np.block([[matrix, shift[:, None]], [np.zeros(block.size), 1]])


def _is_symmetry(block: Block, affine: Map) -> bool:
    x = block.typical[:, :4]
    own = block.place(x).theta[block.chart.positions]
    image = _apply(affine, own)
    points = block.chart.embed(np.hstack([own, image, 0.63 * own + 0.37 * image]))
    if not _returns(block.likelihood.signature(points)):
        return False
    # Far from the real data, a density looks the same from either side.
    data = _data_at(block, x).taken(np.tile(np.arange(x.shape[1]), 3))
    return _returns(block.likelihood.value(points, data)[None])


def _returns(values: np.ndarray) -> bool:
    """Whether values at points and at their images agree, beside their change on the way there."""
    before, after, between = np.split(values, 3, axis=1)
    known = np.isfinite(before)
    with np.errstate(invalid="ignore"):
        change = np.nan_to_num(abs(between - before), nan=1, posinf=1)[known].sum()
        rounding = 1e-12 * abs(before[known]).sum()
        return bool(change > rounding and abs(after - before)[known].sum() <= 1e-4 * change)


def _in_region(block: Block, own: np.ndarray) -> np.ndarray:
    theta = block.chart.embed(own)
    return block.chart.contains(theta) & block.allows(theta)


def _closure(block: Block, generators: list[Map]) -> list[Map]:
    """The group that the maps generate, less the members that never land in the region."""
    group = [np.eye(block.size + 1)]
    if not generators:
        return group
    own = block.place(block.pool[:, :256]).theta[block.chart.positions]
    steps = generators + [np.linalg.pinv(g) for g in generators]
    # Members are told apart by where they send one point with no symmetry of its own.
    mark = np.random.default_rng(0).normal(own.mean(1), own.std(1))[:, None]
    images = mark.T
    for member in group:
        for step in steps:
            product = step @ member
            image = _apply(product, mark).T
            known = (abs(images - image) < 1e-3 * own.std(1)).all(1).any()
            if not known and _in_region(block, _apply(product, own)).any():
                group.append(product)
                images = np.vstack([images, image])
        if len(group) > MAX_COPIES:
            raise _refusal(f"in more than {MAX_COPIES} copies")
    return group


def _orbit_counter(block: Block, group: list[Map]) -> Callable[[np.ndarray], np.ndarray]:
    def copies(theta: np.ndarray) -> np.ndarray:
        own = theta[block.chart.positions]
        return 1 + np.sum([_in_region(block, _apply(m, own)) for m in group[1:]], axis=0)

    return copies


class _CountedByFitting:
    """Counts the copies of each point by fitting its expected data from many starts."""

    def __init__(self, block: Block) -> None:
        if block.likelihood.counts is None or block.size > 6:
            raise _refusal("and not by a sign flip, a shift or a permutation")
        self.fitter = Fitter(block)

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        block = self.fitter.block
        x = block.chart.locate(theta)
        data = _data_at(block, x)
        found = self.fitter.from_starts(data, range(40), 1e-11)
        copies, open_ = np.ones(x.shape[1]), _separate(block, data, found, x)
        while open_.any():
            copies += open_.any(1)
            counted = found.x[:, np.arange(len(copies)), open_.argmax(1)]
            open_ &= _separate(block, data, found, counted)
        if copies.max(initial=0) > 5:
            raise _refusal("in too many irregular copies to count")
        return copies


def _without_reflections(settled: Settled) -> Counted:
    """With redundant parameters, a reflection is removed by keeping one half of the region."""
    block, copies = settled.block, 1
    if block.indicators:
        raise NotRegularError(
            "The parameters are redundant and a non-linear constraint ties them, so the volume of "
            "the distributions is not known. Remove the redundancy, or use NML or the evidence."
        )
    while (half := _reflected_half(block)) is not None:
        block, copies = block.within(block.chart.limits.narrowed(*half)), 2 * copies
        if copies > MAX_COPIES:
            raise _refusal(f"in more than {MAX_COPIES} copies")
    if copies > 1:
        settled = replace(fitted(block, np.full_like(settled.cut, np.nan)), cut=settled.cut)
    element = VolumeElement(block)
    if not element.fibres.steady:
        raise NotRegularError(
            "Which parameters are redundant changes across the region, as under a maximum, so the "
            "volume of the distributions is not known. Use NML or the evidence."
        )
    pinned = element.fibres.order[block.rank :]
    for target in _targets(settled).T[:: max(len(_targets(settled).T) // 2, 1)]:
        pool, box = block.pool.copy(), block.box.copy()
        pool[pinned] = box[:, pinned] = target[pinned, None]
        if _twins(Fitter(block, pool, box), target[:, None]):
            raise _refusal("beyond the parameters that trade off")
    return Counted(settled, element, copies)


def _reflected_half(block: Block) -> np.ndarray | None:
    """Limits that keep one side of some reflection which leaves the distribution unchanged."""
    chart, size = block.chart, block.size
    with np.errstate(invalid="ignore"):
        middles = np.nan_to_num((chart.lower + chart.upper) / 2, posinf=0, neginf=0)
    own = block.place(block.pool[:, :256]).theta[chart.positions]
    theta, slopes, _ = block.place(block.typical[:, :4])
    matters = (abs(block.likelihood.factor(theta, slopes)[0]) > 0).any((0, 2))
    for centres in np.unique([np.zeros(size), middles], axis=0):
        able = np.flatnonzero(matters & (chart.lower < centres) & (centres < chart.upper))
        depth = len(able) if len(able) <= 10 else 2
        subsets = [s for n in range(1, depth + 1) for s in itertools.combinations(able, n)]
        subsets += [tuple(able)] * (depth < len(able))
        if not subsets:
            continue
        flips = np.array([np.isin(np.arange(size), subset) for subset in subsets]).T
        base = block.place(block.typical[:, :1]).theta[chart.positions]
        trial = np.hstack([base, np.where(flips, 2 * centres[:, None] - base, base)])
        values = block.likelihood.signature(chart.embed(trial))
        for flipped in flips.T[np.isclose(values[:, 1:], values[:, :1], rtol=1e-7).all(0)]:
            reflection = _reflection(centres, flipped)
            lands = _in_region(block, _apply(reflection, own))
            if not (_is_symmetry(block, reflection) and lands.any()):
                continue
            if not lands.all():
                raise _refusal("by a sign flip that maps only part of the region onto itself")
            half = np.full((2, len(chart.reference)), np.nan)
            half[0, chart.positions[flipped.argmax()]] = centres[flipped.argmax()]
            return half
    return None

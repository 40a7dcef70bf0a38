"""Affine maps of a block's parameters that leave the distribution unchanged, and their group."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.twins import copies_refusal, data_at
from pymc_mdl.numerics.groups import closure, images

MAX_COPIES = 5040

type Map = np.ndarray
"""An affine map of the block's own θ, as a matrix in homogeneous coordinates."""


def mapped(affine: Map, own: np.ndarray) -> np.ndarray:
    return affine[:-1, :-1] @ own + affine[:-1, -1:]


def takes(affine: Map, first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(mapped(affine, first[:, None])[:, 0], second, rtol=1e-3, atol=1e-3)


def reflection(centres: np.ndarray, flipped: np.ndarray) -> Map:
    affine = np.diag(np.append(np.where(flipped, -1.0, 1.0), 1))
    affine[:-1, -1] = 2 * centres * flipped
    return affine


def plain_candidates(block: Block) -> list[Map]:
    """Single sign flips, which a search would miss where they overlap only a little."""
    spans_zero = (block.chart.lower < 0) & (block.chart.upper > 0)
    return [
        reflection(np.zeros(block.size), row) for row in np.eye(block.size, dtype=bool)[spans_zero]
    ]


def affine_map(block: Block, first: np.ndarray, second: np.ndarray) -> Map:
    theta = block.chart.embed(np.stack([first, second], axis=1))
    factor, _ = block.likelihood.factor(theta, np.eye(len(theta))[:, block.chart.positions, None])
    matrix = np.linalg.lstsq(*np.nan_to_num(factor).transpose(2, 0, 1)[::-1])[0]
    matrix = np.where(abs(matrix - matrix.round()) < 1e-2, matrix.round(), matrix)
    shift = second - matrix @ first
    shift = np.where(abs(shift - shift.round()) < 1e-4, shift.round(), shift)
    return np.block([[matrix, shift[:, None]], [np.zeros(block.size), 1]])


def is_symmetry(block: Block, affine: Map) -> bool:
    x = block.typical[:, :4]
    own = block.place(x).theta[block.chart.positions]
    image = mapped(affine, own)
    points = block.chart.embed(np.hstack([own, image, 0.63 * own + 0.37 * image]))
    if not _returns(block.likelihood.signature(points)):
        return False
    # Far from the real data, a density looks the same from either side.
    owners = np.tile(np.arange(x.shape[1]), 3)
    return _returns(block.likelihood.value(points, data_at(block, x), owners)[None])


def _returns(values: np.ndarray) -> bool:
    """Whether values at points and at their images agree, beside their change on the way there."""
    before, after, between = np.split(values, 3, axis=1)
    known = np.isfinite(before)
    with np.errstate(invalid="ignore"):
        change = np.nan_to_num(abs(between - before), nan=1, posinf=1)[known].sum()
        rounding = 1e-12 * abs(before[known]).sum()
        return bool(change > rounding and abs(after - before)[known].sum() <= 1e-4 * change)


def in_region(block: Block, own: np.ndarray) -> np.ndarray:
    theta = block.chart.embed(own)
    return block.chart.contains(theta) & block.allows(theta)


def group_of(block: Block, generators: list[Map]) -> np.ndarray:
    """The group that the maps generate, less the members that never land in the region."""
    identity = np.eye(block.size + 1)
    if not generators:
        return identity[None]
    own = block.place(block.pool[:, :256]).theta[block.chart.positions]
    # Members are told apart by where they send one point with no symmetry of its own.
    point, tolerance = np.random.default_rng(0).normal(own.mean(1), own.std(1)), 1e-3 * own.std(1)
    steps = closure(
        [partial(np.matmul, m) for m in (*generators, *map(np.linalg.pinv, generators))],
        identity,
        lambda member: mapped(member, point[:, None])[:, 0] / tolerance,
        MAX_COPIES,
        lambda member: bool(in_region(block, mapped(member, own)).any()),
    )
    if steps is None:
        raise copies_refusal(f"in more than {MAX_COPIES} copies")
    return images(steps, identity)


def orbit_counter(block: Block, group: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    def copies(theta: np.ndarray) -> np.ndarray:
        own = theta[block.chart.positions]
        return 1 + np.sum([in_region(block, mapped(m, own)) for m in group[1:]], axis=0)

    return copies

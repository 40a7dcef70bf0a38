"""A normal approximation at a peak, which may be a kink, a ridge or the edge of a cliff."""

from dataclasses import replace

import numpy as np
from scipy import special

from pymc_mdl.numerics.bridge.proposal import SmoothMargins, SteppedMargin, Warp
from pymc_mdl.numerics.optimise.climb import Terrain

PROBES = 8
MOST_NEIGHBOURS = 64
MOST_WORK = 2**14
"""The evaluations past which a peak keeps the axes of the terrain, and is not given its own."""


def _fitted_lengths(
    terrain: Terrain, peak: np.ndarray, height: float, axes: np.ndarray
) -> np.ndarray:
    """The axes, each as long as the deviation of a normal that changes by a nat where this does."""
    steps, unsure = axes * 2**0.5, np.arange(len(axes))
    for _ in range(PROBES):
        if not len(unsure):
            break
        sides = terrain.around(peak[None], np.concatenate([steps[unsure], -steps[unsure]]))
        changes = np.abs(sides - height).reshape(2, -1)
        change = np.where(np.isfinite(changes), changes, changes.min(0)).mean(0)
        factor = np.clip(change**-0.5, 0.1, 10)
        steps[unsure] *= factor[:, None]
        unsure = unsure[np.abs(np.log(factor)) > 0.3]
    return steps / 2**0.5


def _principal_axes(terrain: Terrain, peak: np.ndarray, height: float) -> np.ndarray:
    axes = _fitted_lengths(terrain, peak, height, terrain.axes)
    if not 0 < 2 * len(axes) * terrain.slope_cost <= MOST_WORK:
        return axes
    sides = peak + np.concatenate([-axes, axes]) / 4
    heights = terrain.log_density(sides)
    back, forth = np.split(terrain.slopes(sides, heights, axes), 2)
    inside = np.isfinite(heights).reshape(2, -1).all(0)
    curvature = np.where(np.outer(inside, inside), 2 * (back - forth), np.eye(len(axes)))
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    turned = (vectors / np.sqrt(np.abs(values).clip(1e-4, 1e4))).T @ axes
    return _fitted_lengths(terrain, peak, height, turned)


def _integer_margin(terrain: Terrain, peak: np.ndarray, column: np.integer) -> SteppedMargin:
    reach = min(4 * terrain.strides[column], MOST_NEIGHBOURS)
    offsets = np.arange(-reach, reach + 1)
    [heights] = terrain.around(peak[None], np.outer(offsets, np.arange(len(peak)) == column))
    shares = special.softmax(heights)
    return SteppedMargin(peak[column] + offsets[shares > 1e-12], shares[shares > 1e-12])


def peak_shape(terrain: Terrain, peak: np.ndarray, height: float, held: np.ndarray) -> Warp:
    """`held` has a row for each continuous direction that the terrain's axes leave out."""
    discrete = terrain.strides > 0
    axes = [_principal_axes(terrain, peak, height), _fitted_lengths(terrain, peak, height, held)]
    upper = np.linalg.qr(np.concatenate([*axes, np.eye(len(peak))[discrete]]), mode="r")
    ones = np.ones((~discrete).sum())
    return Warp(
        discrete,
        SmoothMargins(peak[~discrete], ones, 0 * ones, ones),
        tuple(_integer_margin(terrain, peak, column) for column in np.flatnonzero(discrete)),
        np.zeros(len(peak)),
        upper.T * np.sign(np.diag(upper)),
    )


def carried_shape(terrain: Terrain, shape: Warp, home: np.ndarray, peak: np.ndarray) -> Warp:
    """A shape that lies around the peak at `home`, moved and stretched to lie around another."""
    smooth, both = ~shape.discrete, np.stack([home, peak])
    axes = np.eye(len(peak))[smooth] * shape.smooth.scale[:, None]
    before, after = (
        _fitted_lengths(terrain, u, height, axes).sum(1)
        for u, height in zip(both, terrain.log_density(both), strict=True)
    )
    stretch = after / before
    centre = peak[smooth] + stretch * (shape.smooth.centre - home[smooth])
    stepped = tuple(
        margin if home[column] == peak[column] else _integer_margin(terrain, peak, column)
        for column, margin in zip(np.flatnonzero(shape.discrete), shape.stepped, strict=True)
    )
    margins = replace(shape.smooth, centre=centre, scale=stretch * shape.smooth.scale)
    return replace(shape, smooth=margins, stepped=stepped)

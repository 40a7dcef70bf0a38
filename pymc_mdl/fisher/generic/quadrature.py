"""Adaptive sums and integrals of the score's moments, for many parameter points at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymc_mdl.fisher.generic import layout
from pymc_mdl.fisher.generic.layout import AtOffsets, Sides
from pymc_mdl.fisher.generic.panels import NODES, IntegerPanels, Panels

MASS_TOLERANCE = 2e-5
_PANEL_TOLERANCE = 1e-5
_NEGLIGIBLE = 1e-11
_MOST_PANELS = 400
_BLOCK = 2**14 // NODES
"""Panels evaluated together: their arrays stay in the processor's cache."""


class Outcomes(NamedTuple):
    """The numbers to sum or integrate over."""

    discrete: bool
    lower: float = -np.inf
    upper: float = np.inf


@dataclass(frozen=True)
class Integrand:
    logp_and_scores: AtOffsets
    components: Sequence[AtOffsets]
    size: int
    """The number of scores, plus one."""
    anchors: np.ndarray
    atoms: np.ndarray
    """Both of shape (landmark, point). A discrete distribution needs no atoms."""
    support: Outcomes

    def roots(
        self, point: np.ndarray, anchor: np.ndarray, offsets: np.ndarray, log_scale: np.ndarray
    ) -> np.ndarray:
        """(1, scores) times the square root of the scaled density, which overflows least."""
        values = self.logp_and_scores(point, anchor, offsets)
        root = np.exp(layout.possible(values[0] + log_scale) / 2)
        values[0] = 1.0
        values *= root
        if not np.isfinite(values.sum()):
            values[~np.isfinite(values) & (root < 1e-12)] = 0.0
        return values

    def on_sides(self, sides: Sides, distances: np.ndarray) -> np.ndarray:
        return self.roots(sides.point, sides.anchor, sides.sign * distances, np.log(distances))


def marked_sides(integrand: Integrand) -> tuple[np.ndarray, Sides]:
    """The distinct anchors, and their sides that lie in the support."""
    count = integrand.anchors.shape[1]
    discrete, lower, upper = integrand.support
    anchors = np.vstack([integrand.anchors, np.full((2, count), [[lower], [upper]])])
    anchors = _distinct(np.clip(np.floor(anchors) if discrete else anchors, lower, upper))
    anchors[0] = np.nan_to_num(anchors[0])
    sides = layout.sides_of(anchors, discrete)
    return anchors, sides[sides.anchor != np.where(sides.sign < 0, lower, upper)]


def score_moments(integrand: Integrand) -> np.ndarray:
    """E[v vᵀ] for v = (1, scores), of shape (size, size, point). NaN where it cannot be trusted."""
    anchors, sides = marked_sides(integrand)
    count, discrete = anchors.shape[1], sides.discrete
    atoms = anchors if discrete else _distinct(integrand.atoms)
    at_atoms = integrand.roots(
        np.tile(np.arange(count), len(atoms)), atoms.ravel(), np.zeros((1, atoms.size)), np.zeros(1)
    ).reshape(integrand.size, *atoms.shape)
    at_atoms[:, np.isnan(atoms)] = 0.0

    moments = np.full((integrand.size, integrand.size, count), np.nan)
    pending = np.ones(count, dtype=bool)
    # A density that underflows away from its peak can slip between the coarse grid's points.
    for grid in (layout.COARSE_GRID, layout.FINE_GRID):
        spread = between_anchors(integrand, sides[pending[sides.point]], grid)
        # A formula may also single out a value that holds no mass, as in 0 × log 0.
        real = spread[0, 0] + at_atoms[0] ** 2 < 1 + MASS_TOLERANCE
        masses = np.where(real | discrete, at_atoms, 0.0)
        total = spread + np.einsum("iap,jap->ijp", masses, masses)
        passed = pending & (abs(total[0, 0] - 1) < MASS_TOLERANCE) & np.isfinite(total).all((0, 1))
        moments[..., passed] = total[..., passed]
        pending &= total[0, 0] < 1 - MASS_TOLERANCE
        if not pending.any():
            break
    return moments


def _distinct(landmarks: np.ndarray) -> np.ndarray:
    """Each column's distinct finite values in order, then NaN."""
    ordered = np.sort(np.where(np.isfinite(landmarks), landmarks, np.nan), axis=0)
    ordered[1:][ordered[1:] == ordered[:-1]] = np.nan
    return np.sort(ordered, axis=0)


def _by_point(point: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    rows = values.reshape(int(np.prod(values.shape[:-1])), -1)
    sums = [np.bincount(point, row, count) for row in rows]
    return np.array(sums, dtype=float).reshape(*values.shape[:-1], count)


def between_anchors(
    integrand: Integrand, sides: Sides, grid: np.ndarray, kept: list[Panels] | None = None
) -> np.ndarray:
    """The moments without any atoms. The panels that they come from are added to `kept`."""
    count = integrand.anchors.shape[1]
    total = np.zeros((integrand.size, integrand.size, count))
    if not len(sides.point):
        return total
    panels, at_far_ends = _first_panels(integrand, sides, count, grid)
    used = np.zeros(count, dtype=int)
    while len(panels.side):
        panels = panels.ready()
        point = sides.point[panels.side]
        blocks = [
            _estimate(integrand, sides, panels[start : start + _BLOCK])
            for start in range(0, len(point), _BLOCK)
        ]
        sums, errors = (np.concatenate(part, axis=-1) for part in zip(*blocks, strict=True))
        sizes = np.einsum("iip->ip", total) + _by_point(point, np.einsum("iip->ip", sums), count)
        rough = (errors > _PANEL_TOLERANCE * abs(sizes[:, point])).any(0)
        total += _by_point(point[~rough], sums[..., ~rough], count)
        if kept is not None:
            kept.append(panels[~rough])
        used += np.bincount(point, minlength=count)
        hopeless = (used > _MOST_PANELS) | (sizes[0] > 1e3)
        total[..., point[rough & hopeless[point]]] = np.nan
        panels = panels[rough & np.isfinite(total).all((0, 1))[point]].halved()
    # What has not died away at the end of the range of floats may well be infinite.
    diverges = (at_far_ends > 1e-8 * np.einsum("iip->ip", total)).any(0) & (total[0, 0] > 0)
    return np.where(diverges, np.nan, total)


def _estimate(integrand: Integrand, sides: Sides, panels: Panels) -> tuple[np.ndarray, np.ndarray]:
    distances, weights = panels.rule()
    roots = integrand.on_sides(sides[panels.side], distances)
    squares = roots * roots
    errors = sum(abs(np.einsum("inp,np->ip", squares, w)) for w in weights[1:])
    return np.einsum("inp,jnp->ijp", roots * weights[0], roots), np.asarray(errors)


def _first_panels(
    integrand: Integrand, sides: Sides, count: int, grid: np.ndarray
) -> tuple[Panels, np.ndarray]:
    """The panels with an edge that matters, and the integrand where the number line gives out."""
    side, edges = layout.panel_edges(integrand.components, sides, count, grid)
    point, logs = sides.point[side], np.log(edges) if sides.discrete else edges
    heights = integrand.on_sides(sides[side], (edges if sides.discrete else np.exp(edges))[None])
    heights = heights[:, 0] ** 2
    tallest = np.zeros((integrand.size, count))
    for row, values in zip(tallest, heights, strict=True):
        np.fmax.at(row, point, values)
    matters = ~(heights <= _NEGLIGIBLE * tallest[:, point]).all(0)
    chosen = matters[:-1] | matters[1:] | (sides.discrete & (edges[:-1] <= 2 * NODES))
    panels = (IntegerPanels if sides.discrete else Panels)(side[:-1], edges[:-1], edges[1:])
    far = abs(logs) >= (layout.FARTHEST_INTEGER if sides.discrete else layout.FARTHEST)
    return panels[chosen & (side[:-1] == side[1:])], _by_point(point[far], heights[:, far], count)

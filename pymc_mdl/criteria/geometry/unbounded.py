"""Recognises a likelihood that has no maximum because a density can grow without limit."""

import numpy as np

from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.fitter import Fitter
from pymc_mdl.fisher.likelihood import Data
from pymc_mdl.fisher.mixtures import is_mixture


def is_unbounded(block: Block, data: Data, x: np.ndarray) -> bool:
    """Whether the likelihood keeps climbing at the fit `x`, or at a spike on one observation."""
    densities = [c for c in block.likelihood.densities if c.term.is_continuous]
    if not densities:
        return False
    fitter, candidates = Fitter(block), [x[None]]
    for component in densities:
        if component.term.observed is not None and is_mixture(component.term.observed):
            candidates.append(
                _spikes(fitter, data, fitter.likelihood.components.index(component), x)
            )
    return any(_still_climbing(fitter, data, point) for point in np.concatenate(candidates))


def _spikes(fitter: Fitter, data: Data, index: int, x: np.ndarray) -> np.ndarray:
    """Fits to data that repeat one observation so often that a component collapses onto it."""
    part = data.parts[index]
    repeated = []
    for row in np.unique(np.linspace(0, len(part) - 1, 3).astype(int)):
        copy = part.copy()
        copy[np.arange(len(part)) % 3 > 0] = part[row]
        repeated.append(copy)
    parts = list(data.parts)
    parts[index] = np.concatenate(repeated, axis=-1)
    found = fitter.from_starts(Data(tuple(parts)), range(4), 1e-6)
    return found.x[np.isfinite(found.value)]


def _still_climbing(fitter: Fitter, data: Data, x: np.ndarray) -> bool:
    """Whether backing a thousandfold away from an extreme coordinate's limit loses several nats."""
    block = fitter.block
    s = block.cube.unconstrained(x[:, None])[:, 0] - np.log(block.scale) * block.cube.half_line
    extreme = np.flatnonzero(~block.chart.real & (abs(s) > 16))
    logged = np.flatnonzero(block.chart.real & (abs(s) > 16))
    steps = np.zeros((block.size, 1 + len(extreme) + len(logged)))
    moved = np.concatenate([extreme, logged])
    steps[moved, 1 + np.arange(len(moved))] = -np.sign(s[moved]) * np.log(1000)
    if not moved.size:
        return False
    start = block.cube.unconstrained(x[:, None])
    points = block.cube.constrained(np.hstack([start + steps, start + 2 * steps[:, 1:]]))[0]
    values = block.likelihood.value(block.place(points).theta, data)
    with np.errstate(invalid="ignore"):
        first, second = (
            values[0] - values[1 : 1 + len(moved)],
            -np.subtract(*values[1:].reshape(2, -1)[::-1]),
        )
        # A density's height is a power of its scale, so equal steps lose equal amounts.
        return bool(((first > 2) & (second < 1.5 * first) & (second > 0.3 * first)).any())

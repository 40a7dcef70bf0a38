"""Recognises a likelihood that has no maximum because a density can grow without limit."""

import numpy as np

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.fisher.mixtures import has_free_components
from pymc_mdl.geometry.block import Block
from pymc_mdl.likelihood.density_component import DensityComponent
from pymc_mdl.likelihood.likelihood import Data

SPIKE, STALLED = 3.0, 12.0
"""The headroom at which a fit has ended, and at which a climb may stall while it is still steep."""


def has_no_maximum(block: Block, data: Data, x: np.ndarray) -> bool:
    """Whether the fit only stopped where double precision ends."""
    densities = block.likelihood.densities
    if not any(component.term.is_continuous for component in densities):
        return False
    (theta, slopes, _), chart = block.place(x[:, None], with_slopes=True), block.chart
    own = zip(densities, data.parts[-len(densities) :], strict=True)
    headroom = min(c.headroom(theta, part) for c, part in own if c.term.is_continuous)
    if headroom < STALLED:
        _, gradient, metric = block.likelihood.derivatives(theta, slopes, data, np.zeros(1, int))
        if headroom < SPIKE or (gradient**2 > np.einsum("iip->ip", metric) / 10).any():
            return True
    s = chart.unconstrained(x[:, None])[:, 0] - block.cube.centre
    for side in np.flatnonzero(abs(s) > 10).tolist():
        theta = chart.place(chart.along(x, side, np.sign(s[side]) * np.r_[-10, -5, 0, 0.5])).theta
        with np.errstate(invalid="ignore"):
            first, second, last = np.diff(block.likelihood.value(theta, data))
        # Only a maximum on the edge of a support that moves may have nothing beyond it.
        on_edge = block.likelihood.missing_information is not None and abs(s[side]) < 25
        goes_on = last > -0.01 or not (np.isfinite(last) or on_edge or chart.real[side])
        # A density's height is a power of its scale, so equal steps gain equal amounts.
        if second > 2 and 0.3 * second < first < 1.5 * second and goes_on:
            return True
    return False


def can_collapse(block: Block) -> bool:
    """Whether one component of a mixture can shrink onto a point while others hold the rest."""
    originals = {observed.name: observed for observed in block.description.observed}
    for component in block.likelihood.densities:
        observed = originals.get(component.term.name)
        if observed is None or observed.discrete:
            continue
        if has_free_components(block.description, observed) and any(
            _sharpens(block, component, side, sign)
            for side in range(block.size)
            for sign in (-1, 1)
        ):
            return True
    return False


def _sharpens(block: Block, component: DensityComponent, side: int, sign: int) -> bool:
    x = block.chart.along(block.typical[:, 0], side, sign * np.repeat([8, 16], 4))
    theta = block.place(x).theta
    with np.errstate(all="ignore"):
        try:
            simulated = component.simulate(theta, np.random.default_rng(0))
        except (UnsupportedModelError, ValueError):
            return False
        near, far = np.nanmax(component.pointwise(theta, simulated).reshape(-1, 2, 4), axis=(0, 2))
        before, after = component.value(theta[:, ::4], component.data)
        # Its own draws grow ever more probable, and the real data no less.
        return bool(far - near > 3 and after > before - 1)

"""What an apparent loss of rank means: random effects, saturated probes, or true redundancy."""

import re

import numpy as np

from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.fitter import Fitter
from pymc_mdl.fisher.count_component import CountComponent
from pymc_mdl.fisher.likelihood import Data
from pymc_mdl.graph.coordinates import Coordinates
from pymc_mdl.numerics.gram import unit_columns


def scaled_effects(block: Block, coordinates: Coordinates) -> tuple[str, str] | None:
    """The names of a scale and of the non-centred random effects that it is redundant with."""
    positions = block.chart.positions
    theta, slopes, _ = block.place(block.typical[:, :1])
    factor = block.likelihood.factor(theta, slopes)[0]
    columns = unit_columns(factor)[0]
    for name, own in _vectors(block, coordinates):
        scaled = (
            columns[:, own] * np.linalg.norm(factor[:, own, 0], axis=0) * theta[positions[own], 0]
        )
        shares = np.linalg.lstsq(scaled, columns[:, ~own], rcond=1e-10)[0]
        redundant = np.linalg.norm(scaled @ shares - columns[:, ~own], axis=0) < 1e-7
        # Moving the scale is the same as rescaling the vector, or a row of it.
        used = abs(shares) > 1e-6 * abs(shares).max(0)
        spread = np.where(used, shares, -np.inf).max(0) - np.where(used, shares, np.inf).min(0)
        is_scale = spread < 1e-5 * abs(shares).max(0)
        if block.cube.smooth[positions[own]].all():
            # Or, like a length scale, it mixes the vector's entries and does nothing without them.
            zeroed = theta.copy()
            zeroed[positions[own]] = 0
            at_zero = block.likelihood.factor(zeroed, slopes)[0][:, :, 0]
            is_scale |= ~at_zero[:, ~own].any(0) & at_zero[:, own].any()
        found = positions[~own][redundant & is_scale & (used.sum(0) > 1)]
        if found.size:
            return coordinates.names(found[:1])[0], name
    return None


def _vectors(block: Block, coordinates: Coordinates) -> list[tuple[str, np.ndarray]]:
    """Each vector's entries in the block. Real scalars such as z0, z1 and z_2 form one."""
    members: dict[str, list[int]] = {}
    for parameter in coordinates.parameters:
        name = parameter.variable.name
        if parameter.kind in ("natural", "zero sum") and len(parameter.labels) > 1:
            members[name] = parameter.positions.ravel().tolist()
        elif len(parameter.labels) == 1 and block.cube.smooth[parameter.start]:
            stem = re.sub(r"(\W*\d+\W*|_[^_]*)$", "", name)
            members.setdefault(f"{stem}…", []).append(parameter.start)
    masks = [(name, np.isin(block.chart.positions, own)) for name, own in members.items()]
    return [(name, own) for name, own in masks if 1 < own.sum() < block.size]


def probe_near_fit(block: Block) -> None:
    """Add probes where the data are informative, which a vague prior's own points can all miss."""
    likelihood = block.likelihood
    parts = []
    for component in likelihood.components:
        if isinstance(component, CountComponent):
            # Even counts keep the fit away from saturation, whatever was observed.
            parts.append(
                component.cell_totals / np.repeat(component.sizes, component.sizes)[:, None]
            )
        else:
            parts.append(component.summarise(likelihood.observations)[0])
    rng = np.random.default_rng(0)
    [x], [value], _ = Fitter(block).fit(Data(tuple(parts)), 2, 1e-2)
    if value == -np.inf:
        return
    lower, upper = block.chart.box_lower[:, None], block.chart.box_upper[:, None]
    x = x[:, None].clip(lower + 1e-6 * block.scale[:, None], upper - 1e-6 * block.scale[:, None])
    with np.errstate(all="ignore"):
        step = np.fmin(0.3 / np.linalg.norm(block.factor(x)[0], axis=0), 0.3 * block.scale[:, None])
    near = x + np.minimum(step, np.minimum(x - lower, upper - x)) * rng.uniform(
        -0.9, 0.9, (block.size, 12)
    )
    block.add_probes(near[:, block.inside(near)])

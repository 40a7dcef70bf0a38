"""What an apparent loss of rank means: random effects, saturated probes, or true redundancy."""

import re
from contextlib import suppress

import numpy as np

from pymc_mdl.core.errors import DataError, NumericalError
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.fitter import Fitter
from pymc_mdl.fisher.count_component import CountComponent
from pymc_mdl.fisher.likelihood import Data
from pymc_mdl.graph.coordinates import Coordinates
from pymc_mdl.numerics.gram import singular_values, unit_columns
from pymc_mdl.numerics.jumps import where_it_changes


def scaled_effects(block: Block, coordinates: Coordinates) -> tuple[str, str] | None:
    """The names of a scale and of the non-centred random effects that it is redundant with."""
    # At any one point a length scale may have no effect.
    points = block.typical.T[:: max(block.typical.shape[1] // 6, 1)][:4]
    return next(filter(None, (_scaled_at(block, coordinates, x) for x in points)), None)


def _scaled_at(block: Block, coordinates: Coordinates, x: np.ndarray) -> tuple[str, str] | None:
    positions = block.chart.positions
    theta, slopes, _ = block.place(x[:, None])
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


def confirm_rank(block: Block, coordinates: Coordinates) -> None:
    """Add probes where the data are informative, which a vague prior's own points can all miss."""
    likelihood = block.likelihood
    _probe_idle_sides(block)
    _probe_informative_starts(block)
    parts = []
    for component in likelihood.components:
        if isinstance(component, CountComponent):
            # Blending in even counts keeps a fit away from saturation.
            even = component.cell_totals / np.repeat(component.sizes, component.sizes)[:, None]
            seen = even
            with suppress(DataError):
                seen = component.summarise(likelihood.observations)[0]
            parts.append(seen + (even - seen) * [0.05, 0.5])
        else:
            parts.append(component.summarise(likelihood.observations)[0])
    found = Fitter(block).fit(Data(tuple(parts)), 2, 1e-2)
    for x in found.x.T[np.isfinite(found.value)]:
        block.add_probes(_around(block, x[:, None]))
    if block.rank == 0 and _changes_far_out(block):
        names = ", ".join(map(repr, coordinates.names(block.chart.positions)))
        raise NumericalError(
            f"The likelihood is flat wherever the prior of {names} has its mass, and changes only "
            "far outside. Put the prior on the scale of the data, or pass bounds=."
        )


def _probe_informative_starts(block: Block) -> None:
    """A few points can show a direction that is saturated at nearly all others."""
    x = block.starts[:, :: max(block.likelihood.cost * block.size**2 // 20_000, 1)]
    slope = block.cube.constrained(block.cube.unconstrained(x))[1]
    ranks = []
    for chunk in block.likelihood.chunks(x.shape[1], block.size):
        factor = block.factor(x[:, chunk])[0] * slope[:, chunk]
        factor[:, :, ~np.isfinite(factor).all((0, 1))] = 0
        # Rounding can fake a direction, but not one that is large in both senses.
        absolute = np.linalg.svd(factor.transpose(2, 0, 1), compute_uv=False)
        relative = singular_values(factor)[:, : absolute.shape[1]]
        ranks += ((absolute > 1e-3) & (relative > 1e-4)).sum(1).tolist()
    best = np.flatnonzero(np.equal(ranks, max(ranks)))
    if max(ranks) > block.rank:
        block.add_probes(np.hstack([_around(block, x[:, [i]])[:, :3] for i in best[:8]]))


def _probe_idle_sides(block: Block) -> None:
    """A threshold among stimuli that span a sliver of its range seems to have no effect at all."""
    x = block.typical[:, :1]
    lengths = np.linalg.norm(block.factor(x)[0][:, :, 0], axis=0)
    idle = np.flatnonzero(block.chart.bounded & ~(lengths > 1e-8 * lengths.max()))
    cells = int(np.clip(2e6 / (block.likelihood.cost * max(len(idle), 1)), 8, 4096))
    for side in idle:
        start, end = x.copy(), x.copy()
        start[side], end[side] = 1e-9, 1 - 1e-9
        with np.errstate(all="ignore"):
            x = where_it_changes(
                lambda x: block.likelihood.signature(block.place(x).theta), start, end, cells
            )
    if idle.size:
        block.add_probes(_around(block, x))


def _around(block: Block, x: np.ndarray) -> np.ndarray:
    lower, upper = block.chart.box_lower[:, None], block.chart.box_upper[:, None]
    scale = block.scale[:, None]
    x = x.clip(lower + 1e-6 * scale, upper - 1e-6 * scale)
    with np.errstate(all="ignore"):
        step = 0.3 * np.fmin(1 / np.linalg.norm(block.factor(x)[0], axis=0), scale)
    step = np.minimum(step, np.minimum(x - lower, upper - x))
    near = x + step * np.random.default_rng(0).uniform(-0.9, 0.9, (block.size, 12))
    return near[:, block.inside(near)]


def _changes_far_out(block: Block) -> bool:
    far = np.where(block.chart.real, 1e8, 18.0) * np.eye(block.size)
    x = np.hstack([block.pool, block.cube.constrained(np.hstack([far, -far]))[0]])
    with np.errstate(all="ignore"):
        values = block.likelihood.signature(block.place(x).theta)
        return bool((abs(values - values[:, :1]) > 1e-4 * (1 + abs(values[:, :1]))).any())

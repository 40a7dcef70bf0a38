"""Recognises non-centred random effects: a free scale times standard variates."""

import numpy as np
from pytensor.graph.basic import Constant

from pymc_mdl.geometry.block import Block
from pymc_mdl.model.coordinates import Coordinates
from pymc_mdl.numerics.gram import unit_columns


def scaled_effects(block: Block) -> tuple[str, str] | None:
    """The names of a scale and of the effects that it is redundant with, if there are such."""
    positions, coordinates = block.chart.positions, block.coordinates
    # At any one point a length scale may have no effect.
    for x in block.typical.T[:: max(block.typical.shape[1] // 4, 1)]:
        theta, slopes, _ = block.place(x[:, None])
        columns = unit_columns(block.likelihood.factor(theta, slopes)[0])[0]
        for own in _candidates(coordinates, positions, block.scatter.is_real, columns != 0):
            shares = np.linalg.lstsq(columns[:, own], columns[:, ~own], rcond=1e-10)[0]
            redundant = np.linalg.norm(columns[:, own] @ shares - columns[:, ~own], axis=0) < 1e-7
            zeroed = theta.copy()
            zeroed[positions[own]] = 0
            at_zero = block.likelihood.factor(zeroed, slopes)[0][:, :, 0]
            # A scale does nothing without the effects, and moves several of them.
            is_scale = ~at_zero[:, ~own].any(0) & ((abs(shares) > 1e-6).sum(0) > 1)
            if at_zero[:, own].any() and (found := positions[~own][redundant & is_scale]).size:
                return coordinates.names(found)[0], coordinates.names(positions[own])[0]
    return None


def _candidates(
    coordinates: Coordinates, positions: np.ndarray, is_real: np.ndarray, moves: np.ndarray
) -> list[np.ndarray]:
    """Each unbounded vector; and each set of scalars of one prior that move separate rows."""
    vectors = []
    alike: dict[tuple, np.ndarray] = {}
    for parameter in coordinates.parameters:
        own = np.isin(positions, parameter.positions) & is_real[positions]
        if parameter.kind in ("natural", "zero sum") and own.sum() > 1:
            vectors.append(own)
        elif len(parameter.labels) == 1:
            node = parameter.variable.rv.owner
            numbers = [x.data.tobytes() for x in node.inputs[2:] if isinstance(x, Constant)]
            prior = (type(node.op), *numbers)
            alike[prior] = alike.get(prior, False) | own
    apart = ~(moves.T @ moves)
    vectors += [own & apart[:, own].any(1) for own in alike.values()]
    return [own for own in vectors if 1 < own.sum() < len(positions)]

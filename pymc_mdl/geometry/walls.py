"""A log barrier for the edges of the region that the box does not express, such as p = 1."""

from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from pymc_mdl.geometry.block import Block
from pymc_mdl.likelihood.grouping import fingerprint
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.likelihood.terms import ModelGraphs
from pymc_mdl.tensor.inequalities import comparisons_in, slack, support_conditions


class Walls:
    """Each row is a height that changes sign at a wall. A support's walls move with the data."""

    def __init__(self, block: Block) -> None:
        description, graphs = block.description, ModelGraphs.of(block.description)
        conditions = [indicator.graph for indicator in block.indicators]
        conditions += [
            c for term in graphs.densities for c in support_conditions(term.checked_logp)
        ]
        slacks = [slack(c) for c in comparisons_in(conditions) if graphs.theta in ancestors([c])]
        slacks += [term.cells.probabilities.ravel() for term in graphs.counts]
        height = pt.concatenate([pt.zeros(1), *slacks])
        self.observed = [component.data_input for component in block.likelihood.densities]
        self.may_move = block.likelihood.missing_information is not None
        inputs = [graphs.theta, graphs.step, *self.observed]
        self.function = description.compile(inputs, [height, graphs.slope(height)])
        self.probes = block.place(np.hstack([block.pool[:, :128], block.outside[:, :128]])).theta

    def heights(
        self, theta: np.ndarray, data: Data, slopes: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As (row, point), and their slopes as (row, side, point)."""
        slopes = np.zeros((len(theta), 1, 1)) if slopes is None else slopes
        parts = [part[..., None, :] for part in data.parts[len(data.parts) - len(self.observed) :]]
        height, slope = self.function(theta[:, None], slopes, *parts)
        shape = len(height), slopes.shape[1], theta.shape[1]
        return np.broadcast_to(height, shape)[:, 0], np.broadcast_to(slope, shape)

    def crossed(self, data: Data) -> np.ndarray:
        """The distinct rows whose walls lie in the box, for any of the data sets."""
        tried = [data.taken(np.arange(self.probes.shape[1]) % len(data))]
        if len(data) > 1 and self.may_move:
            ends = np.min, np.max
            tried += [Data(tuple(end(p, -1, keepdims=True) for p in data.parts)) for end in ends]
        values = np.hstack([self.heights(self.probes, each)[0] for each in tried])
        rows = np.flatnonzero((values > 0).any(1) & (values < -1e-9).any(1))
        if not rows.size:
            return rows
        return rows[np.unique(fingerprint(values[rows, :, None]), return_index=True)[1]]


class Barrier(NamedTuple):
    walls: Walls
    rows: np.ndarray
    weight: float

    def terms(self, theta: np.ndarray, data: Data, slopes: np.ndarray | None = None) -> tuple:
        """Its value, its gradient and a factor of its metric, with one data set for each point."""
        height, slope = (each[self.rows] for each in self.walls.heights(theta, data, slopes))
        value, relative = np.log(abs(height)).sum(0), slope / height[:, None]
        return self.weight * value, self.weight * relative.sum(0), self.weight**0.5 * relative

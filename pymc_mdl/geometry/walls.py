"""A log barrier for the edges of the region that the box does not express, such as p = 1."""

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from pymc_mdl.geometry.block import Block
from pymc_mdl.likelihood.grouping import fingerprint
from pymc_mdl.likelihood.terms import ModelGraphs
from pymc_mdl.numerics.gram import gram
from pymc_mdl.tensor.inequalities import comparisons_in, slack, support_conditions


class Walls:
    def __init__(self, block: Block) -> None:
        description, graphs = block.description, ModelGraphs.of(block.description)
        conditions = [indicator.graph for indicator in block.indicators]
        conditions += [
            c for term in graphs.densities for c in support_conditions(term.checked_logp)
        ]
        slacks = [slack(c) for c in comparisons_in(conditions) if graphs.theta in ancestors([c])]
        slacks += [term.cells.probabilities.ravel() for term in graphs.counts]
        height = pt.concatenate([pt.zeros(1), *slacks])

        theta = block.chart.place(np.hstack([block.pool[:, :128], block.outside[:, :128]])).theta
        values = description.compile([graphs.theta], [height])(theta[:, None])[0][:, 0]
        crossed = np.flatnonzero((values > 0).any(1) & (values < -1e-9).any(1))
        self.rows = crossed
        if crossed.size:
            self.rows = crossed[
                np.unique(fingerprint(values[crossed, :, None]), return_index=True)[1]
            ]
        kept = height[self.rows]
        self.function = description.compile([graphs.theta, graphs.step], [kept, graphs.slope(kept)])

    def log_heights(self, theta: np.ndarray) -> np.ndarray:
        height, _ = self.function(theta[:, None], np.zeros((len(theta), 1, 1)))
        return np.log(abs(height[:, 0])).sum(0)

    def barrier(self, theta: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, ...]:
        """`log_heights` with its gradient and metric."""
        height, slope = self.function(theta[:, None], slopes)
        with np.errstate(all="ignore"):
            relative = np.broadcast_to(
                slope / height, (len(height), slopes.shape[1], theta.shape[1])
            )
            return np.log(abs(height[:, 0])).sum(0), relative.sum(0), gram(relative)

"""The Ops that sum over a trial's choices and integrate over its time: for moments, and draws."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.polynomial import legendre
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.fisher.generic import layout
from pymc_mdl.fisher.generic.choice_density import ChoiceDensity
from pymc_mdl.fisher.generic.expectation import ScoreMoments, distinct_points
from pymc_mdl.fisher.generic.panels import NODES, Panels
from pymc_mdl.fisher.generic.quadrature import (
    MASS_TOLERANCE,
    Integrand,
    Outcomes,
    between_anchors,
    marked_sides,
)
from pymc_mdl.tensor.batched.performed import Kernel, unchecked
from pymc_mdl.tensor.batched.rules import kernel_for

TIMES = Outcomes(False, 0)
STEPS = 128
"""Within a panel, the distribution function is taken as straight over each of these."""
_ROWS_AT_ONCE = 256
_TO_CUMULATIVE = legendre.legval(
    np.linspace(-1, 1, STEPS + 1),
    legendre.legint(
        np.linalg.inv(legendre.legvander(legendre.leggauss(NODES)[0], NODES - 1)), lbnd=-1
    ),
)
"""(node, step): from a function at a panel's nodes to its integral."""


class ChoiceMoments(ScoreMoments):
    """Its first input is a place for the choice, whose value is not used."""

    def __init__(self, density: ChoiceDensity, moving: list[Variable]) -> None:
        super().__init__(density.marked, [density.choice, *density.arguments], moving, [TIMES])
        self.choices = np.array(density.coding.choices, float)

    def by_choice(self, points: np.ndarray) -> Integrand:
        """With a run of one point a choice for each of `points`."""
        each = points.repeat(len(self.choices), 1)
        each[0] = np.tile(self.choices, points.shape[1])
        return self.integrand(TIMES, each)

    def _moments(self, points: np.ndarray) -> np.ndarray:
        moments = np.full((self.size + 1, self.size + 1, points.shape[1]), np.nan)
        pending = np.arange(points.shape[1])
        for grid in (layout.COARSE_GRID, layout.FINE_GRID):
            integrand = self.by_choice(points[:, pending])
            each = between_anchors(integrand, marked_sides(integrand)[1], grid)
            total = each.reshape(*each.shape[:2], len(pending), -1).sum(-1)
            passed = (abs(total[0, 0] - 1) < MASS_TOLERANCE) & np.isfinite(total).all((0, 1))
            moments[..., pending[passed]] = total[..., passed]
            if not (pending := pending[total[0, 0] < 1 - MASS_TOLERANCE]).size:
                break
        return moments


class ChoiceDraws(Op):
    """From a uniform number and the scalar parameters to a choice and its time, by inversion."""

    def __init__(self, density: ChoiceDensity) -> None:
        self.tables, self.unit = ChoiceMoments(density, []), density.coding.unit
        self.gufunc_signature = f"{','.join(['()'] * (1 + len(density.arguments)))}->(),()"

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, [pt.as_tensor(x) for x in inputs], pt.dscalars(2))

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, result in zip(storage, self.evaluate(*inputs), strict=True):
            cell[0] = np.asarray(result)

    @np.errstate(all="ignore")
    def evaluate(self, uniform: np.ndarray, *parameters: np.ndarray) -> list[np.ndarray]:
        points, which = distinct_points([np.zeros(()), *parameters])
        which, uniform = np.broadcast_arrays(which, uniform)
        drawn = np.empty((2, *which.shape))
        for start in range(0, points.shape[1], _ROWS_AT_ONCE):
            own = which // _ROWS_AT_ONCE == start // _ROWS_AT_ONCE
            some = points[:, start : start + _ROWS_AT_ONCE]
            drawn[:, own] = self._inverted(some, which[own] - start, uniform[own])
        return list(drawn)

    def _inverted(self, points: np.ndarray, which: np.ndarray, uniform: np.ndarray) -> tuple:
        integrand, choices = self.tables.by_choice(points), self.tables.choices
        sides, kept = marked_sides(integrand)[1], [Panels(np.zeros(0, int), *np.zeros((2, 0)))]
        totals = between_anchors(integrand, sides, layout.FINE_GRID, kept)[0, 0]
        if not (abs(totals.reshape(-1, len(choices)).sum(1) - 1) < 10 * MASS_TOLERANCE).all():
            raise UnsupportedModelError(
                "At some parameter values the density does not sum to one over the choices and "
                "times, so nothing can be drawn from it. Normalise it, or narrow the priors."
            )
        panels = Panels(*map(np.concatenate, zip(*(vars(p).values() for p in kept), strict=True)))
        panels = panels[np.lexsort((panels.start, panels.side, sides.point[panels.side]))]
        sides, width = sides[panels.side], panels.stop - panels.start
        heights = integrand.on_sides(sides, panels.rule()[0])[0] ** 2
        # One rising table for all points, of which each has a stretch.
        table = np.r_[0, (np.diff(heights.T @ _TO_CUMULATIVE).clip(0) * width[:, None]).cumsum()]
        ends = table[STEPS * np.searchsorted(sides.point // len(choices), [which, which + 1])]
        level = ends[0] + uniform * (ends[1] - ends[0])
        step = (np.searchsorted(table, level, "right") - 1).clip(max=len(table) - 2)
        within = step % STEPS + (level - table[step]) / (table[step + 1] - table[step])
        panel = step // STEPS
        distance = np.exp(panels.start[panel] + width[panel] * within / STEPS)
        time = sides.anchor[panel] + sides.sign[panel] * distance
        return choices[sides.point[panel] % len(choices)], time * self.unit


@kernel_for.register(ChoiceDraws)
def _batched(op: ChoiceDraws, node: Apply) -> Kernel:
    return unchecked(partial(op.evaluate))

"""Maps the unit cube onto a chart's box, whose open sides it follows far out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymc_mdl.numerics.chart import Chart

WIDE = 20.0
"""The wide range is at least ± this, in unconstrained units. The cube covers twice as much."""

EDGE = 30.0
"""How near a finite limit, in unconstrained units, double precision still resolves."""


@dataclass(frozen=True, eq=False)
class Cube:
    """`centre` is a point in unconstrained units, and `reach` each open side's wide range."""

    chart: Chart
    centre: np.ndarray
    arcsine: np.ndarray
    """The sides that are rates, at whose ends Jeffreys' density is often singular."""
    reach: np.ndarray

    @cached_property
    def ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """The wide range and the cube's ends, each as (lower or upper, side)."""
        chart, signs = self.chart, np.array([[-1], [1]])
        reach = signs * self.reach
        wide, ends = self.centre + reach, self.centre + 2 * reach
        wide[:, chart.bounded], ends[:, chart.bounded] = signs * WIDE, signs * EDGE
        rounds = chart.half_line & (chart.origin != 0)
        rounds[chart.dependent] = chart.half_line[chart.dependent]
        ends[0, rounds] = (
            np.log(np.maximum(abs(chart.origin), np.exp(self.centre * rounds)))[rounds] - EDGE
        )
        wide[0, rounds] = np.minimum(ends[0] + EDGE - WIDE, (ends[0] + self.centre) / 2)[rounds]
        return wide, ends

    @cached_property
    def _angles(self) -> np.ndarray:
        return np.arcsinh(self.ranges[1] - self.centre)[:, ~self.chart.bounded, None]

    def to_box(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The box point for cube point `v`, and dx/dv. Both have shape (side, point)."""
        x, slope = v.clip(np.exp(-EDGE), 1 - np.exp(-EDGE)), np.ones_like(v)
        is_open, half_line = ~self.chart.bounded, self.chart.half_line
        if self.arcsine.any():
            margin = 2 / np.pi * np.exp(-EDGE / 2)
            near = np.square(np.sin(np.pi / 2 * v[self.arcsine].clip(margin, 1 - margin)))
            x[self.arcsine], slope[self.arcsine] = near, np.pi * np.sqrt(near * (1 - near))
        if is_open.any():
            start, stop = self._angles
            angle = start + (stop - start) * v[is_open]
            x[is_open] = self.centre[is_open, None] + np.sinh(angle)
            slope[is_open] = np.cosh(angle) * (stop - start)
            x[half_line] = np.exp(x[half_line])
            slope[half_line] *= x[half_line]
        return x, slope

    def from_box(self, x: np.ndarray) -> np.ndarray:
        x = x.clip(self.chart.box_lower[:, None], self.chart.box_upper[:, None])
        v, is_open, (start, stop) = x.copy(), ~self.chart.bounded, self._angles
        v[self.arcsine] = 2 / np.pi * np.arcsin(np.sqrt(x[self.arcsine]))
        angle = np.arcsinh(self.chart.unconstrained(x) - self.centre[:, None])
        v[is_open] = (angle[is_open] - start) / (stop - start)
        return v.clip(0, 1)

"""Spreads trial points over a box, on the prior's scale and on every other."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from pymc_mdl.numerics.chart import Chart
from pymc_mdl.numerics.integrate.cube import EDGE, WIDE
from pymc_mdl.numerics.sobol import sobol


@dataclass(frozen=True, eq=False)
class Scatter:
    """`centre` and `spread` are the prior's, unconstrained, on a chart with no frame."""

    chart: Chart
    centre: np.ndarray
    spread: np.ndarray
    prior: np.ndarray
    is_real: np.ndarray

    @property
    def is_rate(self) -> np.ndarray:
        return self.chart.bounded & ~self.is_real[self.chart.positions]

    @classmethod
    def of(cls, chart: Chart, prior: np.ndarray, is_real: np.ndarray) -> Self:
        """`prior` holds rough 0.001, 0.5 and 0.999 quantiles of θ, NaN where there are none.

        `is_real` marks the coordinates whose priors have no limits, so that they are no rates.
        """
        quantiles, half_line = prior[:, chart.positions].T, chart.half_line
        with np.errstate(all="ignore"):
            x = (quantiles - chart.origin[:, None]) / chart.stretch[:, None]
            gaps = (quantiles[:, 2:] - quantiles[:, :1]) * [1e-3, 0.15, 1]
            unusable = half_line & ~(x[:, 1] > 0)
            unusable[chart.dependent] = True
            x[unusable] = gaps[unusable]
            x[half_line] = np.fmax(x, 1e-3 * x[:, 1:2] * (x <= 0))[half_line]
            s = chart.unconstrained(x)
        # A Gamma(0.001, 0.001) has its median below 1e-290.
        top = np.nan_to_num(s[:, 2:]) * (abs(s[:, 2:] - s[:, 1:2]) < WIDE)
        s[half_line] = s.clip(top - WIDE, top + WIDE)[half_line]
        s[~np.isfinite(s).all(1) | chart.bounded] = [-3.0, 0.0, 3.0]
        spread = np.where(chart.bounded, 2.0, np.maximum(np.ptp(s, axis=1) / 6, 1e-300))
        return cls(chart, s[:, 1], spread, prior, is_real)

    @property
    def ends(self) -> np.ndarray:
        """The farthest box points that the prior suggests, as (side, lower or upper)."""
        far = np.where(self.chart.real, np.maximum(24 * self.spread, 2 * WIDE), WIDE)
        return self.chart.constrained(self.centre[:, None] + far[:, None] * [-1, 1])[0]

    @property
    def middles(self) -> np.ndarray:
        """The prior's centre with every coefficient at zero, and as it is."""
        return self.chart.constrained(np.c_[self.centre * ~self.chart.real, self.centre])[0]

    def near_prior(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A vague prior puts nearly all its mass where the likelihood is flat, so the points come
        at every scale from the prior's own down to a tiny share of it."""
        u, real = sobol(self.chart.size + 1, count, rng), self.chart.real[:, None]
        shrink = np.exp(np.interp(u[0], [0, 0.05, 0.3, 0.9, 1], np.log([1e-7, 1e-3, 0.3, 1.5, 4])))
        # Every other point also shrinks toward zero, where a coefficient has no effect.
        to_zero = real & (np.arange(count) % 2 == 1) & (shrink < 0.3)
        moves = self.spread[:, None] * shrink * ndtri(u[1:])
        moves = np.where(real, moves, moves.clip(-EDGE / 2, EDGE / 2))
        return self.chart.constrained(self.centre[:, None] * np.where(to_zero, shrink, 1) + moves)[
            0
        ]

    def points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` near the prior, and half as many with most coordinates drawn whatever it says.

        There rates go near 0 and 1, where small basins of the likelihood lie. Wide ranges get sizes
        of about 0.01 to 100, since a vague prior's own points can all be far from any data.
        """
        chart, near = self.chart, self.near_prior(count, rng)
        u = sobol(chart.size, count // 2, rng)
        rates = (np.sin(np.pi / 2 * u) ** 2).clip(0.005, 0.995)
        x = np.where(self.is_rate[:, None], rates, near[:, : count // 2])
        spans_zero = (chart.lower < 0) & (chart.upper > 0) & ~chart.half_line
        signs = np.where(spans_zero[:, None], rng.choice([-1, 1], x.shape), 1)
        sized = signs * np.exp(2.3 * ndtri(u)) - (chart.origin * spans_zero)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            sized /= abs(chart.stretch)[:, None]
        fits = (sized > chart.box_lower[:, None]) & (sized < chart.box_upper[:, None])
        is_wide = ~chart.bounded | (chart.stretch > 5)
        everyday = np.where(is_wide[:, None] & fits & (rng.random(x.shape) < 0.75), sized, x)
        return np.hstack([near, everyday])

"""Maps the unit cube onto a chart's box, and gives the box its unconstrained units."""

import numpy as np
from scipy.special import expit, logit, ndtri

from pymc_mdl.numerics.chart import Chart
from pymc_mdl.numerics.sobol import sobol

WIDE = 20.0
"""The wide range is at least ± this, in unconstrained units. The cube covers twice as much."""

EDGE = 30.0
"""How near a finite limit, in unconstrained units, double precision still resolves."""


class Cube:
    """`prior` holds rough 0.001, 0.5 and 0.999 quantiles of θ, NaN where there are none."""

    def __init__(self, chart: Chart, prior: np.ndarray, smooth: np.ndarray) -> None:
        self.chart, self.prior, self.smooth = chart, prior, smooth
        self.half_line = ~chart.bounded & ~chart.real
        # Jeffreys' density is often singular at a rate's ends, but never where a line was cut.
        self.arcsine = chart.bounded & ~smooth[chart.positions]
        self.open = ~chart.bounded
        quantiles = prior[:, chart.positions].T
        with np.errstate(all="ignore"):
            x = (quantiles - chart.origin[:, None]) / chart.stretch[:, None]
            gaps = (quantiles[:, 2:] - quantiles[:, :1]) * [1e-3, 0.15, 1]
            unusable = self.half_line & ~(x[:, 1] > 0)
            unusable[chart.dependent] = True
            x[unusable] = gaps[unusable]
            x[self.half_line] = np.fmax(x, 1e-3 * x[:, 1:2] * (x <= 0))[self.half_line]
            s = self.unconstrained(x)
        s[self.half_line] = s[self.half_line].clip(-WIDE, WIDE)
        known = np.isfinite(s).all(1) & self.open
        s[~known] = [-3.0, 0.0, 3.0]
        self.centre = s[:, 1]
        self.spread = np.where(chart.bounded, 2.0, np.maximum(np.ptp(s, axis=1) / 6, 1e-12))
        middle, reach = (s[:, 0] + s[:, 2]) / 2, 2 * np.ptp(s, axis=1)
        self.wide = np.stack([np.minimum(-WIDE, middle - reach), np.maximum(WIDE, middle + reach)])
        self.ends = self.wide + np.ptp(self.wide, axis=0) / 2 * [[-1], [1]]
        self.ends[:, chart.bounded] = [[-EDGE], [EDGE]]
        rounds = self.half_line & (chart.origin != 0)
        rounds[chart.dependent] = self.half_line[chart.dependent]
        self.ends[0, rounds] = np.log(np.maximum(abs(chart.origin[rounds]), 1)) - EDGE
        self.wide[0, rounds] = self.ends[0, rounds] + EDGE - WIDE
        self.unit = np.minimum(self.spread, 1.0)
        self._angles = np.arcsinh((self.ends - self.centre) / self.unit)

    def on(self, chart: Chart) -> "Cube":
        return Cube(chart, self.prior, self.smooth)

    def unconstrained(self, x: np.ndarray) -> np.ndarray:
        s = x.copy()
        with np.errstate(divide="ignore", invalid="ignore"):
            s[self.chart.bounded] = logit(x[self.chart.bounded])
            s[self.half_line] = np.log(x[self.half_line])
        return s

    def constrained(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The box point for unconstrained `s`, and dx/ds."""
        x, slope, bounded = s.copy(), np.ones_like(s), self.chart.bounded
        x[bounded] = expit(s[bounded])
        slope[bounded] = x[bounded] * expit(-s[bounded])
        x[self.half_line] = slope[self.half_line] = np.exp(s[self.half_line])
        return x, slope

    def to_box(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The box point for cube point `v`, and dx/dv. Both have shape (side, point)."""
        x, slope = v.clip(np.exp(-EDGE), 1 - np.exp(-EDGE)), np.ones_like(v)
        if self.arcsine.any():
            margin = 2 / np.pi * np.exp(-EDGE / 2)
            near = np.square(np.sin(np.pi / 2 * v[self.arcsine].clip(margin, 1 - margin)))
            x[self.arcsine], slope[self.arcsine] = near, np.pi * np.sqrt(near * (1 - near))
        if self.open.any():
            start, stop = self._angles[:, self.open, None]
            angle, unit = start + (stop - start) * v[self.open], self.unit[self.open, None]
            x[self.open] = self.centre[self.open, None] + unit * np.sinh(angle)
            slope[self.open] = unit * np.cosh(angle) * (stop - start)
            x[self.half_line] = np.exp(x[self.half_line])
            slope[self.half_line] *= x[self.half_line]
        return x, slope

    def from_box(self, x: np.ndarray) -> np.ndarray:
        x = x.clip(self.chart.box_lower[:, None], self.chart.box_upper[:, None])
        v = x.copy()
        v[self.arcsine] = 2 / np.pi * np.arcsin(np.sqrt(x[self.arcsine]))
        angle = np.arcsinh((self.unconstrained(x) - self.centre[:, None]) / self.unit[:, None])
        start, stop = self._angles[:, self.open, None]
        v[self.open] = (angle[self.open] - start) / (stop - start)
        return v.clip(0, 1)

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Box points for probing and for starting fits.

        A vague prior puts nearly all its mass where the likelihood is flat, so the points come at
        every scale from the prior's own down to a tiny share of it.
        """
        u = sobol(self.chart.size + 1, count, rng)
        shrink = np.exp(np.interp(u[0], [0, 0.05, 0.3, 0.9, 1], np.log([1e-7, 1e-3, 0.3, 1.5, 4])))
        # Every other point also shrinks toward zero, where a coefficient has no effect.
        to_zero = self.chart.real[:, None] & (np.arange(count) % 2 == 1) & (shrink < 0.3)
        s = self.centre[:, None] * np.where(to_zero, shrink, 1)
        s += self.spread[:, None] * shrink * ndtri(u[1:])
        return self.constrained(s.clip(*(0.5 * self.ends + 0.5 * self.centre)[..., None]))[0]

    def everyday(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The box points `x`, with most coordinates drawn anew whatever the prior says.

        Rates go near 0 and 1, where small basins of the likelihood lie. Wide ranges get sizes of
        about 0.01 to 100, since a vague prior's own points can all be far from any data.
        """
        chart, u = self.chart, sobol(self.chart.size, x.shape[1], rng)
        x = np.where(self.arcsine[:, None], (np.sin(np.pi / 2 * u) ** 2).clip(0.005, 0.995), x)
        spans_zero = (chart.lower < 0) & (chart.upper > 0) & ~self.half_line
        signs = np.where(spans_zero[:, None], rng.choice([-1, 1], x.shape), 1)
        sized = signs * np.exp(2.3 * ndtri(u)) - (chart.origin * spans_zero)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            sized /= abs(chart.stretch)[:, None]
        fits = (sized > chart.box_lower[:, None]) & (sized < chart.box_upper[:, None])
        is_wide = self.open | (chart.stretch > 5)
        return np.where(is_wide[:, None] & fits & (rng.random(x.shape) < 0.75), sized, x)

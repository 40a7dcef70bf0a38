"""A power of the likelihood times Jeffreys' volume element, in a block's unconstrained units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.divergence import WIDEST
from pymc_mdl.geometry.element import VolumeElement
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.numerics.integrate.fibres import WIDTH
from pymc_mdl.numerics.integrate.importance import Sample
from pymc_mdl.numerics.optimise.cliffs import within_cliffs
from pymc_mdl.numerics.optimise.climb import Terrain, climb

CLIMBS = 6
LONGEST = 2.0
"""The longest axis along a log or a logit, over which the information changes a lot."""


@dataclass(frozen=True, eq=False)
class Tempered:
    """Points `s` are (side, point)."""

    element: VolumeElement
    data: Data
    power: float

    @property
    def block(self) -> Block:
        return self.element.block

    @cached_property
    def ranges(self) -> np.ndarray:
        """(wide range or end, lower or upper, side, 1). Real sides go on for ever."""
        reach = np.where(self.block.chart.real, np.inf, WIDEST)
        return np.array(replace(self.block.cube, reach=reach).ranges)[..., None]

    def growth_in(self, sample: Sample) -> np.ndarray:
        """For each side, the share of a sample's weight that lies beyond the wide range."""
        (lower, upper), s = self.ranges[0], sample.points
        return np.zeros(len(s)) if sample.is_empty else ((s < lower) | (s > upper)) @ sample.weights

    def __call__(self, proposal: object, s: np.ndarray, seed: object) -> tuple[np.ndarray, ...]:
        logs, signs = self.log_likelihood(s), np.ones(s.shape[1])
        lower, upper = self.ranges[1]
        logs[((s < lower) | (s > upper)).any(0)] = -np.inf
        if (live := logs > -np.inf).any():
            log_volume, signs[live] = self.log_volume(s[:, live])
            logs[live] += log_volume
        return logs, signs

    def log_density(self, s: np.ndarray) -> np.ndarray:
        logs = self(None, s, None)[0]
        return np.where(logs < np.inf, logs, -np.inf)

    @np.errstate(all="ignore")
    def log_likelihood(self, s: np.ndarray) -> np.ndarray:
        """Times the power. It stays level where the model's own would be rounding noise."""
        block = self.block
        theta, _, log_jacobian = block.place(block.chart.constrained(s)[0].clip(*block.box))
        values = self.power * block.likelihood.value(theta, self.data)
        return np.where((log_jacobian > -np.inf) & (values < np.inf), values, -np.inf)

    @np.errstate(all="ignore")
    def log_volume(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, slope = self.block.chart.constrained(s)
        logs, signs = self.element.in_box(x)
        return logs + np.log(slope).sum(0), signs

    @np.errstate(all="ignore")
    def derivatives(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`log_likelihood` with its gradient and a metric."""
        block = self.block
        x, slope = block.chart.constrained(s)
        theta, slopes, log_jacobian = block.place(x.clip(*block.box), with_slopes=True)
        owners = np.zeros(s.shape[1], int)
        value, gradient, metric = block.likelihood.derivatives(theta, slopes, self.data, owners)
        damping = np.diag(~block.chart.real / LONGEST**2)[..., None]
        return (
            np.where(log_jacobian > -np.inf, self.power * value, -np.inf),
            self.power * gradient * slope,
            self.power * metric * slope * slope[:, None] + damping,
        )

    @np.errstate(all="ignore")
    def axes(self, s: np.ndarray) -> np.ndarray:
        """(point, side, axis): steps of one standard deviation by the information there."""
        chunks = self.block.likelihood.chunks(s.shape[1], len(s))
        return np.concatenate([self._axes(s[:, chunk]) for chunk in chunks])

    def _axes(self, s: np.ndarray) -> np.ndarray:
        block, element = self.block, self.element
        x, slope = block.chart.constrained(s)
        factor = block.factor(x)[0].transpose(2, 0, 1)
        factor = np.linalg.qr(np.where(np.isfinite(factor), factor, 0), mode="r").transpose(1, 2, 0)
        factor = np.nan_to_num(factor * slope, posinf=0, neginf=0)
        limits = np.diag(~block.chart.real / LONGEST)
        rows = [self.power**0.5 * factor.transpose(2, 0, 1), np.tile(limits, (s.shape[1], 1, 1))]
        if block.rank < block.size:
            across = element.fibres.bases(factor * element.units)[0] / (WIDTH * element.units)
            rows.append(across.swapaxes(1, 2))
        stacked = np.concatenate(rows, axis=1)
        sizes = abs(stacked).max(1)
        # A side without any information has only its own size to go by.
        is_idle = sizes < 1e-300
        sizes[is_idle] = 1 / (1 + abs(s.T[is_idle]))
        root = np.linalg.qr(stacked / sizes[:, None], mode="r")
        lengths = np.linalg.norm(root, axis=1) + is_idle
        root = np.concatenate([root / lengths[:, None], is_idle[:, None] * np.eye(len(s))], axis=1)
        _, values, turns = np.linalg.svd(root, full_matrices=False)
        return turns.swapaxes(1, 2) / values.clip(1e-12)[:, None] / (sizes * lengths)[..., None]

    def units(self, s: np.ndarray) -> np.ndarray:
        """Each side's standard deviation with the others held, by the information at one point."""
        with np.errstate(divide="ignore"):
            lengths = np.einsum("iip->ip", self.derivatives(s)[2]) ** -0.5
        return np.where(np.isfinite(lengths), lengths, 1)

    @np.errstate(all="ignore")
    def peak_near(self, s: np.ndarray) -> np.ndarray:
        """A top of the density. A fit on the region's edge lies infinitely far from it."""
        typical = self.block.chart.unconstrained(self.block.typical[:, :1])
        trials = typical + (s - typical) * 0.7 ** np.arange(24)
        heights = self.log_density(trials)
        s, height = trials[:, [heights.argmax()]], heights.max()
        for _ in range(CLIMBS if height > -np.inf else 0):
            [axes] = self.axes(s)
            centre, factors = within_cliffs(lambda u, _: self.log_density(u), s, axes[..., None])
            terrain = Terrain(lambda u: self.log_density(u.T), None, axes.T * factors, 0 * s[:, 0])
            ends, heights = climb(terrain, np.unique(np.hstack([s, centre]).T, axis=0), 10)
            gain, s, height = heights.max() - height, ends[[heights.argmax()]].T, heights.max()
            if gain < len(s) / 2:
                break
        return s

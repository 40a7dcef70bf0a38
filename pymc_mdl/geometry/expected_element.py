"""Jeffreys' volume element of the information that is expected over a task's histories.

sqrt(det) of a mean over few histories is too low. So a point takes twice the histories with half
the chance, and each doubling's gain is divided by the chance of reaching it. That has the mean of
the most histories at a small part of their cost, and its noise is in the integral's own error.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import NotRegularError
from pymc_mdl.core.seeds import generator
from pymc_mdl.geometry.element import VolumeElement
from pymc_mdl.geometry.symmetry import Counted
from pymc_mdl.likelihood.sequential import Sequential
from pymc_mdl.numerics.gram import log_volume
from pymc_mdl.numerics.integrate.proposal import Proposal

FEWEST, DOUBLINGS = 4, 7
USUAL = FEWEST * (2 + DOUBLINGS) // 2
"""Histories a point, on average."""


@dataclass(frozen=True)
class ExpectedElement(VolumeElement):
    @property
    def work(self) -> int:
        return USUAL * self.block.likelihood.information_cost * (self.block.size + 8)

    @property
    def chunk(self) -> int:
        return int(np.clip(2e7 / self.work, 32, 2**12))

    @np.errstate(all="ignore")
    def __call__(self, proposal: Proposal, v: np.ndarray, seed: Any) -> tuple[np.ndarray, ...]:
        block, rng = self.block, generator(seed, "histories")
        x, slope = block.cube.to_box(v)
        logs, signs = np.full(v.shape[1], -np.inf), np.ones(v.shape[1])
        inside = np.flatnonzero(block.inside(x))
        for points in (inside[i : i + self.chunk] for i in range(0, len(inside), self.chunk)):
            theta, slopes, log_jacobian = block.place(x[:, points])
            logs[points], signs[points] = self._estimates(theta, slopes, rng)
            logs[points] += log_jacobian - np.log(self.copies(theta) if self.copies else 1)
        return logs + np.log(slope).sum(0), signs

    def _estimates(
        self, theta: np.ndarray, slopes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """ln |estimate| and its sign."""
        likelihood, count = self.block.likelihood, theta.shape[1]
        assert isinstance(likelihood, Sequential)
        levels = np.minimum(rng.geometric(0.5, count) - 1, DOUBLINGS)
        owners = np.arange(count).repeat(FEWEST * 2**levels)
        slopes = slopes if slopes.shape[2] == 1 else slopes[..., owners]
        factor = likelihood.simulated_factor(theta[:, owners], slopes, rng)
        estimates = np.empty((2, count))
        for level in np.unique(levels).tolist():
            own, points = factor[..., levels[owners] == level], (levels == level).sum()
            means = [_log_mean_volume(own, FEWEST * 2**j, points) for j in range(level + 1)]
            # F₀ + Σ 2ʲ (Fⱼ − Fⱼ₋₁), with the terms in each F collected.
            weights = np.r_[-(2.0 ** np.arange(level)), 2.0**level][:, None]
            estimates[:, levels == level] = logsumexp(means, 0, weights, return_sign=True)
        return estimates


def _log_mean_volume(factor: np.ndarray, histories: int, points: int) -> np.ndarray:
    """For each point, over its runs of that many histories."""
    rows, size, _ = factor.shape
    runs = factor.reshape(rows, size, -1, histories).transpose(3, 0, 1, 2)
    logs = log_volume(runs.reshape(histories * rows, size, -1)).reshape(points, -1)
    return logsumexp(logs, 1) - np.log(logs.shape[1]) - size / 2 * np.log(histories)


def over_histories(counted: Counted) -> Counted:
    """With the expected information, if the block's design follows from the responses."""
    block = counted.element.block
    if not isinstance(block.likelihood, Sequential):
        return counted
    if block.rank < block.size:
        raise NotRegularError(
            "The parameters are redundant, so their volume over a task's histories is not known. "
            "Remove the redundancy. " + instead("NML", "evidence")
        )
    return replace(counted, element=ExpectedElement(block, counted.element.copies))

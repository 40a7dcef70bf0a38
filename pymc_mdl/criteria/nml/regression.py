"""The weights of NML's sum for a regression, most of whose data sets are perfectly separated.

As in `sampled`, but π is Jeffreys' prior of the logits, which `Planes` draws. Even for separated
data its posterior is proper (Firth 1993), and near normal in the coefficients themselves.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from pymc_mdl.core.seeds import generator
from pymc_mdl.criteria.nml.marginal import points_around
from pymc_mdl.geometry.regression import Regression
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.numerics.optimise.maximise import SCORING_ITERATIONS, Problems, maximise

EFFECTIVE = 6
"""Each θ is picked from weighted draws that are worth this many exact ones."""
NEARBY, WIDEN = 32, 1.2
PENALTY = 0.15
"""The power of π at whose mode the posterior's mass lies. Its own mode is short of the tubes."""


@dataclass(frozen=True)
class RegressionWeigher:
    regression: Regression

    @property
    def candidates(self) -> int:
        return int(EFFECTIVE / max(self.regression.pilot.efficiency, 1e-6))

    @property
    def fits(self) -> float:
        """How many plain fits one data set costs."""
        block = self.regression.block
        return (
            2 + self.candidates / 10 * block.likelihood.cost * block.size / block.information_work
        )

    @np.errstate(all="ignore")
    def __call__(self, proposal: object, v: np.ndarray, seed: np.random.SeedSequence) -> tuple:
        """It draws its own points, one for each of `v`."""
        block, rng = self.regression.block, generator(seed)
        x, result = self._from_prior(v.shape[1], rng)
        if (kept := result > -np.inf).any():
            data = block.likelihood.simulate(block.place(x[:, kept]).theta, rng)
            start = block.typical[:, :1].repeat(len(data), axis=1)
            mode = maximise(
                self._problems(data, PENALTY), start, PENALTY / 50, 1, SCORING_ITERATIONS
            ).x
            fits = maximise(self._problems(data, 0), mode, 3e-4).value
            result[kept] += fits - self._log_marginal(data, mode, x[:, kept], rng)
        return result, np.ones(len(result))

    def _from_prior(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points, each with the log mean weight of the draws that it was picked from."""
        planes = self.regression.proposal
        x, log_density = planes.draw(rng.random((planes.dimension + 1, count * self.candidates)))
        logs = (self._log_prior(x) - log_density).reshape(count, -1)
        picked = (logs + rng.gumbel(size=logs.shape)).argmax(1)
        x = x.reshape(len(x), count, -1)[:, np.arange(count), picked]
        return x, logsumexp(logs, axis=1) - np.log(self.candidates)

    def _log_prior(self, x: np.ndarray) -> np.ndarray:
        logs = np.full(x.shape[1], -np.inf)
        kept = (x >= self.regression.block.chart.box_lower[:, None]).all(0)
        logs[kept] = self.regression.proposal.log_volume(x[:, kept])
        return logs

    def _problems(self, data: Data, power: float) -> Problems:
        block, planes = self.regression.block, self.regression.proposal

        def value(x: np.ndarray, owners: np.ndarray) -> np.ndarray:
            fit = block.likelihood.value(block.place(x).theta, data, owners)
            return fit + power * planes.log_volume(x) if power else fit

        def derivatives(x: np.ndarray, owners: np.ndarray) -> tuple:
            theta, slopes, _ = block.place(x, with_slopes=True)
            fit = block.likelihood.derivatives(theta, slopes, data, owners)
            return (
                tuple(a + power * b for a, b in zip(fit, planes.derivatives(x), strict=True))
                if power
                else fit
            )

        lower, upper = block.chart.box_lower[:, None], block.chart.box_upper[:, None]
        return Problems(value, derivatives, lower, upper, block.scale[:, None])

    def _log_marginal(
        self, data: Data, mode: np.ndarray, generating: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        block = self.regression.block
        precision = self.regression.proposal.information(mode)
        root = np.linalg.cholesky(precision / WIDEN).swapaxes(1, 2)
        x, log_draw = points_around(mode, root, np.linalg.inv(root), generating, NEARBY, rng)
        log_prior = self._log_prior(x).reshape(log_draw.shape)
        fits = block.likelihood.value_at_each(block.place(x).theta, data)
        return logsumexp(np.fmax(fits + log_prior, -np.inf) - log_draw, axis=1) - np.log(NEARBY)

"""NML's sum by unbiased importance sampling.

Draw θ from a known density π near Jeffreys' and y from the model, so that y has the marginal
probability q(y), and weight y by max p(y | ·) / q(y). The generating θ is an exact draw from the
posterior given y. Putting it among the draws that estimate q(y) makes the reciprocal of that
estimate unbiased.
"""

from dataclasses import dataclass

import numpy as np

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import TooLargeError
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.criteria.nml.marginal import log_marginal
from pymc_mdl.criteria.nml.regression import RegressionWeigher
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.geometry.regression import Regression
from pymc_mdl.likelihood.sequential import EXAMPLES, Sequential
from pymc_mdl.numerics.integrate.adaptation import adapt
from pymc_mdl.numerics.integrate.importance import Counter, Sample, Source, Weigh, draw_sample
from pymc_mdl.numerics.integrate.integration import Integral, integrate
from pymc_mdl.numerics.integrate.proposal import Proposal
from pymc_mdl.numerics.sobol import sobol

PILOT = 1024


def sampled_complexity(
    block: Block,
    proposal: Proposal,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    max_work: float,
) -> Integral:
    # Data sets with inputs of their own share no work, so they start with fewer.
    first = PILOT // 4 if isinstance(block.likelihood, Sequential) else PILOT
    _affordable(block, 1, max_work, 4 * first)
    fitter, rng = Fitter(block), generator(seed, "starts")
    x = block.cube.to_box(proposal.draw(sobol(block.size + 1, 128, rng))[0])[0]
    x = np.hstack([x[:, block.inside(x)], block.typical[:, :1]])
    starts = fitter.starts_needed(block.likelihood.simulate(block.place(x).theta, rng))
    # Estimating q(y) costs about as much as one more start.
    weigh, most = (
        _Weigher(fitter, starts),
        _affordable(block, (starts + 1) / 2, max_work, 4 * first),
    )
    proposal, pilot = adapt(weigh, proposal, child_seed(seed, "pilot"), first, rounds=2)
    return _summed(block, weigh, proposal, pilot, seed, tol, cores, 2 * first, most)


def regression_complexity(
    regression: Regression,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    max_work: float,
) -> Integral:
    weigh = RegressionWeigher(regression)
    most = _affordable(regression.block, weigh.fits, max_work, PILOT)
    pilot = draw_sample(weigh, Counter(), child_seed(seed, "pilot"), PILOT // 8)
    return _summed(regression.block, weigh, Counter(), pilot, seed, tol, cores, PILOT, most)


def _work(block: Block) -> int:
    histories = EXAMPLES if isinstance(block.likelihood, Sequential) else 1
    return max(block.information_work * (block.size + 4) // block.size // histories, 100)


def _affordable(block: Block, fits: float, max_work: float, least: int) -> int:
    """How many data sets the work allows, if each costs that many `fits`."""
    if (most := int(max_work / _work(block) / fits)) < least:
        raise _too_large(least, most)
    return most


def _summed(
    block: Block,
    weigh: Weigh,
    proposal: Source,
    pilot: Sample,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    least: int,
    most: int,
) -> Integral:
    if (needed := (1 / max(pilot.efficiency, 1e-9) - 1) / tol**2) > 2 * most:
        raise _too_large(needed, most)
    # Each step of a loop over trials costs as much for a few data sets as for hundreds.
    fewest = least if isinstance(block.likelihood, Sequential) else 32
    chunk = int(np.clip(2e6 / _work(block), fewest, 2048))
    return integrate(
        weigh, proposal, seed, tol=tol, least=least, most=most, chunk=chunk, cores=cores
    )


def _too_large(needed: float, most: int) -> TooLargeError:
    return TooLargeError(
        f"NML would take about {needed:,.0f} simulated fits, past the limit of {most:,} for "
        "a model of this size. Call mdl.nml, with a larger tol if need be. "
        + instead("FIA", "fractional")
    )


@dataclass(frozen=True)
class _Weigher:
    fitter: Fitter
    starts: int

    def __call__(
        self, proposal: Proposal, v: np.ndarray, seed: np.random.SeedSequence
    ) -> tuple[np.ndarray, np.ndarray]:
        """ln of π(θ) times the weight, since the integrator divides by π(θ)."""
        block, rng = self.fitter.block, generator(seed)
        result = np.full(v.shape[1], -np.inf)
        x = block.cube.to_box(v)[0]
        inside = np.flatnonzero(block.inside(x))
        if inside.size:
            data = block.likelihood.simulate(block.place(x[:, inside]).theta, rng)
            fits = self.fitter.fit(data, self.starts, 1e-5)
            z = proposal.scores(v[:, inside])
            with np.errstate(all="ignore"):
                marginal = log_marginal(block, proposal, data, fits.x, z, rng)
                prior = proposal.log_score_density(z) - np.log(proposal.from_scores(z)[1]).sum(0)
            weights = np.where(np.isfinite(fits.value), fits.value - marginal, np.nan)
            result[inside] = weights + prior
        return result, np.ones(len(result))

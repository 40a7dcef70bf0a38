"""NML's sum by unbiased importance sampling.

Draw θ from a known density π near Jeffreys' and y from the model, so that y has the marginal
probability q(y), and weight y by max p(y | ·) / q(y). The generating θ is an exact draw from the
posterior given y. Putting it among the draws that estimate q(y) makes the reciprocal of that
estimate unbiased.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from pymc_mdl.core.errors import TooLargeError
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.fitter import Fitter
from pymc_mdl.fisher.likelihood import Data
from pymc_mdl.numerics.gram import gram
from pymc_mdl.numerics.integration import Integral, adapt, integrate
from pymc_mdl.numerics.proposal import Proposal
from pymc_mdl.numerics.sobol import sobol
from pymc_mdl.numerics.truncated_normal import draw_in_cube

PILOT = 1024
NEARBY = 32
"""How many points estimate each q(y)."""
FLAT_PRECISION = 10.0
"""A normal of this precision covers the unit interval."""


def sampled_complexity(
    block: Block,
    proposal: Proposal,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    max_work: float,
) -> Integral:
    work = block.likelihood.cost * (block.size + 4)
    most = int(max_work / max(work, 100))
    if most < 8 * PILOT:
        raise _too_large(8 * PILOT, most)
    fitter, rng = Fitter(block), generator(seed, "starts")
    x = block.cube.to_box(proposal.draw(sobol(block.size + 1, 128, rng))[0])[0]
    x = np.hstack([x[:, block.inside(x)], block.typical[:, :1]])
    starts = fitter.starts_needed(block.likelihood.simulate(block.place(x).theta, rng))
    weigh = _Weigher(fitter, starts)
    proposal, pilot = adapt(weigh, proposal, child_seed(seed, "pilot"), PILOT, rounds=2)
    needed = (1 / max(pilot.efficiency, 1e-9) - 1) / tol**2
    if needed > 2 * most:
        raise _too_large(needed, most)
    chunk = int(np.clip(4e5 / work, 32, 2048))
    return integrate(
        weigh, proposal, seed, tol=tol, least=2 * PILOT, most=most, chunk=chunk, cores=cores
    )


def _too_large(needed: float, most: int) -> TooLargeError:
    return TooLargeError(
        f"NML would take about {needed:,.0f} fits to simulated data, past the limit of {most:,} for "
        "a model of this size. Call mdl.nml with a larger tol, or use FIA."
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
            u = proposal.ranks(v[:, inside])
            with np.errstate(all="ignore"):
                log_marginal = self._log_marginal(proposal, data, fits.x.T.copy(), u, rng)
            log_prior = proposal.log_rank_density(u) + np.log(proposal.from_ranks(u)[1]).sum(0)
            weights = np.where(np.isfinite(fits.value), fits.value - log_marginal, np.nan)
            result[inside] = weights + log_prior
        return result, np.ones(len(result))

    def _log_marginal(
        self,
        proposal: Proposal,
        data: Data,
        fitted: np.ndarray,
        generating: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """ln q(y), in the coordinates u in which each margin of π is uniform."""
        block = self.fitter.block
        centre, factor = self._near_posterior(proposal, data, fitted)
        u, log_density = draw_in_cube(centre, factor, generating, NEARBY, rng)
        u = u.reshape(block.size, -1)
        theta, _, log_jacobian = block.place(block.cube.to_box(proposal.from_ranks(u)[0])[0])
        joint = block.likelihood.value_at_each(theta, data)
        joint += np.where(log_jacobian > -np.inf, proposal.log_rank_density(u), -np.inf).reshape(joint.shape)
        return logsumexp(joint - log_density, axis=1) - np.log(NEARBY)

    def _near_posterior(
        self, proposal: Proposal, data: Data, fitted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A normal in u that depends on the data alone: its centre and Cholesky factor.

        The fit is often on a face, where the posterior is no normal, so Newton steps with a
        barrier move inward to about its middle.
        """
        block, identity = self.fitter.block, np.eye(self.fitter.block.size)
        u = proposal.ranks(block.cube.from_box(fitted)).clip(CLIP, 1 - CLIP)
        for step in range(NEWTON + 1):
            v, densities = proposal.from_ranks(u)
            x, slope = block.cube.to_box(v)
            theta, slopes, _ = block.place(x, with_slopes=True)
            slopes = slopes * (slope / densities)
            _, gradient, metric = block.likelihood.climb(theta, slopes, data)
            gradient, metric = (np.nan_to_num(a, posinf=0, neginf=0) for a in (gradient, metric))
            inward = BARRIER * (1 / u - 1 / (1 - u)).T
            stiffness = BARRIER * (1 / u**2 + 1 / (1 - u) ** 2).T
            if step == NEWTON:
                break
            move = np.linalg.solve(metric + stiffness[:, None] * identity, (gradient + inward)[..., None])[..., 0].T
            u = (u + move).clip(u / 3, 1 - (1 - u) / 3)
        precision = metric + (SOFT * stiffness[:, None] + FLAT_PRECISION) * identity
        return u, np.linalg.cholesky(np.linalg.inv(precision) * WIDEN)
import os
NEWTON, BARRIER, SOFT, WIDEN, NEARBY, FLAT_PRECISION, CLIP = eval(os.environ.get("NML", "2, 0.5, 1, 1.2, 32, 5, 0.02"))

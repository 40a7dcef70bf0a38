"""q(y): how probable each simulated data set is under the proposal, for sampled NML."""

import numpy as np
from scipy.special import logsumexp

from pymc_mdl.geometry.block import Block
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.numerics.integrate.proposal import Proposal
from pymc_mdl.numerics.optimise.cliffs import within_cliffs
from pymc_mdl.numerics.optimise.maximise import Problems, maximise
from pymc_mdl.numerics.sobol import sobol
from pymc_mdl.numerics.student import log_student

CENTRAL = 256
NEARBY = 32
"""How many points estimate each q(y)."""
DEGREES, WIDEN = 6, 1.1
"""Of the Student t that those points come from. The estimate is unbiased for any choice."""


def log_marginal(
    block: Block,
    proposal: Proposal,
    data: Data,
    fitted: np.ndarray,
    generating: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """ln q(y), from the generating point and from Student t draws around the posterior mode."""
    shape = _posterior_shape(block, proposal, data, fitted)
    z, log_draw = points_around(*shape, generating, NEARBY, rng)
    theta, _, log_jacobian = block.place(block.cube.to_box(proposal.from_scores(z)[0])[0])
    log_prior = np.where(log_jacobian > -np.inf, proposal.log_score_density(z), -np.inf)
    joint = block.likelihood.value_at_each(theta, data) + log_prior.reshape(log_draw.shape)
    return logsumexp(joint - log_draw, axis=1) - np.log(NEARBY)


def points_around(
    mode: np.ndarray,
    root: np.ndarray,
    axes: np.ndarray,
    generating: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A run of `count` points for each data set, led by the generating one, and their log density
    as (data set, point). `axes` is the inverse of the precision's `root`."""
    size, sets = generating.shape
    noise = rng.normal(size=(sets, size, count))
    noise *= np.sqrt(DEGREES / rng.chisquare(DEGREES, (sets, 1, count)))
    noise[:, :, :1] = root @ (generating - mode).T[..., None]
    z = mode[..., None] + (axes @ noise).swapaxes(0, 1)
    z[:, :, 0] = generating
    log_root = np.log(np.einsum("pii->pi", root)).sum(1, keepdims=True)
    return z.reshape(size, -1), log_student(noise.swapaxes(0, 1), DEGREES) + log_root


def _posterior_shape(
    block: Block, proposal: Proposal, data: Data, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In normal scores, from the data alone: a centre, the precision's root and its inverse."""
    mean, prior_precision = proposal.score_moments
    mean = mean[:, None]

    def penalty(z: np.ndarray) -> np.ndarray:
        return (prior_precision @ (z - mean) * (z - mean)).sum(0) / 2

    def value(z: np.ndarray, owners: np.ndarray) -> np.ndarray:
        x = block.cube.to_box(proposal.from_scores(z)[0])[0]
        return block.likelihood.value(block.place(x).theta, data, owners) - penalty(z)

    def derivatives(z: np.ndarray, owners: np.ndarray) -> tuple:
        v, dv = proposal.from_scores(z)
        x, dx = block.cube.to_box(v)
        theta, slopes, _ = block.place(x, with_slopes=True)
        height, gradient, metric = block.likelihood.derivatives(theta, slopes, data, owners)
        chain, pull = dx * dv, prior_precision @ (z - mean)
        metric = np.nan_to_num(metric * chain * chain[:, None], posinf=0, neginf=0)
        height -= (pull * (z - mean)).sum(0) / 2
        return height, gradient * chain - pull, metric + prior_precision[..., None]

    # A fit on a face has infinite scores, but the mode lies inside: start as far in as helps.
    scores, each = proposal.scores(block.cube.from_box(fitted)), np.arange(len(data))
    starts = [*(np.where(abs(scores) > 4, r * np.sign(scores), scores) for r in (2, 4)), scores]
    heights = np.nan_to_num([value(start, each) for start in starts], nan=-np.inf)
    from_fit = np.choose(heights.argmax(0), starts)
    # From a fit at infinity the way back can be too thin a valley, so one start is central.
    central = proposal.draw(sobol(block.size + 1, CENTRAL, np.random.default_rng(0)))[0]
    pool = proposal.scores(central)
    table = block.likelihood.table(block.place(block.cube.to_box(central)[0]).theta, data)
    from_pool = pool[:, (table - penalty(pool)).argmax(1)]

    far = np.full_like(mean, np.inf)
    problems = Problems(
        lambda z, climbs: value(z, climbs // 2),
        lambda z, climbs: derivatives(z, climbs // 2),
        *(-far, far, np.ones_like(mean)),
    )
    both = np.stack([from_fit, from_pool], axis=-1).reshape(block.size, -1)
    modes, heights, _ = maximise(problems, both, 0.05, rivals=2)
    best = 2 * each + heights.reshape(-1, 2).argmax(1)
    mode, precision = modes[:, best], derivatives(modes[:, best], each)[2]
    # Where the search failed, the prior is a poor but valid stand-in.
    lost = ~np.isfinite(heights[best]) | ~(abs(precision).max((0, 1)) < 1e14)
    mode[:, lost], precision[..., lost] = mean, prior_precision[..., None]
    precision *= (1 + 1e-9 * np.eye(block.size)[..., None]) / WIDEN
    root = np.linalg.cholesky(precision.T).swapaxes(1, 2)
    axes = np.linalg.inv(root)
    # Perfectly separated data have a flat posterior between cliffs. Draws that all miss it
    # would leave the harmonic mean of one point, which is unbiased but has infinite variance.
    centre, factors = within_cliffs(value, mode, axes.transpose(1, 2, 0))
    return centre, root / factors.T[..., None], axes * factors.T[:, None]

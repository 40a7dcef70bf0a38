"""The integral of an unnormalised density, from its draws, by bridge sampling.

The bridge is Meng and Wong's (1996), on the density made symmetric about the proposal's centre
(warp-III, Meng and Schilling 2002). Each third of the draws is bridged to a proposal fitted on
the third before it, since fitting and bridging on the same draws is biased. The proposal is
sampled at Sobol points, in independent replicates that give its share of the standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from pymc_mdl.core.errors import NumericalError
from pymc_mdl.numerics.bridge.mixing import effective_size
from pymc_mdl.numerics.bridge.mode_mixture import ModeMixture
from pymc_mdl.numerics.bridge.proposal import Mapped, best_proposal, candidate_proposals
from pymc_mdl.numerics.sobol import SobolSequence, digital_shifts, to_unit
from pymc_mdl.numerics.tails import HEAVY_TAIL, pareto_k

FOLDS = 3
FIRST_REPLICATES = 8
MOST_POINTS = 2**19
MOST_WORK = 3e8
"""Points times `Target.width`, past which no more proposal draws are added."""
ALLOWANCE = 1.25
"""The terms are skewed and the folds share draws, so their variance alone understates the error.

On targets of known integral, actual errors are up to this much larger.
"""
ROUNDING = 1e-6
"""The error left when the proposal is exact, as it is for a normal target."""

type OnPoints = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Target:
    log_density: OnPoints
    discrete: np.ndarray
    """Which coordinates are integers."""
    score: OnPoints | None = None
    """The gradient of `log_density`. It only shapes the proposal, so it need not be exact."""
    width: int = 1
    """About how many array entries one evaluation takes."""
    modes: ModeMixture | None = None
    """Where the modes are, if there are several."""


@dataclass(frozen=True)
class Bridge:
    log_integral: float
    se: float
    converged: bool
    pareto_k: float
    effective_terms: float
    """How many draws the smaller of the bridge's two averages in effect rests on."""
    proposal_draws: int

    @property
    def heavy_tailed(self) -> bool:
        # The terms are bounded, so a long tail does harm only while few of them carry the sum.
        return self.effective_terms < (100 if self.pareto_k > HEAVY_TAIL else 25)


def _warped_ratio(
    target: Target, proposal: Mapped, z: np.ndarray, own: np.ndarray | None = None
) -> np.ndarray:
    """ln(target / proposal), averaged over z and −z. `own` is that at z, where it is known."""

    def ratio(z: np.ndarray) -> np.ndarray:
        u, log_q = proposal.from_normal(z)
        return np.nan_to_num(target.log_density(u) - log_q, nan=-np.inf, neginf=-np.inf)

    return np.logaddexp(ratio(z) if own is None else own, ratio(-z)) - np.log(2)


def _fit_folds(
    target: Target, draws: np.ndarray, rng: np.random.Generator
) -> tuple[list[Mapped], np.ndarray]:
    """A proposal for each fold, and the log ratio at every draw."""
    chains, length, _ = draws.shape
    fold = np.tile(np.arange(length) * FOLDS // length, chains)
    points = draws.reshape(chains * length, -1)
    log_density = target.log_density(points)
    usable = np.isfinite(log_density)
    if np.bincount(fold[usable], minlength=FOLDS).min() < 10:
        raise NumericalError(
            "Too few draws lie inside the parameters' bounds. Sample for longer, or use priors "
            "that put less mass at the very edge."
        )
    # A draw that has rounded onto a bound lies where the proposal never goes. An infinite ratio
    # makes the bridge count its share of the posterior all the same.
    ratios, proposals = np.full(len(points), np.inf), []
    for number in range(FOLDS):
        fitted, bridged = usable & (fold == (number - 1) % FOLDS), usable & (fold == number)
        score = target.score(points[fitted]) if target.score else None
        if score is not None and not np.abs(score).max() < 1e100:
            score = None
        candidates: list[Mapped] = [
            *candidate_proposals(points[fitted], target.discrete, score, rng)
        ]
        if target.modes:
            candidates.append(target.modes.refitted(points[fitted], log_density[fitted], rng))
        spare = usable & ~fitted & ~bridged
        proposal = best_proposal(candidates, points[spare], log_density[spare], rng)
        z, log_q = proposal.to_normal(points[bridged], rng)
        ratios[bridged] = _warped_ratio(target, proposal, z, log_density[bridged] - log_q)
        proposals.append(proposal)
    return proposals, np.where(np.isnan(ratios), np.inf, ratios).reshape(chains, length)


def _solve(at_draws: np.ndarray, at_proposals: np.ndarray, effective_draws: float) -> Bridge:
    """Meng and Wong's fixed point. `at_proposals` is (fold, replicate, point)."""
    odds = np.log(effective_draws / at_proposals.size)

    def log_terms(estimate: float) -> tuple[np.ndarray, np.ndarray]:
        return (
            special.log_expit(estimate - odds - at_draws),
            special.log_expit(at_proposals - estimate + odds) - odds,
        )

    def imbalance(estimate: float) -> float:
        draws_side = special.expit(estimate - odds - at_draws).mean()
        return special.expit(at_proposals - estimate + odds).mean() / np.exp(odds) - draws_side

    sides = [ratios[np.isfinite(ratios)] for ratios in (at_draws, at_proposals)]
    if not all(side.size for side in sides):
        raise NumericalError(
            "The density is zero wherever the proposal was tried. Write the model's constraints "
            "as transforms or bounds of its priors, not as Potentials."
        )
    low, high = sides[0].min() - 30, sides[0].max() + 30
    low = min(low, sides[1].max() - 30)
    high = max(high, sides[1].max() + 30)
    estimate, report = optimize.brentq(
        imbalance, low, high, xtol=1e-9, full_output=True, disp=False
    )
    logs = log_terms(estimate)
    first, second = (np.exp(x - special.logsumexp(x)) * x.size for x in logs)
    variance = first.var() / min(effective_size(first), first.size)
    replicates = second.mean(2)
    variance += replicates.var(1, ddof=1).mean() / replicates.size
    kish = [terms.size / (terms**2).mean() for terms in (first, second)]
    return Bridge(
        float(estimate),
        max(ALLOWANCE * float(np.sqrt(variance)), ROUNDING),
        bool(report.converged),
        float(pareto_k(logs[int(np.argmin(kish))])),
        float(min(kish)),
        at_proposals.size,
    )


def bridge(target: Target, draws: np.ndarray, tol: float, rng: np.random.Generator) -> Bridge:
    """ln ∫ target from its (chain, draw, coordinate) draws, with proposal draws added to `tol`."""
    with np.errstate(all="ignore"):
        proposals, at_draws = _fit_folds(target, draws, rng)
        size = max(proposal.size for proposal in proposals)
        effective_draws = min(effective_size(at_draws.clip(max=1e300), ranked=True), at_draws.size)
        parts = max(len(each.parts) if isinstance(each, ModeMixture) else 1 for each in proposals)
        affordable = MOST_WORK / (2 * max(target.width, parts * size))
        power = int(np.clip(np.log2(affordable / (4 * FOLDS * FIRST_REPLICATES)), 7, 10))
        digits = SobolSequence(size, rng).following(2**power)

        def replicate(proposal: Mapped) -> np.ndarray:
            uniform = to_unit(digits ^ digital_shifts(size, 1, rng))[: proposal.size].T.copy()
            return _warped_ratio(target, proposal, special.ndtri(uniform))

        at_proposals = np.empty((FOLDS, 0, 2**power))
        while True:
            count = max(at_proposals.shape[1], FIRST_REPLICATES)
            more = [[replicate(proposal) for _ in range(count)] for proposal in proposals]
            at_proposals = np.concatenate([at_proposals, more], axis=1)
            result = _solve(at_draws, at_proposals, effective_draws)
            if result.se <= tol or 2 * at_proposals.size > min(MOST_POINTS, affordable):
                return result

"""The integral of an unnormalised density, from its draws, by bridge sampling.

The bridge is Meng and Wong's (1996), on the density made symmetric about the proposal's centre
(warp-III, Meng and Schilling 2002). Each third of the draws is bridged to a proposal fitted on
the third before it, since fitting and bridging on the same draws is biased. The proposal is
sampled at Sobol points, in independent replicates that give its share of the standard error.
Their number is chosen from a pilot, which is then left out: a run that stopped once its error
looked small would understate it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from pymc_mdl.core.errors import NumericalError
from pymc_mdl.numerics.bridge.mixing import effective_size
from pymc_mdl.numerics.bridge.mode_mixture import ModeMixture
from pymc_mdl.numerics.bridge.proposal import Mapped, Warp, best_proposal, candidate_proposals
from pymc_mdl.numerics.sobol import SobolSequence, digital_shifts, to_unit
from pymc_mdl.numerics.tails import HEAVY_TAIL, pareto_k

FOLDS = 3
REPLICATES = 8
"""Of each fold."""
POWERS = (4, 10)
"""The fewest and the most points of a replicate, as powers of two."""
MOST_POINTS = 2**19
MOST_WORK = 3e8
"""Points times `Target.width`, past which no more proposal draws are added."""
AIM = 0.8
"""The share of `tol` to plan for, since the pilot's own error is unsure."""
PILOT_DRAWS = 1000
"""How many draws of a costly target are bridged, unless `tol` needs them all."""
USUAL_TOL = 0.01
"""At this `tol`, the proposals may take one evaluation of a costly target for each draw."""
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
    costly: bool = False
    """Whether it calls a black box, so that no evaluation is made beyond what `tol` needs."""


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


@dataclass(frozen=True)
class _Folds:
    target: Target
    proposals: list[Mapped]
    draws: np.ndarray
    log_density: np.ndarray
    fold: np.ndarray
    """These two are (chain, draw)."""

    def at_draws(self, stride: int, rng: np.random.Generator) -> np.ndarray:
        """The log ratio at every `stride`-th draw of each chain."""
        draws, heights, fold = (x[:, ::stride] for x in (self.draws, self.log_density, self.fold))
        # A draw that has rounded onto a bound lies where the proposal never goes. An infinite
        # ratio makes the bridge count its share of the posterior all the same.
        ratios = np.full(heights.shape, np.inf)
        for number, proposal in enumerate(self.proposals):
            own = np.isfinite(heights) & (fold == number)
            z, log_q = proposal.to_normal(draws[own], rng)
            ratios[own] = _warped_ratio(self.target, proposal, z, heights[own] - log_q)
        return np.where(np.isnan(ratios), np.inf, ratios)

    @property
    def size(self) -> int:
        return max(proposal.size for proposal in self.proposals)

    def at_proposals(self, power: int, rng: np.random.Generator) -> np.ndarray:
        """(fold, replicate, point), with REPLICATES · 2^power points a fold."""
        each = min(power, POWERS[1])
        digits = SobolSequence(self.size, rng).following(2**each)

        count = REPLICATES * 2 ** (power - each)

        def replicates(proposal: Mapped) -> np.ndarray:
            shifted = digits[:, None] ^ digital_shifts(self.size, REPLICATES, rng)[..., None]
            uniform = to_unit(shifted[: proposal.size].reshape(proposal.size, -1)).T.copy()
            return _warped_ratio(self.target, proposal, special.ndtri(uniform))

        runs = [[replicates(own) for _ in range(count // REPLICATES)] for own in self.proposals]
        return np.reshape(runs, (FOLDS, count, -1))


def _candidates(target: Target, points: np.ndarray, rng: np.random.Generator) -> list[Warp]:
    """A costly target's gradient is taken at only a few of the points."""
    few = points[:: max(len(points) // (64 + 8 * points.shape[1]), 1) if target.costly else 1]
    score = target.score(few) if target.score else None
    if score is not None and not np.abs(score).max() < 1e100:
        score = None
    found = candidate_proposals(few, target.discrete, score, rng)
    if len(few) < len(points):
        found += candidate_proposals(points, target.discrete, None, rng)
    return found


def _fit_folds(target: Target, draws: np.ndarray, rng: np.random.Generator) -> _Folds:
    chains, length, size = draws.shape
    fold = np.tile(np.arange(length) * FOLDS // length, (chains, 1))
    log_density = target.log_density(draws.reshape(-1, size)).reshape(chains, length)
    usable = np.isfinite(log_density)
    if np.bincount(fold[usable], minlength=FOLDS).min() < 10:
        raise NumericalError(
            "Too few draws lie inside the parameters' bounds. Sample for longer, or use priors "
            "that put less mass at the very edge."
        )
    proposals = []
    for number in range(FOLDS):
        fitted, spare = (usable & (fold == (number + step) % FOLDS) for step in (-1, 1))
        candidates: list[Mapped] = [*_candidates(target, draws[fitted], rng)]
        if target.modes:
            candidates.append(target.modes.refitted(draws[fitted], log_density[fitted], rng))
        proposals.append(best_proposal(candidates, draws[spare], log_density[spare], rng))
    return _Folds(target, proposals, draws, log_density, fold)


def _solve(at_draws: np.ndarray, at_proposals: np.ndarray, growth: float = 1) -> Bridge:
    """Meng and Wong's fixed point, with its error if the proposals were `growth` times as many."""
    effective = min(effective_size(at_draws.clip(max=1e300), ranked=True), at_draws.size)
    odds = np.log(effective / (growth * at_proposals.size))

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
    replicates, count = second.mean(2), min(effective_size(first), first.size)
    variance = first.var() / count + replicates.var(1, ddof=1).mean() / replicates.size / growth
    # Rare terms carry much of the variance, and a run that met few of them is both wrong and sure
    # of itself. As Agresti and Coull (1998) do for a rare event, count two more of the rarest.
    extremes = abs(first - 1).max() / count, abs(second - 1).max() / (growth * second.size)
    variance += 2 * np.square(extremes).sum()
    kish = [terms.size / (terms**2).mean() for terms in (first, second)]
    return Bridge(
        float(estimate),
        max(float(np.sqrt(variance)), ROUNDING),
        bool(report.converged),
        float(pareto_k(logs[int(np.argmin(kish))])),
        float(min(kish)),
        at_proposals.size,
    )


def _powers(folds: _Folds, tol: float) -> range:
    """The sizes that a run may have. A cheap target gets more than `tol` needs."""
    target = folds.target
    parts = max(len(p.parts) if isinstance(p, ModeMixture) else 1 for p in folds.proposals)
    affordable = MOST_WORK / (2 * max(target.width, parts * folds.size))
    least = int(np.clip(np.log2(affordable / (4 * FOLDS * REPLICATES)), 7, POWERS[1]))
    if target.costly:
        least, affordable = POWERS[0], folds.fold.size / 2 * (USUAL_TOL / tol) ** 2
    most = int(np.log2(min(affordable, MOST_POINTS) / (FOLDS * REPLICATES)))
    return range(least, max(most, least) + 1)


def bridge(target: Target, draws: np.ndarray, tol: float, rng: np.random.Generator) -> Bridge:
    """ln ∫ target from its (chain, draw, coordinate) draws, with a standard error near `tol`."""
    with np.errstate(all="ignore"):
        folds = _fit_folds(target, draws, rng)
        powers = _powers(folds, tol)
        stride = (
            max(min(folds.fold.size // PILOT_DRAWS, draws.shape[1] // 10), 1)
            if target.costly
            else 1
        )
        at_draws, first = folds.at_draws(stride, rng), max(powers[0] - 2, POWERS[0] - 1)
        pilot = folds.at_proposals(first, rng)

        def suffices(power: int) -> bool:
            return _solve(at_draws, pilot, 2 ** (power - first)).se <= AIM * tol

        # A draw takes one more evaluation, and a point of the proposal two.
        if stride > 1 and not suffices(powers[0]):
            at_draws = folds.at_draws(1, rng)
        power = next(filter(suffices, powers[:-1]), powers[-1])
        return _solve(at_draws, folds.at_proposals(power, rng))

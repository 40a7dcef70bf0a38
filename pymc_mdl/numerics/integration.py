"""Adaptive, randomised quasi-Monte Carlo over the unit cube, in log space."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from pymc_mdl.core.parallel import parallel_map
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.numerics.proposal import Proposal
from pymc_mdl.numerics.sobol import BITS, sobol, sobol_integers, to_unit
from pymc_mdl.numerics.tails import HEAVY_TAIL, pareto_k

REPLICATES = 32
CAUTION = 1.15
"""Widens the standard error for its own noise, and for stopping as soon as it is small enough."""
ROUNDING = 1e-6
"""The smallest standard error that is claimed."""
KEPT = 2**16
"""How many weighted points are kept, for sampling."""

type Weigh = Callable[[Proposal, np.ndarray, np.random.SeedSequence], tuple[np.ndarray, ...]]
"""From (proposal, cube points, seed) to ln |integrand| and its sign. NaN marks a failed point."""


@dataclass(frozen=True)
class Sample:
    points: np.ndarray
    log_weights: np.ndarray
    signs: np.ndarray

    @property
    def usable(self) -> np.ndarray:
        """The log weights with failed points at zero weight."""
        return np.where(self.log_weights < np.inf, self.log_weights, -np.inf)

    @property
    def is_empty(self) -> bool:
        return not np.isfinite(self.usable).any()

    @property
    def weights(self) -> np.ndarray:
        return softmax(self.usable)

    @property
    def log_mean(self) -> float:
        return float(logsumexp(self.usable) - np.log(len(self.log_weights)))

    @property
    def efficiency(self) -> float:
        """The effective sample size as a share of the points."""
        return 0.0 if self.is_empty else _efficiency(self.usable)

    @property
    def heavy_tailed(self) -> bool:
        return _is_heavy(self.weights.max(), pareto_k(self.usable))

    def failed_share(self) -> float:
        """The share of the integral that failed points would add if like their neighbours."""
        failed = ~(self.log_weights < np.inf)
        if not failed.any() or self.is_empty:
            return float(failed.any())
        lost, sound = np.flatnonzero(failed), np.flatnonzero(~failed)[:4096]
        checked = lost[:512]
        known = self.points[:, sound]
        nearest = sound[((known**2).sum(0) - 2 * self.points[:, checked].T @ known).argmin(1)]
        imputed = logsumexp(self.log_weights[nearest]) + np.log(len(lost) / len(checked))
        return float(np.exp(imputed - logsumexp(self.usable)))


@dataclass(frozen=True)
class Integral:
    value: float
    se: float
    points: int
    failed: int
    sample: Sample
    """The first points."""
    pareto_k: float = np.inf
    heavy_tailed: bool = True

    def meets(self, tol: float) -> bool:
        return self.se <= max(tol, ROUNDING) and not self.heavy_tailed


def _is_heavy(largest_share: float, shape: float) -> bool:
    """Whether a heavy tail exists and holds enough weight to matter."""
    return bool(largest_share > 0.01 and shape > HEAVY_TAIL)


def _efficiency(log_weights: np.ndarray) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights) / len(weights))


def _weigh(
    weigh: Weigh, proposal: Proposal, job: tuple[np.ndarray, np.random.SeedSequence]
) -> Sample:
    uniform, seed = job
    points, log_density = proposal.draw(uniform)
    log_integrand, signs = weigh(proposal, points, seed)
    return Sample(points, log_integrand - log_density, signs)


def draw_sample(
    weigh: Weigh, proposal: Proposal, seed: np.random.SeedSequence, size: int
) -> Sample:
    uniform = sobol(proposal.dimension + 1, size, generator(seed, "points"))
    return _weigh(weigh, proposal, (uniform, seed))


def _tempered(log_weights: np.ndarray, least: float) -> tuple[np.ndarray, bool]:
    """Weights flattened until their efficiency is `least`, and whether that was needed."""
    finite = np.isfinite(log_weights)
    for power in 0.75 ** np.arange(80):
        if _efficiency(power * log_weights) >= min(least, 0.5 * finite.mean()):
            break
    return softmax(power * log_weights), bool(power < 1)


def adapt(
    weigh: Weigh,
    proposal: Proposal,
    seed: np.random.SeedSequence,
    size: int,
    rounds: int = 25,
    least: float = 0.1,
) -> tuple[Proposal, Sample]:
    """Refit the proposal until it stops improving. Returns the best one and its last sample.

    Weights whose efficiency is below `least` are tempered for the fit.
    """
    best: tuple[Proposal, Sample] | None = None
    idle = 0
    for index in range(rounds):
        sample = draw_sample(weigh, proposal, child_seed(seed, index), size)
        if sample.is_empty:
            if index == 2 or best is not None:
                return best or (proposal, sample)
            size *= 8
            continue
        weights, flattened = _tempered(sample.usable, least)
        # A sample that misses the main mass can look efficient, but it sums to less.
        found_more = best is None or sample.log_mean > best[1].log_mean + 0.5
        gain = np.inf if found_more or best is None else sample.efficiency / best[1].efficiency
        idle = 0 if gain > 1.2 else idle + 1
        if gain > 1:
            best = proposal, sample
        if sample.efficiency > 0.7 or idle > (4 if flattened else 0):
            break
        proposal = Proposal.fit(sample.points, weights)
    assert best is not None
    return best


def integrate(
    weigh: Weigh,
    proposal: Proposal,
    seed: np.random.SeedSequence,
    *,
    tol: float,
    least: int,
    most: int,
    chunk: int,
    cores: int | None = 1,
) -> Integral:
    """ln of the integral, from between `least` and `most` points, to standard error `tol`.

    A long run first spends a share of its points on a better proposal, and then starts afresh.
    """
    run = partial(_replicated, weigh, tol=tol, chunk=chunk, cores=cores)
    result = run(proposal, seed, least=least, most=min(4 * least, most))
    if result.meets(tol) or result.value == -np.inf or 8 * least > most:
        return result
    needed = min(result.points * (result.se / tol) ** 2, most)
    if needed > 16 * least or result.heavy_tailed:
        size = 2 ** int(np.log2(np.clip(needed / 16, 2 * least, min(KEPT, 32 * least))))
        refitted = Proposal.fit(result.sample.points, _tempered(result.sample.usable, 0.02)[0])
        proposal = adapt(weigh, refitted, child_seed(seed, "refit"), size, rounds=4, least=0.02)[0]
    return run(proposal, child_seed(seed, "long"), least=4 * least, most=most)


def _replicated(
    weigh: Weigh,
    proposal: Proposal,
    seed: np.random.SeedSequence,
    *,
    tol: float,
    least: int,
    most: int,
    chunk: int,
    cores: int | None,
) -> Integral:
    """Double the points until the replicates agree.

    The replicates are independent digital shifts of one scrambled Sobol sequence. Work is cut into
    jobs of about `chunk` points whatever the number of cores, so that the result is the same.
    """
    rows = proposal.dimension + 1
    shifts = generator(seed, "shifts").integers(
        2**BITS, size=(rows, 1, REPLICATES), dtype=np.uint32
    )
    sums = np.full((2, REPLICATES), -np.inf)
    kept: list[Sample] = []
    largest = np.zeros(0)
    done, target, failed = 0, 2 ** int(np.ceil(np.log2(max(least / REPLICATES, 1)))), 0
    step = max(chunk // REPLICATES, 1)
    while True:
        sequence = sobol_integers(rows, target, generator(seed, "scramble"))
        starts = range(done, target, step)
        jobs = [(sequence[:, s : s + step], child_seed(seed, "points", s)) for s in starts]
        run = partial(_run_job, weigh, proposal, shifts, done * REPLICATES < KEPT)
        results = parallel_map(run, jobs, cores if len(jobs) > 7 else 1)
        for job_sums, job_failed, job_largest, sample in results:
            sums, failed = np.logaddexp(sums, job_sums), failed + job_failed
            largest = _largest(np.concatenate([largest, job_largest]))
            if sample is not None and sum(len(s.log_weights) for s in kept) < KEPT:
                kept.append(sample)
        done = target
        fields = zip(*((s.points, s.log_weights, s.signs) for s in kept), strict=True)
        pooled = Sample(*(np.concatenate(field, axis=-1) for field in fields))
        points = done * REPLICATES
        top = sums.max()
        totals = np.subtract(*np.exp(sums - top)) if np.isfinite(top) else np.zeros(REPLICATES)
        if totals.mean() <= 0:
            return Integral(-np.inf, np.inf, points, failed, pooled)
        value = float(top + np.log(totals.mean() / done))
        relative = totals / totals.mean()
        se = max(float(CAUTION * relative.std(ddof=1) / np.sqrt(REPLICATES)), ROUNDING)
        shape, top_share = pareto_k(largest), np.exp(largest.max() - value) / points
        heavy = _is_heavy(top_share, shape)
        if np.isneginf(pooled.log_weights).any():
            # A wall inside the cube often has a singularity on it, which every replicate can miss
            # alike. What they miss is of the order of the largest weight.
            se = float(np.hypot(se, 5 * max(top_share - 2 / points, 0)))
        result = Integral(value, se, points, failed, pooled, shape, heavy)
        if result.meets(tol) or 2 * points > most:
            return result
        target *= 2


def _largest(log_weights: np.ndarray, count: int = 8192) -> np.ndarray:
    return log_weights if len(log_weights) <= count else np.partition(log_weights, -count)[-count:]


def _run_job(
    weigh: Weigh,
    proposal: Proposal,
    shifts: np.ndarray,
    keep: bool,
    job: tuple[np.ndarray, np.random.SeedSequence],
) -> tuple[np.ndarray, int, np.ndarray, Sample | None]:
    integers, seed = job
    uniform = to_unit((integers[:, :, None] ^ shifts).reshape(len(integers), -1))
    sample = _weigh(weigh, proposal, (uniform, seed))
    logs = sample.usable.reshape(-1, REPLICATES)
    top = max(logs.max(), -1e300)
    scaled, negative = np.exp(logs - top), sample.signs.reshape(logs.shape) < 0
    with np.errstate(divide="ignore"):
        sums = top + np.log([(scaled * ~negative).sum(0), (scaled * negative).sum(0)])
    failed = int((~(sample.log_weights < np.inf)).sum())
    return sums, failed, _largest(logs.ravel()), sample if keep else None

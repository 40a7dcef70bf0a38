"""Adaptive, randomised quasi-Monte Carlo over the unit cube, in log space."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pymc_mdl.core.parallel import parallel_map
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.numerics.adaptation import Pool
from pymc_mdl.numerics.importance import Sample, Weigh, is_heavy, weighted
from pymc_mdl.numerics.proposal import Proposal
from pymc_mdl.numerics.sobol import digital_shifts, scrambled_directions, stretch_of, to_unit
from pymc_mdl.numerics.tails import pareto_k

REPLICATES = 32
CAUTION = 1.15
"""Widens the standard error for its own noise, and for stopping as soon as it is small enough."""
ROUNDING = 1e-6
"""The smallest standard error that is claimed."""
UNSEEN = (0.4, 0.8), (0.0, 4.0)
"""From the Pareto shape to the mass beyond the largest weight, in multiples of it."""
KEPT = 2**16
"""How many weighted points are kept, for sampling."""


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

    A run that falls short of its forecast teaches a better proposal, which then starts afresh.
    """
    run = partial(_replicated, weigh, tol=tol, chunk=chunk, cores=cores)
    allowed, pool = min(4 * least, most), Pool()
    result = run(proposal, seed, least=least, most=allowed)
    while not (result.meets(tol) or result.sample.is_empty or 2 * allowed > most):
        needed = min(result.points * (result.se / tol) ** 2, most)
        size = 2 ** int(np.log2(np.clip(needed / 16, least, min(KEPT, 32 * least))))
        pool.add(proposal, result.sample)
        proposal = pool.refined(weigh, child_seed(seed, "refit", allowed), size)
        allowed = int(max(4 * needed, 8 * allowed))
        allowed = most if 4 * allowed > most else allowed
        result = run(proposal, child_seed(seed, "run", allowed), least=4 * least, most=allowed)
    return result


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
    rng = generator(seed, "sequence")
    generators, shifts = scrambled_directions(rows, rng), digital_shifts(rows, REPLICATES, rng)
    sums = np.full((2, REPLICATES), -np.inf)
    kept: list[Sample] = []
    largest = np.zeros(0)
    done, target, failed = 0, 2 ** int(np.ceil(np.log2(max(least / REPLICATES, 1)))), 0
    while True:
        step = min(2 ** int(np.log2(max(chunk / REPLICATES, 1))), target - done)
        jobs = range(done, target, step)
        run = partial(_run_job, weigh, proposal, generators, shifts, seed, step)
        results = parallel_map(run, jobs, cores if len(jobs) > 7 else 1)
        for job_sums, job_failed, job_largest, sample in results:
            sums, failed = np.logaddexp(sums, job_sums), failed + job_failed
            largest = _largest(np.concatenate([largest, job_largest]))
            kept += [] if sample is None else [sample]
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
        heavy = is_heavy(top_share, shape)
        # Every replicate can miss the far tail alike, which holds some multiple of the largest
        # weight. A wall inside the cube often has a singularity on it that the shape cannot show.
        unseen = 5.0 if np.isneginf(pooled.log_weights).any() else np.interp(shape, *UNSEEN)
        se = float(np.hypot(se, unseen * max(top_share - 2 / points, 0)))
        result = Integral(value, se, points, failed, pooled, shape, heavy)
        if result.meets(tol) or 2 * points > most:
            return result
        target *= 2


def _largest(log_weights: np.ndarray, count: int = 8192) -> np.ndarray:
    return log_weights if len(log_weights) <= count else np.partition(log_weights, -count)[-count:]


def _run_job(
    weigh: Weigh,
    proposal: Proposal,
    generators: np.ndarray,
    shifts: np.ndarray,
    seed: np.random.SeedSequence,
    count: int,
    start: int,
) -> tuple[np.ndarray, int, np.ndarray, Sample | None]:
    integers = stretch_of(generators, start, count)[:, :, None] ^ shifts[:, None]
    uniform = to_unit(integers.reshape(len(integers), -1))
    sample = weighted(weigh, proposal, uniform, child_seed(seed, "points", start))
    logs = sample.usable.reshape(-1, REPLICATES)
    top = max(logs.max(), -1e300)
    scaled, negative = np.exp(logs - top), sample.signs.reshape(logs.shape) < 0
    with np.errstate(divide="ignore"):
        sums = top + np.log([(scaled * ~negative).sum(0), (scaled * negative).sum(0)])
    failed = int((~(sample.log_weights < np.inf)).sum())
    return sums, failed, _largest(logs.ravel()), sample if start * REPLICATES < KEPT else None

"""Adaptive, randomised quasi-Monte Carlo over the unit cube, in log space."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pymc_mdl.core.parallel import parallel_map
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.numerics.integrate.adaptation import Pool
from pymc_mdl.numerics.integrate.importance import (
    Adaptive,
    Sample,
    Source,
    Weigh,
    is_heavy,
    weighted,
)
from pymc_mdl.numerics.sobol import SobolSequence, digital_shifts, to_unit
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
    proposal: Source,
    seed: np.random.SeedSequence,
    *,
    tol: float,
    least: int,
    most: int,
    chunk: int,
    cores: int | None = 1,
    is_open: bool = False,
) -> Integral:
    """ln of the integral, from between `least` and `most` points, to standard error `tol`.

    A run that is far from its goal teaches a better proposal, which then starts afresh.
    `is_open` says that the cube stands for a range with an infinite side.
    """
    pool, patience, first = Pool[Adaptive](), 4 * least, least
    while True:
        own_seed = child_seed(seed, "run", patience)
        for result, lesson in _doublings(weigh, proposal, own_seed, first, chunk, cores, is_open):
            if result.meets(tol) or result.value == -np.inf or 2 * result.points > most:
                return result
            is_far = result.heavy_tailed or result.se > 2 * tol
            if is_far and isinstance(proposal, Adaptive) and patience <= result.points <= most / 4:
                patience = 2 * result.points
                size = int(np.clip(result.points / 2, least, KEPT))
                pool.add(proposal, lesson)
                if better := pool.improved(weigh, child_seed(seed, "refit", patience), size):
                    proposal, first = better, result.points // 2
                    break


def _doublings(
    weigh: Weigh,
    proposal: Source,
    seed: np.random.SeedSequence,
    least: int,
    chunk: int,
    cores: int | None,
    is_open: bool,
) -> Iterator[tuple[Integral, Sample]]:
    """The estimate from ever twice the points, and the points that best show its weakness.

    The replicates are independent digital shifts of one scrambled Sobol sequence. Work is cut into
    jobs of about `chunk` points whatever the number of cores, so that the result is the same.
    """
    rows, rng = proposal.dimension + 1, generator(seed, "sequence")
    sequence, shifts = SobolSequence(rows, rng), digital_shifts(rows, REPLICATES, rng)
    sums, largest, failed = np.full((2, REPLICATES), -np.inf), np.full(1, -np.inf), 0
    first: list[Sample] = []
    heaviest: list[Sample] = []
    done, target = 0, 2 ** int(np.ceil(np.log2(max(least / REPLICATES, 1))))
    while True:
        step = min(2 ** int(np.log2(max(chunk / REPLICATES, 1))), target - done)
        starts = range(done, target, step)
        run = partial(_run_job, weigh, proposal, shifts, seed, largest.max())
        jobs = [(start, sequence.following(step)) for start in starts]
        results = parallel_map(run, jobs, cores if len(starts) > 7 else 1)
        for start, (job_sums, job_failed, job_largest, sample) in zip(starts, results, strict=True):
            if sample is not None and start * REPLICATES < KEPT:
                first.append(sample)
            elif sample is not None and job_largest.max() > largest.max():
                heaviest = [sample]
            sums, failed = np.logaddexp(sums, job_sums), failed + job_failed
            largest = _largest(np.concatenate([largest, job_largest]))
        done, target = target, 2 * target
        result = _estimate(sums, largest, done * REPLICATES, failed, Sample.joined(first), is_open)
        yield result, Sample.joined([result.sample, *heaviest])


def _estimate(
    sums: np.ndarray, largest: np.ndarray, points: int, failed: int, sample: Sample, is_open: bool
) -> Integral:
    """From each replicate's positive and negative sum and the largest weights, all as logs."""
    top = sums.max()
    totals = np.subtract(*np.exp(sums - top)) if np.isfinite(top) else np.zeros(REPLICATES)
    if totals.mean() <= 0:
        return Integral(-np.inf, np.inf, points, failed, sample)
    value = float(top + np.log(totals.sum() / points))
    spread = CAUTION * (totals / totals.mean()).std(ddof=1) / np.sqrt(REPLICATES)
    shape, top_share = pareto_k(largest), np.exp(largest.max() - value) / points
    # Every replicate can miss the far tail alike, which holds some multiple of the largest weight.
    # A wall inside the cube often has a singularity on it that the shape cannot show.
    unseen = 5.0 if np.isneginf(sample.log_weights).any() else np.interp(shape, *UNSEEN)
    # Spikes grow ever thinner along an open side, and hid twice that in choice models.
    unseen *= 2 if is_open else 1
    se = max(float(np.hypot(spread, unseen * max(top_share - 2 / points, 0))), ROUNDING)
    return Integral(value, se, points, failed, sample, shape, is_heavy(top_share, shape))


def _largest(log_weights: np.ndarray, count: int = 8192) -> np.ndarray:
    return log_weights if len(log_weights) <= count else np.partition(log_weights, -count)[-count:]


def _run_job(
    weigh: Weigh,
    proposal: Source,
    shifts: np.ndarray,
    seed: np.random.SeedSequence,
    record: float,
    job: tuple[int, np.ndarray],
) -> tuple[np.ndarray, int, np.ndarray, Sample | None]:
    start, digits = job
    integers = digits[:, :, None] ^ shifts[:, None]
    uniform = to_unit(integers.reshape(len(integers), -1))
    sample = weighted(weigh, proposal, uniform, child_seed(seed, "points", start))
    logs = sample.usable.reshape(-1, REPLICATES)
    top = max(logs.max(), -1e300)
    scaled, negative = np.exp(logs - top), sample.signs.reshape(logs.shape) < 0
    with np.errstate(divide="ignore"):
        sums = top + np.log([(scaled * ~negative).sum(0), (scaled * negative).sum(0)])
    failed = int((~(sample.log_weights < np.inf)).sum())
    wanted = start * REPLICATES < KEPT or top > record
    return sums, failed, _largest(logs.ravel()), sample if wanted else None

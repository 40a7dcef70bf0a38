"""NML's sum over sufficient statistics, where it can be had exactly."""

from functools import partial

import numpy as np
from scipy.special import logsumexp, xlogy

from pymc_mdl.core.errors import NumericalError
from pymc_mdl.core.parallel import parallel_map
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.likelihood.count_component import CountComponent
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.numerics.integrate import outcomes

MAX_OUTCOMES = 100_000
MAX_EXACT_WORK = 1e7
JOB = 4096


def exact_complexity(block: Block, cores: int | None, max_work: float) -> float | None:
    counts = block.likelihood.counts
    if counts is None:
        return None
    fitter = Fitter(block)
    if _is_free_multinomial(fitter, counts):
        pairs, repeats = np.unique([counts.totals, counts.sizes], axis=1, return_counts=True)
        return float(repeats @ [outcomes.free_multinomial_complexity(*p) for p in pairs.T.tolist()])
    affordable = min(max_work, MAX_EXACT_WORK) / (counts.cost * (block.size + 4))
    limit = int(min(MAX_OUTCOMES, affordable))
    if outcomes.count_outcomes(counts.totals, counts.sizes, limit) > limit:
        return None
    tables = outcomes.all_outcomes(counts.totals, counts.sizes)
    starts = max(fitter.starts_needed(Data((tables,))), 4 if tables.shape[1] < JOB else 1)
    jobs = [tables[:, start : start + JOB] for start in range(0, tables.shape[1], JOB)]
    sums = parallel_map(partial(_partial_sum, fitter, starts), jobs, cores if len(jobs) > 7 else 1)
    return float(logsumexp(list(sums)))


def _partial_sum(fitter: Fitter, starts: int, tables: np.ndarray) -> float:
    assert fitter.likelihood.counts is not None
    found = fitter.fit(Data((tables,)), starts, 1e-8)
    terms = found.value + outcomes.log_multiplicity(tables, fitter.likelihood.counts.totals)
    if np.exp(terms[~found.converged]).sum() > 0.01 * np.exp(terms).sum():
        raise NumericalError(
            "The fit did not converge on some of the possible data sets. Narrow the region with "
            "bounds=, or rescale the parameters."
        )
    with np.errstate(divide="ignore"):
        return float(logsumexp(terms))


def _is_free_multinomial(fitter: Fitter, counts: CountComponent) -> bool:
    """Whether the model fits any table perfectly: every corner, and tables of all sparsities."""
    if fitter.block.rank != (counts.sizes - 1).sum():
        return False
    rng = np.random.default_rng(0)
    corners = max(counts.sizes.max(), min(2**counts.groups, 256) if counts.groups > 1 else 0)
    spreads = np.geomspace(0.05, 2, 16 * min(fitter.block.rank, 16))
    tables = []
    for total, size in zip(counts.totals, counts.sizes, strict=True):
        shares = rng.gamma(spreads[:, None], size=(len(spreads), size)) + 1e-300
        each = np.concatenate([np.eye(size)[rng.permutation(corners) % size], shares])
        tables.append(rng.multinomial(total, each / each.sum(1, keepdims=True)).T)
    data = np.vstack(tables).astype(float)
    perfect = xlogy(data, data / counts.cell_totals).sum(0)
    short = fitter.fit(Data((data,)), 1, 1e-8).value < perfect - 1e-4
    if 0 < short.mean() < 0.2:
        short = fitter.fit(Data((data[:, short],)), 8, 1e-9).value < perfect[short] - 1e-4
    return not short.any()

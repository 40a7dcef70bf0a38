"""Fresh draws from Jeffreys' prior, in any number."""

from functools import partial

import numpy as np

from pymc_mdl.core.parallel import parallel_map
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.criteria.geometry.analysis import Analysis
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.criteria.geometry.symmetry import Counted
from pymc_mdl.criteria.volume import counted_block, regular_regions, resample
from pymc_mdl.numerics.importance import draw_sample

BATCH = 4000


def jeffreys_draws(
    analysis: Analysis, count: int, seed: np.random.SeedSequence, cores: int | None
) -> np.ndarray:
    """θ as (coordinate, draw), resampled from enough points that few draws repeat."""
    structure = analysis.structure
    blocks = [counted_block(structure, settled) for settled in regular_regions(analysis)]
    jobs = [(min(BATCH, count - done), child_seed(seed, done)) for done in range(0, count, BATCH)]
    return np.hstack(list(parallel_map(partial(_batch, structure, blocks), jobs, cores)))


def _batch(
    structure: Structure, blocks: list[Counted], job: tuple[int, np.random.SeedSequence]
) -> np.ndarray:
    count, seed = job
    samples = []
    for index, block in enumerate(blocks):
        settled = block.settled
        size = int(np.clip(2 * count / max(settled.pilot.efficiency, 0.01), 256, 2**18))
        sample = draw_sample(block.element, settled.proposal, child_seed(seed, index), size)
        samples.append((settled.block, sample))
    return resample(structure, samples, count, generator(seed))

"""Fresh draws from Jeffreys' prior, in any number."""

from functools import partial

import numpy as np

from pymc_mdl.core.parallel import parallel_map
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.criteria.volume import resample
from pymc_mdl.geometry.measure import counted_blocks
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.geometry.symmetry import Counted
from pymc_mdl.numerics.integrate.importance import draw_sample

BATCH = 4000


def jeffreys_draws(
    structure: Structure, count: int, seed: np.random.SeedSequence, cores: int | None
) -> np.ndarray:
    """θ as (coordinate, draw), resampled from enough points that few draws repeat."""
    blocks = counted_blocks(structure)
    jobs = [(min(BATCH, count - done), child_seed(seed, done)) for done in range(0, count, BATCH)]
    return np.hstack(list(parallel_map(partial(_batch, structure, blocks), jobs, cores)))


def _batch(
    structure: Structure, blocks: list[Counted], job: tuple[int, np.random.SeedSequence]
) -> np.ndarray:
    count, seed = job
    samples = []
    for index, block in enumerate(blocks):
        found = block.piloted
        size = int(np.clip(2 * count / max(found.pilot.efficiency, 0.01), 256, 2**18))
        sample = draw_sample(block.element, found.proposal, child_seed(seed, index), size)
        if block.overlap is not None:
            sample = block.overlap.thinned(sample, 2 * count, generator(seed, index))
        samples.append((found, sample))
    return resample(structure, samples, count, generator(seed))

"""Normalised maximum likelihood (Shtarkov 1987; Rissanen 2001):

NML = −ln L(θ̂) + ln Σ_y max_θ p(y | θ), over every data set y of the same design.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pymc_mdl.core.advice import instead
from pymc_mdl.core.arguments import check_choice, check_tol
from pymc_mdl.core.errors import MDLError, NotRegularError
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, child_seed
from pymc_mdl.criteria.description_length import DescriptionLength
from pymc_mdl.criteria.fit import estimate_fit
from pymc_mdl.criteria.geometry.analysis import Analysis
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.settling import Settled, cut_further, thorough_proposal
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.criteria.history import Task, check_history, declares_fixed
from pymc_mdl.criteria.nml_exact import exact_complexity
from pymc_mdl.criteria.nml_sampled import sampled_complexity
from pymc_mdl.criteria.precision import Total, add_up
from pymc_mdl.criteria.region import Region, describe_region
from pymc_mdl.graph.bounds import Bounds
from pymc_mdl.numerics.proposal import Proposal

DEFAULT_TOL = 0.03
MAX_WORK = 2e9
"""Starts of fits times data values times (k + 4): some ten minutes."""


def nml(
    model: Any = None,
    *,
    tol: float = DEFAULT_TOL,
    method: str = "auto",
    bounds: Bounds | None = None,
    potentials: Mapping[str, str] | None = None,
    task: Task | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> DescriptionLength:
    """The normalised maximum likelihood description length, in nats. Lower is better.

    It is exact, with `se` zero, where the outcomes can be enumerated or the model is a free
    multinomial. Otherwise the sum is estimated without bias by importance sampling.

    Parameters
    ----------
    method : {"auto", "sample"}
        ``"sample"`` samples even where the sum could be exact.
    task : callable, optional
        ``lambda responses, rng: {}`` declares that no input follows from earlier responses, where
        the data suggest otherwise.

    The other keywords are those of `jeffreys_volume`.

    Examples
    --------
    >>> mdl.nml(model).complexity  # 10 Binomial trials
    1.5390...
    """
    check_tol(tol)
    check_cores(cores)
    check_choice("method", method, ("auto", "sample"))
    with progress("NML", None, progressbar):
        analysis = Analysis.of(model, bounds, potentials, random_seed)
        is_fixed = declares_fixed(analysis.structure.description, task)
        result = estimate_nml(analysis, is_fixed, tol, cores, MAX_WORK, method == "auto")
        return warn_if_unsound(_with_cut_shift(result, analysis, cores))


def _with_cut_shift(
    result: DescriptionLength, analysis: Analysis, cores: int | None
) -> DescriptionLength:
    """It doubles the work, so a table makes do with FIA's."""
    if not result.region.cut:
        return result
    structure = analysis.structure
    try:
        regions = [analysis.settled(block) for block in structure.blocks if block.rank]
        wider = [r if np.isnan(r.cut).all() else cut_further(structure, r) for r in regions]
        total = _sum_blocks(wider, analysis.seed, DEFAULT_TOL, cores, MAX_WORK, True)
    except MDLError:
        return result
    region = replace(result.region, cut_shift=total.value - result.complexity)
    notes = result.notes[: -len(region.notes)] + region.notes
    return replace(result, region=region, notes=notes)


def estimate_nml(
    analysis: Analysis,
    is_fixed: bool,
    tol: float,
    cores: int | None,
    max_work: float,
    exact: bool = True,
) -> DescriptionLength:
    structure = analysis.structure
    doubts = check_summable(structure, is_fixed)
    fit = estimate_fit(analysis)
    total, region = nml_complexity(analysis, tol, cores, max_work, exact)
    return DescriptionLength(
        value=-fit.log_likelihood + total.value,
        se=total.se,
        complexity=total.value,
        log_likelihood=fit.log_likelihood,
        k=structure.k or 0,
        region=region,
        sound=fit.sound and not total.problems,
        notes=doubts + fit.notes + total.problems + region.notes,
        diagnostics={**fit.diagnostics, **total.diagnostics},
    )


def check_summable(structure: Structure, is_fixed: bool) -> tuple[str, ...]:
    """Refuse a model that has no NML. Returns any notes on its design."""
    _check_discrete(structure)
    return structure.remembered(
        "history", lambda: check_history(structure.description, "NML", is_fixed)
    )


def _check_discrete(structure: Structure) -> None:
    for component in structure.likelihood.densities:
        if component.term.observed is None:
            raise component.term.information
        if component.term.is_continuous:
            raise NotRegularError(
                f"NML sums over all possible data sets, and {component.term.name!r} is continuous. "
                + instead("fia", "evidence", "loo")
            )


def nml_complexity(
    analysis: Analysis, tol: float, cores: int | None, max_work: float, exact: bool = True
) -> tuple[Total, Region]:
    structure = analysis.structure
    regions: list[Settled | Block] = []
    for block in (block for block in structure.blocks if block.rank):
        try:
            regions.append(analysis.settled(block))
        except MDLError:
            # Finitely many outcomes have a finite sum, even where the volume is not known.
            if block.likelihood.counts is None:
                raise
            regions.append(block)
    total = structure.remembered(
        ("nml", *regions, tol, exact),
        lambda: _sum_blocks(regions, analysis.seed, tol, cores, max_work, exact),
    )
    cuts = [region.cut for region in regions if isinstance(region, Settled)]
    return total, describe_region(structure, list(map(_block_of, regions)), cuts)


def _block_of(region: Settled | Block) -> Block:
    return region.block if isinstance(region, Settled) else region


def _proposal_for(region: Settled | Block) -> Proposal:
    return thorough_proposal(region) if isinstance(region, Settled) else Proposal(region.size)


def _sum_blocks(
    regions: Sequence[Settled | Block],
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    max_work: float,
    exact: bool,
) -> Total:
    blocks = list(map(_block_of, regions))
    known = [
        exact_complexity(block, cores, max_work / len(blocks)) if exact else None
        for block in blocks
    ]
    sampled = [index for index, value in enumerate(known) if value is None]
    integrals = [
        sampled_complexity(
            blocks[index],
            _proposal_for(regions[index]),
            child_seed(seed, "nml", index),
            tol / math.sqrt(len(sampled)),
            cores,
            max_work / len(sampled),
        )
        for index in sampled
    ]
    total = add_up("NML's sum", integrals, tol)
    return replace(
        total,
        value=total.value + sum(value for value in known if value is not None),
        diagnostics={**total.diagnostics, "exact": not sampled},
    )

"""Normalised maximum likelihood (Shtarkov 1987; Rissanen 2001):

NML = −ln L(θ̂) + ln Σ_y max_θ p(y | θ), over every data set y of the same design.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pymc_mdl.core.advice import instead
from pymc_mdl.core.arguments import check_choice, check_tol
from pymc_mdl.core.errors import NotRegularError
from pymc_mdl.core.estimate import Estimate
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, child_seed
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.criteria.description_length import DescriptionLength
from pymc_mdl.criteria.fit import estimate_fit
from pymc_mdl.criteria.nml.exact import exact_complexity
from pymc_mdl.criteria.nml.sampled import regression_complexity, sampled_complexity
from pymc_mdl.criteria.precision import Total, add_up
from pymc_mdl.geometry import measure
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.divergence import check_finite, thorough_proposal
from pymc_mdl.geometry.measure import MAX_COUPLED, piloted_block, regression_in
from pymc_mdl.geometry.region import describe_region
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.likelihood.history import check_history
from pymc_mdl.likelihood.task import Task, mismatches
from pymc_mdl.model.bounds import Bounds
from pymc_mdl.numerics.integrate.integration import Integral
from pymc_mdl.numerics.integrate.proposal import Proposal

DEFAULT_TOL = 0.03
MAX_WORK = 2e9
"""Starts of fits times data values times (k + 4): some ten minutes."""
TABLE_WORK = 4e7
"""A table waits some seconds for one cell."""


def estimate_nml(
    analysis: Analysis, tol: float, cores: int | None, exact: bool
) -> DescriptionLength:
    structure = analysis.structure
    doubts = check_summable(structure)
    fit = estimate_fit(analysis)
    total, region = (
        nml_complexity(analysis, tol, cores, MAX_WORK, exact),
        describe_region(structure),
    )
    return DescriptionLength(
        value=-fit.log_likelihood + total.value,
        se=total.se,
        complexity=total.value,
        log_likelihood=fit.log_likelihood,
        k=structure.k or 0,
        region=region,
        sound=fit.sound and not total.problems,
        notes=doubts
        + mismatches(analysis.structure.description, analysis.structure.task)
        + fit.notes
        + total.problems
        + region.notes,
        diagnostics={**fit.diagnostics, **total.diagnostics},
    )


def nml(
    model: Any = None,
    *,
    tol: float = DEFAULT_TOL,
    method: str = "auto",
    bounds: Bounds | None = None,
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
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
        ``task(responses, rng)`` takes the observed variables by name, with data sets on the first
        axis, and returns every ``pm.Data`` that follows from them. The sum is then over histories.
        ``lambda responses, rng: {}`` declares that there is none, where the data suggest otherwise.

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
        analysis = Analysis.of(model, bounds, potentials, random_seed, task, latent=latent)
        return warn_if_unsound(estimate_nml(analysis, tol, cores, method == "auto"))


def penalty(entrant: Entrant, contest: Contest) -> Estimate:
    analysis, effort = contest.analysis(entrant), contest.effort
    doubts = check_summable(analysis.structure)
    total = nml_complexity(analysis, effort.tol or DEFAULT_TOL, effort.cores, TABLE_WORK)
    region = analysis.structure.remembered("region", lambda: describe_region(analysis.structure))
    return Estimate(
        total.value, total.se, not total.problems, doubts + total.problems + region.notes
    )


def doubt(entrant: Entrant, contest: Contest) -> str | None:
    structure = contest.analysis(entrant).structure
    check_summable(structure)
    return structure.open_ranges


def check_summable(structure: Structure) -> tuple[str, ...]:
    """Refuse a model that has no NML. Returns any notes on its design."""
    _check_discrete(structure)
    return structure.remembered(
        "history", lambda: check_history(structure.description, "NML", structure.task)
    )


def _check_discrete(structure: Structure) -> None:
    if structure.description.integrated:
        raise NotRegularError(
            "The model is hierarchical, and NML is not summed over groups. "
            + instead("FIA", "fractional", "evidence", "LOO")
        )
    for component in structure.likelihood.densities:
        if component.term.observed is None:
            raise component.term.information
        if component.term.is_continuous:
            raise NotRegularError(
                f"NML sums over all possible data sets, and {component.term.name!r} is continuous. "
                + instead("FIA", "fractional", "evidence", "LOO")
            )


def nml_complexity(
    analysis: Analysis, tol: float, cores: int | None, max_work: float, exact: bool = True
) -> Total:
    structure = analysis.structure
    return structure.remembered(
        ("nml", tol, exact),
        lambda: _sum_blocks(structure, analysis.seed, tol, cores, max_work, exact),
    )


def _sampler(structure: Structure, block: Block, volume_work: float) -> Callable[..., Integral]:
    """It draws from near Jeffreys' prior if there is any. The sum is unbiased whatever it draws."""
    if block.likelihood.missing_information is not None or block.size > MAX_COUPLED:
        return partial(sampled_complexity, block, Proposal(block.size))
    if regression := regression_in(structure, block):
        return partial(regression_complexity, regression)
    found = piloted_block(structure, block, volume_work)
    return partial(sampled_complexity, found.block, thorough_proposal(found))


def _sum_blocks(
    structure: Structure,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    max_work: float,
    exact: bool,
) -> Total:
    blocks = [block for block in structure.blocks if block.rank]
    volume_work = measure.MAX_WORK if max_work == MAX_WORK else measure.TABLE_WORK
    if not structure.has_finite_outcomes:
        check_finite([piloted_block(structure, block, volume_work) for block in blocks])
    known = [
        exact_complexity(block, cores, max_work / len(blocks)) if exact else None
        for block in blocks
    ]
    sampled = [index for index, value in enumerate(known) if value is None]
    integrals = [
        _sampler(structure, blocks[index], volume_work)(
            child_seed(seed, "nml", index),
            tol / math.sqrt(len(sampled)),
            cores,
            max_work / len(sampled),
        )
        for index in sampled
    ]
    total = add_up(
        "NML's sum", integrals, tol, "Call mdl.nml on the model." * (max_work < MAX_WORK)
    )
    return replace(
        total,
        value=total.value + sum(value for value in known if value is not None),
        diagnostics={**total.diagnostics, "exact": not sampled},
    )

"""The Fisher information approximation to the description length (Rissanen 1996):

FIA = −ln L(θ̂) + (k/2) ln(N / 2π) + ln ∫ sqrt(det(I / N)) dθ
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pymc_mdl.core.arguments import check_tol
from pymc_mdl.core.errors import HiddenDataError
from pymc_mdl.core.estimate import Estimate
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.criteria.description_length import DescriptionLength
from pymc_mdl.criteria.fit import estimate_fit
from pymc_mdl.criteria.volume import DEFAULT_TOL, estimate_volume
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.marginal_volume import check_has_volume
from pymc_mdl.geometry.measure import TABLE_WORK, check_regular
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.likelihood.history import check_history
from pymc_mdl.likelihood.task import Task, mismatches
from pymc_mdl.model.bounds import Bounds


def estimate_fia(analysis: Analysis, tol: float, cores: int | None) -> DescriptionLength:
    doubts, fit = _check_task(analysis.structure), estimate_fit(analysis)
    volume = estimate_volume(analysis, tol, cores)
    return DescriptionLength(
        value=-fit.log_likelihood + volume.complexity,
        se=volume.se,
        complexity=volume.complexity,
        log_likelihood=fit.log_likelihood,
        k=volume.k,
        region=volume.region,
        sound=fit.sound and volume.sound,
        notes=doubts
        + mismatches(analysis.structure.description, analysis.structure.task)
        + fit.notes
        + volume.notes,
        diagnostics={**fit.diagnostics, **volume.diagnostics, "log_volume": volume.value},
    )


def _check_task(structure: Structure) -> tuple[str, ...]:
    """With a task nothing may stay conditional on the observed history. Returns any notes."""
    if (task := structure.task) is None:
        return ()
    if task.function is None:
        raise HiddenDataError(
            "The information depends on the observed series, so no one complexity serves all data "
            "sets. Pass task=lambda responses, rng: {} for the one that is expected over them."
        )
    return structure.remembered("task", lambda: check_history(structure.description, "FIA", task))


def lower_bound_n(more_parameters: np.ndarray, more_complexity: np.ndarray, n: int) -> np.ndarray:
    """The N at which two complexities, found at `n`, are equal (Heck and others 2014).

    Below it the model with more parameters is charged less. NaN for models of equal k.
    """
    steps = np.where(more_parameters == 0, np.nan, more_parameters)
    return n * np.exp(np.minimum(-2 * more_complexity / steps, 600))


def fia(
    model: Any = None,
    *,
    tol: float = DEFAULT_TOL,
    bounds: Bounds | None = None,
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
    task: Task | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> DescriptionLength:
    """The description length by the Fisher information approximation, in nats. Lower is better.

    With a `task`, as in `nml`, the information is expected over the histories that the model and
    the task produce. Without one it is conditional on the observed history. The other keywords are
    those of `jeffreys_volume`.

    Examples
    --------
    >>> result = mdl.fia(model)
    >>> result.value, result.complexity, result.region.limits

    References
    ----------
    Myung, Pitt, Zhang and Balasubramanian (2000). The use of MDL to select among computational
    models of cognition.
    """
    check_tol(tol)
    check_cores(cores)
    with progress("FIA", None, progressbar):
        analysis = Analysis.of(model, bounds, potentials, random_seed, task, latent=latent)
        return warn_if_unsound(estimate_fia(analysis, tol, cores))


def penalty(entrant: Entrant, contest: Contest) -> Estimate:
    tol, cores = contest.effort.tol or DEFAULT_TOL, contest.effort.cores
    doubts = _check_task(contest.analysis(entrant).structure)
    volume = estimate_volume(contest.analysis(entrant), tol, cores, TABLE_WORK)
    return Estimate(volume.complexity, volume.se, volume.sound, doubts + volume.notes)


def doubt(entrant: Entrant, contest: Contest) -> str | None:
    structure = contest.analysis(entrant).structure
    if structure.description.integrated:
        return check_has_volume(structure) or structure.open_ranges
    check_regular(structure)
    _check_task(structure)
    return structure.open_ranges

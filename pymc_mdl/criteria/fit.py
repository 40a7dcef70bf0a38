"""The maximum likelihood fit, and the criteria that need nothing else:

ln L(θ̂) = max ln p(y | θ) over the region
AIC = −2 ln L(θ̂) + 2k
BIC = −2 ln L(θ̂) + k ln N
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_mdl.core.errors import DataError, NotRegularError
from pymc_mdl.core.estimate import Estimate
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.penalties import aic, bic
from pymc_mdl.core.seeds import RandomSeed
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.likelihood.marginal.likelihood import MarginalLikelihood
from pymc_mdl.model.bounds import Bounds
from pymc_mdl.model.description import NO_DATA


@dataclass(frozen=True)
class Fit:
    """The largest likelihood in the region. `k` is None for a likelihood given as a Potential."""

    log_likelihood: float
    point: dict[str, Any]
    k: int | None
    n: int
    """BIC's N: the number of trials of counts, and of scalar values otherwise."""
    diagnostics: dict[str, Any]
    notes: tuple[str, ...] = ()

    @property
    def sound(self) -> bool:
        return bool(self.diagnostics["converged"])

    @property
    def aic(self) -> float:
        return math.nan if self.k is None else aic(self.log_likelihood, self.k)

    @property
    def bic(self) -> float:
        return math.nan if self.k is None else bic(self.log_likelihood, self.k, self.n)


def mle(
    model: Any = None,
    *,
    bounds: Bounds | None = None,
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> Fit:
    """The global maximum of the likelihood, from many starts. It may lie on the boundary.

    Priors only mark out the region, so this is not ``pm.find_MAP``.

    Parameters
    ----------
    model : pm.Model, optional
        The model in context by default.
    bounds : dict, optional
        ``{"parameter": (low, high)}`` narrows the region.
    potentials : dict, optional
        ``{"name": "prior"}`` or ``"likelihood"`` for each Potential that is not a constraint.
    latent : list of str, optional
        The variables to integrate out. By default they are read from the model's structure, and
        ``()`` makes every variable a parameter.
    random_seed, progressbar, cores
        As in PyMC. One fit is too short for a bar or a second core.

    Examples
    --------
    >>> mdl.mle(model).point
    {'p': 0.2}
    """
    check_cores(cores)
    analysis = Analysis.of(model, bounds, potentials, random_seed, latent=latent)
    if not analysis.has_data:
        raise DataError(NO_DATA)
    return warn_if_unsound(estimate_fit(analysis))


def estimate_fit(analysis: Analysis) -> Fit:
    structure = analysis.structure
    if not analysis.has_data:
        diagnostics = {"converged": True, "on_boundary": ()}
        return Fit(math.nan, {}, structure.k, structure.sample_size, diagnostics, (NO_DATA,))
    log_likelihood = analysis.log_likelihood
    values = structure.values(analysis.theta[:, None])
    point = {name: x[0].item() if x.ndim == 1 else x[0].copy() for name, x in values.items()}
    on_boundary = [
        structure.coordinates.labels[position]
        for block, fit in zip(structure.blocks, analysis.fits, strict=True)
        for position in block.chart.positions[
            np.minimum(fit.x - block.chart.box_lower, block.chart.box_upper - fit.x) < 1e-9
        ]
    ]
    converged = all(fit.converged for fit in analysis.fits)
    unfinished = (
        "The fit was still improving when it stopped, so the maximum may be higher. Narrow the "
        "region with bounds=, or rescale the parameters."
    )
    diagnostics = {"converged": converged, "on_boundary": tuple(on_boundary)}
    notes: tuple[str, ...] = () if converged else (unfinished,)
    if isinstance(structure.likelihood, MarginalLikelihood):
        diagnostics["integration_error"] = sum(fit.error for fit in analysis.fits)
        notes += (structure.likelihood.integrand.note,)
    return Fit(log_likelihood, point, structure.k, structure.sample_size, diagnostics, notes)


def aic_penalty(entrant: Entrant, contest: Contest) -> Estimate:
    return Estimate(aic(0, _parameters(entrant, contest)) / 2)


def bic_penalty(entrant: Entrant, contest: Contest) -> Estimate:
    return Estimate(bic(0, _parameters(entrant, contest), contest.sample_size) / 2)


def _parameters(entrant: Entrant, contest: Contest) -> int:
    if (k := contest.analysis(entrant).structure.k) is None:
        raise NotRegularError("A Potential does not show the number of parameters.")
    return k

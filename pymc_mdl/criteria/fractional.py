"""The fractional code length, whose differences are log fractional Bayes factors (O'Hagan 1995):

fractional = −ln ∫ L(θ) J(θ) dθ + ln ∫ L(θ)^b J(θ) dθ, with J = sqrt(det I) over the region

A fraction b of the data turns Jeffreys' prior into a proper one, and the code describes the rest.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pymc_mdl.core.advice import instead
from pymc_mdl.core.arguments import check_tol
from pymc_mdl.core.errors import ArgumentError, DataError, NotRegularError
from pymc_mdl.core.estimate import Estimate
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.criteria.precision import add_up
from pymc_mdl.criteria.tempered_integrals import ALONE, tempered_integrals
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.measure import MAX_WORK, TABLE_WORK, check_regular
from pymc_mdl.geometry.region import Region, describe_region
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.model.bounds import Bounds
from pymc_mdl.model.description import NO_DATA

DEFAULT_TOL = 0.01
LARGEST = 0.2
"""The code charges about ½ ln(1/b) a parameter, which past this b is less than AIC does."""


@dataclass(frozen=True)
class Fractional:
    """`value` is in nats, with Monte Carlo error `se`. It compares only at the same `fraction`."""

    value: float
    se: float
    fraction: float
    k: int
    region: Region
    sound: bool
    """Whether both integrals passed their checks."""
    notes: tuple[str, ...]
    diagnostics: dict[str, Any]


def estimate_fractional(
    analysis: Analysis, b: float, tol: float, cores: int | None, max_work: float
) -> Fractional:
    whole, tempered, copies = tempered_integrals(analysis, b, tol, cores, max_work)
    total = add_up("The fractional code", whole + tempered, tol, ALONE * (max_work < MAX_WORK))
    # The integrals are of L / L(θ̂).
    log_whole = analysis.log_likelihood + sum(integral.value for integral in whole)
    log_tempered = b * analysis.log_likelihood + sum(integral.value for integral in tempered)
    region = describe_region(analysis.structure, copies)
    return Fractional(
        value=-log_whole + log_tempered,
        se=total.se,
        fraction=b,
        k=analysis.structure.k or 0,
        region=region,
        sound=not total.problems,
        notes=total.problems + region.notes,
        diagnostics=total.diagnostics,
    )


def own_fraction(analysis: Analysis) -> float:
    """b = k / N: as many units as there are parameters."""
    check_regular(analysis.structure)
    if not analysis.has_data:
        raise DataError(NO_DATA)
    return (analysis.structure.k or 0) / max(analysis.structure.units, 1)


def fractional(
    model: Any = None,
    fraction: float | None = None,
    *,
    tol: float = DEFAULT_TOL,
    bounds: Bounds | None = None,
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> Fractional:
    """The fractional code length, in nats. Lower is better. It needs neither priors nor bounds.

    Parameters
    ----------
    fraction : float, optional
        The share b of the data that makes Jeffreys' prior proper; k / N by default. Values compare
        only at one b, so pass the same for every model, or use `compare`.

    The other keywords are those of `jeffreys_volume`.

    Examples
    --------
    >>> larger = mdl.fractional(sloped)
    >>> mdl.fractional(flat, larger.fraction).value - larger.value

    References
    ----------
    O'Hagan (1995). Fractional Bayes factors for model comparison.
    """
    check_tol(tol)
    check_cores(cores)
    if fraction is not None and not (isinstance(fraction, Real) and 0 < fraction < 1):
        raise ArgumentError(f"fraction={fraction!r} is not valid. Pass a number between 0 and 1.")
    with progress("Fractional code", None, progressbar):
        analysis = Analysis.of(model, bounds, potentials, random_seed, latent=latent)
        own = own_fraction(analysis)
        if fraction is None and own >= 1:
            raise NotRegularError(f"{_too_few(analysis.structure)} none to describe. {_MORE}")
        b = own if fraction is None else float(fraction)
        return warn_if_unsound(estimate_fractional(analysis, b, tol, cores, MAX_WORK))


def check_units(entrant: Entrant, contest: Contest) -> None:
    analysis = contest.conditional(entrant)
    if own_fraction(analysis) > LARGEST:
        raise NotRegularError(
            f"{_too_few(analysis.structure)} under four fifths, and the code would charge less "
            f"than AIC does. {_MORE}"
        )


def score(entrant: Entrant, contest: Contest) -> Estimate:
    analysis, effort = contest.conditional(entrant), contest.effort
    b = contest.memo("fraction", lambda: _shared_fraction(contest))
    found = estimate_fractional(analysis, b, effort.tol or DEFAULT_TOL, effort.cores, TABLE_WORK)
    return Estimate(found.value, found.se, found.sound, found.notes, {"fraction": b})


def _shared_fraction(contest: Contest) -> float:
    """The largest of the models' own that is not too large."""
    fractions = []
    for entrant in contest.entrants:
        with suppress(Exception):  # The model's own cell gives it as the reason.
            fractions.append(own_fraction(contest.conditional(entrant)))
    return max(b for b in fractions if b <= LARGEST)


def _too_few(structure: Structure) -> str:
    return f"Setting aside one of {structure.units} observations for each parameter would leave"


_MORE = f"Use more data or fewer parameters. {instead('evidence', 'LOO')}"

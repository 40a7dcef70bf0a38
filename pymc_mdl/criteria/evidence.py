"""The evidence, ln ∫ p(y | θ) p(θ) dθ, with the prior normalised to one."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymc_mdl.core.arguments import check_tol
from pymc_mdl.core.errors import DataError
from pymc_mdl.core.estimate import Estimate
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, child_seed, generator, root_seed
from pymc_mdl.criteria.contest import Contest, Entrant
from pymc_mdl.model.reading import read_model
from pymc_mdl.numerics.bridge.sampling import Bridge, bridge
from pymc_mdl.posterior.chains import ENOUGH_EFFECTIVE, Chains
from pymc_mdl.posterior.direct import is_small
from pymc_mdl.posterior.population import Population
from pymc_mdl.posterior.prior_mass import check_prior, prior_mass
from pymc_mdl.posterior.trace import Posterior, posterior_for

DEFAULT_TOL = 0.01
LOOSE_SE = 0.02


@dataclass(frozen=True)
class EvidenceDiagnostics:
    """What an estimate of the evidence rests on.

    Attributes
    ----------
    log_prior_mass, prior_mass_se : float
        The log of the mass that the prior had before it was normalised, and its error.
    labellings : int
        How many modes that differ only in labels or signs were counted.
    divergences, r_hat, effective_draws
        The trace's divergent transitions, largest R-hat and smallest effective size.
    pareto_k, effective_terms, proposal_draws
        The tail shape of the bridge's terms, how many of them carry its sum, and how many points
        were drawn from the proposal.
    problems : tuple of str
        Why the estimate is unsound, each with its remedy.
    redrawn : bool
        Whether the chains missed a mode or gave it the wrong share, so that the posterior was drawn
        afresh.
    source : {"trace", "direct", "NUTS"}
        Where the posterior's draws came from.
    """

    log_prior_mass: float = 0.0
    prior_mass_se: float = 0.0
    labellings: int = 1
    divergences: int = 0
    r_hat: float = 1.0
    effective_draws: float = np.inf
    pareto_k: float = -np.inf
    effective_terms: float = np.inf
    proposal_draws: int = 0
    problems: tuple[str, ...] = ()
    redrawn: bool = False
    source: str = "direct"


@dataclass(frozen=True)
class Evidence:
    """The log evidence in nats, and its Monte Carlo standard error. Higher is better."""

    value: float
    se: float
    diagnostics: EvidenceDiagnostics

    @property
    def sound(self) -> bool:
        """Whether every diagnostic passed."""
        return not self.diagnostics.problems

    @property
    def notes(self) -> tuple[str, ...]:
        """The cause and the remedy of each diagnostic that failed."""
        return self.diagnostics.problems

    def __str__(self) -> str:
        marked = "" if self.sound else " (unsound)"
        return "\n".join([f"log evidence {self.value:.3f} ± {self.se:.2g}{marked}", *self.notes])


def _bridge_problems(result: Bridge, health: Chains, is_marginal: bool) -> tuple[str, ...]:
    remedy = "Pass a longer trace, or reparameterise so that the posterior is closer to normal."
    if not result.converged:
        return (f"The bridge iteration did not converge. {remedy}",)
    if result.heavy_tailed:
        return (
            f"The bridge's terms are heavy-tailed: about {result.effective_terms:.0f} of them "
            f"carry the estimate (Pareto k {result.pareto_k:.2f}). {remedy}",
        )
    if is_marginal and health.effective_draws < ENOUGH_EFFECTIVE and not health.problems:
        return (
            f"The draws are worth only {health.effective_draws:.0f} independent ones, so they may "
            "miss the neck of a funnel. Pass a longer trace, or write the effects in non-centred "
            "form.",
        )
    # Slow chains on a posterior far from normal are the mark of a funnel, divergences or not.
    if result.se > LOOSE_SE and health.effective_draws < ENOUGH_EFFECTIVE and not health.problems:
        return (
            "The posterior is far from normal, and the draws are worth only "
            f"{health.effective_draws:.0f} independent ones. {remedy}",
        )
    return ()


def _population(posterior: Posterior) -> Population | None:
    """What is bridged in place of the joint posterior, if anything is."""
    # Labellings and modes are those of the joint posterior.
    if (posterior.labelling and posterior.labelling.orbit) or posterior.modes.mixture is not None:
        return None
    # A small joint posterior shows whether slow chains are the mark of a funnel.
    if posterior.health.effective_draws < ENOUGH_EFFECTIVE and is_small(posterior.density):
        return None
    return posterior.population if isinstance(posterior.population, Population) else None


def estimate_evidence(
    posterior: Posterior, seed: np.random.SeedSequence, progressbar: bool, tol: float = DEFAULT_TOL
) -> Evidence:
    """The evidence from checked draws. Never warns: the result says whether it is sound."""
    density, labelling = posterior.density, posterior.labelling
    health, modes = posterior.health, posterior.modes
    if labelling is None:
        log_joint, likelihood, _ = density.terms(posterior.values)
        if not np.isfinite(log_joint[0]):
            raise DataError(
                "The model has no free parameter and cannot produce the data. Check its constants."
            )
        return Evidence(float(likelihood[0]), 0.0, EvidenceDiagnostics())
    with progress("Evidence", None, progressbar):
        values = density.split(posterior.values)
        mass = prior_mass(density.description, values, tol / 2**0.5, generator(seed, "prior"))
        if population := _population(posterior):
            target, inner_error = population.target(), population.error
            draws = population.prior.unconstrain(population.values)
        else:
            target, inner_error = replace(labelling.target(), modes=modes.mixture), 0.0
            draws = labelling.density.unconstrain(labelling.values)
        draws = draws.reshape(posterior.chains, -1, draws.shape[1])
        rest = np.sqrt(max(tol**2 - mass.se**2, tol**2 / 2))
        joint = bridge(target, draws, max(rest, inner_error), generator(seed, "bridge"))
    problems = (
        *labelling.problems,
        *posterior.problems,
        *_bridge_problems(joint, health, bool(population)),
    )
    diagnostics = EvidenceDiagnostics(
        log_prior_mass=float(mass.log_mass),
        prior_mass_se=mass.se,
        labellings=labelling.count,
        divergences=health.divergences,
        r_hat=health.r_hat,
        effective_draws=health.effective_draws,
        pareto_k=joint.pareto_k,
        effective_terms=joint.effective_terms,
        proposal_draws=joint.proposal_draws,
        problems=(*problems, *mass.problems),
        redrawn=modes.redrawn is not None,
        source=posterior.source,
    )
    value = joint.log_integral - mass.log_mass
    return Evidence(
        float(value), math.hypot(joint.se, mass.se, modes.missed, inner_error), diagnostics
    )


def evidence(
    model: Any = None,
    trace: Any = None,
    *,
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
    tol: float = DEFAULT_TOL,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> Evidence:
    """The log marginal likelihood, by bridge sampling. Higher is better.

    The prior is normalised to one, whatever orders, constraints or transforms restrict it.

    Parameters
    ----------
    model : pm.Model, optional
        By default the model in context.
    trace : DataTree, Dataset or path of a netCDF file, optional
        The model's posterior draws. Without it the model is sampled.
    potentials : dict, optional
        Whether each Potential is part of the "prior" or of the "likelihood".
    latent : list of str, optional
        As in `mle`.
    tol : float
        The standard error to aim for, in nats. Work is capped, so check ``se``.
    random_seed, progressbar, cores
        As in ``pm.sample``.

    Returns
    -------
    Evidence
        With ``value``, ``se``, ``sound``, ``notes`` and ``diagnostics``. An unsound estimate
        also gives an `UnsoundEstimateWarning`.

    References
    ----------
    Meng and Wong (1996), Statistica Sinica 6, 831-860. Meng and Schilling (2002), Journal of
    Computational and Graphical Statistics 11, 552-586.

    Examples
    --------
    >>> with pm.Model():
    ...     pm.Binomial("y", 10, pm.Uniform("p"), observed=2)
    ...     result = mdl.evidence(random_seed=1)
    >>> round(result.value, 1)
    -2.4
    """
    check_tol(tol)
    check_cores(cores)
    seed = root_seed(random_seed)
    description = read_model(model, potentials, latent, needs_likelihood=False)
    check_prior(description)
    posterior = posterior_for(description, trace, seed=seed, progressbar=progressbar, cores=cores)
    return warn_if_unsound(estimate_evidence(posterior, seed, progressbar, tol))


def score(entrant: Entrant, contest: Contest) -> Estimate:
    check_prior(entrant.description)
    seed = child_seed(entrant.seed, "evidence")
    found = estimate_evidence(contest.posterior(entrant), seed, contest.effort.progressbar)
    return Estimate(found.value, found.se, found.sound, found.notes)

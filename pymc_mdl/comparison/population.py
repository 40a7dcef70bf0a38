"""Which model is common in the population: Stephan et al. (2009) and Rigoux et al. (2014).

Each participant follows one model, drawn with frequencies that have a flat Dirichlet prior. The
posterior is the field's variational approximation, so that the numbers are comparable with others'.
"""

import numpy as np
from scipy import integrate, special

COLUMNS = ("frequency", "exceedance", "protected_exceedance")
_SETTLED = 1e-9  # participants


def population(loss: np.ndarray) -> np.ndarray:
    """(model, `COLUMNS`), from code lengths in nats as (participant, model)."""
    models = loss.shape[1]
    ratios = special.softmax(-loss, axis=1)
    alpha = _posterior(ratios)
    exceedance = _exceedance(alpha)
    # The chance that all models are equally common, and the differences are luck.
    risk = special.expit(-len(loss) * np.log(models) - _free_energy(ratios, alpha))
    return np.column_stack(
        [alpha / alpha.sum(), exceedance, (1 - risk) * exceedance + risk / models]
    )


def population_error(loss: np.ndarray, error: np.ndarray) -> float:
    """The most that the Monte Carlo errors of the code lengths move any of those numbers.

    Participants of one design share a complexity and its error, which so does not average out.
    """
    centre, squares = population(loss), np.zeros(1)
    for model in np.flatnonzero(error.any(axis=0)):
        shift = error * (np.arange(loss.shape[1]) == model)
        squares = squares + np.maximum(
            *((population(loss + x) - centre) ** 2 for x in (shift, -shift))
        )
    return float(np.sqrt(squares.max()))


def _log_frequencies(alpha: np.ndarray) -> np.ndarray:
    """Their expectation."""
    return special.digamma(alpha) - special.digamma(alpha.sum())


def _posterior(ratios: np.ndarray) -> np.ndarray:
    """The Dirichlet's parameters: one, plus each model's expected number of participants."""
    alpha = np.ones(ratios.shape[1])
    while True:
        weights = np.exp(special.digamma(alpha))
        before, alpha = alpha, 1 + weights * (1 / (ratios @ weights) @ ratios)
        if not np.abs(alpha - before).max() > _SETTLED:
            return alpha


def _free_energy(ratios: np.ndarray, alpha: np.ndarray) -> float:
    """The bound on the log evidence: the fit, less the posterior's divergence from the prior."""
    logs = _log_frequencies(alpha)
    normaliser = special.gammaln(alpha.sum()) - special.gammaln(alpha).sum()
    divergence = normaliser - special.gammaln(len(alpha)) + (alpha - 1) @ logs
    return float(np.log(ratios @ np.exp(logs)).sum() - divergence)


def _exceedance(alpha: np.ndarray) -> np.ndarray:
    """The chance that each is the largest of independent Gamma variables, as a Dirichlet's are."""
    # The largest of all lies between these, where the integrands are smooth in ln x.
    low, high = special.gammaincinv(alpha.max(), 1e-14), special.gammainccinv(alpha.max(), 1e-14)
    log_x = np.log(np.geomspace(low, high, 2001))
    x, shape = np.exp(log_x), alpha[:, None]
    log_below = np.log(special.gammainc(shape, x))
    log_density = shape * log_x - x - special.gammaln(shape)
    chances = integrate.trapezoid(np.exp(log_density + log_below.sum(0) - log_below), log_x)
    return chances / chances.sum()

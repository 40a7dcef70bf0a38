"""The block of a model whose latent variables are integrated out, and the error of its fit."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pymc_mdl.core.errors import NoPointFitError, NumericalError, UnsupportedModelError
from pymc_mdl.fisher.mixtures import has_free_components
from pymc_mdl.geometry.block import Block, Domain
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.geometry.survey import survey
from pymc_mdl.likelihood.likelihood import Data
from pymc_mdl.likelihood.marginal.graphs import not_integrated
from pymc_mdl.likelihood.marginal.integrals import Integrals
from pymc_mdl.likelihood.marginal.integrand import Integrand
from pymc_mdl.likelihood.marginal.likelihood import MarginalLikelihood
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.numerics.optimise.maximise import Maxima
from pymc_mdl.numerics.scatter import Scatter
from pymc_mdl.tensor.dependence import may_jump

MOST_WORK = 1e7
"""Terms of one set of derivatives. A fit takes some hundreds of them."""
GOAL, LARGEST_ERROR = 0.001, 0.01
"""In nats, for the largest log likelihood."""


def marginal_likelihood(description: ModelDescription, probes: np.ndarray) -> MarginalLikelihood:
    integrand = Integrand(description)
    graphs = integrand.graphs
    if may_jump([observed.rv for observed in graphs.observed], graphs.theta):
        raise not_integrated(description, "the likelihood may jump as a parameter moves.")
    _check_bounded(description)
    probes = probes[:, np.isfinite(probes).all(0) & integrand.valid(probes)]
    likelihood = MarginalLikelihood(Integrals.at(integrand, probes[:, :3]))
    if likelihood.work > MOST_WORK:
        reason = f"a fit with {integrand.dimension} effects a group would take too long."
        raise not_integrated(description, reason)
    return likelihood


def _check_bounded(description: ModelDescription) -> None:
    """A class that has a scale of its own can shrink onto one observation."""
    indicators = {variable for variable in description.integrated if variable.discrete}
    for observed in (o for o in description.observed if not o.discrete):
        node = observed.rv.owner
        is_located = getattr(node.op, "name", "") in ("normal", "studentt", "laplace", "lognormal")
        shapes = node.op.dist_params(node)[-1:] if is_located else [observed.rv]
        if has_free_components(description, observed) or not indicators.isdisjoint(
            description.depended_on(shapes)
        ):
            reason = f"a class of {observed.name!r} could shrink onto one value without limit."
            raise not_integrated(description, reason)


def marginal_block(domain: Domain, scatter: Scatter) -> Block:
    description, likelihood = domain.description, domain.likelihood
    assert isinstance(likelihood, MarginalLikelihood)
    if domain.indicators:
        raise not_integrated(description, "a non-linear constraint ties the parameters.")
    try:
        block = survey(domain, scatter)
        if block.rank < block.size and likelihood.sets < 4 * block.size:
            # Parameters that bear on few groups need many data sets to show their rank.
            likelihood = replace(likelihood, least_sets=4 * block.size)
            if likelihood.work > MOST_WORK:
                raise not_integrated(description, "some parameters may trade off.")
            block = survey(replace(domain, likelihood=likelihood), scatter)
    except NumericalError as error:
        reason = "the integrals are too rough to count the parameters."
        raise not_integrated(description, reason) from error
    except UnsupportedModelError as error:
        raise not_integrated(description, str(error)) from error
    return block


def refined(block: Block, data: Data, x: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The maximum near `x` under ever finer rules, its value, and the error of that."""
    likelihood, error = block.likelihood, np.inf
    assert isinstance(likelihood, MarginalLikelihood)
    while (finer := likelihood.finer) is not None:
        theta, slopes, _ = block.place(x[:, None], with_slopes=True)
        values, scores = finer.integrals.scores(theta, slopes, data.parts)
        value = float(values.sum())
        error = finer.integrals.error(values - likelihood.integrals.values(theta, data.parts))
        error += _still_to_gain(block, x, scores[..., 0].sum(0), _metric(block, x))
        if error < GOAL or finer.work > 2 * MOST_WORK or finer.finer is None:
            break
        likelihood = finer
        x = Fitter(replace(block, likelihood=finer)).climbed(data, x)
    error += (likelihood.finer or likelihood).integrals.overlooked(theta, data.parts)
    if not error < LARGEST_ERROR:
        reason = f"the largest likelihood is known only to {error:.2g} nats, or has no maximum."
        raise not_integrated(block.description, reason)
    return x, value, error


def refined_each(block: Block, data: Data, found: Maxima) -> Maxima:
    """A data set whose integrals stay too rough has failed, and has no value."""
    x, values = found.x.copy(), np.full(len(data), np.nan)
    for i in range(len(data)):
        with suppress(NoPointFitError):
            x[:, i], values[i], _ = refined(block, data[i : i + 1], x[:, i])
    return Maxima(x, values, found.converged & ~np.isnan(values))


def _metric(block: Block, x: np.ndarray) -> np.ndarray:
    theta, slopes, _ = block.place(x[:, None], with_slopes=True)
    data = block.likelihood.summarise(block.likelihood.observations)[0]
    return block.likelihood.derivatives(theta, slopes, data, np.zeros(1, int))[2][..., 0]


def _still_to_gain(block: Block, x: np.ndarray, gradient: np.ndarray, metric: np.ndarray) -> float:
    """By a scoring step that stops short of the box's faces, or moves one unit at most."""
    unit = block.chart.constrained(block.chart.unconstrained(x[:, None]))[1][:, 0]
    gradient, metric = gradient * unit, metric * unit * unit[:, None]
    system = metric + np.diag(abs(gradient) + 1e-12 * np.diag(metric) + 1e-300)
    return float(gradient @ np.linalg.solve(system, gradient)) / 2

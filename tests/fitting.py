"""Binomial models written twice, in PyMC and in plain NumPy, for checking and timing the fitter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import optimize, special

from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.fitter import Fitter


@dataclass(frozen=True)
class Case:
    rates: Callable
    """From θ, whose first axis is the parameters, and a module of functions to the rates."""
    size: int
    n: int
    margin: float = 1e-9


def _flmp(theta, _):
    a, b = theta[:2, None], theta[None, 2:]
    return a * b / (a * b + (1 - a) * (1 - b))


def _recognition(theta, module):
    return module.stack([theta[0] + (1 - theta[0]) * theta[2:], (1 - theta[1]) * theta[2:]])


CASES = {
    "flmp": Case(_flmp, 10, 20, 0.001),
    "lim": Case(lambda theta, _: (theta[:2, None] + theta[None, 2:]) / 2, 10, 20),
    "recognition": Case(_recognition, 7, 8),
    "forgetting": Case(
        lambda theta, m: theta[0] * m.exp(-3 * theta[1] * np.array([0.3, 1, 2, 4])), 2, 10
    ),
}


def simulated(case, count, rng):
    """Data sets from the model, and for a quarter of them from no model at all."""
    rates = np.array([case.rates(theta, np) for theta in rng.beta(0.5, 0.5, (count, case.size))])
    rates[: count // 4] = rng.beta(0.5, 0.5, rates[: count // 4].shape)
    return rng.binomial(case.n, rates)


def scipy_fit(case, y, rng):
    """One run of L-BFGS-B, with exact gradients by a complex step."""

    def loss(theta):
        p = case.rates(theta, np)
        slopes = [case.rates(theta + step, np).imag for step in 1e-30j * np.eye(case.size)]
        score = y / p - (case.n - y) / (1 - p)
        value = special.xlogy(y, p) + special.xlog1py(case.n - y, -p)
        return -value.sum(), -1e30 * np.tensordot(slopes, score, score.ndim)

    limits = [(max(case.margin, 1e-7), 1 - max(case.margin, 1e-7))] * case.size
    return -optimize.minimize(loss, rng.uniform(0.1, 0.9, case.size), jac=True, bounds=limits).fun


def our_fits(case, data):
    with pm.Model() as model:
        theta = pm.Uniform("theta", case.margin, 1 - case.margin, shape=case.size)
        pm.Binomial("y", case.n, case.rates(theta, pt), observed=data[0])
    [block] = Analysis.of(model, None, None, 0).structure.blocks
    counts, _ = block.likelihood.summarise({"y": np.moveaxis(data, 0, -1)})
    fitter = Fitter(block)
    return fitter.fit(counts, fitter.starts_needed(counts)).value

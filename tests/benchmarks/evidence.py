"""The error of `evidence` beside R's bridgesampling, from the same draws.

Run as ``python -m tests.benchmarks.evidence [runs]``.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pymc as pm
from scipy import special, stats

from pymc_mdl.criteria.evidence import evidence
from tests.benchmarks.peers import has_r_package, run_r
from tests.criteria.evidence import cases
from tests.criteria.evidence.traces import trace_of

DRAWS = 4000
PEER = """
data <- input$data
log_posterior <- eval(parse(text = input$density))
draws <- matrix(readBin(input$path, "double", input$size), ncol = length(input$lower), byrow = TRUE)
colnames(draws) <- paste0("x", seq_len(ncol(draws)))
bound <- function(x) setNames(ifelse(abs(x) > 1e9, x * Inf, x), colnames(draws))
set.seed(input$seed)
output <- lapply(c(normal = "normal", warp3 = "warp3"), function(method)
  bridgesampling::bridge_sampler(draws, log_posterior = log_posterior, data = data,
    lb = bound(input$lower), ub = bound(input$upper), method = method, silent = TRUE)$logml)
"""
FAR = 1e10


@dataclass
class Problem:
    name: str
    model: pm.Model
    truth: float
    draws: Callable
    """Exact posterior draws, from a generator."""
    density: str
    """The log posterior in R, of the draws' columns."""
    data: dict
    bounds: dict = field(default_factory=dict)


def regression(coefficients):
    with pm.Model() as model:
        truth = cases.regression(coefficients)
    x, y, _ = cases.regression_data(coefficients)
    density = """function(p, data) 3 * log(2) - lgamma(3) - 4 * log(p[1]) - 2 / p[1] +
        sum(dnorm(p[-1], 0, sqrt(p[1]), TRUE)) +
        sum(dnorm(data$y, data$x %*% p[-1], sqrt(p[1]), TRUE))"""
    return Problem(
        f"regression, {coefficients + 1}",
        model,
        truth,
        lambda rng: cases.regression_draws(coefficients, rng, DRAWS),
        density,
        {"x": x.tolist(), "y": y.tolist()},
        {"variance": (0, FAR)},
    )


def skewed_rates(size):
    y = np.arange(size) % 3
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 0.8, 1, shape=size), observed=y)
    return Problem(
        f"skewed rates, {size}",
        model,
        stats.nbinom.logpmf(y, 0.8, 0.5).sum(),
        lambda rng: {"rate": rng.gamma(0.8 + y, 0.5, (DRAWS, size))},
        "function(p, data) sum(dgamma(p, 0.8, 1, log = TRUE) + dpois(data$y, p, TRUE))",
        {"y": y.tolist()},
        {"rate": (0, FAR)},
    )


def hierarchy(y, errors):
    """Non-centred normal effects, as in the eight schools."""
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        pm.Normal("y", mu + tau * pm.Normal("z", shape=len(y)), errors, observed=y)
    step = 0.001
    grid = np.arange(step / 2, 150, step)
    weights = 1 / (errors**2 + grid[:, None] ** 2)
    precision, pull = weights.sum(1) + 1 / 25, weights @ y
    log_fit = np.log(weights / (2 * np.pi)).sum(1) - weights @ y**2 + pull**2 / precision
    log_tau = (log_fit - np.log(25 * precision)) / 2 + stats.halfcauchy.logpdf(grid, scale=5)

    def draws(rng):
        cell = rng.choice(len(grid), DRAWS, p=special.softmax(log_tau))
        tau = (grid[cell] + step * rng.uniform(-0.5, 0.5, DRAWS))[:, None]
        mu = rng.normal(pull[cell] / precision[cell], precision[cell] ** -0.5)
        variance = 1 / (1 + tau**2 / errors**2)
        z = rng.normal(variance * tau * (y - mu[:, None]) / errors**2, np.sqrt(variance))
        return {"mu": mu, "tau": tau[:, 0], "z": z}

    density = """function(p, data) dnorm(p[1], 0, 5, TRUE) + log(2) + dcauchy(p[2], 0, 5, TRUE) +
        sum(dnorm(p[-(1:2)], log = TRUE) +
            dnorm(data$y, p[1] + p[2] * p[-(1:2)], data$errors, TRUE))"""
    truth = special.logsumexp(log_tau) + np.log(step)
    data = {"y": y.tolist(), "errors": errors.tolist()}
    return Problem(
        f"hierarchy, {len(y) + 2}", model, truth, draws, density, data, {"tau": (0, FAR)}
    )


def problems():
    errors = np.linspace(4, 10, 60)
    effects = np.random.default_rng(0).normal(3, np.hypot(4, errors))
    yield from map(regression, (1, 9, 50, 200))
    yield from map(skewed_rates, (3, 30))
    yield hierarchy(cases.EFFECTS, cases.ERRORS)
    yield hierarchy(effects, errors)


def peer_estimates(problem, draws, seed):
    columns = {name: x.reshape(DRAWS, -1) for name, x in draws.items()}
    bounds = [problem.bounds.get(name, (-FAR, FAR)) for name, x in columns.items() for _ in x.T]
    lower, upper = zip(*bounds, strict=True)
    table = np.hstack(list(columns.values()))
    with tempfile.NamedTemporaryFile() as file:
        table.tofile(file.name)
        inputs = {"path": file.name, "size": table.size, "lower": lower, "upper": upper}
        found = run_r(PEER, data=problem.data, density=problem.density, seed=seed, **inputs)
    return found["normal"], found["warp3"]


def main(runs=10):
    with_peer = has_r_package("bridgesampling")
    print(f"RMSE in nats over {runs} runs of {DRAWS} exact draws")
    print(f"{'target, dimensions':22}{'evidence':>10}{'mean se':>10}{'CPU s':>7}", end="")
    print(f"{'R normal':>10}{'R warp3':>10}" if with_peer else "")
    ratios = []
    for problem in problems():
        estimates, errors, seconds = [], [], []
        for seed in range(runs):
            draws = problem.draws(np.random.default_rng(seed))
            start = time.process_time()
            result = evidence(problem.model, trace_of(draws), random_seed=seed, progressbar=False)
            seconds.append(time.process_time() - start)
            errors.append(result.se)
            peers = peer_estimates(problem, draws, seed) if with_peer else ()
            estimates.append([result.value, *peers])
        own, *theirs = np.sqrt(((np.array(estimates) - problem.truth) ** 2).mean(0))
        ratios.append(np.array(theirs) / own)
        line = f"{problem.name:22}{own:10.4f}{np.mean(errors):10.4f}{np.mean(seconds):7.2f}"
        print(line + "".join(f"{rmse:10.4f}" for rmse in theirs), flush=True)
    if with_peer:
        normal, warp = stats.gmean(ratios)
        print(f"Geometric mean: {normal:.1f} times lower than normal, {warp:.1f} than warp3")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""How often each criterion finds a real slope, and invents a false one.

The regressions are conjugate, so every criterion has a closed form. `agreement` checks those
against the library.
"""

import numpy as np
import pymc as pm
from scipy import special, stats

import pymc_mdl as mdl
from tests.benchmarks.fresh import run_parts
from tests.criteria.fractional.cases import linear_truth

DATASETS = 2000
WIDTHS = {"sensible": 1.0, "vague": 100.0}
"""The coefficients' prior standard deviation, in units of the noise."""
SHAPE, SCALE = 3.0, 2.0
QUESTIONS = {"real slope": (1, 0.3), "1 noise": (1, 0.0), "5 noise": (5, 0.0)}


def bayesian(x, y, width):
    """The log evidence and the exact LOO."""
    n, size = x.shape
    precision = x.T @ x + np.eye(size) / width**2
    solved = np.linalg.solve(precision, x.T)
    residuals, rest = y - x @ (solved @ y), 1 - (x * solved.T).sum(1)
    shape, scale = SHAPE + n / 2, SCALE + y @ residuals / 2
    evidence = special.gammaln(shape) - special.gammaln(SHAPE) - n / 2 * np.log(2 * np.pi)
    evidence += SHAPE * np.log(SCALE) - shape * np.log(scale)
    evidence -= np.linalg.slogdet(precision * width**2)[1] / 2
    spread = np.sqrt((scale - residuals**2 / rest / 2) / (shape - 0.5) / rest)
    return evidence, stats.t.logpdf(residuals / rest, 2 * shape - 1, 0, spread).sum()


def losses(x, y, b):
    n, k = len(y), x.shape[1] + 1
    misfit = n / 2 * np.log(2 * np.pi * np.e * np.mean((y - x @ np.linalg.lstsq(x, y)[0]) ** 2))
    found = {"fractional": linear_truth(x, y, b) if b <= 0.2 else np.nan}
    found |= {"AIC": misfit + k, "BIC": misfit + k / 2 * np.log(n)}
    for prior, width in WIDTHS.items():
        evidence, loo = bayesian(x, y, width)
        found |= {f"evidence, {prior}": -evidence, f"LOO, {prior}": -loo}
    return found


def simulated(n, predictors, slope, rng):
    x = np.c_[np.ones(n), rng.normal(size=(n, predictors))]
    return x, slope * x[:, 1] + rng.normal(size=n)


def rates():
    """Per cent of data sets in which the model with the predictors beats the mean alone."""
    rng = np.random.default_rng(0)
    for question, (predictors, slope) in QUESTIONS.items():
        for n in (20, 100, 1000):
            leads = []
            for _ in range(DATASETS):
                x, y = simulated(n, predictors, slope, rng)
                small, large = (losses(own, y, (predictors + 2) / n) for own in (x[:, :1], x))
                leads.append([small[name] - large[name] for name in small])
            wins = 100 * np.where(np.isnan(leads), np.nan, np.greater(leads, 0)).mean(0)
            cells = ", ".join(f"{name} {win:.1f}" for name, win in zip(small, wins, strict=True))
            print(f"{question}, n = {n}: {cells}", flush=True)


def agreement():
    """The library's values less the closed forms, in nats."""
    x, y = simulated(100, 5, 0.3, np.random.default_rng(1))
    exact = losses(x, y, 0.07)
    for prior, width in WIDTHS.items():
        with pm.Model() as model:
            sd = pm.InverseGamma("variance", SHAPE, SCALE) ** 0.5
            pm.Normal("y", x @ pm.Normal("b", 0, width * sd, shape=6), sd, observed=y)
        [row] = mdl.compare({prior: model}, random_seed=0, progressbar=False).itertuples()
        gaps = {
            "fractional": row.fractional - exact["fractional"],
            "BIC": row.bic / 2 - exact["BIC"],
            "evidence": row.log_evidence + exact[f"evidence, {prior}"],
            "LOO": row.elpd_loo + exact[f"LOO, {prior}"],
        }
        print(prior, ", ".join(f"{name} {gap:.3f}" for name, gap in gaps.items()))


if __name__ == "__main__":
    run_parts(rates, agreement)

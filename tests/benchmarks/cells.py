"""Seconds for each cell of a table, on regressions of up to 20 parameters and 10,000 rows."""

import time
import warnings

import numpy as np
import pymc as pm

import pymc_mdl as mdl
from tests.benchmarks.fresh import run_parts

SIZES = ((2, 80), (5, 80), (2, 1000), (5, 1000), (20, 1000), (2, 10_000), (20, 10_000))


def regression(kind, k, rows):
    rng = np.random.default_rng(0)
    x = np.c_[np.ones(rows), rng.normal(size=(rows, k - 1))]
    signal = x @ rng.normal(size=k) / k**0.5
    with pm.Model() as model:
        if kind == "linear":
            mean = x[:, :-1] @ pm.Normal("b", shape=k - 1)
            pm.Normal("y", mean, pm.HalfNormal("sd"), observed=signal + rng.normal(size=rows))
        else:
            logit = x @ pm.Normal("b", shape=k)
            pm.Bernoulli("y", logit_p=logit, observed=signal > rng.logistic(size=rows))
    limits = {"linear": {"b": (-3, 3), "sd": (0.3, 3)}, "bounded logistic": {"b": (-3, 3)}}
    return model, limits.get(kind)


def row(kind, k, rows, criteria):
    model, bounds = regression(kind, k, rows)
    cells = []
    for name, column in criteria.items():
        start = time.process_time()
        table = mdl.compare({"m": model}, criteria=[name], bounds=bounds, random_seed=0, cores=1)
        empty = " (empty)" * bool(table[column].isna().item())
        cells.append(f"{name} {time.process_time() - start:.1f}{empty}")
    print(f"{kind}, k = {k}, {rows} rows:", ", ".join(cells), flush=True)


def lengths():
    """CPU seconds for a table of one criterion, which includes the fit."""
    for kind in ("linear", "bounded logistic", "logistic"):
        for size in SIZES:
            row(kind, *size, {name: name for name in ("aic", "fia", "nml", "fractional")})


def posteriors():
    """The same without a trace, so with drawing the posterior."""
    for size in SIZES[3::3]:
        row("logistic", *size, {"evidence": "log_evidence", "loo": "elpd_loo"})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(lengths, posteriors)

"""The description lengths of a default table of two regressions, without bounds."""

import time

import numpy as np
import pymc as pm

import pymc_mdl as mdl
from tests.benchmarks.fresh import run_parts

KINDS = ("linear", "logistic", "Poisson")


def regression(kind, x, signal):
    rng = np.random.default_rng(1)
    with pm.Model() as model:
        eta = x @ pm.Normal("b", 0, 5, shape=x.shape[1])
        if kind == "linear":
            pm.Normal("y", eta, pm.HalfNormal("sd", 5), observed=rng.normal(signal))
        elif kind == "logistic":
            pm.Bernoulli("y", logit_p=eta, observed=rng.logistic(signal) > 0)
        else:
            pm.Poisson("y", pm.math.exp(eta), observed=rng.poisson(np.exp(signal)))
    return model


def table(kind, rows, sizes):
    x = np.c_[np.ones(rows), np.random.default_rng(0).normal(size=(rows, max(sizes) - 1))]
    models = {size: lambda _, s=size: regression(kind, x[:, :s], x[:, 1] / 2) for size in sizes}
    start = time.process_time()
    # Its default criteria are those of `compare`, less the two that need a posterior.
    found = mdl.compare_each(models, {"one": None}, random_seed=0, progressbar=False, cores=1)
    seconds, ranked_by = (time.process_time() - start) / len(sizes), found["rank_by"].iloc[0]
    error = found[f"{ranked_by}_se"].max() if found["rank"].notna().all() else np.nan
    return f"{kind}, {rows} rows: {seconds:.1f} CPU s a model, by {ranked_by}, se {error:.3f}"


def small():
    """Two and three coefficients."""
    for kind in KINDS:
        for rows in (80, 5000):
            print(table(kind, rows, (2, 3)), flush=True)


def large():
    """Twenty coefficients."""
    for kind in KINDS:
        for rows in (200, 5000):
            print(table(kind, rows, (20,)), flush=True)


if __name__ == "__main__":
    table("linear", 30, (2,))  # Loads the modules.
    run_parts(small, large)

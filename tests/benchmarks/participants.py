"""Many participants whose models a function builds."""

import time

import numpy as np
import pandas as pd
import pymc as pm

import pymc_mdl as mdl
from tests.benchmarks.fresh import in_new_process, run_parts


def observer(rows, biased=False):
    with pm.Model() as model:
        bias = pm.Uniform("bias", -2, 2) if biased else 0
        logit = bias + pm.Uniform("slope", 0, 4) * rows["x"].to_numpy()
        pm.Bernoulli("right", logit_p=logit, observed=rows["right"])
    return model


def cpu_seconds(count, is_shuffled):
    rng = np.random.default_rng(0)
    x = np.tile([-2.0, -1, 1, 2], (count, 25))
    x = (rng.permuted(x, axis=1) if is_shuffled else x).ravel()
    right = x + rng.logistic(size=x.size) > 0
    trials = pd.DataFrame({"subject": np.arange(count).repeat(100), "x": x, "right": right})
    models = {"fair": observer, "biased": lambda rows: observer(rows, biased=True)}
    start = time.process_time()
    table = mdl.compare_each(models, trials, "subject", criteria="fia", random_seed=0)
    assert table["fia"].notna().all() and "population" in str(table)
    return time.process_time() - start


def one_design():
    """FIA of two models for 1,000 participants with the same 100 trials, and their population."""
    print("{:.1f} CPU s, peak {:.0f} MB".format(*in_new_process(cpu_seconds, 1000, False)))


def own_designs():
    """The same for 100 participants, each with an order of their own."""
    print("{:.1f} CPU s, peak {:.0f} MB".format(*in_new_process(cpu_seconds, 100, True)))


if __name__ == "__main__":
    run_parts(one_design, own_designs)

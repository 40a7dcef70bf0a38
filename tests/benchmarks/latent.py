"""Hierarchical models, with their effects integrated out."""

import time

import numpy as np
from scipy.special import ndtr

import pymc_mdl as mdl
from tests.benchmarks.fresh import in_new_process, run_parts
from tests.latent import cases
from tests.latent.test_fit import published


def cpu_seconds(model):
    start = time.process_time()
    mdl.mle(model, random_seed=0)
    return time.process_time() - start


def detection_seconds(people):
    rng = np.random.default_rng(0)
    d, c = rng.normal(1.5, 0.5, people), rng.normal(0, 0.3, people)
    return cpu_seconds(cases.detection(*rng.binomial(30, ndtr([d / 2 - c, -d / 2 - c])), False))


def fits():
    """Maximum marginal likelihood on published data."""
    for name in ("sleepstudy correlated", "cbpp", "penicillin", "verbagg"):
        print(f"{name}: {cpu_seconds(published(name)):.1f} CPU s", flush=True)


def people():
    """The fit of signal detection with two effects, for 40 and 400 people."""
    for count in (40, 400):
        print("{:.1f} CPU s, peak {:.0f} MB".format(*in_new_process(detection_seconds, count)))


if __name__ == "__main__":
    run_parts(fits, people)

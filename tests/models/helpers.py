"""Evaluates models at named points, without compiling to machine code."""

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile.mode import Mode

QUICK = Mode("py", "fast_compile")

EQN = """\
old hit Do
old hit (1-Do)*g
old miss (1-Do)*(1-g)
new fa (1-Dn)*g
new cr (1-Dn)*(1-g)
new cr Dn
"""
MPTINR = "Do + (1-Do)*g\n(1-Do)*(1-g)\n\n(1-Dn)*g\nDn + (1-Dn)*(1-g)\n"
COUNTS = {"hit": 75, "miss": 25, "fa": 30, "cr": 90}


def evaluate(model, outputs, point):
    function = pytensor.function(model.free_RVs, outputs, mode=QUICK, on_unused_input="ignore")
    return function(*(np.asarray(point[rv.name], dtype=float) for rv in model.free_RVs))


def log_likelihood(model, point):
    terms = [pm.logp(rv, model.rvs_to_values[rv]).sum() for rv in model.observed_RVs]
    return float(sum(evaluate(model, terms, point)))


def observations(model):
    return {rv.name: model.rvs_to_values[rv].data.tolist() for rv in model.observed_RVs}


def free_names(model):
    return {rv.name for rv in model.free_RVs}


def sample(model, draws=1000):
    return pm.sample(
        draws,
        chains=2,
        cores=1,
        model=model,
        random_seed=0,
        progressbar=False,
        compute_convergence_checks=False,
    )

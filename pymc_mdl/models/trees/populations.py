"""The populations from which a hierarchical tree draws each participant's parameters."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_mdl.models.trees.priors import Variables

POPULATIONS = ("latent trait", "beta")
NAMES = ("participant", "parameter", "mu", "chol", "chol_corr", "chol_stds", "z", "alpha", "beta")
"""Of what is added to the model, beside the tree's own."""


def add_population(population: str, names: list[str]) -> Variables:
    """Add it to the model in context, which has the dims "participant" and "parameter"."""
    if population == "beta":
        alpha, beta = (pm.Gamma(name, 1, 0.1, dims="parameter") for name in ("alpha", "beta"))
        return {x: pm.Beta(x, alpha[i], beta[i], dims="participant") for i, x in enumerate(names)}
    if len(names) > 1:
        sd = pm.HalfNormal.dist(np.ones(len(names)))
        root, _, _ = pm.LKJCholeskyCov("chol", n=len(names), eta=1, sd_dist=sd)
    else:
        root = pt.atleast_2d(pm.HalfNormal("chol"))
    variates = pm.Normal("z", dims=("participant", "parameter"))
    rates = pm.math.invprobit(pm.Normal("mu", dims="parameter") + variates @ root.T)
    return {x: pm.Deterministic(x, rates[:, i], dims="participant") for i, x in enumerate(names)}

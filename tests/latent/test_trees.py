"""Hierarchical processing trees."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_mdl as mdl
from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.models.errors import RestrictionError
from tests.models.helpers import EQN

RNG = np.random.default_rng(0)
HITS, ALARMS = RNG.binomial(30, RNG.beta(9, 3, 14)), RNG.binomial(20, RNG.beta(2, 7, 14))
FRAME = pd.DataFrame({"cr": 20 - ALARMS, "fa": ALARMS, "hit": HITS, "miss": 30 - HITS})


@pytest.mark.slow
def test_the_latent_trait_tree_is_the_model_written_out():
    with pm.Model() as model:
        root, _, _ = pm.LKJCholeskyCov("L", n=2, eta=1, sd_dist=pm.HalfNormal.dist(1))
        probits = pm.MvNormal("u", pm.Normal("mu", shape=2), chol=root, shape=(14, 2))
        detects, guesses = (pm.math.invprobit(probits[:, i]) for i in range(2))
        pm.Binomial("hit", 30, detects + (1 - detects) * guesses, observed=HITS)
        pm.Binomial("fa", 20, (1 - detects) * guesses, observed=ALARMS)
    tree = mdl.models.mpt(EQN, FRAME, ["Dn = Do"], population="latent trait")
    found, expected = (mdl.mle(each, random_seed=0) for each in (tree, model))
    assert found.k == 5 and found.bic == pytest.approx(expected.bic, abs=0.01)


def test_the_beta_tree_of_one_rate_is_a_beta_binomial():
    with pm.Model() as model:
        pm.BetaBinomial("y", n=30, alpha=pm.HalfFlat("a"), beta=pm.HalfFlat("b"), observed=HITS)
    tree = mdl.models.mpt("old hit r\nold miss 1-r", FRAME, population="beta")
    found, expected = (mdl.mle(each, random_seed=0) for each in (tree, model))
    assert found.aic == pytest.approx(expected.aic, abs=0.002)


def test_what_a_population_cannot_have():
    with pytest.raises(RestrictionError, match="'g' has an order or a narrower range"):
        mdl.models.mpt(EQN, FRAME, ["g < 0.5"], population="beta")
    with pytest.raises(ArgumentError, match="one row a person"):
        mdl.models.mpt(EQN, n=10, population="beta")
    with pytest.raises(ArgumentError, match="latent trait"):
        mdl.models.mpt(EQN, FRAME, population="normal")

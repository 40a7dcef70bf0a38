"""The marginal model's complexity, against exact information on a grid."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mdl as mdl
from pymc_mdl.core import errors
from tests.latent import cases
from tests.shared_data import data_path

QUIET = {"progressbar": False}


def probit_rates(people=20, lowest=0.0):
    with pm.Model() as model:
        mean, sd = pm.Uniform("mean", -1, 2), pm.Uniform("sd", lowest, 1.5)
        rate = pm.math.invprobit(mean + sd * pm.Normal("z", shape=people))
        pm.Binomial("y", 20, rate, observed=np.resize([8, 12, 17, 14], people))
    return model


@cache
def probit_complexity(people=20):
    nodes, weights = special.roots_legendre(24)
    z, counts = np.linspace(-8, 8, 401), np.arange(21)[:, None]

    def logs(mean, sd):
        rate = special.ndtr(mean + sd * z)
        return np.log(stats.binom.pmf(counts, 20, rate) @ stats.norm.pdf(z) * 0.04)

    def element(mean, sd, h=1e-5):
        here = logs(mean, sd)
        scores = np.array([logs(mean + h, sd) - here, logs(mean, sd + h) - here]) / h
        return np.linalg.det(scores * np.exp(here) @ scores.T) ** 0.5

    grid = [[element(0.5 + 1.5 * a, 0.75 + 0.75 * b) for b in nodes] for a in nodes]
    return np.log(people / (2 * np.pi) * 1.5 * 0.75 * weights @ grid @ weights)


def test_complexity_of_one_rate_a_person():
    found = mdl.fia(probit_rates(), tol=0.02, random_seed=0, **QUIET)
    assert found.sound and found.k == 2
    assert abs(found.complexity - probit_complexity()) < 3 * found.se < 0.12


@pytest.mark.slow
def test_errors_of_the_complexity_cover():
    found = [mdl.fia(probit_rates(), tol=0.02, random_seed=seed, **QUIET) for seed in range(1, 9)]
    scores = [(each.complexity - probit_complexity()) / each.se for each in found]
    assert np.sqrt(np.mean(np.square(scores))) < 1.5


def test_few_groups_and_open_ranges_get_no_sound_fia():
    with pm.Model() as unbounded:
        rates = pm.Beta("p", pm.HalfNormal("a"), 2, shape=8)
        pm.Binomial("y", 20, rates, observed=np.resize([8, 12, 17, 14], 8))
    with pytest.raises(errors.NotRegularError, match=r'"a": .low, high'):
        mdl.fia(unbounded, **QUIET)
    with pytest.warns(errors.UnsoundEstimateWarning, match="there are 8 for 2"):
        mdl.jeffreys_volume(probit_rates(8), tol=0.1, random_seed=0, **QUIET)


def test_a_scale_of_either_sign_is_not_counted_twice():
    with pytest.raises(errors.NotRegularError, match="same distribution"):
        mdl.jeffreys_volume(probit_rates(lowest=-1.5), tol=0.1, random_seed=0, **QUIET)


@pytest.mark.slow
def test_published_signal_detection():
    frame = pd.read_csv(data_path("broeder_schuetz_2009.csv"))
    model = cases.detection(*frame[["hit_3", "false_alarm_3"]].to_numpy().T, False)
    found = mdl.fia(model, tol=0.02, random_seed=0, **QUIET)
    assert found.complexity == pytest.approx(7.980, abs=0.05)

"""The evidence over the population's parameters, and LOO by group, against sums on a grid."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mdl as mdl
from pymc_mdl.core import errors
from tests.criteria.evidence.traces import trace_of
from tests.latent import cases
from tests.shared_data import data_path

QUIET = {"random_seed": 0, "progressbar": False}
RNG = np.random.default_rng(5)
PERSON = RNG.permutation(np.repeat(np.arange(16), 2))
COUNTS = RNG.binomial(10, RNG.beta(4, 3, 16)[PERSON])
TOTALS = np.bincount(PERSON, COUNTS)
CONSTANTS = np.bincount(PERSON, np.log(special.comb(10, COUNTS)))


def on_grid(by_group):
    """The evidence, LOO and posterior weights, from (point, group) under a uniform prior."""
    whole = by_group.sum(1)
    total = special.logsumexp(whole)
    elpd = (total - special.logsumexp(whole[:, None] - by_group, axis=0)).sum()
    return total - np.log(len(whole)), elpd, np.exp(whole - total)


def beta_rates(person=PERSON):
    with pm.Model() as model:
        a, b = pm.Uniform("a", 0.5, 12.5), pm.Uniform("b", 0.5, 12.5)
        pm.Binomial("y", 10, pm.Beta("p", a, b, shape=16)[person], observed=COUNTS)
    return model


@cache
def beta_grid():
    a, b = 0.5 + (np.indices((400, 400)).reshape(2, -1, 1) + 0.5) * 0.03
    by_group = CONSTANTS + special.betaln(a + TOTALS, b + 20 - TOTALS) - special.betaln(a, b)
    return np.hstack([a, b]), *on_grid(by_group)


def beta_trace(seed=0, count=2000):
    (points, _, _, weights), rng = beta_grid(), np.random.default_rng(seed)
    a, b = (rng.choice(points, count, p=weights) + rng.uniform(-0.015, 0.015, (count, 2))).T
    p = rng.beta(a[:, None] + TOTALS, b[:, None] + 20 - TOTALS)
    return trace_of({"a": a, "b": b, "p": p})


def rates(shape):
    with pm.Model() as model:
        p = pm.Uniform("p", shape=shape)
        pm.Binomial("y", 10, p[PERSON] if shape else p, observed=COUNTS)
    totals = TOTALS if shape else TOTALS.sum()
    draws = RNG.beta(1 + totals, 1 + (20 if shape else 320) - totals, (4000, *shape))
    return model, trace_of({"p": draws})


def test_a_table_by_group():
    (one, one_trace), (own, own_trace) = rates(()), rates((16,))
    table = mdl.compare(
        {"beta": beta_rates(), "one": one, "own": own},
        {"beta": beta_trace(), "one": one_trace, "own": own_trace},
        criteria=["evidence", "loo"],
        loo_unit="group",
        **QUIET,
    )
    row, (_, evidence, elpd, _) = table.loc["beta"], beta_grid()
    assert abs(row.log_evidence - evidence) < 3 * row.evidence_se < 0.04
    assert abs(row.elpd_loo - elpd) < 3 * row.elpd_mcse < 0.2
    assert row.k == 2 and "Integrated out: 'p', over 16 groups." in row.notes
    p = (np.arange(2000)[:, None] + 0.5) / 2000
    elpd = on_grid(CONSTANTS + TOTALS * np.log(p) + (20 - TOTALS) * np.log1p(-p))[1]
    assert abs(table.at["one", "elpd_loo"] - elpd) < 3 * table.at["one", "elpd_mcse"] < 0.4
    assert np.isnan(table.at["own", "elpd_loo"]) and "one group alone" in table.at["own", "notes"]
    assert table.attrs["loo_unit"] == "group"


def test_groups_come_from_latent_variables():
    result = mdl.loo(beta_rates(), beta_trace(count=400), loo_unit="group", **QUIET)
    assert result.n_data_points == 16 and result.elpd_i.dims == ("group",)
    with pytest.raises(errors.UnsupportedModelError, match="Name them in latent="):
        mdl.loo(*rates(()), loo_unit="group", **QUIET)


def test_slow_chains_of_a_large_model_are_marked():
    model, trace, _ = many_effects(0)
    with pytest.warns(errors.UnsoundEstimateWarning, match="neck of a funnel"):
        mdl.evidence(model, trace.isel(draw=slice(75)), **QUIET)


def many_effects(seed):
    """Five effects a person, so that the nodes are random."""
    rng, (people, size) = np.random.default_rng(seed), (12, 6)
    events = np.random.default_rng(0).poisson(np.random.default_rng(1).gamma(3, 1, (people, size)))
    with pm.Model() as model:
        shares = pm.Dirichlet("p", pm.Uniform("a", 1, 9) * np.ones(size), shape=(people, size))
        pm.Multinomial("y", events.sum(1), shares, observed=events)
    grid = 1 + (np.arange(4000) + 0.5) / 500
    alphas = grid[:, None, None] * np.ones(size)
    evidence, _, weights = on_grid(
        stats.dirichlet_multinomial.logpmf(events, alphas, events.sum(1))
    )
    a = rng.choice(grid, 800, p=weights) + rng.uniform(-1e-3, 1e-3, 800)
    p = rng.gamma(a[:, None, None] + events)
    return model, trace_of({"a": a, "p": p / p.sum(-1, keepdims=True)}), evidence


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [many_effects, lambda seed: (beta_rates(), beta_trace(seed, 1200), beta_grid()[1])]
)
def test_errors_of_the_evidence_cover(case):
    scores = []
    for seed in range(6):
        model, trace, truth = case(seed)
        found = mdl.evidence(model, trace, random_seed=seed, progressbar=False)
        assert found.sound and found.se < 0.1
        scores.append((found.value - truth) / found.se)
    assert np.sqrt(np.mean(np.square(scores))) < 1.6


@pytest.mark.slow
def test_published_signal_detection():
    frame = pd.read_csv(data_path("broeder_schuetz_2009.csv"))
    counts = frame[["hit_3", "false_alarm_3"]].to_numpy().T
    models = {name: cases.detection(*counts, name == "free") for name in ("zero", "free")}
    table = mdl.compare(models, criteria=["evidence", "loo"], loo_unit="group", cores=1, **QUIET)
    for name, evidence, elpd in [("zero", -231.785, -227.67), ("free", -230.966, -226.24)]:
        row = table.loc[name]
        assert row.log_evidence == pytest.approx(evidence, abs=0.05)
        assert row.elpd_loo == pytest.approx(elpd, abs=max(0.05, 3 * row.elpd_mcse))

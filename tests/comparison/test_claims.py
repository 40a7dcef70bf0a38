"""What a table may claim: ranks, wins, weights and clean numbers."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import xlogy

import pymc_mdl as mdl
from pymc_mdl.comparison.ties import ranks
from pymc_mdl.criteria import fia
from tests import reference_models as ref
from tests.comparison.test_table import rate_model, trace_of
from tests.reference_models import model_of

Y = np.random.default_rng(0).normal(size=60)


def detection(rates):
    def body():
        d, g = rates()
        pm.Binomial("y", 400, pt.stack([d + (1 - d) * g, (1 - d) * g, g]), observed=[310, 90, 190])

    return model_of(body)


TWICE = {
    "rates": detection(lambda: pm.Uniform("p", shape=2)),
    "logits": detection(lambda: pm.math.sigmoid(pm.Normal("x", shape=2))),
}


def test_a_rank_counts_the_models_that_are_clearly_better():
    loss, error = np.array([0, 0.3, 0.6, 0.6002]), np.array([0.1, 0.1, 0, 0])
    assert ranks(loss, error).tolist() == [0, 0, 1, 3]


@pytest.mark.parametrize("seed", range(3))
def test_one_model_written_two_ways_shares_every_win(seed):
    data = {i: {"y": [300 + i, 90, 190]} for i in range(6)}
    table = mdl.compare_each(TWICE, data, criteria=["fia"], random_seed=seed)
    assert table["fia"].nunique() == 12 and (table["rank"] == 0).all()
    assert table.wins["fia"].tolist() == [3, 3]


def test_scan_gives_a_tie_to_the_smaller_size():
    for order in (list(TWICE), list(TWICE)[::-1]):
        build = dict(enumerate(TWICE[name] for name in order)).__getitem__
        curves = [mdl.curves.scan(build, [0, 1], criterion="fia", random_seed=s) for s in range(3)]
        assert [curve.best for curve in curves] == [0, 0, 0]


@pytest.mark.slow
def test_loo_from_other_draws_ties_and_its_error_covers():
    y = np.array([3, 7, 6, 5, 4, 6])
    model, rng = rate_model(1, 1, y)[0], np.random.default_rng(0)
    a, b = 1 + y.sum(), 61 - y.sum()
    truth = stats.betabinom.logpmf(y, 10, a - y, b - 10 + y).sum()
    traces = {i: trace_of(p=rng.beta(a, b, 2000)) for i in range(100)}
    tables = [
        mdl.compare(dict.fromkeys(pair, model), {i: traces[i] for i in pair}, criteria=["loo"])
        for pair in np.arange(100).reshape(-1, 2).tolist()
    ]
    rows = pd.concat(tables)
    assert (abs(rows["elpd_loo"] - truth) <= 2 * rows["elpd_mcse"]).sum() >= 90
    assert rows["elpd_mcse"].mean() < 1.5 * rows["elpd_loo"].std()
    assert (rows["rank"] > 0).sum() <= 1


def test_a_lone_value_is_neither_ranked_nor_weighted():
    pooled = model_of(
        lambda: pm.Binomial("y", 10, pm.Beta("p", pm.HalfNormal("a"), 1, shape=2), observed=[2, 7])
    )
    table = mdl.compare({"pooled": pooled, "free": ref.binomial(10, [2, 7])}, criteria=["fia"])
    assert table[["rank", "fia_weight", "fia_diff"]].isna().all(axis=None)
    assert table.at["free", "fia"] > 0 and "only one value is sound" in str(table)
    alone = mdl.compare({"free": ref.binomial(10, [2, 7])}, criteria=["fia"])
    assert alone[["rank", "fia_weight"]].values.tolist() == [[0, 1]]


def test_a_failed_estimate_is_in_no_export():
    pairs = {"a": rate_model(1, 1), "b": rate_model(2, 2), "stuck": rate_model(20, 20)}
    models, traces = ({name: pair[i] for name, pair in pairs.items()} for i in (0, 1))
    draws = traces["stuck"]["posterior"]["p"].values
    traces["stuck"] = trace_of(p=np.sort(draws, None))
    table = mdl.compare(models, traces, criteria=["evidence", "loo"], random_seed=0)
    saved = pd.read_csv(io.StringIO(table.to_csv()), index_col=0)
    assert saved.loc["stuck"].filter(regex="evidence|loo|elpd|dse|rank").isna().all()
    assert saved.loc[["a", "b"], ["log_evidence", "elpd_loo"]].notna().all(axis=None)
    assert saved["elpd_diff"].max() == 0 and "stuck" not in table.loo_comparison.index
    assert "failed a check" in table.at["stuck", "notes"]


def test_a_failed_volume_is_withdrawn_with_its_complexity(monkeypatch):
    estimate = fia.estimate_volume
    monkeypatch.setattr(fia, "estimate_volume", lambda *a: replace(estimate(*a), sound=False))
    table = mdl.compare({"m": ref.binomial()}, criteria=["fia", "nml"], rank_by="fia")
    assert table.filter(regex="^fia|^complexity|rank").isna().all(axis=None)
    assert "2.57" in table.at["m", "notes"] and table.at["m", "nml"] > 0


def normal(mean):
    return model_of(lambda: pm.Normal("y", mean(), observed=Y))


def test_other_unsound_values_are_listed():
    models = {"free": normal(lambda: pm.Uniform("m", -3, 3)), "zero": normal(lambda: 0)}
    table = mdl.compare(models, criteria=["fia"])
    assert table["unsound"].to_dict() == {"free": "fia", "zero": ""} and table["fia"].notna().all()


def test_the_lower_bound_of_one_pair_leaves_the_others():
    models = {
        "narrow": ref.binomial(20, 11, 0.5, 0.6),
        "fixed": ref.binomial_with(lambda: 0.5, 20, 11),
        "wide": ref.binomial(20, 11),
        "half": ref.binomial(20, 11, 0.3, 0.9),
    }
    table = mdl.compare(models, criteria=["fia"])
    assert table["rank"].dropna().to_dict() == {"half": 0, "wide": 1}


@pytest.mark.parametrize("criteria", [["fia"], ["fia", "nml"]])
def test_no_note_advises_what_another_refuses(criteria):
    models = {"narrow": normal(lambda: pm.Normal("m")), "zero": normal(lambda: 0)}
    notes = mdl.compare(models, criteria=criteria, bounds={"m": (0, 0.01)}).at["narrow", "notes"]
    assert "lower-bound N" in notes and "by fractional or evidence" in notes
    assert "by NML" not in notes and "by FIA" not in notes


def test_data_in_a_potential_are_said_to_be_unchecked():
    potential = model_of(lambda: pm.Potential("fit", -((pm.Normal("m") - Y) ** 2) / 2))
    observed = normal(lambda: pm.Normal("m"))
    assert "could not be checked" in " ".join(
        mdl.compare({"p": potential, "o": observed}, criteria=["aic"]).attrs["notes"]
    )
    assert "checked" not in str(mdl.compare({"a": observed, "b": observed}, criteria=["aic"]))


def gaussian_process():
    process = pm.gp.Marginal(cov_func=pm.gp.cov.Matern32(1, 2.0))
    process.marginal_likelihood("y", np.arange(60.0)[:, None], Y, pm.HalfNormal("sd"))


@pytest.mark.parametrize(
    "body",
    [
        lambda: pm.AR("y", pm.Normal("rho", shape=1), init_dist=pm.Normal.dist(), observed=Y),
        lambda: pm.GaussianRandomWalk("y", pm.Normal("m"), init_dist=pm.Normal.dist(), observed=Y),
        lambda: pm.MvNormal("y", pm.Normal("m"), np.eye(3), observed=Y.reshape(20, 3)),
        gaussian_process,
    ],
)
def test_bic_counts_scalar_values(body):
    fit = mdl.mle(model_of(body))
    assert fit.bic + 2 * fit.log_likelihood == pytest.approx(np.log(60))


def order(sign):
    def body():
        p = pm.Uniform("p", shape=2)
        pm.Potential("order", pt.switch(sign * (p[1] - p[0]) > 0, 0, -np.inf))
        pm.Binomial("y", 10, p, observed=[5, 5])

    return model_of(body)


def test_mirror_images_share_the_data_sets_that_they_fit_alike():
    point = {"p": [0.45, 0.55]}
    result = mdl.recovery(
        {"up": order(1), "down": order(-1)}, 2000, parameters={"up": point}, random_seed=0
    )
    chance = np.outer(*stats.binom.pmf(np.arange(11), 10, [[0.45], [0.55]]))
    truth = np.triu(chance, 1).sum() + np.trace(chance) / 2
    found = result.rates.sel(generator="up", selected="up")
    np.testing.assert_allclose(found, truth, atol=0.03)
    assert len(np.unique(found)) == 1


@pytest.mark.slow
def test_recovery_errors_count_the_error_of_the_complexities(monkeypatch):
    """A complexity with a known error, which no number of data sets can average away."""
    heads, integrate = np.arange(401), fia.estimate_volume
    gain = xlogy(heads, heads / 200) + xlogy(400 - heads, 2 - heads / 200)
    truth = stats.binom.pmf(heads, 400, 0.56) @ (gain > ref.binomial_complexity(400))
    noise = np.random.default_rng(0)

    def noisy(*arguments):
        exact = integrate(*arguments)
        return replace(exact, value=exact.value + noise.normal(0, 0.3), se=0.3 * bool(exact.k))

    monkeypatch.setattr(fia, "estimate_volume", noisy)
    models = {"free": ref.binomial(400, 1), "fair": ref.binomial_with(lambda: 0.5, 400, 1)}
    point = {"free": {"p": 0.56}}
    runs = [
        mdl.recovery(models, 3000, criteria=["fia"], parameters=point, random_seed=seed)
        for seed in range(100)
    ]
    rates, se = np.array([(r.rates[0, 0, 0], r.se[0, 0, 0]) for r in runs]).T
    assert (abs(rates - truth) <= 2 * se).sum() >= 90 and se.mean() < 1.5 * rates.std()
    assert rates.std() > 3 * np.sqrt(0.25 / 3000)

"""Designs that follow from the responses, against enumeration and plain loops."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats
from scipy.special import expit

import pymc_mdl as mdl
from pymc_mdl import errors
from pymc_mdl.comparison import each
from pymc_mdl.geometry.analysis import Analysis
from tests.learners import PAYS, bandit, log_likelihood, played, q_learner, reversal, win_stay
from tests.races import observe, walds
from tests.reference_models import model_of

QUIET = {"progressbar": False, "cores": 1}
ZEROS = np.zeros(12, int)
BY_CHANCE = np.tile([0.3, 0.8], (8, 1))


def nothing(responses, rng):
    return {}


def on_a_schedule():
    """No scan, and no input but the observed pm.Data."""
    chosen, rate = pm.Data("chosen", ZEROS), pm.Uniform("rate")
    values = []
    for arm in (0, 1):
        taken = pt.eq(chosen, arm).astype("int64")
        uses = pt.cumsum(taken)
        before = uses - taken
        weights = rate * (1 - rate) ** pt.maximum(before[:, None] - uses, 0) * np.tri(12, k=-1)
        values.append(0.5 * (1 - rate) ** before + weights @ (taken * PAYS[:, arm]))
    pm.Bernoulli(
        "choice", logit_p=pm.Uniform("gain", 0, 10) * (values[1] - values[0]), observed=chosen
    )


@pytest.mark.parametrize(
    ("criterion", "model", "task", "truth"),
    [
        (mdl.nml, lambda: q_learner(ZEROS, ZEROS), bandit(PAYS), 1.207),
        (mdl.fia, lambda: q_learner(ZEROS, ZEROS), bandit(PAYS), -0.3185),
        (mdl.fia, lambda: model_of(on_a_schedule), nothing, -0.3185),
        (mdl.nml, lambda: q_learner(ZEROS[:8], ZEROS[:8]), bandit(BY_CHANCE), 1.067),
    ],
)
def test_q_learning_over_all_histories(criterion, model, task, truth):
    result = criterion(model(), task=task, tol=0.01, random_seed=0, **QUIET)
    assert result.complexity == pytest.approx(truth, abs=0.03)
    assert result.sound


@pytest.mark.slow
@pytest.mark.parametrize(("criterion", "truth"), [(mdl.nml, 1.207), (mdl.fia, -0.3185)])
def test_coverage(criterion, truth):
    model = q_learner(ZEROS, ZEROS)
    found = [
        criterion(model, task=bandit(PAYS), tol=0.03, random_seed=s, **QUIET) for s in range(30)
    ]
    z = np.array([(each.complexity - truth) / each.se for each in found])
    assert (abs(z) < 2).sum() >= 25
    assert abs(z.mean()) < 3 / 30**0.5


def levels(correct):
    return 1 + np.cumsum(1 - 2.0 * correct, -1) / 2 - (1 - 2.0 * correct) / 2


def staircase(correct):
    with pm.Model() as model:
        level = pm.Data("level", levels(correct))
        pm.Bernoulli("y", logit_p=2 * (level - pm.Uniform("threshold", -1, 2)), observed=correct)
    return model


def test_a_staircase_precomputed_into_data():
    histories, thresholds = np.array([*product((0, 1), repeat=9)]), np.linspace(-1, 2, 601)
    p = expit(2 * (levels(histories) - thresholds[:, None, None]))
    chance = np.where(histories, p, 1 - p).prod(-1)
    information = (chance * (4 * p * (1 - p)).sum(-1)).sum(-1)
    volume = np.log(integrate.simpson(information**0.5, x=thresholds) / (2 * np.pi) ** 0.5)

    model = staircase(histories[300])
    task = lambda responses, rng: {"level": levels(responses["y"])}  # noqa: E731
    table = mdl.compare(
        {"m": model}, criteria=["fia", "nml", "fractional"], task=task, random_seed=0, **QUIET
    )

    row = table.loc["m"]
    assert row.log_lik == pytest.approx(np.log(chance[:, 300].max()), abs=1e-3)
    assert row.complexity == pytest.approx(volume, abs=3 * row.fia_se)
    assert row.nml_complexity == pytest.approx(np.log(chance.max(0).sum()), abs=3 * row.nml_se)
    assert row.fractional == pytest.approx(mdl.fractional(model, random_seed=0).value, abs=0.03)


def test_blocks_of_trials_in_three_categories():
    def previous(counts):
        return np.concatenate([counts[..., :1, 0] * 0, counts[..., :-1, 0]], -1)

    def chances(b, before):
        first = b * (1 + before) / 3
        return [first, (1 - first) / 4, (1 - first) * 3 / 4]

    def body():
        p = chances(pm.Uniform("b"), pm.Data("before", np.zeros(3)))
        pm.Multinomial("y", 2, pt.stack(p, -1), observed=[[0, 1, 1]] * 3)

    tables = np.array([*product([c for c in product(range(3), repeat=3) if sum(c) == 2], repeat=3)])
    p = np.stack(chances(np.linspace(1e-9, 1 - 1e-9, 301)[:, None, None], previous(tables)), -1)
    truth = np.log(stats.multinomial.pmf(tables, 2, p).prod(-1).max(0).sum())
    task = lambda responses, rng: {"before": previous(responses["y"])}  # noqa: E731
    result = mdl.nml(model_of(body), task=task, random_seed=0, **QUIET)
    assert result.complexity == pytest.approx(truth, abs=3 * result.se)


def autoregression(series):
    start = pm.Normal.dist(0, 1)
    return model_of(
        lambda: pm.AR("y", [pm.Uniform("rho", -1, 1)], 1, init_dist=start, observed=series)
    )


def test_an_autoregression_has_one_complexity_only_with_a_task():
    def root(rho):
        return sum(rho ** (2 * np.arange(t + 1)) @ np.ones(t + 1) for t in range(11)) ** 0.5

    truth = np.log(integrate.quad(root, -1, 1)[0] / (2 * np.pi) ** 0.5)
    options = {"criteria": ["fia", "aic"], "random_seed": 0, **QUIET}
    models = {"m": autoregression(np.zeros(12))}
    without = mdl.recovery(models, 5, **options)
    assert without.rates.sel(criterion="fia").isnull().all()
    assert "task=" in without.diagnostics["notes"]["m"][0]
    assert without.diagnostics["k"] == {"m": 1}
    found = mdl.recovery(models, 5, task=nothing, **options).diagnostics
    assert found["complexity"]["m"]["fia"] == pytest.approx(truth, abs=3 * found["se"]["m"]["fia"])


def test_recovery_agrees_with_a_plain_loop():
    chance, rng, count = reversal(30), np.random.default_rng(0), 400
    grids = {
        "Q": np.reshape(np.meshgrid(np.linspace(0, 1, 30) ** 2, np.linspace(0, 10, 30)), (2, -1)),
        "WSLS": np.linspace(0.5, 1, 200)[None],
    }
    points = {"Q": {"rate": 0.4, "gain": 2.5}, "WSLS": {"follows": 0.7}}
    blank = np.zeros(30, int)
    models = {"Q": q_learner(blank, blank), "WSLS": win_stay(blank, blank)}

    result = mdl.recovery(
        models,
        count,
        criteria=["aic"],
        parameters=points,
        task=bandit(chance),
        random_seed=0,
        **QUIET,
    )

    for name, point in points.items():
        data = played(np.tile([*point.values()], (count, 1)).T, chance, rng)
        q, wsls = (len(g) - log_likelihood(g[..., None], *data).max(0) for g in grids.values())
        own = result.differences.sel(criterion="aic", generator=name)
        lead = (own.sel(model="Q") - own.sel(model="WSLS")) / 2
        assert stats.ks_2samp(lead, q - wsls).pvalue > 0.002
        rate = result.rates.sel(criterion="aic", generator=name, selected="Q")
        assert rate == pytest.approx((q < wsls).mean(), abs=3 * (2 * 0.25 / count) ** 0.5)


@pytest.mark.parametrize("as_function", [False, True])
def test_participants_share_one_complexity(as_function, monkeypatch):
    chance = reversal(20)
    choice, reward = played(np.full((1, 3), 0.8), chance, np.random.default_rng(0))
    people = {i: {"choice": choice[i], "reward": reward[i]} for i in range(3)}
    model = (lambda data: win_stay(**data)) if as_function else win_stay(**people[0])
    built, original = [], each.structure_of
    monkeypatch.setattr(each, "structure_of", lambda *a: built.append(a) or original(*a))

    table = mdl.compare_each({"m": model}, people, criteria=["fia"], task=bandit(chance), **QUIET)

    best = log_likelihood(np.linspace(0.5, 1, 2001)[None, :, None], choice, reward).max(0)
    np.testing.assert_allclose(table["log_lik"], best, atol=1e-4)
    # Half the range of a Binomial's, whatever the history.
    np.testing.assert_allclose(table["complexity"], np.log(19 * np.pi / 8) / 2, atol=0.01)
    assert len(built) == 1
    if not as_function:
        with pytest.raises(errors.ArgumentError, match="'reward' follows"):
            mdl.compare_each({"m": model}, {0: {"choice": choice[0]}}, task=bandit(chance))


def test_recorded_inputs_that_the_task_cannot_give_get_a_note():
    choice, reward = played(np.full((1, 1), 0.8), reversal(12), np.random.default_rng(0))

    def notes(reward, chance):
        models = {"m": win_stay(choice[0], reward)}
        return mdl.compare(models, criteria=["aic"], task=bandit(chance), **QUIET).loc["m"].notes

    assert not notes(reward[0], reversal(12))
    assert "recorded 'reward'" in notes(2 * reward[0] - 1, reversal(12))
    assert not notes(PAYS[range(12), choice[0]], PAYS)
    assert "recorded 'reward'" in notes(np.roll(PAYS[range(12), choice[0]], 1), PAYS)


def test_a_race_whose_drift_follows_the_last_choice():
    def body():
        last, pull = pm.Data("last", np.zeros(6)), pm.Uniform("pull", 0, 3)
        observe(
            walds,
            [1 + pull * (1 - last), 1 + pull * last, 1.0, 0.2],
            np.arange(6) % 2,
            np.ones(6) / 2,
        )

    def task(responses, rng):
        return {"last": np.pad(responses["y"][:, :-1, 1], [(0, 0), (1, 0)])}

    likelihood = Analysis.of(model_of(body), None, None, 0, task).structure.likelihood
    drawn = likelihood.histories.simulate(np.full((1, 1000), 1.5), np.random.default_rng(0), 0)
    finishes = np.random.default_rng(0).wald([1 / 2.5, 1], 1, (100_000, 2))
    stays = (np.diff(drawn["y"][:, 1], axis=0) == 0).mean()
    assert stays == pytest.approx((finishes.argmin(1) == 0).mean(), abs=3 * (0.2 / 5000) ** 0.5)


@pytest.mark.slow
def test_workers_give_the_same_recovery():
    models = {"Q": q_learner(ZEROS, ZEROS), "WSLS": win_stay(ZEROS, ZEROS)}
    options = {"criteria": ["aic"], "task": bandit(reversal(12)), "random_seed": 0}
    one, two = (mdl.recovery(models, 20, cores=n, progressbar=False, **options) for n in (1, 2))
    np.testing.assert_allclose(one.differences, two.differences)


def rewards(function):
    return lambda responses, rng: {"reward": function(responses["choice"], rng)}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (lambda responses, rng: {"rewards": responses["choice"]}, r"no pm.Data.*\['reward'\]"),
        (lambda responses, rng: {"chosen": responses["choice"]}, "is observed"),
        (lambda responses, rng: {"reward": responses["chosen"]}, r"KeyError.*'choice': \(3, 12\)"),
        (rewards(lambda c, rng: c[0]), r"shape \(12,\).*\(3, 12\)"),
        (rewards(lambda c, rng: c * np.nan), "NaN"),
        (rewards(lambda c, rng: rng.poisson(1 + c)), "rng.random"),
        (rewards(lambda c, rng: np.roll(c, -1, 1)), "looks ahead"),
        (rewards(lambda c, rng: np.roll(c, -2, 1)), "looks ahead"),
        (rewards(lambda c, rng: np.roll(c, 1)), "looks ahead"),
        (rewards(lambda c, rng: c - c.mean(1, keepdims=True)), "looks ahead"),
    ],
)
def test_a_wrong_task_is_named(task, message):
    with pytest.raises(errors.ArgumentError, match=message):
        mdl.nml(q_learner(ZEROS, ZEROS), task=task, **QUIET)


def test_a_model_that_looks_ahead_stops_a_table():
    with pytest.raises(errors.ArgumentError, match="looks ahead"):
        mdl.compare({"m": q_learner(ZEROS, ZEROS, late=True)}, criteria=["aic"], task=bandit(PAYS))


def test_two_variables_may_not_depend_on_each_other():
    def body(circle):
        first, second = pm.Data("a", ZEROS), pm.Data("b", ZEROS)
        feed = second if circle else pt.concatenate([[0], second[:-1]])
        pm.Bernoulli("x", pm.Uniform("p", shape=2)[feed], observed=first)
        pm.Bernoulli("y", pm.Uniform("q", shape=2)[first], observed=second)

    options = {"criteria": ["aic"], "parameters": "prior", "task": nothing, **QUIET}
    assert (
        mdl.recovery({"m": model_of(lambda: body(False))}, 3, **options).diagnostics["k"]["m"] == 4
    )
    with pytest.raises(errors.ArgumentError, match="earlier responses only"):
        mdl.recovery({"m": model_of(lambda: body(True))}, 3, **options)


@pytest.mark.parametrize("criterion", [mdl.nml, mdl.fia])
def test_an_input_that_the_task_leaves_out_is_refused(criterion):
    y = np.random.default_rng(0).integers(2, size=60)

    def body():
        logit = pm.Uniform("b") * pm.Data("reward", y * 1.0)[::-1] + np.r_[0, y[:-1]]
        pm.Bernoulli("choice", logit_p=logit, observed=y)

    with pytest.raises(errors.HiddenDataError, match="return it from task="):
        criterion(model_of(body), task=rewards(lambda c, rng: rng.random(c.shape)), **QUIET)


def test_a_region_that_moves_with_the_history_is_refused():
    def body():
        wins = pt.concatenate([[0.0], pt.cumsum(pm.Data("reward", np.zeros(12)))[:-1]])
        pm.Bernoulli("choice", 0.3 + pm.Uniform("b", 0, 0.3) * wins, observed=ZEROS)

    with pytest.raises(errors.UnsupportedModelError, match="after one history"):
        mdl.nml(model_of(body), task=bandit(PAYS), **QUIET)


def test_a_hierarchical_learner_is_refused():
    def body():
        reward = pm.Data("reward", np.ones((12, 12)))
        pull = pm.Normal("pull", pm.Normal("mean"), pm.HalfNormal("sd"), shape=(12, 1))
        pm.Bernoulli("choice", logit_p=pull * reward, observed=np.eye(12))

    with pytest.raises(errors.UnsupportedModelError, match="latent variables"):
        mdl.fia(model_of(body), task=rewards(lambda c, rng: np.cumsum(c, -1) - c), **QUIET)

"""Each participant is scored on their own design, and never on the first one's."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special

import pymc_mdl as mdl
from pymc_mdl import errors
from tests.reference_models import model_of

RNG = np.random.default_rng(0)
STIMULI = RNG.normal(size=(3, 40))
ANSWERS = RNG.binomial(1, special.expit(3 * STIMULI))
TRIALS = {i: {"x": x, "y": y} for i, (x, y) in enumerate(zip(STIMULI, ANSWERS, strict=True))}
ONLY_ANSWERS = {i: {"y": y} for i, y in enumerate(ANSWERS)}
QUICK = {"criteria": ["fia"], "random_seed": 0}


def choices(logit, y=ANSWERS[0]):
    return model_of(lambda: pm.Bernoulli("y", logit_p=logit(pm.Uniform("b", 0, 9)), observed=y))


def sloped(data):
    return choices(lambda b: b * np.asarray(data["x"]), data["y"])


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_functions_build_each_participants_model(form):
    datasets = {label: form(data) for label, data in TRIALS.items()}
    models = {"sloped": sloped, "biased": choices(lambda b: b)}
    table = mdl.compare_each(models, datasets, bounds={"sloped": {"b": (0, 5)}}, **QUICK)
    for label, data in TRIALS.items():
        alone = mdl.fia(sloped(data), bounds={"b": (0, 5)})
        assert table.at[(label, "sloped"), "fia"] == pytest.approx(alone.value, abs=0.01)
    assert table.wins["fia"].to_dict() == {"sloped": 3, "biased": 0}
    assert list(table.attrs["held_fixed"]) == ["biased"]


def test_functions_take_the_rows_of_a_frame():
    def rate(row):
        return model_of(lambda: pm.Binomial("y", row["n"], pm.Uniform("p"), observed=row["hits"]))

    frame = pd.DataFrame({"n": [10, 100], "hits": [2, 50]}, index=["a", "b"])
    table = mdl.compare_each({"m": rate}, frame, criteria=["nml"])
    np.testing.assert_allclose(table["nml_complexity"], [1.5391, 2.5810], atol=1e-4)
    assert "Held fixed" not in str(table)
    frame.loc["Total"] = frame.sum()
    with pytest.raises(errors.DataError, match="Total"):
        mdl.compare_each({"m": rate}, frame)


def test_a_function_that_fails_loses_only_its_participant():
    table = mdl.compare_each({"m": sloped}, {"gone": {"y": [1]}, **TRIALS}, **QUICK)
    assert table["fia"].count() == 3 and "KeyError: 'x'" in table.at[("gone", "m"), "notes"]
    with pytest.raises(KeyError):
        mdl.compare_each({"m": sloped}, ONLY_ANSWERS)


def test_a_function_must_make_a_new_model():
    model = sloped(TRIALS[0])
    with pytest.raises(errors.ArgumentError, match="same model"):
        mdl.compare_each({"m": lambda data: model}, TRIALS)
    with pytest.raises(errors.ArgumentError, match="return the pm"):
        mdl.compare_each({"m": lambda data: None}, TRIALS)


@pytest.mark.parametrize(
    "logit",
    [
        lambda b: b * STIMULI[0],
        lambda b: pt.stack([b, -b])[(STIMULI[0] > 0) * 1],
        lambda b: np.c_[np.ones(40), STIMULI[0]] @ pt.stack([b, b]),
        lambda b: pt.concatenate([b * STIMULI[0, :15], b * STIMULI[0, 15:]]),
        lambda b: pt.zeros(40)[np.flatnonzero(STIMULI[0] > 0)].set(b),
        lambda b: b * pm.Data("x", STIMULI[0]) * STIMULI[1],
        lambda b: b * pt.as_tensor(STIMULI.ravel())[:40],
    ],
)
def test_a_plain_constant_that_varies_by_trial_is_refused(logit):
    with pytest.raises(errors.HiddenDataError, match=r"varies by trial.*function.*pm\.Data"):
        mdl.compare_each({"m": choices(logit)}, ONLY_ANSWERS)


def test_what_all_share_is_held_fixed_and_listed():
    def shared(b):
        strength = pt.as_tensor([-1.0, 0.5, 2.0])
        return b * strength[pm.Data("order", np.arange(40) % 3)]

    table = mdl.compare_each({"m": choices(shared)}, ONLY_ANSWERS, **QUICK)
    assert table.attrs["held_fixed"] == {"m": ["order", "a constant of shape (3,)"]}
    assert "order, a constant of shape (3,)" in str(table) and table["fia"].count() == 3


def test_a_running_mean_in_data_that_stay_fixed_is_refused():
    y = RNG.integers(2, size=(2, 100))
    mean = np.r_[0, y[0, :-1]].cumsum() / np.arange(1, 101)
    models = {"m": choices(lambda b: b * pm.Data("mean", mean), y[0])}
    datasets = {i: {"y": row} for i, row in enumerate(y)}
    with pytest.raises(errors.HiddenDataError, match="'mean'"):
        mdl.compare_each(models, datasets, **QUICK)
    assert mdl.compare_each(models, datasets, task=lambda *_: {}, **QUICK)["fia"].count() == 2


SECONDS = 0.25 + RNG.wald(0.3, 1, size=(3, 30))
MILLISECONDS = (1000 * SECONDS).round()


def shifted(times, shift):
    return model_of(
        lambda: pm.Wald("rt", mu=pm.HalfNormal("mu"), lam=1, alpha=shift(times), observed=times)
    )


@pytest.mark.parametrize("times", [SECONDS, MILLISECONDS])
@pytest.mark.parametrize(
    "shift",
    [
        lambda y: pm.Uniform("t0", 0, y.min()),
        lambda y: pm.Uniform("t0", 0, 0.95 * y.min()),
        lambda y: pm.Uniform("t0", 0, y.min() - (5 if y.min() > 1 else 0.005)),
        lambda y: pm.Uniform("t0", 0, np.floor(1000 * y.min()) / 1000),
        lambda y: pm.TruncatedNormal("t0", 0.1, 1, lower=0, upper=y.min()),
        lambda y: pm.Beta("share", 1, 1) * y.min(),
    ],
)
def test_a_number_from_the_first_participants_times_is_refused(times, shift):
    with pytest.raises(errors.HiddenDataError, match=r"smallest value.*function"):
        mdl.compare_each({"m": shifted(times[0], shift)}, dict(enumerate({"rt": y} for y in times)))


def test_bounds_and_priors_from_the_data_are_refused_where_they_matter():
    datasets = dict(enumerate({"rt": y} for y in SECONDS))
    model = shifted(SECONDS[0], lambda y: pm.Uniform("t0"))
    with pytest.raises(errors.HiddenDataError, match="bounds of 't0'"):
        mdl.compare_each({"m": model}, datasets, bounds={"t0": (0, SECONDS[0].min())})
    y = SECONDS[0]
    scaled = model_of(lambda: pm.Normal("rt", pm.Normal("m", 0, 2.5 * y.std()), observed=y))
    assert mdl.compare_each({"m": scaled}, datasets, criteria=["aic"])["aic"].count() == 3
    with pytest.raises(errors.HiddenDataError, match="standard deviation"):
        mdl.compare_each({"m": scaled}, datasets, criteria=["evidence"])


@pytest.mark.parametrize(
    "statistic",
    [
        lambda y: np.log(y).std(),
        lambda y: 1 / y.var(),
        lambda y: y.mean() + 2 * y.std(ddof=1),
        lambda y: np.quantile(y, 0.9),
    ],
)
def test_other_statistics_of_the_first_participant_are_refused(statistic):
    y = SECONDS[0]
    model = model_of(lambda: pm.Normal("rt", pm.Normal("m"), statistic(y), observed=y))
    with pytest.raises(errors.HiddenDataError, match="comes from"):
        mdl.compare_each({"m": model}, dict(enumerate({"rt": row} for row in SECONDS)))


def test_chosen_limits_stand():
    ratings = (60 + 30 * RNG.normal(size=(4, 40))).round().clip(0, 100)
    angles = RNG.uniform(-np.pi, np.pi, (4, 2000))
    for y, ends in ((ratings, (0, 100)), (angles, (-np.pi, np.pi)), (MILLISECONDS, (150, 1250))):
        with pm.Model() as model:
            pm.Normal("y", pm.Uniform("m", *ends), 20, observed=y[0])
        datasets = dict(enumerate({"y": row} for row in y))
        assert mdl.compare_each({"m": model}, datasets, criteria=["aic"])["aic"].notna().all()

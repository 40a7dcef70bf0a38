"""A frame of trials, against `compare` on each participant's own rows."""

import io

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl import errors
from tests.reference_models import model_of

RNG = np.random.default_rng(0)
TRIALS = pd.DataFrame({"who": RNG.choice(["s2", "s10", "s1"], 90), "x": RNG.normal(size=90)})
TRIALS["y"] = TRIALS["x"] + RNG.logistic(size=90) > 0
QUICK = {"criteria": "aic", "random_seed": 0}


def sloped(rows, given=lambda name, x: x, name="x"):
    def body():
        logit = pm.Uniform("b", 0, 9) * given(name, rows["x"].to_numpy())
        pm.Bernoulli("y", logit_p=logit, observed=rows["y"].to_numpy())

    return model_of(body)


def best_fit(rows):
    logit = np.linspace(0, 9, 20001)[:, None] * rows["x"].to_numpy()
    return -np.logaddexp(0, np.where(rows["y"], -logit, logit)).sum(1).min()


@pytest.mark.parametrize(
    "saved",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("who"),
        lambda frame: frame.set_axis([0, 1, 2] * 30).assign(
            remark="fine", y=frame["y"].to_numpy() * 1.0
        ),
        lambda frame: frame.astype({"who": pd.CategoricalDtype(["s1", "s2", "s10", "left"])}),
        lambda frame: pd.read_csv(
            io.StringIO(frame.astype({"y": int}).to_csv(index=False) + ",,\n")
        ),
    ],
)
def test_functions_and_finished_models_get_each_participants_rows(saved):
    models = {"built": sloped, "finished": sloped(TRIALS[:7], pm.Data)}
    table = mdl.compare_each(models, saved(TRIALS), by="who", **QUICK)
    assert list(table.index.unique("participant")) == list(TRIALS["who"].unique())
    for who, rows in TRIALS.groupby("who"):
        np.testing.assert_allclose(table.loc[who, "log_lik"], best_fit(rows), atol=1e-6)


def test_several_columns_name_a_participant():
    frame = TRIALS.assign(day=np.arange(90) % 2)
    table = mdl.compare_each({"m": sloped(TRIALS, pm.Data)}, frame, ["who", "day"], **QUICK)
    expected = {label: best_fit(rows) for label, rows in frame.groupby(["who", "day"])}
    assert table.xs("m", level="model")["log_lik"].to_dict() == pytest.approx(expected, abs=1e-6)


def test_rows_follow_the_coords_and_a_scalar_takes_its_column():
    frame = pd.DataFrame({"who": [1, 1, 2, 2], "cue": [*"abba"], "y": [1, 8, 15, 3]})
    with pm.Model(coords={"cue": ["a", "b"]}) as model:
        pm.Binomial("y", pm.Data("n", 10), np.array([0.2, 0.7]), observed=[0, 0], dims="cue")
    frame["n"] = 10 * frame["who"]
    table = mdl.compare_each({"m": model}, frame, by="who", **QUICK)
    expected = stats.binom.logpmf([[1, 8], [3, 15]], [[10], [20]], [0.2, 0.7]).sum(1)
    np.testing.assert_allclose(table["log_lik"], expected)
    with pytest.raises(errors.HiddenDataError, match="varies by row"):
        mdl.compare_each({"m": model}, frame.drop(columns="cue"), by="who")


@pytest.mark.parametrize(
    ("model", "frame", "by", "message"),
    [
        (sloped, TRIALS, "Who", "not among the columns, 'who'"),
        (sloped, TRIALS, [], "not among the columns"),
        (sloped, "trials.csv", "who", "read_csv"),
        (sloped, TRIALS[:0], "who", "no rows"),
        (sloped, TRIALS.replace("s1", None), "who", "no 'who'.*ffill"),
        (sloped, TRIALS.replace("s1", "s2 "), "who", "two participants"),
        (sloped, TRIALS.replace("s1", "Total"), "who", "total"),
        (sloped, TRIALS.set_index("who"), None, "by="),
        (sloped(TRIALS, pm.Data), TRIALS, None, "by="),
        (sloped(TRIALS, pm.Data), TRIALS.drop(columns="y"), "who", "observes 'y'"),
        (sloped(TRIALS, pm.Data, "X"), TRIALS, "who", "'X' varies by row"),
        (sloped(TRIALS), TRIALS, "who", "varies by row"),
    ],
)
def test_faults_are_named(model, frame, by, message):
    with pytest.raises(errors.MDLError, match=message):
        mdl.compare_each({"m": model}, frame, by)


def test_a_function_that_fails_on_single_rows_points_to_by():
    with pytest.raises(AttributeError, match="by="):
        mdl.compare_each({"m": sloped}, TRIALS)


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
@pytest.mark.parametrize(
    "none", [{"n": [], "y": []}, {"n": [0, 0], "y": [0, 0]}, {"n": [5], "y": [np.nan]}]
)
@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_a_participant_without_observations_counts_for_nothing(none, form):
    def rate(rows):
        n, y = np.array(rows["n"], int), np.array(rows["y"], float)
        return model_of(lambda: pm.Binomial("y", n, pm.Uniform("p"), observed=y))

    datasets = {"none": form(none), "some": form({"n": [9], "y": [2]})}
    table = mdl.compare_each({"a": rate, "b": rate}, datasets, **QUICK)
    assert table.loc["none", "aic"].isna().all() and table.wins["aic"].sum() == 1
    assert "no observations" in table.at[("none", "a"), "notes"]

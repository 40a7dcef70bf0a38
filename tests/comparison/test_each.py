"""`compare_each` against `compare` on models built for each participant."""

import json
import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl import errors
from pymc_mdl.criteria import volume
from pymc_mdl.tensor.batched import Program
from tests import reference_models as ref
from tests.reference_models import model_of

DATA = {
    "ann": {"t": [1.0, 2, 4], "n": [10, 10, 10], "y": [9, 6, 2]},
    "bo": {"t": [1.0, 2, 4], "n": [10, 10, 10], "y": [5, 5, 6]},
    "cy": {"t": [1.0, 3, 5, 9], "n": [8, 6, 9, 5], "y": [8, 4, 3, 0]},
}


def models_for(data):
    def body(decays):
        t, n = pm.Data("t", data["t"]), pm.Data("n", data["n"])
        rate = pm.Uniform("b", 0, 2) if decays else 0
        y = pm.Data("counts", data["y"])
        pm.Binomial("y", n, pm.Uniform("a") * pm.math.exp(-rate * t), observed=y, shape=y.shape)

    return {"flat": model_of(lambda: body(False)), "decay": model_of(lambda: body(True))}


def test_rows_equal_separate_comparisons():
    models = models_for(DATA["ann"])
    table = mdl.compare_each(models, DATA, random_seed=0)
    columns = ["rank", "k", "log_lik", "fia", "nml", "bic"]
    for name, data in DATA.items():
        own = mdl.compare(models_for(data), criteria=("fia", "nml"), random_seed=0)
        pd.testing.assert_frame_equal(
            table.loc[name][columns], own[columns], check_dtype=False, atol=1e-6
        )
    assert table.totals.at["flat", "fia"] == pytest.approx(
        table.xs("flat", level="model")["fia"].sum()
    )
    assert table.wins["nml"].to_dict() == {"flat": 1, "decay": 2}
    assert models["flat"]["t"].get_value().tolist() == DATA["ann"]["t"]
    assert "totals" in str(pickle.loads(pickle.dumps(table)))


def test_one_compilation_a_model_and_one_complexity_a_design(monkeypatch):
    programs, volumes, compile_, integrate = [], [], Program.__init__, volume._integrate_all
    monkeypatch.setattr(
        Program,
        "__init__",
        lambda p, outputs, *rest: programs.append(1) or compile_(p, outputs, *rest),
    )
    monkeypatch.setattr(volume, "_integrate_all", lambda *a: volumes.append(1) or integrate(*a))
    counts = []
    for copies in (1, 5):
        programs.clear(), volumes.clear()
        datasets = {(name, i): data for name, data in DATA.items() for i in range(copies)}
        mdl.compare_each(models_for(DATA["ann"]), datasets, criteria=["fia"])
        counts.append((len(programs), len(volumes)))
    assert counts[0] == counts[1] and counts[0][1] == 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": [11, 0, 0]}, "impossible"),
        ({"y": [1.5, 0, 0]}, "fractional"),
        ({"y": [1, 0]}, "do not fit"),
        ({"y": ["a", "b", "c"]}, "not numbers"),
        ({"t": [1, np.nan, 3]}, "NaN"),
        ({"extra": [1]}, "same names"),
    ],
)
def test_one_bad_participant_loses_no_others(change, cause):
    table = mdl.compare_each(
        models_for(DATA["ann"]), {**DATA, "bad": DATA["ann"] | change}, criteria=["fia"]
    )
    assert table.loc["bad", "fia"].isna().all() and table["fia"].notna().sum() == 6
    assert cause in table.at[("bad", "flat"), "notes"] and "covers only 3" in str(table)


def test_missing_observations_are_left_out():
    gap = {"gap": DATA["cy"] | {"y": [8, np.nan, 3, 0]}}
    gap["short"] = {name: np.delete(values, 1) for name, values in DATA["cy"].items()}
    table = mdl.compare_each(models_for(DATA["ann"]), gap, random_seed=0)
    np.testing.assert_allclose(
        table.loc["gap", ["fia", "nml", "bic"]], table.loc["short", ["fia", "nml", "bic"]]
    )


def test_what_is_held_fixed_is_listed_and_hidden_responses_are_refused():
    table = mdl.compare_each(models_for(DATA["ann"]), {"ann": {"y": [9, 6, 2]}}, criteria=["fia"])
    assert table.attrs["held_fixed"]["decay"] == ["t", "n"]
    y = np.random.default_rng(0).integers(2, size=60)

    def sticky(previous):
        return {
            "m": model_of(
                lambda: pm.Bernoulli("y", logit_p=pm.Uniform("b", -3, 3) * previous(), observed=y)
            )
        }

    with pytest.raises(errors.HiddenDataError, match=r"pm\.Data"):
        mdl.compare_each(sticky(lambda: np.roll(y, 1)), {1: {"y": y[::-1]}})
    swapped = {1: {"y": y[::-1], "previous": np.roll(y[::-1], 1)}}
    table = mdl.compare_each(sticky(lambda: pm.Data("previous", np.roll(y, 1))), swapped)
    assert table["fia"].notna().all() and table["nml"].isna().all()
    with pytest.raises(errors.ArgumentError, match="'z'"):
        mdl.compare_each(sticky(lambda: 1), {1: {"z": y}})


def test_a_limit_taken_from_the_data_must_follow_them():
    first, second = np.array([0.31, 0.5, 0.62, 0.9]), np.array([0.71, 0.8, 0.95, 1.4])

    def shifted(data):
        shift = pm.Uniform("shift", 0, data.min())
        pm.Wald("rt", mu=pm.Uniform("mu", 0.1, 2), lam=1, alpha=shift, observed=data)

    with pytest.raises(errors.HiddenDataError, match="extreme"):
        mdl.compare_each({"m": model_of(lambda: shifted(first))}, {1: {"rt": second}})
    table = mdl.compare_each(
        {"m": model_of(lambda: shifted(pm.Data("d", first)))}, {1: {"rt": second}}, criteria=["fia"]
    )
    assert table["log_lik"].item() == pytest.approx(
        mdl.mle(model_of(lambda: shifted(second))).log_likelihood
    )
    assert table.summary().at["m", "FIA total"].endswith("*") and json.dumps(table.attrs)


@pytest.mark.slow
def test_loo_has_one_unit_for_everyone():
    datasets = {"even": {"y": [20] * 8}, "wild": {"y": [0, 40, 1, 39, 0, 40, 2, 38]}}
    model = ref.binomial_with(lambda: pm.Uniform("p"), 40, [20] * 8)
    table = mdl.compare_each({"m": model}, datasets, criteria=["loo"], random_seed=0)
    assert table.attrs["loo_unit"] == "trial"
    np.testing.assert_allclose(table["elpd_loo"], 320 * np.log(160 / 321), atol=0.2)


def test_a_frame_of_participants_with_their_own_totals():
    frame = ref.recognition_counts().iloc[:3].copy()
    frame.iloc[2] *= 2
    text = "\n\n".join("\n".join(tree) for tree in ref.RECOGNITION_TREES)
    model = mdl.models.mpt(text, frame.iloc[0], categories=frame.columns)
    table = mdl.compare_each({"2ht": model}, frame, criteria=["fia"], random_seed=0)
    assert table["log_lik"].iloc[0] == pytest.approx(-17.3109, abs=1e-3)
    np.testing.assert_allclose(
        table["complexity"], 11.943 + np.array([0, 0, 3.5 * np.log(2)]), atol=0.03
    )


def test_evidence_is_of_each_participants_own_data():
    datasets = {"few": {"y": [1, 2, 3]}, "many": {"y": [30, 5, 0]}}
    table = mdl.compare_each(
        {"m": ref.multinomial([4, 4, 4])}, datasets, criteria=["evidence"], random_seed=0
    )
    expected = [
        stats.dirichlet_multinomial.logpmf(d["y"], np.ones(3), sum(d["y"]))
        for d in datasets.values()
    ]
    np.testing.assert_allclose(table["log_evidence"], expected, atol=0.03)
    longer = mdl.compare_each(
        {"flat": models_for(DATA["ann"])["flat"]}, {"cy": DATA["cy"]}, criteria=["evidence"]
    )
    grid = np.linspace(0, 1, 2001)[:, None]
    likelihood = stats.binom.pmf(DATA["cy"]["y"], DATA["cy"]["n"], grid).prod(1)
    assert longer["log_evidence"].item() == pytest.approx(np.log(likelihood.mean()), abs=0.03)


def test_plain_observations_may_differ_in_number():
    def body():
        pm.Normal("y", pm.Uniform("m", -9, 9), pm.Uniform("s", 0.1, 9), observed=[0.0, 1, 2])
        pm.Bernoulli("hit", pm.Uniform("p"), observed=[0, 1])

    data = {"y": [0.5, 1.0, 4.0, 2.0, 3.0], "hit": [1, 1, 0]}
    table = mdl.compare_each({"m": model_of(body)}, {"long": data}, criteria=["fia"])
    expected = stats.norm.logpdf(data["y"], 2.1, np.std(data["y"])).sum() + np.log(4 / 27)
    assert table["log_lik"].item() == pytest.approx(expected)

"""Counts reach the cells that their labels name, and an ambiguous list is refused."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_mdl as mdl
from pymc_mdl.core.errors import DataError
from pymc_mdl.models import RestrictionError, flmp, gcm, mpt, mpt_datasets, prototype
from tests.models.helpers import COUNTS, EQN, MPTINR, evaluate, observations

PAIRS = (
    "1 1 c*r\n1 4 c*(1-r)\n1 2 (1-c)*u^2\n1 3 2*(1-c)*u*(1-u)\n1 4 (1-c)*(1-u)^2\n2 5 u\n2 6 1-u"
)
FRAME = pd.DataFrame([[40, 10, 12, 38], [35, 15, 18, 32]], ["ann", "bo"], list(COUNTS))


def two_trees(labels):
    first, a, b, second, c, d = labels.split()
    return f"{first} {a} p\n{first} {b} 1-p\n{second} {c} q\n{second} {d} 1-q"


@pytest.mark.parametrize(
    ("labels", "other"),
    [
        ("1 2 1 2 3 4", "MPTinR's sorted order is '1', '2', '3', '4'"),
        ("1 1 3 2 2 4", "multiTree's order, by number, is '1', '2', '3', '4'"),
        ("2 1 2 1 3 4", "MPTinR's sorted order is '3', '4', '1', '2'"),
        ("a c9 c10 b d e", "'c10', 'c9', 'd', 'e'"),
        ("B a b a c d", "'c', 'd', 'a', 'b'"),
    ],
)
def test_a_list_is_refused_where_orders_differ(labels, other):
    for counts in ([1, 2, 3, 4], pd.Series([1, 2, 3, 4])):
        with pytest.raises(DataError, match=f"the file's order is.*{other}"):
            mpt(two_trees(labels), counts)
    with pytest.raises(DataError, match=other):
        mpt_datasets(two_trees(labels), [[1, 2, 3, 4]])


@pytest.mark.parametrize("labels", ["9 8 9 10 10 11", "a x Y B c d", "a no yes b no yes"])
def test_a_list_is_taken_where_orders_agree(labels):
    model = mpt(two_trees(labels), [1, 1, 3, 3])
    assert sorted(observations(model).values()) == [[1, 1], [3, 3]]


def test_numbered_categories_by_name():
    model = mpt(PAIRS, dict(enumerate([90, 14, 84, 212, 102, 298], start=1)))
    assert mdl.mle(model, progressbar=False).log_likelihood == pytest.approx(-11.32, abs=0.01)


def test_numbered_participants_are_not_taken_for_categories():
    frame = pd.DataFrame(np.arange(16).reshape(4, 4), pd.Index([1, 2, 3, 4], name="id"))
    assert mpt_datasets(MPTINR, frame)[1]["counts_2"].tolist() == [2, 3]


def test_trials_of_each_tree():
    with pytest.raises(DataError, match=r"'old', 'new'.*'new', 'old'"):
        mpt(EQN, n=[10, 20])
    assert observations(mpt(EQN, n=[10, 10])) == observations(mpt(EQN, n=10))
    assert observations(mpt(PAIRS, n=[8, 2]))["counts_2"] == [1, 1]


def test_compare_each_wants_names_where_orders_differ():
    models = {"m": mpt(EQN, COUNTS, ["Dn = Do"])}
    with pytest.raises(DataError, match="model's order is 'cr', 'fa'; the file's order is 'fa'"):
        mdl.compare_each(models, {1: {"counts_old": [40, 10], "counts_new": [12, 38]}})
    fit = mdl.mle(mpt(EQN, FRAME.loc["ann"], ["Dn = Do"]), progressbar=False)
    named = mpt_datasets(EQN, FRAME)["ann"]
    datasets = {1: named, 2: named | {"counts_old": [40, 10]}}
    table = mdl.compare_each(models, datasets, criteria=["aic"], progressbar=False)
    assert list(table["log_lik"]) == pytest.approx([fit.log_likelihood] * 2)


@pytest.mark.parametrize(
    "table", [FRAME.T, FRAME.to_xarray(), FRAME.to_dict(), xr.DataArray(FRAME).T]
)
def test_participants_in_any_form(table):
    assert mpt_datasets(EQN, table)["bo"]["counts_new"].to_dict() == {"cr": 32, "fa": 18}


@pytest.mark.parametrize(("label", "message"), [("Total", "labelled"), (np.nan, "sum of the")])
def test_a_total_is_no_participant(label, message):
    with pytest.raises(DataError, match=message):
        mpt_datasets(EQN, pd.concat([FRAME, FRAME.sum().to_frame(label).T]))


def test_totals_in_a_factorial_table():
    counts = pd.DataFrame([[11, 24, 19], [16, 22, 27]], ["ba", "da"], ["low", "mid", "high"])
    for table in (counts.assign(All=counts.sum(axis=1)), counts.assign(mean=counts.mean(axis=1))):
        with pytest.raises(DataError, match="labelled as a total or mean"):
            flmp(table, 100)
    summed = np.vstack([counts, counts.sum()])
    with pytest.raises(DataError, match="sum of the other 2"):
        flmp(summed, [[30], [30], [60]])
    assert observations(flmp(summed, 50)) == {"counts": summed.tolist()}
    assert "all" in flmp(counts.rename(columns={"high": "all"}), 30).coords["factor_2"]


def test_factorial_counts_follow_the_listed_levels():
    factors = {"visual": ["ba", "da"], "auditory": ["low", "high"]}
    counts = xr.DataArray([[1, 2], [3, 4]], factors)
    for given in (counts.T[::-1], counts[::-1].to_pandas().T, counts.T.to_series()):
        model = flmp(given, {"da": 9, "ba": 5}, factors=factors)
        assert observations(model) == {"counts": [[1, 2], [3, 4]]}
        assert model["n"].get_value().tolist() == [[5, 5], [9, 9]]
    with pytest.raises(DataError, match="one for each cell"):
        flmp(counts, pd.Series([5, 9]))
    assert flmp(counts.values, counts.to_pandas())["n"].get_value().tolist() == [[1, 2], [3, 4]]


def test_stimuli_counts_and_categories_are_paired_by_label():
    stimuli = pd.DataFrame([[0, 0], [0, 1], [2, 0]], list("stu"), list("xy"))
    counts = pd.DataFrame([[18, 2], [15, 5], [4, 16]], list("stu"), list("AB"))
    categories = pd.Series(list("AAB"), list("stu"))
    plain = gcm(stimuli.values, counts.values, exemplars=stimuli.values, categories=list("AAB"))
    model = gcm(stimuli, counts[::-1].T, exemplars=stimuli.T[::-1], categories=categories[::-1])
    assert observations(model) == observations(plain)

    def p(model):
        return evaluate(model, model["p"], {"c": 1, "w": [0.3, 0.7]})

    np.testing.assert_allclose(p(model), p(plain))
    points = pd.DataFrame([[2, 0], [0, 0.5]], list("BA"), list("xy"))
    design = prototype(
        stimuli, n={"u": 6, "s": 2, "t": 4}, prototypes=points, categories=["A", "B"]
    )
    means = prototype(stimuli, counts, exemplars=stimuli, categories=categories)
    assert observations(design) == {"counts": [[1, 1], [2, 2], [3, 3]]}
    np.testing.assert_allclose(p(design), p(means))
    with pytest.raises(DataError, match="sum of the other 3"):
        gcm(range(4), np.vstack([counts, counts.sum()]), exemplars=[0, 3], categories=["A", "B"])


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "# Do = Dn\n", ";;\n"])
def test_an_empty_restrictions_file_is_refused(text, tmp_path):
    (path := tmp_path / "restrictions").write_text(text, encoding="utf-8")
    with pytest.raises(RestrictionError, match="is empty"):
        mpt(EQN, COUNTS, path)

import io
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from arviz_base import rc_context
from arviz_plots import PlotCollection

import pymc_mdl as mdl
from pymc_mdl.comparison.scores import Scores
from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.core.estimate import Estimate
from pymc_mdl.plots.canvas import MissingBackendError
from tests.plots.reading import caption, panel, render, spans, texts
from tests.plots.results import AWKWARD_NAMES, awkward_table, participants, scores, table


@pytest.fixture
def two():
    loo = {"loo_weight": 0.5}
    return table(
        {
            "loose": scores(-10, 6, aic=24, elpd_loo=-12, dse=0, **loo),
            "tight": scores(-12, 1, aic=28, elpd_loo=-15, dse=2, fia_se=0.4, **loo),
        }
    )


def points(axes):
    return [tuple(dots.get_offsets()[0]) for dots in axes.collections]


def test_bars_stack_misfit_and_complexity(two):
    collection = mdl.plot_compare(two)
    assert isinstance(collection, PlotCollection)
    parts = panel(collection, "parts")
    assert [label.get_text() for label in parts.get_yticklabels()] == ["tight", "loose"]
    assert spans(parts) == [(0, 2), (2, 3), (0, 0), (0, 6)]


@pytest.mark.parametrize(
    ("criterion", "gaps", "bars"),
    [("fia", (0, 3), [[2.5, 3.5]]), ("loo", (3, 0), [[1, 5]]), ("aic", (2, 0), [])],
)
def test_criteria_are_nats_behind_the_best_with_the_error_of_that(two, criterion, gaps, bars):
    axes = panel(mdl.plot_compare(two), criterion)
    assert points(axes) == [(gaps[0], 0), (gaps[1], -1)]
    assert [list(line.get_xdata()) for line in axes.lines[1:]] == bars


def test_no_loo_error_once_its_reference_is_sliced_away(two):
    three = pd.concat([two, two.loc[["tight"]].rename({"tight": "third"}).assign(elpd_loo=-16)])
    assert len(panel(mdl.plot_compare(three.drop("loose")), "loo").lines) == 1


def test_empty_and_unsound_cells_are_marked_even_after_saving():
    rows = {"a": scores(-1, 2), "b": scores(-4, -1, ["fia"]), "c": scores(-2, None), "d": Scores()}
    saved = pd.read_csv(io.StringIO(table(rows).to_csv()), index_col=0)
    collection = mdl.plot_compare(saved)
    assert texts(panel(collection, "fia")) == ["0.0", "0.0*", "no value", "no value"]
    labels = texts(panel(collection, "parts"))
    assert labels[:4] == ["0.0 + 2.0", "3.0 − 1.0*", "no complexity", "no value"]
    assert "Unsound" in caption(collection)


def test_evidence_alone_and_an_impossible_model():
    rows = {"a": Scores({"evidence": Estimate(-3.0)}), "b": Scores({"evidence": Estimate(-np.inf)})}
    collection = mdl.plot_compare(table(rows))
    assert collection.viz["panel"].values.tolist() == ["evidence"]
    assert texts(panel(collection, "evidence")) == ["0.0", "infinite"]
    render(collection)


@pytest.mark.parametrize("keywords", [{}, {"col_wrap": 2, "figure_kwargs": {"figsize": (12, 12)}}])
def test_ten_awkward_names_stay_text_and_distinct(keywords):
    collection = mdl.plot_compare(awkward_table(), **keywords)
    render(collection)
    labels = [label.get_text() for label in panel(collection, "parts").get_yticklabels()]
    assert len(set(labels)) == 10 and r"costs \$5" in labels


def test_tables_of_compare_and_compare_each():
    models = {}
    for name, high in {"wide": 1, "narrow": 0.5}.items():
        with pm.Model() as models[name]:
            pm.Binomial("y", 10, pm.Uniform("p", 0, high), observed=2)
    each = mdl.compare_each(models, {"first": {"y": 2}}, criteria=("fia",), random_seed=1)
    for result in (mdl.compare(models, criteria=("fia",), random_seed=1), each.loc["first"]):
        # Half of the range of a rate holds half of its volume.
        gap = points(panel(mdl.plot_compare(result), "fia"))[1][0]
        assert gap == pytest.approx(np.log(2), abs=0.03)
    with pytest.raises(ArgumentError, match=r"table.loc\[participant\]"):
        mdl.plot_compare(each.head(2))


def test_participants_and_their_population():
    collection = mdl.plot_compare(participants([[0, 90], [5, 85], [77, 7]], AWKWARD_NAMES[:2]))
    render(collection)
    dots = [list(x.get_offsets()[:, 0]) for x in panel(collection, "participants").collections]
    assert dots == [[0, 0, 70], [90, 80, 0]]
    assert np.ravel(spans(panel(collection, "frequency"))) == pytest.approx([0, 0.6, 0, 0.4])
    assert texts(panel(collection, "exceedance")) == ["0.69", "0.31"]
    assert "by AIC" in caption(mdl.plot_compare(participants([[0, 1]], "ab"), criterion="aic"))


def test_refusals(two):
    for wrong in (two[["fia"]], {"a": 1}):
        with pytest.raises(ArgumentError, match=r"mdl\.compare"):
            mdl.plot_compare(wrong)
    with pytest.raises(ArgumentError, match="no value"):
        mdl.plot_compare(table({"a": Scores()}))
    with pytest.raises(ArgumentError, match="participants"):
        mdl.plot_compare(two, criterion="fia")
    with pytest.raises(ArgumentError, match="backend"):
        mdl.plot_compare(two, backend="ggplot")


def test_without_matplotlib_the_error_names_the_extra(two, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("arviz_plots.backend.matplotlib")]:
        monkeypatch.delitem(sys.modules, name)
    for name in [name for name in sys.modules if name.partition(".")[0] == "matplotlib"]:
        monkeypatch.setitem(sys.modules, name, None)
    with rc_context({"plot.backend": "none"}):
        with pytest.raises(MissingBackendError, match=r"pymc-mdl\[plot\]"):
            mdl.plot_compare(two)
        assert mdl.plot_compare(two, backend="none").backend == "none"

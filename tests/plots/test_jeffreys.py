import numpy as np
import pymc as pm
import pytest
from arviz_base import rc_context
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl.core.errors import ArgumentError, TooLargeError
from tests.plots.reading import panel, render


@pytest.fixture(scope="module")
def many():
    with pm.Model(coords={"answer": ["$yes_$", "<no>", "long " * 20]}) as model:
        pm.Multinomial("z", 20, pm.Dirichlet("w", np.ones(3), dims="answer"), observed=[5, 12, 3])
        pm.Binomial("y", 12, pm.Uniform("p", shape=(3, 4)), observed=np.arange(12).reshape(3, 4))
    return mdl.jeffreys_volume(model, random_seed=1), mdl.mle(model, random_seed=1)


def marked(axes):
    return [line.get_xdata()[0] for line in axes.lines]


def assert_follows(axes, distribution):
    vertices = axes.collections[0].get_paths()[0].vertices
    edges = np.unique(vertices[:, 0])
    drawn = axes.collections[0].get_paths()[0]
    middles, shares = (edges[1:] + edges[:-1]) / 2, np.diff(distribution.cdf(edges))
    slack = 4 * np.sqrt(shares / 8192)
    assert drawn.contains_points(np.c_[middles, np.maximum(shares - slack, 1e-9)]).all()
    assert not drawn.contains_points(np.c_[middles, shares + slack]).any()


def test_a_rate_has_the_arcsine_distribution():
    with pm.Model():
        pm.Binomial("y", 10, pm.Beta("p", 5, 2), observed=2)
        axes = panel(mdl.plot_jeffreys(random_seed=1), "p")
    assert_follows(axes, stats.beta(0.5, 0.5))
    assert marked(axes) == pytest.approx([0.2], abs=1e-4)


def test_fifteen_entries_of_a_simplex_and_a_matrix(many):
    volume, fit = many
    collection = mdl.plot_jeffreys(volume, fit=fit)
    render(collection)
    assert collection.viz.sizes["panel"] == 15
    assert_follows(panel(collection, "w[<no>]"), stats.beta(0.5, 1))
    assert marked(panel(collection, "w[<no>]")) == pytest.approx([0.6], abs=1e-4)
    assert marked(panel(collection, "p[1, 2]")) == pytest.approx([0.5], abs=1e-4)


def test_two_entries_are_also_drawn_jointly(many):
    volume, fit = many
    collection = mdl.plot_jeffreys(volume, fit=fit, var_names=["w[<no>]", "w[$yes_$]"])
    render(collection)
    cloud, best = panel(collection, "w[<no>], w[$yes_$]").collections
    assert cloud.get_offsets().sum(1).max() <= 1
    assert list(best.get_offsets()[0]) == pytest.approx([0.6, 0.25], abs=1e-4)


def test_a_fit_that_is_absent_or_far_away(many):
    volume, _ = many
    assert marked(panel(mdl.plot_jeffreys(volume, var_names="p[0, 0]"), "p[0, 0]")) == []
    far = mdl.plot_jeffreys(volume, var_names="p[0, 0]", fit={"p": np.full((3, 4), 50)})
    assert panel(far, "p[0, 0]").get_title() == "fit 50, off the axis"
    assert panel(far, "p[0, 0]").get_xlim()[1] < 1.1


def test_an_infinite_volume_is_refused_and_bounds_reach_the_fit():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=[2.0, 2.0])
    with pytest.raises(mdl.errors.InfiniteVolumeError):
        mdl.plot_jeffreys(model)
    axes = panel(mdl.plot_jeffreys(model, bounds={"mu": (-1, 1)}, random_seed=1), "mu")
    assert_follows(axes, stats.uniform(-1, 2))
    assert marked(axes) == pytest.approx([1])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"var_names": ["q"]}, r"\['w', 'p'\]"),
        ({"var_names": []}, "var_names"),
        ({"fit": {"q": 1}}, "same model"),
        ({"fit": {"w": 1}}, "shape"),
        ({"fit": 0.3}, "fit=0.3"),
        ({"bounds": {"p": (0, 0.5)}}, "with the model"),
    ],
)
def test_refusals(many, keywords, message):
    with pytest.raises(ArgumentError, match=message):
        mdl.plot_jeffreys(many[0], **keywords)


def test_too_many_parameters_or_none(many):
    with rc_context({"plot.max_subplots": 10}), pytest.raises(TooLargeError, match="var_names"):
        mdl.plot_jeffreys(many[0])
    with pm.Model() as fixed:
        pm.Binomial("y", 10, 0.5, observed=2)
    with pytest.raises(ArgumentError, match="no free parameter"):
        mdl.plot_jeffreys(fixed)

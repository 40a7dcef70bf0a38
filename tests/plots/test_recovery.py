import numpy as np
import pymc as pm
import pytest

import pymc_mdl as mdl
from pymc_mdl.core.errors import ArgumentError
from tests.plots.reading import caption, panel, render, texts
from tests.plots.results import AWKWARD_NAMES, random_recovery, recovery_of


def area(shape):
    x, y = shape.get_paths()[0].vertices.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def shares_won(axes):
    """For each generator, the part of its histogram that lies right of zero."""
    areas = np.reshape([area(shape) for shape in axes.collections], (-1, 2))
    return areas[:, 1] / areas.sum(1)


def test_rows_are_generators_and_ties_are_shared():
    first = [[0, 5], [0, np.inf], [0, 0], [0, -0.01]]
    second = [[-2, 0], [-3000, 0], [-1, 0], [8, 0]]
    collection = mdl.plot_recovery(recovery_of(["a", "b"], {"fia": [first, second]}))
    cells = {
        t.get_position(): t.get_text() for t in panel(collection, "rates", criterion="fia").texts
    }
    assert cells == {(0, 0): "62", (1, 0): "38", (0, -1): "75", (1, -1): "25"}
    histograms = panel(collection, "differences", criterion="fia")
    assert shares_won(histograms) == pytest.approx([0.625, 0.25])
    render(collection)


def test_aic_is_halved_into_nats():
    losses = np.array([[[0, 5.0], [0, -1]], [[40, 0], [3, 0]]])
    collection = mdl.plot_recovery(recovery_of(["a", "b"], {"fia": losses, "aic": 2 * losses}))
    fia, aic = (panel(collection, "differences", criterion=c).collections for c in ("fia", "aic"))
    for one, other in zip(fia, aic, strict=True):
        np.testing.assert_array_equal(one.get_paths()[0].vertices, other.get_paths()[0].vertices)


def test_ten_awkward_names_and_the_lead_over_the_closest_rival():
    result = random_recovery(AWKWARD_NAMES, ["fia"])
    collection = mdl.plot_recovery(result)
    render(collection)
    won = shares_won(panel(collection, "differences", criterion="fia"))
    assert won == pytest.approx(np.diag(result.rates.values[0]), abs=1 / 300)


def test_a_real_result_with_a_criterion_that_has_no_value():
    models = {}
    for name in ("free", "zero"):
        with pm.Model() as models[name]:
            pm.Normal("y", pm.Uniform("mu", -1, 1) if name == "free" else 0, observed=[0.1, 0.3])
    result = mdl.recovery(models, 50, criteria=("nml", "aic"), random_seed=1)
    collection = mdl.plot_recovery(result)
    assert "No value for NML" in caption(collection)
    rates = 100 * result.rates.sel(criterion="aic").values.ravel()
    assert texts(panel(collection, "rates", criterion="aic")) == [f"{r:.0f}" for r in rates]


def test_refusals():
    with pytest.raises(ArgumentError, match="DataArray"):
        mdl.plot_recovery(random_recovery(["a", "b"]).rates)
    with pytest.raises(ArgumentError, match="two models"):
        mdl.plot_recovery(random_recovery(["a"]))

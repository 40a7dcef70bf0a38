import arviz_stats as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl.core.seeds import root_seed
from pymc_mdl.criteria.loo.comparison import compare_elpd
from pymc_mdl.criteria.loo.elpd import loo
from pymc_mdl.model.reading import read_model
from pymc_mdl.model.same_data import check_same_data
from pymc_mdl.posterior.trace import posterior_for
from tests.criteria.evidence.traces import trace_of, walked_draws

pytestmark = pytest.mark.filterwarnings("error")
Y = np.random.default_rng(0).standard_t(4, size=(10, 2))
COUNTS = np.array([30, 42, 55, 61, 48, 52])


def fitted(build):
    with pm.Model() as model:
        build()
    return model, trace_of(walked_draws(model)) if model.free_RVs else None


def compared(fits, unit="auto"):
    descriptions = {name: read_model(model) for name, (model, _) in fits.items()}
    entries = {
        name: (d, posterior_for(d, fits[name][1], seed=root_seed(0), progressbar=False, cores=1))
        for name, d in descriptions.items()
    }
    return compare_elpd(entries, unit, check_same_data(descriptions))


@pytest.fixture(scope="module")
def pair():
    return {
        "normal": fitted(lambda: pm.Normal("y", pm.Normal("mu"), 1.5, observed=Y)),
        "laplace": fitted(lambda: pm.Laplace("y", pm.Normal("mu"), 0.5, observed=Y)),
    }


def test_frame_is_arvizs(pair):
    expected = az.compare({name: loo(*fit) for name, fit in pair.items()}, round_to="none")
    result = compared(pair)
    pd.testing.assert_frame_equal(result.frame, expected, atol=2e-3)
    assert (result.unit, result.failed, result.notes) == ("observation", {}, ())


def test_points_are_lined_up(pair):
    with pm.Model() as split:
        mu = pm.Normal("mu")
        pm.Laplace("right", mu, 0.5, observed=Y[:, 1])
        pm.Laplace("left", mu, 0.5, observed=Y[:, 0])
    result = compared({"normal": pair["normal"], "laplace": (split, pair["laplace"][1])})
    pd.testing.assert_frame_equal(result.frame, compared(pair).frame)


def test_one_model_can_be_plotted(pair):
    plots = pytest.importorskip("arviz_plots")
    result = compared({"normal": pair["normal"]})
    assert result.frame.weight.to_dict() == {"normal": pytest.approx(1)}
    assert plots.plot_compare(result.frame, backend="none") is not None


def test_models_without_comparable_points_fail_alone(pair):
    rows = fitted(lambda: pm.MvNormal("y", np.zeros(2), np.eye(2), observed=Y))
    potential = fitted(lambda: pm.Potential("fit", -(pm.Normal("mu") ** 2)))
    result = compared({"rows": rows, "potential": potential, **pair})
    assert set(result.frame.index) == set(pair)
    assert "not comparable" in result.failed["rows"]
    assert "Potential" in result.failed["potential"]
    assert compared({"potential": potential}).frame is None


def test_an_unsound_model_gets_no_weight(pair):
    model, trace = pair["normal"]
    trace = trace.copy()
    trace["sample_stats"] = xr.Dataset({"diverging": trace.posterior["mu"] > 0})
    result = compared({"normal": (model, trace), "laplace": pair["laplace"]})
    assert "diverged" in result.results["normal"].problems[0]
    assert result.frame.weight.to_dict() == {"laplace": pytest.approx(1)}


def test_the_whole_table_leaves_out_trials():
    table = np.c_[COUNTS, 100 - COUNTS]
    fits = {
        "own": fitted(lambda: pm.Binomial("y", 100, pm.Uniform("p", shape=6), observed=COUNTS)),
        "chance": fitted(lambda: pm.Multinomial("y", 100, [0.5, 0.5], observed=table)),
    }
    result = compared(fits)
    assert (result.unit, len(result.frame), len(result.notes)) == ("trial", len(fits), 1)
    by_trial = np.log(table / 101).ravel().repeat(table.ravel()) - np.log(0.5)
    assert result.frame.elpd_diff["chance"] == pytest.approx(-by_trial.sum(), abs=0.3)
    assert result.frame.dse["chance"] == pytest.approx(by_trial.std() * 600**0.5, abs=0.05)

    fits["poisson"] = fitted(lambda: pm.Poisson("y", 50, observed=COUNTS))
    result = compared(fits)
    assert result.unit == "observation" and result.results["own"].refits
    assert set(compared(fits, "trial").failed) == {"poisson"}


def test_very_many_trials():
    n, y = 10**9, 4 * 10**8
    fits = {str(p): fitted(lambda p=p: pm.Binomial("y", n, p, observed=y)) for p in (0.3, 0.6)}
    frame = compared(fits, "trial").frame
    gap = stats.binom.logpmf(y, n, 0.6) - stats.binom.logpmf(y, n, 0.3)
    assert frame.elpd_diff["0.6"] == pytest.approx(gap)
    assert frame.dse["0.6"] == pytest.approx(np.sqrt(n * 0.24) * np.log(2 * 0.7 / 0.4))
    assert frame.weight["0.3"] == pytest.approx(2 / 3, abs=0.01)


@pytest.mark.parametrize(("shift", "noted"), [(0.2, True), (3, False)])
def test_weights_of_one_and_zero_are_said_to_be_no_probabilities(shift, noted):
    y, models = stats.norm.ppf((np.arange(40) + 0.5) / 40), {}
    for name, mean in {"right": 0, "shifted": shift}.items():
        with pm.Model() as models[name]:
            pm.Normal("y", mean, 1, observed=y)
    table = mdl.compare(models, criteria=["loo"])
    assert table.loc["right"].loo_weight > 0.99
    assert ("no probabilities" in " ".join(str(table).split())) == noted

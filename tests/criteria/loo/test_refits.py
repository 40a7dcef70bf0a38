"""Points with a high Pareto k are left out afresh."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl.criteria.loo.elpd import LooRefitWarning
from tests import reference_models as ref
from tests.criteria.evidence.traces import trace_of


def with_an_outlier(rows, size):
    """A regression of known noise, its exact draws, and its exact LOO."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(rows, size)), rng.normal(size=rows)
    x[0], y[0] = (rows / size) ** 0.5, 15
    covariance = np.linalg.inv(np.eye(size) + x.T @ x)
    mean, leverage = covariance @ x.T @ y, (x @ covariance * x).sum(1)
    exact = stats.norm.logpdf((y - x @ mean) / (1 - leverage), 0, (1 - leverage) ** -0.5)
    model = ref.model_of(lambda: pm.Normal("y", x @ pm.Normal("b", shape=size), observed=y))
    return (
        model,
        lambda rng: trace_of({"b": rng.multivariate_normal(mean, covariance, 4000)}),
        exact,
    )


@pytest.mark.parametrize(("rows", "size"), [(300, 2), (300, 36)])
def test_one_outlier_does_not_void_the_rest(rows, size):
    model, trace, exact = with_an_outlier(rows, size)
    with pytest.warns(LooRefitWarning, match=f"of {rows} observations"):
        result = mdl.loo(model, trace(np.random.default_rng(1)), random_seed=0)
    assert not result.warning
    assert result.elpd_i[0] == pytest.approx(exact[0], abs=0.03)
    assert result.elpd == pytest.approx(exact.sum(), abs=0.01 * size + 0.1)


def test_forgetting_by_cell():
    models = {"power": ref.forgetting("power"), "exponential": ref.forgetting("exponential")}
    table = mdl.compare(models, criteria=["loo"], loo_unit="observation", random_seed=0)
    np.testing.assert_allclose(table["elpd_loo"], [-23.939, -53.379], atol=0.2)
    assert "afresh" in table.at["power", "notes"] and table["loo_weight"].notna().all()


def test_a_point_that_alone_informs_a_flat_prior_stays_unsound():
    model = ref.model_of(
        lambda: pm.Normal("y", pm.Flat("m", shape=2)[[0, 0, 0, 1]], observed=[0, 1, 0, 2])
    )
    table = mdl.compare({"m": model}, criteria=["loo"], random_seed=0)
    assert table["elpd_loo"].isna().all() and "afresh either" in table.at["m", "notes"]


@pytest.mark.slow
def test_two_standard_errors_cover():
    model, trace, exact = with_an_outlier(30, 1)
    tables = [
        mdl.compare(
            {"m": model}, {"m": trace(np.random.default_rng(s))}, criteria=["loo"], random_seed=s
        )
        for s in range(50)
    ]
    assert (
        sum(abs(t["elpd_loo"].item() - exact.sum()) < 2 * t["elpd_mcse"].item() for t in tables)
        >= 44
    )

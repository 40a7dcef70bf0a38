import pickle

import arviz_stats as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import special, stats

from pymc_mdl.core.errors import (
    ArgumentError,
    NoLikelihoodError,
    TooLargeError,
    UnsoundEstimateWarning,
    UnsupportedModelError,
)
from pymc_mdl.criteria.loo.elpd import LooRefitWarning, LooUnitWarning, loo
from pymc_mdl.criteria.loo.points import points_of
from pymc_mdl.criteria.loo.smoothing import leave_out
from pymc_mdl.model.density import joint_density
from pymc_mdl.model.reading import read_model
from pymc_mdl.posterior.trace import Posterior
from tests.criteria.evidence import cases
from tests.criteria.evidence.traces import trace_of, walked_draws

pytestmark = pytest.mark.filterwarnings("error::pymc_mdl.core.errors.MDLWarning")
Y = np.random.default_rng(0).normal(size=12)


def mean_trace(y=Y):
    precision = 1 + y.size
    return trace_of(
        {"mu": np.random.default_rng(1).normal(y.sum() / precision, precision**-0.5, 4000)}
    )


def exact_elpd(y=Y):
    return stats.norm.logpdf(y, (y.sum() - y) / y.size, np.sqrt(1 + 1 / y.size))


def test_equals_arviz():
    with pm.Model(coords={"row": list("abc"), "column": [5, 6, 7, 8]}) as model:
        pm.Normal("y", pm.Normal("mu"), observed=Y.reshape(3, 4), dims=("row", "column"))
    trace = mean_trace()
    trace["posterior"]["square"] = trace["posterior"]["mu"].cumsum("draw") ** 2
    ours = loo(model, trace)
    pm.compute_log_likelihood(trace, model=model, progressbar=False)
    theirs = az.loo(trace, pointwise=True)
    assert type(ours) is type(theirs)
    for field in ("elpd", "se", "p", "n_samples", "n_data_points", "good_k", "warning"):
        assert ours[field] == pytest.approx(theirs[field], rel=1e-10)
    xr.testing.assert_allclose(ours.elpd_i, theirs.elpd_i)
    xr.testing.assert_allclose(ours.pareto_k, theirs.pareto_k)
    xr.testing.assert_allclose(ours.log_weights, theirs.log_weights, check_dim_order=False)
    assert str(pickle.loads(pickle.dumps(ours))) == str(theirs)


def test_several_variables_initval_and_constant_points():
    with pm.Model() as model:
        mu = pm.Normal("mu", initval=0.5)
        pm.Normal("first", mu, observed=Y[:5])
        pm.Normal("constant", observed=0.3)
        pm.Normal("second", mu, observed=Y[5:])
    result = loo(model, mean_trace())
    expected = np.insert(exact_elpd(), 5, stats.norm.logpdf(0.3))
    np.testing.assert_allclose(result.elpd_i, expected, atol=0.03)


def test_missing_data_are_no_points():
    results = []
    for y in (Y, np.insert(Y, [2, 7], np.nan)):
        with pm.Model():
            pm.Normal("y", pm.Normal("mu"), observed=y)
            results.append(loo(trace=mean_trace()))
    np.testing.assert_allclose(results[0].elpd_i, results[1].elpd_i)


def test_missing_rows_of_a_multivariate_observation():
    y = np.insert(Y.reshape(6, 2), 2, np.nan, axis=0)
    with pm.Model():
        pm.MvNormal("y", pm.Normal("mu") * np.ones(2), np.eye(2), observed=y)
        assert loo(trace=mean_trace()).n_data_points == 6
    model = cases.built("partly_missing_rows")[0]
    with pytest.raises(UnsupportedModelError, match="partly missing"):
        loo(model)


@pytest.mark.parametrize("unit", ["observation", "trial"])
def test_no_free_parameter(unit):
    with pm.Model():
        pm.Binomial("y", 10, 0.3, observed=[2, 6])
        result = loo(loo_unit=unit)
    constant = np.log(special.comb(10, [2, 6])).sum() if unit == "trial" else 0
    assert result.elpd == pytest.approx(stats.binom.logpmf([2, 6], 10, 0.3).sum() - constant)
    assert result.p == pytest.approx(0)


@pytest.mark.parametrize("counts", [[[3, 7], [0, 4]], [[3, 0, 7], [1, 4, 2]]])
def test_trials_equal_the_trial_level_twin(counts):
    counts, rng = np.array(counts), np.random.default_rng(0)
    trace = trace_of({"p": np.stack([rng.dirichlet(1 + row, 4000) for row in counts], axis=1)})
    cell, category = (index.ravel().repeat(counts.ravel()) for index in np.indices(counts.shape))
    likelihoods = [
        lambda p: pm.Categorical("y", p[cell], observed=category),
        lambda p: pm.Multinomial("y", counts.sum(1), p, observed=counts),
    ]
    if counts.shape[1] == 2:
        likelihoods.append(
            lambda p: pm.Binomial("y", counts.sum(1), p[:, 0], observed=counts[:, 0])
        )
    results = []
    for likelihood in likelihoods:
        with pm.Model():
            likelihood(pm.Dirichlet("p", np.ones(counts.shape)))
            results.append(loo(trace=trace, loo_unit="trial"))
    for result in results[1:]:
        np.testing.assert_allclose(result.elpd_i, results[0].elpd_i)
        for field in ("elpd", "se", "p", "n_data_points"):
            assert result[field] == pytest.approx(results[0][field])


def test_trials_of_overdispersed_counts():
    expected = 3 * np.log(4 / 12) + 7 * np.log(7 / 12)
    with pm.Model():
        pm.BetaBinomial("y", n=10, alpha=2, beta=1, observed=3)
        assert loo(loo_unit="trial").elpd == pytest.approx(expected)
    with pm.Model():
        pm.DirichletMultinomial("y", 10, [2, 1], observed=[3, 7])
        assert loo(loo_unit="trial").elpd == pytest.approx(expected)


def test_a_billion_trials_are_not_expanded():
    n, y = 10**9, 3 * 10**8
    with pm.Model():
        pm.Binomial("y", n, pm.Uniform("p"), observed=y)
        trace = trace_of({"p": np.random.default_rng(0).beta(y + 1, n - y + 1, 4000)})
        result = loo(trace=trace, loo_unit="trial")
    exact = y * np.log(y / (n + 1)) + (n - y) * np.log((n - y) / (n + 1))
    assert result.elpd == pytest.approx(exact, abs=0.1)
    assert result.n_data_points == n


BY_TRIAL = {"forgetting_power": -335.146, "forgetting_exponential": -309.108}


@pytest.mark.parametrize(("name", "exact"), BY_TRIAL.items())
def test_forgetting_by_trial(name, exact):
    model = cases.built(name)[0]
    result = loo(model, trace_of(walked_draws(model)), loo_unit="trial")
    assert result.elpd == pytest.approx(exact, abs=0.1)


def test_auto_leaves_out_trials_where_cells_fail():
    with pm.Model() as model:
        pm.Binomial("y", 100, pm.Uniform("p", shape=6), observed=[50] * 6)
    trace = trace_of({"p": np.random.default_rng(0).beta(51, 51, (4000, 6))})
    with pytest.warns(LooUnitWarning):
        assert loo(model, trace).n_data_points == 600
    with pytest.warns(LooRefitWarning):
        by_cell = loo(model, trace, loo_unit="observation", random_seed=0)
    assert by_cell.elpd == pytest.approx(-6 * np.log(101), abs=0.06)


def test_a_single_point_is_marked():
    trace = trace_of({"p": np.random.default_rng(0).beta(3, 9, 4000)})
    with pytest.warns(UnsoundEstimateWarning, match="single point"):
        loo(cases.built("two_of_ten")[0], trace, loo_unit="observation")


def test_too_many_values_are_refused():
    with pm.Model():
        pm.Normal("y", pm.Normal("mu"), 1e4, observed=np.zeros(200_000))
        trace = trace_of({"mu": np.random.default_rng(0).normal(size=4000)})
        description = read_model(None)
    density = joint_density(description, description.free)
    posterior = Posterior(
        density, trace.posterior["mu"].values.reshape(-1, 1), np.random.SeedSequence(0)
    )
    with pytest.raises(TooLargeError, match="thinned"):
        leave_out(points_of(description, "observation"), posterior)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["forgetting_power", "forgetting_exponential"])
def test_forgetting_without_a_trace(name):
    result = loo(cases.built(name)[0], loo_unit="trial", random_seed=0, cores=1)
    assert result.elpd == pytest.approx(BY_TRIAL[name], abs=0.1)


def test_a_summed_logp_is_not_counted_once_an_observation():
    def summed(y, mu):
        return pm.logp(pm.Normal.dist(mu), y).sum(keepdims=True)

    with pm.Model(), pytest.raises(NoLikelihoodError, match="one value an observation"):
        pm.CustomDist("y", 0.0, logp=summed, observed=Y)
        loo()


def test_refusals():
    with pm.Model() as model:
        mu = pm.Normal("mu")
        with pytest.raises(NoLikelihoodError):
            loo()
        pm.Potential("fit", -pt.sqr(mu))
        with pytest.raises(NoLikelihoodError, match="Potential"):
            loo()
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=Y)
    with pytest.raises(ArgumentError, match="'observation'"):
        loo(model, loo_unit="cell")
    with pytest.raises(UnsupportedModelError, match="Binomial or Multinomial"):
        loo(model, loo_unit="trial")

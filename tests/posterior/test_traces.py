import copy

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from pymc_mdl.core.errors import ArgumentError, TraceMismatchError, UnsoundEstimateWarning
from pymc_mdl.core.seeds import root_seed
from pymc_mdl.criteria.evidence import evidence
from pymc_mdl.model.reading import read_model
from pymc_mdl.posterior.trace import posterior_for
from tests.criteria.evidence import cases
from tests.criteria.evidence.traces import trace_of

pytestmark = pytest.mark.filterwarnings("error::pymc_mdl.core.errors.MDLWarning")
TRUTH = stats.betabinom.logpmf([2, 7], 10, 2, 2).sum()


def rates(a=2, y=(2, 7)):
    with pm.Model(coords={"group": ["young", "old"]}) as model:
        p = pm.Beta("p", a, 2, dims="group")
        pm.Binomial("y", pm.Data("n", np.array([10, 10])), p, observed=list(y))
    return model


def exact_draws(count=2000):
    return {"p": np.random.default_rng(0).beta([4, 9], [10, 5], (count, 2))}


@pytest.fixture(scope="module")
def sampled():
    return pm.sample(500, chains=2, cores=1, model=rates(), nuts_sampler="pymc", **QUIET)


QUIET = {"random_seed": 0, "quiet": True, "compute_convergence_checks": False}
FORMS = {
    "whole": lambda trace: trace,
    "posterior group": lambda trace: trace.posterior,
    "dataset": lambda trace: trace.posterior.to_dataset(),
    "one chain": lambda trace: trace.sel(chain=[1]),
    "chain dropped": lambda trace: trace.sel(chain=1),
    "thinned": lambda trace: trace.sel(draw=slice(None, None, 5)),
    "transposed": lambda trace: trace.posterior.to_dataset().transpose("group", "draw", "chain"),
    "stacked": lambda trace: trace.posterior.to_dataset().stack(sample=("chain", "draw")),
    "coords reordered": lambda trace: trace.posterior.to_dataset().sortby("group"),
    "single precision": lambda trace: trace.posterior.to_dataset().astype("float32"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_a_trace(sampled, form):
    result = evidence(rates(), FORMS[form](sampled), random_seed=0)
    assert result.value == pytest.approx(TRUTH, abs=0.02)


def test_saved_trace_and_same_seed(sampled, tmp_path):
    before = copy.deepcopy(sampled)
    sampled.to_netcdf(tmp_path / "my trace.nc")
    expected = evidence(rates(), sampled, random_seed=3)
    assert evidence(rates(), tmp_path / "my trace.nc", random_seed=3) == expected
    assert evidence(rates(), sampled, random_seed=4) != expected
    assert sampled.identical(before)


@pytest.mark.parametrize("content", [None, b"", b"p,q\n0.1,0.2\n"])
def test_unreadable_file(tmp_path, content):
    if content is not None:
        (tmp_path / "trace.nc").write_bytes(content)
    with pytest.raises(ArgumentError, match="could not be read as netCDF"):
        evidence(rates(), str(tmp_path / "trace.nc"))


def test_too_few_draws():
    with pytest.raises(ArgumentError, match="at least"):
        evidence(rates(), trace_of(exact_draws(20)))


def test_other_data(sampled):
    with pytest.raises(TraceMismatchError, match="other values of 'y'"):
        evidence(rates(y=(2, 8)), sampled)
    model = rates()
    pm.set_data({"n": [10, 12]}, model)
    with pytest.raises(TraceMismatchError, match="other values of 'n'"):
        evidence(model, sampled)


def test_slightly_different_prior_is_told_by_the_stored_density(sampled):
    with pytest.raises(TraceMismatchError, match="stored for 'p'"):
        evidence(rates(a=2.05), sampled)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: {"q": p}, "no draws of 'p'"),
        (lambda p: {"p": p[:, 0]}, "'p' has shape"),
        (lambda p: {"p": p + 0.5}, "'p' that the prior cannot give"),
        (lambda p: {"p": p * np.nan}, "'p' that the prior cannot give"),
        (lambda p: {"p": p**1.4}, "'p' do not follow"),
        (lambda p: {"p": (p + p.mean(0)) / 2}, "'p' do not follow"),
    ],
)
def test_draws_of_another_posterior(change, message):
    with pytest.raises(TraceMismatchError, match=message):
        evidence(rates(), trace_of(change(exact_draws()["p"])))


def test_a_draw_on_a_bound():
    draws = exact_draws()
    draws["p"][5, 0], draws["p"][9, 1] = 0.0, 1.0
    assert evidence(rates(), trace_of(draws), random_seed=0).value == pytest.approx(TRUTH, abs=0.01)


def test_divergences_are_marked():
    trace = trace_of(exact_draws())
    diverging = xr.zeros_like(trace.posterior["p"].isel(p_dim_0=0), bool)
    diverging[0, :3] = True
    trace["sample_stats"] = xr.Dataset({"diverging": diverging})
    with pytest.warns(UnsoundEstimateWarning, match="diverged 3 times.*target_accept"):
        assert not evidence(rates(), trace, random_seed=0).sound


def test_chains_that_disagree_are_marked():
    draws = exact_draws()
    draws["p"][:500] *= 0.5
    with pytest.warns(UnsoundEstimateWarning, match="disagree about 'p'"):
        assert not evidence(rates(), trace_of(draws), random_seed=0).sound


def test_a_mode_that_the_chains_missed_is_included():
    with pm.Model() as model:
        level = pm.Uniform("level", -5, 5)
        pm.Normal("y", pm.math.maximum(level, -2 * level), 0.1, observed=3.0)
    trace = trace_of({"level": np.random.default_rng(0).normal(3, 0.1, 2000)})
    assert evidence(model, trace, random_seed=0).value == pytest.approx(np.log(0.15), abs=0.002)


def test_too_short_a_trace_for_its_dimensions_is_marked():
    with pm.Model() as model:
        cases.regression(200)
    trace = trace_of(cases.regression_draws(200, np.random.default_rng(0), 200), chains=1)
    with pytest.warns(UnsoundEstimateWarning, match="heavy-tailed"):
        assert not evidence(model, trace, random_seed=0).sound


@pytest.mark.slow
@pytest.mark.parametrize(
    "sample",
    [
        lambda: pm.sample(chains=2, cores=1, nuts_sampler="nutpie", **QUIET),
        lambda: pm.sample(3000, chains=2, cores=1, step=pm.Metropolis(), **QUIET),
        lambda: pm.sample_smc(chains=2, cores=1, random_seed=0, progressbar=False),
    ],
    ids=["nutpie", "metropolis", "smc"],
)
def test_other_samplers(sample):
    with rates():
        trace = sample()
        assert evidence(trace=trace, random_seed=0).value == pytest.approx(TRUTH, abs=0.02)
    with pytest.raises(TraceMismatchError, match="'p'"):
        evidence(rates(a=12), trace)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["two_of_ten", "ordered_rates", "outlier_flags"])
def test_same_draws_on_any_cores(name):
    description = read_model(cases.built(name)[0])
    one, two = (
        posterior_for(description, None, seed=root_seed(1), progressbar=False, cores=cores)
        for cores in (1, 2)
    )
    np.testing.assert_array_equal(one.values, two.values)


@pytest.mark.slow
def test_sampling_is_quiet(capfd):
    evidence(rates(), random_seed=0)
    assert capfd.readouterr() == ("", "")

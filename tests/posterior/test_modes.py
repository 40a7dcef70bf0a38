"""A mode with real mass is included, or the value is unsound."""

import functools

import arviz_stats as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import pymc_mdl as mdl
from pymc_mdl.core.errors import UnsoundEstimateWarning
from tests.benchmarks.evidence import hierarchy
from tests.criteria.evidence import multimodal
from tests.criteria.evidence.traces import trace_of

pytestmark = pytest.mark.filterwarnings("error::pymc_mdl.core.errors.MDLWarning")
SLOW = ("nuisances", "vague", "noise", "no gradient", "other sign", "ordered")


@functools.cache
def built(name):
    return multimodal.built(multimodal.TARGETS[name])


def from_stuck_chains(model, known, seed=0):
    trace = trace_of(known.stuck(np.random.default_rng(seed)))
    return mdl.evidence(model, trace, potentials=known.potentials, random_seed=seed)


def assert_right(result, truth):
    assert result.sound
    assert result.se < 0.01
    # The truths are sums over grids.
    assert result.value == pytest.approx(truth, abs=4 * result.se + 1e-4)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * any(word in name for word in SLOW))
        for name in multimodal.TARGETS
    ],
)
def test_chains_in_one_mode(name):
    model, known = built(name)
    result = from_stuck_chains(model, known)
    assert result.diagnostics.redrawn
    assert_right(result, known.truth)


@pytest.mark.slow
def test_without_a_trace():
    model, known = built("higher peak")
    assert_right(mdl.evidence(model, random_seed=0, cores=1), known.truth)


@pytest.mark.parametrize(("share", "shuffled"), [(0.5, False), (0.5, True), (0.3, True)])
def test_chains_in_both_modes(share, shuffled):
    """The first mode has three tenths of the mass."""
    model, known = multimodal.built(lambda: multimodal.two_normals(3, (1.0, 1.0)))
    rng = np.random.default_rng(0)
    x = known.stuck(rng)["x"]
    x[int(share * len(x)) :] *= -1
    result = mdl.evidence(
        model, trace_of({"x": rng.permutation(x) if shuffled else x}), random_seed=0
    )
    assert result.diagnostics.redrawn == (share != 0.3)
    assert_right(result, known.truth)


def test_one_chain_in_a_mode_of_no_mass():
    model, known = multimodal.built(lambda: multimodal.two_normals(3, (1.0, 1.0), (1e-12, 1), 12))
    x = known.stuck(np.random.default_rng(0))["x"]
    x[len(x) // 4 :] *= -1
    assert_right(mdl.evidence(model, trace_of({"x": x}), random_seed=0), known.truth)


def test_a_mode_too_small_to_draw_is_part_of_the_error():
    model, known = multimodal.built(lambda: multimodal.two_normals(2, (1.0, 1.0), (1, 0.001), 14))
    result = from_stuck_chains(model, known)
    assert not result.diagnostics.redrawn
    assert result.se == pytest.approx(0.001, rel=0.2)
    assert result.value == pytest.approx(known.truth, abs=2 * result.se)


def test_same_seed_same_result():
    model, known = built("Cauchy location")
    assert from_stuck_chains(model, known) == from_stuck_chains(model, known)


def test_too_many_modes_are_marked():
    model, known = multimodal.built(lambda: multimodal.signs(10))
    trace = trace_of(known.stuck(np.random.default_rng(0)))
    with pytest.warns(UnsoundEstimateWarning, match="modes at values of 'x'.*too many"):
        mdl.loo(model, trace, random_seed=0)


def groups(count):
    errors = np.linspace(4, 10, count)
    return np.random.default_rng(0).normal(3, np.hypot(7, errors)), errors


def centred_hierarchy(count):
    """The model, and exact draws of it."""
    y, errors = groups(count)
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        pm.Normal("y", pm.Normal("effect", mu, tau, shape=count), errors, observed=y)
    draws = hierarchy(y, errors).draws(np.random.default_rng(0))
    draws["effect"] = draws["mu"][:, None] + draws["tau"][:, None] * draws.pop("z")
    return model, draws


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("count", [8, 200])
def test_the_spike_of_a_funnel_is_no_mode(count):
    model, draws = centred_hierarchy(count)
    trace = trace_of(draws)
    # Leaving out a group's only value is too much for Pareto smoothing, and that is the only note.
    with pytest.warns(UnsoundEstimateWarning, match="^Pareto k"):
        ours = mdl.loo(model, trace, random_seed=0)
    y, errors = groups(count)
    trace["log_likelihood"] = trace_of(
        {"y": stats.norm.logpdf(y, draws["effect"], errors)}
    ).posterior
    assert ours.elpd == pytest.approx(az.loo(trace).elpd, rel=1e-10)


@pytest.mark.slow
def test_a_second_peak_beside_a_hierarchy():
    y, errors = groups(30)
    effects, rng = hierarchy(y, errors), np.random.default_rng(0)
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        pm.Normal("groups", mu + tau * pm.Normal("z", shape=30), errors, observed=y)
        known = multimodal.peak()
    draws = {name: x[: multimodal.DRAWS] for name, x in effects.draws(rng).items()}
    result = mdl.evidence(model, trace_of(draws | known.stuck(rng)), random_seed=0)
    assert_right(result, known.truth + effects.truth)


def test_loo_uses_all_the_modes():
    t = np.linspace(-1, 1, 20)
    y = 4 + 0.6 * t + np.random.default_rng(0).normal(0, 0.5, 20)
    with pm.Model() as model:
        x = pm.Normal("x", 0, 3)
        pm.Normal("y", pt.sqr(x) + 0.3 * x * t, 0.5, observed=y)
    grid = np.linspace(-3, 3, 6001)
    fits = stats.norm.logpdf(y[:, None], grid**2 + 0.3 * grid * t[:, None], 0.5)
    joint = stats.norm.logpdf(grid, 0, 3) + fits.sum(0)
    exact = (special.logsumexp(joint) - special.logsumexp(joint - fits, axis=1)).sum()
    minor = grid * grid[joint.argmax()] < 0
    trace = trace_of({"x": multimodal.on_grid(grid, joint, minor, np.random.default_rng(0))[0]})
    assert mdl.loo(model, trace, random_seed=0).elpd == pytest.approx(exact, abs=0.1)
    table = mdl.compare({"a": model}, {"a": trace}, criteria=["loo"], random_seed=0)
    assert "fresh draws" in " ".join(str(table).split())


@pytest.mark.slow
def test_standard_errors_cover():
    errors, sizes = [], []
    for name in (
        "Cauchy location",
        "unequal signs",
        "opposite angles",
        "wide but low",
        "second solution of a mixture",
    ):
        model, known = built(name)
        results = [from_stuck_chains(model, known, seed) for seed in range(6)]
        errors += [(result.value - known.truth) / result.se for result in results]
        sizes += [result.se for result in results]
    assert (np.abs(errors) < 2).mean() >= 0.9
    assert max(sizes) < 0.002

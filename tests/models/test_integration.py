import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.models import flmp, lim
from tests.models.helpers import evaluate, free_names, log_likelihood, observations

FORMULAS = {flmp: lambda t: t.prod() / (t.prod() + (1 - t).prod()), lim: np.mean}


def expected(build, thetas):
    cells = [FORMULAS[build](np.array(cell)) for cell in itertools.product(*thetas)]
    return np.reshape(cells, [len(theta) for theta in thetas])


@pytest.mark.parametrize("build", [flmp, lim])
@pytest.mark.parametrize("shape", [(2, 2), (2, 8), (3, 1), (2, 3, 4)])
def test_likelihood_is_the_published_formula(build, shape):
    rng = np.random.default_rng(0)
    thetas = [rng.uniform(size=size) for size in shape]
    n = rng.integers(0, 30, shape)
    counts = rng.binomial(n, 0.4)
    point = {f"theta_{i}": theta for i, theta in enumerate(thetas, start=1)}
    truth = stats.binom.logpmf(counts, n, expected(build, thetas)).sum()
    assert log_likelihood(build(counts, n), point) == pytest.approx(truth)


@pytest.mark.parametrize("build", [flmp, lim])
@pytest.mark.parametrize(
    ("pin", "visual", "auditory"),
    [(0.3, [0.6], [0.1, 0.3, 0.9]), (("auditory", 2, 0.3), [0.3, 0.6], [0.1, 0.9])],
)
def test_pin_fixes_one_level(build, pin, visual, auditory):
    model = build(n=10, factors={"visual": ["ba", "da"], "auditory": 3}, pin=pin)
    p = evaluate(model, model["p"], {"theta_visual": visual, "theta_auditory": auditory})
    np.testing.assert_allclose(p, expected(build, [[0.3, 0.6], [0.1, 0.3, 0.9]]))


def test_pinning_a_factor_of_one_level_removes_it():
    assert free_names(lim(n=5, factors=(1, 3), pin=0.5)) == {"theta_2"}


def test_prior_is_uniform_on_the_range():
    theta = flmp(n=5, factors=(2, 2), parameter_range=(0.1, 0.6))["theta_1"]
    assert pm.logp(theta, [0.2, 0.7]).eval(mode="FAST_COMPILE") == pytest.approx(
        [np.log(2), -np.inf]
    )


def test_labels_come_from_a_frame_and_trials_can_be_swapped():
    frame = pd.DataFrame([[1, 2], [3, 4]], index=pd.Index(["ba", "da"], name="visual"))
    model = lim(frame, 5)
    assert model.coords["visual"] == ("ba", "da")
    pm.set_data({"n": np.full((2, 2), 9)}, model=model)
    point = {"theta_visual": [0.5, 0.5], "theta_2": [0.5, 0.5]}
    assert log_likelihood(model, point) == pytest.approx(stats.binom.logpmf(frame, 9, 0.5).sum())


def test_a_design_needs_no_data_and_ignores_the_model_in_context():
    with pm.Model() as outer:
        model = flmp(n=20, factors=(2, 8))
    assert not outer.named_vars
    assert observations(model) == observations(lim(n=20, factors=(2, 8)))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"counts": [[1, 6], [1, 1]]}, DataError, r"counts\[0, 1\] is 6, more than"),
        ({"counts": [[1, -1], [1, 1]]}, DataError, "negative"),
        ({"counts": [[1, 0.5], [1, 1]]}, DataError, "fractional"),
        ({"counts": [[1, None], [1, 1]]}, DataError, "missing"),
        ({"counts": np.ma.masked_equal([[1, 2], [1, 1]], 2)}, DataError, "missing"),
        ({"counts": [[1], [1, 1]]}, DataError, "equal length"),
        ({"counts": [1, 2, 3, 4]}, ArgumentError, "two or more factors"),
        ({"counts": [1, 2, 3, 4], "factors": (2, 2)}, DataError, "one axis for each"),
        ({"factors": (2, 2), "n": [5, 6]}, DataError, "n has shape"),
        ({"factors": (2, 2), "n": None}, ArgumentError, "n is missing"),
        ({"factors": (2, 0)}, ArgumentError, "levels"),
        ({"factors": (10**5, 10**5)}, TooLargeError, "cells"),
        ({"factors": {"p": 2, "q": 2}}, ArgumentError, "'p' is taken"),
        ({"factors": (2, 2), "pin": True}, ArgumentError, "pin"),
        ({"factors": (2, 2), "pin": ("factor_2", 3, 0.5)}, ArgumentError, "level 3"),
        ({"factors": (2, 2), "parameter_range": (0, 2)}, ArgumentError, "parameter_range"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        flmp(**{"n": 5} | arguments)


def test_trials_are_matched_by_their_labels():
    factors = {"visual": ["ba", "da"], "auditory": [1, 2]}
    n = xr.DataArray([[10, 20], [30, 40]], factors)
    assert flmp(n=n, factors=factors)["n"].get_value().tolist() == [[10, 20], [30, 40]]
    for reordered in (n.T, n[::-1], n.to_pandas().iloc[:, ::-1]):
        model = flmp([[1, 2], [3, 4]], reordered, factors=factors)
        assert model["n"].get_value().tolist() == [[10, 20], [30, 40]]
    with pytest.raises(ArgumentError, match="no order"):
        flmp(n=10, factors={"visual": {"ba", "da"}, "auditory": 2})

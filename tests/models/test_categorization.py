import numpy as np
import pandas as pd
import pytensor
import pytest
import xarray as xr
from scipy import stats

from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.models import gcm, prototype
from tests.models.helpers import evaluate, free_names, log_likelihood, observations

RNG = np.random.default_rng(0)
STIMULI = RNG.normal(size=(9, 3))
CATEGORIES = np.array(list("cabbac"))
COUNTS = RNG.integers(0, 20, (9, 3))
POINT = {"c": 1.7, "w": [0.5, 0.2, 0.3], "bias": [0.2, 0.7, 0.1]}
STORED = {"exemplars": STIMULI[:6], "categories": CATEGORIES}


def expected(stored, categories, r, w, bias):
    strength = np.zeros((len(STIMULI), 3))
    for i, stimulus in enumerate(STIMULI):
        for point, category in zip(stored, categories, strict=True):
            distance = np.sum(w * np.abs(stimulus - point) ** r) ** (1 / r)
            strength[i, "abc".index(category)] += np.exp(-POINT["c"] * distance)
    strength *= bias
    return strength / strength.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("r", [0.5, 1, 2, 3.5])
@pytest.mark.parametrize(("attention", "bias"), [(True, False), (True, True), (False, False)])
def test_gcm_is_the_published_formula(r, attention, bias):
    model = gcm(STIMULI, COUNTS, **STORED, r=r, attention=attention, bias=bias)
    w = np.array(POINT["w"]) if attention else 1 / 3
    p = expected(STIMULI[:6], CATEGORIES, r, w, POINT["bias"] if bias else 1)
    truth = stats.multinomial.logpmf(COUNTS, COUNTS.sum(axis=1), p).sum()
    assert log_likelihood(model, POINT) == pytest.approx(truth, rel=1e-10)


def test_prototypes_are_given_or_means():
    means = [STIMULI[:6][category == CATEGORIES].mean(axis=0) for category in "abc"]
    p = expected(means, "abc", 2, np.array(POINT["w"]), 1)
    for model in [
        prototype(STIMULI, COUNTS, **STORED),
        prototype(STIMULI, COUNTS, prototypes=means),
        prototype(STIMULI, COUNTS, prototypes=means[::-1], categories=list("cba")),
    ]:
        np.testing.assert_allclose(evaluate(model, model["p"], POINT), p)


@pytest.mark.parametrize("r", [1, 2, 30])
@pytest.mark.parametrize("w", [[0.4, 0.6], [0.0, 1.0]])
def test_derivatives_are_finite_at_distance_zero(r, w):
    x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = gcm(x, n=10, exemplars=x, categories=[1, 1, 2, 2], r=r)
    gradients = pytensor.grad(model["p"][0, 0], model.free_RVs)
    assert np.isfinite(np.hstack(evaluate(model, gradients, {"c": 1.0, "w": w}))).all()


def test_a_distant_stimulus_does_not_underflow():
    model = gcm([5000.0], n=10, exemplars=[0, 1], categories=[1, 2])
    assert free_names(model) == {"c"}
    assert evaluate(model, model["p"], {"c": 2})[0, 1] == pytest.approx(1 / (1 + np.exp(-2)))


def test_frames_are_matched_by_name():
    stimuli = pd.DataFrame(STIMULI, columns=list("xyz"))
    counts = pd.DataFrame(COUNTS, columns=list("abc"))[list("cab")]
    model = gcm(stimuli, counts, exemplars=stimuli[:6][list("zxy")], categories=CATEGORIES)
    assert model.coords["dimension"] == tuple("xyz")
    plain = gcm(STIMULI, COUNTS, **STORED)
    assert log_likelihood(model, POINT) == pytest.approx(log_likelihood(plain, POINT))


def test_a_design_has_the_trials_asked_for():
    counts = observations(gcm(STIMULI, n=range(9), **STORED))["counts"]
    assert np.sum(counts, axis=1).tolist() == list(range(9))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n": 5}, ArgumentError, "either counts"),
        ({"counts": COUNTS[:, :2]}, DataError, "one column for each"),
        ({"counts": pd.DataFrame(COUNTS, columns=list("abd"))}, DataError, "Rename"),
        ({"exemplars": STIMULI[:6, :2]}, DataError, "3 dimensions"),
        ({"stimuli": STIMULI * np.nan}, DataError, "not a finite number"),
        ({"categories": list("ab")}, ArgumentError, "each of the 6"),
        ({"categories": list("aaaaaa")}, DataError, "one category"),
        ({"categories": [*"aabbc", None]}, DataError, "missing"),
        ({"r": 0}, ArgumentError, "r=0"),
        ({"bias": [0.5, 0.5]}, ArgumentError, "bias="),
        ({"c_range": (0, np.inf)}, ArgumentError, "c_range"),
        ({"stimuli": np.zeros(4000), "exemplars": np.zeros(4000)}, TooLargeError, "limit"),
        (
            {
                "stimuli": pd.DataFrame(STIMULI)[::-1],
                "counts": pd.DataFrame(COUNTS).rename({0: 99}),
            },
            DataError,
            "'0' are missing; '99' are unknown",
        ),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        gcm(**{"stimuli": STIMULI, "counts": COUNTS} | STORED | arguments)


def test_prototype_needs_one_point_a_category():
    with pytest.raises(ArgumentError, match="either prototypes"):
        prototype(STIMULI, COUNTS)
    with pytest.raises(ArgumentError, match="more than one prototype"):
        prototype(STIMULI, COUNTS, prototypes=STIMULI[:6], categories=CATEGORIES)


def test_a_labelled_data_array_is_matched_by_name():
    dims = ("stimulus", "category")
    labelled = xr.DataArray(COUNTS[:, ::-1], {"category": list("cba")}, dims)
    for counts in (labelled, xr.DataArray(COUNTS, dims=dims)):
        assert observations(gcm(STIMULI, counts, **STORED)) == {"counts": COUNTS.tolist()}

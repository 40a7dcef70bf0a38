"""NML against enumeration and published values."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import logsumexp

import pymc_mdl as mdl
from pymc_mdl import errors
from tests import reference_models as ref
from tests.benchmarks import literature
from tests.reference_models import model_of

TIMES, RECALLED = np.array([1, 3, 6, 12]), [9, 7, 4, 2]

EXACT = {
    "one trial": (lambda: ref.binomial(1, 0), 0.6931),
    "ten trials": (ref.binomial, 1.5391),
    "hundred trials": (lambda: ref.binomial(100), 2.5810),
    "as trials": (
        lambda: model_of(lambda: pm.Bernoulli("y", pm.Uniform("p"), observed=np.arange(10) < 2)),
        1.5391,
    ),
    "logit": (lambda: ref.binomial_with(lambda: pm.math.sigmoid(pm.Normal("a"))), 1.5391),
    "blocks add": (lambda: ref.binomial([1, 10, 100], [0, 2, 2]), 0.6931 + 1.5391 + 2.5810),
    "ordered": (lambda: ref.ordered_binomials(2, 10, "transform"), 2.6395),
    "narrow": (lambda: ref.binomial(20, 11, 0.5, 0.6), 0.3080),
    "power": (lambda: ref.forgetting("power", TIMES, RECALLED, 10), 2.6050),
    "exponential": (lambda: ref.forgetting("exponential", TIMES, RECALLED, 10), 2.8624),
    "flmp": (lambda: mdl.models.flmp([[1, 3], [4, 7]], n=8), 5.1223),
    "lim": (lambda: mdl.models.lim([[1, 3], [4, 7]], n=8), 4.0886),
    "no parameter": (lambda: ref.binomial_with(lambda: 0.5), 0.0),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact(name):
    build, expected = EXACT[name]
    result = mdl.nml(build())
    assert result.se == 0 and result.diagnostics["exact"]
    assert result.complexity == pytest.approx(expected, abs=2e-4)
    assert result.value == result.complexity - result.log_likelihood


@pytest.mark.parametrize(("n", "expected"), [(10, 10.61), (100, 24.53), (1000, 41.44)])
def test_free_multinomial(n, expected):
    result = mdl.nml(ref.multinomial(np.bincount(np.arange(n) % 17, minlength=17)))
    assert result.se == 0
    assert result.complexity == pytest.approx(expected, abs=0.005)


def participant(who, **options):
    counts = ref.recognition_counts()
    return ref.recognition_tree(counts.sum() if who is None else counts.loc[who], **options)


@pytest.mark.parametrize(
    ("build", "expected", "own_error"),
    [
        # From 16,000 data sets, with q(y) by quadrature and the maxima by SciPy.
        (lambda: participant(None), 25.170, 0.011),
        (lambda: participant(1), 13.39, 0.02),
        (lambda: participant(1, detect_new=False), 12.71, 0.03),
        (ref.conjoint_recognition, 16.93, 0.03),
        (ref.conjoint_recognition_tree, 16.93, 0.03),
    ],
)
def test_sampled(build, expected, own_error):
    result = mdl.nml(build(), random_seed=0)
    assert result.sound and 0 < result.se <= 0.03
    assert abs(result.complexity - expected) < 3 * np.hypot(result.se, own_error)


@pytest.mark.parametrize("name", ["ordered", "exponential", "flmp", "logit"])
@pytest.mark.parametrize("runs", [1, pytest.param(100, marks=pytest.mark.slow)])
def test_sampling_covers_the_exact_sum(name, runs):
    build, expected = EXACT[name]
    model = build()
    results = [mdl.nml(model, method="sample", random_seed=seed) for seed in range(runs)]
    scores = np.array([(result.complexity - expected) / result.se for result in results])
    assert abs(scores.mean()) < 4 / np.sqrt(runs)
    assert runs == 1 or (abs(scores) <= 2).mean() >= 0.9


def test_data_sets_with_empty_categories_far_in_the_tails():
    first, second = (mdl.nml(literature.build("ratings"), random_seed=seed) for seed in (0, 1))
    assert first.sound and second.sound and first.diagnostics["dropped"] == 0
    assert abs(first.complexity - second.complexity) < 4 * np.hypot(first.se, second.se)


def few_ratings():
    start = np.array([-1.0, 0, 1])
    criteria = pm.Normal("c", start, transform=pm.distributions.transforms.ordered, initval=start)
    old = (criteria - pm.Uniform("d", 0, 4)) / pm.Uniform("sd", 0.5, 2)
    for name, z in (("old", old), ("new", criteria)):
        p = pt.diff(pt.concatenate([[0], pm.math.invprobit(z), [1]]))
        pm.Multinomial(name, 8, p, observed=[2] * 4)


def test_fits_at_infinity_lose_no_data_sets():
    model = model_of(few_ratings)
    exact, sampled = mdl.nml(model), mdl.nml(model, method="sample", tol=0.008, random_seed=0)
    assert exact.se == 0 and abs(sampled.complexity - exact.complexity) < 3 * sampled.se


def test_every_way_to_separate_the_trials_counts():
    # So steep a threshold fits each of the 61 separations perfectly, and nothing else at all.
    x = np.cumsum(np.random.default_rng(0).exponential(1, 60) + 0.03)

    def body():
        pm.Bernoulli("y", logit_p=1000 * (x - pm.Uniform("m", -1, x[-1] + 1)), observed=x > 20)

    result = mdl.nml(model_of(body), random_seed=0)
    assert abs(result.complexity - np.log(61)) < 3 * result.se <= 0.09


def test_poisson_with_a_bounded_rate():
    totals = np.arange(200)
    expected = logsumexp(stats.poisson.logpmf(totals, np.minimum(totals, 21)))
    model = model_of(lambda: pm.Poisson("y", pm.Uniform("rate", 0, 7), observed=[1, 2, 3]))
    result = mdl.nml(model, random_seed=0)
    assert abs(result.complexity - expected) < 4 * result.se


RESPONSES = np.random.default_rng(0).integers(2, size=80)
PREVIOUS = np.r_[0, RESPONSES[:-1]]


@pytest.mark.parametrize(
    "predictor",
    [
        lambda: PREVIOUS,
        lambda: 2.0 * PREVIOUS - 1,
        lambda: np.roll(RESPONSES, 3),
        lambda: np.where(np.arange(80) % 6, PREVIOUS, 0),
        lambda: pm.Data("previous", PREVIOUS),
        lambda: np.where(np.arange(80) % 40, PREVIOUS, 0.5),
    ],
)
def test_lagged_responses_are_refused(predictor):
    model = model_of(
        lambda: pm.Bernoulli("y", logit_p=pm.Uniform("b") * predictor(), observed=RESPONSES)
    )
    with pytest.raises(errors.HiddenDataError):
        mdl.nml(model)


def test_a_lag_in_a_design_matrix_is_refused_and_a_real_predictor_is_not():
    def regression(column):
        design = np.c_[np.ones(80), column]
        return model_of(
            lambda: pm.Bernoulli("y", logit_p=design @ pm.Normal("b", shape=2), observed=RESPONSES)
        )

    with pytest.raises(errors.HiddenDataError):
        mdl.nml(regression(PREVIOUS))
    assert mdl.nml(regression(RESPONSES ^ (np.arange(80) % 10 == 0))).se == 0


def test_a_one_hot_lag_is_refused_and_the_shape_of_the_data_is_not():
    choices = np.random.default_rng(0).integers(3, size=60)
    previous = np.eye(3)[np.roll(choices, 1)]
    with pytest.raises(errors.HiddenDataError):
        mdl.nml(
            model_of(
                lambda: pm.Categorical("y", logit_p=pm.Uniform("b") * previous, observed=choices)
            )
        )

    def shaped():
        y = pm.Data("responses", RESPONSES[:10])
        pm.Bernoulli("y", pm.Uniform("p") * pt.ones_like(y) * pt.ones(y.shape[0]), observed=y)

    assert mdl.nml(model_of(shaped)).complexity == pytest.approx(1.5391, abs=1e-4)


def test_continuous_data_and_too_much_work():
    with pytest.raises(errors.NotRegularError, match="continuous"):
        mdl.nml(model_of(lambda: pm.Normal("y", pm.Uniform("m"), observed=[0.1])))
    with pytest.raises(errors.TooLargeError, match="larger tol"):
        mdl.nml(ref.conjoint_recognition(), tol=1e-5)


def test_unbounded_counts_need_a_finite_volume():
    model = model_of(lambda: pm.Poisson("y", pm.Exponential("rate", 1), observed=[1, 2, 0]))
    with pytest.raises(errors.InfiniteVolumeError, match="rate"):
        mdl.nml(model)


def test_finite_outcomes_need_no_verdict_on_the_volume():
    """The volume is infinite, since the probability winds for ever."""
    model = model_of(lambda: pm.Binomial("y", 10, 0.5 + pt.sin(pm.Normal("w")) / 2, observed=3))
    assert mdl.nml(model).complexity == pytest.approx(1.5391, abs=1e-3)

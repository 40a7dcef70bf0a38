"""NUTS on each builder, against importance sampling or the parameters behind the data."""

import arviz_stats as azs
import numpy as np
import pytest
from scipy import stats

from pymc_mdl.models import flmp, gcm, lim, mpt, prototype
from tests.models.helpers import evaluate, sample
from tests.models.test_restrictions import CUT, NORMALISED, RATES, uniform_points

pytestmark = pytest.mark.slow

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [0.5, 2]])
TASK = {"exemplars": X[:4], "categories": [1, 1, 2, 2], "bias": True}
THETA = {"theta_1": [0.5, 0.8], "theta_2": [0.2, 0.5, 0.7]}
WEIGHTS = {"c": 1.5, "w": [0.7, 0.3], "bias": [0.4, 0.6]}


@pytest.mark.parametrize(("restrictions", "inside", "volume"), [*NORMALISED[:2], *CUT])
def test_ordered_posterior_when_the_data_oppose_the_order(restrictions, inside, volume):
    successes = np.array([6, 5, 4, 3])
    trace = sample(mpt(RATES, np.column_stack([successes, 10 - successes]).ravel(), restrictions))
    assert trace.sample_stats["diverging"].mean() < 0.005
    points = uniform_points(inside)
    weights = stats.binom.pmf(successes[:, None], 10, points).prod(axis=0)
    weights /= weights.sum()
    errors = azs.mcse(trace, var_names=list("abcd"))
    for name, x in zip("abcd", points, strict=True):
        mean = weights @ x
        error = np.hypot(errors[name].item(), np.linalg.norm(weights * (x - mean)))
        assert trace.posterior[name].mean().item() == pytest.approx(mean, abs=4 * error)


@pytest.mark.parametrize(
    ("build", "point"),
    [
        (lambda counts: flmp(counts, 200, factors=(2, 3)), THETA),
        (lambda counts: lim(counts, 200, factors=(2, 3)), THETA),
        (lambda counts: gcm(X, counts, n=200 if counts is None else None, **TASK), WEIGHTS),
        (lambda counts: prototype(X, counts, n=200 if counts is None else None, **TASK), WEIGHTS),
    ],
    ids=["flmp", "lim", "gcm", "prototype"],
)
def test_posterior_finds_the_generating_probabilities(build, point):
    design = build(None)
    p = evaluate(design, design["p"], point)
    trace = sample(build(np.round(200 * p)), draws=500)
    assert trace.sample_stats["diverging"].mean() < 0.01
    draws = trace.posterior["p"]
    assert (abs(draws.mean(("chain", "draw")) - p) < draws.std(("chain", "draw"))).all()

import numpy as np
import pymc as pm
import pytest

from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.curves import best_subset, gaussian_mixture, markov_mixture

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(80, 3)) + 5 * RNG.integers(2, size=(80, 1))
SEQUENCES = [RNG.choice(3, 1 + i % 9, p=np.roll([0.7, 0.2, 0.1], i % 2)) for i in range(80)]
CURVES = {
    "line": lambda: gaussian_mixture(POINTS[:, 0], [1, 2], random_seed=0),
    "space": lambda: gaussian_mixture(POINTS, [1, 2], random_seed=0),
    "chains": lambda: markov_mixture(SEQUENCES, [1, 2], random_seed=0),
    "subsets": lambda: best_subset(POINTS[:, 1:], POINTS[:, 0], [0, 2]),
}


@pytest.mark.parametrize("name", CURVES)
def test_model_has_the_fitted_likelihood_and_parameter_count(name):
    curve = CURVES[name]()
    for size, fit in curve.fits.items():
        with pm.Model() as outer:
            model = curve.to_model(size)
        assert not outer.named_vars
        (observed,) = model.observed_RVs
        terms = pm.logp(observed, model.rvs_to_values[observed]).eval(
            fit.point, mode="FAST_COMPILE"
        )
        assert terms.shape == (80,)
        assert terms.sum() == pytest.approx(fit.log_lik)
        assert sum(value.size for value in model.initial_point().values()) == curve.table.k[size]


def test_priors_are_replaced_by_name():
    curve = CURVES["subsets"]()
    model = curve.to_model(
        2, {"coefficients": lambda name, dims: pm.Laplace(name, 0, 1, dims=dims)}
    )
    assert pm.logp(model["coefficients"], [1, 2]).eval().sum() == pytest.approx(-3 - 2 * np.log(2))
    with pytest.raises(ArgumentError, match="unknown name 'beta'"):
        curve.to_model(2, {"beta": lambda name, dims: pm.Normal(name)})
    with pytest.raises(ArgumentError, match="functions"):
        curve.to_model(2, {"sigma": pm.HalfNormal.dist()})
    with pytest.raises(ArgumentError, match="not fitted"):
        curve.to_model(1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["space", "chains"])
def test_model_samples_around_the_fit(name):
    fit = CURVES[name]().fits[2]
    with fit.to_model():
        trace = pm.sample(
            300, tune=300, chains=1, initvals=fit.point, random_seed=0, progressbar=False
        )
        trace = pm.compute_log_likelihood(trace, progressbar=False)
    (terms,) = trace["log_likelihood"].data_vars.values()
    assert terms.shape == (1, 300, 80)
    assert fit.log_lik - 20 < terms.sum() / 300 < fit.log_lik

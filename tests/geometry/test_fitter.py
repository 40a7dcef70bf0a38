"""Batches of hard fits, against least squares, closed forms and fine grids."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.fitter import Fitter
from tests.reference_models import model_of

YEAR = np.arange(1981.0, 2021)
Z = (YEAR - YEAR.mean()) / YEAR.std()


def fitted(body, data):
    """The largest log likelihood of each row of `data`, as NML and recovery find it."""
    [block] = Analysis.of(model_of(body), None, None, 0).structure.blocks
    summary, constant = block.likelihood.summarise({"y": data.T})
    fitter = Fitter(block)
    found = fitter.fit(summary, fitter.starts_needed(summary))
    assert found.converged.all()
    return found.value + constant


def least_squares(y, degree):
    residuals = y - np.polyval(np.polyfit(Z, y, degree), Z)
    return stats.norm.logpdf(residuals, 0, residuals.std()).sum()


@pytest.mark.parametrize("degree", [3, 4])
def test_collinear_coefficients_inside_and_on_a_face(degree):
    data = np.outer([1, -1] * 3, Z**degree) + np.random.default_rng(0).normal(0, 0.5, (6, 40))

    def body():
        b = pt.concatenate([pm.Uniform("top", 0, 1, shape=1), pm.Normal("b", shape=degree)])
        pm.Normal("y", np.vander(YEAR, degree + 1) @ b, pm.HalfNormal("s"), observed=data[0])

    expected = [least_squares(y, degree - i % 2) for i, y in enumerate(data)]
    assert fitted(body, data) == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The fit was still improving")
@pytest.mark.parametrize("degree", [3, 4])
def test_a_valley_too_thin_for_double_precision_is_never_a_silent_miss(degree):
    y = Z**degree + np.random.default_rng(0).normal(0, 0.5, 40)
    width = 3 * abs(np.polyfit(YEAR, y, degree)).max()

    def body():
        b = pm.Uniform("b", -width, width, shape=degree + 1)
        pm.Normal("y", np.vander(YEAR, degree + 1) @ b, pm.HalfNormal("s"), observed=y)

    fit = mdl.mle(model_of(body), random_seed=0)
    is_right = fit.log_likelihood == pytest.approx(least_squares(y, degree), abs=0.01)
    assert is_right or not fit.diagnostics["converged"]


def test_each_data_set_moves_the_support_for_itself():
    rng = np.random.default_rng(0)
    data = rng.uniform(-0.49, 0.49, (6, 30)) + rng.normal(0, 3, (6, 1))

    def body():
        low = pm.Normal("low", 0, 5)
        pm.Uniform("y", low, low + pm.Uniform("width", 0.5, 1), observed=data[0])

    assert fitted(body, data) == pytest.approx(-30 * np.log(np.ptp(data, axis=1)), abs=1e-4)


def test_a_peak_at_every_observation():
    data = np.random.default_rng(0).normal(100, 30, (50, 7))
    grid = data[..., None] + np.linspace(-2, 2, 2001)
    heights = stats.cauchy.logpdf(data.T[..., None, None], grid, 0.5).sum(0)
    found = fitted(lambda: pm.Cauchy("y", pm.Normal("m", 0, 50), 0.5, observed=data[0]), data)
    assert found == pytest.approx(heights.max((1, 2)), abs=1e-3)

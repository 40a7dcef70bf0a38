"""Made-up twins of the shared recognition and categorisation data, with truths from SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import pymc_mdl as mdl
from tests import reference_models as ref
from tests.quadrature import similarity_complexity

OLD = np.array([6, 15, 30, 45, 54])
NEW = OLD[::-1]
HITS, ALARMS = np.array([2, 9, 21, 37, 50]), np.array([3, 6, 8, 7, 4])
COUNTS = np.column_stack([HITS, OLD - HITS, ALARMS, NEW - ALARMS]).ravel()


def recognition_complexity(ordered=False, detect_new=True):
    """By Sobol points from an arcsine distribution."""
    k = 6 + detect_new
    theta = np.sin(np.pi / 2 * stats.qmc.Sobol(k, rng=0).random(2**16)) ** 2
    weights = (np.pi * np.sqrt(theta * (1 - theta))).prod(1) / (120 if ordered else 1)
    g = np.sort(theta[:, :5]) if ordered else theta[:, :5]
    old, new = theta[:, 5:6], theta[:, 6:] if detect_new else np.zeros((len(g), 1))
    slopes, rows = np.zeros((len(g), 10, 7)), np.arange(5)
    slopes[:, rows, rows], slopes[:, :5, 5] = 1 - old, 1 - g
    slopes[:, rows + 5, rows], slopes[:, 5:, 6] = 1 - new, -g
    p = np.hstack([old + (1 - old) * g, (1 - new) * g])
    misses = np.hstack([(1 - old) * (1 - g), 1 - (1 - new) * g])
    factor = slopes[..., :k] * np.sqrt(np.append(OLD, NEW) / (p * misses))[..., None]
    roots = abs(np.diagonal(np.linalg.qr(factor, mode="r"), axis1=1, axis2=2)).prod(1)
    return np.log(np.mean(roots * weights)) - k / 2 * np.log(2 * np.pi)


def recognition_maximum(detect_new=True):
    def misfit(x):
        hits = stats.binom.logpmf(HITS, OLD, x[0] + (1 - x[0]) * x[2:])
        return -np.sum(hits + stats.binom.logpmf(ALARMS, NEW, (1 - x[1] * detect_new) * x[2:]))

    fit = optimize.minimize(misfit, np.full(7, 0.5), bounds=[(1e-6, 1 - 1e-6)] * 7)
    assert (np.diff(fit.x[2:]) > 0).all(), "It must be the ordered model's maximum too."
    return -fit.fun


@pytest.mark.parametrize("options", [{}, {"ordered": True}, {"detect_new": False}])
def test_recognition(options):
    complexity = recognition_complexity(**options)
    maximum = recognition_maximum(options.get("detect_new", True))
    for build in (ref.recognition, ref.recognition_tree):
        result = mdl.fia(build(COUNTS, **options), tol=0.005, random_seed=0)
        assert result.sound
        assert result.complexity == pytest.approx(complexity, abs=4 * result.se + 0.003)
        assert result.log_likelihood == pytest.approx(maximum, abs=1e-3)


def test_nml_charges_the_nested_model_less_where_fia_does_not():
    models = {"two": ref.recognition(COUNTS), "one": ref.recognition(COUNTS, detect_new=False)}
    table = mdl.compare(models, criteria=["fia", "nml"], random_seed=0, progressbar=False)
    assert table.at["one", "complexity"] > table.at["two", "complexity"]
    # NML depends on the numbers of trials alone, and these are participant 1's of test_nml.py.
    for name, expected, own_error in [("two", 13.39, 0.02), ("one", 12.71, 0.03)]:
        error = np.hypot(table.at[name, "nml_se"], own_error)
        assert table.at[name, "nml_complexity"] == pytest.approx(expected, abs=3 * error)


def test_a_frame_of_participants_with_their_own_totals():
    frame = pd.DataFrame([COUNTS, 2 * COUNTS], columns=[f"c{i}" for i in range(20)])
    text = "\n\n".join("\n".join(tree) for tree in ref.RECOGNITION_TREES)
    model = mdl.models.mpt(text, frame.iloc[0], categories=frame.columns)
    table = mdl.compare_each({"2ht": model}, frame, criteria=["fia"], random_seed=0)
    assert table["log_lik"].iloc[0] == pytest.approx(recognition_maximum(), abs=1e-3)
    expected = recognition_complexity() + np.array([0, 3.5 * np.log(2)])
    np.testing.assert_allclose(table["complexity"], expected, atol=0.03)


@pytest.mark.parametrize("c_max", [2, 20])
@pytest.mark.parametrize("kind", ["exemplars", "means"])
def test_categorisation(kind, c_max):
    stimuli = np.random.default_rng(0).normal(size=(9, 2))
    stored, labels = stimuli[:6], np.arange(6) // 2
    build = mdl.models.gcm if kind == "exemplars" else mdl.models.prototype
    model = build(stimuli, n=20, exemplars=stored, categories=labels, c_range=(0, c_max))
    if kind == "means":
        stored, labels = stored.reshape(3, 2, 2).mean(1), np.arange(3)
    result = mdl.fia(model, tol=0.005, random_seed=0)
    expected = similarity_complexity(stimuli, stored, labels, 20, c_max)
    assert result.sound and result.k == 2
    assert result.complexity == pytest.approx(expected, abs=4 * result.se + 1e-3)

"""Two reported standard errors must hold the truth in nine runs of ten."""

import numpy as np
import pymc as pm
import pytest

from pymc_mdl.criteria.evidence import evidence
from tests.criteria.evidence import cases
from tests.criteria.evidence.traces import trace_of

RUNS = 40
CHAINS = 4


def errors_in_standard_errors(model, truth, traces):
    results = [evidence(model, trace, random_seed=seed) for seed, trace in enumerate(traces)]
    return np.array([(result.value - truth) / result.se for result in results])


def test_on_exact_draws():
    with pm.Model() as model:
        truth = cases.regression(2)
    rng = np.random.default_rng(0)
    traces = (trace_of(cases.regression_draws(2, rng, 1000)) for _ in range(100))
    errors = errors_in_standard_errors(model, truth, traces)
    assert (np.abs(errors) < 2).mean() >= 0.9
    assert errors.std() > 0.5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_mdl.core.errors.UnsoundEstimateWarning")
def test_on_nuts_draws():
    errors = {}
    for name in (
        "two_of_ten",
        "conjugate_regression",
        "dirichlet_multinomial",
        "eight_schools_non_centred",
        "ordered_different_priors",
        "invalid_probability",
    ):
        model, truth, _ = cases.built(name)
        starts = {"mu": [-1, 1]} if name.startswith("ordered") else None
        trace = pm.sample(
            chains=RUNS * CHAINS,
            cores=1,
            model=model,
            initvals=starts,
            random_seed=0,
            quiet=True,
            compute_convergence_checks=False,
        )
        runs = (trace.isel(chain=slice(i * CHAINS, (i + 1) * CHAINS)) for i in range(RUNS))
        errors[name] = errors_in_standard_errors(model, truth, runs)
    covered = {name: (np.abs(z) < 2).mean() for name, z in errors.items()}
    assert np.mean(list(covered.values())) >= 0.9, covered

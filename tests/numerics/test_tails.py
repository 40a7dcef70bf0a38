import numpy as np
import pytest
from scipy import stats

from pymc_mdl.numerics.tails import pareto_k

LEVELS = (np.arange(100_000) + 0.5) / 100_000


@pytest.mark.parametrize("offset", [0, -5000])
@pytest.mark.parametrize("shape", [0, 0.3, 0.7, 1.5])
def test_recovers_the_shape(shape, offset):
    log_weights = np.log(stats.genpareto(shape).ppf(LEVELS)) + offset
    assert pareto_k(log_weights) == pytest.approx(shape, abs=0.02)


def test_equal_weights_have_no_tail_and_few_give_no_assurance():
    assert pareto_k(np.zeros(1000)) == -np.inf
    assert pareto_k(np.arange(10.0)) == np.inf
    assert pareto_k(np.append(np.zeros(1000), 20)) == np.inf

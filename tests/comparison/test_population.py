import numpy as np
import pytest
from scipy import stats

from pymc_mdl.comparison.population import population, population_error
from pymc_mdl.core.errors import ArgumentError, DataError, UnsoundEstimateWarning
from tests.plots.results import participants

LENGTHS = np.array(
    [(0, 2, 3), (0, 1.5, 4), (0, 3, 1), (0, 2.5, 2), (0, 0.5, 6), (0, 4, 2), (30, 0, 12), (1, 2, 0)]
)
REFERENCE = [[0.6666, 0.2130, 0.1204], [0.9490, 0.0412, 0.0099], [0.7249, 0.1475, 0.1276]]


def test_reference_values():
    table = participants(LENGTHS, "abc")
    assert table.totals["fia"].idxmin() == "b" and "0.725" in str(table)
    for shares in (table.population(), table.population("aic")):
        assert list(shares) == ["frequency", "exceedance", "protected_exceedance"]
        np.testing.assert_allclose(shares.T, REFERENCE, atol=5e-5)


def test_what_qualifies_a_population_is_said():
    with pytest.warns(UnsoundEstimateWarning, match="covers only 8"):
        shares = (table := participants([*LENGTHS, (0, np.nan, 50)], "abc")).population()
    np.testing.assert_allclose(shares.T, REFERENCE, atol=5e-5)
    assert table.summary().at["a", "FIA frequency (n = 8)"] == "0.667"
    for cause, table in {
        "unsound for 1": participants(LENGTHS, "abc", unsound=[3]),
        "Monte Carlo": participants(np.zeros((30, 2)), "ab", se=0.03),
    }.items():
        with pytest.warns(UnsoundEstimateWarning, match=cause):
            table.population()
        assert table.summary()["FIA exceedance"].str.endswith("*").all() and cause in str(table)
    with pytest.raises(ArgumentError, match="'loo'"):
        table.population("loo")
    with pytest.raises(DataError, match="No participant has FIA"):
        (table := participants([(0, np.nan)], "ab")).population()
    assert table.summary().empty and "1 participants" in str(table)


@pytest.mark.parametrize("wins", [(1, 0), (7, 3), (0, 40), (5100, 4900)])
def test_certain_participants_give_the_beta_posterior(wins):
    n, beta = sum(wins), stats.beta(wins[0] + 1, wins[1] + 1)
    risk = 1 / (1 + 1 / (n + 1) / stats.binom.pmf(wins[0], n, 0.5))
    expected = [beta.mean(), beta.sf(0.5), (1 - risk) * beta.sf(0.5) + risk / 2]
    loss = np.repeat([[0, 1e4], [1e4, 0]], wins, axis=0)
    np.testing.assert_allclose(population(loss)[0], expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_exceedance_is_the_dirichlets_and_order_and_origin_change_nothing(seed):
    rng = np.random.default_rng(seed)
    n, models = rng.integers(1, 60), seed + 1
    loss = rng.normal(0, 3, (n, models))
    result, order = population(loss), rng.permutation(models)
    largest = rng.dirichlet(result[:, 0] * (n + models), 40_000).argmax(1)
    np.testing.assert_allclose(result[:, 1], np.bincount(largest, None, models) / 40_000, atol=0.01)
    np.testing.assert_allclose(result.sum(0), 1)
    moved = population(loss[::-1, order] + rng.normal(0, 1e5, (n, 1)))
    np.testing.assert_allclose(moved, result[order], atol=1e-6)


def test_a_shared_error_does_not_average_out():
    assert population_error(np.zeros((500, 2)), np.full((500, 2), 0.01)) > 0.3
    assert population_error(LENGTHS, np.full((8, 3), 0.01)) < 0.01
    assert population_error(LENGTHS, np.zeros((8, 3))) == 0

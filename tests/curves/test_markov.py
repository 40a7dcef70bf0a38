from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from pymc_mdl.core.errors import DataError, TooLargeError
from pymc_mdl.curves import markov_mixture
from tests.curves.known import MSNBC_BEST, read_msnbc
from tests.shared_data import data_path

pytestmark = pytest.mark.filterwarnings("error")


def simulate(seed, chains, states, n=400):
    rng = np.random.default_rng(seed)
    initial = rng.dirichlet(np.ones(states), chains)
    transitions = rng.dirichlet(np.full(states, 0.5), (chains, states))
    sequences = []
    for chain in rng.integers(chains, size=n):
        sequence = [rng.choice(states, p=initial[chain])]
        for u in rng.random(rng.integers(30)):
            sequence.append(np.searchsorted(transitions[chain, sequence[-1]].cumsum()[:-1], u))
        sequences.append(sequence)
    return sequences, (np.full(chains, 1 / chains), initial, transitions)


def log_lik(sequences, weights, initial, transitions):
    return sum(
        np.log(weights @ (initial[:, s[0]] * transitions[:, s[:-1], s[1:]].prod(axis=1)))
        for s in sequences
    )


def test_one_chain_is_the_closed_form():
    sequences = ["abca", "b", "aab", "ccd", "b"]
    steps = Counter(step for s in sequences for step in pairwise("^" + s))
    leaving = Counter(source for source, _ in steps.elements())
    expected = sum(n * np.log(n / leaving[source]) for (source, _), n in steps.items())
    curve = markov_mixture(sequences, [1])
    assert curve.table.loc[1, "log_lik"] == pytest.approx(expected)
    assert curve.table.loc[1, "bic"] == pytest.approx(-2 * expected + 15 * np.log(5))
    assert curve.fits[1].states == tuple("abcd")
    np.testing.assert_allclose(curve.fits[1].initial, [[0.4, 0.4, 0.2, 0]])
    np.testing.assert_allclose(
        curve.fits[1].transitions[0, [0, 3]], [[1 / 3, 2 / 3, 0, 0], [0.25] * 4]
    )


@pytest.mark.parametrize(("chains", "states"), [(1, 3), (2, 2), (3, 4), (5, 5)])
def test_finds_the_chains_and_reports_the_likelihood_of_its_fits(chains, states):
    sequences, truth = simulate(chains, chains, states)
    curve = markov_mixture(sequences, range(1, chains + 4), random_seed=0)
    assert curve.best == chains
    assert curve.table["log_lik"].is_monotonic_increasing
    assert curve.fits[chains].log_lik > log_lik(sequences, *truth)
    for fit in curve.fits.values():
        assert fit.log_lik == pytest.approx(
            log_lik(sequences, fit.weights, fit.initial, fit.transitions)
        )
        np.testing.assert_allclose(fit.transitions.sum(axis=-1), 1)
    assert markov_mixture(sequences, range(1, 16), search="bounded", random_seed=0).best == chains


def test_labels_and_containers_change_nothing():
    sequences, _ = simulate(0, 2, 3, n=60)
    expected = markov_mixture(sequences, [1, 2], random_seed=0).table
    forms = [
        ["".join("abc"[i] for i in s) for s in sequences],
        (iter(s) for s in sequences),
        pd.Series([np.array(s) * 10.0 - 5 for s in sequences]),
        [[("page", i) for i in s] for s in sequences],
        [pd.Series([(1, "1", (1,))[i] for i in s]) for s in sequences],
    ]
    for form in forms:
        table = markov_mixture(form, [1, 2], random_seed=0).table
        pd.testing.assert_frame_equal(table, expected, atol=1e-3, rtol=0)


def test_as_many_components_as_sequences():
    curve = markov_mixture(["a" * 5000, "ab" * 5000, "ab" * 5000, "b"], range(1, 5), random_seed=0)
    assert curve.table["log_lik"].is_monotonic_increasing
    assert curve.table.loc[4, "log_lik"] == pytest.approx(np.log(0.25**2 * 0.5**2), abs=1e-2)
    assert curve.fits[4].weights.shape == (4,)


@pytest.mark.slow
def test_msnbc():
    curve = markov_mixture(read_msnbc(data_path("msnbc990928.seq.xz")), range(1, 21), random_seed=1)
    found = curve.table["log_lik"]
    assert curve.fits[1].data.counts.shape[0] == 156_519
    assert found[1] == pytest.approx(MSNBC_BEST[1], abs=0.05)
    assert curve.table.loc[1, "bic"] == pytest.approx(-2 * found[1] + 288 * np.log(989_818))
    assert all(found[size] > 1.0005 * best for size, best in MSNBC_BEST.items())
    assert curve.best == 20


@pytest.mark.slow
def test_msnbc_bic_turns_between_25_and_60():
    sequences = read_msnbc(data_path("msnbc990928.seq.xz"))
    bic = markov_mixture(sequences, [20, 25, 40, 60], random_seed=1).table["bic"]
    assert bic[20] > bic[25] > bic[40] < bic[60]


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        ([[1, 2], [], [1]], "position 1 is empty"),
        ([], "no sequences"),
        ([1, 2, 1], "not a sequence"),
        ([{1, 2}, {2}], "not a sequence"),
        ("abab", "list of sequences"),
        ({"ann": [1, 2], "bob": [2]}, "list of sequences"),
        (["1 2 2", "2 1"], "Split it"),
        ([[1, 2], [2, None]], "position 1 has a missing"),
        (pd.DataFrame([[1, 2], [2, np.nan]]), "position 1 has a missing"),
        (np.ma.masked_equal([[1, 2], [2, 0]], 0), "label"),
        ([[1, np.inf], [2]], "infinite"),
        ([[[1], [2]], [[1]]], "cannot be a state"),
        ([[1, 1], [1]], "two states"),
    ],
)
def test_bad_sequences(sequences, message):
    with pytest.raises(DataError, match=message):
        markov_mixture(sequences, [1, 2])


def test_too_many_states():
    with pytest.raises(TooLargeError, match="501 distinct labels"):
        markov_mixture([range(501)], [1])

"""Multinomial outcomes against a list of every sequence of trials."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from pymc_mdl.numerics.integrate import outcomes


def tables(total, size):
    sequences = product(range(size), repeat=total)
    return Counter(tuple(map(sequence.count, range(size))) for sequence in sequences)


def test_every_table_comes_once_with_its_multiplicity():
    totals, sizes = np.array([4, 3]), np.array([3, 2])
    pairs = product(tables(4, 3).items(), tables(3, 2).items())
    expected = {a + b: m * n for (a, m), (b, n) in pairs}
    found = outcomes.all_outcomes(totals, sizes)
    assert found.shape[1] == outcomes.count_outcomes(totals, sizes, 100) == 60
    ways = np.exp(outcomes.log_multiplicity(found, totals))
    assert dict(zip(map(tuple, found.T), ways, strict=True)) == pytest.approx(expected)
    assert outcomes.count_outcomes(totals, sizes, 10) > 10


@pytest.mark.parametrize(("total", "size"), [(5, 1), (1, 6), (10, 2), (6, 3), (4, 5)])
def test_free_multinomial(total, size):
    peaks = [n * np.prod((np.array(t) / total) ** t) for t, n in tables(total, size).items()]
    assert outcomes.free_multinomial_complexity(total, size) == pytest.approx(np.log(sum(peaks)))

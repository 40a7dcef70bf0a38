from itertools import permutations

import numpy as np

from pymc_mdl.numerics.groups import closure, images

START = np.arange(4.0)
GENERATORS = [lambda x: x[[1, 0, 2, 3]], lambda x: np.roll(x, 1)]


def test_a_swap_and_a_turn_give_every_permutation_once():
    steps = closure(GENERATORS, START, lambda x: 10 * x, most=24)
    assert sorted(map(tuple, images(steps, START))) == list(permutations(START))
    assert closure(GENERATORS, START, lambda x: 10 * x, most=23) is None


def test_an_endless_group_is_cut_to_the_members_admitted():
    shifts = [lambda x: x + 1, lambda x: x - 1 + 1e-5]
    steps = closure(shifts, np.zeros(1), lambda x: 1e3 * x, 100, lambda x: abs(x[0]) < 2.5)
    np.testing.assert_allclose(np.sort(images(steps, np.zeros(1)), None), range(-2, 3), atol=1e-4)

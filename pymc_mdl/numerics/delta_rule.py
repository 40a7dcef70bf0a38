"""Recognises the difference of two values that the responses take turns to update.

Its steps do not follow the responses in sign or size. But when one option is chosen twice and
pays the same, the delta rule makes the second step an exact share of the first.
"""

import numpy as np
from scipy.stats import hypergeom

CHANCE = 1e-5
START = 8


def shrinks_on_repeats(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether `x` takes that one share only where `y` has repeated. Both are (series, trial)."""
    steps = np.diff(x)
    with np.errstate(all="ignore"):
        shares = (steps[:, 1:] / steps[:, :-1]).round(5)
    is_share = (shares > 0) & (shares < 1)
    if not is_share.any():
        return False
    levels, counts = np.unique(shares[is_share], return_counts=True)
    hits, repeats = shares == levels[counts.argmax()], y[:, 1:-1] == y[:, :-2]
    # Two values that start equal can at first take each other's steps.
    hits[:, :START] &= repeats[:, :START]
    # A fixed cycle repeats its steps. A good participant's smoothed stimuli hit most repeats.
    is_new = 2 * len(np.unique(steps[:, 1:][hits])) > hits.sum()
    if (
        (hits & ~repeats).any()
        or not is_new
        or (repeats & ~hits).sum() < max(START, hits.sum() / 4)
    ):
        return False
    return bool(hypergeom.pmf(hits.sum(), hits.size, repeats.sum(), hits.sum()) < CHANCE)

"""Recognises an input that is the responses themselves, in any code and at any lag.

Arrays are (series, trial), and a missing response is NaN.
"""

import numpy as np
from scipy.special import gammaln

LONGEST_LAG = 12
MOST_LEVELS, CHECKED = 8, 1000
CHANCE = 3e-4
"""Bounds how often an input that is no echo is taken for one."""


def codes_of(y: np.ndarray) -> list[np.ndarray]:
    """The responses and, for a few categories, whether each was chosen."""
    levels = np.unique(y[~np.isnan(y)])
    if not 2 < len(levels) <= MOST_LEVELS:
        return [y]
    return [y, *(np.where(np.isnan(y), np.nan, y == level) for level in levels)]


def _paired(x: np.ndarray, y: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = x[:, max(shift, 0) :], y[:, max(-shift, 0) :]
    length = min(x.shape[1], y.shape[1])
    seen = ~np.isnan(y[:, :length])
    return x[:, :length][seen], y[:, :length][seen]


def matching_shifts(x: np.ndarray, y: np.ndarray) -> dict[int, float]:
    """Each s for which x[t + s] is a linear code of y[t], and how likely that is by chance."""
    longest = min(LONGEST_LAG, min(x.shape[1], y.shape[1]) // 2)
    x, y = x[:, : CHECKED + longest], y[:, :CHECKED]
    codes, found = codes_of(y), {}
    for shift in sorted(range(-longest, longest + 1), key=abs):
        for code in codes:
            a, b = _paired(x, code, shift)
            if not b.size or b.min() == b.max():
                continue
            off, is_plain = _off_line(a, b), np.array_equal(a, b)
            has_filler = shift > 0 and off.mean() <= 0.25 and _are_fillers(a, off)
            # Any few points can lie on a line.
            if not (is_plain or (len(b) > 5 and (has_filler or not off.any()))):
                continue
            # Responses that follow the input itself match wherever a shift changes nothing.
            changes = np.not_equal(*_paired(x, x, shift))
            nats = min(_surprise(b[~off]), _surprise(changes)) - _surprise(off) * off.any()
            # Long lags, leads and recodings are many and unusual, so they need more evidence.
            tries = shift**2 * (1 if shift > 0 else 30) * (1 if is_plain else 4 * len(codes))
            if (chance := float(tries * np.exp(-nats))) < CHANCE or not off.any():
                found[shift] = chance
                break
    return found


def _are_fillers(x: np.ndarray, off: np.ndarray) -> bool:
    """Whether the misses are the first trials of blocks, which hold no earlier response.

    A good participant's few errors would pass for them, but for their places and their value.
    """
    places = np.flatnonzero(off)
    if len(np.unique(x[off])) != 1:
        return False
    period = np.gcd.reduce(np.diff(places)) if len(places) > 2 else 0
    is_regular = period > 3 and (x[places[0] % period :: period] == x[places[0]]).all()
    return bool(is_regular or x[places[0]] not in x[~off])


def _off_line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which points miss the sloping line that most lie on."""
    steps = np.flatnonzero(np.diff(y))
    slope = np.median(np.diff(x)[steps] / np.diff(y)[steps])
    rest = x - slope * y
    return ~(abs(rest - np.median(rest)) < 1e-6 * abs(slope) * np.ptp(y))


def _surprise(y: np.ndarray) -> float:
    """The nats of a sequence, of which blocked and alternating ones have few."""
    levels, states = np.unique(y, return_inverse=True)
    if (count := len(levels)) > MOST_LEVELS:
        return float(np.log(2) * np.count_nonzero(np.diff(np.sign(np.diff(y)))))
    pairs = np.bincount(states[:-1] * count + states[1:], minlength=count**2).reshape(count, -1)

    def length(table: np.ndarray) -> float:
        """Under Jeffreys' prior for each row's probabilities."""
        totals = gammaln(table.sum(1) + count / 2) - gammaln(count / 2)
        return float(totals.sum() - (gammaln(table + 0.5) - gammaln(0.5)).sum())

    return min(length(pairs) + np.log(count), length(np.bincount(states)[None]))

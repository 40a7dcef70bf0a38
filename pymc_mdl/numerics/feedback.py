"""How much the responses' past explains of what the inputs' own past leaves unexplained.

Arrays are (series, trial, column), and a missing response is NaN.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.special import stdtrit

from pymc_mdl.numerics.echoes import CHANCE, LONGEST_LAG, MOST_LEVELS

FEWEST_TRIALS = 20
MOST_VALUES = 20_000
MOST_INTERACTIONS = 4
LONGEST_PERIOD = 200


def _ranks(x: np.ndarray) -> np.ndarray:
    """Between −½ and ½ in each column, so that no trial stands out. A missing value is 0."""
    ranks = np.zeros(x.shape)
    for column in range(x.shape[-1]):
        values = x[..., column]
        seen = ~np.isnan(values)
        _, place, counts = np.unique(values[seen], return_inverse=True, return_counts=True)
        ranks[..., column][seen] = (counts.cumsum() - counts / 2)[place] / seen.sum() - 0.5
    return ranks


def _views(x: np.ndarray, ranks: np.ndarray) -> Iterator[np.ndarray]:
    """An input's level, the direction of its steps, and whether it moves at all.

    A running mean or a staircase takes steps that shrink, but their direction still shows. A
    learnt value moves only when its option is chosen.
    """
    yield ranks
    if len(np.unique(x)) > 2:
        for moved in [x, abs(x)] if x.min() < 0 < x.max() else [x]:
            steps = np.sign(np.diff(moved, prepend=moved[:, :1]))
            yield steps
        if not steps[:, 1:].all():
            yield abs(steps)


def _a_period_away(x: np.ndarray) -> np.ndarray:
    """The value at the lag at which an input repeats best, as an interleaved design does."""
    trials = x.shape[1]
    lags = np.arange(2, min(trials // 2, LONGEST_PERIOD) + 1)
    period = lags[np.argmin([np.mean(x[:, lag:] != x[:, :-lag]) for lag in lags])]
    repeats = np.mean(x[:, period:] == x[:, :-period]) > 0.5
    # The first period has no past, so the second stands in for it.
    return np.hstack([x[:, period : 2 * period] * repeats, x[:, :-period]])


def _basis(columns: np.ndarray, scale: float) -> np.ndarray:
    q, r, _ = linalg.qr(columns, mode="economic", pivoting=True, check_finite=False)
    return q[:, abs(np.diag(r)) > 1e-7 * scale]


def explained_shares(inputs: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """For each input the least share that the responses' past explains; 0 if it may be none."""
    series, trials, count = inputs.shape
    trials = min(trials, max(MOST_VALUES // (series * count), 400))
    series = min(series, max(MOST_VALUES // (trials * count), 1))
    inputs, shares = inputs[:series, :trials], np.zeros(count)
    lags = int(np.clip(min(series * trials // 16, trials // 4), 1, LONGEST_LAG))
    rows = series * (trials - lags)
    if rows < FEWEST_TRIALS or trials < 4:
        return shares

    def past(x: np.ndarray, depth: int = lags, start: int = 1) -> np.ndarray:
        shifted = [x[:, lags - lag : trials - lag] for lag in range(start, depth + 1)]
        return np.stack(shifted, -1).reshape(rows, -1)

    x, y = _ranks(inputs), _ranks(responses[:series, :trials])
    # Whether a response was right, or won, is its product with an input.
    sides = np.where(x[..., :MOST_INTERACTIONS] > 0, 0.5, -0.5)
    products = (y - y.mean((0, 1)))[..., None] * sides[..., None, :]
    theirs = np.hstack([past(y, max(lags // y.shape[-1], 1)), past(products, 1)])[:, : rows // 4]
    views = [(c, view) for c in range(count) for view in _views(inputs[..., c], x[..., c])]
    depth = int(np.clip(rows // (8 * len(views)), 1, lags))
    shared = past(np.stack([view for _, view in views], -1), depth)[:, : rows // 3]
    student = stdtrit(rows - 1, CHANCE / (2 * len(views) * theirs.shape[1])) ** 2
    critical = rows * student / (rows - 1 + student)
    for column, view in views:
        own = [np.ones((rows, 1)), past(view), past(x[..., column]), shared]
        own.append(past(_a_period_away(view), 0, 0))
        if len(levels := np.unique(x[..., column])) <= MOST_LEVELS:
            # In a fixed cycle each level has its successor, also where trials were lost.
            own.append(past(x[..., column, None] == levels, 1))
        known = _basis(np.hstack(own), rows**0.5)
        target = past(view, 0, 0)[:, 0]
        left, news = (a - known @ (known.T @ a) for a in (target, theirs))
        if left @ left < 1e-12 * rows:
            continue
        # Self-normalised, since a blocked design leaves only a few large residuals.
        terms = left[:, None] * news
        if not (terms.sum(0) ** 2 > critical * (terms**2).sum(0) + 1e-12).any():
            continue
        added = _basis(news, rows**0.5)
        rest, freedom = left - added @ (added.T @ left), rows - known.shape[1]
        share = 1 - (rest @ rest / max(freedom - added.shape[1], 1)) / (left @ left / freedom)
        # Two standard errors less, on the scale on which a correlation's error is constant.
        least = np.tanh(np.arctanh(np.sqrt(np.clip(share, 0, 0.9999))) - 2 / np.sqrt(freedom))
        shares[column] = max(shares[column], max(least, 0) ** 2)
    return shares

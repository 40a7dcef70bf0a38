"""Recognises a predictor that is made of the responses themselves."""

import numpy as np

LONGEST_LAG = 12
CHECKED = 4096


def echoes(array: np.ndarray, data: np.ndarray) -> bool:
    """Whether the array, or a column or row of it, is the data at some lag and in some code."""
    array, data = np.squeeze(array), np.squeeze(data)
    if data.size < 2 or array.size < 2:
        return False
    if array.shape == data.shape and np.array_equal(array, data):
        return bool((data != data.flat[0]).any())
    candidates = [array] if array.ndim == data.ndim else []
    if array.ndim == data.ndim + 1:
        candidates += [*np.moveaxis(array, -1, 0)[:256], *array[:256]]
    candidates += [x.T for x in candidates if x.ndim > 1]
    candidates = [
        x for x in candidates if max(abs(np.subtract(x.shape, data.shape))) <= LONGEST_LAG
    ]
    if not candidates:
        return False
    levels = np.unique(data)
    codes = [data, *(data == level for level in levels if 2 < len(levels) <= 8)]
    return any(_is_lag(x, y, y is data) for x in candidates for y in codes)


def _is_lag(x: np.ndarray, data: np.ndarray, is_raw: bool) -> bool:
    for axis in range(data.ndim):
        a, b = (np.moveaxis(array, axis, 0)[:CHECKED].astype(float) for array in (x, data))
        # Equal rows, as placeholder counts have, are the same at every lag and so show none.
        if a.shape[1:] != b.shape[1:] or (b == b[:1]).all():
            continue

        def pair(lag: int, a: np.ndarray = a, b: np.ndarray = b) -> tuple[np.ndarray, np.ndarray]:
            first, second = a[max(lag, 0) :], b[max(-lag, 0) :]
            length = min(len(first), len(second))
            return first[:length].T.ravel()[:CHECKED], second[:length].T.ravel()[:CHECKED]

        unlagged = pair(0)
        if is_raw and np.array_equal(*unlagged) and np.count_nonzero(np.diff(unlagged[1])) >= 3:
            return True
        longest = min(LONGEST_LAG, len(b) // 2, len(a) - 1)
        plain = _off_line(*unlagged).mean()
        for lag in (*range(1, longest + 1), *range(-longest, 0)):
            if _follows(*pair(lag), plain):
                return True
    return False


def _off_line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which points miss the line that most lie on. A lag may be recoded as ±1 or centred."""
    steps = np.flatnonzero(np.diff(y))
    with np.errstate(invalid="ignore"):
        slope = np.median(np.diff(x)[steps] / np.diff(y)[steps]) if steps.size else 0
        rest = x - slope * y
        return ~np.isclose(rest, np.median(rest)) | (slope == 0)


def _follows(x: np.ndarray, y: np.ndarray, missed_unlagged: float) -> bool:
    """Whether x follows y too closely for chance, and better than it does without the lag."""
    changes = np.count_nonzero(np.diff(y))
    if changes < 3 or np.ptp(np.diff(y)) == 0:
        return False
    if np.array_equal(x, y):
        return missed_unlagged > 0
    off = _off_line(x, y)
    # The first trial of each block holds one filler value instead of a response.
    if off.mean() > min(0.25, missed_unlagged / 2) or len(np.unique(x[off])) > 1:
        return False
    return bool(changes >= 12 + 2 * off.sum() or (not off.any() and changes >= 4 and len(y) >= 15))

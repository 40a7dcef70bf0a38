"""Chooses the starts of a search for a global maximum."""

import numpy as np


def spread_starts(
    heights: np.ndarray, pool: np.ndarray, is_rate: np.ndarray, count: int
) -> np.ndarray:
    """Columns of `pool`, as (function, start), from each function's `heights` at them.

    The first is the highest. Each later one is the farthest from all before it among a varying
    share of the highest, which finds several times as many small basins as a choice by height.
    """
    chosen = [heights.argmax(1)]
    if count == 1:
        return chosen[0][:, None]
    ranks = pool.argsort(1).argsort(1) / pool.shape[1]
    places = np.where(is_rate[:, None], pool, ranks).astype(np.float32)
    lengths = (places**2).sum(0)
    ordered, usable = np.sort(heights, axis=1), np.isfinite(heights).sum(1)
    nearest = np.full(heights.shape, np.inf, dtype=np.float32)
    for share in (np.arange(1, count) * 0.6180339887 % 1) ** 2:
        last = chosen[-1]
        distances = -2 * places[:, last].T @ places
        distances += lengths
        distances += lengths[last, None]
        np.minimum(nearest, distances, out=nearest)
        lowest = ordered[np.arange(len(heights)), -1 - (share * usable).astype(int)]
        chosen.append(((nearest + 1) * (heights >= lowest[:, None])).argmax(1))
    return np.stack(chosen, axis=1)


def other_peaks(heights: np.ndarray, home: np.ndarray, depth: float) -> np.ndarray:
    """`heights` along the last axis, with -inf but at peaks that a valley parts from `home`."""
    beyond = np.arange(heights.shape[-1]) >= home[..., None]
    after = np.minimum.accumulate(np.where(beyond, heights, np.inf), axis=-1)
    before = np.minimum.accumulate(np.where(beyond, np.inf, heights)[..., ::-1], axis=-1)[..., ::-1]
    is_peak = heights > np.minimum(before, after) + depth
    is_peak[..., 1:] &= heights[..., 1:] > heights[..., :-1]
    is_peak[..., :-1] &= heights[..., :-1] >= heights[..., 1:]
    return np.where(is_peak, heights, -np.inf)

"""Ranks that Monte Carlo noise does not decide. Losses are nats, with models on a last axis."""

import numpy as np

TIE = 1e-4
"""Losses this close are equal but for the fit's own tolerance."""
ERRORS = 3


def margin(first: np.ndarray | float, second: np.ndarray | float) -> np.ndarray:
    """The lead that decides between two values with these Monte Carlo errors."""
    return TIE + ERRORS * np.hypot(first, second)


def ranks(loss: np.ndarray, error: np.ndarray) -> np.ndarray:
    """How many models are better than each by more than the margin."""
    needed = margin(error[..., None], error[..., None, :])
    return (loss[..., None, :] < loss[..., None] - needed).sum(-1)


def shares_of_win(loss: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The models of rank 0 share one win. NaN where any model has no value."""
    best = ranks(loss, error) == 0
    shares = best / best.sum(-1, keepdims=True)
    return np.where(np.isnan(loss).any(-1, keepdims=True), np.nan, shares)

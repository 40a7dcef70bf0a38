"""ArviZ's diagnostics of Markov chains, for (chain, draw) arrays that may be constant."""

import numpy as np


def effective_size(values: np.ndarray, ranked: bool = False) -> float:
    from arviz_stats.base import array_stats

    spread = np.ptp(values)
    if spread == 0:
        return float(values.size)
    scaled = values if ranked else (values - values.mean()) / spread
    return float(array_stats.ess(scaled, method="bulk" if ranked else "mean"))


def r_hat(values: np.ndarray) -> float:
    """The rank-normalised split R-hat. The halves of a lone chain stand in for two."""
    from arviz_stats.base import array_stats

    if len(values) == 1:
        values = values[:, : values.size // 2 * 2].reshape(2, -1)
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(array_stats.rhat(values), nan=1.0, posinf=np.inf))

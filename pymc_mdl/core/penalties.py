"""AIC and BIC, on their usual scale of −2 ln L."""

import math
from typing import Any


def aic(log_likelihood: Any, k: Any) -> Any:
    return -2 * log_likelihood + 2 * k


def bic(log_likelihood: Any, k: Any, n: int) -> Any:
    return -2 * log_likelihood + k * math.log(max(n, 1))

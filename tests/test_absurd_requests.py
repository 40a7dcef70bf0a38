import numpy as np
import pytest

import pymc_mdl as mdl
from pymc_mdl.core.errors import MDLError

HUGE = 10**10
X = np.random.default_rng(0).normal(size=(30, 2))
TRAINING = {"exemplars": X[:2], "categories": ["A", "B"]}

REQUESTS = {
    "n_datasets": lambda m: mdl.recovery({"m": m}, HUGE),
    "draws": lambda m: mdl.jeffreys_volume(m, tol=0.1).sample(HUGE),
    "tol": lambda m: mdl.fia(m, tol=1e-300),
    "levels": lambda m: mdl.models.flmp(n=5, factors=(HUGE, 2)),
    "cells": lambda m: mdl.models.lim(n=5, factors=(100,) * 5),
    "trials": lambda m: mdl.models.gcm(X, n=HUGE**3, **TRAINING),
    "lags": lambda m: mdl.curves.lags(X[:, 0], HUGE),
    "lagged cells": lambda m: mdl.curves.lags(np.zeros(10**6), 10**4),
    "sizes": lambda m: mdl.curves.gaussian_mixture(X, range(1, HUGE)),
    "size": lambda m: mdl.curves.scan(lambda size: m, [HUGE]),
    "subsets": lambda m: mdl.curves.best_subset(np.tile(X, 100), X.prod(1), range(20)),
    "cores of a table": lambda m: mdl.compare({"m": m}, cores=HUGE),
    "cores of a scan": lambda m: mdl.curves.scan(lambda size: m, [1], cores=HUGE),
    **{
        f"cores of {name}": lambda m, name=name: getattr(mdl, name)(m, cores=10**5)
        for name in (
            "fia",
            "nml",
            "fractional",
            "mle",
            "evidence",
            "loo",
            "jeffreys_volume",
            "plot_jeffreys",
        )
    },
}


@pytest.mark.parametrize("request_", REQUESTS)
def test_is_refused(request_):
    with pytest.raises(MDLError, match=r"limit|over|more than|too many"):
        REQUESTS[request_](mdl.models.mpt("a\n1-a", [3, 7]))

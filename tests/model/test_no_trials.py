import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_mdl as mdl
from pymc_mdl.core.errors import DataError

N, Y, ROWS = np.array([10, 0]), [4, 3], [[4, 6], [3, 0]]
FAMILIES = {
    "Binomial": lambda p: pm.Binomial("y", N, p, observed=Y),
    "BetaBinomial": lambda p: pm.BetaBinomial("y", n=N, alpha=p, beta=2, observed=Y),
    "Multinomial": lambda p: pm.Multinomial("y", N, [p, 1 - p], observed=ROWS),
    "DirichletMultinomial": lambda p: pm.DirichletMultinomial("y", N, [p, 1], observed=ROWS),
    "HyperGeometric": lambda p: pm.HyperGeometric("y", N=30, k=10, n=N, observed=Y),
    "ZeroInflated": lambda p: pm.ZeroInflatedBinomial("y", n=N, p=p, psi=0.8, observed=Y),
    "Censored": lambda p: pm.Censored("y", pm.Binomial.dist(N, p), None, 8, observed=Y),
    "Truncated": lambda p: pm.Truncated("y", pm.Binomial.dist(N, p), upper=8, observed=Y),
    "Mixture": lambda p: pm.Mixture(
        "y", [0.5, 0.5], pm.Binomial.dist(N[:, None], [p, 0.5]), observed=Y
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_count_out_of_no_trials_is_named(family):
    with pm.Model() as model:
        FAMILIES[family](pm.Uniform("p"))
    for function in (mdl.mle, mdl.fia, mdl.nml):
        with pytest.raises(DataError, match=r"count of 3 at \[1.*out of no trials"):
            function(model)


def test_tables_and_builders():
    with pm.Model() as model:
        pm.Binomial("y", pm.Data("n", N), pm.Uniform("p"), observed=Y)
    quiet = {"criteria": ["aic"], "progressbar": False}
    assert "out of no trials" in mdl.compare({"m": model}, **quiet)["notes"].item()
    datasets = {name: {"y": [4, y]} for name, y in {"bad": 3, "none": 0, "gap": np.nan}.items()}
    table = mdl.compare_each({"m": model}, datasets, **quiet)
    assert "out of no trials" in table.at[("bad", "m"), "notes"]
    assert list(table["log_lik"][1:]) == pytest.approx([stats.binom.logpmf(4, 10, 0.4)] * 2)
    with pytest.raises(DataError, match="out of no trials"):
        mdl.models.flmp([[1, 2], [3, 4]], [[5, 5], [5, 0]])

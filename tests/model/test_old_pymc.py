"""PyMC 6.3 leaves an LKJ prior unnormalised, and has a wrong CDF for the Wald distribution."""

import pymc as pm
import pytest

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.model.reading import read_model

VARIABLES = {
    "correlation": lambda: pm.LKJCorr("x", n=3, eta=2),
    "covariance": lambda: pm.LKJCholeskyCov("x", n=2, eta=2, sd_dist=pm.HalfNormal.dist()),
    "censored": lambda: pm.Censored("x", pm.Wald.dist(1, 2), lower=None, upper=3, observed=3),
    "truncated": lambda: pm.Truncated("x", pm.Wald.dist(1, 2), upper=3),
}


@pytest.mark.parametrize("name", VARIABLES)
def test_a_density_that_is_wrong_there_is_refused(name, monkeypatch):
    with pm.Model() as model:
        VARIABLES[name]()
    monkeypatch.setattr(pm, "__version__", "6.10.0")
    read_model(model, needs_likelihood=False)
    monkeypatch.setattr(pm, "__version__", "6.3.2")
    with pytest.raises(UnsupportedModelError, match=r"wrong in PyMC 6\.3\.2\. Upgrade"):
        read_model(model, needs_likelihood=False)

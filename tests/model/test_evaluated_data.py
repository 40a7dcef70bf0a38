"""A logp may hold numbers that it computed from the data, as that of HSSM does."""

import numpy as np
import pymc as pm
import pytest

import pymc_mdl as mdl
from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.model.new_data import with_data
from pymc_mdl.model.reading import read_model


def test_a_logp_that_evaluates_its_data_takes_no_others():
    def logp(value, mu):
        return pm.logp(pm.Normal.dist(mu), value) + 0 * value.eval()

    with pm.Model() as model:
        pm.CustomDist("y", pm.Normal("mu"), logp=logp, observed=[0.0, 1.0, 5.0])
    assert mdl.mle(model).point["mu"] == pytest.approx(2, abs=1e-3)
    with pytest.raises(UnsupportedModelError, match=r"calls eval\(\) on its data"):
        with_data(read_model(model), {"y": np.zeros(3)})

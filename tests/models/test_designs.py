"""A model that is given only its trials has a complexity, but its placeholders are never scored."""

import numpy as np
import pymc as pm
import pytest

import pymc_mdl as mdl
from pymc_mdl import errors

STIMULI = np.array([[0.0], [1], [3]])
BUILDERS = {
    "flmp": (lambda **data: mdl.models.flmp(**{"n": 8, **data}, factors=(2, 2)), [[1, 3], [4, 7]]),
    "gcm": (
        lambda **data: mdl.models.gcm(STIMULI, **data, exemplars=STIMULI[::2], categories=[0, 1]),
        [[7, 1], [5, 3], [2, 6]],
    ),
    "mpt": (lambda **data: mdl.models.mpt("t hit a\nt miss 1-a", **data), [2, 6]),
}


@pytest.mark.parametrize("name", BUILDERS)
def test_a_design_has_a_complexity_and_no_fit(name):
    build, counts = BUILDERS[name]
    design, with_data = build(n=8), build(counts=counts)
    for function in (mdl.mle, mdl.evidence, mdl.loo):
        with pytest.raises(errors.DataError, match="design without data"):
            function(design)
    row = mdl.compare({name: design}, random_seed=0).loc[name]
    assert row[["rank", "log_lik", "fia", "nml", "log_evidence", "aic", "bic"]].isna().all()
    assert "design without data" in row["notes"]
    assert row["nml_complexity"] == pytest.approx(mdl.nml(with_data).complexity)
    assert row["complexity"] == pytest.approx(mdl.fia(with_data).complexity, abs=0.05)


def test_data_that_are_swapped_in_are_scored():
    build, counts = BUILDERS["flmp"]
    expected = pytest.approx(mdl.mle(build(counts=counts)).log_likelihood)
    table = mdl.compare_each({"m": build()}, {1: {"counts": counts}}, criteria=["fia"])
    assert table["log_lik"].item() == expected
    assert mdl.mle(pm.observe(build(), {"counts": np.array(counts)})).log_likelihood == expected

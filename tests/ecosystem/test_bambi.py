"""Bambi's default fit() shifts each intercept and drops the offsets of group effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import pymc_mdl as mdl
from pymc_mdl.core.errors import TraceMismatchError
from pymc_mdl.model.reading import read_model
from pymc_mdl.posterior.bambi_draws import as_sampled
from tests.criteria.evidence.cases import normal_evidence

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(0, 3, 60), "kind": list("abc") * 20})
DATA["who"] = np.repeat(list("stuvwx"), 10)
DATA["y"] = 1 + DATA.x + RNG.normal(size=6).repeat(10) + RNG.normal(size=60)
DATA["choice"] = RNG.choice(list("pqr"), 60)


@pytest.fixture(scope="module")
def bambi():
    return pytest.importorskip("bambi")


def test_the_table_from_a_default_fit(bambi):
    from arviz_stats import loo

    unit, half = bambi.Prior("Normal", mu=0, sigma=1), bambi.Prior("HalfNormal", sigma=1)
    priors = {"Intercept": unit, "common": unit, "sigma": 1.0}
    priors["1|who"] = bambi.Prior("Normal", mu=0, sigma=half)
    model = bambi.Model("y ~ x + kind + (1|who)", DATA, priors=priors)
    trace = model.fit(chains=2, cores=1, random_seed=0, progressbar=False, target_accept=0.95)
    model.compute_log_likelihood(trace)
    columns = np.column_stack([DATA.x, DATA.kind == "b", DATA.kind == "c"])
    columns -= columns.mean(0)
    fixed, same = 1 + columns @ columns.T + np.eye(60), np.kron(np.eye(6), np.ones((10, 10)))

    def joint(sd):
        return np.exp(normal_evidence(DATA.y, 0, fixed + sd**2 * same)) * stats.halfnorm.pdf(sd)

    row = mdl.compare({"m": model}, {"m": trace}, random_seed=0, progressbar=False).loc["m"]

    truth = np.log(integrate.quad(joint, 0, 8, epsabs=0)[0])
    assert row.log_evidence == pytest.approx(truth, abs=0.04), row.notes
    assert row.elpd_loo == pytest.approx(loo(trace).elpd, abs=1e-6), row.notes
    with pytest.raises(TraceMismatchError, match="pass the Bambi or HSSM model itself"):
        mdl.evidence(model.backend.model, trace)


@pytest.mark.parametrize(
    ("formulas", "options"),
    [
        (["y ~ poly(x, 2, raw=True) + x:kind + (x + kind|who)", "sigma ~ x"], {}),
        (["y ~ x + (1|who)"], {"center_predictors": False}),
        (["y ~ 0 + x + kind"], {}),
        (["choice ~ x + kind + (1|who)"], {"family": "categorical"}),
    ],
)
def test_what_bambi_does_to_draws_is_undone(bambi, formulas, options):
    import pymc as pm

    model = bambi.Model(bambi.Formula(*formulas), DATA, **options)
    if "choice" in formulas[0]:
        model.set_alias({"Intercept": "base", "kind": "level", "1|who": "own", "sigma": "spread"})
    model.build()
    inner = model.backend.model
    names = [x.name for x in inner.unobserved_RVs if x.name not in model.family.likelihood.params]
    trace = pm.sample_prior_predictive(
        5, inner, names, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}
    )
    trace["posterior"] = drawn = trace["prior"].to_dataset()
    reported = model.backend._clean_results(trace, True, False)["posterior"].to_dataset()

    restored = as_sampled(read_model(model), reported)

    for name in names:
        np.testing.assert_allclose(restored[name].transpose(*drawn[name].dims), drawn[name], 1e-9)

"""A likelihood that may take any time is called only as often as `tol` needs."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import special

import pymc_mdl as mdl
from pymc_mdl.core.errors import TraceMismatchError
from tests.criteria.evidence.cases import normal_evidence
from tests.criteria.evidence.traces import trace_of
from tests.tensor import test_no_gradient as decay

pytestmark = pytest.mark.filterwarnings("error::pymc_mdl.core.errors.MDLWarning")


class Regression:
    def __init__(self, size, draws=4000, opaque=True):
        rng = np.random.default_rng(0)
        x = rng.normal(size=(30, size))
        y, self.calls = x.sum(1) + rng.normal(size=30), 0

        @wrap_py([pt.dvector], [pt.dvector])
        def mean(b):
            self.calls += 1
            return x @ b

        with pm.Model() as self.model:
            b = pm.Normal("b", shape=size)
            pm.Normal("y", mean(b) if opaque else x @ b, observed=y)
        covariance = np.linalg.inv(x.T @ x + np.eye(size))
        self.draws = rng.multivariate_normal(covariance @ x.T @ y, covariance, draws)
        self.trace = trace_of({"b": self.draws})
        self.truth = normal_evidence(y, 0, x @ x.T + np.eye(30))


@pytest.mark.parametrize(("size", "draws"), [(1, 2000), (1, 4000), (4, 4000)])
def test_five_calls_a_draw(size, draws):
    case = Regression(size, draws)
    result = mdl.evidence(case.model, case.trace, random_seed=0)
    assert case.calls <= 5 * draws
    assert result.se < 0.01
    assert result.value == pytest.approx(case.truth, abs=4 * result.se)


def test_work_follows_tol():
    calls = []
    for tol in (0.1, 0.01, 0.001):
        case = Regression(4, 2000)
        assert mdl.evidence(case.model, case.trace, tol=tol, random_seed=0).se < tol
        calls.append(case.calls)
    assert calls[0] < calls[1] < calls[2] / 2


def test_loo_shares_the_calls_of_the_evidence():
    alone, both, plain = Regression(1), Regression(1), Regression(1, opaque=False)
    mdl.compare({"m": alone.model}, {"m": alone.trace}, criteria=["evidence"], random_seed=0)
    table = mdl.compare(
        {"m": both.model}, {"m": both.trace}, criteria=["evidence", "loo"], random_seed=0
    )
    assert both.calls == alone.calls
    assert table.loc["m"].elpd_loo == pytest.approx(mdl.loo(plain.model, plain.trace).elpd, 1e-12)


def test_draws_of_another_posterior_are_still_refused():
    case = Regression(1)
    with pytest.raises(TraceMismatchError, match="do not follow"):
        mdl.evidence(case.model, trace_of({"b": case.draws + 0.5 * case.draws.std()}))


def test_where_a_black_box_fails_is_no_part_of_the_prior():
    box = wrap_py([pt.dscalar], [pt.dscalar])(lambda x: np.where(x < 0.9, x / 0.9, np.nan))
    with pm.Model() as model:
        pm.Binomial("y", 10, box(pm.Uniform("x")), observed=2)
    trace = trace_of({"x": 0.9 * np.random.default_rng(0).beta(3, 9, 2000)})
    result = mdl.evidence(model, trace, random_seed=0)
    assert result.se < 0.01
    assert result.value == pytest.approx(-np.log(11), abs=4 * result.se)


@pytest.mark.slow
def test_the_table_of_an_ode():
    model = decay.model_of(lambda a, b, c: decay.ode(a, b))
    grid = np.stack(np.meshgrid(*[np.linspace(0.1, 3, 1000)] * 2)).reshape(2, -1)
    joint = decay.log_likelihood(*grid[..., None]).sum(1)
    a, b = np.random.default_rng(0).choice(grid.T, 1000, p=special.softmax(joint)).T
    traces = {"m": trace_of({"a": a, "b": b})}

    row = mdl.compare({"m": model}, traces, criteria=["evidence"], random_seed=0).loc["m"]

    assert (row.k, row.log_lik) == (2, pytest.approx(decay.BEST, abs=1e-4))
    assert row.log_evidence == pytest.approx(special.logsumexp(joint) - np.log(999**2), abs=0.03)

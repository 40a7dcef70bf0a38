"""The batched evaluator and the forward derivatives, against PyTensor itself."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
from pytensor.compile.builders import OpFromGraph
from pytensor.conditional.op import ifelse
from pytensor.scan.utils import until
from pytensor.xtensor import as_xtensor
from scipy import sparse

from tests.tensor.black_boxes import Decay, DecayThroughCotangent
from tests.tensor.comparing import assert_like_pytensor

pytestmark = pytest.mark.filterwarnings("error::pymc_mdl.MDLWarning")

DESIGN = np.arange(12.0).reshape(4, 3) / 7
CHOICES = np.array([0, 2, 1, 1, 0])


def covariance(x):
    return pt.outer(x, x) + pt.diag(x + 1)


def learning(x):
    def step(choice, reward, values, rate):
        values = pt.set_subtensor(values[choice], values[choice] + rate * (reward - values[choice]))
        return values, pt.special.softmax(values * x[1], axis=0)

    return pytensor.scan(
        step,
        sequences=[pt.constant(CHOICES), x[2] * np.array([1.0, 0, 1, 1, 0])],
        outputs_info=[pt.zeros(3) + x[1], None],
        non_sequences=[x[0]],
        return_updates=False,
    )[1]


def two_lags(x):
    return pytensor.scan(
        lambda older, old: x[2] * older + pt.tanh(old),
        outputs_info=[{"initial": x[:2], "taps": [-2, -1]}],
        n_steps=4,
        return_updates=False,
    )


def settling(x):
    def step(y, a):
        return [a * pt.cos(y), y**2], until(abs(a * pt.cos(y) - y) < 1e-3)

    path, squares = pytensor.scan(step, None, [x[1], None], [x[0]], 50, return_updates=False)
    return pt.stack([path[-1], path.mean(), squares.sum()])


def smoothing(rewards, rate):
    step = lambda r, q, rate: q + rate * (r - q)  # noqa: E731
    return pytensor.scan(step, [rewards], [np.float64(0.5)], [rate], return_updates=False)


def settling_within_an_op(x):
    inner = x.type()
    return pt.vectorize(OpFromGraph([inner], [settling(inner)]), "(n)->(m)")(pt.stack([x, x[::-1]]))


def lopsided(x):
    """Its triangles differ, and each makes a positive definite matrix."""
    return covariance(x) + pt.triu(pt.outer(x, x**2), 1) / 3


def ring(x):
    return ps.as_sparse_variable(sparse.csr_matrix(np.roll(np.diag([1.0, 2, 3]), 1, 0))) * x[0]


def ties(x):
    tied = pt.stack([x, x, x[::-1]])
    return tied.max() + tied.min(0) + tied.max((0, 1)) + pt.maximum(x, x) + pt.minimum(x, 1 * x)


def with_zeros(x):
    return pt.concatenate([x[:1], [0.0], x[1:], [0.0]])


GRAPHS = {
    "tied extremes": ties,
    "tied sort": lambda x: pt.sort(pt.concatenate([x, x])) + pt.median(pt.ones(4) * x[0]),
    "clip at itself": lambda x: pt.clip(x, x, 0.5) + pt.clip(x, 0.5, x) + pt.clip(x, x, x),
    "clip with crossed limits": lambda x: pt.clip(x[0], x[1] + 0.5, x[2] - 0.5),
    "products through zero": lambda x: pt.cumprod(with_zeros(x)) + with_zeros(x).prod(),
    "spectrum": lambda x: abs(1 - x[0] * np.exp(-1j * DESIGN) + x * 1j) ** 2,
    "complex parts": lambda x: (
        pt.real(pt.exp(1j * x) / (x + 2j)) * pt.imag(pt.conj(x + 1j) ** x[0])
    ),
    "complex angle": lambda x: pt.angle(pt.sqrt(pt.log(pt.stack([x[0] + 1j, x[1] * 2j])))),
    "complex solve": lambda x: abs(pt.linalg.solve(lopsided(x) + 1j * DESIGN[:3], x)),
    "sparse product": lambda x: ps.structured_dot(ring(x) + ring(x[1:]).T, pt.outer(x, x)),
    "sparse entries": lambda x: ps.structured_exp(ring(x)).toarray() + ps.sp_sum(ring(x), axis=0),
    "sparse from dense": lambda x: ps.dot(ps.csc_from_dense(pt.tril(covariance(x))), x),
    "uneven branches": lambda x: ifelse(
        x[0] > 0.5, x[CHOICES[:1] + pt.arange(1)], x[pt.arange(3)]
    ).sum(),
    "even branches": lambda x: ifelse(x[0] > 0.5, x**2, pt.ones(3)),
    "varying mask": lambda x: (
        x[x > 0.5].sum() + pt.ones((x > 0.5).sum() + 1).dot(pt.arange((x > 0.5).sum() + 1)) * x
    ),
    "while": settling,
    "while within an Op": settling_within_an_op,
    "vectorised scan": lambda x: pt.vectorize(smoothing, "(t),()->(t)")(pt.as_tensor(DESIGN.T), x),
    "cholesky solve": lambda x: sum(
        pt.linalg.cho_solve((lopsided(x), low), x) for low in (True, False)
    ),
    "unit triangle": lambda x: pt.linalg.solve_triangular(lopsided(x), x, unit_diagonal=True),
    "one triangle read": lambda x: (
        pt.linalg.cholesky(lopsided(x), lower=False) + pt.linalg.eigvalsh(lopsided(x))
    ),
    "stacked solve": lambda x: pt.linalg.solve(lopsided(x) * x[:, None, None], x, assume_a="sym"),
    "lyapunov": lambda x: pt.linalg.solve_continuous_lyapunov(-lopsided(x), covariance(x)),
    "black box": lambda x: Decay()(x[:2]) * DecayThroughCotangent()(x[1:]),
    "vectorised black box": lambda x: pt.vectorize(DecayThroughCotangent(), "(k)->(t)")(
        pt.stack([x[:2], x[1:]])
    ),
    "arithmetic": lambda x: (1 - x) * x[0] / (2 + x) - x ** x[1] + np.arange(3) + (-x),
    "broadcast": lambda x: (x[0] + np.arange(4.0))[1:],
    "links": lambda x: pm.math.invprobit(x) + pt.sigmoid(x) * pt.softplus(x) + pt.log1mexp(-x),
    "gamma": lambda x: pt.gammaln(x) + pt.psi(x) + pt.exp(pt.constant(2)) * x,
    "incomplete gamma and beta": lambda x: pt.gammaincc(9 * x, 4 * x[0]) + pt.betainc(x, 2, x[1]),
    "sorting": lambda x: pt.sort(x[:, None] * DESIGN[:3, 0], axis=0) * pt.sort(x),
    "named constant": lambda x: x * as_xtensor(DESIGN, dims=("row", "column")).values,
    "indexing": lambda x: pt.outer(x, x)[CHOICES, ::-1][:, [0, 0, 2]][DESIGN[:, 0].argmax()],
    "mask": lambda x: x[np.array([True, False, True])],
    "varying index": lambda x: pt.outer(x, x)[pt.argmax(x)] + pt.sort(x),
    "writing": lambda x: pt.inc_subtensor(pt.set_subtensor(x[1:], x[0])[CHOICES], x[2]),
    "joining": lambda x: pt.stack([pt.concatenate([x, [1.0]]), pt.ones(4)], axis=-1).ravel(),
    "vector": lambda x: pt.stack([x[0], 0.5, x[1] * x[2]]),
    "products": lambda x: DESIGN @ x + pt.dot(x, DESIGN.T) + x @ x,
    "stacked products": lambda x: pt.matmul(x[:, None, None] * DESIGN, covariance(x)),
    "einsum": lambda x: pt.einsum("ij,j,j->i", DESIGN, x, x),
    "reductions": lambda x: x.prod() + x.max() + pt.cumsum(x) + pt.cumprod(x) + x.mean(),
    "softmax": lambda x: pt.special.softmax(DESIGN * x, axis=-1) * pt.logsumexp(x),
    "log softmax": lambda x: pt.special.log_softmax(x, axis=0) + pt.logaddexp(x, 1),
    "xlogy": lambda x: pt.special.xlogy(x, x + 1),
    "pieces": lambda x: pt.switch(x > 0.5, x**2, 1) + pt.clip(x, 0.3, 0.6) + abs(x - 0.4),
    "repeat": lambda x: pt.repeat(x, 2) + pt.tile(x, 2),
    "cholesky": lambda x: pt.linalg.solve_triangular(
        pt.linalg.cholesky(covariance(x)), DESIGN.T, lower=True
    ),
    "solve": lambda x: pt.linalg.solve(covariance(x), x) * pt.linalg.det(covariance(x)),
    "inverse": lambda x: pt.diagonal(pt.linalg.inv(covariance(x))),
    "density": lambda x: pm.logp(pm.MvNormal.dist(x, covariance(x)), DESIGN),
    "learning": learning,
    "two lags": two_lags,
}


POINTS = np.random.default_rng(0).uniform(0.1, 0.9, (4, 3))


@pytest.mark.parametrize("name", GRAPHS)
def test_values_and_derivatives(name):
    assert_like_pytensor(GRAPHS[name], POINTS)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(
    "assume_a", ["gen", "sym", "her", "pos", "tridiagonal", "banded", "diagonal"]
)
def test_solve_reads_what_pytensor_reads(assume_a, lower):
    def solved(x):
        return pt.linalg.solve(lopsided(x), pt.outer(x, x[:2]), assume_a=assume_a, lower=lower)

    assert_like_pytensor(solved, POINTS)

"""Posteriors of several modes. Each builds in the model context and returns a `Known`."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.graph.op import Op
from scipy import special, stats

from tests.criteria.evidence.cases import require

DRAWS = 2000


@dataclass
class Known:
    truth: float
    stuck: Callable
    """Exact draws of a part of the posterior, from a generator."""
    potentials: dict | None = None


def on_grid(grid, log_joint, where, rng, count=DRAWS):
    """Draws of a density that is tabulated on an even grid."""
    cells = rng.choice(len(grid), count, p=special.softmax(np.where(where, log_joint, -np.inf)))
    return grid[cells] + (grid[1] - grid[0]) * rng.uniform(-0.5, 0.5, count), cells


def scalar(grid, log_joint, where, potentials=None):
    truth = special.logsumexp(log_joint) + np.log(grid[1] - grid[0])
    return Known(truth, lambda rng: {"x": on_grid(grid, log_joint, where, rng)[0]}, potentials)


def linear_given_x(grid, log_prior, design, y, where, sd=3.0):
    """For y ~ N(design(x) b, 1) and b ~ N(0, sd), where b integrates in closed form."""

    def given(x):
        matrix = design(x)
        root = np.linalg.cholesky(matrix.T @ matrix + np.eye(matrix.shape[1]) / sd**2)
        return root, np.linalg.solve(root, matrix.T @ y)

    fits = [z @ z / 2 - np.log(sd * np.diag(root)).sum() for root, z in map(given, grid)]
    log_joint = log_prior + np.array(fits) + stats.norm.logpdf(y).sum()

    def stuck(rng):
        x, cells = on_grid(grid, log_joint, where, rng)
        x = grid[cells] if grid.dtype.kind == "i" else x
        b = [np.linalg.solve(root.T, z + rng.normal(size=len(z))) for root, z in map(given, x)]
        return {"x": x, "b": np.array(b)}

    return Known(special.logsumexp(log_joint) + np.log(grid[1] - grid[0]), stuck)


def peak(heights=(3, 4.5), nuisance=3, width=3.0, prior_sd=25, seed=0):
    rng, t = np.random.default_rng(seed), np.linspace(-50, 50, 200)
    others = np.column_stack([np.ones(200), rng.normal(size=(200, nuisance - 1))])

    def bump(at, exp=np.exp):
        return exp(-0.5 * ((t - at) / width) ** 2)

    y = heights[0] * bump(0) + heights[1] * bump(30) + rng.normal(size=200)
    x, b = pm.Normal("x", 0, prior_sd), pm.Normal("b", 0, 3, shape=nuisance + 1)
    pm.Normal("y", b[0] * bump(x, pt.exp) + others @ b[1:], 1, observed=y)
    grid = np.arange(-60, 60, width / 100)
    prior = stats.norm.logpdf(grid, 0, prior_sd)
    return linear_given_x(
        grid, prior, lambda at: np.column_stack([bump(at), others]), y, abs(grid) < 2 * width
    )


def frequency(amplitudes=(0.9, 1.2), seed=0, length=100, visited=0.06):
    t = np.arange(length) - (length - 1) / 2
    y = amplitudes[0] * np.sin(0.7 * t) + amplitudes[1] * np.cos(2.1 * t)
    y += np.random.default_rng(seed).normal(size=length)
    x, b = pm.Uniform("x", 0.1, 3), pm.Normal("b", 0, 1, shape=2)
    pm.Normal("y", b[0] * pt.sin(x * t) + b[1] * pt.cos(x * t), 1, observed=y)
    grid = np.linspace(0.1, 3, 60 * length, endpoint=False) + 2.9 / (120 * length)

    def design(x):
        return np.column_stack([np.sin(x * t), np.cos(x * t)])

    return linear_given_x(grid, -np.log(2.9), design, y, abs(grid - 0.7) < visited, sd=1.0)


def change_point():
    t = np.arange(120)
    y = 2.5 * ((t >= 30) & (t < 88)) + np.random.default_rng(0).normal(size=120)
    x, b = pm.DiscreteUniform("x", 1, 119), pm.Normal("b", 0, 3, shape=2)
    pm.Normal("y", pt.switch(t < x, b[0], b[1]), 1, observed=y)
    grid = np.arange(1, 120)
    return linear_given_x(
        grid, -np.log(119), lambda x: np.column_stack([t < x, t >= x]) * 1.0, y, grid < 60
    )


def clustered_location(nu=1):
    y = np.array([-10.1, -9.9, -10.3, -9.6, 9.8, 10.4, 10.0, 9.3])
    pm.StudentT("y", nu, mu=pm.Normal("x", 0, 20), sigma=0.3, observed=y)
    grid = np.linspace(-20, 20, 20001)
    fit = stats.t.logpdf(y, nu, grid[:, None], 0.3).sum(1)
    return scalar(grid, stats.norm.logpdf(grid, 0, 20) + fit, grid > 0)


def _squared(square, prior=lambda: pm.Normal("x", 0.3, 1), potentials=None):
    pm.Normal("y", square(x := prior()) + 0.2 * x, 0.2, observed=4.0)
    grid = np.linspace(-4, 4, 20001)
    log_joint = stats.norm.logpdf(grid, 0.3) + stats.norm.logpdf(4, grid**2 + 0.2 * grid, 0.2)
    return scalar(grid, log_joint, grid < 0, potentials)


def prior_as_a_potential():
    def prior():
        pm.Potential("prior", -(((x := pm.Flat("x")) - 0.3) ** 2) / 2)
        return x

    return _squared(pt.sqr, prior, {"prior": "prior"})


def _square_by_scan(x):
    one = [pt.ones(())]
    return pytensor.scan(lambda p, x: p * x, None, one, [x], n_steps=2, return_updates=False)[-1]


class OpaqueSquare(Op):
    itypes = otypes = [pt.dscalar]  # noqa: RUF012

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(inputs[0] ** 2)


class SquareWithWrongGradient(OpaqueSquare):
    def pullback(self, inputs, outputs, cotangents):
        return [-5 * cotangents[0]]


def constraint_through_a_mode():
    x = pm.Normal("x", 0, 3)
    require("wall", x < 2)
    pm.Normal("y", x**2, 0.2, observed=4.2)
    grid = np.arange(-4, 2, 0.0005) + 0.00025
    prior = stats.norm.logpdf(grid, 0, 3) - stats.norm.logcdf(2, 0, 3)
    return scalar(grid, prior + stats.norm.logpdf(4.2, grid**2, 0.2), grid > 0)


def opposite_angles():
    y = np.array([0.1, -0.1, 0.05, 0.0])
    x = pm.VonMises("x", 3, 0.4)
    pm.Normal("y", pt.sin(x) * (1 + 0.3 * pt.cos(x)), 0.2, observed=y)
    grid = (np.arange(20000) + 0.5) * np.pi / 10000 - np.pi
    fit = stats.norm.logpdf(y, (np.sin(grid) * (1 + 0.3 * np.cos(grid)))[:, None], 0.2).sum(1)
    return scalar(grid, stats.vonmises.logpdf(grid, 0.4, 3) + fit, abs(grid) < np.pi / 2)


def two_normals(size=2, sds=(1.0, 0.05), shares=(0.3, 0.7), gap=8.0):
    """The likelihood is a mixture, so each mode's mass and shape are known."""
    x, means = pm.Normal("x", 0, 10, shape=size), (-gap / 2, gap / 2)
    parts = list(zip(shares, means, sds, strict=True))
    terms = [np.log(w) + pm.logp(pm.Normal.dist(m, sd), x).sum() for w, m, sd in parts]
    pm.Potential("fit", pt.logaddexp(*terms))
    masses = [np.log(w) + size * stats.norm.logpdf(m, 0, np.hypot(10, sd)) for w, m, sd in parts]
    variance = 1 / (0.01 + sds[0] ** -2)
    mean = means[0] * variance / sds[0] ** 2
    return Known(
        special.logsumexp(masses), lambda rng: {"x": rng.normal(mean, variance**0.5, (DRAWS, size))}
    )


def signs(size=3):
    """Each entry has two modes, so there are 2 ** size."""
    x = pm.Normal("x", 0.3, 1, shape=size)
    pm.Normal("y", x**2 + 0.2 * x, 0.2, observed=np.full(size, 4.0))
    with pm.Model(model=None):
        one = _squared(pt.sqr)
    return Known(
        size * one.truth,
        lambda rng: {"x": np.column_stack([one.stuck(rng)["x"] for _ in range(size)])},
    )


def two_means_for_three_clusters(ordered=False, prior_means=(0, 0)):
    """The middle cluster joins either side, in either labelling."""
    y = np.array([-6.2, -5.9, -6.0, 0.1, -0.1, 0.0, 6.1, 5.8, 6.0])
    transform = {"transform": transforms.ordered} if ordered else {}
    x = pm.Normal("x", prior_means, 5, shape=2, **transform)
    pm.NormalMixture("y", [0.5, 0.5], x, sigma=0.7, observed=y)
    grid = np.arange(-9, 9, 0.03)
    points = np.array(list(itertools.product(grid, grid)))
    fit = np.log(stats.norm.pdf(y[:, None, None], points, 0.7).mean(2)).sum(0)
    log_joint = fit + stats.norm.logpdf(points, prior_means, 5).sum(1)
    share = special.softmax(
        np.where((points[:, 0] < -4.5) & (points[:, 1] > 0), log_joint, -np.inf)
    )
    return Known(
        special.logsumexp(log_joint) + 2 * np.log(0.03),
        lambda rng: {
            "x": rng.choice(points, DRAWS, p=share) + rng.uniform(-0.015, 0.015, (DRAWS, 2))
        },
    )


TARGETS = {
    "higher peak": peak,
    "peak of the other sign": partial(peak, (3, -4.5)),
    "comparable peaks among 30 nuisances": partial(peak, (3, 3), 30),
    "narrow peak under a vague prior": partial(peak, (6, 8), width=0.6, prior_sd=1000),
    "stronger frequency": frequency,
    "frequency of noise": partial(frequency, (0, 0), visited=0.8),
    "change point": change_point,
    "Cauchy location": clustered_location,
    "unequal signs": partial(_squared, pt.sqr),
    "eight combinations of signs": signs,
    "scan": partial(_squared, _square_by_scan),
    "no gradient": partial(_squared, OpaqueSquare()),
    "wrong gradient": partial(_squared, SquareWithWrongGradient()),
    "prior as a potential": prior_as_a_potential,
    "constraint through a mode": constraint_through_a_mode,
    "opposite angles": opposite_angles,
    "narrow but heavy": two_normals,
    "wide but low": partial(two_normals, 8, (0.02, 1.0)),
    "second solution of a mixture": two_means_for_three_clusters,
    "second solution, unequal priors": partial(two_means_for_three_clusters, prior_means=(-1, 2)),
    "second solution, ordered": partial(two_means_for_three_clusters, ordered=True),
}


def built(target):
    with pm.Model() as model:
        return model, target()

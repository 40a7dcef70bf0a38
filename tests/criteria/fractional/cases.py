"""Models whose fractional code length is known from elsewhere."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ordered
from scipy.special import gammaln, logsumexp

T = np.arange(1.0, 11)
DECAY = np.array([9.1, 7.0, 6.2, 5.1, 5.0, 4.3, 4.4, 3.9, 4.0, 3.7])
GROUPS = np.array(
    [
        [0.2, -0.5, 0.9, 0.1, -0.8, 0.4],
        [0.6, 1.1, -0.2, 0.8, 0.3, 1.0],
        [1.4, 0.7, 1.9, 0.5, 1.2, 1.6],
    ]
)
COUNTS = np.array([1, 0, 2, 3, 2, 5, 4, 7, 6, 11])
TIMES = np.array([0.41, 0.52, 0.38, 0.77, 0.61, 0.45, 1.12, 0.56, 0.49, 0.68, 0.93, 0.58])


def linear_truth(x, y, b):
    """The closed form for a linear model with a free sd."""
    n, p = x.shape
    rss = np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)

    def log_integral(b):
        half = n * b / 2
        return -half * np.log(np.pi * b * rss) - p / 2 * np.log(b) + gammaln(half)

    return log_integral(b) - log_integral(1)


def on_grid(log_likelihood, log_volume, b):
    """By an even grid, with any change of variable in `log_volume`."""
    return logsumexp(b * log_likelihood + log_volume) - logsumexp(log_likelihood + log_volume)


def linear(x, y, width=5):
    with pm.Model() as model:
        mean = x @ pm.Normal("b", 0, width, shape=x.shape[1])
        pm.Normal("y", mean, pm.HalfNormal("sd", width), observed=y)
    return model


def decay(shape):
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 5) + pm.Normal("c", 0, 5) * shape(pm.HalfNormal("r"))
        pm.Normal("y", mean, pm.HalfNormal("sd"), observed=DECAY)
    return model


def three_means(in_order):
    order = {"transform": ordered, "initval": [-1, 0, 1]} if in_order else {}
    with pm.Model() as model:
        means = pm.Normal("means", shape=3, **order)
        pm.Normal("y", means[:, None], pm.HalfNormal("sd"), observed=GROUPS)
    return model


def poisson(has_trend):
    with pm.Model() as model:
        rate = pt.exp(pm.Normal("a") + pm.Normal("b") * T) if has_trend else pm.Exponential("m")
        pm.Poisson("y", rate, observed=COUNTS)
    return model


def gamma():
    with pm.Model() as model:
        pm.Gamma("y", pm.Exponential("shape", 0.1), pm.Exponential("rate", 0.1), observed=TIMES)
    return model


def log_normal():
    with pm.Model() as model:
        pm.LogNormal("y", pm.Normal("mu"), pm.HalfNormal("sd"), observed=TIMES)
    return model


REFERENCE = {
    "line": (lambda: linear(np.vander(T, 2), DECAY), 0.3, 9.3155),
    "line at 0.4": (lambda: linear(np.vander(T, 2), DECAY), 0.4, 7.8032),
    "quadratic": (lambda: linear(np.vander(T, 3), DECAY), 0.4, 3.2854),
    "power": (lambda: decay(lambda r: T**-r), 0.4, -0.873),
    "exponential": (lambda: decay(lambda r: pt.exp(-r * T)), 0.4, -0.334),
    "three means": (lambda: three_means(False), 4 / 18, 13.2065),
    "ordered means": (lambda: three_means(True), 4 / 18, 12.788),
    "one rate": (lambda: poisson(False), 0.1, 25.352),
    "one rate at 0.2": (lambda: poisson(False), 0.2, 22.3205),
    "log-linear rate": (lambda: poisson(True), 0.2, 14.840),
    "gamma": (gamma, 2 / 12, -0.496),
    "log-normal": (log_normal, 2 / 12, -0.8322),
}

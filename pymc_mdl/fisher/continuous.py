"""Closed forms for continuous distributions of one number, in their Ops' own parameters."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from scipy.special import digamma

from pymc_mdl.fisher import special
from pymc_mdl.fisher.rules import Rows, diagonal, register_fisher, register_rows, side_by_side

_EXTREME_SKEW = 1 - np.euler_gamma
_EXTREME_SPREAD = _EXTREME_SKEW**2 + np.pi**2 / 6


@register_fisher(pm.Normal)
@register_fisher(pm.LogNormal)
def normal(mu: Variable, sigma: Variable) -> Rows:
    return diagonal(1 / sigma**2, 2 / sigma**2)


@register_fisher(pm.HalfNormal)
def half_normal(lower: Variable, sigma: Variable) -> Rows:
    return diagonal(None, 2 / sigma**2)


@register_fisher(pm.Exponential)
def exponential(scale: Variable) -> Rows:
    return [[1 / scale**2]]


@register_fisher(pm.Laplace)
def laplace(mu: Variable, b: Variable) -> Rows:
    return diagonal(1 / b**2, 1 / b**2)


@register_fisher(pm.Logistic)
def logistic(mu: Variable, s: Variable) -> Rows:
    return diagonal(1 / (3 * s**2), (3 + np.pi**2) / (9 * s**2))


@register_fisher(pm.Cauchy)
def cauchy(alpha: Variable, beta: Variable) -> Rows:
    return diagonal(0.5 / beta**2, 0.5 / beta**2)


@register_fisher(pm.HalfCauchy)
def half_cauchy(beta: Variable) -> Rows:
    return [[0.5 / beta**2]]


@register_fisher(pm.Pareto)
def pareto(alpha: Variable, m: Variable) -> Rows:
    return diagonal(1 / alpha**2, None)


@register_fisher(pm.Gumbel)
def gumbel(mu: Variable, beta: Variable) -> Rows:
    cross = -_EXTREME_SKEW / beta**2
    return [[1 / beta**2, cross], [cross, _EXTREME_SPREAD / beta**2]]


@register_fisher(pm.Weibull)
def weibull(alpha: Variable, beta: Variable) -> Rows:
    cross = -_EXTREME_SKEW / beta
    return [[_EXTREME_SPREAD / alpha**2, cross], [cross, (alpha / beta) ** 2]]


@register_fisher(pm.Moyal)
def moyal(mu: Variable, sigma: Variable) -> Rows:
    skew = digamma(1.5) + np.log(2)
    cross = -0.5 * skew / sigma**2
    return [[0.5 / sigma**2, cross], [cross, (skew**2 / 2 + np.pi**2 / 4 - 1) / sigma**2]]


@register_fisher(pm.VonMises)
def von_mises(mu: Variable, kappa: Variable) -> Rows:
    ratio, slope = special.bessel_ratio_and_slope(kappa)
    return diagonal(kappa * ratio, slope)


@register_rows(pm.Gamma)
def gamma(alpha: Variable, scale: Variable) -> Rows:
    root = pt.sqrt(alpha)
    return [[1 / root, root / scale], [pt.sqrt(special.trigamma_excess(alpha)), 0]]


@register_rows(pm.InverseGamma)
def inverse_gamma(alpha: Variable, beta: Variable) -> Rows:
    return gamma(alpha, -beta)


@register_rows(pm.Beta)
def beta(a: Variable, b: Variable) -> Rows:
    first, second = special.trigamma(a), special.trigamma(b)
    norm = pt.sqrt(first + second)
    both = side_by_side([a[..., None], b[..., None]])
    total = pt.sqrt(special.dirichlet_total_information(both))
    return [[first / norm, -second / norm], [total, total]]


@register_rows(pm.Wald)
def wald(mu: Variable, lam: Variable, shift: Variable) -> Rows:
    phi = mu / lam
    location = 1 / (mu * pt.sqrt(phi))
    return [
        [location, 0, location],
        [0, np.sqrt(0.5) / lam, np.sqrt(4.5) * (1 + phi) / mu],
        [0, 0, pt.sqrt(phi * (1.5 + 6 * phi)) / mu],
    ]


@register_rows(pm.StudentT)
def student_t(nu: Variable, mu: Variable, sigma: Variable) -> Rows:
    spread = pt.sqrt(2 * nu / (nu + 3))
    return [
        [0, pt.sqrt((nu + 1) / (nu + 3)) / sigma, 0],
        [-spread / (nu * (nu + 1)), 0, spread / sigma],
        [pt.sqrt(special.degrees_of_freedom_information(nu)), 0, 0],
    ]


@register_rows(pm.HalfStudentT)
def half_student_t(nu: Variable, sigma: Variable) -> Rows:
    return [[row[0], row[2]] for row in student_t(nu, 0, sigma)]

"""Differences of special functions, in forms that keep their digits at any scale."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

_SHIFT = 6
_DECAY = 26.0
_BERNOULLI_NUMBERS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def polynomial(x: Variable, coefficients: tuple[float, ...]) -> Variable:
    """Coefficients run from the constant term upward."""
    total: Any = np.float64(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + np.float64(coefficient)
    return total


def _trigamma_remainder(x: Variable) -> Variable:
    """ψ′(x) − 1/x − 1/(2x²), by its recurrence and then its asymptotic series."""
    steps = sum(0.5 / pt.sqr((x + j) * (x + (j + 1))) for j in range(_SHIFT))
    inverse = 1 / (x + _SHIFT)
    square = pt.sqr(inverse)
    return steps + inverse * square * polynomial(square, _BERNOULLI_NUMBERS)


def trigamma_excess(x: Variable) -> Variable:
    """ψ′(x) − 1/x."""
    return 0.5 / pt.sqr(x) + _trigamma_remainder(x)


def trigamma(x: Variable) -> Variable:
    return 1 / x + trigamma_excess(x)


def dirichlet_total_information(a: Variable) -> Variable:
    """1 / Σ(1/ψ′(aᵢ)) − ψ′(Σaᵢ): the information on the total, given the other directions."""
    total = a.sum(-1)
    excess, total_excess = trigamma_excess(a), trigamma_excess(total)
    each, whole = 1 / a + excess, 1 / total + total_excess
    spread = (1 / each).sum(-1)
    # 1/ψ′(a) approaches a − ½, so for large a the leading terms are cancelled by hand.
    gap = pt.switch(
        total < 1, 1 / whole - spread, (a * excess / each).sum(-1) - total * total_excess / whole
    )
    return pt.maximum(gap, 0) * whole / spread


def degrees_of_freedom_information(nu: Variable, dimension: Any = 1) -> Variable:
    """The information on ν in a Student t whose scale is also free."""
    remainder = _trigamma_remainder(nu / 2) - _trigamma_remainder((nu + dimension) / 2)
    remainder = pt.switch(nu < 1e8, remainder / 4, dimension / pt.sqr(pt.sqr(nu)))
    return 0.5 * pt.sqr(dimension / (nu * (nu + dimension))) + remainder


def bessel_ratio_and_slope(kappa: Variable) -> tuple[Variable, Variable]:
    """A = I₁(κ) / I₀(κ) and its derivative."""
    small, inverse = pt.clip(kappa, 1e-100, 1e3), 1 / pt.maximum(kappa, 1e3)
    ratio = pt.ive(1.0, small) / pt.ive(0.0, small)
    far_ratio = polynomial(inverse, (1, -1 / 2, -1 / 8, -1 / 8))
    far_slope = polynomial(inverse, (0, 0, 1 / 2, 1 / 4, 3 / 8, 25 / 32))
    near = kappa < 1e3
    return (
        pt.switch(near, ratio, far_ratio),
        pt.switch(near, 1 - ratio / small - pt.sqr(ratio), far_slope),
    )


def dispersion_information(n: Variable, p: Variable, q: Variable) -> Variable:
    """The information on a negative binomial's n at a fixed mean, with q = 1 − p.

    It is the series Σ qʲ B(j, n) / j over j ≥ 2, which converges too slowly to be summed. Under
    the integral that defines B it becomes ∫ exp(−nt) f(t) dt, where f levels off at t = −ln p.
    """
    nodes, weights = np.polynomial.legendre.leggauss(16)
    n, p, q = n[..., None], p[..., None], q[..., None]

    def f(remaining: Any, x: Any) -> Variable:
        series = polynomial(q * x, (0, 0, 1 / 2, 1 / 3, 1 / 4, 1 / 5))
        return pt.switch(q * x < 1e-3, series, -pt.log(p + q * remaining) - q * x) / x

    def integral(start: Any, length: Variable, level: Any) -> Variable:
        t = start + length * ((nodes + 1) / 2)
        return length * (weights / 2) * pt.exp(-n * t) * (f(pt.exp(-t), -pt.expm1(-t)) - level)

    knee = pt.minimum(q - pt.log(p), _DECAY / n)
    # A slow decay is integrated exactly for the level, which leaves a remainder that decays fast.
    level = pt.switch(n < 1, f(0.0, 1.0), 0.0)
    pieces = integral(0.0, knee, 0.0) + integral(knee, _DECAY / (n + (n < 1)), level)
    return pieces.sum(-1) + (level * pt.exp(-n * knee) / n).sum(-1)

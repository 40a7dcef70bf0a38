"""Densities of a choice (0 or 1) and its time, for PyTensor and for NumPy alike."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

TENSOR = SimpleNamespace(**{f: getattr(pt, f) for f in ("exp", "log", "sin", "where", "erfc")})
ARRAY = SimpleNamespace(exp=np.exp, log=np.log, sin=np.sin, where=np.where, erfc=special.erfc)
ROOT = (2 * np.pi) ** 0.5


def _cdf(m, z):
    return m.erfc(-z / 2**0.5) / 2


def _after(m, time, start, density):
    is_late = time > start
    return m.where(is_late, density(m.where(is_late, time - start, 1.0)), 0.0)


def diffusion(m, choice, time, v, a, w, start):
    v, w = m.where(choice, -v, v), m.where(choice, 1 - w, w)

    def density(t):
        u, k = t / a**2, np.arange(1.0, 4)[:, None]
        images = w + 2 * np.arange(-2.0, 2)[:, None]
        early = (images * m.exp(-(images**2) / (2 * u))).sum(0) / (ROOT * u**1.5)
        late = np.pi * (k * m.sin(k * np.pi * w) * m.exp(-((k * np.pi) ** 2) * u / 2)).sum(0)
        return m.where(u < 0.35, early, late) * m.exp(-v * a * w - v**2 * t / 2) / a**2

    return _after(m, time, start, density)


def walds(m, choice, time, v0, v1, b, start):
    own, other = m.where(choice, v1, v0), m.where(choice, v0, v1)

    def density(t):
        s = t**0.5
        running = _cdf(m, (b - other * t) / s) - m.exp(2 * other * b) * _cdf(
            m, -(b + other * t) / s
        )
        return b / (ROOT * t * s) * m.exp(-((b - own * t) ** 2) / (2 * t)) * running

    return _after(m, time, start, density)


def ballistic(m, choice, time, v0, v1, spread, gap, start):
    own, other = m.where(choice, v1, v0), m.where(choice, v0, v1)

    def density(t):
        def parts(v):
            g, h = gap / t - v, (gap + spread) / t - v
            return g, h, _cdf(m, g), _cdf(m, h), (m.exp(-(g**2) / 2) - m.exp(-(h**2) / 2)) / ROOT

        _, _, low, high, bells = parts(own)
        arriving = (own * (high - low) + bells) / spread
        g, h, low, high, bells = parts(other)
        running = (h * high - g * low - bells) * t / spread
        return arriving * running / (1 - _cdf(m, -v0) * _cdf(m, -v1))

    return _after(m, time, start, density)


def contaminated(density, longest=5.0):
    def mixed(m, choice, time, *parameters):
        guess = m.where(time < longest, 0.5 / longest, 0.0)
        return (1 - parameters[-1]) * density(m, choice, time, *parameters[:-1]) + parameters[
            -1
        ] * guess

    return mixed


def observe(
    density, parameters, choice, time, codes=(0, 1), column=1, floor=0.0, has_signature=True
):
    """`column` holds the choices. None gives signed times."""

    def logp(y, *parameters):
        if column is None:
            return pt.log(density(TENSOR, y > 0, abs(y), *parameters) + floor)
        return pt.log(
            density(TENSOR, pt.eq(y[:, column], codes[1]), y[:, 1 - column], *parameters) + floor
        )

    if column is None:
        return pm.CustomDist(
            "y", *parameters, logp=logp, observed=(2 * np.array(choice) - 1) * time
        )
    rows = np.c_[time, np.take(codes, choice)][:, :: 2 * column - 1]
    signature = ",".join(["()"] * len(parameters)) + "->(2)"
    signature = signature if has_signature else None
    return pm.CustomDist("y", *parameters, logp=logp, signature=signature, observed=rows)


def diffused(v, a, start, rng, step=1e-3):
    """Choices and times of random walks from the middle, one for each drift."""
    paths = rng.normal(v[:, None] * step, step**0.5, (len(v), 10_000)).cumsum(1)
    ends = (abs(paths) > a / 2).argmax(1)
    return (paths[range(len(v)), ends] > 0) * 1, start + (ends + rng.random(len(v))) * step


def experiment(trials=300):
    """A diffusion and a race of three conditions, on data from the diffusion."""
    condition = np.arange(trials) % 3
    data = diffused(np.array([0.5, 1.2, 2.0])[condition], 1.4, 0.25, np.random.default_rng(0))
    with pm.Model() as one:
        v, a = pm.Normal("v", 0, 2, shape=3), pm.HalfNormal("a", 2)
        observe(diffusion, [v[condition], a, 0.5, pm.Uniform("start", 0, 0.5, initval=0.1)], *data)
    with pm.Model() as two:
        v, b = pm.HalfNormal("v", 3, shape=3), pm.HalfNormal("b", 2)
        start = pm.Uniform("start", 0, 0.5, initval=0.1)
        observe(walds, [pm.HalfNormal("wrong", 3), v[condition], b, start], *data)
    return {"diffusion": one, "race": two}

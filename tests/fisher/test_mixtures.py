"""Which mixtures have components that can coincide or swap."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from pymc_mdl.fisher.mixtures import has_free_components
from pymc_mdl.model.reading import read_model

normal, binomial = pm.Normal.dist, pm.Binomial.dist
X = np.array([0.0, 1.0, 3.0])


def mixture(*components):
    return lambda name, **data: pm.Mixture(name, pm.Dirichlet("w", [1, 1]), components, **data)


def family(cls, *args, **kwargs):
    return lambda name, **data: cls(name, *args, **kwargs, **data)


def written(*parameters):
    def logp(y, w, first, second):
        return pt.logaddexp(
            pt.log(w[..., 0]) + pm.logp(normal(first), y),
            pt.log(w[..., 1]) + pm.logp(normal(second), y),
        )

    weights = pm.Dirichlet("w", [1, 1])
    return family(pm.CustomDist, weights, *parameters, logp=logp, signature="(k),(),()->()")


FREE = {
    "written by hand": lambda t: written(t[0], t[1]),
    "two means": lambda t: mixture(normal(t[0], t[2]), normal(t[1], t[2])),
    "mean and distance": lambda t: mixture(normal(t[0]), normal(t[0] + t[1])),
    "two slopes": lambda t: mixture(normal(t[0] * X), normal(t[1] * X)),
    "two rates": lambda t: mixture(binomial(5, t[0]), binomial(5, t[1])),
    "stacked": lambda t: family(pm.NormalMixture, [0.5, 0.5], t[:2], t[2]),
    "stacked rates": lambda t: family(pm.Mixture, [0.2, 0.3, 0.5], binomial(5, t)),
    "censored": lambda t: family(
        pm.Censored, pm.NormalMixture.dist([0.5, 0.5], t[:2], 1), lower=0, upper=None
    ),
    "truncated components": lambda t: mixture(
        *(pm.Truncated.dist(pm.Exponential.dist(t[i]), upper=9) for i in range(2))
    ),
}
FIXED = {
    "contaminant by hand": lambda t: written(t[0], 3.0),
    "zero-inflated": lambda t: family(pm.ZeroInflatedNegativeBinomial, t[0], t[1], t[2]),
    "contaminant": lambda t: mixture(normal(t[0], t[1]), pm.Uniform.dist(-9, 9)),
    "wider copy": lambda t: mixture(normal(t[0], t[1]), normal(t[0], 10 * t[1])),
    "guessing": lambda t: mixture(binomial(5, t[0]), binomial(5, 0.5)),
    "free weights": lambda t: mixture(normal(0), normal(2)),
    "shared spread": lambda t: mixture(normal(X, t[0]), normal(-X, t[0])),
    "stacked, shared spread": lambda t: family(pm.NormalMixture, [0.5, 0.5], [0, 2], t[2]),
}
PLAIN = {
    "folded": lambda t: family(
        pm.CustomDist, t[0], dist=lambda mu, size: abs(normal(mu, size=size))
    ),
    "normal": lambda t: family(pm.Normal, t[0], t[1]),
    "hurdle": lambda t: family(pm.HurdlePoisson, t[0], t[1]),
}


@pytest.mark.parametrize("name", FREE | FIXED | PLAIN)
def test_recognition(name):
    with pm.Model() as model:
        (FREE | FIXED | PLAIN)[name](pm.Uniform("t", shape=3))("y", observed=[0, 1, 2])
    description = read_model(model)
    [observed] = description.observed

    assert has_free_components(description, observed) == (name in FREE)

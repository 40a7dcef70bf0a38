"""Models from the literature with simulated data, each at `times` its usual amount."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import special


def ratings(times, rng):
    start = np.linspace(-1, 1.5, 5)
    criteria = pm.Normal(
        "criteria", start, 1.5, transform=pm.distributions.transforms.ordered, initval=start
    )
    d, sd = pm.Uniform("d", 0, 4), pm.Uniform("sd", 0.5, 2)
    for name, z, true in (("old", (criteria - d) / sd, start - 1.2), ("new", criteria, start)):
        counts = rng.multinomial(200 * times, np.diff(special.ndtr(true), prepend=0, append=1))
        p = pt.diff(pt.concatenate([[0], pm.math.invprobit(z), [1]]))
        pm.Multinomial(name, 200 * times, p, observed=counts)


def psychometric(times, rng):
    level = np.geomspace(0.2, 5, 8 * times)
    scale, shape, lapse = (
        pm.Uniform("scale", 0.2, 5),
        pm.Uniform("shape", 0.5, 6),
        pm.Uniform("lapse", 0, 0.1),
    )
    p = 0.5 + (0.5 - lapse) * -pt.expm1(-((level / scale) ** shape))
    pm.Binomial("correct", 30, p, observed=rng.binomial(30, 0.98 - 0.48 * np.exp(-(level**2))))


def discounting(times, rng):
    delay, now = rng.integers(1, 180, 100 * times), rng.uniform(10, 100, 100 * times)
    waited = rng.random(len(now)) < special.expit(0.1 * (100 / (1 + 0.02 * delay) - now))
    value = 100 / (1 + pm.LogNormal("k", -4, 1.5) * delay)
    pm.Bernoulli("waited", logit_p=pm.HalfNormal("gain", 0.5) * (value - now), observed=waited)


def q_learning(times, rng):
    values, choices, rewards = np.zeros(2), [], []
    for _ in range(100 * times):
        choices.append(int(rng.random() < special.expit(3 * (values[1] - values[0]))))
        rewards.append(float(rng.random() < 0.3 + 0.4 * choices[-1]))
        values[choices[-1]] += 0.3 * (rewards[-1] - values[choices[-1]])
    chosen, paid = pm.Data("chosen", choices), pm.Data("paid", rewards)
    q = pytensor.scan(
        lambda c, r, q, rate: pt.inc_subtensor(q[c], rate * (r - q[c])),
        [chosen[:-1], paid[:-1]],
        pt.zeros(2),
        [pm.Beta("rate", 2, 2)],
        return_updates=False,
    )
    pm.Bernoulli(
        "choice", logit_p=pm.Uniform("gain", 0, 10) * (q[:, 1] - q[:, 0]), observed=chosen[1:]
    )


def response_times(times, rng):
    seconds = 0.2 + rng.wald(0.5, 2, 200 * times)
    seconds = pm.Data("seconds", seconds)
    shift = pm.Uniform("shift", 0, seconds.min())
    pm.Wald(
        "rt", mu=pm.HalfNormal("mu"), lam=pm.HalfNormal("lam", 5), alpha=shift, observed=seconds
    )


def regression(times, rng):
    design = rng.normal(size=(200 * times, 5))
    y = design @ rng.normal(size=5) + rng.normal(size=len(design))
    pm.Normal(
        "y", pm.Normal("a") + design @ pm.Normal("b", shape=5), pm.HalfNormal("sd"), observed=y
    )


def hierarchical(times, rng):
    who = np.arange(20).repeat(10 * times)
    effects = pm.Normal("mean") + pm.HalfNormal("spread") * pm.Normal("z", shape=20)
    hits = rng.random(len(who)) < special.expit(rng.normal(0.5, 0.7, 20))[who]
    pm.Bernoulli("hit", logit_p=effects[who], observed=hits)


BODIES = (ratings, psychometric, discounting, q_learning, response_times, regression, hierarchical)
MODELS = {body.__name__: body for body in BODIES}


def build(name, times=1):
    with pm.Model() as model:
        MODELS[name](times, np.random.default_rng(0))
    return model

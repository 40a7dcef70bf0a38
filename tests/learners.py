"""Learning models of a two-armed bandit, in PyMC and as plain loops."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy.special import expit

PAYS = np.array([[1, 0, 1, 1, 0, 1, 0, 0, 1, 0, 0, 0], [0, 1, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1]]).T


def bandit(chance):
    """`chance` is (trial, arm)."""

    def task(responses, rng):
        choice = responses["choice"]
        return {"reward": rng.random(choice.shape) < chance[np.arange(len(chance)), choice]}

    return task


def reversal(trials):
    return np.where((np.arange(trials) // 25 % 2)[:, None], [0.8, 0.3], [0.3, 0.8])


def _inputs(choice, reward):
    return pm.Data("chosen", np.asarray(choice)), pm.Data("reward", np.asarray(reward, float))


def q_learner(choice, reward, sticky=False, late=False):
    """`late` uses each value after its own trial's update, which is a mistake."""
    with pm.Model() as model:
        chosen, reward = _inputs(choice, reward)
        rate, gain = pm.Uniform("rate"), pm.Uniform("gain", 0, 10)
        q = pytensor.scan(
            lambda c, r, q, rate: pt.inc_subtensor(q[c], rate * (r - q[c])),
            [chosen, reward],
            pt.zeros(2) + 0.5,
            [rate],
            return_updates=False,
        )
        lead = q[:, 1] - q[:, 0]
        logit = gain * (lead if late else pt.concatenate([[0.0], lead[:-1]]))
        if sticky:
            logit += pm.Uniform("stay", -2, 2) * pt.concatenate([[0.0], 2.0 * chosen[:-1] - 1])
        pm.Bernoulli("choice", logit_p=logit, observed=chosen)
    return model


def win_stay(choice, reward):
    with pm.Model() as model:
        chosen, reward = _inputs(choice, reward)
        follows = pm.Uniform("follows", 0.5, 1)
        p = pt.switch(pt.eq(chosen, reward)[:-1], follows, 1 - follows)
        pm.Bernoulli("choice", pt.concatenate([[0.5], p]), observed=chosen)
    return model


def chances(theta, choice, reward):
    """Of the right arm at the next trial, for arrays (…, trial) of the past.

    `theta` is (follows,), (rate, gain) or (rate, gain, stay). Yields before each trial, so that a
    simulation can fill the arrays as it goes.
    """
    left = right = 0.5
    for t in range(choice.shape[-1]):
        if len(theta) == 1:
            yield (
                np.where(choice[..., t - 1] == reward[..., t - 1], theta[0], 1 - theta[0])
                if t
                else 0.5
            )
            continue
        stay = theta[2] * (2 * choice[..., t - 1] - 1) if len(theta) > 2 and t else 0
        yield expit(theta[1] * (right - left) + stay)
        c, r = choice[..., t], reward[..., t]
        left, right = left + (1 - c) * theta[0] * (r - left), right + c * theta[0] * (r - right)


def log_likelihood(theta, choice, reward):
    p = enumerate(chances(theta, choice, reward))
    return sum(np.log(np.where(choice[..., t], x, 1 - x) + 1e-300) for t, x in p)


def played(theta, chance, rng):
    """Choices and rewards, as (data set, trial), for `theta` as (parameter, data set)."""
    choice, reward = np.zeros((2, theta.shape[1], len(chance)), int)
    for t, p in enumerate(chances(theta, choice, reward)):
        choice[:, t] = rng.random(len(choice)) < p
        reward[:, t] = rng.random(len(choice)) < chance[t, choice[:, t]]
    return choice, reward

"""Simulated experiments whose inputs are fixed beforehand, and others whose inputs follow the
responses. Each takes a generator and a number of trials, and returns (inputs, responses)."""

import numpy as np
import pymc as pm
from scipy.special import expit

from pymc_mdl.likelihood.history import find_history
from pymc_mdl.model.new_data import with_data
from pymc_mdl.model.reading import read_model


def _answered(rng, x, hidden=0):
    """Participants range from guessing to perfect, and some tend to repeat themselves."""
    signal = x.sum(1) + hidden
    signal = rng.choice([0, 1, 3, 8, 50]) * (signal - signal.mean()) / (signal.std() + 1e-9)
    sticky, y = rng.choice([0, 0, 1.5]), [0]
    for drive, chance in zip(signal, rng.random(len(x)), strict=True):
        y.append(int(chance < expit(drive + sticky * (2 * y[-1] - 1))))
    return x, np.array(y[1:])


def _levels(rng):
    return np.linspace(-1, 1, rng.choice([2, 2, 3, 5, 8]))


def blocked(rng, n):
    order = np.concatenate([rng.permutation(levels) for levels in [_levels(rng)] * n])
    return _answered(rng, order.repeat(rng.choice([4, 10, 25, n // 2]))[:n, None])


def interleaved(rng, n):
    cycle = rng.permutation(np.tile(_levels(rng), rng.choice([1, 1, 4])))
    # In half of the experiments some trials are lost.
    kept = np.sort(rng.permutation(n + n // 12 * rng.integers(2))[:n])
    return _answered(rng, cycle[kept % len(cycle), None])


def random(rng, n):
    x = np.c_[rng.permutation(np.resize(_levels(rng), n)), rng.normal(size=(n, 2))]
    # The stimulus before is as fixed as the present one.
    x[:, 2] = np.roll(x[:, 0], 1) / 5
    return _answered(rng, x[:, : rng.integers(1, 4)])


def clustered(rng, n):
    trait = rng.normal(size=n).repeat(rng.choice([3, 6, 15]))[:n]
    x = trait + rng.normal(size=n) * rng.choice([0, 0.3, 1])
    return _answered(rng, rng.choice([x, np.sign(x)])[:, None], 2 * trait)


def drifting(rng, n):
    state = rng.normal(size=n).cumsum() / n**0.5
    x = np.c_[state + rng.normal(size=n) * rng.choice([0, 0.1, 0.5]), np.linspace(-1, 1, n)]
    return _answered(rng, x[:, : rng.integers(1, 3)], 2 * state)


def smoothed(rng, n):
    """A running mean of the stimuli has exact shares, as a learnt value does."""
    stimulus = rng.integers(2, size=n)
    trace = [_discounted(stimulus[:t]) for t in range(n)]
    return np.c_[stimulus, trace], _answered(rng, stimulus[:, None])[1]


def _of_the_past(summary):
    def design(rng, n):
        y = (rng.random(n) < rng.uniform(0.35, 0.65)).astype(int)
        return np.c_[[summary(y[:t]) if t else 0.5 for t in range(n)], rng.normal(size=n)], y

    return design


def _discounted(y):
    return y @ 0.8 ** np.arange(len(y))[::-1] / 5


def lag_with_dropped_trials(rng, n):
    x, y = _of_the_past(lambda y: y[-1])(rng, n + n // 20)
    kept = np.sort(rng.permutation(len(y))[:n])
    return x[kept], y[kept]


def previous_error(rng, n):
    stimulus = rng.integers(2, size=n)
    y = stimulus ^ (rng.random(n) < 0.3)
    return np.c_[stimulus, np.r_[0, (y != stimulus)[:-1]]], y


def _staircase(needed):
    def design(rng, n):
        levels, y, run = [2.0], [], 0
        for t in range(n):
            y.append(int(rng.random() < 0.5 + 0.5 * expit(3 * levels[-1])))
            run = (run + 1) * y[-1]
            move = -(run % needed == 0) if y[-1] else 3 / needed
            levels.append(levels[-1] + move * (0.1 + 1 / (t + 1)))
        return np.array(levels[:-1])[:, None], np.array(y)

    return design


def learnt_values(rng, n):
    q, x, y = np.full(2, 0.5), [], []
    for _ in range(n):
        x.append(q.copy())
        y.append(int(rng.random() < expit(2 * (q[1] - q[0]))))
        q[y[-1]] += 0.3 * ((rng.random() < 0.3 + 0.4 * y[-1]) - q[y[-1]])
    return np.array(x), np.array(y)


def difference_of_learnt_values(rng, n):
    x, y = learnt_values(rng, n)
    return np.diff(x), y


FIXED = {design.__name__: design for design in (blocked, interleaved, random, clustered, drifting)}
ADAPTIVE = {
    "previous response": _of_the_past(lambda y: 2 * y[-1] - 1),
    "the same, 5% of trials dropped": lag_with_dropped_trials,
    "running mean": _of_the_past(np.mean),
    "discounted mean": _of_the_past(_discounted),
    "mean of the last five": _of_the_past(lambda y: y[-5:].mean()),
    "previous error": previous_error,
    "weighted staircase": _staircase(1),
    "two-down staircase": _staircase(2),
    "learnt values": learnt_values,
    "their difference alone": difference_of_learnt_values,
}


def verdicts(design, n, count, rng):
    """How many of `count` experiments are refused, and how many more get a note."""
    descriptions, found = {}, []
    for _ in range(count):
        x, y = design(rng, n)
        if (width := x.shape[1]) not in descriptions:
            with pm.Model() as model:
                pm.Bernoulli(
                    "y", logit_p=pm.Data("x", x * 1.0) @ pm.Normal("b", shape=width), observed=y
                )
            descriptions[width] = read_model(model)
        found.append(find_history(with_data(descriptions[width], {"x": x, "y": y}), False))
    refused = sum(history.refused for history in found if history)
    return refused, sum(map(bool, found)) - refused

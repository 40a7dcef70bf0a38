"""The evidence and LOO without traces, beside `pm.sample` and `az.loo` with a warm cache."""

import time
import warnings

import arviz_stats as az
import numpy as np
import pymc as pm

import pymc_mdl as mdl
from tests import reference_models as ref
from tests.benchmarks.fresh import in_new_process, run_parts

OURS = {"criteria": ("evidence", "loo"), "random_seed": 0, "progressbar": False, "cores": 1}
PEOPLE, SAMPLED = 40, 4


def counts(seed):
    guess = np.linspace(0.2, 0.8, 5)
    rates = np.c_[0.5 + 0.5 * guess, 0.5 * guess]
    return np.random.default_rng(seed).binomial(30, rates)


def recognition(yes, detects_new):
    with pm.Model() as model:
        d, g = pm.Uniform("d"), pm.Uniform("g", shape=5)
        rates = pm.math.stack([d + (1 - d) * g, (1 - d * detects_new) * g], axis=1)
        pm.Binomial("yes", 30, rates, observed=yes)
    return model


BUILDERS = {name: lambda yes, new=new: recognition(yes, new) for name, new in (("1", 0), ("2", 1))}


def models_of(name):
    if name == "forgetting":
        return {curve: ref.forgetting(curve) for curve in ("power", "exponential")}
    return {key: build(counts(0)) for key, build in BUILDERS.items()}


def by_pymc(models):
    for model in models.values():
        trace = pm.sample(model=model, chains=4, cores=1, quiet=True, random_seed=0)
        az.loo(pm.compute_log_likelihood(trace, model=model, progressbar=False))


def seconds(who, name):
    """After one call on another model, which loads the modules."""
    warnings.simplefilter("ignore")
    everything = {**OURS, "criteria": None}
    run = {
        "pymc": by_pymc,
        "ours": lambda models: mdl.compare(models, **OURS),
        "table": lambda models: mdl.compare(models, **everything),
    }[who]
    run({"other": ref.binomial(10, [2, 3, 5])})
    start = time.process_time()
    if name != "participants":
        run(models_of(name))
    elif who == "ours":
        mdl.compare_each(BUILDERS, {seed: counts(seed) for seed in range(PEOPLE)}, **OURS)
    else:
        for seed in range(SAMPLED):
            by_pymc({key: build(counts(seed)) for key, build in BUILDERS.items()})
        return (time.process_time() - start) * PEOPLE / SAMPLED
    return time.process_time() - start


def side_by_side(name):
    _, theirs, ours = (in_new_process(seconds, who, name)[0] for who in ("pymc", "pymc", "ours"))
    print(f"{name}: {ours:.2f} CPU s, PyMC {theirs:.2f}, {theirs / ours:.1f} times", flush=True)


def pairs():
    """Two models."""
    side_by_side("forgetting")
    side_by_side("recognition")
    print(f"The whole forgetting table: {in_new_process(seconds, 'table', 'forgetting')[0]:.2f}")


def participants():
    """Two recognition models for 40 participants. PyMC's time is scaled up from four."""
    side_by_side("participants")


if __name__ == "__main__":
    run_parts(pairs, participants)

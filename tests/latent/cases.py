"""Hierarchical models, written as people write them."""

import pandas as pd
import pymc as pm
import pytensor.tensor as pt


def sleep_study(frame, effects, centred=False):
    person, days = pd.factorize(frame["Subject"])[0], frame["Days"].to_numpy()
    people = int(person.max()) + 1
    with pm.Model() as model:
        b = pm.Normal("b", [250, 10], [100, 20])
        if effects == "correlated":
            root, _, _ = pm.LKJCholeskyCov("L", n=2, eta=2, sd_dist=pm.HalfNormal.dist(50))
            if centred:
                u = pm.MvNormal("u", b, chol=root, shape=(people, 2))
            else:
                u = b + pm.Normal("z", shape=(people, 2)) @ root.T
        else:
            sd = pm.HalfNormal("sd", 50, shape=2 if effects == "independent" else ())
            if effects == "independent":
                u = b + sd * pm.Normal("z", shape=(people, 2))
            else:
                own = (
                    pm.Normal("u", 0, sd, shape=people)
                    if centred
                    else sd * pm.Normal("z", shape=people)
                )
                u = b + own[:, None] * [1, 0]
        mean = u[person, 0] + u[person, 1] * days
        pm.Normal("y", mean, pm.HalfNormal("noise", 50), observed=frame["Reaction"].to_numpy())
    return model


def logistic(x, group, successes, trials=1, centred=False):
    with pm.Model() as model:
        b, sd = pm.Normal("b", 0, 2, shape=x.shape[1]), pm.HalfNormal("sd", 2)
        size = int(group.max()) + 1
        u = pm.Normal("u", 0, sd, shape=size) if centred else sd * pm.Normal("z", shape=size)
        pm.Binomial("y", trials, logit_p=x @ b + u[group], observed=successes)
    return model


def crossed(y, first, second):
    with pm.Model() as model:
        mean = pm.Normal("mean", y.mean(), 10)
        for name, index in {"a": first, "b": second}.items():
            sd = pm.HalfNormal(f"sd_{name}", 2)
            mean += pm.Normal(name, 0, sd, shape=int(index.max()) + 1)[index]
        pm.Normal("y", mean, pm.HalfNormal("noise", 2), observed=y)
    return model


def detection(hits, false_alarms, correlated, trials=30):
    with pm.Model() as model:
        mean_d, mean_c = pm.Uniform("mean_d", 0, 3), pm.Uniform("mean_c", -1, 1)
        sd_d, sd_c = pm.Uniform("sd_d"), pm.Uniform("sd_c")
        first, second = (pm.Normal(name, shape=len(hits)) for name in ("z_d", "z_c"))
        if correlated:
            rho = pm.Uniform("rho", -1, 1)
            second = rho * first + pt.sqrt(1 - rho**2) * second
        d, c = mean_d + sd_d * first, mean_c + sd_c * second
        pm.Binomial("hits", trials, pm.math.invprobit(d / 2 - c), observed=hits)
        pm.Binomial("false_alarms", trials, pm.math.invprobit(-d / 2 - c), observed=false_alarms)
    return model


def latent_trait(hits, olds, false_alarms, news):
    with pm.Model() as model:
        root, _, _ = pm.LKJCholeskyCov("L", n=7, eta=1, sd_dist=pm.HalfNormal.dist(1))
        probits = pm.Normal("mu", shape=7) + pm.Normal("z", shape=(len(hits), 7)) @ root.T
        rates = pm.math.invprobit(probits)
        old, new, guess = rates[:, :1], rates[:, 1:2], rates[:, 2:]
        pm.Binomial("hits", olds, old + (1 - old) * guess, observed=hits)
        pm.Binomial("false_alarms", news, (1 - new) * guess, observed=false_alarms)
    return model

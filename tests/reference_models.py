"""Models with published or independently computed answers, written as a user would."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from tests.shared_data import data_path

TIMES = np.array([1, 3, 6, 9, 12, 18])
RECALLED = np.array([94, 77, 40, 26, 24, 16])


def forgetting(curve, times=TIMES, recalled=RECALLED, n=100):
    with pm.Model() as model:
        a, b = pm.Uniform("a", 0, 1), pm.Uniform("b", 0, 3)
        p = a * (times + 1.0) ** -b if curve == "power" else a * pt.exp(-b * times)
        pm.Binomial("recalled", n, p, observed=recalled)
    return model


def binomial(n=10, y=2, low=0.0, high=1.0):
    with pm.Model() as model:
        pm.Binomial("y", n, pm.Uniform("p", low, high, shape=np.shape(y)), observed=y)
    return model


def binomial_complexity(n):
    return np.sum(0.5 * np.log(np.asarray(n) * np.pi / 2))


def multinomial(counts):
    with pm.Model() as model:
        pm.Multinomial("y", sum(counts), pm.Dirichlet("w", np.ones(len(counts))), observed=counts)
    return model


def recognition_counts():
    return pd.read_csv(data_path("broeder_schuetz_2009.csv"), index_col="participant")


def recognition(counts, ordered=False, detect_new=True):
    hits, misses, alarms, rejections = np.asarray(counts).reshape(5, 4).T
    with pm.Model() as model:
        old = pm.Uniform("Do")
        new = pm.Uniform("Dn") if detect_new else 0
        g = pm.Uniform("g", shape=5)
        if ordered:
            pm.Potential("order", pt.switch(pt.all(pt.diff(g) > 0), 0, -np.inf))
        pm.Binomial("hits", hits + misses, old + (1 - old) * g, observed=hits)
        pm.Binomial("alarms", alarms + rejections, (1 - new) * g, observed=alarms)
    return model


def pair_clustering():
    with pm.Model() as model:
        c, r, u = (pm.Uniform(name, shape=5) for name in "cru")
        seen = [c * r, (1 - c) * u**2, 2 * (1 - c) * u * (1 - u)]
        p = pt.stack([*seen, 1 - sum(seen)], axis=-1)
        pm.Multinomial("pairs", 150, p, observed=np.tile([40, 10, 30, 70], (5, 1)))
        pm.Binomial("singles", 75, u, observed=np.full(5, 25))
    return model


def source_monitoring():
    with pm.Model() as model:
        d1 = pm.Uniform("D1")
        d2 = pm.Uniform("D2", d1, 1)
        d, g, b = (pm.Uniform(name) for name in "dgb")

        def item(detect, guess):
            right = detect * d + detect * (1 - d) * guess + (1 - detect) * b * guess
            new = (1 - detect) * (1 - b)
            return [right, 1 - right - new, new]

        pm.Multinomial("A", 250, item(d1, g), observed=[120, 60, 70])
        pm.Multinomial("B", 250, item(d2, 1 - g), observed=[140, 60, 50])
        pm.Multinomial("N", 500, [b * g, b * (1 - g), 1 - b], observed=[50, 60, 390])
    return model


def conjoint_recognition():
    with pm.Model() as model:
        a, b = pm.Uniform("a"), pm.Uniform("b")
        verbatim, gist = pm.Uniform("V", shape=(2, 1)), pm.Uniform("G", shape=(2, 2))
        s = (1 - verbatim) * (gist + (1 - gist) * b)
        target, related = a * s + [[1], [0]] * verbatim, (1 - a) * s + [[0], [1]] * verbatim
        p = pt.stack([target, related, 1 - target - related], axis=-1)
        pm.Multinomial("old", 100, p, observed=np.tile([40, 35, 25], (2, 2, 1)))
        pm.Multinomial("new", 200, [b * a, b * (1 - a), 1 - b], observed=[20, 30, 150])
    return model


def ordered_binomials(m, n, how):
    with pm.Model() as model:
        if how == "transform":
            ordered = pm.distributions.transforms.ordered
            p = pm.Uniform("p", shape=m, transform=ordered, initval=np.linspace(0.2, 0.8, m))
        elif how == "potential":
            p = pm.Beta("p", 1, 1, shape=m)
            pm.Potential("order", pm.math.switch(p[1:] >= p[:-1], 0, -np.inf))
        else:
            p = [0]
            for i in range(m):
                p.append(pm.Uniform(f"p{i}", p[-1], 1))
            p = pt.stack(p[1:])
        pm.Binomial("y", n, p, observed=np.linspace(0.3 * n, 0.7 * n, m).round().astype(int))
    return model


def model_of(body):
    with pm.Model() as model:
        body()
    return model


def binomial_with(rate, n=10, y=2):
    return model_of(lambda: pm.Binomial("y", n, rate(), observed=y))


def categorisation(kind, c_max, n=1):
    import pymc_mdl as mdl

    table = pd.read_csv(data_path("shin_nosofsky_1992.csv"))
    stimuli, old = table.filter(like="x").to_numpy(), (table.role == "old").to_numpy()
    training = {"exemplars": stimuli[old], "categories": table.category[old].to_numpy()}
    if kind == "items":
        training = {"prototypes": stimuli[(table.role == "prototype").to_numpy()]}
    build = mdl.models.gcm if kind == "exemplar" else mdl.models.prototype
    return build(stimuli, n=n, c_range=(0, c_max), **training)


def tree_model(trees, n, restrictions=(), counts=None):
    """Through the processing-tree builder, from each tree's list of category equations."""
    import pymc_mdl as mdl

    text = "\n\n".join("\n".join(tree) for tree in trees)
    return mdl.models.mpt(text, counts, restrictions, n=n)


RECOGNITION_TREES = [
    tree
    for i in range(1, 6)
    for tree in ([f"Do+(1-Do)*g{i}", f"(1-Do)*(1-g{i})"], [f"(1-Dn)*g{i}", f"Dn+(1-Dn)*(1-g{i})"])
]


def recognition_tree(counts, ordered=False, detect_new=True):
    restrictions = ["g1 < g2 < g3 < g4 < g5"] * ordered + ["Dn = 0"] * (not detect_new)
    return tree_model(RECOGNITION_TREES, None, restrictions, list(counts))


PAIR_TREES = [
    [equation.replace("#", str(i)) for equation in tree]
    for i in range(5)
    for tree in (
        [
            "c#*r#",
            "(1-c#)*u#*u#",
            "(1-c#)*u#*(1-u#)+(1-c#)*(1-u#)*u#",
            "c#*(1-r#)+(1-c#)*(1-u#)*(1-u#)",
        ],
        ["u#", "(1-u#)"],
    )
]


def pair_clustering_tree():
    return tree_model(PAIR_TREES, None, counts=[40, 10, 30, 70, 25, 50] * 5)


SOURCE_TREES = [
    ["D1*d+D1*(1-d)*g+(1-D1)*b*g", "D1*(1-d)*(1-g)+(1-D1)*b*(1-g)", "(1-D1)*(1-b)"],
    ["D2*d+D2*(1-d)*(1-g)+(1-D2)*b*(1-g)", "D2*(1-d)*g+(1-D2)*b*g", "(1-D2)*(1-b)"],
    ["b*g", "b*(1-g)", "(1-b)"],
]


def source_monitoring_tree():
    return tree_model(SOURCE_TREES, None, ["D1 < D2"], [120, 60, 70, 140, 60, 50, 50, 60, 390])


def _conjoint_tree(verbatim, gist, is_target):
    def guess(choice):
        return f"(1-{verbatim})*{gist}*{choice}+(1-{verbatim})*(1-{gist})*b*{choice}"

    target, related = guess("a"), guess("(1-a)")
    first = [f"{verbatim}+{target}", related] if is_target else [target, f"{verbatim}+{related}"]
    return [*first, f"(1-{verbatim})*(1-{gist})*(1-b)"]


CONJOINT_TREES = [
    *(_conjoint_tree(f"V{i // 2}", f"G{i}", i < 2) for i in range(4)),
    ["b*a", "b*(1-a)", "(1-b)"],
]


def conjoint_recognition_tree():
    return tree_model(CONJOINT_TREES, None, counts=[40, 35, 25] * 4 + [20, 30, 150])

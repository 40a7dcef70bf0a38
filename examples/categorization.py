"""Categorisation, GCM against the prototype model: the second study of Myung and others (2000).

Every stimulus is tested, distances are Euclidean, c is on (0, 5) and data are drawn from Jeffreys'
prior. The stimuli are made up, unless a CSV file gives them:

    category,role,x1,x2
    A,prototype,-1.5,0.1
    A,old,-0.4,0.4
    B,new,1.2,0.4

The old items are the exemplars. Coordinates are the columns x1, x2, ...; others are ignored.
"""

import argparse
import csv

import numpy as np
import pandas as pd

import pymc_mdl as mdl

ROLES = ["prototype"] + ["old"] * 6 + ["new"] * 3


def make_stimuli():
    """Three prototypes in six dimensions, each with six old and three new distortions."""
    rng = np.random.default_rng(1)
    points = rng.normal(0, 0.7, (3, len(ROLES), 6))
    points[:, 1:] += points[:, :1]
    stimuli = pd.DataFrame(points.reshape(-1, 6), columns=[f"x{m}" for m in range(1, 7)])
    return stimuli.assign(category=np.repeat(["A", "B", "C"], len(ROLES)), role=ROLES * 3)


def read_stimuli(path):
    table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig", dtype=str)
    table = table.rename(columns=lambda name: name.strip().lower()).dropna(how="all")
    points = table.filter(regex=r"^x\d+$")
    if points.empty or not {"category", "role"} <= set(table):
        raise ValueError(f"line 1 must name the columns category, role, x1, ...: {list(table)}")
    category, role = (table[name].str.strip().str.lower() for name in ("category", "role"))
    if category.isna().any() or not role.isin(ROLES).all():
        raise ValueError("every row needs a category, and the role prototype, old or new")
    if set(category[role == "old"]) != set(category[role == "prototype"]) or "old" not in set(role):
        raise ValueError("every category needs a prototype and old items")
    return points.astype(float).assign(category=category, role=role)


def build(stimuli, n, c_max=5, means=False):
    points = stimuli.drop(columns=["category", "role"]).to_numpy()
    labels = stimuli["category"].to_numpy()
    old, central = ((stimuli["role"] == role).to_numpy() for role in ("old", "prototype"))
    training = {"exemplars": points[old], "categories": labels[old]}
    prototypes = {"prototypes": points[central], "categories": labels[central]}
    design = {"n": n, "r": 2, "c_range": (0, c_max)}
    return {
        "GCM": mdl.models.gcm(points, **training, **design),
        "PRT": mdl.models.prototype(points, **(training if means else prototypes), **design),
    }


def show_complexities(models):
    gcm, prt = results = [mdl.fia(model, random_seed=1) for model in models.values()]
    for name, result in zip(models, results, strict=True):
        print(
            f"{name}: k = {result.k}, complexity {result.complexity:.2f} ± {result.se:.3f}, "
            f"{result.distinguishable:.3g} distinguishable distributions"
        )
    print(
        f"Difference {gcm.complexity - prt.complexity:.2f}: GCM has {gcm.ratio(prt):.2f} "
        "distributions for each one of PRT's\n"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stimuli", nargs="?", help="CSV file of stimuli")
    parser.add_argument("--datasets", type=int, default=1000, help="from each model (1000)")
    parser.add_argument("--ranges", action="store_true", help="vary the range of c instead")
    parser.add_argument(
        "--parameters",
        choices=["jeffreys", "prior"],
        default="jeffreys",
        help="draw the generating parameters from Jeffreys' prior, or from the uniform one",
    )
    arguments = parser.parse_args()
    try:
        stimuli = read_stimuli(arguments.stimuli) if arguments.stimuli else make_stimuli()
        designs = {n: build(stimuli, n) for n in (20, 150)}
    except (OSError, ValueError, csv.Error) as error:
        raise SystemExit(f"Cannot use {arguments.stimuli}: {error}") from error
    if arguments.ranges:
        for c_max in (2, 5, 20):
            for means in (False, True):
                print(f"c on (0, {c_max}), prototypes {'as category means' if means else 'given'}")
                show_complexities(build(stimuli, 20, c_max, means))
        return
    settings = {"criteria": ("aic", "fia"), "parameters": arguments.parameters, "random_seed": 1}
    for n, models in designs.items():
        print(f"N = {n} trials a stimulus")
        show_complexities(models)
        print(mdl.recovery(models, arguments.datasets, **settings))
        print()


if __name__ == "__main__":
    main()

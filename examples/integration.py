"""Information integration, FLMP against LIM: the first study of Myung and others (2000).

The paper gives neither its design nor its parameter ranges. This is a 2 x 8 design with every
parameter free on (0.001, 0.999), and data drawn from Jeffreys' prior.
"""

import argparse

import pymc_mdl as mdl

SET_UPS = [(0, None), (0.001, None), (0.01, None), (0.05, None), (0.001, 0.5), (0.01, 0.5)]


def build(n, margin=0.001, pin=None):
    design = {"n": n, "factors": (2, 8), "parameter_range": (margin, 1 - margin), "pin": pin}
    return {"FLMP": mdl.models.flmp(**design), "LIM": mdl.models.lim(**design)}


def show_complexities(models):
    flmp, lim = results = [mdl.fia(model, random_seed=1) for model in models.values()]
    for name, result in zip(models, results, strict=True):
        print(
            f"{name}: k = {result.k}, complexity {result.complexity:.2f} ± {result.se:.3f}, "
            f"{result.distinguishable:.3g} distinguishable distributions"
        )
    print(
        f"Difference {flmp.complexity - lim.complexity:.2f}: FLMP has {flmp.ratio(lim):.0f} "
        "distributions for each one of LIM's\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--datasets", type=int, default=2000, help="from each model (2000)")
    parser.add_argument("--ranges", action="store_true", help="vary the ranges instead")
    arguments = parser.parse_args()
    if arguments.ranges:
        for margin, pin in SET_UPS:
            print(f"Range ({margin}, {1 - margin}), {f'one fixed at {pin}' if pin else 'all free'}")
            show_complexities(build(20, margin, pin))
        return
    for n in (20, 150):
        print(f"N = {n} trials a cell")
        models = build(n)
        show_complexities(models)
        print(mdl.recovery(models, arguments.datasets, criteria=("aic", "fia"), random_seed=1))
        print()


if __name__ == "__main__":
    main()

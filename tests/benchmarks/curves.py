"""Fit against size, beside scikit-learn, mclust and leaps.

Name parts to run only those: gaussian, subsets, markov, bounded.
"""

import importlib.util
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from pymc_mdl import curves
from tests.benchmarks.peers import has_r_package, run_r
from tests.curves.known import GVHD_BEST, MSNBC_BEST, leaps, read_msnbc
from tests.shared_data import FOLDER

MCLUST = """
suppressMessages(library(mclust))
seconds <- system.time(bic <- mclustBIC(input$x, 1:20, "VVV", verbose = FALSE))
output <- list(seconds = sum(seconds[1:2]), bic = as.numeric(bic))
"""
FIRST_CALL = """
import time, {loaded}, numpy as np, pymc_mdl as mdl
data = np.random.default_rng({seed}).normal(size=(200, {p} + 1))
start = time.process_time()
mdl.curves.best_subset(data[:, 1:], data[:, 0])
print(time.process_time() - start)
"""


def timed(function, *args, **kwargs):
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def is_present(name):
    if not (FOLDER / name).exists():
        print(f"{name} is not in {FOLDER}, so that part is not measured.")
    return (FOLDER / name).exists()


def gaussian():
    if not is_present("gvhd_pc2_3962.csv"):
        return
    x, sizes = pd.read_csv(FOLDER / "gvhd_pc2_3962.csv").to_numpy(), range(1, 21)
    runs = [timed(curves.gaussian_mixture, x, sizes, random_seed=seed) for seed in range(5)]
    seconds = np.median([seconds for _, seconds in runs])
    worst = pd.concat([curve.table["log_lik"] for curve, _ in runs], axis=1).min(axis=1)
    table = pd.DataFrame({"worst of 5 seeds": worst, "best known": pd.Series(GVHD_BEST)})
    print(f"Gaussian mixtures, sizes 1 to 20: {seconds:.2f} CPU s, best {runs[0][0].best}")
    if importlib.util.find_spec("sklearn"):
        from sklearn.mixture import GaussianMixture

        fits, peer = timed(
            lambda: [GaussianMixture(k, n_init=10, random_state=0).fit(x) for k in sizes]
        )
        table["scikit-learn"] = [fit.score(x) * len(x) for fit in fits]
        print(f"scikit-learn, 10 restarts: {peer:.2f} CPU s, {peer / seconds:.1f} times as long")
    else:
        print("scikit-learn is not installed, so that peer is not measured.")
    if has_r_package("mclust"):
        found = run_r(MCLUST, x=x.tolist())
        bic = pd.to_numeric(found["bic"], errors="coerce")
        table["mclust"] = (bic + runs[0][0].table["k"] * np.log(len(x))) / 2
        print(
            f"mclust: {found['seconds']:.2f} CPU s, {found['seconds'] / seconds:.1f} times as long"
        )
    print(table.round(1).to_string(na_rep=""))


def first_call(p, seed, loaded):
    """CPU seconds in a new process that has imported `loaded`, with the import of mdl.curves."""
    script = FIRST_CALL.format(p=p, seed=seed, loaded=loaded)
    return float(subprocess.check_output([sys.executable, "-c", script]))


def subsets():
    with_peer = has_r_package("leaps")
    curves.best_subset([1, 2, 4], [1, 3, 2])
    for p in (30, 40):
        for seed in range(3):
            data = np.random.default_rng(seed).normal(size=(200, p + 1))
            curve, seconds = timed(curves.best_subset, data[:, 1:], data[:, 0])
            first = first_call(p, seed, "pymc")
            line = (
                f"{p} noise predictors, data set {seed}: {seconds:.3f} CPU s; as a process's first "
                f"call {first:.3f} after importing PyMC, {first_call(p, seed, 'pandas'):.3f} after "
                "pandas alone"
            )
            if with_peer:
                found = leaps(data[:, 1:], data[:, 0])
                same = found["columns"] == [curve.fits[k].columns for k in range(1, p + 1)]
                line += (
                    f"; leaps {found['seconds']:.3f}, {found['seconds'] / first:.1f} times the "
                    f"first call after PyMC; {'the same' if same else 'DIFFERENT'} subsets"
                )
            print(line, flush=True)


def markov():
    if not is_present("msnbc990928.seq.xz"):
        return
    sequences = read_msnbc(FOLDER / "msnbc990928.seq.xz")
    curve, seconds = timed(curves.markov_mixture, sequences, range(1, 21), random_seed=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"msnbc, sizes 1 to 20: {seconds:.1f} CPU s, peak memory {peak:.2f} GB")
    for size, known in MSNBC_BEST.items():
        found = curve.table.loc[size, "log_lik"]
        print(f"  size {size}: {found:,.0f}, {(found - known) / -known:+.3%} on the best known")


def bounded():
    if not is_present("msnbc990928.seq.xz"):
        return
    sequences = read_msnbc(FOLDER / "msnbc990928.seq.xz")
    curve, seconds = timed(
        curves.markov_mixture, sequences, range(1, 81), search="bounded", random_seed=0
    )
    print(f"msnbc, bounded search of sizes 1 to 80: {seconds:.0f} CPU s\n{curve}")


def main(parts=()):
    for part in (gaussian, subsets, markov, bounded):
        if not parts or part.__name__ in parts:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])

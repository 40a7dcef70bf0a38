"""NML, batched fits, recovery and per-participant tables, beside their peers."""

import numpy as np

import pymc_mdl as mdl
from tests import fitting
from tests import reference_models as ref
from tests.benchmarks.fresh import run_parts, timed
from tests.benchmarks.peers import has_r_package, run_r
from tests.benchmarks.volume import text_of

# NMLmulti ships the conjoint-recognition model. It needs two cores, and its own error estimate
# rests on two chains, so the spread of repeated runs of one batch is used instead.
NMLMULTI = """
suppressMessages(library(NMLmulti))
one <- function() {
  capture.output(run <- run_nml(fun = SCR_V, parl = 8, ks = rep(3, 5), Ns = c(rep(100, 4), 200),
                                precision = 1e6, cores = 2))
  run$penalty
}
seconds <- system.time(values <- replicate(input$runs, one()))[["elapsed"]] / input$runs
output <- list(seconds = seconds, value = mean(values), se = sd(values))
"""
FIT_MPT = """
suppressMessages(library(MPTinR))
model <- tempfile(); writeLines(input$text, model)
output <- list(seconds = system.time(invisible(capture.output(
  fit.mpt(input$counts, model, fia = 200000, fit.aggregated = FALSE))))[["elapsed"]])
"""


def nml():
    """NML to a standard error of 0.03, or exactly. NMLmulti's time is scaled by 1/se²."""
    counts, times = ref.recognition_counts(), np.array([1, 3, 6, 12])
    cases = {
        "17 categories, n = 1000": ref.multinomial(np.bincount(np.arange(1000) % 17)),
        "power forgetting": ref.forgetting("power", times, [9, 7, 4, 2], 10),
        "FLMP 2 x 2": mdl.models.flmp(n=8, factors=(2, 2)),
        "recognition, pooled": ref.recognition_tree(counts.sum()),
        "recognition, one participant": ref.recognition_tree(counts.loc[1]),
        "conjoint recognition": ref.conjoint_recognition_tree(),
    }
    for name, model in cases.items():
        seconds, result = timed(mdl.nml, model, random_seed=0)
        print(f"{name:30} {result.complexity:7.3f} ± {result.se:.3f} {seconds:5.2f} s", flush=True)
    if has_r_package("NMLmulti"):
        theirs = run_r(NMLMULTI, runs=8)
        scaled = theirs["seconds"] * (theirs["se"] / result.se) ** 2
        print(f"NMLmulti {theirs}: {scaled / seconds:.0f} times slower at equal error")


def fits():
    """4,000 data sets, with graph building, against L-BFGS-B: one start, then equal accuracy."""
    rng = np.random.default_rng(0)
    for name, case in fitting.CASES.items():
        data = fitting.simulated(case, 4000, rng)
        seconds, values = timed(fitting.our_fits, case, data)
        ours = seconds / len(data)
        print(f"{name}: {1e6 * ours:.0f} µs a fit")
        some, values = data[::4], values[::4]
        theirs, best = 0.0, np.full(len(some), -np.inf)
        for starts in range(1, 13):
            seconds, found = timed(list, (fitting.scipy_fit(case, y, rng) for y in some))
            theirs, best = theirs + seconds / len(some), np.maximum(best, found)
            worse, better = np.mean(best < values - 0.001), np.mean(best > values + 0.001)
            if starts == 1 or worse <= 0.001 or starts == 12:
                print(
                    f"  SciPy, {starts} starts: {1e6 * theirs:.0f} µs, {theirs / ours:.0f} times "
                    f"slower; worse on {worse:.1%}, better on {better:.1%}",
                    flush=True,
                )
            if worse <= 0.001:
                break


def integration_models():
    design = {"n": 20, "factors": (2, 8), "parameter_range": (0.001, 0.999)}
    return {"FLMP": mdl.models.flmp(**design), "LIM": mdl.models.lim(**design)}


def recovery():
    """FLMP against LIM: 8,000 fits and both volumes; then a long job on one and two cores."""
    options = {"criteria": ("fia", "aic"), "random_seed": 0}
    seconds, _ = timed(mdl.recovery, integration_models(), 2000, **options)
    print(f"2,000 data sets each: {seconds:.1f} s")
    one, two = (
        timed(mdl.recovery, integration_models(), 160_000, cores=n, **options)[0] for n in (1, 2)
    )
    print(f"160,000 each: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f} times")


def participants():
    """FIA for the 40 participants of Bröder and Schütz (2009)."""
    counts, text = ref.recognition_counts(), text_of(ref.RECOGNITION_TREES)
    model = mdl.models.mpt(text, counts.loc[1], categories=counts.columns)
    seconds, _ = timed(mdl.compare_each, {"2HT": model}, counts, criteria=["fia"], tol=0.0026)
    print(f"compare_each {seconds:.2f} s")
    if has_r_package("MPTinR"):
        theirs = run_r(FIT_MPT, text=text, counts=counts.to_numpy().tolist())["seconds"]
        print(f"fit.mpt {theirs:.2f} s: {theirs / seconds:.1f} times slower")


if __name__ == "__main__":
    run_parts(nml, fits, recovery, participants)

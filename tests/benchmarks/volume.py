"""Jeffreys' volume beside MPTinR at equal standard error, and at scale."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import pymc_mdl as mdl
from tests import reference_models as ref
from tests.benchmarks.fresh import in_new_process, run_parts, timed
from tests.benchmarks.peers import has_r_package, run_r
from tests.reference_models import model_of

RECOGNITION = [n for old in (6, 15, 30, 45, 54) for n in (old - 1, 1, 1, 59 - old)]
TREES = {
    "recognition": (ref.RECOGNITION_TREES, RECOGNITION, []),
    "pair clustering": (ref.PAIR_TREES, [40, 10, 30, 70, 25, 50] * 5, []),
    "source monitoring": (ref.SOURCE_TREES, [120, 60, 70, 140, 60, 50, 50, 60, 390], ["D1 < D2"]),
    "ordered recognition": (ref.RECOGNITION_TREES, RECOGNITION, ["g1 < g2 < g3 < g4 < g5"]),
}
MPTINR = """
suppressMessages(library(MPTinR))
model <- tempfile(); writeLines(input$text, model)
rules <- if (length(input$rules)) as.list(input$rules) else NULL
seconds <- system.time(invisible(capture.output(
  fia <- get.mpt.fia(input$counts, model, rules))))[["elapsed"]]
se <- function(low, high) (high - low) / (2 * qnorm(0.975))
output <- list(seconds = seconds, value = fia$CFIA, se = sqrt(
  se(fia$CI.lnint.l, fia$CI.lnint.u)^2 + se(fia$CI.lnconst.l, fia$CI.lnconst.u)^2))
"""


def text_of(trees):
    return "\n\n".join("\n".join(tree) for tree in trees)


def tree_volume(name, tol):
    trees, counts, rules = TREES[name]
    model = ref.tree_model(trees, None, rules, counts)
    # R's own start and library() are not timed either.
    seconds, volume = timed(mdl.jeffreys_volume, model, tol=tol, random_seed=0)
    return seconds, volume.complexity, volume.se


def peer():
    """First call on a new model in a new process. MPTinR's time is scaled by 1/se²."""
    with_peer = has_r_package("MPTinR")
    for name, (trees, counts, rules) in TREES.items():
        theirs = run_r(MPTINR, text=text_of(trees), counts=counts, rules=rules) if with_peer else {}
        if theirs:
            print(
                f"{name}: MPTinR {theirs['value']:.4f} ± {theirs['se']:.4f}, {theirs['seconds']} s"
            )
        for share in (1, 0.1):
            (seconds, value, se), _ = in_new_process(
                tree_volume, name, share * theirs.get("se", 0.003)
            )
            ratio = f", {theirs['seconds'] / share**2 / seconds:.0f} times faster" if theirs else ""
            print(f"  {name}: {value:.4f} ± {se:.5f}, {seconds:.2f} s{ratio}", flush=True)


def large_model(kind, size):
    rng = np.random.default_rng(0)
    times = rng.integers(20, size=size) + (rng.random(size) if kind == "distinct trials" else 0)
    hits = rng.random(size) < 0.9 * np.exp(-0.1 * times)

    def decay(t):
        return pm.Uniform("a") * pt.exp(-pm.Uniform("b", 0, 3) * t)

    def coupled():
        design = rng.normal(size=(10 * size, size))
        pm.Bernoulli(
            "y", logit_p=design @ pm.Uniform("b", -3, 3, shape=size), observed=design[:, 0] > 0
        )

    bodies = {
        "independent parameters": lambda: pm.Binomial(
            "y", 9 + np.arange(size), pm.Uniform("p", shape=size), observed=[4] * size
        ),
        "coupled parameters": coupled,
        "totals": lambda: pm.Binomial(
            "y", np.bincount(times), decay(np.arange(20)), observed=np.bincount(times, hits)
        ),
    }
    return model_of(bodies.get(kind, lambda: pm.Bernoulli("y", decay(times), observed=hits)))


def large_fia(kind, size, tol):
    seconds, result = timed(mdl.fia, large_model(kind, size), tol=tol, random_seed=0)
    return seconds, result.se


def scale():
    """FIA on large models: first call in a new process."""
    for kind, size, tol in [
        ("independent parameters", 200, 0.01),
        ("coupled parameters", 30, 0.05),
        ("totals", 100_000, 0.01),
        ("trials of 20 conditions", 100_000, 0.01),
        ("distinct trials", 10_000, 0.01),
        ("distinct trials", 100_000, 0.01),
    ]:
        (seconds, se), memory = in_new_process(large_fia, kind, size, tol)
        print(f"{size:>7,} {kind:25} {seconds:6.2f} s, se {se:.4f}, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    run_parts(peer, scale)

"""Independent answers that the tests and the benchmark share."""

import lzma

import numpy as np

from tests.benchmarks.peers import run_r

# The best log likelihoods known from many restarts, by size.
GVHD_BEST = {
    1: -12930.7,
    2: -11718.7,
    4: -11277.3,
    7: -11045.9,
    10: -11002.5,
    15: -10959.1,
    20: -10929.7,
}
MSNBC_BEST = {1: -7_336_739.2, 2: -7_117_053, 5: -6_868_596, 10: -6_766_442, 20: -6_686_292}

LEAPS = """
library(leaps)
seconds <- system.time(
    fit <- summary(regsubsets(input$X, input$y, nvmax = ncol(input$X), really.big = TRUE))
)
output <- list(
    seconds = sum(seconds[1:2]), rss = fit$rss, cp = fit$cp, which = unname(fit$which[, -1])
)
"""


def leaps(X, y):
    found = run_r(LEAPS, X=X.tolist(), y=y.tolist())
    return found | {"columns": [tuple(np.flatnonzero(row).tolist()) for row in found["which"]]}


def read_msnbc(path):
    with lzma.open(path, "rt") as file:
        return [line.split() for line in file.readlines()[7:]]

"""Checks that a volume does not rest on rounding error or overflow, far out in its region."""

import numpy as np

from pymc_mdl.core.errors import NumericalError
from pymc_mdl.geometry.twins import Spread
from pymc_mdl.numerics.integrate.importance import Sample

POINTS = 128
STEP = 1e-3
"""In standard errors of the parameters."""


def check_information(found: Spread, sample: Sample) -> None:
    """At points that are spread as the volume is, a small step must move the probabilities as far
    as the information says."""
    block = found.block
    counts, chart, rng = block.likelihood.counts, block.chart, np.random.default_rng(0)
    if counts is None or chart.bounded.all() or sample.is_empty:
        return
    count = int(np.clip(2e6 / (counts.cost * block.size), 16, POINTS))
    x = found.to_box(sample.points[:, sample.resampled(count, rng)])
    factor = block.factor(x)[0]
    with np.errstate(all="ignore"):
        room = np.where(chart.real[:, None], 1 + abs(x), x * (1 - x * chart.bounded[:, None]))
        step = np.fmin(STEP / np.linalg.norm(factor, axis=0), STEP * room)
        step = (x + step * rng.uniform(-1, 1, x.shape)) - x
        promised = np.linalg.norm(np.einsum("rkp,kp->rp", factor, step), axis=0)
        below, above = (counts.signature(block.place(y).theta) for y in (x - step, x + step))
        moved = np.linalg.norm((above**0.5 - below**0.5) * counts.cell_totals**0.5, axis=0)
        is_wrong = abs(moved - promised) > 0.5 * np.fmax(moved, promised) + STEP / 100
    if is_wrong.sum() > max(0.05 * count, 2):
        names = ", ".join(map(repr, block.names(~chart.bounded)))
        raise NumericalError(
            f"Far out in the range of {names} the model's formula is lost to rounding or overflow, "
            "and so is the volume. Pass bounds=, or write the formula on the log scale."
        )

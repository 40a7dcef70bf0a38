"""Adds up the Monte Carlo estimates of independent blocks, and judges them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pymc_mdl.core.errors import NumericalError
from pymc_mdl.numerics.integrate.integration import ROUNDING, Integral


@dataclass(frozen=True)
class Total:
    value: float
    se: float
    diagnostics: dict[str, Any]
    problems: tuple[str, ...]
    """Why the estimate is unsound, if it is."""


def in_turn(runs: Sequence[Callable[..., Integral]], tol: float) -> list[Integral]:
    """Each run gets, as its `tol`, an even share of the variance that the earlier ones left."""
    integrals, variance_left = [], tol**2
    for index, run in enumerate(runs):
        share = math.sqrt(max(variance_left, tol**2 / 100) / (len(runs) - index))
        integrals.append(run(tol=share))
        variance_left -= integrals[-1].se ** 2
    return integrals


def add_up(what: str, integrals: Sequence[Integral], tol: float, remedy: str) -> Total:
    """`remedy` is for an estimate that ran out of work."""
    for integral in integrals:
        failed = integral.sample.failed_share()
        if not math.isfinite(integral.value) or failed > max(min(tol, 0.01) / 2, 1e-4):
            raise NumericalError(
                f"{what} could not be computed at {integral.failed} of {integral.points} points, "
                "which is enough to matter. Look for an overflow or a division by zero in the "
                "model, or narrow the region with bounds=."
            )
    se = math.hypot(*(integral.se for integral in integrals))
    problems = []
    if any(integral.heavy_tailed for integral in integrals):
        problems.append(
            f"{what} rests on a few heavy weights, so it and its error may be too small. "
            f"Narrow the region with bounds=. {remedy}".strip()
        )
    elif se > max(3 * tol, 0.1, ROUNDING):
        problems.append(
            f"{what} reached the limit of work with a standard error of {se:.2f}. {remedy}".strip()
        )
    diagnostics = {
        "points": sum(integral.points for integral in integrals),
        "dropped": sum(integral.failed for integral in integrals),
        "pareto_k": max((integral.pareto_k for integral in integrals), default=-math.inf),
        "efficiency": min((integral.sample.efficiency for integral in integrals), default=1.0),
        "reached_tol": se <= max(tol, ROUNDING * len(integrals)),
    }
    return Total(
        math.fsum(integral.value for integral in integrals), se, diagnostics, tuple(problems)
    )

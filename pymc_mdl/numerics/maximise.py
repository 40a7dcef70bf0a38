"""Maximises many functions over one box at once.

The direction is Fisher scoring's with the affine scaling of Coleman and Li (1996), which reaches a
face without ever stepping on it. Values cost far less than derivatives, so a step that
disappoints is tried at other lengths and along a path that is straight in logit units, which
suits models that multiply their parameters. The few slow problems also try the direction of
their last two steps, and then go on with Newton's method.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymc_mdl.numerics.gram import solve_each

MAX_ITERATIONS = 200
SCORING_ITERATIONS = 16
MARGIN = 1e-13
"""The distance kept from the box, relative to `scale`, so that a probability never rounds to 0."""
OTHER_TRIALS = ((0.35, False), (2.2, False), (0.35, True), (1.0, True), (2.2, True), (5.0, True))
"""Each a length, and whether the path is curved."""


class Maxima(NamedTuple):
    x: np.ndarray
    value: np.ndarray
    converged: np.ndarray


@dataclass(frozen=True)
class Problems:
    """The functions take points as (point, k) and the number of each point's problem."""

    value: Callable[[np.ndarray, np.ndarray], np.ndarray]
    derivatives: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
    """The value, the gradient and a metric."""
    lower: np.ndarray
    upper: np.ndarray
    scale: np.ndarray
    """Each coordinate's typical size."""
    has_metric: bool = True
    """Whether the metric is near the curvature, as the Fisher information is."""

    def clipped(self, x: np.ndarray) -> np.ndarray:
        return x.clip(self.lower + MARGIN * self.scale, self.upper - MARGIN * self.scale)


def maximise(problems: Problems, start: np.ndarray, tolerance: float) -> Maxima:
    """Climb from each row of `start` until a step gains less than `tolerance`."""
    count = len(start)
    result = Maxima(problems.clipped(start), np.full(count, -np.inf), np.zeros(count, dtype=bool))
    live, x, length = np.arange(count), result.x.copy(), np.ones(count)
    old = older = x
    with np.errstate(all="ignore"):
        for iteration in range(MAX_ITERATIONS):
            value, gradient, metric = problems.derivatives(x, live)
            broken = ~np.isfinite(value + gradient.sum(1) + np.einsum("pii->p", metric))
            gradient[broken], metric[broken] = 0, 0
            newton = iteration >= (SCORING_ITERATIONS if problems.has_metric else 0)
            if newton:
                metric = _curvature(problems, x, live, gradient, metric)
            step = _direction(problems, x, gradient, metric, length, newton)
            promised = (gradient * step).sum(1) / 2
            step *= length[:, None]
            value = np.where(np.isnan(value), -np.inf, value)
            drift = _chord(problems, older, x) if iteration >= 6 else None
            older, old = old, x
            expected = promised * length * (2 - length)
            x, gain = _search(problems, x, live, value, step, expected, drift)
            length = np.where(gain > 0, np.minimum(4 * length, 1), length / 12)
            enough = tolerance + 1e-15 * abs(value)
            done = broken | ((promised * length < enough) & (gain < enough)) | (length < 1e-9)
            result.x[live], result.value[live] = x, value + gain
            result.converged[live] = np.where(broken, value > -np.inf, done | (gain < 1e-6))
            live, x, length, old, older = (a[~done] for a in (live, x, length, old, older))
            if not live.size:
                break
    return result


def _direction(
    problems: Problems,
    x: np.ndarray,
    gradient: np.ndarray,
    metric: np.ndarray,
    length: np.ndarray,
    indefinite: bool,
) -> np.ndarray:
    down, up = x - problems.lower, problems.upper - x
    # On a plateau the metric vanishes faster than the gradient, so every step needs a limit.
    room = np.minimum(np.where(gradient < 0, down, up), 10 * (problems.scale + abs(x)))
    diagonal = np.einsum("pii->pi", metric)
    stiffness = abs(gradient) / np.maximum(abs(room), 1e-200)
    unit = 1 / np.sqrt(np.maximum(abs(diagonal) + stiffness, 1e-200))
    system = metric * unit[:, :, None] * unit[:, None, :]
    own = np.einsum("pii->pi", system)
    # After a failed step the next one leans toward the gradient.
    own += stiffness * unit**2 + (1e-12 + 1e-4 * (1 / length - 1) ** 2)[:, None]
    if indefinite:
        values, vectors = np.linalg.eigh(np.nan_to_num(system, posinf=0, neginf=0))
        least = 1e-12 * abs(values).max(1, keepdims=True).clip(1)
        system = (vectors * np.maximum(abs(values), least)[:, None]) @ vectors.swapaxes(1, 2)
        own = np.einsum("pii->pi", system)
    scaled = (gradient * unit)[..., None]
    step = solve_each(system, scaled)[..., 0] * unit
    for _ in range(3):
        # A coordinate that others drag through its face is held back, and the rest solved anew.
        overshoot = abs(step) / np.maximum(np.where(step < 0, down, up), 1e-200)
        rows = np.flatnonzero((overshoot > 2).any(1))
        if not rows.size:
            break
        own[rows] += np.where(overshoot[rows] > 2, np.minimum(overshoot[rows] / 10, 1e12), 0)
        step[rows] = solve_each(system[rows], scaled[rows])[..., 0] * unit[rows]
    return np.nan_to_num(step, posinf=0, neginf=0)


def _moved(problems: Problems, x: np.ndarray, step: np.ndarray, curved: bool) -> np.ndarray:
    down, up = x - problems.lower, problems.upper - x
    if not curved:
        return problems.clipped(x + step.clip(-0.99 * down, 0.99 * up))
    # The odds of a rate, or the distance from a single limit, change by a factor.
    reach = 1 / (1 / down + 1 / up)
    growth = np.expm1((step / reach).clip(-7, 7))
    move = reach * growth / (1 + growth * reach / up)
    return problems.clipped(x + np.where(np.isfinite(move), move, step))


def _chord(problems: Problems, start: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The curved step from `x` that continues the way from `start`, as along a valley."""
    down, up = x - problems.lower, problems.upper - x
    rise = np.log1p((x - start) / (start - problems.lower)) - np.log1p(
        (start - x) / (problems.upper - start)
    )
    chord = rise / (1 / down + 1 / up)
    return np.where(np.isfinite(chord), chord, x - start)


def _search(
    problems: Problems,
    x: np.ndarray,
    live: np.ndarray,
    value: np.ndarray,
    step: np.ndarray,
    promised: np.ndarray,
    drift: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The best of a few points along the step, and its gain; the old point if none is better."""
    best = _moved(problems, x, step, False)
    gain = np.nan_to_num(problems.value(best, live) - value, nan=-np.inf, posinf=0)
    rows = np.flatnonzero(
        ~((abs(gain / promised - 1) < 0.15) & (drift is None)) & (promised > 1e-13)
    )
    if rows.size:
        moves = [(factor * step[rows], curved) for factor, curved in OTHER_TRIALS]
        if drift is not None:
            moves += [(step[rows] + factor * drift[rows], True) for factor in (0.5, 1.5, 4)]
        trials = np.stack([_moved(problems, x[rows], *move) for move in moves])
        values = problems.value(trials.reshape(-1, x.shape[1]), np.tile(live[rows], len(trials)))
        gains = np.nan_to_num(values.reshape(len(trials), -1) - value[rows], nan=-np.inf, posinf=0)
        top, each = gains.argmax(0), np.arange(len(rows))
        wins = gains[top, each] > gain[rows]
        best[rows[wins]], gain[rows[wins]] = trials[top, each][wins], gains[top, each][wins]
    return np.where(gain[:, None] > 0, best, x), np.maximum(gain, 0)


def _curvature(
    problems: Problems, x: np.ndarray, live: np.ndarray, gradient: np.ndarray, metric: np.ndarray
) -> np.ndarray:
    """Minus the Hessian, from differences of the gradient. It only steers the search."""
    count, size = x.shape
    down, up = x - problems.lower, problems.upper - x
    room = np.minimum(np.minimum(down, up), 0.01 * problems.scale + abs(x))
    width = (x + np.where(down < up, 1, -1) * np.maximum(1e-6 * room, 1e-15 * abs(x))) - x
    moved = x[:, None] + width[:, None] * np.eye(size)
    slopes = problems.derivatives(moved.reshape(-1, size), np.repeat(live, size))[1]
    rough = (gradient[:, None] - slopes.reshape(count, size, size)) / width[:, :, None]
    # Of two estimates of one entry, the one over the wider step has less rounding error.
    wider = abs(width)[:, :, None] >= abs(width)[:, None, :]
    hessian = np.where(wider, rough, rough.swapaxes(1, 2))
    hessian = (hessian + hessian.swapaxes(1, 2)) / 2
    return np.where(np.isfinite(hessian).all((1, 2))[:, None, None], hessian, metric)

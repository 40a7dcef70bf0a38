"""Maximises many functions over one box at once: damped Fisher scoring with an active set.

Where scoring predicts its gains badly, as under misfit, the metric takes BFGS updates instead.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

type Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""From points (problem, k) and the problems' numbers to values, gradients and metrics."""

MAX_ITERATIONS = 400
FIRST_MARGIN, LAST_MARGIN = 1e-4, 1e-13
"""Distances kept from the box, relative to `scale`. On a face some parameters lose their effect,
and a fit that reached it too soon could not see the way back, so the last step is taken last."""


class Maxima(NamedTuple):
    x: np.ndarray
    value: np.ndarray
    converged: np.ndarray


def maximise(
    objective: Objective,
    start: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    scale: np.ndarray,
    *,
    tolerance: float,
    scoring: bool = True,
    warm: bool = False,
) -> Maxima:
    """Climb from each row of `start` until a step gains less than `tolerance`.

    `scale` is each coordinate's typical size. Without `scoring` the objective's metric only starts
    BFGS. A `warm` start is already near its maximum and keeps no first margin.
    """
    count = len(start)
    result = Maxima(start.copy(), np.full(count, -np.inf), np.zeros(count, dtype=bool))
    margin = np.full((count, 1), LAST_MARGIN if warm else FIRST_MARGIN)
    x = start.clip(lower + LAST_MARGIN * scale, upper - LAST_MARGIN * scale)
    live = np.arange(count)
    value, gradient, metric = _finite(objective(x, live))
    damping, length = np.full(count, 1e-4), np.ones(count)
    pushed = np.zeros(x.shape, dtype=bool)
    finished = ~np.isfinite(value)
    for iteration in range(MAX_ITERATIONS + 1):
        low = np.minimum(lower + margin * scale, x)
        high = np.maximum(upper - margin * scale, x)
        step, pushed, held = _step(x, gradient, metric, damping, low, high, pushed, scale)
        step *= length[:, None]
        curvature = np.einsum("pij,pj->pi", metric, step)
        predicted = ((gradient - curvature / 2) * step).sum(1)
        flat = (abs(predicted) < tolerance) & (damping < 1e-5) & (length == 1)
        finished |= flat | (length < 1e-12)
        release = finished & (held | pushed).any(1) & (margin[:, 0] > LAST_MARGIN)
        release &= np.isfinite(value)
        margin[release], length[release], damping[release] = LAST_MARGIN, 1.0, 1e-6
        pushed[release] |= held[release]
        finished &= ~release
        if iteration == MAX_ITERATIONS or finished.any():
            result.x[live], result.value[live] = x, value
            result.converged[live] = (finished | (predicted < 1e-6)) & np.isfinite(value)
            if iteration == MAX_ITERATIONS or finished.all():
                break
            state = live, x, value, gradient, metric, damping, length, margin, pushed
            live, x, value, gradient, metric, damping, length, margin, pushed = (
                a[~finished] for a in state
            )
            step, curvature, predicted, release, low, high = (
                a[~finished] for a in (step, curvature, predicted, release, low, high)
            )

        trial = (x + step).clip(low, high)
        new_value, new_gradient, new_metric = _finite(objective(trial, live))
        gain = new_value - value
        better = gain > 0
        with np.errstate(all="ignore"):
            ratio = gain / predicted
        use_scoring = scoring & ((gain > 0.5) | (abs(ratio - 1) < 0.15))
        secant = np.flatnonzero(better & ~use_scoring)
        if secant.size:
            change = gradient[secant] - new_gradient[secant]
            new_metric[secant] = _bfgs(metric[secant], step[secant], curvature[secant], change)
        x[better], value[better] = trial[better], new_value[better]
        gradient[better], metric[better] = new_gradient[better], new_metric[better]
        pushed[~better & ~release] = False
        finished = ~better & (abs(predicted) < tolerance) & ~release & (predicted >= 0)
        fail = ~better & ~release
        damping = np.where(fail, np.maximum(10 * damping, 1e-7), np.maximum(damping / 10, 1e-11))
        length = np.where(fail, length / 3, np.minimum(3 * length, 1))
    return result


def _finite(evaluated: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    value, gradient, metric = evaluated
    with np.errstate(all="ignore"):
        bad = ~np.isfinite(value + gradient.sum(1) + np.einsum("pii->p", metric))
    if bad.any():
        value[bad], gradient[bad], metric[bad] = -np.inf, 0, 0
    return value, gradient, metric


def _step(
    x: np.ndarray,
    gradient: np.ndarray,
    metric: np.ndarray,
    damping: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    pushed: np.ndarray,
    scale: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The damped Newton step within the box; which coordinates it stopped short; which it held."""
    diagonal = np.einsum("pii->pi", metric)
    # On a plateau the metric vanishes faster than the gradient, so the step needs its own limit.
    reach = 10 * (scale + abs(x))
    diagonal = np.maximum(diagonal, 1e-250)
    extra = damping[:, None] * diagonal + np.maximum(abs(gradient) / reach - diagonal, 0)
    unit = 1 / np.sqrt(diagonal + extra)
    system = metric * unit[:, :, None] * unit[:, None, :]
    scaled = gradient * unit

    def solve(rows: np.ndarray | slice, fixed: np.ndarray, moves: np.ndarray) -> np.ndarray:
        reduced = system[rows] * ~fixed[:, :, None]
        np.einsum("pii->pi", reduced)[...] = 1
        target = np.where(fixed, moves / unit[rows], scaled[rows])
        try:
            return np.linalg.solve(reduced, target[..., None])[..., 0] * unit[rows]
        except np.linalg.LinAlgError:
            return target * unit[rows]

    down, up = low - x, high - x
    near = 1e-3 * LAST_MARGIN * scale
    held = ((down > -near) & (gradient < 0)) | ((up < near) & (gradient > 0))
    step = solve(slice(None), held, np.zeros_like(x))
    stopped = np.zeros_like(held)
    # A face is often a place of zero likelihood: go all the way only on a second push.
    share = np.where(pushed, 1.0, 0.9)
    down, up = share * down, share * up
    for _ in range(4):
        over = ~held & ~stopped & ((step < down) | (step > up))
        rows = np.flatnonzero(over.any(1))
        if not rows.size:
            break
        stopped |= over
        moves = np.where(held[rows], 0, step[rows].clip(down[rows], up[rows]))
        step[rows] = solve(rows, (held | stopped)[rows], moves)
    return step.clip(down, up), stopped, held


def _bfgs(
    metric: np.ndarray, step: np.ndarray, curvature: np.ndarray, change: np.ndarray
) -> np.ndarray:
    """The BFGS update with Powell's damping, which keeps the metric positive definite."""
    expected = np.maximum((step * curvature).sum(1), 1e-300)[:, None]
    seen = (step * change).sum(1)[:, None]
    with np.errstate(all="ignore"):
        blend = np.where(seen < 0.2 * expected, 0.8 * expected / (expected - seen), 1.0)
        change = blend * change + (1 - blend) * curvature
        added = change / np.sqrt(np.maximum(seen, 0.2 * expected))
        removed = curvature / np.sqrt(expected)
    return metric + added[:, :, None] * added[:, None] - removed[:, :, None] * removed[:, None]

"""Maximises many functions over one box at once. Points lie along the last axis.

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
from pymc_mdl.numerics.optimise.collinear import bounded_step

MAX_ITERATIONS = 200
SCORING_ITERATIONS = 16
MARGIN = 1e-13
"""The distance kept from both ends of a finite side, so that a probability never rounds to 0."""
RIDGE = 1e-12
"""Added to a metric of unit diagonal, whose weaker directions are rounding error."""
STRAIGHT, CURVED, DRIFTING = (
    np.array([0.35, 2.2]),
    np.array([0.35, 1, 2.2, 5]),
    np.array([0.5, 1.5, 4]),
)
"""The other lengths at which a step, or the direction of the last two, is tried."""
MET_NATS, MET_SHARE = 0.05, 0.1
"""Two climbs have met once they are this close, by the metric and as a share of `scale`."""


class Maxima(NamedTuple):
    x: np.ndarray
    value: np.ndarray
    converged: np.ndarray


@dataclass(frozen=True)
class Problems:
    """The functions take points as (k, point) and the number of each point's problem."""

    value: Callable[[np.ndarray, np.ndarray], np.ndarray]
    derivatives: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
    """The value, the gradient and a metric."""
    lower: np.ndarray
    upper: np.ndarray
    scale: np.ndarray
    """Each coordinate's typical size. Like the limits, it is a column."""
    has_metric: bool = True
    """Whether the metric is near the curvature, as the Fisher information is."""
    factor: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """A as (row, k, point), for a metric AᵀA that has directions weaker than `RIDGE`."""

    def clipped(self, x: np.ndarray) -> np.ndarray:
        margin = np.where(np.isfinite(self.upper), MARGIN, 1e-100) * self.scale
        return np.minimum(np.maximum(x, self.lower + margin), self.upper - margin)


def maximise(
    problems: Problems,
    start: np.ndarray,
    tolerance: float,
    rivals: int = 1,
    iterations: int = MAX_ITERATIONS,
) -> Maxima:
    """Climb from each column of `start` until a step gains less than `tolerance`.

    Each run of `rivals` columns climbs one function, and one that meets a better one follows it.
    """
    count = start.shape[1]
    result = Maxima(problems.clipped(start), np.full(count, -np.inf), np.zeros(count, dtype=bool))
    live, x, length = np.arange(count), result.x.copy(), np.ones(count)
    old, older, followed = x, x, np.arange(count)
    with np.errstate(all="ignore"):
        for iteration in range(iterations):
            value, gradient, metric = problems.derivatives(x, live)
            broken = ~np.isfinite(value + gradient.sum(0) + np.einsum("iip->p", metric))
            if broken.any():
                gradient[:, broken], metric[..., broken] = 0, 0
            if problems.factor:
                step = _collinear_direction(problems, x, gradient, problems.factor(x, live))
            elif iteration >= (SCORING_ITERATIONS if problems.has_metric else 0):
                curvature = _curvature(problems, x, live, gradient, metric)
                step = _direction(problems, x, gradient, curvature, length, indefinite=True)
            else:
                step = _direction(problems, x, gradient, metric, length, indefinite=False)
            promised = (gradient * step).sum(0) / 2
            step *= length
            value = np.where(np.isnan(value), -np.inf, value)
            drift = _chord(problems, older, x) if iteration >= 6 else None
            older, old = old, x
            expected = promised * length * (2 - length)
            x, gain = _search(problems, x, live, value, step, expected, drift)
            length = np.where(gain > 0, np.minimum(4 * length, 1), length / 12)
            enough = tolerance + 1e-15 * abs(value)
            done = broken | ((promised * length < enough) & (gain < enough)) | (length < 1e-9)
            result.x[:, live], result.value[live] = x, value + gain
            result.converged[live] = np.where(broken, value > -np.inf, done | (gain < 1e-6))
            if problems.factor:
                # A valley can be too thin to follow in double precision.
                result.converged[live] &= promised < 1e-3
            elif rivals > 1 and problems.has_metric:
                followed[live] = _leaders_met(problems, result, live, metric, rivals)
                done |= (met := followed[live] != live)
                result.value[live[met]] = -np.inf
            [going] = np.nonzero(~done)
            if not going.size:
                break
            live, x, length, old, older = _columns(going, live, x, length, old, older)
    for _ in range(rivals.bit_length()):
        followed = followed[followed]
    return Maxima(*(a[..., followed] for a in result))


def _leaders_met(
    problems: Problems, so_far: Maxima, live: np.ndarray, metric: np.ndarray, rivals: int
) -> np.ndarray:
    """For each live climb the best of its rivals if it has met that one, and else itself."""
    group = live // rivals
    leaders = group * rivals + so_far.value.reshape(-1, rivals).argmax(1)[group]
    gap = so_far.x.take(live, 1) - so_far.x.take(leaders, 1)
    near = (abs(gap) < MET_SHARE * problems.scale).all(0)
    near &= (np.einsum("ijp,jp->ip", metric, gap) * gap).sum(0) / 2 < MET_NATS
    # On a plateau the metric sees no distance, but the heights still do.
    near &= so_far.value[leaders] - so_far.value[live] < 10 * MET_NATS
    return np.where(near, leaders, live)


def _columns(chosen: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    return [array.take(chosen, -1) for array in arrays]


def _finite(array: np.ndarray, otherwise: float) -> np.ndarray:
    return np.where(np.isfinite(array), array, otherwise)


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
    stiffness = abs(gradient) / np.maximum(abs(room), 1e-200)
    unit = 1 / np.sqrt(np.maximum(abs(np.einsum("iip->ip", metric)) + stiffness, 1e-200))
    system = metric * unit
    system *= unit[:, None]
    # After a failed step the next one leans toward the gradient.
    np.einsum("iip->ip", system)[...] += stiffness * unit**2 + RIDGE + 1e-4 * (1 / length - 1) ** 2
    if indefinite:
        values, vectors = np.linalg.eigh(_finite(system, 0).T)
        least = RIDGE * abs(values).max(1, keepdims=True).clip(1)
        system = ((vectors * np.maximum(abs(values), least)[:, None]) @ vectors.swapaxes(1, 2)).T
    scaled = gradient * unit
    step = solve_each(system, scaled) * unit
    columns, own = np.arange(x.shape[1]), step
    for _ in range(3):
        # A coordinate that others drag through its face is held back, and the rest solved anew.
        overshoot = abs(own) / np.maximum(np.where(own < 0, down, up), 1e-200)
        [again] = np.nonzero((overshoot > 2).any(0))
        if not again.size:
            break
        columns, system, scaled, unit, down, up, overshoot = _columns(
            again, columns, system, scaled, unit, down, up, overshoot
        )
        held = np.where(overshoot > 2, np.minimum(overshoot / 10, 1e12), 0)
        np.einsum("iip->ip", system)[...] += held
        step[:, columns] = own = solve_each(system, scaled) * unit
    return _finite(step, 0)


def _collinear_direction(
    problems: Problems, x: np.ndarray, gradient: np.ndarray, factor: np.ndarray
) -> np.ndarray:
    down, up = (abs(_straight(problems, x, np.array(far)) - x) for far in (-np.inf, np.inf))
    points = zip(factor.transpose(2, 0, 1), gradient.T, down.T, up.T, strict=True)
    return _finite(np.transpose([bounded_step(*point) for point in points]), 0)


def _straight(problems: Problems, x: np.ndarray, steps: np.ndarray) -> np.ndarray:
    down, up = x - problems.lower, problems.upper - x
    return problems.clipped(x + np.minimum(np.maximum(steps, -0.99 * down), 0.99 * up))


def _curved(problems: Problems, x: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The odds of a rate, or the distance from a single limit, change by a factor."""
    down, up = x - problems.lower, problems.upper - x
    reach = 1 / (1 / down + 1 / up)
    growth = np.expm1((steps / reach).clip(-7, 7))
    moves = reach * growth / (1 + growth * (reach / up))
    return problems.clipped(x + np.where(np.isfinite(moves), moves, steps))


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
    best = _straight(problems, x, step)
    gain = _finite(problems.value(best, live) - value, -np.inf)
    as_promised = (abs(gain / promised - 1) < 0.15) & (drift is None)
    [unsure] = np.nonzero(~as_promised & (promised > 1e-13))
    if unsure.size:
        origin, own = x.take(unsure, 1), step.take(unsure, 1)
        bent = CURVED[:, None, None] * own
        if drift is not None:
            bent = np.concatenate([bent, own + DRIFTING[:, None, None] * drift.take(unsure, 1)])
        straight = _straight(problems, origin, STRAIGHT[:, None, None] * own)
        trials = np.hstack([*straight, *_curved(problems, origin, bent)])
        values = problems.value(trials, np.resize(live[unsure], trials.shape[1]))
        gains = _finite(values.reshape(-1, len(unsure)) - value[unsure], -np.inf)
        top = gains.argmax(0) * len(unsure) + np.arange(len(unsure))
        wins = gains.ravel()[top] > gain[unsure]
        best[:, unsure[wins]], gain[unsure[wins]] = trials[:, top[wins]], gains.ravel()[top[wins]]
    return np.where(gain > 0, best, x), np.maximum(gain, 0)


def _curvature(
    problems: Problems, x: np.ndarray, live: np.ndarray, gradient: np.ndarray, metric: np.ndarray
) -> np.ndarray:
    """Minus the Hessian, from differences of the gradient. It only steers the search."""
    size = len(x)
    down, up = x - problems.lower, problems.upper - x
    room = np.minimum(np.minimum(down, up), 0.01 * problems.scale + abs(x))
    width = (x + np.where(down < up, 1, -1) * np.maximum(1e-6 * room, 1e-15 * abs(x))) - x
    moved = x[:, None] + width * np.eye(size)[..., None]
    slopes = problems.derivatives(moved.reshape(size, -1), np.tile(live, size))[1]
    rough = (gradient[:, None] - slopes.reshape(size, size, -1)) / width
    # Of two estimates of one entry, the one over the wider step has less rounding error.
    hessian = np.where(abs(width) >= abs(width)[:, None], rough, rough.swapaxes(0, 1))
    hessian = (hessian + hessian.swapaxes(0, 1)) / 2
    return np.where(np.isfinite(hessian).all((0, 1)), hessian, metric)

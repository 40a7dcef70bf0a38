"""Climbs a log density from many starts at once, by L-BFGS and by steps of its integers."""

from dataclasses import dataclass

import numpy as np

from pymc_mdl.numerics.bridge.sampling import OnPoints

ITERATIONS = 50
MEMORY = 8
LENGTHS = np.array([0.03, 0.3, 1, 3])
SMALL_GAIN = 0.005
"""In nats. A climb ends after two such steps in a row."""
DIFFERENCE = 1e-4
"""The step of a finite difference, as a share of an axis."""
SCORE_COST = 3
"""About how many evaluations a gradient takes."""


@dataclass(frozen=True)
class Terrain:
    log_density: OnPoints
    score: OnPoints | None
    axes: np.ndarray
    """Rows that span the continuous directions to climb in, each about one deviation long."""
    strides: np.ndarray
    """The deviation of each integer coordinate, at least one, and zero for the others."""

    @property
    def slope_cost(self) -> int:
        return SCORE_COST if self.score else len(self.axes)

    @property
    def step_cost(self) -> int:
        return len(LENGTHS) + self.slope_cost + 2 * int(np.count_nonzero(self.strides))

    def around(self, u: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The log density at each point plus each step, as (point, step)."""
        moved = (u[:, None] + steps).reshape(-1, u.shape[1])
        return self.log_density(moved).reshape(len(u), -1)

    def slopes(self, u: np.ndarray, heights: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """The derivatives along the axes, and zero where there is none."""
        if not axes.size:
            return np.empty((len(u), 0))
        if self.score:
            found = self.score(u) @ axes.T
        else:
            found = (self.around(u, DIFFERENCE * axes) - heights[:, None]) / DIFFERENCE
        return np.where(np.abs(found) < 1e100, found, 0.0)


def score_is_right(terrain: Terrain, u: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether the score agrees with differences at nearly all of the points."""
    if terrain.score is None:
        return False
    steps = DIFFERENCE * rng.normal(size=(len(u), len(terrain.axes))) @ terrain.axes
    back, forth = terrain.around(u, np.stack([-steps, steps], 1)).T
    predicted = 2 * (terrain.score(u) * steps).sum(1)
    agree = np.isclose(predicted, forth - back, rtol=0.01, atol=0.01 * DIFFERENCE)
    return bool((agree | ~np.isfinite(forth - back)).mean() > 0.95)


def _direction(slopes: np.ndarray, moves: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """The two-loop recursion (Nocedal 1980). Pairs of no curvature are left out."""
    curvature = (moves * bends).sum(2)
    inverse = np.where(curvature > 0, 1 / curvature, 0.0)
    direction, shares = slopes.copy(), []
    for move, bend, weight in zip(moves, bends, inverse, strict=True):
        shares.append(weight * (move * direction).sum(1))
        direction -= shares[-1][:, None] * bend
    direction *= np.where(curvature[0] > 0, curvature[0] / (bends[0] ** 2).sum(1), 1.0)[:, None]
    for i in reversed(range(len(moves))):
        direction += moves[i] * (shares[i] - inverse[i] * (bends[i] * direction).sum(1))[:, None]
    return direction


def _integer_steps(
    terrain: Terrain, u: np.ndarray, heights: np.ndarray, iteration: int
) -> np.ndarray:
    """Two moves a point: its best step of one integer, and all steps that gain on their own."""
    lengths = terrain.strides if iteration % 2 else np.sign(terrain.strides)
    steps = np.diag(lengths)[lengths > 0]
    gains = terrain.around(u, np.concatenate([steps, -steps])) - heights[:, None]
    up, down = np.split(gains, 2, axis=1)
    signs, gains = np.where(up > down, 1, -1), np.maximum(up, down)
    best = np.arange(len(steps)) == gains.argmax(1)[:, None]
    return np.stack([(signs * best) @ steps, (signs * (gains > 0)) @ steps], 1)


def climb(
    terrain: Terrain, starts: np.ndarray, iterations: int = ITERATIONS
) -> tuple[np.ndarray, np.ndarray]:
    """Where each start of positive density ends, and its height. Only gains in value count."""
    heights = terrain.log_density(starts)
    u, heights = starts[np.isfinite(heights)], heights[np.isfinite(heights)]
    axes, active = terrain.axes, np.arange(len(u))
    moves, bends = np.zeros((2, MEMORY, len(u), len(axes)))
    slopes, last = np.zeros((2, len(u), len(axes)))
    radius, idle = np.full(len(u), 3.0), np.zeros(len(u))
    for iteration in range(iterations):
        if not len(active):
            break
        here, rows = u[active], np.arange(len(active))
        now = terrain.slopes(here, heights[active], axes)
        for memory, newest in ((moves, last[active]), (bends, slopes[active] - now)):
            memory[:, active] = np.concatenate([newest[None], memory[:-1, active]])
        slopes[active] = now
        direction = np.nan_to_num(_direction(now, moves[:, active], bends[:, active]))
        length = np.linalg.norm(direction, axis=1)
        # Where the slope steepens, as in a heavy tail, its size is no guide to the step.
        convex = (moves[0, active] * bends[0, active]).sum(1) < 0
        wanted = np.where(convex, radius[active], np.minimum(length, radius[active]))
        direction *= (wanted / (length + 1e-300))[:, None]
        steps = LENGTHS[:, None] * (direction @ axes)[:, None]
        if terrain.strides.any():
            jumps = _integer_steps(terrain, here, heights[active], iteration)
            steps = np.concatenate([steps, jumps, jumps + steps[:, 1:3]], 1)
        tried = terrain.around(here, steps)
        best = tried.argmax(1)
        gain = np.maximum(tried[rows, best] - heights[active], 0)
        u[active] += (gain > 0)[:, None] * steps[rows, best]
        heights[active] = np.maximum(heights[active], tried[rows, best])
        taken = np.append(LENGTHS, np.zeros(4))[best] * (gain > 0)
        last[active] = taken[:, None] * direction
        widened = np.maximum(3 * taken * wanted, radius[active] / 3)
        radius[active] = np.where(gain > 0, widened, wanted * LENGTHS[0] ** 2)
        # A step that was cut short on a gentle slope says nothing of how near the top is.
        idle[active] = (idle[active] + 1) * ((gain < SMALL_GAIN) & (taken < LENGTHS[-1]))
        active = active[idle[active] < 2]
    return u, heights

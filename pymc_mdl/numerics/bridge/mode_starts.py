"""Where to start climbing, to reach modes other than one that is known."""

import numpy as np

from pymc_mdl.numerics.optimise.climb import Terrain

LINE_POINTS = (32, 1024)
"""The least and the most that a line gets at first."""
POINTS_A_TURN = 16
RIPPLE = 1e-3
"""In nats. A smaller change between neighbours is no rise or fall."""


def _line(centre: float, deviation: float, spread: np.ndarray, count: int) -> np.ndarray:
    """Values evenly through the spread, and others whose gaps grow with their distance."""
    reach = np.arcsinh(max(np.abs(spread - centre).max() / deviation, 10))
    near = centre + deviation * np.sinh(np.linspace(-reach, reach, count // 2))
    levels = np.linspace(0, 1, count // 2)
    knots = np.linspace(0, 1, 33)
    return np.append(near, np.interp(levels, knots, np.quantile(spread, knots)))


def _turns(heights: np.ndarray) -> np.ndarray:
    """The places of the tops and troughs."""
    rises = np.diff(np.maximum(heights, -1e300), prepend=-1e300, append=-1e300)
    changes = np.flatnonzero(np.abs(rises) > RIPPLE)
    signs = np.sign(rises[changes])
    return changes[:-1][signs[:-1] != signs[1:]]


def turning_points(
    terrain: Terrain, base: np.ndarray, deviations: np.ndarray, spread: np.ndarray, work: int
) -> tuple[np.ndarray, np.ndarray]:
    """Tops and troughs along each coordinate that has several, and which coordinates those are.

    A trough counts since it is often a top once the other coordinates have moved, as where an
    amplitude changes sign. A line is scanned more finely until its turns are resolved.
    """
    found: dict[int, np.ndarray] = {}
    columns = np.flatnonzero(deviations).tolist()
    count = int(np.clip(work / 4 / max(len(columns), 1), *LINE_POINTS))
    while columns:
        lines = []
        for column in columns:
            values = _line(base[column], deviations[column], spread[:, column], count)
            values = np.unique(values.round() if terrain.strides[column] else values)
            lines.append(np.where(np.arange(len(base)) == column, values[:, None], base))
        ends = np.cumsum([len(line) for line in lines])
        heights = np.split(terrain.log_density(np.concatenate(lines)), ends[:-1])
        for column, line, height in zip(columns, lines, heights, strict=True):
            if len(turns := _turns(height)) > 1:
                found[column] = line[turns]
        coarse = count < LINE_POINTS[1]
        columns = [c for c in found if coarse or POINTS_A_TURN * len(found[c]) > count]
        count *= 4
        if count * len(columns) > 2 * work:
            break
    rough = np.isin(np.arange(len(base)), list(found))
    return np.concatenate([np.empty((0, len(base))), *found.values()]), rough

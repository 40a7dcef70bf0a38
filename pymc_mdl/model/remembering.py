"""Spares a costly function the points at which it has been evaluated already."""

import numpy as np

from pymc_mdl.model.on_points import OnPoints

MOST_POINTS, MOST_NUMBERS = 2**15, 2 * 10**7


def remembering(function: OnPoints) -> OnPoints:
    """The first points are the ones kept, since they are the draws that every check returns to."""
    known: dict[bytes, tuple[np.ndarray, ...]] = {}

    def remembered(points: np.ndarray) -> list[np.ndarray]:
        if not len(points):
            return function(points)
        keys = [point.tobytes() for point in points]
        new = {key: row for row, key in enumerate(keys) if key not in known}
        results = function(points[list(new.values())]) if new else []
        found = dict(zip(new, zip(*results, strict=True), strict=True))
        rows = [found.get(key) or known[key] for key in keys]
        if (count := len(known) + len(found)) <= MOST_POINTS:
            known.update(found if count * sum(map(np.size, rows[0])) <= MOST_NUMBERS else {})
        return [np.array(column) for column in zip(*rows, strict=True)]

    return remembered

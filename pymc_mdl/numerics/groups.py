"""The finite group that some maps of arrays generate."""

from collections.abc import Callable, Sequence

import numpy as np

type Action = Callable[[np.ndarray], np.ndarray]
type Steps = list[tuple[int, Action]]
"""Each member after the identity, as an earlier member and the generator to apply after it."""


def closure(
    generators: Sequence[Action],
    start: np.ndarray,
    mark: Action,
    most: int,
    admits: Callable[[np.ndarray], bool] = lambda image: True,
) -> Steps | None:
    """None past `most` members. Two are the same if the marks of their images differ by under 1."""
    reached, marks, steps = [start], mark(start)[None], []
    for earlier, x in enumerate(reached):
        for generator in generators:
            own = mark(image := generator(x))
            if not (abs(marks - own) < 1).all(1).any() and admits(image):
                reached.append(image)
                marks = np.vstack([marks, own])
                steps.append((earlier, generator))
        if len(reached) > most:
            return None
    return steps


def images(steps: Steps, x: np.ndarray) -> np.ndarray:
    """Where each member sends `x`, on a new first axis."""
    found = [x]
    for earlier, generator in steps:
        found.append(generator(found[earlier]))
    return np.stack(found)

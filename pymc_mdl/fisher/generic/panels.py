"""Sixteen-point rules, with error estimates, for an interval or for a run of integers."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

NODES = 16
_GAUSS = np.polynomial.legendre.leggauss(NODES)[0]


def _functionals(nodes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Weights (3, node, panel) for an interpolant's mean and its two highest coefficients.

    The basis is orthonormal over `lengths` evenly spaced points in (−1, 1): Gram's polynomials,
    which become Legendre's at infinite length.
    """
    degrees = np.arange(1, NODES)[:, None]
    steps = np.sqrt(degrees**2 * (1 - (degrees / lengths) ** 2) / (4 * degrees**2 - 1))
    basis = [np.ones_like(nodes), nodes / steps[0]]
    for k in range(1, NODES - 1):
        basis.append((nodes * basis[k] - steps[k - 1] * basis[k - 1]) / steps[k])
    return np.moveaxis(np.linalg.inv(np.array(basis).T)[:, [0, -2, -1]], 0, -1)


_CONTINUOUS = _functionals(_GAUSS[:, None], np.array([np.inf]))


@dataclass(frozen=True)
class Panels:
    """Ranges of the log of the distance from an anchor."""

    side: np.ndarray
    """Which side of which anchor each panel lies on."""
    start: np.ndarray
    stop: np.ndarray

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(self.side[chosen], self.start[chosen], self.stop[chosen])

    def cut_at(self, middle: np.ndarray) -> Self:
        ends = np.concatenate([self.start, middle]), np.concatenate([middle, self.stop])
        return type(self)(np.tile(self.side, 2), *ends)

    def halved(self) -> Self:
        return self.cut_at((self.start + self.stop) / 2)

    def ready(self) -> Self:
        """The same ranges, cut so that `rule` applies to each."""
        return self

    def rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Distances (node, panel), and weights for a function of them times the distance."""
        width = self.stop - self.start
        return np.exp(self.start + width * (1 + _GAUSS[:, None]) / 2), _CONTINUOUS * width


class IntegerPanels(Panels):
    """Runs of whole distances from an anchor, `stop` excluded. A short run is summed exactly."""

    def halved(self) -> Self:
        return self.cut_at(np.round(np.sqrt(self.start * self.stop)))

    def ready(self) -> Self:
        # Evenly spread nodes would miss a tail that dies away near the start of a long run.
        wide = self.stop > 8 * np.maximum(self.start, NODES)
        if wide.any():
            parts = zip(astuple(self[~wide]), astuple(self[wide].halved()), strict=True)
            return type(self)(*map(np.concatenate, parts)).ready()
        # In a run of middling length, rounded Gauss nodes would crowd together.
        length = self.stop - self.start
        pieces = np.where(length <= 4 * NODES, np.ceil(length / NODES), 1).astype(int)
        whole = self[np.repeat(np.arange(len(pieces)), pieces)]
        rank = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        start = whole.start + NODES * rank
        last = rank == np.repeat(pieces, pieces) - 1
        return type(self)(whole.side, start, np.where(last, whole.stop, start + NODES))

    def rule(self) -> tuple[np.ndarray, np.ndarray]:
        lengths, which = np.unique(self.stop - self.start, return_inverse=True)
        long = lengths > NODES
        steps = np.minimum(np.arange(NODES)[:, None], lengths - 1)
        weights = np.zeros((3, *steps.shape))
        weights[0] = np.arange(NODES)[:, None] < lengths
        steps[:, long] = np.floor(lengths[long] * (1 + _GAUSS[:, None]) / 2)
        nodes = (2 * steps[:, long] + 1) / lengths[long] - 1
        weights[..., long] = lengths[long] * _functionals(nodes, lengths[long])
        distances = self.start + steps[:, which]
        return distances, weights[..., which] / distances

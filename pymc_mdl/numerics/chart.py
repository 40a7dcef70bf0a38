"""Maps a box onto a region of parameters, so that constraints cost no rejected points.

Each coordinate is placed in turn between the limits that the earlier ones leave it. The box side
is (0, 1) between two limits, (0, ∞) from a single limit, and the real line without one.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import shortest_path
from scipy.special import expit, logit


@dataclass(frozen=True)
class MovingLimit:
    """One side's limit of several coordinates, as a non-linear function of earlier ones."""

    positions: np.ndarray
    is_upper: bool
    parents: np.ndarray
    """Which coordinates each limit depends on, as a boolean matrix."""
    function: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    """From θ and its slopes to the limits and their slopes."""


@dataclass(frozen=True)
class Limits:
    """lower ≤ θ ≤ upper, matrix @ θ ≤ offset, and θ within the moving limits."""

    lower: np.ndarray
    upper: np.ndarray
    matrix: np.ndarray
    offset: np.ndarray
    moving: tuple[MovingLimit, ...] = ()

    def narrowed(self, lower: np.ndarray, upper: np.ndarray) -> "Limits":
        return replace(self, lower=np.fmax(self.lower, lower), upper=np.fmin(self.upper, upper))

    def links(self) -> np.ndarray:
        """One boolean row for each set of coordinates that a limit ties together."""
        own = np.eye(len(self.lower), dtype=bool)
        return np.vstack([self.matrix != 0, *(m.parents | own[m.positions] for m in self.moving)])


class Frame(NamedTuple):
    """Axes for the real sides: a box point's entries there are ``root @ (plain - origin)``."""

    origin: np.ndarray
    root: np.ndarray
    """Upper triangular, with a positive diagonal."""


class Placed(NamedTuple):
    theta: np.ndarray
    """(all coordinates, point)."""
    slopes: np.ndarray
    """(all coordinates, box side, point or 1); unless asked for, columns that leave the rest to
    `log_jacobian`."""
    log_jacobian: np.ndarray
    """-inf where the earlier coordinates left no room."""


class Chart:
    """The map for the coordinates at `positions`. All others stay at `reference`."""

    def __init__(self, limits: Limits, positions: np.ndarray, reference: np.ndarray) -> None:
        self.frame: Frame | None = None
        self._axes = np.empty((0, 0))
        self.limits, self.positions, self.reference = limits, positions, reference
        own = (limits.matrix[:, positions] != 0).any(1)
        self.lower, self.upper, matrix, offset = _close_orders(
            limits.lower[positions],
            limits.upper[positions],
            limits.matrix[own][:, positions],
            limits.offset[own],
        )
        size = len(positions)
        last = size - 1 - np.argmax(matrix[:, ::-1] != 0, axis=1) if size else np.zeros(0, int)
        # For each dependent coordinate: (is_upper, intercepts, coefficients of earlier ones).
        self.linear: dict[int, list[tuple[bool, np.ndarray, np.ndarray]]] = {}
        self.moving: dict[int, list[tuple[MovingLimit, int]]] = {}
        self.has_lower, self.has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        for j in np.unique(last).tolist():
            for is_upper in (False, True):
                rows = (last == j) & ((matrix[:, j] > 0) == is_upper)
                if rows.any():
                    own_factor = matrix[rows, j]
                    side = (offset[rows] / own_factor, -matrix[rows, :j] / own_factor[:, None])
                    self.linear.setdefault(j, []).append((is_upper, *side))
                    (self.has_upper if is_upper else self.has_lower)[j] = True
        for limit in limits.moving:
            _, sides, entries = np.intersect1d(positions, limit.positions, return_indices=True)
            for j, entry in zip(sides.tolist(), entries.tolist(), strict=True):
                self.moving.setdefault(j, []).append((limit, entry))
                (self.has_upper if limit.is_upper else self.has_lower)[j] = True
        self.dependent = sorted({*self.linear, *self.moving})
        self.bounded = self.has_lower & self.has_upper
        self.real = ~self.has_lower & ~self.has_upper
        self.half_line = ~self.bounded & ~self.real
        self.box_lower = np.where(self.real, -np.inf, 0.0)
        self.box_upper = np.where(self.bounded, 1.0, np.inf)
        with np.errstate(invalid="ignore"):
            self.origin = np.where(self.real, 0, np.where(self.has_lower, self.lower, self.upper))
            self.stretch = np.where(self.has_lower | self.real, 1.0, -1.0)
            self.stretch[self.bounded] = (self.upper - self.lower)[self.bounded]
        self.origin[self.dependent], self.stretch[self.dependent] = 0.0, 1.0

    @property
    def size(self) -> int:
        return len(self.positions)

    def framed(self, frame: Frame | None) -> "Chart":
        chart = copy.copy(self)
        if frame is not None:
            chart.frame, chart._axes = frame, solve_triangular(frame.root, np.eye(len(frame.root)))
        return chart

    def from_plain(self, x: np.ndarray) -> np.ndarray:
        """Box points of the same chart without a frame, in this one's coordinates."""
        if self.frame is not None:
            x = x.copy()
            x[self.real] = self.frame.root @ (x[self.real] - self.frame.origin)
        return x

    def unconstrained(self, x: np.ndarray) -> np.ndarray:
        s = x.copy()
        with np.errstate(divide="ignore", invalid="ignore"):
            s[self.bounded] = logit(x[self.bounded])
            s[self.half_line] = np.log(x[self.half_line])
        return s

    def constrained(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The box point for unconstrained `s`, and dx/ds."""
        x, slope = s.copy(), np.ones_like(s)
        x[self.bounded] = expit(s[self.bounded])
        slope[self.bounded] = x[self.bounded] * expit(-s[self.bounded])
        x[self.half_line] = slope[self.half_line] = np.exp(s[self.half_line])
        return x, slope

    def along(self, x: np.ndarray, side: int, offsets: np.ndarray) -> np.ndarray:
        """Box points at unconstrained `offsets` from the point `x` along one side."""
        s = self.unconstrained(x[:, None]).repeat(len(offsets), axis=1)
        s[side] += offsets
        return self.constrained(s)[0]

    def embed(self, own: np.ndarray) -> np.ndarray:
        """The whole of θ, from this chart's own coordinates."""
        if self.size == len(self.reference):
            return own
        theta = np.repeat(self.reference[:, None], own.shape[1], axis=1)
        theta[self.positions] = own
        return theta

    def place(self, x: np.ndarray, with_slopes: bool = False) -> Placed:
        """θ for points `x` of the box, which has shape (side, point)."""
        own = self.origin[:, None] + self.stretch[:, None] * x
        count = x.shape[1] if with_slopes and self.dependent else 1
        slopes = np.zeros((len(self.reference), self.size, count))
        slopes[self.positions, np.arange(self.size)] = self.stretch[:, None] if with_slopes else 1
        if self.frame is not None:
            own[self.real] = self.frame.origin + self._axes @ x[self.real]
            slopes[np.ix_(self.positions[self.real], self.real)] = self._axes[..., None]
        theta = self.embed(own)
        widths = np.where(self.bounded, np.maximum(self.stretch, 0), 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_jacobian = np.full(x.shape[1], np.log(widths).sum())
            for j in self.dependent:
                moving = slopes if with_slopes else slopes[:, :0]
                (low, d_low), (high, d_high) = self._room(j, theta, moving)
                if self.bounded[j]:
                    stretch, origin, d_origin = high - low, low, d_low + x[j] * (d_high - d_low)
                    # In a corner the room left is zero, which rounding can make negative.
                    fits = stretch > -1e-14 * (1 + abs(high))
                    stretch = np.maximum(stretch, 1e-300)
                    log_jacobian += np.where(fits, np.log(stretch), -np.inf)
                elif self.has_lower[j]:
                    stretch, origin, d_origin = np.ones(1), low, d_low
                else:
                    stretch, origin, d_origin = -np.ones(1), high, d_high
                theta[self.positions[j]] = origin + stretch * x[j]
                if with_slopes:
                    slopes[self.positions[j]] = d_origin
                    slopes[self.positions[j], j] = stretch
        return Placed(theta, slopes, log_jacobian)

    def locate(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `place`. Points outside the region fall outside the box."""
        own = theta[self.positions]
        with np.errstate(divide="ignore", invalid="ignore"):
            x = (own - self.origin[:, None]) / self.stretch[:, None]
            for j in self.dependent:
                (low, _), (high, _) = self._room(j, theta, np.zeros((len(theta), 0, 1)))
                if self.bounded[j]:
                    x[j] = np.where(
                        high >= low, (own[j] - low) / np.maximum(high - low, 1e-300), -1
                    )
                else:
                    x[j] = own[j] - low if self.has_lower[j] else high - own[j]
            return self.from_plain(x)

    def contains(self, theta: np.ndarray) -> np.ndarray:
        x = self.locate(theta)
        return ((x >= self.box_lower[:, None]) & (x <= self.box_upper[:, None])).all(0)

    def _room(self, j: int, theta: np.ndarray, slopes: np.ndarray) -> list[tuple]:
        """The tightest lower and upper limit of coordinate j, each with its slopes."""
        count = theta.shape[1]
        room: list[tuple] = [
            (np.full(count, limit[j]), np.zeros((slopes.shape[1], count)))
            for limit in (self.lower, self.upper)
        ]
        candidates = []
        for is_upper, intercepts, coefficients in self.linear.get(j, []):
            for intercept, row in zip(intercepts, coefficients, strict=True):
                used = np.flatnonzero(row)
                parents = self.positions[used]
                slope = np.tensordot(row[used], slopes[parents], axes=1)
                candidates.append((is_upper, intercept + row[used] @ theta[parents], slope))
        for limit, entry in self.moving.get(j, []):
            values, value_slopes = limit.function(theta, slopes)
            candidates.append((limit.is_upper, values[entry], value_slopes[entry]))
        for is_upper, value, slope in candidates:
            present, present_slope = room[is_upper]
            loose = value >= present if is_upper else value <= present
            room[is_upper] = np.where(loose, present, value), np.where(loose, present_slope, slope)
        return room


def _close_orders(
    lower: np.ndarray, upper: np.ndarray, matrix: np.ndarray, offset: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add what the order constraints imply, so that earlier coordinates always leave room."""
    is_order = ((matrix != 0).sum(1) == 2) & (matrix.sum(1) == 0) & (offset == 0)
    if not is_order.any():
        return lower.copy(), upper.copy(), matrix, offset
    size = len(lower)
    below = np.zeros((size, size))
    below[matrix[is_order].argmax(1), matrix[is_order].argmin(1)] = 1
    at_most = np.isfinite(shortest_path(below))
    lower = np.where(at_most, lower[:, None], -np.inf).max(0)
    upper = np.where(at_most, upper[None, :], np.inf).min(1)
    strictly = at_most & ~np.eye(size, dtype=bool)
    rows, unit = list(matrix[~is_order]), np.eye(size)
    for j in range(size):
        for sign, order in ((1, strictly), (-1, strictly.T)):
            earlier = np.flatnonzero(order[:j, j])
            nearest = earlier[~order[np.ix_(earlier, earlier)].any(1)]
            # A cycle has no nearest member; keeping all makes its region come out empty.
            rows += [sign * (unit[i] - unit[j]) for i in (nearest if nearest.size else earlier)]
    offsets = np.zeros(len(rows))
    offsets[: (~is_order).sum()] = offset[~is_order]
    return lower, upper, np.array(rows), offsets

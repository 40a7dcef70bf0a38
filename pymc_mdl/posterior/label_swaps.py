"""Finds relabellings and sign flips that leave the likelihood unchanged but change the mode.

A symmetry is tried as a set of moves: exchanging two positions along an axis, two variables or two
values of an integer, or reflecting a variable. Each is its own inverse and preserves volume.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations, islice

import numpy as np

from pymc_mdl.model.density import Density
from pymc_mdl.numerics.groups import Action
from pymc_mdl.tensor.ops import op_of

MOST_TRIED = 6000
MOST_WORK = 2e7
NEGLIGIBLE = -9.0
"""The log ratio of densities below which another labelling adds nothing."""


@dataclass(frozen=True, eq=False)
class Move:
    """x[targets] = shift + sign · x[sources], or an exchange of two `labels` in x[targets]."""

    targets: np.ndarray
    sources: np.ndarray
    sign: float = 1.0
    shift: float = 0.0
    labels: tuple[int, int] | None = None


type Symmetry = tuple[Move, ...]


def applied(symmetry: Symmetry, x: np.ndarray) -> np.ndarray:
    x = x.copy()
    for move in symmetry:
        old = x[:, move.sources]
        if move.labels is None:
            x[:, move.targets] = move.shift + move.sign * old
        else:
            i, j = move.labels
            x[:, move.targets] = np.where(old == i, j, np.where(old == j, i, old))
    return x


def _exchange(a: np.ndarray, b: np.ndarray) -> Move:
    return Move(np.append(a, b), np.append(b, a))


def _pairs(count: int) -> list[tuple[int, int]]:
    if count <= 6:
        return list(combinations(range(count), 2))
    return [(i, i + 1) for i in (*range(min(count - 2, 7)), count - 2)]


def _families(density: Density, x: np.ndarray) -> dict[Hashable, list[Move]]:
    """Moves, grouped with those that they usually go with."""
    families: dict[Hashable, list[Move]] = {}
    places = {
        v: np.arange(span.start, span.stop).reshape(v.shape)
        for v, span in zip(density.variables, density.spans, strict=True)
    }
    lengths = {2, *(length for v in places for length in v.shape)}
    for variable, place in places.items():
        flat, values = place.ravel(), x[:, place.ravel()]
        for axis, length in enumerate(variable.shape):
            for i, j in _pairs(length):
                move = _exchange(place.take(i, axis), place.take(j, axis))
                families.setdefault((length, i, j), []).append(move)
            for i in range(length if length <= 8 and not variable.discrete else 0):
                part = place.take(i, axis).ravel()
                families.setdefault((length, i), []).append(Move(part, part, -1.0))
        if variable.discrete:
            for length in (n for n in lengths if values.min() >= 0 and values.max() < n):
                for i, j in _pairs(length):
                    families.setdefault((length, i, j), []).append(Move(flat, flat, labels=(i, j)))
            continue
        families.setdefault("signs", []).append(Move(flat, flat, -1.0))
        if values.min() >= 0 and values.max() <= 1:
            families.setdefault((2, 0, 1), []).append(Move(flat, flat, -1.0, 1.0))
    for a, b in combinations(places, 2):
        if a.shape == b.shape and type(op_of(a.rv)) is type(op_of(b.rv)):
            families.setdefault("variables", []).append(_exchange(places[a], places[b]))
    return families


def _candidates(families: dict[Hashable, list[Move]], most: int) -> list[Symmetry]:
    def subsets(moves: list[Move], sizes: range) -> Iterator[Symmetry]:
        return chain.from_iterable(combinations(moves, size) for size in sizes)

    exchanges = families.pop("variables", [])
    found: list[Symmetry] = []
    share = most // (2 * max(len(families), 1)) + 1
    for moves in families.values():
        # All of a family, or all but a few, is as likely as a few.
        found += islice(subsets(moves, range(len(moves), 0, -1)), share // 2 + 1)
        found += islice(subsets(moves, range(1, len(moves))), share // 2 + 1)
    # Components that are separate variables may still share a vector of weights or labels.
    companions = [(), *(s for s in found if all(m.sign > 0 or m.shift for m in s))]
    mixed = (
        (*swaps, *companion)
        for swaps in subsets(exchanges, range(1, 5))
        if len({i for move in swaps for i in move.targets[[0, -1]]}) == 2 * len(swaps)
        for companion in dict.fromkeys(companions)
    )
    return list(dict.fromkeys([*found, *islice(mixed, most)]))


def _behind_barrier(density: Density, x: np.ndarray, image: np.ndarray) -> bool:
    """Whether the image is a mode of its own, which chains cannot be relied on to reach."""
    halfway = (x + image) / 2
    alternate = np.arange(density.size) % 2 == 0
    for variable, span in zip(density.variables, density.spans, strict=True):
        if variable.discrete:
            halfway[:, span] = np.where(alternate[span], x[:, span], image[:, span])
    here, there, between = (density.at_values(points)[0] for points in (x, image, halfway))
    if not np.logaddexp.reduce(there - here) - np.log(len(x)) > NEGLIGIBLE:
        return False
    reachable = np.isfinite(there)
    dip = np.maximum(between - np.minimum(here, there), -1e3)[reachable]
    return bool(np.quantile(dip, 0.25) < -1)


def unchanged(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.isclose(before, after, rtol=1e-11, atol=1e-7)


def find_symmetries(density: Density, x: np.ndarray) -> list[Symmetry]:
    """Generators of the symmetries, from a few dozen draws at which the density is positive."""
    most = int(np.clip(MOST_WORK / density.width, 1000, MOST_TRIED))
    candidates = _candidates(_families(density, x), most)
    if not candidates:
        return []
    likelihood = density.at_values(x)[1]
    bearing = density.entries_of(density.description.in_likelihood)
    images = np.concatenate([applied(symmetry, x[:1]) for symmetry in candidates])
    joint, at_images = density.at_values(images)
    passed = unchanged(likelihood[0], at_images) & np.isfinite(joint)
    # Of those that the likelihood cannot tell apart, the prior picks the one that is a mode.
    best: dict[bytes, tuple[float, Symmetry]] = {}
    standard = standardiser(x)
    for symmetry in (s for s, ok in zip(candidates, passed, strict=True) if ok):
        image = applied(symmetry, x)
        joint, at_images = density.at_values(image)
        possible = np.isfinite(joint)
        if (
            (image != x)[:, bearing].any()
            and unchanged(likelihood, at_images)[possible].all()
            and np.allclose(applied(symmetry, image), x)
        ):
            key = standard(image)[:, bearing].round(6).tobytes()
            height = np.maximum(joint, -1e30).mean()
            if key not in best or height > best[key][0] + 1e-7:
                best[key] = height, symmetry
    with np.errstate(invalid="ignore"):
        return [s for _, s in best.values() if _behind_barrier(density, x, applied(s, x))]


def standardiser(x: np.ndarray) -> Action:
    """Puts points in units of the spread of `x`, so that they compare alike in any units."""
    centre, spread = x.mean(0), x.std(0)
    return lambda points: (points - centre) / np.where(spread > 0, spread, 1)

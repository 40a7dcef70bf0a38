"""Checks that models describe the same observations, and lines those observations up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from pymc_mdl.core.errors import DifferentDataError
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.observations import ObservedEntries, observations_of

MOST_STEPS = 20_000
VALUE, IS_MASS, TRIALS, NUMBER = range(4)

type Orders = dict[str, np.ndarray]
"""For each model, the place of each entry (see `numbered_entries`) in a common order."""


def numbered_entries(observed: list[ObservedEntries]) -> list[np.ndarray]:
    """For each variable, a running number at each entry, and −1 where there is no datum.

    The second of two categories is no datum of its own, so that a Binomial and a Multinomial
    of the same trials agree.
    """
    numbers, count = [], 0
    for each in observed:
        counted = np.array(each.seen)
        if each.has_categories and counted.shape[-1] == 2:
            counted[..., 1] &= ~counted[..., 0]
        numbers.append(np.where(counted, count + counted.cumsum().reshape(counted.shape) - 1, -1))
        count += counted.sum()
    return numbers


@dataclass(frozen=True)
class _Piece:
    """An observed variable, as a table of its entries in each order that stacking can give."""

    name: str
    tables: list[np.ndarray]


def _pieces(description: ModelDescription) -> list[_Piece]:
    observed, pieces = observations_of(description), []
    for each, numbers in zip(observed, numbered_entries(observed), strict=True):
        trials = np.nan if each.trials is None else each.trials
        if each.is_single_trial and each.values.max(initial=0) <= 1:
            trials = 1
        columns = np.broadcast_arrays(each.values, each.is_mass, trials, numbers)
        table = np.stack(columns, axis=-1, dtype=float)
        table = table.reshape(*(n for n in numbers.shape if n != 1), 4)
        axes = table.ndim - 1
        orders = permutations(range(axes)) if axes <= 4 else [tuple(range(axes))]
        tables = [table.transpose(*order, axes).reshape(-1, 4) for order in orders]
        if (numbers >= 0).any():
            pieces.append(_Piece(each.variable.name, [t[t[:, NUMBER] >= 0] for t in tables]))
    return pieces


def _equal(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Equal but for rounding, or for one of them being held in single precision."""
    with np.errstate(over="ignore"):
        single = (a.astype("float32") == b) | (a == b.astype("float32"))
    return single | np.isclose(a, b, rtol=1e-13, atol=0)


def _agree(a: np.ndarray, b: np.ndarray, strict: bool) -> bool:
    length = min(len(a), len(b))
    a, b = a[:length], b[:length]
    if strict and (np.abs(a - b)[:, [IS_MASS, TRIALS]] > 0).any():
        return False
    return bool(_equal(a[:, VALUE], b[:, VALUE]).all())


def _line_up(first: list[_Piece], second: list[_Piece], strict: bool) -> list[np.ndarray] | None:
    """Both models' entries in orders that agree, by a depth-first search over the pieces."""
    sides = (first, second)
    used: tuple[dict[int, np.ndarray], ...] = ({}, {})

    def options(ahead: int, rest: np.ndarray, name: str) -> Iterator[tuple[int, np.ndarray, str]]:
        """Each way to continue the side that is behind, which holds while it is being tried."""
        side = 1 - ahead if len(rest) else 0
        unused = [i for i in range(len(sides[side])) if i not in used[side]]
        for index in sorted(unused, key=lambda i: bool(len(rest)) and sides[side][i].name != name):
            piece = sides[side][index]
            for table in piece.tables:
                if _agree(table, rest, strict):
                    used[side][index] = table
                    if len(table) > len(rest):
                        yield side, table[len(rest) :], piece.name
                    else:
                        yield ahead, rest[len(table) :], name
                    del used[side][index]

    stack = [options(0, np.empty((0, 4)), "")]
    for _ in range(MOST_STEPS):
        if all(len(u) == len(side) for u, side in zip(used, sides, strict=True)):
            return [np.concatenate([np.empty((0, 4)), *u.values()]) for u in used]
        if (state := next(stack[-1], None)) is not None:
            stack.append(options(*state))
        elif stack.pop() and not stack:
            break
    return None


def _joined(pieces: list[_Piece]) -> np.ndarray:
    return np.concatenate([np.empty((0, 4)), *(piece.tables[0] for piece in pieces)])


def _difference(first: list[_Piece], second: list[_Piece]) -> str:
    a, b = _joined(first), _joined(second)
    if len(a) != len(b):
        totals = [np.nan_to_num(t[:, TRIALS], nan=-np.inf).sum() for t in (a, b)]
        if totals[0] == totals[1] > 0 or (a[:, TRIALS] == 1).all() != (b[:, TRIALS] == 1).all():
            return (
                f"one has {len(a)} observations and the other {len(b)}. Single trials and their "
                "totals have likelihoods that differ by a constant, so give every model the same "
                "data in the same form: all trials, or all counts."
            )
        return f"one has {len(a)} observations and the other {len(b)}. Give them the same data."
    if (lined := _line_up(first, second, strict=False)) is not None:
        if (np.abs(lined[0] - lined[1])[:, IS_MASS] > 0).any():
            return (
                "one gives them a probability mass and the other a density, which are not on one "
                "scale. Use discrete likelihoods in all models, or continuous ones in all."
            )
        return "the counts are out of different numbers of trials. Give every model the same n."
    if _equal(np.sort(a[:, VALUE]), np.sort(b[:, VALUE])).all():
        return (
            "the same values stand in a different order, as if rows were shuffled. Keep the rows "
            "in one order in every model."
        )
    names = [", ".join(repr(piece.name) for piece in pieces[:5]) for pieces in (first, second)]
    return (
        f"the observed values differ ({names[0]} against {names[1]}). Give every model the same "
        "data on the same scale: for a model of log(y), observe y with a LogNormal instead."
    )


def unchecked_data(names: Sequence[str], orders: Orders) -> list[str]:
    """A note on the models that `check_same_data` had to let through."""
    unseen = ", ".join(repr(name) for name in names if name not in orders)
    note = (
        f"The data of {unseen} are inside a Potential and could not be checked against the other "
        "models'. Make sure that all have the same data, and keep the likelihood's constants."
    )
    return [note] if unseen and len(names) > 1 else []


def check_same_data(descriptions: Mapping[str, ModelDescription]) -> Orders:
    """Raise `DifferentDataError` unless all models have the same observations.

    Data inside a Potential cannot be seen, so such a model is let through, and has no order.
    """
    pieces = {
        name: _pieces(description)
        for name, description in descriptions.items()
        if not description.potentials_with("likelihood")
    }
    if not pieces:
        return {}
    # What one model leaves open, such as a Poisson's number of trials, two others may dispute.
    reference = min(pieces, key=lambda name: np.isnan(_joined(pieces[name])).any(0).sum())
    size, orders = len(_joined(pieces[reference])), {}
    for name, own in pieces.items():
        lined = _line_up(pieces[reference], own, True) if len(_joined(own)) == size else None
        if lined is None:
            raise DifferentDataError(
                f"The models {reference!r} and {name!r} describe different data: "
                + _difference(pieces[reference], own)
            )
        orders[name] = np.empty(size, int)
        orders[name][lined[1][:, NUMBER].astype(int)] = lined[0][:, NUMBER]
    return orders

"""Chooses which sizes to fit."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

from pymc_mdl.core.arguments import check_count
from pymc_mdl.core.errors import ArgumentError, TooLargeError

SEARCHES = ("all", "bounded")
MAX_SIZES = 10_000
GOLDEN = (math.sqrt(5) - 1) / 2


def check_sizes(sizes: Any, minimum: int) -> list[int]:
    """The sizes as distinct integers in increasing order."""
    if isinstance(sizes, str) or not isinstance(sizes, Iterable) or getattr(sizes, "ndim", 1) == 0:
        raise ArgumentError(
            f"sizes={sizes!r} is not valid. Pass the sizes to fit, such as range(1, 11) or [3]."
        )
    listed = list(islice(sizes, MAX_SIZES + 1))
    if not listed:
        raise ArgumentError("sizes is empty. Pass the sizes to fit, such as range(1, 11).")
    if len(listed) > MAX_SIZES:
        raise TooLargeError(f"There are more than {MAX_SIZES} sizes, which is the limit.")
    for size in listed:
        check_count("size", size, minimum)
    return sorted(set(map(int, listed)))


def bounded_search(
    sizes: list[int],
    visit: Callable[[int], Mapping[int, float]],
    floor: Callable[[int, int | None, int], float],
) -> None:
    """Visit sizes until none of the rest can have the lowest loss.

    ``visit(size)`` fits a size and returns the loss of every size fitted so far.
    ``floor(size, smaller, larger)`` is the lowest loss that a size could have, given the fits of
    its nearest fitted neighbours.
    """
    losses: dict[int, float] = {}

    def loss(size: int) -> float:
        if size not in losses:
            losses.update({s: math.inf if math.isnan(v) else v for s, v in visit(size).items()})
        return losses[size]

    low, high = 0, len(sizes) - 1
    kept = round((1 - GOLDEN) * high)
    while high - low > 2:
        reach = high - kept if high - kept > kept - low else low - kept
        left, right = sorted([kept, kept + round((1 - GOLDEN) * reach)])
        if loss(sizes[left]) <= loss(sizes[right]):
            high, kept = right, left
        else:
            low, kept = left, right
    for size in [*sizes[low : high + 1], sizes[-1]]:
        loss(size)

    def is_open(size: int) -> bool:
        smaller = max((known for known in losses if known < size), default=None)
        larger = min(known for known in losses if known > size)
        return not floor(size, smaller, larger) > min(losses.values())

    # The largest open size goes first, since its fit may rule out the ones below it.
    while True:
        unfitted = (size for size in reversed(sizes) if size not in losses)
        if (following := next(filter(is_open, unfitted), None)) is None:
            return
        loss(following)

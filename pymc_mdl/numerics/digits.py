"""Tells a number that was computed from a statistic from one that a person chose."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

PER_CENTS = (1, 2.5, 5, 10, 20, 25, 50, 75, 80, 90, 95, 97.5, 99)


def source_of(
    number: float, y: np.ndarray, everyone: Sequence[np.ndarray], is_limit: bool
) -> str | None:
    """The statistic of `y` that the number was computed from, if any."""
    for side, extreme in (("smallest", np.min), ("largest", np.max)):
        value = float(extreme(y))
        # A small whole number is a choice of range rather than a datum.
        is_end = is_limit and bool(number % 1 or abs(number) > 10) and is_rounding_of(number, value)
        if is_end or is_made_from(number, value):
            # The end of a rating scale is most participants' extreme.
            shared = [extreme(own) == value for own in everyone]
            if not all(shared) and sum(shared) <= max(len(shared) / 2, 1):
                return f"{side} value, the most extreme observation,"
    if digits(number) < 3:
        return None
    # Among so many statistics, only a number with many digits rules out chance.
    is_long = digits(number) > 5
    for name, value in _statistics(y, number, is_long):
        if math.isfinite(value) and (
            is_made_from(number, value) if is_long else math.isclose(number, value)
        ):
            return name
    return None


def _statistics(y: np.ndarray, number: float, is_long: bool) -> Iterator[tuple[str, float]]:
    for scale, x in [
        ("", y),
        *([(" on the log scale", np.log(y))] if is_long and y.min() > 0 else []),
    ]:
        plain = {"mean": x.mean(), "range": np.ptp(x)}
        plain |= {"smallest value": x.min(), "largest value": x.max()}
        spreads = [sd for sd in (x.std(), x.std(ddof=1)) if sd > 0]
        found = [*plain.items(), *(("standard deviation", sd) for sd in spreads)]
        found += [("quantiles", q) for q in np.percentile(x, PER_CENTS)]
        if is_long:
            found += [("variance", sd**2) for sd in spreads]
            found += [(name, 1 / value) for name, value in found if value]
            found += [(name, np.log(value)) for name, value in found if value > 0]
            steps = [(number - x.mean()) / sd for sd in spreads]
            found += [("mean and standard deviation", number) for step in steps if digits(step) < 4]
        yield from ((name + scale, float(value)) for name, value in found)


def digits(x: float) -> int:
    """How many significant digits it takes to write, up to ten."""
    return next(
        (n for n in range(1, 10) if math.isclose(float(f"{x:.{n}g}"), x, rel_tol=1e-10)), 10
    )


def is_rounding_of(number: float, statistic: float) -> bool:
    """Whether it is the statistic to three digits or more, rounded either way."""
    if not statistic:
        return False
    unit = 10.0 ** (math.floor(math.log10(abs(statistic))) + 1 - max(digits(number), 3))
    return (digits(number) < 10 and abs(number - statistic) < 0.999 * unit) or number == statistic


def is_made_from(number: float, statistic: float) -> bool:
    """Whether it is the statistic times or plus a number that is rounder than itself."""
    own = digits(number)
    if own < 3 or digits(statistic) < 2:
        return False
    offset = float(f"{number - statistic:.7g}")
    # Few digits can agree by chance, so they count only near the statistic.
    if abs(offset) <= 0.1 * abs(statistic) or own > 4:
        return digits(number / statistic) <= min(own - 1, 3) or digits(offset) == 1
    return digits(number / statistic) <= own - 2

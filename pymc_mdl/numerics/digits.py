"""Tells a number that was computed from a statistic from one that a person chose."""

import math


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

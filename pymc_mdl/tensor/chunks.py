"""How many points to evaluate at once."""

import numpy as np

CACHED_NUMBERS = 200_000
"""Arrays of about this size stay in the processor's cache."""
MOST_NUMBERS = 4_000_000
"""Bounds the memory of a chunk, and so is the size of its working space."""
MOST_POINTS = 4096


def chunks_of(count: int, width: int, slow_to_start: bool) -> list[slice]:
    """For a graph whose largest array has `width` numbers a point."""
    # NumPy's loops run along the points, so short chunks are slow, above all within a scan.
    shortest = MOST_NUMBERS // width if slow_to_start else min(32, MOST_NUMBERS // 4 // width)
    size = min(max(CACHED_NUMBERS // width, shortest, 1), MOST_POINTS)
    if count >= size:
        # Once a block of this size is freed, glibc keeps the chunks' temporary arrays for reuse.
        # Otherwise it hands each back to the system, and page faults outlast the arithmetic.
        np.empty(MOST_NUMBERS)
    return [slice(start, start + size) for start in range(0, count, size)]

"""Reduces ragged sequences of labels to weighted rows of counts."""

from collections.abc import Hashable, Iterable, Mapping, Set, Sized
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import DataError, TooLargeError

if TYPE_CHECKING:
    from scipy import sparse

MAX_STATES = 500


@dataclass(frozen=True)
class SequenceCounts:
    """All that a first-order chain can see of the sequences.

    A *step* goes from a source to a state. Sources are the states and, last, the start.
    """

    states: tuple[Hashable, ...]
    #: The source and the state of each step that occurs, sorted by source.
    source: np.ndarray
    target: np.ndarray
    #: One row for each distinct pattern of counts, one column for each step.
    counts: "sparse.csr_array"
    #: The row of each sequence.
    pattern: np.ndarray


def count_steps(sequences: Iterable[Iterable[Hashable]]) -> SequenceCounts:
    from scipy import sparse

    listed = _as_list(sequences)
    lengths = np.fromiter(map(len, listed), dtype=np.int64, count=len(listed))
    if not lengths.all():
        raise DataError(
            f"The sequence at position {lengths.argmin()} is empty ({(lengths == 0).sum()} in "
            "all). An empty sequence has no first state: remove it."
        )
    codes, states = _encode(listed, lengths)
    sources = np.roll(codes, 1)
    sources[np.cumsum(lengths) - lengths] = len(states)
    column, steps = pd.factorize(sources * len(states) + codes, sort=True)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    counts = sparse.csr_array((np.ones(len(codes)), column, starts))
    counts.sum_duplicates()

    packed = (counts.data.astype(np.int64) * len(steps) + counts.indices).tobytes()
    keys = [packed[start:stop] for start, stop in pairwise((8 * counts.indptr).tolist())]
    pattern, _ = pd.factorize(np.array(keys, dtype=object))
    first_seen = np.unique(pattern, return_index=True)[1]
    source, target = np.divmod(steps, len(states))
    return SequenceCounts(states, source, target, counts[first_seen], pattern)


def _as_list(sequences: Any) -> list:
    if isinstance(sequences, pd.DataFrame):
        sequences = sequences.to_numpy(dtype=object)
    if isinstance(sequences, str | bytes | Mapping) or not isinstance(sequences, Iterable):
        raise DataError(
            f"sequences is a {type(sequences).__name__}. Pass a list of sequences, such as "
            '[["home", "news"], ["news"]].'
        )
    listed = list(sequences)
    if not listed:
        raise DataError("There are no sequences. Pass a list of one or more.")
    kinds = set(map(type, listed))
    for kind in kinds:
        if issubclass(kind, Set | Mapping | pd.DataFrame) or not issubclass(kind, Iterable):
            raise DataError(
                f"sequences holds a {kind.__name__}, which is not a sequence of labels. Pass a "
                "list of lists, such as [[1, 2, 2], [2, 1]]."
            )
    if any(issubclass(kind, str) for kind in kinds):
        for text in listed:
            if isinstance(text, str) and not set(text).isdisjoint(" ,;\t\r\n"):
                raise DataError(
                    f"The sequence {text[:40]!r} is a string with separators, and each character "
                    "would count as a state. Split it into a list of labels first."
                )
    if all(issubclass(kind, Sized) for kind in kinds):
        return listed
    return [list(sequence) for sequence in listed]


def _encode(listed: list, lengths: np.ndarray) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    labels = np.fromiter(chain.from_iterable(listed), dtype=object, count=lengths.sum())
    try:
        codes, found = pd.factorize(labels)
    except TypeError as error:
        raise DataError(
            f"A label cannot be a state ({error}). Use numbers, strings or tuples."
        ) from error
    unusable = [i for i, label in enumerate(found) if label in ("", np.inf, -np.inf)]
    missing = np.isin(codes, [-1, *unusable])
    if missing.any():
        position = np.searchsorted(np.cumsum(lengths), missing.argmax(), side="right")
        raise DataError(
            f"The sequence at position {position} has a missing or infinite label "
            f"({labels[missing.argmax()]!r}). Remove padding, as sequences may differ in length, "
            "and split a sequence at a gap."
        )
    if len(found) > MAX_STATES:
        raise TooLargeError(
            f"The sequences have {len(found)} distinct labels, and the limit is {MAX_STATES}. "
            "Group rare labels, or bin continuous values."
        )
    states = [label.item() if isinstance(label, np.generic) else label for label in found]
    try:
        order = sorted(range(len(states)), key=states.__getitem__)
    except TypeError:
        order = list(range(len(states)))
    return np.argsort(order)[codes], tuple(states[i] for i in order)

"""Matches counts to the categories of a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import DataError
from pymc_mdl.models.inputs import (
    as_counts,
    as_label,
    as_numbers,
    as_pandas,
    as_trials,
    check_unique,
    listing,
    placeholder_counts,
    quote,
)
from pymc_mdl.models.trees.files import ModelFile

type Counts = dict[str, int]  # by category label


def read_counts(file: ModelFile, counts: Any) -> Counts:
    """One data set, by name or in file order."""
    counts = as_pandas(counts)
    if isinstance(counts, pd.DataFrame):
        if len(counts) != 1:
            raise DataError(
                f"counts is a DataFrame of {len(counts)} rows, and a model holds one data set. "
                "Pass counts.sum() to pool the rows or counts.iloc[0] for one participant. To "
                "compare each participant, give compare_each mpt_datasets(source, counts)."
            )
        counts = counts.iloc[0]
    labels = [category.label for category in file.categories]
    if isinstance(counts, Mapping | pd.Series):
        keys, values = [key for key, _ in counts.items()], [value for _, value in counts.items()]
        positions = _positions(file, keys)
        if unused := [key for i, key in enumerate(keys) if i not in positions]:
            raise DataError(
                f"counts has {listing(unused)}, which the model lacks. Drop what is not a "
                "category, or add its tree to the model."
            )
        counts = [values[i] for i in positions]
    numbers = as_numbers("counts", counts)
    if numbers.shape != (len(labels),):
        raise DataError(
            f"counts has shape {numbers.shape}, but the model has {len(labels)} categories. "
            f"Give one count for each, in file order: {listing(labels)}."
        )
    return dict(zip(labels, as_counts("counts", numbers, [labels]).tolist(), strict=True))


def read_participants(file: ModelFile, frame: Any) -> dict[Any, Counts]:
    """One data set for each row. Columns that name no category are left out."""
    frame = as_pandas(frame)
    if not isinstance(frame, pd.DataFrame):
        numbers = as_numbers("frame", frame)
        frame = pd.DataFrame(numbers) if numbers.ndim == 2 else pd.DataFrame()
    if frame.empty:
        raise DataError("frame must be a table with one row a participant, one column a category.")
    check_unique("The row labels of frame", list(frame.index))
    labels = [category.label for category in file.categories]
    columns = frame.iloc[:, _positions(file, list(frame.columns))]
    rows = as_counts("frame", columns, [list(frame.index), labels]).tolist()
    return {
        participant: dict(zip(labels, row, strict=True))
        for participant, row in zip(frame.index, rows, strict=True)
    }


def design_counts(file: ModelFile, n: Any) -> Counts:
    """Placeholder counts for `n` trials: one number, or one for each tree."""
    names = list(dict.fromkeys(category.tree for category in file.categories))
    n = as_pandas(n)
    if isinstance(n, Mapping | pd.Series):
        if not file.is_eqn:
            raise DataError(
                "A file in MPTinR's format does not name its trees. Pass n as a list in file order."
            )
        by_tree = {as_label(tree): trials for tree, trials in n.items()}
        if len(n) != len(names) or set(by_tree) != set(names):
            raise DataError(f"n names {listing(by_tree)}. Name each tree once: {listing(names)}.")
        n = [by_tree[name] for name in names]
    trials = dict(zip(names, as_trials(n, (len(names),), "tree"), strict=True))
    counts = dict.fromkeys((category.label for category in file.categories), 0)
    for tree, categories in file.trees.items():
        possible = [category.label for category in categories if category.probability]
        counts.update(zip(possible, placeholder_counts(trials[tree], len(possible)), strict=True))
    return counts


def _positions(file: ModelFile, keys: list[Any]) -> list[int]:
    """Where each category, in file order, stands among the keys."""
    size = len(file.categories)
    known = {f"{category.tree}:{category.name}": i for i, category in enumerate(file.categories)}
    known |= {category.label: i for i, category in enumerate(file.categories)}
    found: dict[int, int] = {}
    for position, key in enumerate(map(_key_label, keys)):
        if key in known and found.setdefault(known[key], position) != position:
            raise DataError(f"The counts give the category {quote(key)} twice. Keep one.")
    if len(found) == size:
        return [found[i] for i in range(size)]
    if keys == list(range(size)):  # pandas' default labels
        return list(range(size))
    if not file.has_labels and not found:
        raise DataError(
            "A file in MPTinR's format does not name its categories, so the counts "
            f"({listing(keys, most=4)}) cannot be matched by name. Pass categories=, the names of "
            f"its {size} equations in file order, or pass plain numbers in that order."
        )
    missing = [category for i, category in enumerate(file.categories) if i not in found]
    is_shared = any(category.label != category.name for category in missing)
    raise DataError(
        f"The counts lack the categories {listing(category.label for category in missing)}. "
        f"They have {listing(keys)}. Give each category a count, 0 if it never occurred"
        + (", and write a label that two trees use as 'tree:label'." if is_shared else ".")
    )


def _key_label(key: Any) -> str:
    return ":".join(map(as_label, key)) if isinstance(key, tuple) else as_label(key)


def tree_arrays(file: ModelFile, counts: Counts) -> dict[str, np.ndarray]:
    """The counts of each tree, in the model's layout."""
    return {
        tree: np.array([counts[category.label] for category in categories], dtype=np.int64)
        for tree, categories in file.trees.items()
    }

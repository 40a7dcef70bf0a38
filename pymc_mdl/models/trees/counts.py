"""Matches counts to the categories of a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.labelled import Labelled
from pymc_mdl.core.labels import Axis, by_label, check_one_order, listing, quote
from pymc_mdl.core.mdt import check_all_used, is_file, read_mdt
from pymc_mdl.core.totals import check_no_total
from pymc_mdl.models.inputs import (
    as_counts,
    as_numbers,
    as_trials,
    check_unique,
    placeholder_counts,
)
from pymc_mdl.models.trees.files import ModelFile
from pymc_mdl.models.trees.orders import FILE, category_orders, tree_orders

type Counts = dict[str, int]  # by category label


def read_counts(file: ModelFile, counts: Any) -> Counts:
    """One data set, by name, or in the one order that a list can have."""
    if is_file(counts):
        counts = _from_file(file, counts)
        if len(counts) > 1:
            raise DataError(
                f"The data file has {len(counts)} data sets, and a model holds one. Pass "
                "mdl.models.read_mdt(file).sum() to pool them, or .iloc[0] for the first. To "
                "compare models on each, give compare_each the file."
            )
    table = Labelled.read("counts", _flattened(counts))
    counts, labels = table.values, [category.label for category in file.categories]
    if counts.ndim == 2 and table.has_labels:
        table = _by_participant(file, table)
        if len(table.values) != 1:
            raise DataError(
                f"counts is a table of {len(table.values)} rows, and a model holds one data set. "
                "Pass counts.sum() to pool the rows or counts.iloc[0] for one participant. To "
                "compare each participant, give compare_each mpt_datasets(source, counts)."
            )
        counts = table.values[0]
    if counts.ndim != 1:
        raise _wrong_shape(file, "counts", counts.shape)
    positions = _positions(file, "counts", table.axes[-1], len(counts))
    if unused := [key for i, key in enumerate(table.axes[-1].keys) if i not in positions]:
        raise DataError(
            f"counts has {listing(unused)}, which the model lacks. Drop totals and whatever "
            "else is not a category, or add its tree to the model."
        )
    return dict(zip(labels, as_counts("counts", counts[positions], [labels]).tolist(), strict=True))


def read_participants(file: ModelFile, frame: Any) -> dict[Any, Counts]:
    """One data set for each row. Columns that name no category are left out."""
    table = Labelled.read("frame", _from_file(file, frame) if is_file(frame) else frame)
    if table.values.ndim != 2 or not table.values.size:
        raise DataError("frame must be a table with one row a participant, one column a category.")
    table = _by_participant(file, table)
    given = table.axes[0].labels
    participants = list(range(len(table.values)) if given is None else given)
    check_unique("The row labels of frame", participants)
    labels = [category.label for category in file.categories]
    columns = table.values[:, _positions(file, "frame", table.axes[1], table.values.shape[1])]
    check_no_total("frame", "participant", participants, as_numbers("frame", columns))
    rows = as_counts("frame", columns, [participants, labels]).tolist()
    return {
        participant: dict(zip(labels, row, strict=True))
        for participant, row in zip(participants, rows, strict=True)
    }


def design_counts(file: ModelFile, n: Any) -> Counts:
    """Placeholder counts for `n` trials: one number, or one for each tree."""
    orders, table = tree_orders(file), Labelled.read("n", n)
    names, n = orders[FILE], table.values
    if table.axes and not table.axes[0].is_bare:
        if not file.is_eqn:
            raise DataError(
                "A file in MPTinR's format does not name its trees. Pass n as a list in file order."
            )
        n = n[by_label("n", table.axes[0], Axis(labels=names))]
    elif np.unique(as_counts("n", n)).size > 1:
        check_one_order("n", orders, "Pass a dict by tree, such as dict(zip(trees, n)).")
    trials = dict(zip(names, as_trials(n, (len(names),), "tree"), strict=True))
    counts = dict.fromkeys((category.label for category in file.categories), 0)
    for tree, categories in file.trees.items():
        possible = [category.label for category in categories if category.probability]
        counts.update(zip(possible, placeholder_counts(trials[tree], len(possible)), strict=True))
    return counts


def _from_file(file: ModelFile, source: Any) -> pd.DataFrame:
    frame = read_mdt(source)
    check_all_used(frame, _known_labels(file))
    return frame


def _known_labels(file: ModelFile) -> dict[str, int]:
    """Each category's place in the file, under each way to write it."""
    known = {f"{category.tree}:{category.name}": i for i, category in enumerate(file.categories)}
    return known | {category.label: i for i, category in enumerate(file.categories)}


def _flattened(counts: Any) -> Any:
    """A Dataset's variables, or a dict of each tree's counts, as one dict by category."""
    if not isinstance(counts, Mapping):
        return counts
    flat: dict[Any, Any] = {}
    for key, value in counts.items():
        is_tree = isinstance(value, Mapping | pd.Series)
        flat |= {(key, name): x for name, x in value.items()} if is_tree else {key: value}
    return flat


def _by_participant(file: ModelFile, table: Labelled) -> Labelled:
    """With the categories as columns. Numbers do not show them, as participants have those too."""
    categories = Axis("category", [category.label for category in file.categories])
    return table.oriented([Axis(), Axis("category") if categories.is_numeric else categories])


def _wrong_shape(file: ModelFile, what: str, shape: tuple[int, ...]) -> DataError:
    labels = [category.label for category in file.categories]
    return DataError(
        f"{what} has shape {shape}, but the model has {len(labels)} categories. Give one count "
        f"for each of {listing(labels)}, and no totals."
    )


def _positions(file: ModelFile, what: str, axis: Axis, length: int) -> list[int]:
    """Where each category, in file order, stands along the axis."""
    size, keys = len(file.categories), list(axis.keys)
    if axis.is_bare:
        if length != size:
            raise _wrong_shape(file, what, (length,))
        remedy = "Name the categories as text, as in dict(zip(names, counts)) or columns=names."
        check_one_order(what, category_orders(file), remedy)
        return list(range(size))
    known = _known_labels(file)
    found: dict[int, int] = {}
    for position, key in enumerate(keys):
        if key in known and found.setdefault(known[key], position) != position:
            raise DataError(f"The counts give the category {quote(key)} twice. Keep one.")
    if len(found) == size:
        return [found[i] for i in range(size)]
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


def tree_counts(file: ModelFile, counts: Counts) -> dict[str, pd.Series]:
    """The counts of each tree, in the model's layout."""
    return {
        tree: pd.Series({category.label: counts[category.label] for category in categories})
        for tree, categories in file.trees.items()
    }

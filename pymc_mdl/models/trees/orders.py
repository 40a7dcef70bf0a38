"""The orders in which a list without names could hold a model's categories or trees."""

import re
from collections.abc import Sequence

import pandas as pd

from pymc_mdl.models.trees.files import ModelFile

type Orders = dict[str, list[str]]
"""Labels, by who lists them so."""

FILE = "the file's order"
SORTED = "MPTinR's sorted order"


def category_orders(file: ModelFile) -> Orders:
    """MPTinR sorts an EQN file by tree and then category. multiTree goes by category number."""
    categories = file.categories
    orders = {FILE: [c.label for c in categories]}
    if file.is_eqn:
        names = [c.name for c in categories]
        keys = zip(_keys([c.tree for c in categories]), _keys(names), orders[FILE], strict=True)
        orders[SORTED] = [label for *_, label in sorted(keys)]
        if names == orders[FILE] and all(name.isdecimal() for name in names):
            orders["multiTree's order, by number,"] = sorted(names, key=int)
    return orders


def tree_orders(file: ModelFile) -> Orders:
    names = list(dict.fromkeys(category.tree for category in file.categories))
    if not file.is_eqn:
        return {FILE: names}
    keys = zip(_keys(names), names, strict=True)
    return {FILE: names, SORTED: [name for _, name in sorted(keys)]}


def observed_orders(file: ModelFile, tree: str) -> Orders:
    """The orders in which a user might give one observed variable's counts."""
    own = [category.label for category in file.trees[tree]]
    orders = {
        source: [label for label in labels if label in own]
        for source, labels in category_orders(file).items()
    }
    if not file.is_eqn:
        # Trees without names are numbered by their labels, and a user would count the blocks.
        block = tree_orders(file)[FILE][int(tree) - 1]
        orders[FILE] = [c.label for c in file.categories if c.tree == block]
    return {"the model's order": own, **orders}


def _keys(labels: Sequence[str]) -> list:
    """As R sorts a column: by value if all are numbers, or else alphabetically in any case."""
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    if numbers.notna().all():
        return numbers.tolist()
    return [(re.sub(r"[\W_]", " ", label.casefold()), label.swapcase()) for label in labels]

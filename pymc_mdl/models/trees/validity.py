"""Checks that the equations are probabilities, and that they allow the counts."""

import numpy as np

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.labels import listing, quote
from pymc_mdl.models.errors import ModelFileError
from pymc_mdl.models.trees.counts import Counts
from pymc_mdl.models.trees.files import ROUNDED, Category, ModelFile
from pymc_mdl.models.trees.polynomials import evaluate, parameters
from pymc_mdl.models.trees.restrictions import Restricted

_PROBES = 256
_EXACT = 1e-10


def check_trees(file: ModelFile, region: Restricted) -> None:
    points = region.probe(_PROBES)
    for tree, categories in file.trees.items():
        values = np.zeros((len(categories), _PROBES))
        for row, category in zip(values, categories, strict=True):
            row += evaluate(category.probability, points)
        weights = [weight for category in categories for weight in category.probability.values()]
        is_exact = all(weight.is_integer() for weight in weights)
        totals = values.sum(axis=0)
        wrong = ~(np.abs(totals - 1) <= (_EXACT if is_exact else ROUNDED))
        if wrong.any():
            at = int(wrong.argmax())
            raise ModelFileError(
                f"Tree {quote(tree)} ({_lines(categories)}) does not sum to one: it sums to "
                f"{totals[at]:.11g}{_point(categories, points, at)}. Look for a missing, repeated "
                f"or mistyped branch. {_hint(file, is_exact)}".strip()
            )
        if values.min() < -_EXACT:
            lowest, column = divmod(int(values.argmin()), _PROBES)
            category = categories[lowest]
            raise ModelFileError(
                f"Category {quote(category.label)} ({_lines([category])}) has a negative "
                f"probability{_point([category], points, column)}. Write each branch as a "
                "product, such as (1-a)*(1-b) in place of 1-a-b, or restrict the parameters."
            )


def check_possible(file: ModelFile, counts: Counts) -> None:
    for category in file.categories:
        if counts[category.label] and not category.probability:
            raise DataError(
                f"Category {quote(category.label)} has {counts[category.label]} counts, but the "
                "model gives it probability zero. Check the order of the counts, or relax the "
                "restrictions."
            )


def _lines(categories: list[Category]) -> str:
    numbers = sorted(number for category in categories for number in category.lines)
    if len(numbers) == 1:
        return f"line {numbers[0]}"
    return "lines " + listing(numbers).replace("'", "")


def _point(categories: list[Category], points: dict[str, np.ndarray], at: int) -> str:
    names = sorted(parameters(category.probability for category in categories))
    shown = ", ".join(f"{name} = {points[name][at]:.3g}" for name in names[:8])
    return f" at {shown}{', ...' if len(names) > 8 else ''}" if names else ""


def _hint(file: ModelFile, is_exact: bool) -> str:
    hints = []
    if not is_exact:
        hints.append("Write a third as 1/3, not 0.33.")
    if not file.is_eqn:
        hints.append("In MPTinR's format a blank line or a comment line ends a tree.")
    if file.title:
        hints.append(f"{file.title} was read as a title.")
    return " ".join(hints)

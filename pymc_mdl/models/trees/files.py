"""Reads a model in the EQN format or in MPTinR's format into labelled categories."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from pymc_mdl.core.errors import ArgumentError, TooLargeError
from pymc_mdl.core.labels import as_label
from pymc_mdl.core.text import Line, is_text
from pymc_mdl.models.errors import ModelFileError
from pymc_mdl.models.inputs import check_unique, natural_order
from pymc_mdl.models.trees import polynomials
from pymc_mdl.models.trees.expressions import parse_expression
from pymc_mdl.models.trees.polynomials import MAX_BRANCHES, Expander, Polynomial
from pymc_mdl.models.trees.text import MODEL_FILE, split_lines

MAX_TREES = 200
MAX_CATEGORIES = 1000
MAX_PARAMETERS = 500
ROUNDED = 2e-5  # three times 0.33333 passes for one

_LABEL = r"""("[^"]+"|'[^']+'|\S+)"""
_EQN_LINE = re.compile(rf"{_LABEL}\s+{_LABEL}\s+(\S.*)")
# The same three fields, as a spreadsheet saves them.
_CSV_LINE = re.compile(r"([^,;*()]+)([,;])([^,;*()]+)\2([^,;]+)")
_COLUMN_NAMES = re.compile(r"\W*tree\W+cat(egory)?\W+(equation|eqn|branch)\W*", re.IGNORECASE)
# No expression has two operands with only space between them, and an EQN line does.
_ADJACENT_OPERANDS = re.compile(r"""[\w"']\s+[\w."'(]""")


@dataclass(frozen=True)
class Category:
    tree: str
    name: str  # as in the file
    label: str  # unique in the model
    probability: Polynomial
    lines: tuple[int, ...]


@dataclass(frozen=True)
class ModelFile:
    categories: tuple[Category, ...]  # in file order
    is_eqn: bool
    has_labels: bool
    title: Line | None

    @cached_property
    def trees(self) -> dict[str, list[Category]]:
        """Trees and their categories in sorted order, which does not depend on the file's."""
        trees: dict[str, list[Category]] = {}
        for category in sorted(self.categories, key=lambda c: natural_order(c.label)):
            trees.setdefault(category.tree, []).append(category)
        return {tree: trees[tree] for tree in sorted(trees, key=natural_order)}

    @cached_property
    def parameters(self) -> set[str]:
        return polynomials.parameters(category.probability for category in self.categories)

    def substitute(self, values: Mapping[str, str | float]) -> "ModelFile":
        categories = (
            replace(category, probability=polynomials.substitute(category.probability, values))
            for category in self.categories
        )
        return replace(self, categories=tuple(categories))


@dataclass(frozen=True)
class _Entry:
    """A line taken apart. The tree is empty if an EQN line has too few fields."""

    line: Line
    tree: str
    category: str
    expression: str

    def parse(self, expander: Expander) -> Polynomial:
        if not self.tree:
            raise ModelFileError(
                f"{self.line} is not an equation of an EQN file. Write a tree, a category and a "
                "probability with spaces between them, or start a comment with #."
            )
        return parse_expression(self.expression, self.line, expander)


def read_model_file(source: object, labels: Iterable[object] | None = None) -> ModelFile:
    """`labels` names the lines of a file in MPTinR's format."""
    # A spreadsheet pads short and empty rows with separators.
    lines = [replace(x, text=x.text.rstrip(",; \t")) for x in split_lines(_source_text(source))]
    written = [line for line in lines if line.text]
    _check_length(len(written))
    # The first line may be a title, so it has no say in the format.
    votes = [_looks_like_eqn(line.text) for line in written[1:]]
    is_eqn = 2 * sum(votes) > len(votes)
    entries = _eqn_entries(written) if is_eqn else _mptinr_entries(lines)

    expander = Expander()
    rest = [(entry, entry.parse(expander)) for entry in entries[1:]]
    heading = _is_heading(entries[0], rest, is_eqn)
    parsed = rest if heading else [(entries[0], entries[0].parse(expander)), *rest]
    parsed = parsed if is_eqn else _split_at_comments(parsed)
    _check_size(parsed)
    if not is_eqn:
        parsed = _name_lines(parsed, labels)
    elif labels is not None:
        raise ArgumentError("An EQN file names its own categories. Leave out categories=.")
    return ModelFile(
        _merge_branches(parsed),
        is_eqn,
        has_labels=is_eqn or labels is not None,
        title=entries[0].line if heading else None,
    )


def _source_text(source: object) -> str:
    if is_text(source):
        return str(source)
    if isinstance(source, str | os.PathLike):
        return MODEL_FILE.read(source, "pass the model's text with one equation a line")
    raise ArgumentError(f"source is a {type(source).__name__}. Pass a path or the model's text.")


def _looks_like_eqn(text: str) -> bool:
    return bool(_ADJACENT_OPERANDS.search(text) or _CSV_LINE.fullmatch(text))


def _eqn_entries(lines: list[Line]) -> list[_Entry]:
    # Titles above a row of column names go, and that row then stands as the title.
    start = max((i for i, x in enumerate(lines[:4]) if _COLUMN_NAMES.fullmatch(x.text)), default=0)
    # A count of equations may stand before or after a title. multiTree ignores it too.
    header = [line for line in lines[start : start + 2] if not line.text.isdecimal()]
    return [
        _Entry(line, *map(_unquote, _fields(line.text))) for line in header + lines[start + 2 :]
    ]


def _fields(text: str) -> tuple[str, ...]:
    if match := _CSV_LINE.fullmatch(text):
        return tuple(field.strip() for field in match.group(1, 3, 4))
    match = _EQN_LINE.fullmatch(text)
    return match.groups() if match else ("", "", "")


def _unquote(field: str) -> str:
    is_quoted = len(field) > 2 and field[0] == field[-1] and field[0] in "\"'"
    return field[1:-1].strip() if is_quoted else field


def _mptinr_entries(lines: list[Line]) -> list[_Entry]:
    entries, block = [], 0
    for line in lines:
        if line.text:
            entries.append(_Entry(line, str(block), "", line.text))
        else:
            block += 1
    return entries


def _is_heading(first: _Entry, rest: list[tuple[_Entry, Polynomial]], is_eqn: bool) -> bool:
    """Whether the first line is a title or a count, though it may look like an equation."""
    siblings = [terms for entry, terms in rest if entry.tree == first.tree]
    if is_eqn and not siblings:
        return True
    if not is_eqn and re.search(r"[*+]|\w\(", first.expression):
        return False
    if siblings and not _is_whole(_values(siblings).sum(), 1e-10):
        return False
    try:
        terms = first.parse(Expander())
    except ModelFileError:
        return True
    known = polynomials.parameters(terms for _, terms in rest)
    return bool(terms) and not polynomials.parameters([terms]) & known


def _values(branches: list[Polynomial]) -> np.ndarray:
    """At one point, which is in no way special."""
    rng = np.random.default_rng(0)
    point = {name: rng.uniform(0.3, 0.7, 1) for name in sorted(polynomials.parameters(branches))}
    return np.array([polynomials.evaluate(terms, point).item() for terms in branches])


def _is_whole(total: float, tolerance: float) -> bool:
    """Whether it is the probability of one or more complete trees."""
    return bool(total > 0.5 and abs(total - np.round(total)) < tolerance)


def _split_at_comments(parsed: list[tuple[_Entry, Polynomial]]) -> list[tuple[_Entry, Polynomial]]:
    """A comment line ends a tree, as in MPTinR, unless it stands inside an unfinished one."""
    split = []
    for _, same_block in groupby(parsed, lambda pair: pair[0].tree):
        entries, branches = zip(*same_block, strict=True)
        totals, first = _values(list(branches)).cumsum(), entries[0]
        for i, entry in enumerate(entries):
            is_after_comment = i and entry.line.number > entries[i - 1].line.number + 1
            if is_after_comment and _is_whole(totals[i - 1], ROUNDED):
                # What follows may be only the tree's impossible categories.
                first = entry if totals[-1] - totals[i - 1] > 0.5 else first
            split.append((replace(entry, tree=str(first.line.number)), branches[i]))
    return split


def _check_length(equations: int) -> None:
    if equations < 2:
        raise ModelFileError("The model has fewer than two equations. Check that it is complete.")


def _check_size(parsed: list[tuple[_Entry, Polynomial]]) -> None:
    _check_length(len(parsed))
    categories = {(entry.tree, entry.category or entry.line) for entry, _ in parsed}
    sizes = [
        ("trees", len({entry.tree for entry, _ in parsed}), MAX_TREES),
        ("categories", len(categories), MAX_CATEGORIES),
        ("parameters", len(polynomials.parameters(terms for _, terms in parsed)), MAX_PARAMETERS),
        ("branches", sum(len(terms) for _, terms in parsed), MAX_BRANCHES),
    ]
    for what, size, limit in sizes:
        if size > limit:
            raise TooLargeError(
                f"The model has {size:,} {what}, past the limit of {limit:,}. Split it into parts."
            )


def _name_lines(
    parsed: list[tuple[_Entry, Polynomial]], labels: Iterable[object] | None
) -> list[tuple[_Entry, Polynomial]]:
    """Label categories, and number trees by their labels so that file order does not matter."""
    if labels is None:
        labels = range(1, len(parsed) + 1)
    is_ordered = np.iterable(labels) and not isinstance(labels, str | set | frozenset)
    names = [as_label(label) for label in labels] if is_ordered else []
    if len(names) != len(parsed):
        raise ArgumentError(
            f"categories must list {len(parsed)} names, one for each equation in file order, "
            f"but it lists {len(names)}."
        )
    check_unique("The names in categories", names)
    blocks = {name: entry.tree for name, (entry, _) in zip(names, parsed, strict=True)}
    ordered = dict.fromkeys(blocks[name] for name in sorted(names, key=natural_order))
    trees = {block: str(number) for number, block in enumerate(ordered, start=1)}
    return [
        (replace(entry, tree=trees[entry.tree], category=name), terms)
        for name, (entry, terms) in zip(names, parsed, strict=True)
    ]


def _merge_branches(parsed: list[tuple[_Entry, Polynomial]]) -> tuple[Category, ...]:
    groups: dict[tuple[str, str], list[tuple[int, Polynomial]]] = {}
    for entry, terms in parsed:
        groups.setdefault((entry.tree, entry.category), []).append((entry.line.number, terms))
    uses = Counter(name for _, name in groups)
    categories = tuple(
        Category(
            tree,
            name,
            label=name if uses[name] == 1 else f"{tree}:{name}",
            probability=polynomials.add(terms for _, terms in branches),
            lines=tuple(number for number, _ in branches),
        )
        for (tree, name), branches in groups.items()
    )
    check_unique("Category labels", [category.label for category in categories])
    return categories

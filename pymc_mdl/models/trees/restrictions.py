"""Reads equality and order restrictions, and works out the region that they leave."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from pymc_mdl.core.errors import ArgumentError, TooLargeError
from pymc_mdl.core.labels import listing, quote
from pymc_mdl.models.errors import RestrictionError
from pymc_mdl.models.inputs import natural_order
from pymc_mdl.models.trees.expressions import NAME, NUMBER
from pymc_mdl.models.trees.text import MODEL_FILE, plain_signs, split_lines

MAX_RELATIONS = 2000
MAX_ORDERED = 100

_SIGN = re.compile(r"(<=|>=|==|[<>=])")
_CONSTANT = re.compile(rf"([+-]?{NUMBER.pattern})(?:\s*/\s*({NUMBER.pattern}))?")

type Term = str | float


@dataclass(frozen=True)
class Relation:
    left: Term
    sign: str  # "=", "<" or "<="
    right: Term
    where: str


@dataclass(frozen=True)
class Restricted:
    """What is left of the parameter space. `ranges` lists smaller parameters first."""

    replaced: dict[str, Term]  # parameters set equal to a free one, or to a number
    ranges: dict[str, tuple[float, float]]  # of the free parameters
    below: dict[str, set[str]]  # all that must be smaller, where the ranges do not ensure it

    def is_ordered(self, name: str) -> bool:
        return bool(self.below[name]) or any(name in lower for lower in self.below.values())

    def probe(self, size: int) -> dict[str, np.ndarray]:
        """Fixed points spread over the region, many of them near its edges."""
        rng = np.random.default_rng(0)
        points: dict[str, np.ndarray] = {}
        for name, (low, high) in self.ranges.items():
            floor = np.max([np.full(size, low), *(points[x] for x in self.below[name])], axis=0)
            points[name] = floor + (high - floor) * rng.beta(0.5, 0.5, size)
        return points


def read_region(
    restrictions: object, parameters: Collection[str], limits: tuple[float, float]
) -> Restricted:
    relations: list[Relation] = []
    for where, text in _statements(restrictions):
        for relation in _parse(text, where, parameters):
            relations.append(relation)
            if len(relations) > MAX_RELATIONS:
                raise TooLargeError(
                    f"There are more than {MAX_RELATIONS:,} restrictions. Remove repeated ones."
                )
    replaced = _merge_equal([relation for relation in relations if relation.sign == "="])
    free = sorted(set(parameters) - set(replaced), key=natural_order)
    orders = [relation for relation in relations if relation.sign != "="]
    return _apply_orders(orders, replaced, dict.fromkeys(free, limits))


def _statements(restrictions: Any) -> Iterator[tuple[str, str]]:
    """Each restriction's place, for messages, and its text."""
    if restrictions is None:
        return
    if isinstance(restrictions, str) and re.search(r"[<>=≤≥\n]|^\s*$", restrictions):
        text = restrictions
    elif isinstance(restrictions, str | os.PathLike):
        text = MODEL_FILE.read(restrictions, "pass restrictions such as ['Do = Dn', 'g1 < g2']")
        if not any(line.text.strip("; \t") for line in split_lines(text)):
            raise RestrictionError(
                f"The restrictions file {quote(restrictions, 200)} is empty, or holds only "
                "comments. Write one restriction a line, or leave out restrictions= to fit the "
                "model without any."
            )
    else:
        is_list = isinstance(restrictions, Iterable) and not isinstance(restrictions, Mapping)
        items: list[Any] = list(restrictions) if is_list else [restrictions]
        if not all(isinstance(item, str) for item in items):
            raise ArgumentError(
                "restrictions must be a path or a list of strings such as ['Do = Dn', 'g = 0.5']."
            )
        text = "\n".join(item.rstrip("\r\n") for item in items)
    for line in split_lines(text):
        for statement in filter(str.strip, plain_signs(line.text).split(";")):
            yield f"Restriction {quote(statement.strip())} (line {line.number})", statement


def _parse(text: str, where: str, parameters: Collection[str]) -> Iterator[Relation]:
    parts = _SIGN.split(text)
    if len(parts) == 1:
        raise RestrictionError(f"{where} has no = or <. Write it like 'Do = Dn' or 'g1 < g2'.")
    terms = (_term(part.strip(), where, parameters) for part in parts[::2])
    for (left, right), sign in zip(pairwise(terms), parts[1::2], strict=True):
        if sign.startswith(">"):
            left, right = right, left
        yield Relation(left, sign.replace(">", "<").replace("==", "="), right, where)


def _term(text: str, where: str, parameters: Collection[str]) -> Term:
    if text in parameters:
        return text
    if NAME.fullmatch(text):
        raise RestrictionError(
            f"{where} names the unknown parameter {quote(text)}. "
            f"The model has {listing(sorted(parameters, key=natural_order), most=40)}."
        )
    match = _CONSTANT.fullmatch(text)
    if not match:
        raise RestrictionError(
            f"{where}: {quote(text)} is not a parameter or a number such as 0.5 or 1/3. "
            "Write one restriction a line, with one of those on each side of a sign."
        )
    numerator, denominator = float(match[1]), float(match[2] or 1)
    if not denominator or not 0 <= numerator / denominator <= 1:
        raise RestrictionError(f"{where}: {quote(text)} is not a probability. Use 0 to 1.")
    return numerator / denominator


def _merge_equal(equalities: list[Relation]) -> dict[str, Term]:
    """Each set of equal parameters becomes its number, or else its rightmost name."""
    replaced: dict[str, Term] = {}
    for relation in equalities:
        old, new = _resolve(relation, replaced)
        if old == new:
            continue
        if not isinstance(old, str):
            old, new = new, old
        if not isinstance(old, str):
            raise RestrictionError(
                f"{relation.where} needs {new:g} to equal {old:g}. Remove one of the values."
            )
        replaced = {name: new if term == old else term for name, term in replaced.items()}
        replaced[old] = new
    return replaced


def _resolve(relation: Relation, replaced: dict[str, Term]) -> list[Term]:
    terms = (relation.left, relation.right)
    return [replaced.get(term, term) if isinstance(term, str) else term for term in terms]


def _apply_orders(
    orders: list[Relation], replaced: dict[str, Term], ranges: dict[str, tuple[float, float]]
) -> Restricted:
    low = {name: ends[0] for name, ends in ranges.items()}
    high = {name: ends[1] for name, ends in ranges.items()}
    below: dict[str, set[str]] = {name: set() for name in ranges}
    for relation in orders:
        left, right = _resolve(relation, replaced)
        if left == right and relation.sign == "<=":
            continue
        if left == right or (isinstance(left, float) and isinstance(right, float) and left > right):
            raise RestrictionError(
                f"{relation.where} cannot hold: with the equalities it reads {left} < {right}. "
                "Remove one of them."
            )
        match left, right:
            case str(), str():
                below[right].add(left)
            case str(), float():
                high[left] = min(high[left], right)
            case float(), str():
                low[right] = max(low[right], left)

    ordered = {name for upper, lower in below.items() if lower for name in (upper, *lower)}
    if len(ordered) > MAX_ORDERED:
        raise TooLargeError(
            f"{len(ordered)} parameters are ordered, past the limit of {MAX_ORDERED}. Order fewer."
        )
    ascending = _ascending(below)
    for name in ascending:
        below[name] = below[name].union(*(below[smaller] for smaller in below[name]))
        low[name] = max(low[x] for x in (name, *below[name]))
        for smaller in below[name]:
            high[smaller] = min(high[smaller], high[name])
    for name in ascending:
        if low[name] >= high[name]:
            raise RestrictionError(
                f"The restrictions and parameter_range need {quote(name)} above {low[name]:g} and "
                f"below {high[name]:g}. Remove one of them, or fix the parameter with =."
            )
    return Restricted(
        replaced,
        ranges={name: (low[name], high[name]) for name in ascending},
        below={name: {x for x in below[name] if high[x] > low[name]} for name in ascending},
    )


def _ascending(below: dict[str, set[str]]) -> list[str]:
    graph = {name: sorted(smaller) for name, smaller in below.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise RestrictionError(
            f"The order restrictions form a circle: {' < '.join(error.args[1])}. "
            "Remove one of them, or use = for equal parameters."
        ) from None

"""Sums of branches, each a constant times a product of parameters and their complements."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from pymc_mdl.core.errors import TooLargeError

MAX_FACTORS = 50
MAX_BRANCHES = 10_000
MAX_PRODUCTS = 300_000
_MAX_REWRITTEN = 4096

type Factor = tuple[str, bool]  # a parameter, and whether it stands as 1 - parameter
type Branch = tuple[Factor, ...]  # sorted
type Polynomial = dict[Branch, float]


def constant(value: float) -> Polynomial:
    return {(): value} if value else {}


def parameter(name: str) -> Polynomial:
    return {((name, False),): 1.0}


def parameters(polynomials: Iterable[Polynomial]) -> set[str]:
    return {name for terms in polynomials for branch in terms for name, _ in branch}


def collect(terms: Iterable[tuple[Branch, float]]) -> Polynomial:
    """Add up equal branches, and drop those that cancel up to rounding."""
    total: Polynomial = {}
    for branch, weight in terms:
        before = total.pop(branch, 0.0)
        if not math.isclose(before, -weight, rel_tol=1e-13):
            total[branch] = before + weight
    if len(total) > MAX_BRANCHES:
        raise TooLargeError(f"it expands to more than {MAX_BRANCHES:,} branches")
    return total


def add(polynomials: Iterable[Polynomial]) -> Polynomial:
    return collect(term for terms in polynomials for term in terms.items())


def scale(terms: Polynomial, by: float) -> Polynomial:
    return {branch: weight * by for branch, weight in terms.items()}


def substitute(terms: Polynomial, values: Mapping[str, str | float]) -> Polynomial:
    """Replace parameters by others, or by numbers."""
    replaced = []
    for branch, weight in terms.items():
        factors = []
        for name, complement in branch:
            value = values.get(name, name)
            if isinstance(value, str):
                factors.append((value, complement))
            else:
                weight *= 1 - value if complement else value
        replaced.append((tuple(sorted(factors)), weight))
    return collect(replaced)


def evaluate(terms: Polynomial, points: Mapping[str, np.ndarray]) -> np.ndarray:
    """The value at each of several points, or one value if there is no parameter."""
    total = np.zeros(1)
    with np.errstate(all="ignore"):
        for branch, weight in terms.items():
            factors = (1 - points[name] if flip else points[name] for name, flip in branch)
            total = total + weight * math.prod(factors)
    return total


class Expander:
    """Multiplies out the expressions of one file, within one limit on work."""

    def __init__(self) -> None:
        self.products_left = MAX_PRODUCTS

    def multiply(self, left: Polynomial, right: Polynomial) -> Polynomial:
        self.products_left -= len(left) * len(right)
        if self.products_left < 0:
            raise TooLargeError(f"expanding the file takes more than {MAX_PRODUCTS:,} products")
        if max(map(len, left), default=0) + max(map(len, right), default=0) > MAX_FACTORS:
            raise TooLargeError(f"a branch has more than {MAX_FACTORS} factors")
        return collect(
            (tuple(sorted(first + second)), a * b)
            for first, a in left.items()
            for second, b in right.items()
        )

    def without_subtraction(self, terms: Polynomial) -> Polynomial:
        """Rewrite 1 - a as a complement, and 1 - a*b as the branches that remain.

        Multiplying by x + (1 - x) until every branch has the same degree in each x lets negative
        terms cancel exactly. Subtracting numbers would lose the small probabilities near the
        edges, which is where the Fisher information is largest.
        """
        if all(weight > 0 for weight in terms.values()):
            return terms
        degrees = {branch: Counter(name for name, _ in branch) for branch in terms}
        highest: Counter[str] = Counter()
        for degree in degrees.values():
            for name, power in degree.items():
                highest[name] = max(highest[name], power)
        if math.prod(power + 1 for power in highest.values()) > _MAX_REWRITTEN:
            return terms
        raised = []
        for branch, weight in terms.items():
            term = {branch: weight}
            for name in (highest - degrees[branch]).elements():
                term = self.multiply(term, {((name, False),): 1.0, ((name, True),): 1.0})
            raised.append(term)
        return add(raised)

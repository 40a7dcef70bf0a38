"""Parses one equation into branches. The text is never executed.

sum     = ["+" | "-"] product {("+" | "-") product}
product = power {("*" | "/") power}
power   = atom [("^" | "**") integer]
atom    = number | name | "(" sum ")"
"""

import math
import re

from pymc_mdl.core.errors import TooLargeError
from pymc_mdl.core.labels import quote
from pymc_mdl.core.text import Line
from pymc_mdl.models.errors import ModelFileError
from pymc_mdl.models.trees import polynomials
from pymc_mdl.models.trees.polynomials import MAX_FACTORS, Expander, Polynomial
from pymc_mdl.models.trees.text import plain_signs

MAX_NESTING = 50

NUMBER = re.compile(r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
NAME = re.compile(r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*'*")
_TOKEN = re.compile(rf"{NUMBER.pattern}|{NAME.pattern}|\*\*|\S")


def parse_expression(text: str, line: Line, expander: Expander) -> Polynomial:
    """`line` is where the text stands, for messages."""
    try:
        return _Parser(text, expander).parse()
    except ModelFileError as error:
        raise ModelFileError(f"{line}: {error}.") from None
    except TooLargeError as error:
        raise TooLargeError(f"{line} is past a limit: {error}. Simplify the model.") from None


class _Parser:
    def __init__(self, text: str, expander: Expander) -> None:
        # Reversed, so that the next token is the last. The empty token marks the end.
        self.tokens = ["", *reversed(_TOKEN.findall(plain_signs(text)))]
        self.expander = expander

    def parse(self) -> Polynomial:
        terms = self.sum(depth=0)
        if self.tokens[-1]:
            raise self.unexpected("+, - or *")
        return terms

    def take(self, *signs: str) -> str | None:
        return self.tokens.pop() if self.tokens[-1] in signs else None

    def sum(self, depth: int) -> Polynomial:
        if depth > MAX_NESTING:
            raise TooLargeError(f"brackets are nested more than {MAX_NESTING} deep")
        parts = []
        sign: str | None = self.take("+", "-") or "+"
        while sign:
            parts.append(polynomials.scale(self.product(depth), -1 if sign == "-" else 1))
            sign = self.take("+", "-")
        return self.expander.without_subtraction(polynomials.add(parts))

    def product(self, depth: int) -> Polynomial:
        terms = self.power(depth)
        while sign := self.take("*", "/"):
            factor = self.power(depth)
            if sign == "/":
                if list(factor) != [()]:
                    raise ModelFileError("a processing tree can divide only by a non-zero number")
                factor = polynomials.constant(1 / factor[()])
            terms = self.expander.multiply(terms, factor)
        if not all(map(math.isfinite, terms.values())):
            raise ModelFileError("a number is too large. Check the constants")
        return terms

    def power(self, depth: int) -> Polynomial:
        base = self.atom(depth)
        if not self.take("^", "**"):
            return base
        exponent = self.tokens[-1]
        if not re.fullmatch("[0-9]{1,2}", exponent) or int(exponent) > MAX_FACTORS:
            raise ModelFileError(f"an exponent must be a whole number from 0 to {MAX_FACTORS}")
        terms = polynomials.constant(1.0)
        for _ in range(int(self.tokens.pop())):
            terms = self.expander.multiply(terms, base)
        return terms

    def atom(self, depth: int) -> Polynomial:
        if self.take("("):
            terms = self.sum(depth + 1)
            if not self.take(")"):
                raise self.unexpected("a closing bracket")
            return terms
        if NUMBER.fullmatch(self.tokens[-1]):
            return polynomials.constant(float(self.tokens.pop()))
        if not NAME.fullmatch(self.tokens[-1]):
            raise self.unexpected("a parameter, a number or a bracket")
        name = self.tokens.pop()
        if self.tokens[-1] == "(":
            raise ModelFileError(
                f"{quote(name)} is followed by a bracket. Write * for a product; a processing "
                "tree has no functions"
            )
        return polynomials.parameter(name)

    def unexpected(self, expected: str) -> ModelFileError:
        found = self.tokens[-1]
        remedy = ". Write decimals with a point, and no comma elsewhere" if found == "," else ""
        return ModelFileError(
            f"expected {expected}, but found {quote(found) if found else 'the end of the line'}"
            + remedy
        )

"""The product of the chain rule."""

from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor.elemwise import Elemwise


class ChainProduct(ps.Composite):
    """a * b, except that an exact zero wins over infinity and NaN."""

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        return [cotangents[0] * inputs[1], cotangents[0] * inputs[0]]


_a, _b = ps.float64(), ps.float64()
_chain_product = Elemwise(
    ChainProduct([_a, _b], [ps.switch(ps.eq(_a, 0) | ps.eq(_b, 0), 0.0, _a * _b)])
)


def chain(a: Any, b: Any) -> Variable:
    """The product of two factors in a chain rule: zero if either is exactly zero."""
    return _chain_product(pt.cast(a, "float64"), pt.cast(b, "float64"))

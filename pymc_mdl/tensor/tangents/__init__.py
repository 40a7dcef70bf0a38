"""Forward-mode derivatives of a graph that stay finite wherever the true derivative is.

PyTensor supplies each Op's derivative. The chain rule is applied here because a term that one
factor makes exactly zero must be zero: ``sqrt(0)``, ``0**a`` and the branch that a ``switch``
does not take would otherwise spread NaN.
"""

from pymc_mdl.tensor.tangents import arrays, elementwise, inner_graphs, linear_algebra  # noqa: F401
from pymc_mdl.tensor.tangents.chain_product import ChainProduct, chain
from pymc_mdl.tensor.tangents.direction import Direction, NoDerivativeError, Tangent, or_zero
from pymc_mdl.tensor.tangents.substitution import substitute

__all__ = [
    "ChainProduct",
    "Direction",
    "NoDerivativeError",
    "Tangent",
    "chain",
    "or_zero",
    "substitute",
]

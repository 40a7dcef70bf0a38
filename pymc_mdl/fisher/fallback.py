"""The information of any univariate distribution, from the score of its ``logp``."""

from pytensor.graph.basic import Variable

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.graph.description import ObservedVariable
from pymc_mdl.graph.tangents import Direction


def factor_from_score(observed: ObservedVariable, direction: Direction) -> Variable | None:
    raise UnsupportedModelError(f"The Fisher information of {observed.name!r} is not known.")

"""The result of FIA and of NML."""

import math
from dataclasses import dataclass
from typing import Any

from pymc_mdl.geometry.region import Region


@dataclass(frozen=True)
class DescriptionLength:
    """`value` is −`log_likelihood` + `complexity`, in nats, with Monte Carlo error `se`."""

    value: float
    se: float
    complexity: float
    log_likelihood: float
    k: int
    region: Region
    sound: bool
    """Whether the fit converged and the Monte Carlo estimate passed its checks."""
    notes: tuple[str, ...]
    diagnostics: dict[str, Any]

    @property
    def distinguishable(self) -> float:
        """The number of distributions of the model that data of this design can tell apart."""
        return _exp(self.complexity)

    def ratio(self, other: "DescriptionLength") -> float:
        """How many distinguishable distributions this model has for each one of the other's."""
        return _exp(self.complexity - other.complexity)


def _exp(value: float) -> float:
    return math.exp(value) if value < 709 else math.inf

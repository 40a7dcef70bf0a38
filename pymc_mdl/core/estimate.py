"""What a criterion gives a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Estimate:
    value: float
    se: float = 0.0
    """The Monte Carlo error."""
    sound: bool = True
    """Whether its computation passed every check."""
    notes: tuple[str, ...] = ()
    parts: Mapping[str, float] = field(default_factory=dict)
    """Further cells, by column."""

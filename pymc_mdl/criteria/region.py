"""The description of a region that results carry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.numerics.gram import unit_columns


@dataclass(frozen=True)
class Region:
    """The parameter values that the fit, FIA and NML range over."""

    limits: dict[str, tuple[float, float]]
    """Each parameter's lowest and highest value, after `bounds` and any cut."""
    cut: tuple[str, ...] = ()
    """The variables whose range was cut at a prior quantile, because the volume is infinite."""
    cut_shift: float = 0.0
    """How many nats the complexity gains when the cuts move from the 0.001 to the 0.0001 tails."""
    redundant: tuple[str, ...] = ()
    """The variables that trade off against each other without changing the distribution."""
    copies: int = 1
    """How many separate parameter points give one distribution, at most. Each counts once."""

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.cut:
            moved = f" (moving the cut tenfold adds {self.cut_shift:.2f} nats)"
            notes.append(
                f"The range of {', '.join(self.cut)} is cut at the prior's 0.001 tails"
                f"{moved if np.isfinite(self.cut_shift) else ''}; pass bounds= to choose it."
            )
        if self.redundant:
            notes.append(f"{', '.join(self.redundant)} trade off, so k is the rank.")
        if self.copies > 1:
            notes.append(f"Up to {self.copies} symmetric copies of a distribution count once.")
        return tuple(notes)


def describe_region(
    structure: Structure, blocks: Sequence[Block], cuts: Sequence[np.ndarray]
) -> Region:
    coordinates, limits, redundant = structure.coordinates, {}, []
    for block in blocks:
        chart = block.chart
        for position, low, high in zip(chart.positions, chart.lower, chart.upper, strict=True):
            limits[position] = (float(low), float(high))
        if block.rank < block.size:
            theta, slopes, _ = block.place(block.typical[:, :1])
            columns = unit_columns(block.likelihood.factor(theta, slopes)[0])[0]
            null = np.linalg.svd(np.linalg.qr(columns, mode="r"))[2][block.rank :]
            redundant += chart.positions[abs(null).max(0) > 1e-7].tolist()
    cut = [position for cut in cuts for position in np.flatnonzero(~np.isnan(cut).all(0))]
    return Region(
        limits={coordinates.labels[position]: limits[position] for position in sorted(limits)},
        cut=coordinates.names(np.array(cut)),
        cut_shift=np.nan if cut else 0.0,
        redundant=coordinates.names(redundant),
    )

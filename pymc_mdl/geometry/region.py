"""The description of a region that results carry."""

from dataclasses import dataclass

import numpy as np

from pymc_mdl.geometry.structure import Structure
from pymc_mdl.numerics.gram import unit_columns


@dataclass(frozen=True)
class Region:
    """The parameter values that the fit, FIA and NML range over."""

    limits: dict[str, tuple[float, float]]
    """Each parameter's lowest and highest value, within `bounds`."""
    redundant: tuple[str, ...] = ()
    """The variables that trade off against each other without changing the distribution."""
    copies: int = 1
    """How many separate parameter points give one distribution, at most. Each counts once."""

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.redundant:
            notes.append(f"{', '.join(self.redundant)} trade off, so k is the rank.")
        if self.copies > 1:
            notes.append(f"Up to {self.copies} symmetric copies of a distribution count once.")
        return tuple(notes)


def describe_region(structure: Structure, copies: int = 1) -> Region:
    coordinates, limits, redundant = structure.coordinates, {}, []
    for block in (block for block in structure.blocks if block.rank):
        chart = block.chart
        for position, low, high in zip(chart.positions, chart.lower, chart.upper, strict=True):
            limits[position] = (float(low), float(high))
        if block.rank < block.size:
            theta, slopes, _ = block.place(block.typical[:, :1])
            columns = unit_columns(block.likelihood.factor(theta, slopes)[0])[0]
            null = np.linalg.svd(np.linalg.qr(columns, mode="r"))[2][block.rank :]
            redundant += chart.positions[abs(null).max(0) > 1e-7].tolist()
    return Region(
        limits={coordinates.labels[position]: limits[position] for position in sorted(limits)},
        redundant=coordinates.names(redundant),
        copies=copies,
    )

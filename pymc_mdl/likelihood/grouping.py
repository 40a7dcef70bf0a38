"""Which of a variable's observations are in use, and which of them share a distribution."""

from dataclasses import dataclass

import numpy as np

from pymc_mdl.model.description import ModelDescription
from pymc_mdl.tensor.batched.scrambled import mix


@dataclass(frozen=True)
class Grouping:
    shape: tuple[int, ...]
    members: np.ndarray
    """The observations, as positions in the raveled shape."""
    group_of: np.ndarray
    """Each member's group."""
    leaders: np.ndarray
    """One member of each group."""

    @classmethod
    def ungrouped(
        cls, description: ModelDescription, name: str, shape: tuple[int, ...]
    ) -> "Grouping":
        present = np.broadcast_to(description.present.get(name, True), shape)
        members = np.flatnonzero(present)
        return cls(shape, members, np.arange(len(members)), members)

    def __len__(self) -> int:
        return len(self.leaders)

    def total(self, by_member: np.ndarray) -> np.ndarray:
        """Sum the first axis within each group."""
        if len(self) == len(self.members):
            return by_member
        order = np.argsort(self.group_of, kind="stable")
        return np.add.reduceat(
            by_member[order], np.searchsorted(self.group_of[order], range(len(self)))
        )

    def restricted(self, kept: np.ndarray) -> "Grouping":
        stays = kept[self.group_of]
        renumbered = (np.cumsum(kept) - 1)[self.group_of[stays]]
        return Grouping(self.shape, self.members[stays], renumbered, self.leaders[kept])

    def merged(self, fingerprints: np.ndarray) -> "Grouping":
        """Join the groups whose fingerprints agree."""
        _, first, new = np.unique(fingerprints, return_index=True, return_inverse=True)
        order = np.argsort(first)
        renumbered = np.argsort(order)[new][self.group_of]
        return Grouping(self.shape, self.members, renumbered, self.leaders[first[order]])


def fingerprint(values: np.ndarray) -> np.ndarray:
    """From (row, ..., point) to one number a row and point."""
    flat = values.reshape(len(values), -1, values.shape[-1])
    return mix(flat, np.arange(flat.shape[1])[:, None]).sum(1)

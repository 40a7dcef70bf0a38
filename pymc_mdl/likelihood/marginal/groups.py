"""The connected sets of observations and latent entries, read from the graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pymc_mdl.likelihood.marginal.graphs import JointGraphs, not_integrated
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.observations import observations_of
from pymc_mdl.tensor.batched import Function, lift
from pymc_mdl.tensor.batched.scrambled import UnscramblableError
from pymc_mdl.tensor.chunks import chunks_of

MOST_LINKS = 2e8
"""Terms times latent entries."""


@dataclass(frozen=True)
class Slots:
    """Where the entries of a flat vector lie in an array of (group, slot)."""

    entries: np.ndarray
    """That array. A slot that its group does not need holds the number of entries."""
    places: np.ndarray
    """Each entry's position in it, raveled. An entry that no observation needs has any."""

    @classmethod
    def of(cls, group_of: np.ndarray, groups: int) -> "Slots":
        [used] = np.nonzero(group_of >= 0)
        used = used[np.argsort(group_of[used], kind="stable")]
        own = group_of[used]
        slot = np.arange(len(own)) - np.searchsorted(own, own)
        entries = np.full((groups, slot.max(initial=-1) + 1), len(group_of))
        entries[own, slot] = used
        places = np.full(len(group_of), -1)
        places[used] = own * entries.shape[1] + slot
        return cls(entries, places)

    @property
    def spare(self) -> np.ndarray:
        return self.entries == len(self.places)

    def gathered(self, flat: np.ndarray, fill: int = 0) -> np.ndarray:
        return np.concatenate([flat, np.full((1, *flat.shape[1:]), fill)])[self.entries]

    def flat(self, slotted: np.ndarray) -> np.ndarray:
        """Entries outside all groups are zero."""
        rest = slotted.shape[2:]
        if not slotted.size:
            return np.zeros((len(self.places), *rest), slotted.dtype)
        flat = slotted.reshape(-1, *rest)[self.places]
        flat[self.places < 0] = 0
        return flat


@dataclass(frozen=True)
class Groups:
    count: int
    """An observation that has no latent entry is a group of its own."""
    of_terms: list[np.ndarray]
    """For each term, the group of each of its entries, or −1."""
    continuous: Slots
    discrete: Slots

    @property
    def with_latent(self) -> int:
        return int((~np.hstack([self.continuous.spare, self.discrete.spare])).any(1).sum())


def read_groups(description: ModelDescription) -> Groups:
    graphs = JointGraphs.of(description)
    try:
        function = graphs.hashed.bind(graphs.inputs[:3], description.values)
        shapes, links = _links(description, function)
    except UnscramblableError as error:
        raise not_integrated(description, "the graph does not show their groups.") from error
    seen = []
    for entries, shape in zip(observations_of(description), shapes, strict=False):
        if shape != entries.point_shape:
            reason = f"the logp of {entries.variable.name!r} has no value for each observation."
            raise not_integrated(description, reason)
        seen.append(entries.seen.reshape(*shape, -1).any(-1).ravel())
    is_seen, rows = np.concatenate(seen), links.shape[0]
    counted = np.r_[is_seen, np.ones(rows - len(is_seen), bool)]
    links = sparse.csr_array(links * counted[:, None])
    links.eliminate_zeros()
    labels = connected_components(sparse.block_array([[None, links], [links.T, None]]), False)[1]
    # Entries that no observation depends on integrate to one.
    kept = np.unique(labels[: len(is_seen)][is_seen])
    group_of = np.where(np.isin(labels, kept), np.searchsorted(kept, labels), -1)
    *of_terms, u, z = np.split(group_of, np.cumsum([*map(np.prod, shapes), graphs.size], dtype=int))
    return Groups(
        len(kept),
        [own.reshape(shape) for own, shape in zip(of_terms, shapes, strict=True)],
        Slots.of(u, len(kept)),
        Slots.of(z, len(kept)),
    )


def _links(description: ModelDescription, function: Function) -> tuple[list, sparse.csr_array]:
    """Each term's shape, and which of u and z each of their entries is computed from."""
    graphs, rng = JointGraphs.of(description), np.random.default_rng(0)
    theta, u = (lift(rng.uniform(0.2, 0.6, n)) for n in (graphs.theta.type.shape, graphs.size))
    states, size = lift(graphs.states), graphs.size + len(graphs.states)
    shapes = [x.shape[:-2] for x in function(theta, u, 0 * states)]
    rows = sum(int(np.prod(shape)) for shape in shapes)
    if rows * size > MOST_LINKS:
        raise not_integrated(description, f"{size:,} values are too many for so many data.")
    links = sparse.csr_array((rows, size), dtype=bool)
    for z in _bases(states, rng):
        base, parts = _stacked(function(theta, u, z), 1), []
        for chunk in chunks_of(size, rows, True):
            moved = (np.arange(size)[:, None] == np.arange(size)[chunk])[:, None]
            own = u + moved[: graphs.size] / 9, (z + moved[graphs.size :]) % states
            hashes = _stacked(function(theta, *own), moved.shape[2])
            parts.append(sparse.csr_array((hashes != base) & ~np.isnan(np.fmax(hashes, base))))
        links = links + sparse.hstack(parts)
    return shapes, links


def _bases(states: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """One indicator can switch off the effect of another entry, so several values are tried."""
    for state in range(states.max(initial=1)):
        yield np.minimum(state, states - 1)
    for _ in range(8 * bool(states.size)):
        yield rng.integers(states)


def _stacked(terms: Sequence[np.ndarray], count: int) -> np.ndarray:
    rows = [x.reshape(-1, x.shape[-1]) for x in terms]
    return np.vstack([np.broadcast_to(x, (len(x), count)) for x in rows])

"""Each group's ln p(y, u, z | θ). One pass through the graph serves every group."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from pymc_mdl.likelihood.marginal.graphs import JointGraphs, not_integrated
from pymc_mdl.likelihood.marginal.groups import read_groups
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.draws import Sampler, prior_draws, sampler
from pymc_mdl.model.on_points import has_scan
from pymc_mdl.tensor.batched import Function, batch, unbatch
from pymc_mdl.tensor.chunks import chunks_of

MOST_EFFECTS, MOST_STATES = 64, 256

type Arrays = Sequence[np.ndarray]
"""Each observed variable's data, with one data set a point on a last axis, or one for all."""


def taken(data: Arrays, points: np.ndarray | slice) -> Arrays:
    return [x if x.shape[-1] == 1 else x[..., points] for x in data]


class Integrand:
    """θ is (coordinate, point), u is (group, axis, point, node), and a state sets a group's z."""

    def __init__(self, description: ModelDescription) -> None:
        self.description, self.graphs = description, JointGraphs.of(description)
        self.groups = groups = read_groups(description)
        self.dimension = groups.continuous.entries.shape[1]
        counts = groups.discrete.gathered(self.graphs.states, 1)
        if self.dimension > MOST_EFFECTS or counts.max(0).prod(dtype=float) > MOST_STATES:
            linked = self.dimension + counts.shape[1]
            raise not_integrated(description, f"{linked} of their values are tied together.")
        wanted = np.array(list(np.ndindex(*counts.max(0))), int).T
        self._z = groups.discrete.flat(np.minimum(wanted, counts[..., None] - 1))
        self.possible = (wanted < counts[..., None]).all(1)
        """(group, state)."""
        self.states = self.possible.shape[1]
        self._sums = [_summing(own.ravel(), groups.count) for own in groups.of_terms]
        self.width = sum(own.size for own in groups.of_terms) + groups.continuous.entries.size
        self._loops = has_scan([term.logp for term in self.graphs.terms])
        self._logp = self.graphs.logp.bind(self.graphs.inputs, description.values)
        self._start = description.compile([self.graphs.theta], [self.graphs.start])
        self.data = [description.values[o.value][..., None] for o in description.observed]

    @property
    def note(self) -> str:
        names = ", ".join(repr(variable.name) for variable in self.description.integrated)
        count = self.groups.with_latent
        return f"Integrated out: {names}, over {count} group{'s' * (count != 1)}."

    def start(self, theta: np.ndarray) -> np.ndarray:
        """A central u, as (group, axis, point)."""
        start = np.nan_to_num(self._start(theta[:, None])[0][:, 0], posinf=0, neginf=0)
        return self.groups.continuous.gathered(np.broadcast_to(start, (len(start), theta.shape[1])))

    def valid(self, theta: np.ndarray) -> np.ndarray:
        """Whether each point gives the populations valid parameters."""
        u = self.groups.continuous.flat(self.start(theta))[:, None]
        [valid] = self._valid(theta[:, None], u, self._z[:, :1, None])
        return np.broadcast_to(valid[0], theta.shape[1:])

    @cached_property
    def _valid(self) -> Function:
        return self.description.compile(self.graphs.inputs[:3], [self.graphs.valid])

    def __call__(
        self, theta: np.ndarray, u: np.ndarray, state: np.ndarray, data: Arrays
    ) -> np.ndarray:
        """As (group, point, node)."""
        logs = np.empty((len(u), *u.shape[2:]))
        for nodes in chunks_of(u.shape[3], self.width, True):
            for points in chunks_of(u.shape[2], self.width * logs[0, 0, nodes].size, self._loops):
                own = [theta[:, points], self._z[:, state[points]], *taken(data, points)]
                logs[:, points, nodes] = self._totals(u[:, :, points, nodes], own)
        if (spare := self.groups.continuous.spare).any():
            # A slot that a group does not need holds a standard normal variate.
            logs -= np.einsum("ga,gapn->gpn", spare, u**2 + np.log(2 * np.pi)) / 2
        logs[~(logs < np.inf)] = -np.inf
        logs[~self.possible[:, state]] = -np.inf
        return logs

    def _totals(self, u: np.ndarray, at_points: Arrays) -> np.ndarray:
        # What is the same at every node is computed once. NumPy loops along the last axis.
        flat, (theta, *others) = self.groups.continuous.flat(u), [x[..., None] for x in at_points]
        arrays = [theta, flat, *others]
        if u.shape[3] >= u.shape[2]:
            return self._summed(self._logp(*arrays), u.shape[2:])
        swapped = [np.ascontiguousarray(x.swapaxes(-1, -2)) for x in arrays]
        return self._summed(self._logp(*swapped), u.shape[:1:-1]).swapaxes(1, 2)

    def _summed(self, terms: Arrays, axes: tuple[int, ...]) -> np.ndarray:
        total = np.zeros((self.groups.count, *axes))
        for matrix, own, term in zip(self._sums, self.groups.of_terms, terms, strict=True):
            rows = np.broadcast_to(term, (*own.shape, *term.shape[-2:])).reshape(own.size, -1)
            total += (matrix @ rows).reshape(-1, *term.shape[-2:])
        return total

    @cached_property
    def _score(self) -> Function:
        inputs = [self.graphs.step, *self.graphs.inputs]
        return self.graphs.score.bind(inputs, self.description.values)

    def mean_scores(
        self,
        theta: np.ndarray,
        slopes: np.ndarray,
        u: np.ndarray,
        state: np.ndarray,
        data: Arrays,
        weights: np.ndarray,
    ) -> np.ndarray:
        """The derivatives along `slopes`, summed over weighted nodes: (group, direction, point)."""
        groups, count, nodes = weights.shape
        flat = self.groups.continuous.flat(u).reshape(-1, 1, count * nodes)
        owners, weights = np.arange(count).repeat(nodes), weights.reshape(groups, 1, -1)
        means = np.zeros((groups, slopes.shape[1], count))
        for chunk in chunks_of(len(owners), self.width * slopes.shape[1], self._loops):
            own = owners[chunk]
            points, first = np.unique(own, return_index=True)
            which = own if len(points) > 1 else points
            along, *given = taken([slopes, theta, self._z[:, state], *data], which)
            at, *others = [x[..., None, :] for x in given]
            terms = self._score(along, at, flat[..., chunk], *others)
            scores, shares = self._summed(terms, (slopes.shape[1], len(own))), weights[..., chunk]
            # Far out a derivative may overflow, at a node that counts for nothing.
            means[..., points] += np.add.reduceat(
                np.where(shares > 1e-14, scores * shares, 0), first, 2
            )
        return means

    @cached_property
    def _parameters(self) -> Function:
        values = self.graphs.model.coordinates.values
        graphs = [values[variable.value] for variable in self.description.in_likelihood]
        return self.description.compile([self.graphs.theta], graphs)

    @cached_property
    def _drawn(self) -> list[FreeVariable]:
        return [*self.description.in_likelihood, *self.description.integrated]

    def _population(self, theta: np.ndarray, rng: np.random.Generator) -> Arrays:
        """The values of θ's variables, and of new latent ones, batched."""
        count, values = theta.shape[1], self._parameters(theta[:, None])
        given = {v.name: unbatch(x, count) for v, x in zip(self._drawn, values, strict=False)}
        draws = prior_draws(self.description, self.description.integrated, count, rng, given)
        return [batch(draws[variable.name]) for variable in self._drawn]

    def drawn_starts(self, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Like `start`, but drawn from the population."""
        function = self.description.compile([v.value for v in self._drawn], [self.graphs.forward])
        u = np.nan_to_num(function(*self._population(theta, rng))[0][:, 0], posinf=0, neginf=0)
        return self.groups.continuous.gathered(np.broadcast_to(u, (len(u), theta.shape[1])))

    @cached_property
    def _samplers(self) -> list[Sampler]:
        inputs = [variable.value for variable in self._drawn]
        return [sampler(self.description, o.name, o.rv, inputs) for o in self.description.observed]

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> Arrays:
        """The data of new groups."""
        values = self._population(theta, rng)
        return [np.moveaxis(draw(rng, theta.shape[1], *values), 0, -1) for draw in self._samplers]


def _summing(group_of: np.ndarray, count: int) -> sparse.csr_array:
    [rows] = np.nonzero(group_of >= 0)
    return sparse.csr_array((np.ones(len(rows)), (group_of[rows], rows)), (count, len(group_of)))

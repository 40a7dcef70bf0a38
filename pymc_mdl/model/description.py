"""What the library knows of a PyMC model: plain tensor graphs over named inputs.

Every random variable and every ``pm.Data`` is replaced by an input on its natural scale. The
data's present values are copied, so a later ``set_data`` changes nothing here.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.multivariate import CARRV
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.graph.utils import MissingInputError

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.model.hssm_floor import without_hssm_floor
from pymc_mdl.model.private import transform_rule
from pymc_mdl.model.wrappers import Centring, is_from
from pymc_mdl.tensor.batched import Function, Program
from pymc_mdl.tensor.rewriting import lowered, quick_graphs
from pymc_mdl.tensor.tangents import substitute

type Role = Literal["constraint", "prior", "likelihood"]

NO_DATA = "The model is a design without data, so it has a complexity but no fit. Give it counts."


def logp_of(rv: Variable, value: Variable) -> Variable:
    logp = pm.logp(rv, value, warn_rvs=False)
    # A marginalised variable gives a term for each variable that shares its Op.
    return logp[0] if isinstance(logp, tuple | list) else logp


@quick_graphs()
def _log_density(name: str, rv: Variable, value: Variable) -> Variable:
    try:
        [logp] = lowered([logp_of(rv, value)])
    except (NotImplementedError, RuntimeError) as error:
        raise UnsupportedModelError(
            f"PyMC has no log density for {name!r}. Give its CustomDist logp=."
        ) from error
    if is_from("hssm", rv.owner.op):
        return without_hssm_floor(logp)
    if not isinstance(rv.owner.op, CARRV):
        return logp
    # PyMC leaves a CAR's constant out, and gives a lone vector's density an axis too many.
    adjacency = rv.owner.op.dist_params(rv.owner)[1]
    neighbours = adjacency.sum(axis=adjacency.ndim - 1)
    return (logp.sum() if rv.ndim == 1 else logp) + 0.5 * pt.log(neighbours / (2 * np.pi)).sum()


def evaluated_data(name: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"The logp of {name!r} calls eval() on its data, so it says nothing of other data sets. "
        "Build a model for each data set, or write the logp with PyTensor operations alone. In "
        "HSSM, p_outlier=None does that."
    )


def any_values(variables: Sequence["FreeVariable"], fill: float = 1) -> dict[Variable, np.ndarray]:
    """Values for evaluating a graph that depends on the variables' shapes at most."""
    return {v.value: np.full(v.shape, fill, v.value.dtype) for v in variables}


@dataclass(frozen=True, eq=False)
class FreeVariable:
    name: str
    value: Variable
    rv: Variable
    """The prior, as a random variable whose parents are other variables' `value`."""
    shape: tuple[int, ...]
    dims: tuple[str | None, ...]
    transform: Any
    """The sampler's transform for plain tensors, or None. It takes ``*rv.owner.inputs``."""
    imputed: bool
    """Whether PyMC added the variable to stand for missing data."""

    @property
    def discrete(self) -> bool:
        return not self.value.dtype.startswith("float")

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def default_transform(self) -> Any:
        return None if self.rv.owner is None else transform_rule(self.rv.owner.op, self.rv)

    @cached_property
    def logp(self) -> Variable:
        """The prior's log density on the natural scale, before any renormalisation."""
        if self.rv.owner is None:
            # The missing part of a multivariate observation: its density is in the likelihood.
            return pt.zeros(())
        return _log_density(self.name, self.rv, self.value)


@dataclass(frozen=True, eq=False)
class ObservedVariable:
    name: str
    value: Variable
    rv: Variable
    """The distribution, as a random variable whose parents are other variables' `value`."""
    dims: tuple[str | None, ...]
    source: Variable
    """The observations, as a constant or an expression of the data inputs."""
    joined: Variable
    """`value`, with any entries that must be imputed filled in from their free variable."""
    totals: Variable | None = None
    """An input in place of a Multinomial's constant n, which new counts imply by their sums."""
    size: Variable | None = None
    """An input in place of a constant size, which new observations imply by their shape."""
    placeholder: bool = False
    """Whether the observations only stand in for data yet to be collected."""
    as_read: np.ndarray | None = None
    """The observations that the model was built with."""

    @property
    def discrete(self) -> bool:
        return not self.rv.dtype.startswith("float")

    @cached_property
    def _density(self) -> tuple[Variable, bool]:
        try:
            return _log_density(self.name, self.rv, self.joined), False
        except MissingInputError as error:
            if self.as_read is None:
                raise evaluated_data(self.name) from error
        # Its logp calls eval() on the data, as HSSM's does, and so needs their values.
        data = pytensor.shared(self.as_read, shape=self.value.type.shape)
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            return substitute([_log_density(self.name, self.rv, data)], {data: self.value})[0], True

    @property
    def logp(self) -> Variable:
        """One log density an observation, missing ones included: see `ModelDescription.present`."""
        return self._density[0]

    @property
    def is_tied_to_data(self) -> bool:
        """Whether `logp` holds numbers computed from the data, and so is wrong for any others."""
        return self._density[1]


@dataclass(frozen=True, eq=False)
class Potential:
    name: str
    value: Variable
    role: Role


@dataclass(frozen=True, eq=False)
class ModelDescription:
    model: Any
    """The user's model, for sampling and for its coords. Never to be changed."""
    free: tuple[FreeVariable, ...]
    """Parents come before their children."""
    observed: tuple[ObservedVariable, ...]
    potentials: tuple[Potential, ...]
    data: Mapping[str, Variable]
    """The input that stands for each ``pm.Data``."""
    dim_lengths: Mapping[str, Variable]
    values: Mapping[Variable, np.ndarray]
    """The present value of each data input, dim length and observed variable's `value`."""
    present: Mapping[str, np.ndarray]
    """For an observed variable with missing entries, a mask of the observations that count."""
    centring: Centring
    replaced: frozenset[str] = frozenset()
    """The observed variables whose data were swapped in after the model was read."""
    latent: tuple[str, ...] | None = None
    """The variables that the user declared latent, in place of those that the graph shows."""
    integrated: tuple[FreeVariable, ...] = ()
    """The variables that are integrated out, if this is the marginal model."""
    cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @property
    def is_design(self) -> bool:
        """Whether the model has only placeholders where its data would be."""
        return any(o.placeholder and o.name not in self.replaced for o in self.observed)

    def potentials_with(self, *roles: Role) -> list[Potential]:
        return [potential for potential in self.potentials if potential.role in roles]

    def depended_on(self, graphs: Sequence[Variable]) -> list[FreeVariable]:
        """The free variables that appear in the graphs."""
        reached = set(ancestors(graphs))
        return [variable for variable in self.free if variable.value in reached]

    @property
    def in_likelihood(self) -> list[FreeVariable]:
        graphs = [graph for observed in self.observed for graph in (observed.rv, observed.joined)]
        graphs += [p.value for p in self.potentials_with("likelihood")]
        graphs += [variable.rv for variable in self.integrated]
        return [v for v in self.depended_on(graphs) if v not in self.integrated]

    def once[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Build something symbolic once for the model, whatever data it is later given."""
        if key not in self.cache:
            with quick_graphs():
                self.cache[key] = build()
        return self.cache[key]

    def compile(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Function:
        """A batched function of `inputs`, at the present data."""
        return Program(outputs).bind(inputs, self.values)

    def evaluate(self, graphs: Sequence[Variable], given: Mapping | None = None) -> list[Any]:
        """Plain values at the present data. A variable not `given` must matter by shape alone."""
        program = self.once(tuple(graphs), lambda: Program(graphs))
        values = {**self.values, **any_values(self.free), **(given or {})}
        return [result[..., 0, 0] for result in program.bind([], values)()]

"""Recognises mixtures, and those whose components can coincide or swap."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.mixture import MixtureRV
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.fisher.generic.density import NotSeparableError, ScalarDensity, density_of
from pymc_mdl.fisher.generic.landmarks import summands
from pymc_mdl.fisher.parts import (
    has_custom_part,
    is_distribution,
    parameters,
    unwrapped,
    written_out,
)
from pymc_mdl.model.description import ModelDescription, ObservedVariable
from pymc_mdl.tensor.batched import lift
from pymc_mdl.tensor.ops import op_of, scalar_op_of
from pymc_mdl.tensor.tangents import Direction


def _inner_distributions(variable: Variable) -> Iterator[Variable]:
    """Every distribution that a random expression is made of, the outermost first."""
    if (expression := written_out(variable)) is not None:
        yield from _inner_distributions(expression)
    elif is_distribution(variable):
        yield unwrapped(variable)
        for part in filter(is_distribution, parameters(variable)):
            yield from _inner_distributions(part)
    elif scalar_op_of(variable) is not None:
        for part in variable.owner.inputs:
            yield from _inner_distributions(part)


def _written_mixtures(observed: ObservedVariable) -> list[list[list[tuple[Variable, int]]]]:
    """The parameters of each component, where a custom logp adds up different densities."""
    if not has_custom_part(observed.rv):
        return []
    try:
        density = density_of(observed.rv)
    except (NotSeparableError, NotImplementedError):
        return []

    found = [
        [_shaping(term, density, ps.Add) for term in terms]
        for terms in summands(density.logp, density.y)
    ]
    return [
        [[(density.arguments[x], 0) for x in used] for used in components]
        for components in found
        if any(used != components[0] for used in components)
    ]


def _shaping(term: Variable, density: ScalarDensity, weighting: type) -> set[Variable]:
    """The parameters of a term, less its weight: what is added to its log or multiplies it."""
    reached, op = set(ancestors([term])), scalar_op_of(term)
    if density.y not in reached:
        return set()
    if isinstance(op, ps.Log) and weighting is ps.Add:
        return _shaping(term.owner.inputs[0], density, ps.Mul)
    if isinstance(op, weighting):
        return set().union(*(_shaping(x, density, weighting) for x in term.owner.inputs))
    return reached.intersection(density.arguments)


def has_free_components(description: ModelDescription, observed: ObservedVariable) -> bool:
    """Whether a mixture has two components of which either can change while the other stays.

    Means of μ and μ + δ count. Components that only share their free parameters do not.
    """
    mixtures = [rv for rv in _inner_distributions(observed.rv) if isinstance(op_of(rv), MixtureRV)]
    built_in = [[*map(_own_parameters, parameters(rv)[1:])] for rv in mixtures]
    for components in built_in + _written_mixtures(observed):
        slopes = [_slopes(description, tensors) for tensors in components]
        if len(components) == 1:
            slopes = _unstacked(slopes[0], [core for _, core in components[0]])
        jacobians = [[x.reshape(-1, x.shape[-1]) for x in component] for component in slopes]
        if any(_rank(a + b) > max(_rank(a), _rank(b)) for a, b in combinations(jacobians, 2)):
            return True
    return False


def _own_parameters(component: Variable) -> list[tuple[Variable, int]]:
    """Each parameter of a component, with its number of core axes."""
    found = []
    for rv in [component, *_inner_distributions(component)]:
        tensors = parameters(rv)
        cores = getattr(rv.owner.op, "ndims_params", None) or [0] * len(tensors)
        found += [pair for pair in zip(tensors, cores, strict=True) if not is_distribution(pair[0])]
    return found


def _slopes(description: ModelDescription, tensors: list[tuple[Variable, int]]) -> list[np.ndarray]:
    """Each tensor's derivatives at an arbitrary point, with the free entries on a last axis."""
    moving = [variable for variable in description.in_likelihood if not variable.discrete]
    seeds = {v.value: pt.tensor(dtype="float64", shape=v.shape) for v in moving}
    tangents = Direction(seeds)(*(tensor for tensor, _ in tensors))
    outputs = [pt.zeros(()) if tangent is None else tangent for tangent in tangents]
    rng = np.random.default_rng(0)
    point = [
        np.zeros(v.shape, v.value.dtype) if v.discrete else rng.uniform(0.2, 0.8, v.shape)
        for v in description.free
    ]
    k = sum(variable.size for variable in moving)
    axes = np.split(np.eye(k), np.cumsum([variable.size for variable in moving]))
    function = description.compile([*(v.value for v in description.free), *seeds.values()], outputs)
    results = function(
        *map(lift, point), *(x.reshape(*v.shape, k, 1) for v, x in zip(moving, axes, strict=False))
    )
    finite = [np.nan_to_num(x[..., 0], posinf=0, neginf=0) for x in results]
    return [np.broadcast_to(x, (*x.shape[:-1], max(k, 1))) for x in finite]


def _unstacked(slopes: list[np.ndarray], cores: list[int]) -> list[list[np.ndarray]]:
    """One list a component, where the components lie along a single distribution's last axis."""
    stacks = [
        np.moveaxis(x, -2 - core, 0) if x.ndim > core + 1 else x[None]
        for x, core in zip(slopes, cores, strict=True)
    ]
    return [[x[j % len(x)] for x in stacks] for j in range(max(map(len, stacks), default=0))]


def _rank(blocks: Sequence[np.ndarray]) -> int:
    if not blocks:
        return 0
    rows = np.concatenate(blocks)
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    return int(np.linalg.matrix_rank(rows / np.where(sizes > 0, sizes, 1), rtol=1e-10))

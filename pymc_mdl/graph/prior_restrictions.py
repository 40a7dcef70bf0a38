"""Finds what can leave a prior unnormalised: transforms, Potentials and invalid parameters."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.mixture import _HurdleRV
from pymc.distributions.multivariate import ICARRV
from pymc.distributions.transforms import Ordered
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.basic import Variable, equal_computations
from pytensor.graph.traversal import ancestors, toposort

from pymc_mdl.core.errors import MDLError
from pymc_mdl.graph.batched import batch, unbatch
from pymc_mdl.graph.density import (
    default_transform,
    log_density_of,
    transform_inputs,
    with_ancestors,
)
from pymc_mdl.graph.description import FreeVariable, ModelDescription
from pymc_mdl.graph.draws import sampler
from pymc_mdl.graph.tangents import substitute

TINY, HUGE = 1e-100, 1e100
_OPEN_RANGES = {
    ps.Exp: (TINY, HUGE),
    ps.Softplus: (TINY, HUGE),
    ps.Sigmoid: (TINY, 1 - 2**-53),
    ps.Erfc: (TINY, 2 - 2**-52),
}


def _draws_from(variable: FreeVariable, *ops: type) -> bool:
    return any(x.owner and isinstance(x.owner.op, ops) for x in ancestors([variable.rv]))


def is_flat(variable: FreeVariable) -> bool:
    return _draws_from(variable, FlatRV, HalfFlatRV)


def has_unknown_mass(variable: FreeVariable) -> bool:
    """Whether the prior's own log density may not integrate to one."""
    return _draws_from(variable, FlatRV, HalfFlatRV, CustomDistRV, ICARRV)


def has_atoms(variable: FreeVariable) -> bool:
    return not variable.discrete and _draws_from(variable, CensoredRV, _HurdleRV)


def has_own_transform(variable: FreeVariable) -> bool:
    """Whether the user's transform replaces or extends the distribution's."""
    default = default_transform(variable)
    if variable.transform is None or variable.transform is default:
        return False
    if default is None:
        return True
    inputs = transform_inputs(variable)
    given, usual = (t.forward(variable.value, *inputs) for t in (variable.transform, default))
    return not equal_computations([given], [usual])


def ordering(variable: FreeVariable) -> int:
    """1 or −1 if the transform sorts the last axis upward or downward, else 0."""
    *before, last = getattr(variable.transform, "transform_list", [variable.transform])
    if not isinstance(last, Ordered) or any(t.ndim_supp for t in before):
        return 0
    return 1 if last.ascending else -1


def bearing_variables(description: ModelDescription) -> list[FreeVariable]:
    """All but the variables that integrate to one whatever the others are."""
    bearing = description.in_likelihood
    bearing += description.depended_on([p.value for p in description.potentials])
    for variable in description.free:
        unsure = has_own_transform(variable) or has_unknown_mass(variable)
        if unsure and not variable.imputed:
            bearing.append(variable)
    return with_ancestors(description, bearing)


def _checks(log_densities: Sequence[Variable]) -> list[Variable]:
    nodes = (node for node in toposort(log_densities) if isinstance(node.op, CheckParameterValue))
    return [pt.as_tensor(condition) for node in nodes for condition in node.inputs[1:]]


def _parent_conditions(description: ModelDescription, variable: FreeVariable) -> list[Variable]:
    """What a prior asks of the variables that it depends on, such as a positive scale."""
    if not description.depended_on([variable.rv]) or variable.rv.owner is None:
        return []
    checks = _checks([log_density_of(variable)])
    used = [description.depended_on([condition]) for condition in checks]
    return _without_rounding(
        [c for c, u in zip(checks, used, strict=True) if u and variable not in u]
    )


def _likelihood_conditions(description: ModelDescription) -> Iterator[Variable]:
    yield from _checks([p.value for p in description.potentials_with("likelihood")])
    for observed in description.observed:
        custom = isinstance(observed.rv.owner.op, CustomDistRV | CustomSymbolicDistRV)
        for check in _checks([log_density_of(observed)]):
            # A user's own density may check its value too. Where that fails, the data are
            # impossible, which is evidence against the parameters and no limit of their prior.
            if not (custom and observed.value in ancestors([check])):
                yield check
        for parameter in observed.rv.owner.inputs:
            is_float = getattr(parameter, "dtype", "").startswith("float")
            if is_float and not any(_is_random(x) for x in ancestors([parameter])):
                yield ~pt.isnan(parameter).any()


def _is_random(variable: Variable) -> bool:
    return isinstance(variable.type, pt.random.type.RandomType)


def _without_rounding(graphs: Sequence[Variable]) -> list[Variable]:
    """Keep exp(x) positive and finite, so that a vague prior's far tail is not taken as invalid."""
    for node in reversed(list(toposort(graphs))):
        limits = _OPEN_RANGES.get(type(getattr(node.op, "scalar_op", None)))
        if limits:
            [result] = node.outputs
            graphs = substitute(graphs, {result: pt.clip(result, *np.array(limits))})
    return list(graphs)


def validity_conditions(description: ModelDescription) -> list[Variable]:
    """Scalars that are true where every distribution's parameters are valid, as p <= 1 is."""
    conditions = [c for c in _likelihood_conditions(description) if description.depended_on([c])]
    conditions = _without_rounding(conditions)
    for variable in bearing_variables(description):
        conditions += _parent_conditions(description, variable)
    return conditions


def _off_the_edges(x: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "f":
        return x
    x = x.astype(float).clip(-HUGE, HUGE)
    return np.where(x == 1, 1 - 2**-53, np.where((x >= 0) & (x < TINY), TINY, x))


def unrestricted_draws(
    description: ModelDescription,
    variables: Sequence[FreeVariable],
    count: int,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """(point, entry) draws of variables that include their parents, or None if none can be made.

    Unlike `prior_draws`, this goes on where a vague prior rounds to zero or infinity, and where
    parents are invalid for their child: it then takes another point's parents.
    """
    if any(has_unknown_mass(v) or v.rv.owner is None for v in variables):
        return None
    drawn: dict[FreeVariable, np.ndarray] = {}
    for variable in variables:
        parents = description.depended_on([variable.rv])
        inputs, rows = [parent.value for parent in parents], np.arange(count)
        conditions = description.once(
            ("parent conditions", variable), partial(_parent_conditions, description, variable)
        )
        for met in description.compile(inputs, conditions)(*(batch(drawn[p]) for p in parents)):
            rows = rows[unbatch(met, count)[rows] == 1]
        if not len(rows):
            return None
        valid = np.where(np.isin(np.arange(count), rows), np.arange(count), rng.choice(rows, count))
        draw = sampler(description, variable.name, variable.rv, inputs)
        try:
            values = draw(rng, count, *(batch(drawn[parent][valid]) for parent in parents))
        except (MDLError, ValueError):
            return None
        drawn[variable] = _off_the_edges(values)
    return np.concatenate([x.reshape(count, -1) for x in drawn.values()], axis=1, dtype=float)

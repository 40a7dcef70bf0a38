"""Finds what can leave a prior unnormalised: transforms, Potentials and invalid parameters."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors, toposort

from pymc_mdl.core.errors import MDLError, UnsupportedModelError
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.draws import prior_draws, with_ancestors
from pymc_mdl.model.on_points import graph_width, is_costly, on_points
from pymc_mdl.model.prior_kinds import has_unknown_mass, is_random, may_be_narrowed
from pymc_mdl.tensor.batched import batch, unbatch
from pymc_mdl.tensor.inequalities import parameter_checks
from pymc_mdl.tensor.tangents import substitute

MOST_PROBES = 2**13
PROBE_WORK = 2e7
TINY, HUGE = 1e-100, 1e100
_OPEN_RANGES = {
    ps.Exp: (TINY, HUGE),
    ps.Softplus: (TINY, HUGE),
    ps.Sigmoid: (TINY, 1 - 2**-53),
    ps.Erfc: (TINY, 2 - 2**-52),
}


def bearing_variables(description: ModelDescription) -> list[FreeVariable]:
    """All but the variables that integrate to one whatever the others are."""
    bearing = description.in_likelihood
    bearing += description.depended_on([p.value for p in description.potentials])
    for variable in description.free:
        unsure = may_be_narrowed(variable) or has_unknown_mass(variable)
        if unsure and not variable.imputed:
            bearing.append(variable)
    bearing = with_ancestors(description, bearing)
    others = [v for v in description.free if v not in bearing and not v.imputed]
    return with_ancestors(
        description, bearing + [v for v in others if _limits_parents(description, v)]
    )


def _limits_parents(description: ModelDescription, variable: FreeVariable) -> bool:
    """Whether the parents' priors can give values that the variable's does not allow."""
    try:
        conditions = _parent_conditions(description, variable)
    except UnsupportedModelError:
        return False
    return bool(broken_conditions(description, conditions, np.random.default_rng(0)))


def _parent_conditions(description: ModelDescription, variable: FreeVariable) -> list[Variable]:
    """What a prior asks of the variables that it depends on, such as a positive scale."""

    def found() -> list[Variable]:
        checks = parameter_checks(variable.logp)
        used = [description.depended_on([condition]) for condition in checks]
        return _without_rounding(
            [c for c, u in zip(checks, used, strict=True) if u and variable not in u]
        )

    if not description.depended_on([variable.rv]) or variable.rv.owner is None:
        return []
    return description.once(("parent conditions", variable), found)


def _likelihood_conditions(description: ModelDescription) -> Iterator[Variable]:
    for potential in description.potentials_with("likelihood"):
        yield from parameter_checks(potential.value)
    for observed in description.observed:
        custom = isinstance(observed.rv.owner.op, CustomDistRV | CustomSymbolicDistRV)
        for check in parameter_checks(observed.logp):
            # A user's own density may check its value too. Where that fails, the data are
            # impossible, which is evidence against the parameters and no limit of their prior.
            if not (custom and observed.value in ancestors([check])):
                yield check
        for parameter in observed.rv.owner.inputs:
            is_float = getattr(parameter, "dtype", "").startswith("float")
            if is_float and not any(is_random(x) for x in ancestors([parameter])):
                yield ~pt.isnan(parameter).any()


def _without_rounding(graphs: Sequence[Variable]) -> list[Variable]:
    """Keep exp(x) positive and finite, so that a vague prior's far tail is not taken as invalid."""
    graphs = [pt.as_tensor(graph) for graph in graphs]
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
    given: Mapping[FreeVariable, np.ndarray] | None = None,
) -> np.ndarray | None:
    """(point, entry) draws of variables that include their parents, or None if none can be made.

    Unlike `prior_draws`, this goes on where a vague prior rounds to zero or infinity, and where
    parents are invalid for their child: it then takes another point's parents. The variables
    in `given` are drawn already.
    """
    if any(has_unknown_mass(v) or v.rv.owner is None for v in variables):
        return None
    drawn: dict[str, np.ndarray] = {}
    for variable in variables:
        if given and variable in given:
            drawn[variable.name] = given[variable]
            continue
        parents = description.depended_on([variable.rv])
        inputs, rows = [parent.value for parent in parents], np.arange(count)
        conditions = description.compile(inputs, _parent_conditions(description, variable))
        for met in conditions(*(batch(drawn[parent.name]) for parent in parents)):
            rows = rows[unbatch(met, count)[rows] == 1]
        if not len(rows):
            return None
        valid = np.where(np.isin(np.arange(count), rows), np.arange(count), rng.choice(rows, count))
        usable = {parent.name: drawn[parent.name][valid] for parent in parents}
        try:
            values = prior_draws(description, [variable], count, rng, usable)[variable.name]
        except (MDLError, ValueError):
            return None
        drawn[variable.name] = _off_the_edges(values)
    return np.concatenate([x.reshape(count, -1) for x in drawn.values()], axis=1, dtype=float)


def costly_probes(tol: float) -> int:
    """Enough draws to meet a share `tol` of the prior in all but one run of 1,000."""
    return int(np.clip(7 / tol, 64, MOST_PROBES))


def broken_conditions(
    description: ModelDescription,
    conditions: Sequence[Variable],
    rng: np.random.Generator,
    tol: float = 0.01,
) -> list[Variable]:
    """The conditions on distributions' parameters that the prior does not already meet."""
    broken = []
    groups: dict[tuple[FreeVariable, ...], list[Variable]] = {}
    for condition in conditions:
        variables = with_ancestors(description, description.depended_on([condition]))
        groups.setdefault(tuple(variables), []).append(condition)
    for group, members in groups.items():
        count = int(np.clip(PROBE_WORK // graph_width(description, members), 512, MOST_PROBES))
        if is_costly(description, members):
            count = min(count, costly_probes(tol))
        x = unrestricted_draws(description, group, count, rng)
        if x is None:
            broken += members
            continue
        met = on_points(description, [v.value for v in group], members)(x)
        broken += [c for c, holds in zip(members, met, strict=True) if not (holds == 1).all()]
    return broken

"""The parameters from which `recovery` simulates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_mdl.core.errors import ArgumentError, MDLError, TooLargeError, UnsupportedModelError
from pymc_mdl.core.labelled import as_floats
from pymc_mdl.core.labels import Axis, to_partner
from pymc_mdl.core.seeds import child_seed, generator
from pymc_mdl.criteria.jeffreys_draws import jeffreys_draws
from pymc_mdl.geometry.measure import counted_blocks
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.model.axes import parameter_values
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.draws import prior_draws
from pymc_mdl.tensor.batched import batch

MAX_PRIOR_NUMBERS = 5e7


def generating_points(
    structure: Structure, source: Any, count: int, seed: np.random.SeedSequence, cores: int | None
) -> tuple[np.ndarray, str]:
    """θ as (coordinate, data set), and in words where it came from."""
    rng = generator(seed, "parameters")
    if source is None:
        source = "jeffreys" if _jeffreys_is_sensible(structure) else "prior"
    if not isinstance(source, str):
        return _given_points(structure, source, count, rng)
    if source == "jeffreys":
        return jeffreys_draws(
            structure, count, child_seed(seed, "parameters"), cores
        ), "Jeffreys' prior"
    if source == "prior":
        return _prior_points(structure, count, rng), "its own prior"
    raise ArgumentError(
        f'parameters={source!r} is not known. Use "jeffreys", "prior", a trace or a dict of values.'
    )


def _jeffreys_is_sensible(structure: Structure) -> bool:
    """With continuous data, Jeffreys' prior would simulate almost no noise."""
    if any(component.term.is_continuous for component in structure.likelihood.densities):
        return False
    try:
        counted_blocks(structure)
    except MDLError:
        return False
    return True


def _theta(structure: Structure, values: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    description = structure.description
    function = description.compile(
        [v.value for v in description.free], [structure.coordinates.from_values()]
    )
    arrays = [values.get(v.name, np.ones((1, *v.shape))) for v in description.free]
    return np.broadcast_to(function(*map(batch, arrays))[0][:, 0], (structure.size, count))


def _prior_points(structure: Structure, count: int, rng: np.random.Generator) -> np.ndarray:
    variables = [parameter.variable for parameter in structure.coordinates.parameters]
    kept, tried = np.empty((structure.size, 0)), 0
    while kept.shape[1] < count:
        if tried * structure.size > MAX_PRIOR_NUMBERS:
            raise TooLargeError(
                f"Only {kept.shape[1]} of {tried:,} prior draws lie in the region. "
                'Pass parameters="jeffreys", a trace or given points.'
            )
        size = min(max(count, 2 * tried), 10**6 // (structure.size + 1))
        theta = _theta(structure, prior_draws(structure.description, variables, size, rng), size)
        for block in structure.blocks:
            theta = theta[:, block.chart.contains(theta) & block.allows(theta)]
        if theta.shape[1]:
            kept = np.hstack([kept, theta[:, structure.likelihood.valid(theta)]])
        tried += size
    _check_unshaped(structure, kept)
    return kept[:, :count]


def _check_unshaped(structure: Structure, theta: np.ndarray) -> None:
    """Draws of the prior heed what a Potential excludes, but not its shape."""
    description, coordinates = structure.description, structure.coordinates
    for potential in description.potentials_with("prior"):
        [graph] = coordinates.in_theta([potential.value.sum()])
        if description.depended_on([graph]) or np.ptp(
            description.compile([coordinates.theta], [graph])(theta[:, None])[0]
        ):
            raise UnsupportedModelError(
                f"The Potential {potential.name!r} shapes the prior, so that cannot be drawn from. "
                'Pass parameters="jeffreys", or a trace of the model without its data.'
            )


def _given_values(description: ModelDescription, source: Any) -> dict[str, np.ndarray]:
    """Each variable's values, with the points in one order on the first axis."""
    values: dict[str, np.ndarray] = {}
    points: dict[int, tuple[Axis, ...]] = {}
    is_named = isinstance(source, Mapping | pd.DataFrame | pd.Series)
    for variable in description.in_likelihood:
        if not is_named or variable.name not in source:
            raise ArgumentError(
                f"parameters gives no value of {variable.name!r}. Pass a trace of this model, or a "
                "dict with a value, or an array of values, for each free variable."
            )
        table = parameter_values(description, variable, "parameters", source[variable.name])
        shape, spare = table.values.shape, table.values.ndim - len(variable.shape)
        if shape[spare:] != variable.shape or not table.values.size:
            raise ArgumentError(
                f"parameters gives {variable.name!r} the shape {shape}, which must end in "
                f"{variable.shape}. Put the draws on the first axis."
            )
        if table.has_labels and table.values.size > variable.size:
            first = points.setdefault(spare, table.axes[:spare])
            table = table.following([*first, *table.axes[spare:]], to_partner)
        values[variable.name] = as_floats(table.values).reshape(-1, *variable.shape)
    return values


def _given_points(
    structure: Structure, source: Any, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, str]:
    is_trace = isinstance(source, xr.DataTree) and "posterior" in source.children
    source = source["posterior"].to_dataset() if is_trace else source
    values = _given_values(structure.description, source)
    lengths = {len(array) for array in values.values()} - {1}
    if len(lengths) > 1:
        raise ArgumentError(
            "parameters gives the variables different numbers of values. Match them."
        )
    available = max(lengths, default=1)
    theta = _theta(structure, values, available)
    if not structure.likelihood.valid(theta).all():
        raise ArgumentError(
            "Some of the given parameters are invalid for the likelihood. Drop them."
        )
    order = np.arange(available) if available <= count else rng.permutation(available)
    return theta[:, np.resize(order, count)], "a posterior" if is_trace else "given points"

"""The same model on other data, with all its graphs and compiled programs reused."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.model.fgraph import clone_model
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.labelled import Labelled, as_floats
from pymc_mdl.model.description import ModelDescription, ObservedVariable, evaluated_data
from pymc_mdl.model.labelled_data import LabelledData, Place
from pymc_mdl.model.observations import check_no_count_without_trials
from pymc_mdl.tensor.batched import evaluate
from pymc_mdl.tensor.dependence import uses_values
from pymc_mdl.tensor.ops import scalar_op_of


def data_names(description: ModelDescription) -> list[str]:
    """The names under which data can be swapped in."""
    return [*description.data, *(observed.name for observed in description.observed)]


def holder(description: ModelDescription, observed: ObservedVariable) -> str | None:
    """The ``pm.Data`` that is observed as it stands, if there is one."""
    source = observed.source
    while isinstance(scalar_op_of(source), ps.Cast):
        source = source.owner.inputs[0]
    return next((name for name, x in description.data.items() if x is source), None)


def swapped_inputs(description: ModelDescription, names: set[str]) -> set[Variable]:
    """The data inputs and observations that data under these names replace."""
    held = {holder(description, o) for o in description.observed if o.name in names}
    inputs = {x for name, x in description.data.items() if name in names | held}
    for observed in description.observed:
        if observed.name in names or not inputs.isdisjoint(ancestors([observed.source])):
            inputs.add(observed.value)
    return inputs


def _table(name: str, given: Any, like: Variable) -> Labelled:
    table = Labelled.read(repr(name), given, like.ndim)
    try:
        array = as_floats(table.values)
    except (TypeError, ValueError) as error:
        raise DataError(f"The data for {name!r} are not numbers. Pass a numeric array.") from error
    if array.ndim != like.ndim:
        raise DataError(
            f"The data for {name!r} have shape {array.shape}, but the model's have {like.ndim} "
            "axes. Give them the layout that the model was built with."
        )
    return replace(table, values=array)


def labelled_data(description: ModelDescription, new: Mapping[str, Any]) -> LabelledData:
    """The model's part of a data set, with an observed ``pm.Data`` under its variable's name."""
    given, dims = dict(new), dict(description.model.named_vars_to_dims)
    for observed in description.observed:
        if (name := holder(description, observed)) in given:
            given.setdefault(observed.name, given.pop(name))
        dims[observed.name] = observed.dims if any(observed.dims) else dims.get(name)
    inputs = {o.name: o.value for o in description.observed} | dict(description.data)
    inputs = {name: variable for name, variable in inputs.items() if name in given}

    def grows(places: frozenset[Place]) -> bool:
        arrays = {name: description.values[x].astype(float) for name, x in inputs.items()}
        for name, axis in places:
            arrays[name] = arrays[name].take(range(-1, arrays[name].shape[axis]), axis)
        try:
            _with_arrays(description, arrays)
        except DataError:
            return False
        return True

    return LabelledData(
        description,
        {name: _table(name, given[name], variable) for name, variable in inputs.items()},
        {name: dims.get(name) or (None,) * variable.ndim for name, variable in inputs.items()},
        lambda places: description.once(("grows", tuple(inputs), places), lambda: grows(places)),
    )


def _cast(name: str, array: np.ndarray, dtype: str) -> np.ndarray:
    if not np.isfinite(array).all():
        raise DataError(f"The data for {name!r} hold NaN or infinity. Drop those rows.")
    if not dtype.startswith("float") and (array != array.round()).any():
        raise DataError(
            f"The data for {name!r} are fractional, but the model holds integers there. Pass "
            "counts, or build the model with floats."
        )
    return array.astype("int64" if "int" in dtype else dtype)


def with_data(description: ModelDescription, new: Mapping[str, Any]) -> ModelDescription:
    """`new` maps observed and ``pm.Data`` names to arrays, which are matched by any labels.

    NaN marks a missing observation.
    """
    swapped = _with_arrays(description, labelled_data(description, new).arrays())
    check_no_count_without_trials(swapped)
    return swapped


def _with_arrays(
    description: ModelDescription, given: Mapping[str, np.ndarray]
) -> ModelDescription:
    values, present = dict(description.values), dict(description.present)
    for key, variable in description.data.items():
        if key in given:
            values[variable] = _cast(key, given[key], variable.dtype)
    replaced = swapped_inputs(description, set(given))
    for observed in (o for o in description.observed if o.value in replaced):
        if observed.is_tied_to_data:
            raise evaluated_data(observed.name)
        if observed.name in given:
            array = given[observed.name]
        else:
            array = evaluate([observed.source], values)[0].astype(float)
        core = tuple(range(observed.logp.ndim, array.ndim))
        missing = np.isnan(array).all(core)
        present.pop(observed.name, None)
        if missing.all():
            raise DataError(f"There are no observations of {observed.name!r}.")
        name = holder(description, observed)
        logps = [o.logp for o in description.observed]
        if missing.any() and not (name and uses_values(logps, description.data[name])):
            present[observed.name] = ~missing
            array = array.copy()
            array[missing] = array[~missing][0] if core else np.nanmin(array)
        values[observed.value] = _cast(observed.name, array, observed.value.dtype)
        if observed.size is not None:
            values[observed.size] = np.array(missing.shape)
        if observed.totals is not None:
            values[observed.totals] = values[observed.value].sum(-1)
        if name is not None:
            values[description.data[name]] = values[observed.value]
    _resize_dims(description, values)
    names = frozenset(o.name for o in description.observed if o.value in replaced)
    swapped = replace(description, values=values, present=present, replaced=names)
    check_shapes(swapped)
    return swapped


def model_with_data(description: ModelDescription) -> Any:
    """A PyMC model of the description's present data, for the samplers. The user's is untouched."""
    if not description.replaced:
        return description.model
    if description.present:
        raise DataError("Swapped-in data with missing values cannot be sampled. Drop those rows.")
    # PyMC cannot copy a model that has initial values.
    original = copy.copy(description.model)
    original.rvs_to_initial_values = dict.fromkeys(original.rvs_to_initial_values)
    model = clone_model(original)
    for dim, source in description.dim_lengths.items():
        if (length := int(description.values[source])) != model.dim_lengths[dim].get_value():
            model.set_dim(dim, length, coord_values=range(length))
    for name, variable in description.data.items():
        shared = next(x for x in ancestors([model[name]]) if isinstance(x, SharedVariable))
        shared.set_value(description.values[variable].astype(shared.type.dtype))
    for observed in description.observed:
        rv, data = model[observed.name], description.values[observed.value]
        if observed.totals is not None and isinstance(rv.type, pt.TensorType):
            rv.owner.inputs[2] = pt.constant(data.sum(-1))
        if isinstance(rv.type, pt.TensorType) and rv.type.is_valid_value(data.astype(rv.dtype)):
            model.rvs_to_values[rv] = pt.constant(data.astype(rv.dtype))
        elif holder(description, observed) is None:
            raise DataError(
                f"The new data of {observed.name!r} have another shape, so they cannot be sampled. "
                "Observe a pm.Data, with dims or shape= that follow it."
            )
    return model


def _resize_dims(description: ModelDescription, values: dict[Variable, np.ndarray]) -> None:
    dims = description.model.named_vars_to_dims
    named = [*description.data.items(), *((o.name, o.value) for o in description.observed)]
    fixed = {dim for variable in description.free for dim in variable.dims}
    for name, variable in named:
        for dim, length in zip(dims.get(name, ()), values[variable].shape, strict=False):
            source = description.dim_lengths.get(dim)
            if source is not None and length != description.values[source]:
                if dim in fixed:
                    raise DataError(
                        f"{name!r} changes the length of {dim!r}, and so the number of parameters. "
                        "Build a model for each such data set."
                    )
                values[source] = np.array(length)


def check_shapes(description: ModelDescription) -> None:
    shapes = {o.name: description.values[o.value].shape for o in description.observed}
    message = (
        f"Observations of shape {shapes} do not fit the model's other inputs. Make them "
        "and every input that varies between data sets a pm.Data, and set them all."
    )
    try:
        results = description.evaluate([o.logp for o in description.observed])
    except (ValueError, IndexError) as error:
        raise DataError(message) from error
    for result, shape in zip(results, shapes.values(), strict=True):
        if result.shape != shape[: result.ndim]:
            raise DataError(message)

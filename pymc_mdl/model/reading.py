"""Reads a PyMC model into a `ModelDescription`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.dims.distributions import transforms as dim_transforms
from pymc.distributions import Multinomial, transforms
from pymc.distributions.distribution import PartialObservedRV
from pymc.logprob.transforms import IntervalTransform
from pymc.model.core import BaseModel
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.rewriting.basic import local_dimshuffle_rv_lift
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import SpecifyShape
from pytensor.xtensor.basic import xtensor_from_tensor
from pytensor.xtensor.type import XTensorType

from pymc_mdl.core.errors import NoLikelihoodError, UnsupportedModelError
from pymc_mdl.model import ode  # noqa: F401
from pymc_mdl.model.description import (
    FreeVariable,
    ModelDescription,
    ObservedVariable,
    any_values,
)
from pymc_mdl.model.latent import with_latent
from pymc_mdl.model.marginalised import check_marginalised, is_marginalised
from pymc_mdl.model.old_pymc import check_release
from pymc_mdl.model.pairs import as_pairs
from pymc_mdl.model.potentials import classify_potentials
from pymc_mdl.model.wrappers import Centring, centring_of, pymc_model
from pymc_mdl.tensor.batched import evaluate
from pymc_mdl.tensor.batched.performed import is_sparse
from pymc_mdl.tensor.ops import beneath
from pymc_mdl.tensor.rewriting import lowered, quick_graphs, without_dims
from pymc_mdl.tensor.tangents import substitute


def marked_as_design(model: BaseModel) -> BaseModel:
    """Mark the observations as placeholders. The mark goes when they are replaced."""
    for observed in model.observed_RVs:
        model.rvs_to_values[observed].tag.placeholder = True
    return model


def read_model(
    model: Any,
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
    *,
    needs_likelihood: bool = True,
) -> ModelDescription:
    with quick_graphs():
        description = _Reader(pymc_model(model)).describe(potentials, centring_of(model))
    if needs_likelihood and not (description.observed or description.potentials_with("likelihood")):
        raise NoLikelihoodError(
            "The model has no likelihood. Give one of its variables data with observed=."
        )
    return with_latent(description, latent)


class _Reader:
    def __init__(self, model: BaseModel) -> None:
        self.model = model
        self.stand_ins: dict[Variable, Variable] = {}
        self.values: dict[Variable, np.ndarray] = {}
        self.free: list[FreeVariable] = []
        self.observed: list[ObservedVariable] = []
        self.present: dict[str, np.ndarray] = {}

    def describe(
        self, potentials: Mapping[str, str] | None, centring: Centring
    ) -> ModelDescription:
        model = self.model
        check_release(model)
        sources = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        roots = [
            x
            for x in ancestors([*model.basic_RVs, *model.potentials, *sources, *model.data_vars])
            if isinstance(x, SharedVariable) and isinstance(x.type, pt.TensorType | XTensorType)
        ]
        shared = {x: self.stand_in(x, x.type.shape) for x in roots if not is_sparse(x)}
        self.stand_ins |= {x: x.type.make_constant(x.get_value()) for x in roots if is_sparse(x)}
        self.values = {new: np.array(old.get_value()) for old, new in shared.items()}
        order = {name: position for position, name in enumerate(model.named_vars)}
        for rv in sorted(model.basic_RVs, key=lambda rv: order[rv.name]):
            if isinstance(rv.owner.op, MinibatchRandomVariable):
                raise UnsupportedModelError(
                    f"{rv.name!r} is a minibatch. Build the model on the whole data set."
                )
            if is_marginalised(rv):
                check_marginalised(model, rv)
            if rv in model.observed_RVs:
                self.read_observed(rv)
            elif not isinstance(rv.owner.op, PartialObservedRV):
                self.read_free(rv)
        graphs = {p.name: self.converted(p) for p in model.potentials}
        data = {
            named.name: shared[root]
            for named in model.data_vars
            for root in ancestors([named])
            if root in shared
        }
        return ModelDescription(
            model=model,
            free=tuple(self.free),
            observed=tuple(self.observed),
            potentials=classify_potentials(graphs, potentials, bool(self.observed)),
            data=data,
            dim_lengths={d: shared[n] for d, n in model.dim_lengths.items() if n in shared},
            values=self.values,
            present=self.present,
            centring=centring,
        )

    def stand_in(self, variable: Variable, shape: tuple[int | None, ...]) -> Variable:
        # Not pt.tensor, which reads a name such as "long" or "a, b" as a dtype.
        new = pt.TensorType(variable.type.dtype, shape)(variable.name)
        has_dims = isinstance(variable.type, XTensorType)
        self.stand_ins[variable] = xtensor_from_tensor(new, variable.dims) if has_dims else new
        return new

    def converted(self, graph: Variable) -> Variable:
        return without_dims(substitute([graph], self.stand_ins))[0]

    def distribution(self, variable: Variable) -> Variable:
        """The variable's own node, on stand-ins for its parents."""
        rv = beneath(self.converted(variable), SpecifyShape)
        if isinstance(rv.owner.op, DimShuffle):
            graph = FunctionGraph(outputs=[rv], copy_inputs=False)
            lifted = local_dimshuffle_rv_lift.transform(graph, graph.outputs[0].owner)
            rv = lifted[graph.outputs[0]] if lifted else rv
        return rv

    def dims(self, name: str, ndim: int) -> tuple[str | None, ...]:
        return tuple(self.model.named_vars_to_dims.get(name, (None,) * ndim))

    def read_free(self, variable: Variable) -> None:
        rv = self.distribution(variable)
        shape = rv.type.shape
        if None in shape:
            shape = self.evaluate(lowered([rv.shape])[0]).tolist()
        name = variable.name
        imputed = name.endswith("_unobserved") and any(
            other.name == name.removesuffix("unobserved") + "observed"
            for other in self.model.observed_RVs
        )
        transform = _plain_transform(self.model.rvs_to_transforms[variable], variable)
        value = self.stand_in(variable, tuple(shape))
        dims = self.dims(name, rv.ndim)
        self.free.append(FreeVariable(name, value, rv, tuple(shape), dims, transform, imputed))

    def evaluate(self, graph: Variable) -> np.ndarray:
        """The value of a graph that depends on free variables through their shapes at most."""
        return evaluate([graph], self.values | any_values(self.free))[0]

    def read_observed(self, variable: Variable) -> None:
        source = self.converted(self.model.rvs_to_values[variable])
        if any(isinstance(x.type, RandomType) for x in ancestors([source])):
            raise UnsupportedModelError(
                f"The data of {variable.name!r} are random. Observe the whole, fixed data set."
            )
        if isinstance(variable.owner.op, PartialObservedRV):
            return self.read_partly_observed(variable, self.evaluate(source))
        data = self.evaluate(source)
        rv = as_pairs(self.distribution(variable), data)
        value = self.stand_in(variable, tuple(1 if n == 1 else None for n in rv.type.shape))
        self.values[value] = data.astype(value.dtype)
        dims = self.dims(variable.name, rv.ndim)
        totals = size = None
        node = rv.owner
        if isinstance(node.op, RandomVariable):
            inputs = list(node.inputs)
            batch = self.values[value].shape[: rv.ndim - node.op.ndim_supp]
            if isinstance(node.op, Multinomial.rv_type) and _is_constant(inputs[2]):
                totals = pt.tensor(dtype="int64", shape=value.type.shape[:-1])
                self.values[totals] = np.broadcast_to(self.evaluate(inputs[2]), batch)
                inputs[2] = totals
            if batch and isinstance(inputs[1].type, pt.TensorType) and _is_constant(inputs[1]):
                inputs[1] = size = pt.tensor(dtype="int64", shape=(len(batch),))
                self.values[size] = np.array(batch)
            rv = Apply(node.op, inputs, [node.outputs[0].type(), value.type()]).outputs[1]
        placeholder = hasattr(self.model.rvs_to_values[variable].tag, "placeholder")
        self.observed.append(
            ObservedVariable(
                variable.name,
                value,
                rv,
                dims,
                source,
                value,
                totals,
                size,
                placeholder,
                self.values[value],
            )
        )

    def read_partly_observed(self, variable: Variable, seen: np.ndarray) -> None:
        rv, mask = (self.converted(x) for x in variable.owner.inputs)
        missing = self.evaluate(mask)
        data = np.full(missing.shape, seen.flat[0] if seen.size else 0, dtype=rv.dtype)
        data[~missing] = seen
        value = pt.TensorType(rv.dtype, missing.shape)(variable.name)
        self.values[value] = data
        self.stand_ins[variable] = value[~missing]

        unseen = variable.owner.outputs[1]
        shape = (int(missing.sum()),)
        filler = self.stand_in(unseen, shape)
        self.free.append(FreeVariable(unseen.name, filler, filler, shape, (None,), None, True))
        joined = pt.set_subtensor(value[missing], filler)
        core = tuple(range(-variable.owner.op.ndim_supp, 0))
        used_elsewhere = any(
            unseen in ancestors([other])
            for other in [*self.model.basic_RVs, *self.model.potentials]
            if other.owner is not variable.owner
        )
        if not used_elsewhere and np.array_equal(missing.any(core), missing.all(core)):
            # Whole observations that nothing else uses integrate to one.
            self.present[variable.name] = ~missing.any(core)
            if core and self.present[variable.name].any():
                data[missing.any(core)] = data[~missing.any(core)][0]
            joined = value
        dims = self.dims(variable.name.removesuffix("_observed"), rv.ndim)
        self.observed.append(
            ObservedVariable(variable.name, value, rv, dims, pt.constant(data), joined)
        )


def _is_constant(graph: Variable) -> bool:
    return all(isinstance(x, Constant) for x in graph_inputs([graph]))


def _plain_transform(transform: Any, variable: Variable) -> Any:
    """The counterpart for plain tensors of a ``pymc.dims`` transform."""
    match transform:
        case dim_transforms.LogTransform():
            return transforms.log
        case dim_transforms.LogOddsTransform():
            return transforms.logodds
        case dim_transforms.IntervalTransform(lower=lower, upper=upper):
            padded = [
                bound.expand_dims([dim for dim in variable.dims if dim not in bound.dims])
                for bound in (lower, upper)
            ]
            limits = without_dims([bound.transpose(*variable.dims) for bound in padded])
            return IntervalTransform(lambda *_: tuple(limits))
        case dim_transforms.SimplexTransform() if variable.dims[-1] == transform.core_dim:
            return transforms.simplex
        case dim_transforms.ZeroSumTransform(dims=dims) if variable.dims[-len(dims) :] == dims:
            return transforms.ZeroSumTransform(range(-len(dims), 0))
        case dim_transforms.DimTransform():
            raise UnsupportedModelError(
                f"The {transform.name} transform of {variable.name!r} cannot be read. Put its "
                "core dims last, or write the variable without pymc.dims."
            )
    return transform

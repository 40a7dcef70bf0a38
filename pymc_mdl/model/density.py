"""A model's joint density on flat arrays of points, in the coordinates that samplers use.

A point x holds the variables' values, raveled and joined. Its counterpart u has every bound
transformed away, and keeps integers as they are.
"""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import CircularTransform
from pytensor.gradient import NullTypeGradError, grad
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.on_points import OnPoints, graph_width, has_scan, is_costly, on_points
from pymc_mdl.model.remembering import remembering
from pymc_mdl.tensor.rewriting import quick_graphs, stabilised
from pymc_mdl.tensor.tangents import substitute


def transform_inputs(variable: FreeVariable) -> list[Variable]:
    return [] if variable.rv.owner is None else variable.rv.owner.inputs


def log_likelihood(description: ModelDescription) -> Variable:
    total = pt.zeros((), "float64")
    for observed in description.observed:
        terms = observed.logp
        if observed.name in description.present:
            terms = pt.switch(description.present[observed.name], terms, 0.0)
        total += terms.sum()
    return total + sum(p.value.sum() for p in description.potentials_with("likelihood"))


def _flat(graphs: Sequence[Variable]) -> Variable:
    return pt.concatenate(
        [pt.zeros(0, "float64"), *(pt.cast(g, "float64").ravel() for g in graphs)]
    )


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]


class Density:
    """The variables' priors times exp(`factor`) times exp(`likelihood`), unnormalised.

    With `as_sampled`, a transform that the user turned off stays off.
    """

    def __init__(
        self,
        description: ModelDescription,
        variables: Sequence[FreeVariable],
        factor: Variable,
        likelihood: Variable,
        as_sampled: bool = False,
    ) -> None:
        self.description, self.variables = description, list(variables)
        self.factor, self.likelihood = factor, likelihood
        self.transforms = [
            v.transform or (None if as_sampled else v.default_transform) for v in variables
        ]
        self.spans = _spans([v.size for v in variables])
        self.size = sum(v.size for v in variables)
        with quick_graphs():
            self._forwards = [
                t.forward(v.value, *transform_inputs(v)) if t else v.value
                for v, t in zip(variables, self.transforms, strict=True)
            ]
            inputs = [v.value for v in variables]
            shapes = on_points(description, inputs, self._forwards)(np.ones((1, self.size)))
            self._forward = on_points(description, inputs, [_flat(self._forwards)])
        self._inputs = [
            pt.TensorType(v.value.dtype, example.shape[1:])(v.name)
            for v, example in zip(variables, shapes, strict=True)
        ]
        sizes = [example.size for example in shapes]
        self.unconstrained_spans = _spans(sizes)
        self.names = np.repeat([v.name for v in variables], sizes)
        """The variable that each entry of u belongs to."""
        self.discrete = np.repeat([v.discrete for v in variables], sizes).astype(bool)
        last = [getattr(t, "transform_list", [t])[-1] for t in self.transforms]
        circular = [isinstance(t, CircularTransform) for t in last]
        self._circular = np.repeat(circular, sizes).astype(bool)
        self._centres = np.zeros(self._circular.sum())
        self.costly = is_costly(description, [likelihood])
        # One call of a black box then serves both the density and LOO.
        shared = [
            o for o in description.observed if self.costly and o.logp in ancestors([likelihood])
        ]
        self._pointwise = {f"logp of {o.name}": o.logp for o in shared}
        self._terms = ("prior", "likelihood", "jacobian", "edge", *self._pointwise)
        self._functions: dict[tuple[str, ...], OnPoints] = {}

    def _stabilised(self) -> list[Variable]:
        prior = self.factor + sum(v.logp.sum() for v in self.variables)
        return stabilised([prior, self.likelihood, *self._pointwise.values()])

    @cached_property
    def _graphs(self) -> dict[str, Variable]:
        values: dict[Variable, Variable] = {}
        jacobian = pt.zeros((), "float64")
        with quick_graphs():
            for variable, t, u in zip(self.variables, self.transforms, self._inputs, strict=True):
                value = u
                if t:
                    inputs = transform_inputs(variable)
                    graphs = [t.backward(u, *inputs), t.log_jac_det(u, *inputs).sum()]
                    value, term = substitute(graphs, values)
                    jacobian += term
                values[variable.value] = pt.cast(value, variable.value.dtype)
            # Far out, u rounds onto a bound, where the density cannot be told from x.
            edges = [f.sum() for f, t in zip(self._forwards, self.transforms, strict=True) if t]
            integers = [v.logp.sum() for v in self.variables if v.discrete]
            key = ("stabilised", self.factor, self.likelihood, *self.variables)
            natural = self.description.once(key, self._stabilised)
            natural = [*natural, _flat(edges).sum(), _flat(integers).sum()]
            graphs = substitute(natural, values)
            x = _flat(list(values.values()))
        names = ("prior", "likelihood", *self._pointwise, "edge", "integers")
        return dict(zip(names, graphs, strict=True), jacobian=jacobian, x=x)

    def _at(self, u: np.ndarray, *names: str) -> list[np.ndarray]:
        if names not in self._functions:
            graphs = [self._graphs[name] for name in names]
            function = on_points(self.description, self._inputs, graphs)
            is_kept = self.costly and names == self._terms
            self._functions[names] = remembering(function) if is_kept else function
        return self._functions[names](u)

    @cached_property
    def width(self) -> int:
        return max(graph_width(self.description, [self._graphs["likelihood"]]), self.size)

    @cached_property
    def score(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """The gradient of `log_density`, where there is one that is quick to evaluate."""
        # For a tiny model, building it takes longer than all the differences that it would save.
        if self.size <= 8 and self.width <= 200 and not self.costly:
            return None
        total = sum(self._graphs[name] for name in ("prior", "likelihood", "jacobian"))
        if self.discrete.any() or has_scan([total]):
            return None
        try:
            with quick_graphs(), warnings.catch_warnings(action="ignore"):
                slopes = _flat(grad(total, self._inputs, disconnected_inputs="ignore"))
        except (NullTypeGradError, NotImplementedError):
            return None
        function = on_points(self.description, self._inputs, [slopes])
        return lambda u: function(u)[0]

    def centred_on(self, x: np.ndarray) -> Self:
        """The same density, with each circle cut open opposite to where the points lie."""
        if not self._circular.any():
            return self
        centred = copy.copy(self)
        angles = self.unconstrain(x)[:, self._circular]
        centred._centres = np.angle(np.nansum(np.exp(1j * angles), axis=0))
        return centred

    def unconstrain(self, x: np.ndarray) -> np.ndarray:
        return self.wrapped(self._forward(x)[0])

    def wrapped(self, u: np.ndarray) -> np.ndarray:
        """Bring the angles within half a turn of their centres, in place."""
        with np.errstate(invalid="ignore"):
            turned = (u[:, self._circular] - self._centres + np.pi) % (2 * np.pi)
        u[:, self._circular] = turned - np.pi + self._centres
        return u

    def constrain(self, u: np.ndarray) -> np.ndarray:
        return self._at(u, "x")[0]

    def terms(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log joint density of x, the log likelihood within it, and ln |dx/du|."""
        if self.discrete.any():
            # An integer outside its support may be used as an index, so it goes no further.
            possible = np.isfinite(self._at(u, "integers")[0])
            results = np.full((4, len(u)), -np.inf)
            if possible.any():
                results[:, possible] = self._at(u[possible], *self._terms)[:4]
            prior, likelihood, jacobian, edge = results
        else:
            prior, likelihood, jacobian, edge = self._at(u, *self._terms)[:4]
        with np.errstate(invalid="ignore"):
            joint = prior + likelihood
            inside = np.isfinite(joint + jacobian + edge)
        inside &= (np.abs(u[:, self._circular] - self._centres) <= np.pi).all(1)
        return np.where(inside, joint, -np.inf), likelihood, np.where(inside, jacobian, 0.0)

    def pointwise(self, x: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        """The named observed variables' log densities, which a costly density keeps."""
        found = dict(zip(self._terms, self._at(self.unconstrain(x), *self._terms), strict=True))
        return [found[f"logp of {name}"] for name in names]

    def log_density(self, u: np.ndarray) -> np.ndarray:
        joint, _, jacobian = self.terms(u)
        return joint + jacobian

    def reached(self, x: np.ndarray) -> np.ndarray:
        """For each entry, whether the transforms can give that value."""
        return np.isclose(self.constrain(self.unconstrain(x)), x, rtol=1e-4, atol=1e-6)

    def at_values(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log joint density and the log likelihood at x."""
        joint, likelihood, _ = self.terms(self.unconstrain(x))
        return np.where(self.reached(x).all(1), joint, -np.inf), likelihood

    def entries_of(self, variables: Sequence[FreeVariable]) -> np.ndarray:
        """A mask of the variables' entries in x."""
        return np.repeat([v in variables for v in self.variables], [v.size for v in self.variables])

    def flatten(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """x from each variable's (point, *shape) draws."""
        columns = [draws[v.name].reshape(len(draws[v.name]), v.size) for v in self.variables]
        return np.concatenate(columns, axis=1, dtype=float)

    def split(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return {
            v.name: x[:, span].reshape(len(x), *v.shape)
            for v, span in zip(self.variables, self.spans, strict=True)
        }


@quick_graphs()
def joint_density(
    description: ModelDescription, variables: Sequence[FreeVariable], as_sampled: bool = False
) -> Density:
    def graphs() -> tuple[Variable, Variable]:
        potentials = description.potentials_with("constraint", "prior")
        factor = sum((p.value.sum() for p in potentials), pt.zeros((), "float64"))
        return factor, log_likelihood(description)

    # Participants of one design then share the rewriting, which takes longer than the draws.
    masks = [(name, x.shape, x.tobytes()) for name, x in description.present.items()]
    key = ("joint", *description.observed, *description.potentials, *masks)
    factor, likelihood = description.once(key, graphs)
    return Density(description, variables, factor, likelihood, as_sampled)

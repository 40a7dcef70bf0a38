"""Random draws from a model's own graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pymc.distributions.continuous import FlatRV, HalfFlatRV, InterpolatedRV
from pymc.distributions.multivariate import CARRV, StickBreakingWeightsRV
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.basic import DirichletRV
from pytensor.tensor.random.type import RandomType
from scipy import special

from pymc_mdl.core.errors import ImproperPriorError, UnsupportedModelError
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.tensor.batched import Program, RandomStream, batch, unbatch
from pymc_mdl.tensor.batched.axes import static
from pymc_mdl.tensor.batched.performed import looped
from pymc_mdl.tensor.batched.rules import kernel_for, plain_kernel

type Sampler = Callable[..., np.ndarray]


def with_ancestors(
    description: ModelDescription, variables: Sequence[FreeVariable]
) -> list[FreeVariable]:
    """The variables and all that their priors depend on, parents first."""
    needed = set(variables)
    for variable in reversed(description.free):
        if variable in needed:
            needed.update(description.depended_on([variable.rv]))
    return [variable for variable in description.free if variable in needed]


@plain_kernel(DirichletRV, checked=False)
def _dirichlet_draws(
    op: DirichletRV, stream: RandomStream, size: np.ndarray | None, a: np.ndarray
) -> Any:
    """PyTensor draws one vector at a time."""
    if not (a >= 0).all():
        raise ValueError("A Dirichlet's concentrations cannot be negative.")
    each = a.shape[:-3] if size is None else tuple(static(size))
    shape = (*each, a.shape[-3], 1, stream.count)
    # Gamma(a) is Gamma(a + 1) · U^(1/a), whose log does not underflow however small a is.
    logs = np.log(stream.rng.gamma(a + 1.0, size=shape))
    logs -= stream.rng.standard_exponential(shape) / a
    return stream, special.softmax(logs, axis=-3).astype(op.dtype, copy=False)


@plain_kernel(StickBreakingWeightsRV, checked=False)
def _stick_breaking_draws(
    op: StickBreakingWeightsRV,
    stream: RandomStream,
    size: Any,
    alpha: np.ndarray,
    sticks: np.ndarray,
) -> Any:
    """PyMC takes one number of sticks, and not one for each draw."""
    each = alpha.shape[:-2] if size is None else tuple(static(size))
    shape = (*each, 1, stream.count)
    draws = op.rng_fn(stream.rng, np.broadcast_to(alpha, shape), sticks, shape)
    return stream, np.moveaxis(draws, -1, -3).astype(op.dtype, copy=False)


kernel_for.register(InterpolatedRV, looped)


@plain_kernel(CARRV, checked=False)
def _car_draws(
    op: CARRV, stream: RandomStream, size: Any, mu: np.ndarray, *parameters: np.ndarray
) -> Any:
    """PyMC draws for one α and τ at a time, and with the square of its density's covariance."""
    adjacency, alpha, tau, _ = parameters
    links = np.moveaxis(adjacency.reshape(*adjacency.shape[-4:-2], -1), -1, 0)
    roots = np.sqrt(links.sum(-1, keepdims=True))
    spectrum, axes = np.linalg.eigh(links / roots / roots.mT)
    each = mu.shape[:-3] if size is None else tuple(static(size))
    noise = stream.rng.normal(size=(*each, stream.count, spectrum.shape[-1]))
    noise /= np.sqrt(tau.reshape(-1, 1) * (1 - alpha.reshape(-1, 1) * spectrum))
    centred = np.einsum("...ij,...j->...i", axes / roots, noise)
    return stream, (mu + centred.mT[..., None, :]).astype(op.dtype, copy=False)


def sampler(
    description: ModelDescription, name: str, rv: Variable, inputs: Sequence[Variable]
) -> Sampler:
    """``draw(rng, count, *batched inputs)``, giving one draw of `rv` a point, points first."""
    streams = [x for x in ancestors([rv]) if x.owner is None and isinstance(x.type, RandomType)]
    program = description.once(("draw", name, tuple(inputs)), lambda: Program([rv]))
    function = program.bind([*inputs, *streams], description.values)

    def draw(rng: np.random.Generator, count: int, *arrays: np.ndarray) -> np.ndarray:
        try:
            [result] = function(*arrays, *[RandomStream(rng, count)] * len(streams))
        except NotImplementedError as error:
            raise UnsupportedModelError(
                f"No random draws can be made of {name!r}. Give its CustomDist random= or dist=."
            ) from error
        return unbatch(result, count)

    return draw


def prior_draws(
    description: ModelDescription,
    variables: Sequence[FreeVariable],
    count: int,
    rng: np.random.Generator,
    given: Mapping[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """Draws of the variables and their parents, ignoring transforms and Potentials.

    Where the parents' draws are `given`, only the variables themselves are drawn.
    """
    draws = dict(given or {})
    for variable in variables if given else with_ancestors(description, variables):
        if variable.rv.owner is None or isinstance(variable.rv.owner.op, FlatRV | HalfFlatRV):
            raise ImproperPriorError(
                f"{variable.name!r} has an improper prior. Give it a proper one, such as a wide "
                "Normal or a Uniform."
            )
        parents = description.depended_on([variable.rv])
        draw = sampler(description, variable.name, variable.rv, [p.value for p in parents])
        draws[variable.name] = draw(rng, count, *(batch(draws[p.name]) for p in parents))
    return draws

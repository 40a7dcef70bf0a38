"""The Op that gives a factor of the score's second moments at each value of its parameters."""

import warnings
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.op import Op
from pytensor.graph.traversal import toposort

from pymc_mdl.fisher.generic.landmarks import Anchored
from pymc_mdl.fisher.generic.quadrature import Integrand, Outcomes, score_moments
from pymc_mdl.tensor.batched import Program
from pymc_mdl.tensor.batched.performed import Kernel, unchecked
from pymc_mdl.tensor.batched.rules import kernel_for
from pymc_mdl.tensor.tangents import Direction, or_zero, substitute

SCORE_TOLERANCE = 1e-4
_POINTS_AT_ONCE = 1024
_VALUES_AT_ONCE = 2**14


class _Staged:
    """Formulas in y, split so that what does not involve y is computed once a parameter point."""

    def __init__(
        self, density: Anchored, parameters: Sequence[Variable], outputs: Sequence[Variable]
    ) -> None:
        varying = {density.anchor, density.offset}
        needed = list(outputs)
        for node in toposort(outputs):
            if not varying.isdisjoint(node.inputs):
                varying.update(node.outputs)
                needed += node.inputs
        shared = [x for x in needed if x not in varying and not isinstance(x, Constant)]
        # Equal expressions share an input, so that what follows from them is computed once too.
        slots = Program(shared).outputs
        distinct = dict(zip(slots, shared, strict=True))
        inputs = {slot: x.type() for slot, x in distinct.items()}
        self.prepare = Program(list(distinct.values())).bind(parameters, {})
        replaced = substitute(outputs, {x: inputs[s] for x, s in zip(shared, slots, strict=True)})
        self.finish = Program(replaced).bind([density.anchor, density.offset, *inputs.values()], {})
        self.size = len(outputs)

    def at(self, points: np.ndarray) -> partial[np.ndarray]:
        return partial(self._evaluate, self.prepare(*points[:, None]))

    def _evaluate(
        self, shared: list[np.ndarray], point: np.ndarray, anchor: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        values = np.empty((self.size, *offsets.shape))
        step = max(_VALUES_AT_ONCE // len(offsets), 1)
        for block in (slice(start, start + step) for start in range(0, len(point), step)):
            own = [x if x.shape[-1] == 1 else x.take(point[block], axis=-1) for x in shared]
            results = self.finish(anchor[None, block], offsets[:, block], *own)
            for row, result in zip(values, results, strict=True):
                row[:, block] = result
        return values


class ScoreMoments(Op):
    """From scalar parameters to the m columns of R, with RᵀR = E[s sᵀ], and the m means of s."""

    def __init__(
        self,
        density: Anchored,
        parameters: list[Variable],
        moving: list[Variable],
        supports: Sequence[Outcomes],
    ) -> None:
        self.size, self.supports = len(moving), supports
        one = pt.constant(np.float64(1))
        scores = [or_zero(Direction({x: one})(density.logp)[0], one) for x in moving]
        self.scores = _Staged(density, parameters, [density.logp, *scores])
        self.components = [_Staged(density, parameters, [x]) for x in density.components]
        self.anchor_count = len(density.anchors)
        self.landmarks = Program([*density.anchors, *density.atoms]).bind(parameters, {})
        outputs = ["(m)"] * self.size + ["()"] * self.size
        self.gufunc_signature = f"{','.join(['()'] * len(parameters))}->{','.join(outputs)}"

    def make_node(self, *parameters: Variable) -> Apply:
        shapes = self.infer_shape(None, None)
        outputs = [pt.tensor(dtype="float64", shape=shape) for shape in shapes]
        return Apply(self, [pt.as_tensor(x) for x in parameters], outputs)

    def infer_shape(self, *_: Any) -> list[tuple[int, ...]]:
        return [(self.size,)] * self.size + [()] * self.size

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, result in zip(storage, self.evaluate(*inputs), strict=True):
            cell[0] = np.asarray(result)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> list[Variable]:
        reason = (
            "Information by quadrature has no gradient. Add a closed form with register_fisher."
        )
        return [grad_not_implemented(self, i, x, reason) for i, x in enumerate(inputs)]

    def evaluate(self, *parameters: np.ndarray) -> list[np.ndarray]:
        """The outputs, with the parameters' broadcast shape as their last axes."""
        points, which = distinct_points(parameters)
        blocks = np.array_split(points, max(points.shape[1] // _POINTS_AT_ONCE, 1), axis=1)
        with np.errstate(all="ignore"):
            moments = np.concatenate([self._moments(block) for block in blocks], axis=-1)
            outputs = [*_lower_factor(moments[1:, 1:]), *moments[0, 1:]]
        return [x[..., which] for x in outputs]

    def _moments(self, points: np.ndarray) -> np.ndarray:
        """On the first support that holds a mass of one."""
        moments = np.full((self.size + 1, self.size + 1, points.shape[1]), np.nan)
        for support in self.supports:
            if (pending := np.isnan(moments[0, 0])).any():
                moments[..., pending] = score_moments(self.integrand(support, points[:, pending]))
        return moments

    def integrand(self, support: Outcomes, points: np.ndarray) -> Integrand:
        points = np.ascontiguousarray(points)
        marks = np.vstack([np.resize(x, points.shape[1]) for x in self.landmarks(*points[:, None])])
        components = [staged.at(points) for staged in self.components]
        anchors, atoms = np.split(marks.astype(float), [self.anchor_count])
        scores = self.scores.at(points)
        return Integrand(scores, components, self.size + 1, anchors, atoms, support)


def distinct_points(parameters: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """As (parameter, point), and which of them each entry of the broadcast parameters is."""
    arrays = np.array(np.broadcast_arrays(*parameters), dtype=float)
    flat = np.ascontiguousarray(arrays.reshape(len(arrays), -1).T)
    _, first, which = np.unique(
        flat.view(f"V{8 * len(arrays)}").ravel(), return_index=True, return_inverse=True
    )
    return flat[first].T, which.reshape(arrays.shape[1:])


def _lower_factor(matrices: np.ndarray) -> np.ndarray:
    """Cholesky's factor of each (m, m, ·) matrix, with a column of zeros where it is singular."""
    lower = np.zeros_like(matrices)
    for i in range(len(matrices)):
        column = matrices[i:, i] - np.einsum("rjp,jp->rp", lower[i:, :i], lower[i, :i])
        lower[i:, i] = np.where(column[0] <= 1e-14 * matrices[i, i], 0, column / np.sqrt(column[0]))
    return lower


@kernel_for.register(ScoreMoments)
def _batched(op: ScoreMoments, node: Apply) -> Kernel:
    return unchecked(partial(op.evaluate))


@cache
def allow_compilation() -> None:
    """Tell the Numba backend, which is slow to import, that the Op is meant to call NumPy."""
    from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify

    @numba_funcify.register(ScoreMoments)
    def _through_python(op: ScoreMoments, node: Apply, **kwargs: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return generate_fallback_impl(op, node, **kwargs)

"""Compares what a kernel gave with PyTensor's own evaluation, at a few points of its batch."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial, singledispatch
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.linalg.solvers.general import Solve
from pytensor.tensor.utils import import_func_from_string
from scipy.linalg import LinAlgWarning

from pymc_mdl.core.errors import MDLWarning
from pymc_mdl.tensor.batched.axes import batch_shape, spread
from pymc_mdl.tensor.batched.performed import Kernel, at_cell, looped, performed

POINTS = 3
"""Each step of a program is compared at this many points."""
_ENTRIES_AN_AXIS = 6
_LONG = 2**14
"""A step with this many entries a point is compared at one point a batch."""
_MOST_OPERANDS = 31
"""PyTensor evaluates a longer sum or product only by compiling it."""
_ROUNDINGS = 1000
"""How many rounding errors may separate two correct algorithms."""

type Reference = Callable[[Sequence[Any]], list[Any]]


@singledispatch
def reference_for(op: Any, node: Apply) -> tuple[Reference, Callable[[], Kernel]]:
    """PyTensor's outputs at one point, and a maker of the kernel to fall back on."""
    return partial(performed, node), partial(looped, op, node)


@reference_for.register(Elemwise)
def _elemwise(op: Any, node: Apply) -> tuple[Reference, Callable[[], Kernel]]:
    on_any_shape = _on_scalars(op, tuple(x.type.dtype for x in node.inputs))
    return partial(performed, on_any_shape), partial(looped, op, node)


@reference_for.register(Solve)
def _solve(op: Any, node: Apply) -> tuple[Reference, Callable[[], Kernel]]:
    def quietly(inputs: Sequence[Any]) -> list[Any]:
        if not np.isfinite(inputs[0]).all():
            raise np.linalg.LinAlgError("LAPACK's result for such a matrix is arbitrary.")
        # Searches try ill-conditioned matrices, which is no concern of the user's.
        with warnings.catch_warnings(action="ignore", category=LinAlgWarning):
            return performed(node, inputs)

    return quietly, partial(looped, op, node)


@lru_cache(maxsize=256)
def _on_scalars(op: Elemwise, dtypes: tuple[str, ...]) -> Apply:
    node = op.make_node(*(pt.scalar(dtype=dtype) for dtype in dtypes))
    op.prepare_node(node, None, None, "py")
    return node


_imported = cache(import_func_from_string)


def needs_check(kernel: Kernel, node: Apply) -> bool:
    op = node.op
    if isinstance(op, Elemwise) and len(node.inputs) > _MOST_OPERANDS:
        return False
    if isinstance(kernel, np.ufunc) and (spec := getattr(op, "nfunc_spec", None)):
        return kernel is not _imported(spec[0])
    return not hasattr(kernel, "unchecked")


def replacement(
    node: Apply, inputs: Sequence[Any], outputs: Sequence[np.ndarray], count: int
) -> Kernel | None:
    """None if the outputs are PyTensor's at up to `count` points, else a kernel whose are."""
    reference, fallback = reference_for(node.op, node)
    for own_inputs, own_outputs in _samples(node, inputs, outputs, count):
        if not _agrees(reference, own_inputs, own_outputs):
            warnings.warn(
                f"The fast evaluation of {node.op} differs from PyTensor's, so PyTensor's is used "
                "instead, which is slower. Please report this.",
                MDLWarning,
                stacklevel=2,
            )
            return fallback()
    return None


def _samples(
    node: Apply, inputs: Sequence[Any], outputs: Sequence[np.ndarray], count: int
) -> list[tuple[list[Any], list[Any]]]:
    if isinstance(node.op, Elemwise):
        # Some entries are enough, which matters where PyTensor loops over them in Python.
        shape = np.broadcast(*inputs).shape
        some = tuple(slice(None, None, length // _ENTRIES_AN_AXIS + 1) for length in shape)
        if outputs[0].shape[-2:] != shape[-2:]:
            outputs = [spread(y, shape[-2:]) for y in outputs]
        return [([x[some] for x in inputs], [y[some] for y in outputs])]
    directions, points = batch_shape(inputs)
    count = 1 if outputs[0].size > _LONG * directions * points else count
    cells = [(directions - 1, points - 1), (directions // 2, points // 2), (0, 0)]
    return [
        ([at_cell(x, *cell) for x in inputs], [at_cell(y, *cell) for y in outputs])
        for cell in list(dict.fromkeys(cells))[:count]
    ]


def _agrees(reference: Reference, inputs: list[Any], outputs: list[np.ndarray]) -> bool:
    try:
        return all(
            _identical(ours, theirs) or _within_rounding(reference, inputs, position, ours, theirs)
            for position, (ours, theirs) in enumerate(zip(outputs, reference(inputs), strict=True))
        )
    except np.linalg.LinAlgError:
        # A matrix at or past the edge of the Op's domain has no value to compare with.
        return True


def _identical(ours: np.ndarray, theirs: Any) -> bool:
    theirs = np.asarray(theirs)
    return ours.shape == theirs.shape and ours.tobytes() == theirs.tobytes()


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    gap = abs(a.astype(complex) - b)
    return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))


def _within_rounding(
    reference: Reference, inputs: list[Any], position: int, ours: np.ndarray, theirs: Any
) -> bool:
    """Relative to each entry, or else to how far rounding in the inputs moves PyTensor's value."""
    theirs = np.asarray(theirs)
    if ours.shape != theirs.shape:
        # PyTensor's solvers mark a failure with NaN of the matrix's shape.
        return bool(np.isnan(theirs).all())
    if theirs.dtype.kind not in "fc":
        return bool((ours == theirs).all())
    floats = {
        i: x for i, x in enumerate(inputs) if isinstance(x, np.ndarray) and x.dtype.kind in "fc"
    }
    limits = min((np.finfo(x.dtype) for x in (theirs, *floats.values())), key=lambda f: f.bits)
    if (abs(ours - theirs) < np.sqrt(limits.eps) * abs(theirs) + limits.tiny / limits.eps).all():
        return True
    excess = _distance(ours, theirs) - np.sqrt(limits.eps) * np.nan_to_num(abs(theirs), posinf=0)
    if not all(np.isfinite(x).all() for x in floats.values()):
        excess = np.where(np.isnan(ours) | np.isnan(theirs), 0.0, excess)
    rounding, rng = _ROUNDINGS * limits.eps, np.random.default_rng(0)
    largest = max((abs(x[np.isfinite(x)]).max(initial=0) for x in floats.values()), default=0)
    allowed = rounding * largest
    for _ in range(2):
        if excess.max() <= allowed:
            break
        shaken = list(inputs)
        for i, x in floats.items():
            shaken[i] = np.asarray(x * (1 + rounding * rng.normal(size=x.shape)), x.dtype)
        moved = np.asarray(reference(shaken)[position])
        allowed += _distance(moved, theirs).max() if moved.shape == theirs.shape else np.inf
    return bool(excess.max() <= allowed)

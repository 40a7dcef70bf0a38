"""Reads a CustomDist of two columns that was given no ``signature`` as the vector that it is."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV
from pytensor.graph.basic import Variable

from pymc_mdl.model.private import has_own_draws, logp_rule


def as_pairs(rv: Variable, data: np.ndarray) -> Variable:
    """With one logp a row, if that is what its own gives. PyMC pads each parameter to (1, ·)."""
    op = rv.owner.op
    if not isinstance(op, CustomDistRV) or op.ndim_supp or any(op.ndims_params):
        return rv
    rng, size, *parameters = rv.owner.inputs
    is_padded = getattr(size.type, "shape", None) == (2,) and all(
        x.type.shape[:1] == (1,) for x in parameters
    )
    if data.shape[1:] != (2,) or len(data) == 2 or not is_padded:
        return rv
    try:
        logp = logp_rule(op, [pt.tensor(dtype=rv.dtype, shape=data.shape)], rng, size, *parameters)
    except Exception:  # The user's own logp, whose fault is reported where it is needed.
        return rv
    if logp.type.shape not in ((len(data),), (1, len(data))):
        return rv

    random = type(op)._random_fn

    def draw(*arguments: Any, rng: np.random.Generator, size: Any) -> np.ndarray:
        return random(*(x[..., None, :] for x in arguments), rng=rng, size=(*size, 2))

    signature = ",".join(["()"] * len(parameters)) + "->(2)"
    own = draw if has_own_draws(op) else random
    kind: Any = type(
        type(op).__name__,
        (type(op),),
        {"signature": signature, "_random_fn": staticmethod(own)},
    )

    @logp_rule.register(kind)
    def _logp(
        _: Any, values: list[Variable], rng: Any, size: Any, *row: Variable, **__: Any
    ) -> Any:
        logp = logp_rule(op, values, rng, size, *(x[None] for x in row))
        return logp[0] if logp.ndim == 2 else logp

    return kind().make_node(rng, size[:1], *(x[0] for x in parameters)).out

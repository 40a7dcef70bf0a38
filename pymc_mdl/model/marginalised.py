"""Variables from ``pymc_extras.marginalize``, which have another variable summed out of them."""

from typing import Any

from pytensor.graph.basic import Variable

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.tensor.ops import op_of


def is_marginalised(rv: Variable) -> bool:
    return hasattr(op_of(rv), "marginalized_name")


def check_marginalised(model: Any, rv: Variable) -> None:
    """Refuse the layouts in which a log density would be taken for that of other entries."""
    op = rv.owner.op
    remedy = "or pass the model as it was before marginalize, for its evidence and LOO."
    if op.n_dependent_rvs > 1:
        names = ", ".join(repr(x.name) for x in model.basic_RVs if x.owner is rv.owner)
        raise UnsupportedModelError(
            f"With {op.marginalized_name!r} summed out, {names} have only a joint density. Stack "
            f"them in one variable and drop missing values, {remedy}"
        )
    [links] = getattr(op, "dims_connections", [()])
    is_summed = [link is None for link in links]
    if rv in model.observed_RVs and is_summed != sorted(is_summed):
        raise UnsupportedModelError(
            f"The axes that {rv.name!r} shares with {op.marginalized_name!r} are not its first. "
            f"Transpose the data, {remedy}"
        )

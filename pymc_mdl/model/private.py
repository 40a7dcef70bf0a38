"""PyMC's private names, which may move in any release. No other file imports them."""

from typing import Any

from pymc.dims.distributions import censored, core
from pymc.distributions.distribution import _support_point
from pymc.distributions.mixture import _HurdleRV as HurdleRV
from pymc.distributions.multivariate import _LKJCholeskyCovRV as LKJCholeskyCovRV
from pymc.distributions.shape_utils import _change_dist_size
from pymc.distributions.transforms import _default_transform as transform_rule
from pymc.distributions.truncated import _truncated
from pymc.logprob.abstract import _icdf, _logccdf, _logcdf
from pymc.logprob.abstract import _logprob as logp_rule

from pymc_mdl.core import packing
from pymc_mdl.model.wrappers import is_from

__all__ = ["HurdleRV", "LKJCholeskyCovRV", "logp_rule", "transform_rule"]


class _Absent:
    """Stands for an Op that this release does not have, so that nothing is an instance of it."""


DimCensoredRV: Any = getattr(censored, "DimCensoredRV", _Absent)
DimSymbolicRandomVariable: Any = getattr(core, "DimSymbolicRandomVariable", _Absent)

# A CustomDist, or a distribution defined in a notebook, is known only through these.
packing.dispatchers += [logp_rule, _logcdf, _logccdf, _icdf, _truncated]
packing.dispatchers += [_support_point, _change_dist_size, transform_rule]


def has_own_draws(op: object) -> bool:
    """Whether a CustomDist was given ``random=`` or ``dist=``."""
    name = getattr(getattr(op, "_random_fn", None), "__qualname__", "")
    return not (name.startswith("default_not_implemented") or is_from("hssm", op))

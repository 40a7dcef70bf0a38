"""Refuses the densities that are wrong in the older PyMC which pymc-extras needs."""

import re
from typing import Any

import pymc as pm
from pymc.distributions.censored import CensoredRV
from pymc.distributions.multivariate import LKJCorrRV
from pytensor.graph.basic import Apply
from pytensor.graph.traversal import toposort

from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.model.private import LKJCholeskyCovRV
from pymc_mdl.tensor.ops import op_of

CORRECTED_IN = (6, 5, 1)


def _fault(node: Apply) -> str | None:
    if isinstance(node.op, LKJCorrRV | LKJCholeskyCovRV):
        return "an LKJ distribution"
    is_censored = isinstance(node.op, CensoredRV)
    base = op_of(node.inputs[0]) if is_censored else getattr(node.op, "base_rv_op", None)
    if isinstance(base, pm.Wald.rv_type | pm.DiscreteUniform.rv_type):
        return "a censored or truncated Wald or DiscreteUniform"
    return None


def check_release(model: Any) -> None:
    if tuple(map(int, re.findall(r"\d+", pm.__version__)[:3])) >= CORRECTED_IN:
        return
    for fault in filter(None, map(_fault, toposort(model.basic_RVs))):
        raise UnsupportedModelError(
            f"The model has {fault}, whose density is wrong in PyMC {pm.__version__}. Upgrade to "
            f"PyMC {'.'.join(map(str, CORRECTED_IN))} or later."
        )

"""Recognises effects that are written as a free scale, or Cholesky factor, times variates.

Such a scale does nothing without the variates, and whatever it does they could do in its place.
"""

import numpy as np
from pymc.distributions.transforms import Ordered, ZeroSumTransform
from pytensor.graph.basic import Variable
from scipy import sparse
from scipy.sparse.linalg import lsqr

from pymc_mdl.model.coordinates import support_transforms
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.on_points import is_costly
from pymc_mdl.model.slopes import Slopes, parameters_of
from pymc_mdl.tensor.tangents import NoDerivativeError

MOST_ENTRIES = 2e8
"""Of one variable's Jacobian."""


def scaled_variates(description: ModelDescription, rvs: tuple[Variable, ...]) -> set[FreeVariable]:
    """Those behind the parameters of some distributions."""
    used = [v for v in description.depended_on(rvs) if not (v.discrete or v.imputed)]
    variates = [v for v in used if v.size > 1 and _is_standard(description, v)]
    scales = [v for v in used if any(v.size < other.size for other in variates)]
    graphs = [x for rv in rvs for x in parameters_of(rv)]
    if not scales or is_costly(description, graphs):
        return set()
    try:
        slopes = Slopes(description, graphs)
    except NoDerivativeError:
        return set()
    found: set[FreeVariable] = set()
    for scale in scales:
        larger = [v for v in variates if scale.size < v.size <= MOST_ENTRIES / slopes.rows]
        if not larger or not (idle := np.flatnonzero(~slopes.acts(scale, larger))).size:
            continue
        partners = [v for v in larger if slopes.acts(scale, set(larger) - {v})[idle].any()]
        if partners and not found.issuperset(partners):
            span = sparse.hstack([slopes.of(v) for v in partners], "csc")
            if any(_is_absorbed(span, x) for x in slopes.of(scale)[:, idle].T.toarray()):
                found.update(partners)
    return found


def _is_standard(description: ModelDescription, variable: FreeVariable) -> bool:
    """Whether it takes any real value, whatever the other variables are."""
    is_real = all(isinstance(t, ZeroSumTransform | Ordered) for t in support_transforms(variable))
    return is_real and not description.depended_on([variable.rv])


def _is_absorbed(span: sparse.csc_array, column: np.ndarray) -> bool:
    """Whether several of the span's columns together, and no single one, make up this one."""
    lengths = np.sqrt(span.power(2).sum(0))
    span = span[:, lengths > 0] / lengths[lengths > 0]
    if not (column.any() and span.shape[1]):
        return False
    column = column / np.linalg.norm(column)
    shares = lsqr(span, column, atol=1e-12, btol=1e-12, conlim=1e12, iter_lim=2000)[0]
    return np.linalg.norm(span @ shares - column) < 1e-7 and (abs(shares) > 1e-6).sum() > 1

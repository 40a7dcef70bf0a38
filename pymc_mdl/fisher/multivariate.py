"""Closed forms for distributions of a vector."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from pymc_mdl.fisher import special
from pymc_mdl.fisher.parts import parameters
from pymc_mdl.fisher.registry import factor_rule
from pymc_mdl.fisher.rules import side_by_side
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.tensor.tangents import Direction, Tangent, or_zero


@factor_rule.register(pm.Dirichlet.rv_type)
def _dirichlet(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    [a] = parameters(observed.rv)
    [slope] = direction(a)
    if slope is None:
        return None
    each, total = special.trigamma(a), slope.sum(-1, keepdims=True)
    shares = 1 / (each * (1 / each).sum(-1, keepdims=True))
    on_total = pt.sqrt(special.dirichlet_total_information(a))[..., None]
    return side_by_side([pt.sqrt(each) * (slope - shares * total), on_total * total])


def _whitened(mu: Variable, covariance: Variable, direction: Direction) -> tuple[Tangent, Tangent]:
    """L⁻¹ dμ and L⁻¹ dΣ L⁻ᵀ, with Σ = L Lᵀ."""
    d_mu, d_covariance = direction(mu, covariance)
    lower = pt.linalg.cholesky(pt.cast(covariance, "float64"))
    identity = pt.eye(covariance.shape[-1], dtype="float64")
    inverse = pt.linalg.solve_triangular(lower, identity, lower=True, b_ndim=2)
    return (
        None if d_mu is None else (inverse @ d_mu[..., None]).sum(-1),
        None if d_covariance is None else inverse @ d_covariance @ inverse.mT,
    )


def _half_square_factor(symmetric: Variable) -> Variable:
    """The distinct entries of W, weighted so that their squares add up to tr(W²) / 2."""
    size = symmetric.type.shape[-1]
    rows, columns = np.tril_indices(size) if size else pt.tril_indices(symmetric.shape[-1])
    return symmetric[..., rows, columns] * pt.switch(pt.eq(rows, columns), np.sqrt(0.5), 1.0)


@factor_rule.register(pm.MvNormal.rv_type)
def _normal(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    mu, covariance = parameters(observed.rv)
    location, spread = _whitened(mu, covariance, direction)
    return side_by_side([location, None if spread is None else _half_square_factor(spread)])


@factor_rule.register(pm.MvStudentT.rv_type)
def _student_t(op: Any, observed: ObservedVariable, direction: Direction) -> Variable | None:
    nu, mu, scale = parameters(observed.rv)
    location, spread = _whitened(mu, scale, direction)
    nu = pt.cast(nu, "float64")[..., None]
    [d_nu] = direction(nu)
    size = scale.shape[-1].astype("float64")
    shrinkage = pt.sqrt((nu + size) / (nu + size + 2))
    parts = [None if location is None else shrinkage * location]
    trace = 0.0
    if spread is not None:
        trace = pt.diagonal(spread, axis1=-2, axis2=-1).sum(-1, keepdims=True)
        shape = spread - trace[..., None] / size * pt.eye(scale.shape[-1])
        parts.append(shrinkage * _half_square_factor(shape))
    if d_nu is not None:
        parts.append(pt.sqrt(special.degrees_of_freedom_information(nu, size)) * d_nu)
    if spread is not None or d_nu is not None:
        width = trace - 2 * size * or_zero(d_nu, nu) / (nu * (nu + size))
        parts.append(pt.sqrt(nu / (2 * size * (nu + size + 2))) * width)
    return side_by_side(parts)

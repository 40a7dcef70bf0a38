"""Information by SciPy alone, and models whose parameters are a distribution's own keywords."""

from itertools import pairwise

import numpy as np
import pymc as pm
from scipy import integrate

from pymc_mdl.fisher import fisher_information
from pymc_mdl.model.reading import read_model
from pymc_mdl.tensor.tangents import Direction


def model_of(distribution, point, observed=1):
    """`distribution` makes a named variable from keywords, each of which is free here."""
    with pm.Model() as model:
        free = {name: pm.Flat(name, shape=np.shape(value)) for name, value in point.items()}
        distribution("y", **free, observed=observed)
    return model


def information(distribution, point, observed=1):
    return fisher_information(model_of(distribution, point, observed), point).values


def batch_information(model, points, factor_of):
    """One observation's matrix at each row of `points`, for a model of scalar parameters."""
    description = read_model(model)
    seeds = {variable.value: variable.value.type() for variable in description.free}
    factor = factor_of(description.observed[0], Direction(seeds))
    function = description.compile([*seeds, *seeds.values()], [factor])
    axes = np.eye(len(seeds))[..., None]
    [rows] = function(*np.transpose(points)[:, None], *axes)
    rows = np.broadcast_to(rows, (*rows.shape[:-2], len(seeds), len(points)))
    rows = rows.reshape(-1, *rows.shape[-2:])
    return np.einsum("mip,mjp->pij", rows, rows)


def jacobian(function, values):
    """Central differences of the fourth order, with the parameters on a last axis."""
    values = np.array(values, dtype=float)
    steps = np.diag(1e-4 * np.where(values == 0, 1, abs(values)))
    return np.stack(
        [
            sum(w * function(*(values + j * step)) for j, w in {-2: 1, -1: -8, 1: 8, 2: -1}.items())
            / (12 * step.sum())
            for step in steps
        ],
        axis=-1,
    )


def expected_outer_score(logp, values, *, over=(), summed=()):
    """An integral between successive entries of `over`, plus a sum over `summed`."""

    def outer(y):
        with np.errstate(all="ignore"):
            score = jacobian(lambda *theta: logp(y, *theta), values)
            density = np.exp(logp(y, *values))[..., None, None]
            return np.where(density > 1e-100, density * score[..., None] * score[..., None, :], 0)

    def integral(low, high):
        sign, low, high = (-1, -high, -low) if low == -np.inf else (1, low, high)
        found = integrate.cubature(lambda y: outer(sign * y[:, 0]), [low], [high], atol=1e-9)
        return found.estimate

    pieces = [integral(low, high) for low, high in pairwise(over)]
    return sum(pieces) + (outer(np.array(summed)).sum(0) if len(summed) else 0)


def assert_same_information(actual, expected, tolerance=1e-6):
    """Entry by entry, relative to the diagonal."""
    scale = np.sqrt(np.einsum("...ii->...i", expected))
    scale = scale[..., None] * scale[..., None, :]
    np.testing.assert_allclose(actual / scale, expected / scale, rtol=0, atol=tolerance)

"""Draws of a prior whose ordered variables are in order already, and the chance of that order.

Counting the draws that happen to be in order is slow, since K entries have K! orders.
"""

from collections.abc import Iterable

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.random.op import RandomVariable
from scipy import special

from pymc_mdl.model.density import Density
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.model.on_points import on_points
from pymc_mdl.model.prior_kinds import ordering
from pymc_mdl.model.prior_restrictions import unrestricted_draws
from pymc_mdl.numerics.integrate.ordered import Ascending
from pymc_mdl.tensor.rewriting import lowered, quick_graphs

GRID_POINTS = 2**16
MOST_GRID_VALUES = 2**22


def in_order(density: Density, x: np.ndarray, variables: Iterable[FreeVariable]) -> np.ndarray:
    """The points, with each of the variables sorted as its transform asks."""
    values = density.split(x)
    for variable in variables:
        values[variable.name] = np.sort(values[variable.name])[..., :: ordering(variable)]
    return density.flatten(values)


def _rows_in_order(
    description: ModelDescription, variable: FreeVariable, rng: np.random.Generator
) -> list[Ascending] | None:
    """For a variable of independent entries with a known CDF, each row in ascending order."""
    op, length = variable.rv.owner.op, variable.shape[-1]
    points = min(GRID_POINTS, MOST_GRID_VALUES // variable.size)
    independent = isinstance(op, RandomVariable) and not op.ndim_supp
    if not independent or variable.discrete or description.depended_on([variable.rv]):
        return None
    try:
        with quick_graphs():
            cdf = pt.exp(lowered([pm.logcdf(variable.rv, variable.value, warn_rvs=False)])[0])
    except NotImplementedError:
        return None
    x = unrestricted_draws(description, [variable], points // length + 1, rng)
    if x is None:
        return None
    # The draws of all of a row's entries make its grid, which is fine wherever one has mass.
    grids = np.sort(x.reshape(len(x), -1, length).swapaxes(1, 2).reshape(len(x) * length, -1), 0)
    [cdfs] = on_points(description, [variable.value], [cdf])(grids.repeat(length, axis=1))
    rows = cdfs.reshape(len(grids), -1, length).transpose(1, 2, 0)[:, :: ordering(variable)]
    with np.errstate(all="ignore"):
        return [Ascending(grid, row) for grid, row in zip(grids.T, rows, strict=True)]


class OrderedDraws:
    """Draws given the orders whose chance is known. Any other order is left to be counted."""

    def __init__(self, prior: Density, x: np.ndarray, tol: float, rng: np.random.Generator) -> None:
        """`x` holds some unrestricted draws, and `tol` is the error allowed for each variable."""
        self.prior, self.rng = prior, rng
        self.log_chance, self.se = 0.0, 0.0
        self.exchangeable: list[FreeVariable] = []
        self.integrated: dict[FreeVariable, list[Ascending]] = {}
        ordered = self._ordered_in_value()
        if not ordered:
            return
        total = sum(variable.logp.sum() for variable in prior.variables)
        density = on_points(prior.description, [v.value for v in prior.variables], [total])
        for variable in ordered:
            length = variable.shape[-1]
            if np.allclose(density(x)[0], density(in_order(prior, x, [variable]))[0], 1e-10):
                self.exchangeable.append(variable)
                self.log_chance -= variable.size / length * special.gammaln(length + 1)
            elif rows := _rows_in_order(prior.description, variable, rng):
                # As if the truth were anywhere within its bounds, though it is near their middle.
                se = np.sqrt(sum(row.error**2 for row in rows) / 3)
                if se <= tol:
                    self.integrated[variable] = rows
                    self.log_chance += sum(row.log_chance for row in rows)
                    self.se = float(np.hypot(self.se, se))

    def _ordered_in_value(self) -> list[FreeVariable]:
        """Where entries have different bounds, the transform orders only their place in those."""
        prior = self.prior
        ordered = [variable for variable in prior.variables if ordering(variable)]
        if not ordered:
            return []
        u = self.rng.normal(size=(256, len(prior.discrete))) - self.rng.uniform(0, 8, (256, 1))
        u += self.rng.normal(0, 4, u.shape) * (self.rng.random(u.shape) < 0.5)
        values = prior.split(prior.constrain(np.where(prior.discrete, 0, u.clip(-20, 4))))
        with np.errstate(invalid="ignore"):
            return [v for v in ordered if not (np.diff(values[v.name]) * ordering(v) < 0).any()]

    def __call__(self, count: int) -> np.ndarray | None:
        given = {}
        for variable, rows in self.integrated.items():
            ascending = np.stack([row.draws(count, self.rng) for row in rows], axis=1)
            given[variable] = ascending[..., :: ordering(variable)].reshape(count, *variable.shape)
        x = unrestricted_draws(self.prior.description, self.prior.variables, count, self.rng, given)
        return None if x is None else in_order(self.prior, x, self.exchangeable)

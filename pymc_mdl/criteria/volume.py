"""Jeffreys' volume, in which each distribution counts once:

ln V = ln ∫ sqrt(det(I(θ) / N)) dθ over the region
complexity = (k/2) ln(N / 2π) + ln V
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from pymc_mdl.core.arguments import check_count, check_tol
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, child_seed, generator, root_seed
from pymc_mdl.criteria.precision import add_up, in_turn
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.geometry.consistency import check_information
from pymc_mdl.geometry.divergence import GROWTH, Piloted, growth_in
from pymc_mdl.geometry.marginal_volume import check_has_volume, marginal_volume
from pymc_mdl.geometry.measure import ALONE, MAX_WORK, counted_blocks, fewest_points
from pymc_mdl.geometry.region import Region, describe_region
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.geometry.symmetry import Counted
from pymc_mdl.geometry.twins import Spread
from pymc_mdl.model.bounds import Bounds
from pymc_mdl.numerics.integrate.importance import Sample
from pymc_mdl.numerics.integrate.integration import Integral, integrate

DEFAULT_TOL = 0.01
STORED_DRAWS = 8192


@dataclass(frozen=True)
class Volume:
    """`value` is ln V, and `complexity` adds (k/2) ln(N / 2π) to it."""

    value: float
    se: float
    k: int
    n: int
    region: Region
    sound: bool
    notes: tuple[str, ...]
    diagnostics: dict[str, Any]
    draws: xr.Dataset = field(repr=False, compare=False)

    @property
    def complexity(self) -> float:
        return self.k / 2 * math.log(self.n / (2 * math.pi)) + self.value if self.k else 0.0

    def sample(self, n: int, random_seed: RandomSeed = None) -> xr.Dataset:
        """`n` draws from Jeffreys' prior, resampled from the integration's weighted points."""
        check_count("n", n)
        stored = self.draws.sizes.get("draw", 0)
        if not stored:
            return xr.Dataset(coords={"draw": np.arange(n)})
        chosen = generator(root_seed(random_seed)).choice(stored, n, replace=n > stored)
        return self.draws.isel(draw=chosen).assign_coords(draw=np.arange(n))


def jeffreys_volume(
    model: Any = None,
    *,
    tol: float = DEFAULT_TOL,
    bounds: Bounds | None = None,
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> Volume:
    """The volume of the set of distributions that a model can produce.

    Parameters
    ----------
    model : pm.Model, optional
        The model in context by default. Its priors only mark out the region.
    tol : float
        The standard error to reach, in nats.
    bounds : dict, optional
        ``{"parameter": (low, high)}`` narrows the region.
    potentials : dict, optional
        ``{"name": "prior"}`` or ``"likelihood"`` for each Potential that is not a constraint.
    latent : list of str, optional
        As in `mle`.
    random_seed, progressbar, cores
        As in PyMC. The result does not depend on `cores`.

    Examples
    --------
    >>> volume = mdl.jeffreys_volume(model, tol=0.001)
    >>> volume.value, volume.se, volume.sample(1000)["p"].mean()
    """
    check_tol(tol)
    check_cores(cores)
    with progress("Jeffreys volume", None, progressbar):
        analysis = Analysis.of(model, bounds, potentials, random_seed, latent=latent)
        return warn_if_unsound(estimate_volume(analysis, tol, cores))


def estimate_volume(
    analysis: Analysis, tol: float, cores: int | None, max_work: float = MAX_WORK
) -> Volume:
    structure = analysis.structure
    return structure.remembered(
        ("volume", tol), lambda: _integrate_all(structure, analysis.seed, tol, cores, max_work)
    )


def _integrate_all(
    structure: Structure,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    max_work: float,
) -> Volume:
    doubts: tuple[str, ...] = ()
    if structure.description.integrated:
        doubts = tuple(filter(None, [check_has_volume(structure)]))
        samplers, integrals, copies = *marginal_volume(structure, seed, tol, max_work), 1
    else:
        samplers, integrals, copies = _by_block(structure, seed, tol, cores, max_work)
    total = add_up("The volume", integrals, tol, ALONE * (max_work < MAX_WORK))
    k, n = structure.k or 0, structure.trials
    region = describe_region(structure, copies)
    samples = [(each, i.sample) for each, i in zip(samplers, integrals, strict=True)]
    theta = resample(structure, samples, STORED_DRAWS, generator(seed, "draws"))
    return Volume(
        value=total.value - k / 2 * math.log(max(n, 1)),
        se=total.se,
        k=k,
        n=n,
        region=region,
        sound=not (total.problems or doubts),
        notes=total.problems + doubts + region.notes,
        diagnostics={**total.diagnostics, "blocks": len(integrals)},
        draws=_labelled(structure, theta),
    )


def _by_block(
    structure: Structure,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    max_work: float,
) -> tuple[list, list[Integral], int]:
    counted = counted_blocks(structure, max_work)
    runs = [
        partial(_integrate, c, child_seed(seed, "volume", index), cores=cores, max_work=max_work)
        for index, c in enumerate(counted)
    ]
    integrals = in_turn(runs, tol)
    return [c.piloted for c in counted], integrals, math.prod(c.copies for c in counted)


def _integrate(
    counted: Counted,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
    max_work: float,
) -> Integral:
    element, block = counted.element, counted.element.block
    # The cube stands for an open range only as far as it reaches.
    is_open = isinstance(counted.piloted, Piloted) and not block.chart.bounded.all()
    least = fewest_points(element)
    most = max(max_work * max(1, DEFAULT_TOL / tol) ** 0.5 / element.work / 2, least)
    run = partial(
        integrate,
        element,
        counted.piloted.proposal,
        seed,
        least=least,
        most=int(most),
        chunk=element.chunk,
        cores=cores,
        is_open=is_open,
    )
    whole = counted.corrected(run, tol, most, generator(seed, "overlap"))
    check_information(counted.piloted, whole.sample)
    # What lies past the cube is about as much as its outer half holds.
    beyond = growth_in(block.cube, whole.sample).max() if is_open else 0
    is_heavy = whole.heavy_tailed or beyond > 2 * GROWTH
    return replace(whole, se=math.hypot(whole.se, beyond), heavy_tailed=is_heavy)


def resample(
    structure: Structure, samples: list[tuple[Spread, Sample]], count: int, rng: np.random.Generator
) -> np.ndarray:
    """Equally weighted draws of θ, from each block's weighted points."""
    theta = np.repeat(structure.reference[:, None], count, axis=1)
    for found, sample in samples:
        block, chosen = found.block, sample.resampled(count, rng)
        placed = block.place(found.to_box(sample.points[:, : chosen.max() + 1]))
        theta[block.chart.positions] = placed.theta[block.chart.positions][:, chosen]
    return theta


def _labelled(structure: Structure, theta: np.ndarray) -> xr.Dataset:
    model, variables = structure.description.model, {}
    values = structure.values(theta)
    for variable in structure.description.in_likelihood:
        dims = [dim or f"{variable.name}_dim_{i}" for i, dim in enumerate(variable.dims)]
        variables[variable.name] = (("draw", *dims), np.array(values[variable.name]))
    used = {dim for dims, _ in variables.values() for dim in dims}
    coords = {dim: list(ticks) for dim, ticks in model.coords.items() if dim in used and ticks}
    return xr.Dataset(variables, coords)

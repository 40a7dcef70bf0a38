"""Jeffreys' volume: ln V = ln ∫ sqrt(det(I / N)) dθ over the region."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

from pymc_mdl.core.advice import instead
from pymc_mdl.core.arguments import check_count, check_tol
from pymc_mdl.core.errors import MDLError, NotRegularError
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, child_seed, generator, root_seed
from pymc_mdl.criteria.geometry.analysis import Analysis
from pymc_mdl.criteria.geometry.block import Block
from pymc_mdl.criteria.geometry.element import VolumeElement
from pymc_mdl.criteria.geometry.refusals import REMEDY
from pymc_mdl.criteria.geometry.settling import Settled, cut_further
from pymc_mdl.criteria.geometry.structure import Structure
from pymc_mdl.criteria.geometry.symmetry import Counted, counted_once
from pymc_mdl.criteria.precision import add_up
from pymc_mdl.criteria.region import Region, describe_region
from pymc_mdl.fisher.mixtures import has_free_components
from pymc_mdl.graph.bounds import Bounds
from pymc_mdl.numerics.importance import Sample
from pymc_mdl.numerics.integration import Integral, integrate

DEFAULT_TOL = 0.01
MAX_WORK = 4e9
"""Points times Jacobian entries at the default `tol`: about a minute."""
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
        analysis = Analysis.of(model, bounds, potentials, random_seed)
        return warn_if_unsound(estimate_volume(analysis, tol, cores))


def _check_regular(structure: Structure) -> None:
    if (reason := structure.likelihood.missing_information) is not None:
        raise reason
    for observed in structure.description.observed:
        if has_free_components(structure.description, observed):
            raise NotRegularError(
                f"{observed.name!r} is a mixture with free components, whose information is "
                f"singular where they coincide, so FIA does not hold. {REMEDY}"
            )


def regular_regions(analysis: Analysis) -> tuple[Settled, ...]:
    """Each block's region, for a model that has a volume."""
    structure = analysis.structure
    structure.remembered("regular", lambda: _check_regular(structure))
    return tuple(analysis.settled(block) for block in structure.blocks if block.rank)


def estimate_volume(analysis: Analysis, tol: float, cores: int | None) -> Volume:
    structure = analysis.structure
    regions = regular_regions(analysis)
    return structure.remembered(
        ("volume", regions, tol),
        lambda: _integrate_all(structure, regions, analysis.seed, tol, cores),
    )


def counted_block(structure: Structure, settled: Settled) -> Counted:
    return structure.remembered(("counted", settled), lambda: counted_once(settled))


def _integrate_all(
    structure: Structure,
    regions: tuple[Settled, ...],
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None,
) -> Volume:
    counted = [counted_block(structure, settled) for settled in regions]
    integrals, variance_left = [], tol**2
    for index, block in enumerate(counted):
        share = math.sqrt(max(variance_left, tol**2 / 100) / (len(counted) - index))
        own_seed = child_seed(seed, "volume", index)
        integrals.append(_integrate(block.settled, block.element, own_seed, share, cores))
        variance_left -= integrals[-1].se ** 2
        _check_fibres(integrals[-1].sample)
    total = add_up("The volume", integrals, tol)
    k, n = structure.k or 0, structure.trials
    region = replace(
        describe_region(structure, [r.block for r in regions], [r.cut for r in regions]),
        cut_shift=sum(_cut_shift(structure, settled, seed) for settled in regions),
        copies=math.prod(block.copies for block in counted),
    )
    samples = [(c.settled.block, i.sample) for c, i in zip(counted, integrals, strict=True)]
    theta = resample(structure, samples, STORED_DRAWS, generator(seed, "draws"))
    return Volume(
        value=total.value - k / 2 * math.log(max(n, 1)),
        se=total.se,
        k=k,
        n=n,
        region=region,
        sound=not total.problems,
        notes=total.problems + region.notes,
        diagnostics={**total.diagnostics, "blocks": len(regions)},
        draws=_labelled(structure, theta),
    )


def _integrate(
    settled: Settled,
    element: VolumeElement,
    seed: np.random.SeedSequence,
    tol: float,
    cores: int | None = 1,
) -> Integral:
    block = settled.block
    work = max(block.likelihood.cost * block.size, 100) * (1 + block.size - block.rank)
    least = int(np.clip(2e6 / work, 512, 2048 if block.size == 1 else 8192))
    # A value that rests on a cut is not worth a long wait.
    allowed = MAX_WORK if np.isnan(settled.cut).all() else MAX_WORK / 8
    most = max(allowed * max(1, DEFAULT_TOL / tol) ** 0.5 / work, 4 * least)
    chunk = int(np.clip(4e7 / work, 32, 2**15))
    return integrate(
        element,
        settled.proposal,
        seed,
        tol=tol,
        least=least,
        most=int(most),
        chunk=chunk,
        cores=cores,
    )


def _check_fibres(sample: Sample) -> None:
    if not sample.is_empty and sample.weights @ (sample.signs < 0) > 0.25:
        raise NotRegularError(
            "The parameters that trade off form closed or bent curves, so the volume of the "
            "distributions is not known. Remove the redundancy. " + instead("nml", "evidence")
        )


def _cut_shift(structure: Structure, settled: Settled, seed: np.random.SeedSequence) -> float:
    """How much the volume grows when each cut moves to a tenth of its tail."""
    if np.isnan(settled.cut).all():
        return 0.0
    try:
        wider = cut_further(structure, settled)
    except MDLError:
        return math.nan
    near, far = (_integrate(s, VolumeElement(s.block), seed, 0.1).value for s in (settled, wider))
    return far - near


def resample(
    structure: Structure, samples: list[tuple[Block, Sample]], count: int, rng: np.random.Generator
) -> np.ndarray:
    """Equally weighted draws of θ, from each block's weighted points."""
    theta = np.repeat(structure.reference[:, None], count, axis=1)
    for block, sample in samples:
        spokes = (np.arange(count) + rng.random()) / count
        chosen = np.searchsorted(sample.weights.cumsum()[:-1], rng.permutation(spokes))
        placed = block.place(block.cube.to_box(sample.points[:, : chosen.max() + 1])[0])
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

"""Makes each distribution count once, however many separate parameter points give it."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import NotRegularError
from pymc_mdl.geometry.affine import (
    MAX_COPIES,
    Map,
    affine_map,
    group_of,
    in_region,
    is_symmetry,
    mapped,
    orbit_counter,
    plain_candidates,
    reflection,
    takes,
)
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.element import VolumeElement
from pymc_mdl.geometry.fitter import Fitter
from pymc_mdl.geometry.survey import within
from pymc_mdl.geometry.twins import (
    CountedByFitting,
    Spread,
    copies_refusal,
    find_twins,
    spread_points,
)
from pymc_mdl.numerics.integrate.importance import Sample
from pymc_mdl.numerics.integrate.integration import Integral

OVERLAP_WORK = 2000
"""How many points of an integral cost as much as counting one point's copies."""
MOST_IMAGES = 64


@dataclass(frozen=True, eq=False)
class Counted[P: Spread]:
    """A block in which every distribution counts once."""

    piloted: P
    element: VolumeElement
    copies: int
    """The most copies of one distribution that were found."""
    overlap: CountedByFitting | None = None
    """Irregular copies, which `element` leaves in because they are costly to count."""
    group: Sequence[Map] = ()

    def images(self, s: np.ndarray) -> np.ndarray:
        """Unconstrained points, and then their copies in the region."""
        if len(self.group) > MOST_IMAGES:
            raise copies_refusal(f"in more than {MOST_IMAGES} copies")
        block, chart = self.element.block, self.element.block.chart
        own = block.place(chart.constrained(s)[0]).theta[chart.positions]
        others = np.hstack([own[:, :0], *(mapped(m, own) for m in self.group[1:])])
        x = chart.locate(chart.embed(others[:, in_region(block, others)]))
        return np.hstack([s, chart.unconstrained(x)])

    def corrected(
        self, integrate: Callable[..., Integral], tol: float, most: float, rng: np.random.Generator
    ) -> Integral:
        """The integral of `element` to `tol`, less any irregular copies.

        They are counted at only as many points as their share calls for.
        """
        tol /= 1 if self.overlap is None else 2**0.5
        whole = integrate(tol=tol)
        if not whole.sample.is_empty and whole.sample.weights @ (whole.sample.signs < 0) > 0.25:
            raise NotRegularError(
                "The parameters that trade off form closed or bent curves, so the volume of the "
                "distributions is not known. Remove the redundancy. " + instead("NML", "evidence")
            )
        if self.overlap is None:
            return whole
        parts: list[Sample] = []
        effective = whole.sample.efficiency * len(whole.sample.signs)
        while True:
            parts.append(self.overlap.thinned(whole.sample, 256 * 2 ** max(len(parts) - 1, 0), rng))
            shares = np.exp((sample := Sample.joined(parts)).log_weights)
            variance = (shares.var() + 0.25 / len(shares)) / shares.mean() ** 2
            if variance / len(shares) < tol**2 or len(shares) > min(effective, most / OVERLAP_WORK):
                se = math.hypot(whole.se, math.sqrt(variance * (1 / len(shares) + 1 / effective)))
                return replace(whole, value=whole.value + sample.log_mean, se=se, sample=sample)


def counted_once[P: Spread](found: P, pilot: Callable[[Block], P]) -> Counted[P]:
    """`pilot` made `found`, and makes its like for a part of the region."""
    if found.block.rank < found.block.size:
        return _without_reflections(found, pilot)
    block = found.block
    pairs = find_twins(Fitter(block), spread_points(found))
    maps = [m for m in plain_candidates(block) if is_symmetry(block, m)]
    group = group_of(block, maps)
    for first, second in pairs:
        if not any(takes(m, first, second) for m in group):
            candidate = affine_map(block, first, second)
            if not is_symmetry(block, candidate):
                return Counted(found, VolumeElement(block), 2, CountedByFitting(found))
            maps.append(candidate)
            group = group_of(block, maps)
    copies = orbit_counter(block, group) if len(group) > 1 else None
    return Counted(found, VolumeElement(block, copies), len(group), group=list(group))


def _without_reflections[P: Spread](found: P, pilot: Callable[[Block], P]) -> Counted[P]:
    """With redundant parameters, a reflection is removed by keeping one half of the region."""
    block, copies = found.block, 1
    if block.indicators:
        raise NotRegularError(
            "The parameters are redundant and a non-linear constraint ties them, so the volume of "
            "the distributions is not known. Remove the redundancy. " + instead("NML", "evidence")
        )
    while (half := _reflected_half(block)) is not None:
        block, copies = within(block, block.chart.limits.narrowed(*half)), 2 * copies
        if copies > MAX_COPIES:
            raise copies_refusal(f"in more than {MAX_COPIES} copies")
    if copies > 1:
        found = pilot(block)
    element = VolumeElement(block)
    if not element.fibres.steady:
        raise NotRegularError(
            "Which parameters are redundant changes across the region, as under a maximum, so the "
            "volume of the distributions is not known. " + instead("NML", "evidence")
        )
    pinned = element.fibres.order[block.rank :]
    for target in spread_points(found).T[:: max(len(spread_points(found).T) // 2, 1)]:
        pool, box = block.pool.copy(), block.box.copy()
        pool[pinned] = box[:, pinned] = target[pinned, None]
        if find_twins(Fitter(block, pool, box), target[:, None]):
            raise copies_refusal("beyond the parameters that trade off")
    return Counted(found, element, copies)


def _reflected_half(block: Block) -> np.ndarray | None:
    """Limits that keep one side of some reflection which leaves the distribution unchanged."""
    chart, size = block.chart, block.size
    with np.errstate(invalid="ignore"):
        middles = np.nan_to_num((chart.lower + chart.upper) / 2, posinf=0, neginf=0)
    own = block.place(block.pool[:, :256]).theta[chart.positions]
    theta, slopes, _ = block.place(block.typical[:, :4])
    matters = (abs(block.likelihood.factor(theta, slopes)[0]) > 0).any((0, 2))
    for centres in np.unique([np.zeros(size), middles], axis=0):
        able = np.flatnonzero(matters & (chart.lower < centres) & (centres < chart.upper))
        depth = len(able) if len(able) <= 10 else 2
        subsets = [s for n in range(1, depth + 1) for s in itertools.combinations(able, n)]
        subsets += [tuple(able)] * (depth < len(able))
        if not subsets:
            continue
        flips = np.array([np.isin(np.arange(size), subset) for subset in subsets]).T
        base = block.place(block.typical[:, :1]).theta[chart.positions]
        trial = np.hstack([base, np.where(flips, 2 * centres[:, None] - base, base)])
        values = block.likelihood.signature(chart.embed(trial))
        for flipped in flips.T[np.isclose(values[:, 1:], values[:, :1], rtol=1e-7).all(0)]:
            flip = reflection(centres, flipped)
            lands = in_region(block, mapped(flip, own))
            if not (is_symmetry(block, flip) and lands.any()):
                continue
            if not lands.all():
                raise copies_refusal("by a sign flip that maps only part of the region onto itself")
            half = np.full((2, len(chart.reference)), np.nan)
            half[0, chart.positions[flipped.argmax()]] = centres[flipped.argmax()]
            return half
    return None

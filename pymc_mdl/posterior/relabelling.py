"""Folds all labellings of a symmetric posterior onto one, whichever of them the chains visited.

With g running over the symmetries and shares r that sum to one over each orbit,
∫ p(x) dx = ∫ r(x) Σ_g p(gx) dx. The shares single out one labelling, so the folded density has
one mode where the posterior has one for each g. This holds whether or not the prior is symmetric.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import special

from pymc_mdl.model.density import Density
from pymc_mdl.numerics import groups
from pymc_mdl.numerics.bridge.sampling import Target
from pymc_mdl.posterior.label_swaps import (
    Symmetry,
    applied,
    find_symmetries,
    standardiser,
    unchanged,
)
from pymc_mdl.posterior.spread import spread_points
from pymc_mdl.tensor.chunks import chunks_of

MOST_LABELLINGS = 720
PROBES = 48
FAR_PROBES = 1024
TOO_MANY = (
    f"The posterior has more than {MOST_LABELLINGS} modes that differ only in labels or signs. "
    "Order the components, as with transform=pm.distributions.transforms.ordered."
)
MINOR_MODE = (
    "The chains stayed in a labelling that the prior makes unlikely. Order the components, or "
    "start the chains where the prior puts them."
)


@dataclass(frozen=True, eq=False)
class Orbit:
    """A group of symmetries, with the shares that single out one labelling."""

    steps: groups.Steps
    exact: bool
    """Whether the prior shares the symmetries."""
    moved: np.ndarray
    """The entries by which labellings are told apart."""
    centre: np.ndarray = field(default_factory=lambda: np.zeros(1))
    scale: np.ndarray = field(default_factory=lambda: np.ones(1))

    def __len__(self) -> int:
        return len(self.steps) + 1

    def chunks(self, x: np.ndarray) -> list[np.ndarray]:
        return [x[chunk] for chunk in chunks_of(len(x), x[0].size * len(self), True)]

    def images(self, x: np.ndarray) -> np.ndarray:
        return groups.images(self.steps, x)

    def log_densities(self, density: Density, images: np.ndarray) -> np.ndarray:
        return density.at_values(images.reshape(-1, density.size))[0].reshape(len(self), -1)

    def log_shares(self, images: np.ndarray, possible: np.ndarray | bool) -> np.ndarray:
        distance = (((images[..., self.moved] - self.centre) / self.scale) ** 2).sum(-1)
        return special.log_softmax(np.where(possible, -distance / 2, -1e300), axis=0)

    def relabelled(self, density: Density, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        parts = []
        for part in self.chunks(x):
            images = self.images(part)
            possible = self.exact or np.isfinite(self.log_densities(density, images))
            shares = self.log_shares(images, possible)
            chosen = (shares + rng.gumbel(size=shares.shape)).argmax(0)
            parts.append(images[chosen, np.arange(len(part))])
        return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Labelling:
    density: Density
    values: np.ndarray
    """Draws of the folded density."""
    chains: int
    orbit: Orbit | None = None
    problems: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return len(self.orbit) if self.orbit else 1

    def _folded(self, orbit: Orbit, u: np.ndarray) -> np.ndarray:
        joint, _, jacobian = self.density.terms(u)
        images = orbit.images(self.density.constrain(u))
        if orbit.exact:
            return joint + jacobian + np.log(len(orbit)) + orbit.log_shares(images, True)[0]
        each = orbit.log_densities(self.density, images)
        total = special.logsumexp(each, 0) + orbit.log_shares(images, np.isfinite(each))[0]
        return np.where(np.isfinite(joint), total + jacobian, -np.inf)

    def target(self) -> Target:
        density, orbit = self.density, self.orbit
        if orbit is None:
            return Target(
                density.log_density,
                density.discrete,
                density.score,
                density.width,
                costly=density.costly,
            )

        def log_density(u: np.ndarray) -> np.ndarray:
            return np.concatenate([self._folded(orbit, part) for part in orbit.chunks(u)])

        width = density.width + len(orbit) * (density.size if orbit.exact else density.width)
        return Target(log_density, density.discrete, density.score, width, costly=density.costly)


def _centred(orbit: Orbit, density: Density, x: np.ndarray, rng: np.random.Generator) -> Orbit:
    """Place the shares on the labelling of the first point, by alternating with relabelling."""
    spread = orbit.images(x[:PROBES])[..., orbit.moved].std((0, 1))
    orbit = replace(orbit, centre=x[0, orbit.moved], scale=0.1 * spread)
    for _ in range(4):
        moved = orbit.relabelled(density, x, rng)[:, orbit.moved]
        orbit = replace(orbit, centre=moved.mean(0), scale=np.maximum(moved.std(0), 1e-6 * spread))
    return orbit


def _weights(orbit: Orbit, density: Density, x: np.ndarray, folded: np.ndarray) -> np.ndarray:
    """Weights that undo the chains' visiting the labellings out of proportion to their mass.

    The draws of each labelling are a sample of their own, and are pooled as in Vardi (1985).
    """
    parts, origins = [], []
    for both in orbit.chunks(np.stack([x, folded], axis=1)):
        images = orbit.images(both[:, 1])
        parts.append(orbit.log_densities(density, images))
        origins.append(np.abs(images - both[:, 0]).sum(-1).argmin(0))
    with np.errstate(invalid="ignore"):
        relative = special.softmax(np.concatenate(parts, axis=1), axis=0)
    relative = np.nan_to_num(relative, nan=1 / len(orbit)) + 1e-300
    visits = np.bincount(np.concatenate(origins), minlength=len(orbit))
    weights = np.ones(len(x))
    for _ in range(50):
        weights = 1 / ((visits / (relative @ weights)) @ relative)
        weights /= weights.sum()
    return weights


def _exact(
    density: Density, generators: list[Symmetry], probes: np.ndarray, rng: np.random.Generator
) -> bool:
    """Whether the joint density has the symmetries, also where no chain went."""
    far = density.constrain(spread_points(density, density.unconstrain(probes), FAR_PROBES, rng))
    joint = density.at_values(x := np.concatenate([probes, far]))[0]
    x, joint = x[np.isfinite(joint)], joint[np.isfinite(joint)]
    return all(unchanged(joint, density.at_values(applied(s, x))[0]).all() for s in generators)


def one_labelling(
    density: Density, x: np.ndarray, chains: int, rng: np.random.Generator
) -> Labelling:
    density = density.centred_on(x)
    some = x[rng.permutation(len(x))[:512]]
    joint = density.at_values(some)[0]
    some, joint = some[np.isfinite(joint)], joint[np.isfinite(joint)]
    generators = find_symmetries(density, some[:PROBES]) if len(some) else []
    if not generators:
        return Labelling(density, x, chains)
    probes, actions = some[:PROBES], [partial(applied, symmetry) for symmetry in generators]
    images = [action(probes) for action in actions]
    # Members are told apart by one generic sum of the entries of each of a few probes.
    standard = standardiser(np.concatenate([probes, *images]))
    mixing = 1e9 * np.random.default_rng(0).normal(size=density.size)
    steps = groups.closure(actions, probes[:8], lambda y: standard(y) @ mixing, MOST_LABELLINGS)
    if steps is None:
        return Labelling(density, x, chains, problems=(TOO_MANY,))
    exact = _exact(density, generators, probes, rng)
    moved = np.any([(image != probes).any(0) for image in images], axis=0)
    smooth = density.entries_of([v for v in density.variables if not v.discrete])
    orbit = Orbit(steps, exact, moved & smooth if (moved & smooth).any() else moved)
    orbit = _centred(orbit, density, np.roll(some, -joint.argmax(), axis=0), rng)
    folded, problems = orbit.relabelled(density, x, rng), []
    if not exact:
        weights = _weights(orbit, density, x, folded)
        if 1 / (weights @ weights) < 0.1 * len(x):
            problems.append(MINOR_MODE)
        # Systematic resampling keeps the draws' order, so that repeats show as autocorrelation.
        marks = (np.arange(len(x)) + rng.random()) / len(x)
        folded = folded[np.searchsorted(weights.cumsum()[:-1], marks)]
    return Labelling(density.centred_on(folded), folded, chains, orbit, tuple(problems))

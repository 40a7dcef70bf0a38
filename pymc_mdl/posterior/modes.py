"""Checks posterior draws against a search for modes, and draws afresh where they are wrong."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymc_mdl.model.density import Density
from pymc_mdl.numerics.bridge.mode_mixture import ModeMixture
from pymc_mdl.numerics.bridge.mode_search import Landscape, Survey, mixture_of, survey
from pymc_mdl.numerics.bridge.mode_shares import shares
from pymc_mdl.numerics.bridge.sampling import Target
from pymc_mdl.numerics.bridge.walkers import WALKERS, walk
from pymc_mdl.posterior.chains import Chains
from pymc_mdl.posterior.relabelling import TOO_MANY, Labelling
from pymc_mdl.posterior.spread import spread_points

WORK = 1e7
"""Evaluations times `Density.width` in a round of the search."""
EVALUATIONS = (2**12, 2**14)
SPREAD_POINTS = (2**9, 2**13)
COSTLY_EVALUATIONS = 2**10
"""For a black box. The whole search then takes about two calls a draw, for 2,000 draws or more."""
TAIL = 0.01
"""Walkers start in shapes whose tails are too light, and must have time to fill the true ones."""
MOST_REDRAWN = 300
"""With more coordinates, the walkers are too few to learn a mode's shape."""


@dataclass(frozen=True, eq=False)
class Modes:
    mixture: ModeMixture | None = None
    """Where the modes are, if several have real mass."""
    missed: float = 0.0
    """The share of the mass that may lie where no draw is: small modes, or fresh draws' tails."""
    redrawn: np.ndarray | None = None
    """Values that take the place of the trace's."""
    problems: tuple[str, ...] = ()


def _landscape(labelling: Labelling, rng: np.random.Generator) -> Landscape:
    density, orbit = labelling.density, labelling.orbit

    def fold(u: np.ndarray) -> np.ndarray:
        if orbit is None or not len(u):
            return density.wrapped(u.copy())
        return density.unconstrain(orbit.relabelled(density, density.constrain(u), rng))

    def unfolded(u: np.ndarray) -> np.ndarray:
        return density.log_density(density.wrapped(u.copy())) if len(u) else np.empty(0)

    return Landscape(labelling.target(), unfolded, fold)


def _redrawn(target: Target, found: Survey, rng: np.random.Generator) -> np.ndarray | None:
    """Draws of all the modes, if they pass the test that the trace failed."""
    mixture = mixture_of(found.modes)
    u, log_q = mixture.from_normal(rng.normal(size=(2 * WALKERS, mixture.size)))
    ratios = np.fmax(target.log_density(u) - log_q, -np.inf)
    # Capped weights keep a lucky point from becoming every walker's start.
    cap = np.sort(ratios[ratios > -np.inf])[-WALKERS // 8 :][0]
    weights = special.softmax(np.minimum(ratios, cap))
    # Copies of a start stay side by side, where the bridge sees them as autocorrelation.
    starts = u[np.sort(rng.choice(len(u), WALKERS, p=weights))]
    walkers = walk(replace(target, modes=mixture), starts, rng, TAIL)
    log_density = target.log_density(walkers.points)
    right = shares(found.modes, walkers.points, log_density, WALKERS, rng).right
    return walkers.points if walkers.settled and right else None


def _problem(density: Density, draws: np.ndarray, found: Survey) -> str:
    worst = found.modes[int((found.shares.due - found.shares.seen).argmax())].shape
    peak = worst.from_normal(np.zeros((1, worst.size)))[0][0]
    name = str(density.names[np.nanargmax(np.abs(peak - draws.mean(0)) / (draws.std(0) + 1e-300))])
    cause = "they could not be sampled together" if found.complete else "there are too many to find"
    return (
        f"The posterior has modes at values of {name!r} that the chains missed or visited out of "
        f"proportion, and {cause}. Pass a trace from pm.sample_smc, or narrow the prior."
    )


def check_modes(labelling: Labelling, health: Chains, rng: np.random.Generator) -> Modes:
    if TOO_MANY in labelling.problems:
        return Modes()
    density, landscape = labelling.density, _landscape(labelling, rng)
    draws = density.unconstrain(labelling.values)
    draws = draws[np.isfinite(draws).all(1)]
    if not len(draws):
        return Modes()
    work = int(np.clip(WORK / density.width, *EVALUATIONS))
    count = int(np.clip(WORK / 32 / density.width, *SPREAD_POINTS))
    if density.costly:
        work = COSTLY_EVALUATIONS
        count = int(np.clip(2 * len(draws) - 4 * work, work // 4, count))
    with np.errstate(all="ignore"):
        spread = spread_points(density, draws, count, rng)
        found = survey(landscape, draws, health.effective_draws, spread, work, rng)
        if found is None:
            return Modes()
        several = len(found.large) > 1
        if found.shares.right and (health.mixed or not several):
            mixture = mixture_of([found.modes[0], *found.large]) if several else None
            return Modes(mixture, found.shares.missed)
        feasible = found.complete and draws.shape[1] <= MOST_REDRAWN
        if feasible and (fresh := _redrawn(landscape.target, found, rng)) is not None:
            return Modes(mixture_of(found.modes), 1 / WALKERS, density.constrain(fresh))
        return Modes(problems=(_problem(density, draws, found),))

"""Whether Markov chains can be trusted: divergences, agreement and effective size."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from pymc_mdl.numerics.bridge.mixing import effective_size, r_hat
from pymc_mdl.posterior.relabelling import Labelling

LARGEST_R_HAT = 1.05
FEWEST_EFFECTIVE = 50
ENOUGH_EFFECTIVE = 400
"""With fewer effective draws, a chain's own diagnostics are unsure (Vehtari and others 2021)."""
MOST_CHECKED = 64


@dataclass(frozen=True)
class Chains:
    divergences: int = 0
    r_hat: float = 1.0
    effective_draws: float = np.inf
    doubts: tuple[str, ...] = ()
    """Of their mixing."""

    @property
    def problems(self) -> tuple[str, ...]:
        diverged = (
            f"The sampler diverged {self.divergences} times, so it may have missed part of the "
            "posterior. Raise target_accept, or write hierarchical priors in non-centred form."
        )
        return (diverged, *self.doubts) if self.divergences else self.doubts

    @property
    def mixed(self) -> bool:
        return self.r_hat <= LARGEST_R_HAT and self.effective_draws >= FEWEST_EFFECTIVE


def _divergences(
    labelling: Labelling, u: np.ndarray, statistics: xr.Dataset, rng: np.random.Generator
) -> int:
    """Divergent transitions, less those that ran into a constraint, which bias nothing."""
    if "diverging" not in statistics:
        return 0
    diverging = statistics["diverging"].values.astype(bool)
    keys = [key for key in ("divergence_energy_error", "max_energy_error") if key in statistics]
    if diverging.any() and keys:
        density = labelling.density
        moved = u + ~density.discrete * u.std(0) * rng.normal(size=u.shape)
        joint, _, _ = density.terms(density.wrapped(moved))
        untransformed = [v.transform for v in density.variables] != density.transforms
        if untransformed or np.isinf(joint).any():
            diverging = diverging & np.isfinite(statistics[keys[0]].values)
    return int(diverging.sum())


def _least_mixed(u: np.ndarray) -> np.ndarray:
    """The coordinates whose level or spread varies most between stretches of the chains."""
    chains, length, size = u.shape
    standard = (u - u.mean((0, 1))) / np.maximum(u.std((0, 1)), 1e-300)
    stretches = standard[:, : length // 4 * 4].reshape(4 * chains, -1, size)
    variation = stretches.mean(1).var(0) + stretches.std(1).var(0)
    return np.argsort(-variation)[:MOST_CHECKED]


def diagnose(labelling: Labelling, statistics: xr.Dataset, rng: np.random.Generator) -> Chains:
    """Chains that differ only in their labelling agree."""
    density = labelling.density
    u = density.unconstrain(labelling.values)
    inside = np.isfinite(u).all(1)
    divergences = _divergences(labelling, u[inside], statistics, rng) if inside.any() else 0
    u = np.nan_to_num(u, posinf=40, neginf=-40).reshape(labelling.chains, -1, u.shape[1])
    columns = _least_mixed(u)
    r_hats = np.array([r_hat(u[..., column]) for column in columns])
    sizes = np.array([effective_size(u[..., column], ranked=True) for column in columns])
    stuck = (np.ptp(u[..., columns], axis=(0, 1)) == 0) & ~density.discrete[columns]
    sizes[stuck] = 1
    doubts = []
    if r_hats.max() > LARGEST_R_HAT:
        doubts.append(
            f"The chains disagree about {str(density.names[columns[r_hats.argmax()]])!r} (R-hat "
            f"{r_hats.max():.2f}). Sample for longer or, if there are several modes, use "
            "pm.sample_smc."
        )
    elif sizes.min() < FEWEST_EFFECTIVE:
        doubts.append(
            f"The draws of {str(density.names[columns[sizes.argmin()]])!r} are worth only "
            f"{sizes.min():.0f} independent ones. Sample for longer."
        )
    return Chains(divergences, float(r_hats.max()), float(sizes.min()), tuple(doubts))

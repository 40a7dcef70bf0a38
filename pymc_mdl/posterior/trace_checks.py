"""Refuses a trace that does not belong to the model and its present data."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import xarray as xr
from pytensor.graph.traversal import ancestors

from pymc_mdl.core.errors import ArgumentError, DataError, TraceMismatchError
from pymc_mdl.core.labelled import Labelled
from pymc_mdl.core.labels import Axis, Order, by_label, listing, to_coords
from pymc_mdl.model.axes import traced_axes
from pymc_mdl.model.density import Density, joint_density
from pymc_mdl.model.description import FreeVariable, ModelDescription
from pymc_mdl.numerics.bridge.mixing import effective_size
from pymc_mdl.posterior.bambi_draws import is_from_bambi
from pymc_mdl.posterior.chains import Chains

FEWEST_DRAWS = 50
RESAMPLE = "Sample this model again with its present data, or pass no trace."
BAMBI = (
    " Bambi shifts the intercept of its traces, so pass the Bambi or HSSM model itself, and not "
    "its PyMC model."
)
SMC = " pm.sample_smc gives wrong draws for a variable that has initval=."
NOT_NUTS = {"accept", "accepted", "p_jump", "nstep_in", "scaling", "beta"}
"""Statistics of other step methods, beside which NUTS's stored density is not the draw's."""


def _refusal(cause: str, group: xr.Dataset | None = None, hint: str = "") -> TraceMismatchError:
    if not hint and group is not None and is_from_bambi(group):
        hint = BAMBI
    return TraceMismatchError(f"The trace does not belong to the model: {cause}. {RESAMPLE}{hint}")


def _in_model_order(description: ModelDescription, name: str, held: xr.DataArray) -> np.ndarray:
    """With any chain and draw first."""
    ndim = len(set(held.dims) - {"chain", "draw"})
    # The numbers of four chains must not pass for the labels of a dim of four.
    held = held.drop_vars(["chain", "draw"], errors="ignore")
    wanted, table = traced_axes(description, name, ndim), Labelled.read(name, held)
    return table.following(wanted, _to_coords).values if len(wanted) == ndim else table.values


def _to_coords(what: str, held: Axis, coords: Axis) -> Order:
    """ArviZ numbers the entries where a model had no coords."""
    numbered = Axis(labels=range(len(held.keys)))
    if held.has_labels_of(numbered) and not held.has_labels_of(coords):
        return by_label(what, held, numbered)
    return to_coords(what, held, coords)


def check_data(description: ModelDescription, groups: Mapping[str, xr.Dataset]) -> None:
    """Compare the data that the trace recorded with the model's."""
    graphs = [v.rv for v in description.free] + [v.rv for v in description.observed]
    used = set(ancestors(graphs + [potential.value for potential in description.potentials]))
    inputs = {name: variable for name, variable in description.data.items() if variable in used}
    observed = {o.name: o.value for o in description.observed if o.joined is o.value}
    for name in description.present:
        del observed[name]
    for group, variables in (("observed_data", observed), ("constant_data", inputs)):
        for name, variable in variables.items():
            if name not in groups.get(group, ()):
                continue
            then, now = groups[group][name].values, description.values[variable]
            if then.dtype.kind not in "fiub":
                continue
            # Trials may have been renamed, and the values tell whether they are the same.
            with suppress(DataError):
                then = _in_model_order(description, name, groups[group][name])
            same_size = then.size == now.size
            if not (same_size and np.allclose(then.ravel(), now.ravel(), 1e-6, 0, equal_nan=True)):
                raise _refusal(f"it was sampled with other values of {name!r}")


def _coords(coords: Mapping, variable: FreeVariable) -> str:
    return "; ".join(listing(coords[d], 6) for d in variable.dims if coords.get(d) is not None)


def _values_of(
    description: ModelDescription, variable: FreeVariable, group: xr.Dataset
) -> np.ndarray:
    name = variable.name
    if name not in group or not {"chain", "draw"} <= set(group[name].dims):
        raise _refusal(f"it has no draws of {name!r}", group)
    try:
        draws = _in_model_order(description, name, group[name].transpose("chain", "draw", ...))
    except DataError as error:
        raise _refusal(
            f"the coords of {name!r} are not the model's: "
            f"{_coords(group[name].indexes, variable)} in it, and "
            f"{_coords(description.model.coords, variable)} in the model",
            group,
            " If only the names differ, change them with assign_coords.",
        ) from error
    if draws.shape[2:] != variable.shape:
        raise _refusal(f"{name!r} has shape {draws.shape[2:]} in it, not {variable.shape}", group)
    return draws.reshape(-1, *variable.shape)


def read_draws(density: Density, group: xr.Dataset) -> np.ndarray:
    draws = {v.name: _values_of(density.description, v, group) for v in density.variables}
    if group.sizes["draw"] < 10 or group.sizes["draw"] * group.sizes["chain"] < FEWEST_DRAWS:
        raise ArgumentError(
            f"The trace has {group.sizes['chain']} chains of {group.sizes['draw']} draws. Pass "
            f"at least 10 draws a chain and {FEWEST_DRAWS} in all; 4,000 is usual."
        )
    return density.flatten(draws)


def check_support(density: Density, x: np.ndarray) -> None:
    """Every draw must be possible, though it may have rounded onto a bound."""
    u, reached = density.unconstrain(x), density.reached(x)
    on_bound = np.zeros(len(x), bool)
    spans = zip(density.variables, density.spans, density.unconstrained_spans, strict=True)
    for variable, span, free in spans:
        outside = ~reached[:, span].all(1) | ~np.isfinite(u[:, free]).all(1)
        on_bound |= outside & (np.isinf(u[:, free]).any(1) | (x[:, span] == 0).any(1))
        wrong = (outside & ~on_bound) | np.isnan(x[:, span]).any(1)
        if variable.discrete:
            wrong |= (x[:, span] % 1 != 0).any(1)
        if wrong.any():
            raise _refusal(f"it has draws of {variable.name!r} that the prior cannot give")
    impossible = ~on_bound & ~np.isfinite(density.log_density(u))
    # Rounding can put the odd draw just past a constraint.
    if impossible.mean() > 0.005:
        names = ", ".join(repr(variable.name) for variable in density.variables[:8])
        raise _refusal(
            f"{impossible.sum()} of its draws of {names} break a constraint or make the data "
            "impossible"
        )


def _matches_sampler(density: Density, group: xr.Dataset, statistics: xr.Dataset) -> bool | None:
    """Whether the sampler's log density is the model's, up to a constant. None if unknown."""
    description = density.description
    stored = next((statistics[key] for key in ("lp", "logp") if key in statistics), None)
    if stored is None or stored.ndim != 2 or NOT_NUTS & set(statistics) or description.present:
        return None
    if any(v.discrete or v.name not in group for v in description.free):
        return None
    transforms = [v.transform for v in density.variables]
    if len(density.variables) < len(description.free) or transforms != density.transforms:
        density = joint_density(description, description.free, as_sampled=True)
    own = density.log_density(density.unconstrain(read_draws(density, group)))
    theirs = stored.values.ravel().astype(float)
    known = np.isfinite(own) & np.isfinite(theirs)
    if not known.any():
        return None
    # JAX samplers work in single precision, and some store the potential energy.
    tolerance = 2e-3 + 1e-6 * np.abs(own[known]).mean()
    gaps = [own[known] - sign * theirs[known] for sign in (1, -1)]
    return any(np.quantile(np.abs(gap - np.median(gap)), 0.75) < tolerance for gap in gaps)


def _imbalances(density: Density, u: np.ndarray, effective_draws: float) -> dict[str, float]:
    """For each variable, how far a move and its inverse are from being accepted equally often.

    Under the true posterior a Metropolis move is accepted as often as its inverse, whatever
    bounds and jumps the density has. A value above 1 is far beyond chance, and large.
    """
    centre, sd = u.mean(0), u.std(0)
    if len(u) > 4 * u.shape[1]:
        sd = sd / np.sqrt(np.diag(np.linalg.inv(_correlation(u, sd))))
    u = u[:: max(len(u) // 600, 1)]
    here = density.log_density(u)

    def accepted(moved: np.ndarray, log_stretch: float, rows: slice) -> np.ndarray:
        return np.exp(np.minimum(density.log_density(moved[rows]) + log_stretch - here[rows], 0))

    def imbalance(forth: np.ndarray, back: np.ndarray, log_stretch: float = 0.0) -> float:
        # A costly density is spared the rest of the draws if a quarter show no sign of a fault.
        for rows in [slice(None, None, 4)] * (density.costly and len(u) >= 400) + [slice(None)]:
            flow = accepted(forth, log_stretch, rows) - accepted(back, -log_stretch, rows)
            if abs(flow.mean()) < 2 * flow.std() / np.sqrt(len(flow)):
                return 0.0
        size = min(effective_size(flow[None]), effective_draws, len(flow))
        return abs(flow.mean()) / max(6 * flow.std() / np.sqrt(size), 0.1)

    found = {}
    most = max(64 // len(density.variables), 1)
    for variable, span in zip(density.variables, density.unconstrained_spans, strict=True):
        columns = np.arange(span.start, span.stop)
        steps = np.zeros((min(len(columns), most), u.shape[1]))
        for step, column in zip(steps, columns[:: -(-len(columns) // most)]):  # noqa: B905
            step[column] = max(round(sd[column]), 1) if variable.discrete else sd[column]
        scores = [imbalance(u + step, u - step) for step in steps if step.any()]
        if not variable.discrete:
            rate = np.zeros(u.shape[1])
            rate[span] = 0.5 / np.sqrt(len(columns))
            moved = [centre + (u - centre) * np.exp(sign * rate) for sign in (1, -1)]
            scores.append(imbalance(moved[0], moved[1], rate.sum()))
        found[variable.name] = max(scores, default=0.0)
    return found


def _correlation(u: np.ndarray, sd: np.ndarray) -> np.ndarray:
    standard = (u - u.mean(0)) / np.where(sd > 0, sd, 1)
    return standard.T @ standard / len(u) + 1e-9 * np.eye(len(sd))


def check_distribution(
    density: Density, x: np.ndarray, group: xr.Dataset, statistics: xr.Dataset, health: Chains
) -> None:
    """The draws must follow this model's posterior, not just have its names and shapes."""
    matches = _matches_sampler(density, group, statistics)
    if matches or (matches is None and health.problems):
        return
    u = density.unconstrain(x)
    u = u[np.isfinite(density.log_density(u))]
    found = _imbalances(density, u, health.effective_draws) if len(u) >= FEWEST_DRAWS else {}
    ranked = sorted(found, key=found.__getitem__, reverse=True)
    if wrong := [name for name in ranked if found[name] > 1]:
        names = ", ".join(map(repr, wrong[:8]))
        initial_values = density.description.model.rvs_to_initial_values
        hint = (
            SMC if any(v is not None for v in initial_values.values()) and matches is None else ""
        )
        raise _refusal(f"its draws of {names} do not follow this model's posterior", group, hint)
    if matches is False:
        names = ", ".join(map(repr, ranked[:8]))
        raise _refusal(
            f"the log density that the sampler stored for {names} is not this model's, so a "
            "prior, a transform, the likelihood or the data differ",
            group,
        )

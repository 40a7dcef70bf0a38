"""The predictive density of each point that LOO leaves out, by Pareto-smoothed weights."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from scipy import special

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import NoLikelihoodError, NumericalError, TooLargeError
from pymc_mdl.criteria.loo.points import Points, VariablePoints
from pymc_mdl.model.density import Density
from pymc_mdl.model.on_points import OnPoints, on_points
from pymc_mdl.posterior.trace import Posterior
from pymc_mdl.tensor.chunks import MOST_NUMBERS
from pymc_mdl.tensor.rewriting import quick_graphs, stabilised

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDData

ONE_POINT = (
    "The likelihood is a single point, so leaving it out leaves no data. Write a likelihood for "
    f"each observation or, for counts, use loo_unit='trial'. {instead('evidence')}"
)
FINITE_VARIANCE = 0.5
MOST_VALUES = 500_000_000
MOST_LISTED = 10_000_000
"""The most trials for which a result lists one value each."""


@dataclass(frozen=True, eq=False)
class Pointwise:
    points: Points
    posterior: Posterior
    elpd: np.ndarray
    penalty: np.ndarray
    pareto_k: np.ndarray
    log_weights: np.ndarray | None
    error: float
    """The Monte Carlo error of the total, but for the points that failed."""
    refits: int = 0
    """How many points were left out afresh."""

    @property
    def good_k(self) -> float:
        return _good_k(self.posterior.count)

    @property
    def failed(self) -> np.ndarray:
        return self.pareto_k > self.good_k

    @property
    def doubtful(self) -> np.ndarray:
        """Also the points whose weights may have no variance, since k is itself noisy. A user's
        trace in which none failed has no such point, and so gives ArviZ's numbers."""
        is_clean = self.posterior.source == "trace" and not self.failed.any()
        return self.failed | ((self.pareto_k > FINITE_VARIANCE) & (not is_clean))

    @property
    def trials_would_help(self) -> bool:
        """Whether smoothing failed at a cell of several trials."""
        trials = [(b.observations.trials, b.counts.shape) for b in self.points.blocks]
        if self.points.unit != "observation":
            return False
        several = [
            np.zeros(shape, bool) if n is None else n.reshape(*shape, -1)[..., 0] > 1
            for n, shape in trials
        ]
        return bool((self.doubtful & self.points.joined(several)).any())

    @property
    def problems(self) -> tuple[str, ...]:
        counts = self.points.counts
        if counts.sum() == 1 and self.posterior.count > 1:
            return (*self.posterior.problems, ONE_POINT)
        if not self.failed.any():
            return self.posterior.problems
        remedy = "loo_unit='trial', or " * self.trials_would_help
        return (
            *self.posterior.problems,
            f"Pareto k is above {self.good_k:.2f} for {counts[self.failed].sum()} of "
            f"{counts.sum()} {self.points.unit}s, which could not be left out afresh either. Use "
            f"{remedy}a likelihood under which single points are less influential. "
            + instead("evidence"),
        )

    @property
    def notes(self) -> tuple[str, ...]:
        mended = (
            f"Pareto k was high for {self.refits} of {self.points.counts.sum()} "
            f"{self.points.unit}s, so LOO drew the posterior afresh without each."
        )
        return (*self.problems, *[mended] * bool(self.refits))

    def _labelled(self, values: np.ndarray) -> xr.DataArray:
        """Values a point, with a lone observed variable's own dims and coords."""
        first, *others = self.points.blocks
        leading = ["chain", "draw"][: values.ndim - 1]
        group = self.posterior.group
        draws = {} if group is None else {dim: group[dim].values for dim in leading}
        if others or self.points.unit != "observation" or not first.counts.all():
            return xr.DataArray(values, draws, [*leading, self.points.unit])
        variable, shape = first.observations.variable, first.counts.shape
        dims = [dim or f"{variable.name}_dim_{i}" for i, dim in enumerate(variable.dims)]
        known = self.points.description.model.coords
        coords = {
            dim: np.arange(n) if len(known.get(dim) or ()) != n else np.array(known[dim])
            for dim, n in zip(dims, shape)  # noqa: B905
        }
        return xr.DataArray(
            values.reshape((*values.shape[:-1], *shape)),
            dims=[*leading, *coords],
            coords=draws | {dim: ticks for dim, ticks in coords.items() if ticks.ndim == 1},
            name=variable.name,
        )

    def for_arviz(self) -> "ELPDData":
        from arviz_stats.utils import ELPDDataLOO

        counts = self.points.counts
        total, elpd = int(counts.sum()), float(counts @ self.elpd)
        squares = counts @ (self.elpd - elpd / total) ** 2
        weights = self.log_weights if total == len(counts) else None
        listed = total <= MOST_LISTED
        return ELPDDataLOO(
            elpd=elpd,
            se=float(np.sqrt(squares * total / (total - 1))) if total > 1 else np.nan,
            p=float(counts @ self.penalty),
            n_samples=self.posterior.count,
            n_data_points=total,
            scale="log",
            warning=bool(self.failed.any()),
            good_k=self.good_k,
            elpd_i=self._labelled(self.elpd.repeat(counts)) if listed else None,
            pareto_k=self._labelled(self.pareto_k.repeat(counts)) if listed else None,
            log_weights=None if weights is None else self._labelled(weights),
        )


def _good_k(draws: int) -> float:
    return float(min(1 - 1 / np.log10(draws), 0.7)) if draws > 1 else 0.7


def changes_to_trials(loo_unit: str, results: Iterable[Pointwise]) -> bool:
    return loo_unit == "auto" and any(result.trials_would_help for result in results)


def _at_points(block: VariablePoints, values: np.ndarray) -> np.ndarray:
    """Cells may share the probabilities of their trials, but each observation has its own term."""
    shape = block.counts.shape
    if not block.by_trial and values.shape[1:] != shape:
        raise NoLikelihoodError(
            f"The logp of {block.observations.variable.name!r} has shape {values.shape[1:]} for "
            f"observations of shape {shape}. Have it return one value an observation."
        )
    padded = values[:, *(None,) * (len(shape) + 1 - values.ndim)]
    return np.broadcast_to(padded, (len(values), *shape))


def _evaluator(points: Points, density: Density) -> OnPoints:
    if density.costly and points.is_whole:
        return partial(
            density.pointwise, names=[b.observations.variable.name for b in points.blocks]
        )
    with quick_graphs():
        graphs = stabilised([block.log_likelihood for block in points.blocks])
    return on_points(points.description, [v.value for v in density.variables], graphs)


def pointwise_function(points: Points, density: Density) -> Callable[..., np.ndarray]:
    """From values, and perhaps some points' numbers, to log likelihoods as (point, draw)."""
    function, size = _evaluator(points, density), len(points.counts)

    def at(values: np.ndarray, chosen: list[int] | slice = slice(None)) -> np.ndarray:
        table = np.empty((len(points.counts[chosen]), len(values)))
        for start in range(0, len(values), step := max(MOST_NUMBERS // size, 32)):
            results = map(_at_points, points.blocks, function(values[start : start + step]))
            table[:, start : start + step] = points.joined([*results]).T[chosen]
        return table

    return at


def log_likelihoods(points: Points, density: Density, values: np.ndarray) -> np.ndarray:
    """(point, draw)."""
    size = len(points.counts)
    if size * len(values) > MOST_VALUES:
        raise TooLargeError(
            f"LOO of {size:,} points over {len(values):,} draws needs more than "
            f"{MOST_VALUES:,} values in memory. Pass a thinned trace."
        )
    return pointwise_function(points, density)(values)


def _smoothed(log_likelihood: np.ndarray, efficiency: float) -> tuple[np.ndarray, float]:
    from arviz_stats.base import array_stats

    rank = min(max(5, int(0.75 * np.sqrt(log_likelihood.size))), log_likelihood.size - 1)
    if np.partition(log_likelihood, rank)[rank] - log_likelihood.min() < 1e-9:
        # The largest weights are tied, so there is no tail to smooth.
        return special.log_softmax(-log_likelihood), 0.0
    try:
        with np.errstate(all="ignore"):
            log_weights, k = array_stats.psislw(log_likelihood, r_eff=efficiency, axis=-1)
    except ValueError:
        return special.log_softmax(-log_likelihood), np.inf
    return log_weights, np.inf if np.isnan(k) else float(k)


def _log_sum(logs: np.ndarray) -> float:
    # SciPy's logsumexp takes ten times as long on one short row.
    top = logs.max()
    return top + np.log(np.exp(logs - top).sum())


def leave_out(points: Points, posterior: Posterior, keep_weights: bool = True) -> Pointwise:
    table = log_likelihoods(points, posterior.density, posterior.values)
    return smoothed(table, points, posterior, keep_weights)


def smoothed(
    table: np.ndarray, points: Points, posterior: Posterior, keep_weights: bool = True
) -> Pointwise:
    """From log likelihoods as (point, draw), which are overwritten."""
    elpd, fitted, pareto_k = np.empty((3, len(table)))
    # All points share the draws, so their errors add within each draw.
    influence, counts = np.zeros(posterior.count), points.counts
    for index, row in enumerate(table):
        if not np.isfinite(row).all():
            raise NumericalError(
                "The likelihood of an observation is zero or undefined at some draws. Check that "
                "the model can produce the data."
            )
        log_weights, pareto_k[index] = _smoothed(row, posterior.efficiency)
        elpd[index] = _log_sum(log_weights + row)
        fitted[index] = _log_sum(row) - np.log(len(row))
        row[:] = log_weights
        if pareto_k[index] <= _good_k(posterior.count):
            influence += counts[index] * np.exp(log_weights)
    weights = table.T.reshape(posterior.chains, -1, len(table)) if keep_weights else None
    error = float(np.sqrt(posterior.count * influence.var() / posterior.efficiency))
    return Pointwise(points, posterior, elpd, fitted - elpd, pareto_k, weights, error)

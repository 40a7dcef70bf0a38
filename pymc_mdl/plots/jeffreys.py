"""Draws where in parameter space a model's volume lies."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from pymc_mdl.core.errors import ArgumentError, TooLargeError
from pymc_mdl.core.notes import warn_if_unsound
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed
from pymc_mdl.criteria.fit import Fit, estimate_fit
from pymc_mdl.criteria.volume import DEFAULT_TOL, Volume, estimate_volume
from pymc_mdl.geometry.analysis import Analysis
from pymc_mdl.model.bounds import Bounds
from pymc_mdl.plots.canvas import Canvas, wrapped

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

BINS = 30
SCATTERED = 3000


class _Entry(NamedTuple):
    """One scalar of a variable. `fit` is NaN where none is marked."""

    variable: str
    label: str
    draws: np.ndarray
    fit: float

    @property
    def limits(self) -> tuple[float, float]:
        """The draws and the fit, less what lies so far out that it would flatten the rest."""
        low, high = np.quantile(self.draws, [0.005, 0.995])
        span = high - low or np.ptp(self.draws)
        near = self.draws[(self.draws >= low - span / 4) & (self.draws <= high + span / 4)]
        if low - 3 * span <= self.fit <= high + 3 * span:
            near = np.append(near, self.fit)
        return near.min(), near.max()


def plot_jeffreys(
    model: Any = None,
    *,
    var_names: str | Sequence[str] | None = None,
    fit: bool | Fit | Mapping[str, Any] = True,
    bounds: Bounds | None = None,
    potentials: Mapping[str, str] | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
    backend: str | None = None,
    **pc_kwargs: Any,
) -> "PlotCollection":
    """Draw how the volume is spread over each parameter, with the maximum likelihood fit marked.

    The histograms are the marginals of Jeffreys' prior. Two parameters are also drawn jointly.

    Parameters
    ----------
    model : pm.Model or Volume, optional
        A model, by default the one in context; or a result of `jeffreys_volume`.
    var_names : str or list of str, optional
        Variables, or entries such as ``"w[0]"``. All by default.
    fit : bool, Fit or dict
        True fits the model, and False marks nothing. A Volume holds no data, so pass it the result
        of `mle`, or ``{"variable": value}``.
    bounds, potentials, random_seed, progressbar, cores
        As in `jeffreys_volume`.
    backend : {"matplotlib", "bokeh", "plotly"}, optional
    **pc_kwargs
        Passed to :meth:`arviz_plots.PlotCollection.wrap`, such as ``col_wrap``.

    Returns
    -------
    arviz_plots.PlotCollection
        Its ``panel`` dimension has the entries' names, and ``"a, b"`` for the joint panel of two.

    Examples
    --------
    >>> mdl.plot_jeffreys(model, var_names=["a", "b"]).savefig("jeffreys.png")
    """
    canvas = Canvas(backend)
    if not isinstance(fit, bool | Fit | Mapping):
        raise ArgumentError(
            f"fit={fit!r} is not valid. Pass True, False, mdl.mle(model) or a dict."
        )
    if not isinstance(volume := model, Volume):
        check_cores(cores)
        with progress("Jeffreys volume", None, progressbar):
            analysis = Analysis.of(model, bounds, potentials, random_seed)
            volume = warn_if_unsound(estimate_volume(analysis, DEFAULT_TOL, cores))
        fit = warn_if_unsound(estimate_fit(analysis)) if fit is True else fit
    elif bounds is not None or potentials is not None:
        raise ArgumentError("A Volume has its region. Pass bounds= and potentials= with the model.")
    point = fit.point if isinstance(fit, Fit) else {} if isinstance(fit, bool) else fit
    entries = _chosen(_entries(volume.draws, point), var_names)
    labels = [entry.label for entry in entries]
    panels = labels + [", ".join(labels)] * (len(entries) == 2)
    _check_size(len(panels))
    columns = min(pc_kwargs.get("col_wrap") or (4 if len(panels) <= 12 else 5), len(panels))
    caption = [f"Jeffreys' prior: k = {volume.k}, ln V = {volume.value:.2f}.", *volume.notes]
    if point and (volume.region.redundant or volume.region.copies > 1):
        caption.append("The fit marked is one of several equivalent points.")
    collection = canvas.open(
        {"panel": panels},
        pc_kwargs,
        figsize=(max(2.8 * columns, 4.5), 2.3 * math.ceil(len(panels) / columns) + 0.2),
        caption=[" ".join(caption)],
        col_wrap=columns,
    )
    targets = [collection.get_target("panels", {"panel": panel}) for panel in panels]
    names = [canvas.literal(name) for name in wrapped(labels)]
    for index, entry in enumerate(entries):
        _draw_marginal(canvas, entry, targets[index])
        canvas.draw.xlabel(names[index], targets[index])
        if index % columns == 0:
            canvas.draw.ylabel("share of the volume", targets[index])
    if len(entries) == 2:
        _draw_joint(canvas, entries[0], entries[1], targets[2])
        canvas.draw.xlabel(names[0], targets[2])
        canvas.draw.ylabel(names[1], targets[2])
    return collection


def _entries(draws: xr.Dataset, point: Mapping[str, Any]) -> list[_Entry]:
    if point and not set(point) & set(draws):
        raise ArgumentError(f"fit= has none of the variables {list(draws)}. Fit the same model.")
    entries = []
    for name, array in draws.items():
        shape = array.shape[1:]
        fitted = np.asarray(point.get(str(name), np.full(shape, np.nan)), dtype=float)
        if fitted.shape != shape:
            raise ArgumentError(
                f"fit= gives {name!r} the shape {fitted.shape}, not {shape}. Fit the same model."
            )
        ticks = [array[dim].values for dim in array.dims[1:]]
        # Repeated coords would give two panels one name.
        ticks = [t if len(set(t)) == len(t) else np.arange(len(t)) for t in ticks]
        for index in np.ndindex(shape):
            where = ", ".join(str(t[i]) for t, i in zip(ticks, index, strict=True))
            label, values = f"{name}[{where}]" if shape else str(name), array.values[:, *index]
            if np.ptp(values) > 1e-12 * abs(values).max():
                entries.append(_Entry(str(name), label, values, float(fitted[index])))
    if not entries:
        raise ArgumentError("The model has no free parameter, so there is no volume to draw.")
    return entries


def _chosen(entries: list[_Entry], var_names: str | Sequence[str] | None) -> list[_Entry]:
    if var_names is None:
        return entries
    chosen: dict[str, _Entry] = {}
    for name in [var_names] if isinstance(var_names, str) else list(var_names) or [""]:
        found = {entry.label: entry for entry in entries if name in (entry.variable, entry.label)}
        if not found:
            variables = list(dict.fromkeys(entry.variable for entry in entries))
            raise ArgumentError(
                f"var_names={var_names!r} must name free parameters of the likelihood. Use any of "
                f"{variables}, or an entry such as {entries[-1].label!r}."
            )
        chosen |= found
    return list(chosen.values())


def _check_size(panels: int) -> None:
    from arviz_base import rcParams

    if panels > (most := rcParams["plot.max_subplots"] or panels):
        raise TooLargeError(
            f"{panels} panels are more than ArviZ's rcParams['plot.max_subplots'] of {most}. "
            "Choose some with var_names=, or raise that limit."
        )


def _padded(low: float, high: float) -> tuple[float, float]:
    return low - 0.04 * (high - low), high + 0.04 * (high - low)


def _draw_marginal(canvas: Canvas, entry: _Entry, target: Any) -> None:
    low, high = entry.limits
    counts, edges = np.histogram(entry.draws, BINS, (low, high))
    shares = counts / len(entry.draws)
    canvas.bars(edges, shares, target, color=canvas.blue)
    top = 1.08 * shares.max()
    if not np.isnan(entry.fit):
        visible = low <= entry.fit <= high
        if visible:
            canvas.draw.line([entry.fit] * 2, [0, top], target, color=canvas.accent, width=2)
        value = 0 if abs(entry.fit) < 1e-7 * (high - low) else entry.fit
        canvas.draw.title(f"fit {value:.3g}{'' if visible else ', off the axis'}", target, size=10)
    canvas.draw.xlim(_padded(low, high), target)
    canvas.draw.ylim((0, top), target)


def _draw_joint(canvas: Canvas, x: _Entry, y: _Entry, target: Any) -> None:
    points = x.draws[:SCATTERED], y.draws[:SCATTERED]
    canvas.draw.scatter(*points, target, color=canvas.blue, size=5, alpha=0.25, width=0)
    if np.isfinite([x.fit, y.fit]).all():
        canvas.draw.scatter([x.fit], [y.fit], target, color=canvas.accent, size=60)
    canvas.draw.xlim(_padded(*x.limits), target)
    canvas.draw.ylim(_padded(*y.limits), target)

"""Draws the result of `recovery`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_mdl.comparison.recovery import Recovery
from pymc_mdl.comparison.registry import CRITERIA
from pymc_mdl.comparison.ties import margin
from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.plots.canvas import Canvas, inches, wrapped

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

BINS = 40


def plot_recovery(
    result: Recovery, *, backend: str | None = None, **pc_kwargs: Any
) -> "PlotCollection":
    """Draw each criterion's confusion matrix, and by how much each generating model wins or loses.

    The histograms show the generator's lead over its closest rival in each data set, in nats, on
    an axis that is linear near zero and logarithmic further out. Right of zero it is recovered.

    Parameters
    ----------
    result : Recovery
        The result of `recovery`.
    backend : {"matplotlib", "bokeh", "plotly"}, optional
    **pc_kwargs
        Passed to :meth:`arviz_plots.PlotCollection.grid`, such as ``figure_kwargs``.

    Returns
    -------
    arviz_plots.PlotCollection
        Its dimensions are ``panel`` (``"rates"``, ``"differences"``) and ``criterion``.

    Examples
    --------
    >>> mdl.plot_recovery(mdl.recovery(models)).savefig("recovery.png")
    """
    if not isinstance(result, Recovery):
        raise ArgumentError(
            f"plot_recovery was given a {type(result).__name__}. Pass the result of mdl.recovery."
        )
    names = wrapped(result.rates["generator"].values.tolist())
    present = result.rates.notnull().any(["generator", "selected"]).to_series()
    criteria = present.index[present].tolist()
    if len(names) < 2 or not criteria:
        raise ArgumentError(
            "There is no contest to draw: that takes two models, and a criterion with a value for "
            "each. Print the result to see its notes."
        )
    canvas, count = Canvas(backend), result.differences.sizes["dataset"]
    caption = [f"Per cent of {count} data sets from each generator that each model wins."]
    if not present.all():
        caption.append(
            f"No value for {', '.join(CRITERIA[c].label for c in present.index[~present])}."
        )
    if failed := int(result.failures.sum()):
        caption.append(f"{failed} of {count * len(names) ** 2} fits failed.")
    width, height = max(2.7, 0.36 * len(names)), max(1.7, 0.38 * len(names))
    upright = inches(names) < width / len(names) - 0.1
    collection = canvas.open(
        {"panel": ["rates", "differences"], "criterion": criteria},
        pc_kwargs,
        figsize=(
            width * len(criteria) + inches(names) + 0.6,
            2 * height + 1.3 + (0 if upright else inches(names)),
        ),
        caption=[" ".join(caption)],
    )
    leads = {
        c: _leads(result.differences.sel(criterion=c).values) * abs(CRITERIA[c].nats)
        for c in criteria
    }
    edges = _edges(np.arcsinh(list(leads.values())))
    for criterion in criteria:
        matrix, histograms = targets = [
            collection.get_target("panels", {"panel": panel, "criterion": criterion})
            for panel in ("rates", "differences")
        ]
        _draw_rates(canvas, result.rates.sel(criterion=criterion).values, matrix)
        columns, labels = list(range(len(names))), [canvas.literal(name) for name in names]
        canvas.draw.xticks(columns, labels, matrix, rotation=0 if upright else 90)
        canvas.draw.title(CRITERIA[criterion].label, matrix)
        errors = [se.get(criterion, 0.0) for se in result.diagnostics.get("se", {}).values()]
        tie = float(margin(*sorted([0.0, 0.0, *errors])[-2:]))
        _draw_leads(canvas, leads[criterion], tie, edges, histograms)
        for target in targets:
            canvas.name_rows(names, target, shown=criterion == criteria[0])
            if criterion == criteria[0]:
                canvas.draw.ylabel("generator", target)
    return collection


def _leads(differences: np.ndarray) -> np.ndarray:
    """(generator, data set): the closest rival's loss less the generator's."""
    is_generator = np.eye(len(differences), dtype=bool)[:, None, :]
    return np.where(is_generator, np.inf, differences).min(-1)


def _edges(values: np.ndarray) -> np.ndarray:
    """Bins with an edge at zero, so that none mixes wins and losses."""
    finite = values[np.isfinite(values)]
    low, high = finite.min(initial=-1), finite.max(initial=1)
    step = (high - low) / BINS
    return step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)


def _draw_rates(canvas: Canvas, rates: np.ndarray, target: Any) -> None:
    for (row, column), rate in np.ndenumerate(rates):
        if rate > 0:
            color = canvas.blue if row == column else canvas.accent
            x, y = (column - 0.5, column + 0.5), (-row - 0.5, 0.5 - row)
            canvas.box(x, y, target, color=color, alpha=0.75 * float(rate))
        text = "-" if np.isnan(rate) else f"{100 * rate:.0f}"
        canvas.draw.text(column, -row, text, target, size=11 if len(rates) < 6 else 8)
    canvas.draw.xlim((-0.5, len(rates) - 0.5), target)
    canvas.draw.xlabel("selected", target)


def _draw_leads(
    canvas: Canvas, leads: np.ndarray, tie: float, edges: np.ndarray, target: Any
) -> None:
    zero = int(np.searchsorted(edges, 0))
    for row, lead in enumerate(leads):
        decided = np.arcsinh(lead[abs(lead) > tie]).clip(edges[0], edges[-1])
        counts = np.histogram(decided, edges)[0].astype(float)
        counts[zero - 1 : zero + 1] += (abs(lead) <= tie).sum() / 2
        heights, base = 0.85 * counts / max(counts.max(), 1), -row - 0.42
        canvas.draw.hline(base, target, color="lightgray", width=0.5)
        canvas.bars(edges[: zero + 1], heights[:zero], target, base, color=canvas.accent)
        canvas.bars(edges[zero:], heights[zero:], target, base, color=canvas.blue)
    canvas.draw.vline(0, target, color="gray", linestyle=canvas.dashed, width=1)
    ticks = _ticks(edges[0], edges[-1])
    labels = [f"{tick:g}".replace("-", "−") for tick in ticks]
    canvas.draw.xticks(np.arcsinh(ticks), labels, target, size=8)
    canvas.draw.xlim((edges[0], edges[-1]), target)
    canvas.draw.xlabel("generator's lead, nats", target)


def _ticks(low: float, high: float) -> list[float]:
    """Zero, and round numbers on both sides that leave room for their labels."""
    sizes, reached = [], 0.0
    for size in [1.0, 3.0, *10.0 ** np.arange(1, 16)]:
        if np.arcsinh(size) - reached > (high - low) / 9:
            sizes.append(size)
            reached = np.arcsinh(size)
    return [t for t in sorted([0, *sizes, *np.negative(sizes)]) if low <= np.arcsinh(t) <= high]

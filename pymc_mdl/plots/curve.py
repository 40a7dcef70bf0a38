"""Draws a curve of fit against model size."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.curves.curve import Curve
from pymc_mdl.plots.canvas import Canvas

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

PANELS = ("fit", "gain", "score")
LABELS = {
    "log_lik": "log likelihood",
    "log_evidence": "log evidence",
    "elpd_loo": "ELPD (LOO)",
    "cp": "Mallows' Cp",
}
# Values that span more than this ratio are drawn on a log scale, or the tail would look flat.
WIDE_RATIO = 30


def plot_curve(curve: Curve, *, backend: str | None = None, **pc_kwargs: Any) -> "PlotCollection":
    """Draw the fit, the gain from each further unit of size, and the score.

    Each gain stands at the larger of its two sizes. Sizes that break concavity are marked on the
    fit, and the best size is marked by a dashed line.

    Parameters
    ----------
    curve : Curve
        A result of ``mdl.curves``.
    backend : {"matplotlib", "bokeh", "plotly"}, optional
    **pc_kwargs
        Passed to :meth:`arviz_plots.PlotCollection.wrap`, such as ``figure_kwargs``.

    Returns
    -------
    arviz_plots.PlotCollection
        Its ``panel`` dimension has the values ``"fit"``, ``"gain"`` and ``"score"``.

    Examples
    --------
    >>> mdl.plot_curve(mdl.curves.gaussian_mixture(x, range(1, 11))).savefig("curve.png")
    """
    if not isinstance(curve, Curve):
        raise ArgumentError(
            f"plot_curve was given a {type(curve).__name__}. Pass the Curve that a function of "
            "mdl.curves returns."
        )
    canvas = Canvas(backend)
    draw = canvas.draw
    shape, sizes = curve.concavity, curve.table.index
    fit = curve.table[shape.measure]
    series = dict(zip(PANELS, [fit, shape.gains, curve.score], strict=True))
    collection = canvas.open(
        {"panel": list(PANELS)}, pc_kwargs, figsize=(12, 3.6), col_wrap=len(PANELS)
    )
    blue, accent, dashed = canvas.blue, canvas.accent, canvas.dashed
    measure = _label(shape.measure)
    titles = {
        "fit": "Fit" if shape.concave else "Fit (marked: breaks concavity)",
        "gain": "Gain for each unit of size",
        "score": f"Score: best at {curve.best}",
    }
    labels = {
        "fit": measure,
        "gain": f"improvement in {measure}",
        "score": f"{_label(str(curve.score.name))}, {curve.direction}",
    }
    ticks = _ticks(sizes[0], sizes[-1])
    for panel, line in series.items():
        target, line = collection.get_target("panels", {"panel": panel}), line.dropna()
        x, y = line.index.to_numpy(), line.to_numpy()
        draw.vline(curve.best, target, color="gray", linestyle=dashed, width=1)
        draw.line(x, y, target, color=blue)
        draw.scatter(x, y, target, color=blue, size=16)
        if len(y) and y.min() > 0 and y.max() > WIDE_RATIO * y.min():
            draw.yscale(target, "log")
        if panel == "fit" and not shape.concave:
            broken = fit[shape.violations.index]
            draw.scatter(broken.index.to_numpy(), broken.to_numpy(), target, color=accent, size=45)
        draw.xticks(ticks, list(map(str, ticks)), target)
        draw.xlim((sizes[0] - 0.5, sizes[-1] + 0.5), target)
        draw.xlabel("size", target)
        draw.ylabel(labels[panel], target)
        draw.title(titles[panel], target)
    return collection


def _label(column: str) -> str:
    return LABELS.get(column, column.upper())


def _ticks(low: int, high: int) -> list[int]:
    steps = np.outer(10 ** np.arange(9), [1, 2, 5]).ravel()
    step = int(steps[np.argmax(10 * steps >= high - low)])
    return list(range(-(-low // step) * step, high + 1, step))

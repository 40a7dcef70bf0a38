"""What the plots share: the backend, a grid of panels, and names that stay text."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import MDLError

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

NAME_WIDTH = 24
LETTERS_PER_INCH = 12
LINE_INCHES = 0.18


class MissingBackendError(MDLError, ImportError):
    """The library that draws the figure is not installed."""


class Canvas:
    """One backend of arviz-plots. `draw` is its module of drawing functions."""

    def __init__(self, backend: str | None) -> None:
        from arviz_base import rcParams

        if backend is None:
            # With no library installed ArviZ falls back on "none", which silently draws nothing.
            backend = rcParams["plot.backend"].replace("none", "matplotlib")
        check_choice("backend", backend, ("matplotlib", "bokeh", "plotly", "none"))
        try:
            self.draw = import_module(f"arviz_plots.backend.{backend}")
        except ImportError as error:
            extra = "pymc-mdl[plot]" if backend == "matplotlib" else f"arviz-plots[{backend}]"
            raise MissingBackendError(
                f"Plots need {backend}, which cannot be imported ({error}). "
                f"Install {backend}, which comes with the extra {extra}."
            ) from error
        self.backend = backend
        self.blue, self.accent = self.draw.get_default_aes("color", 2, {})
        self.dashed = self.draw.get_default_aes("linestyle", 2, {})[1]

    def open(
        self,
        facets: Mapping[str, Sequence[str]],
        pc_kwargs: Mapping[str, Any],
        *,
        figsize: tuple[float, float],
        caption: Sequence[str] = (),
        col_wrap: int | None = None,
        **figure_kwargs: Any,
    ) -> "PlotCollection":
        """Panels over one dimension, wrapped; or over two, as rows and columns."""
        from arviz_plots import PlotCollection

        letters = int(figsize[0] * LETTERS_PER_INCH)
        lines = [line for sentence in caption for line in textwrap.wrap(sentence, letters)]
        figure_kwargs["figsize"] = (figsize[0], figsize[1] + LINE_INCHES * len(lines))
        if self.backend == "matplotlib":
            figure_kwargs["layout"] = "constrained"
        elif "figsize" not in pc_kwargs.get("figure_kwargs", {}):
            dots = tuple(round(100 * side) for side in figure_kwargs["figsize"])
            figure_kwargs |= {"figsize": dots, "figsize_units": "dots"}
        figure_kwargs |= pc_kwargs.get("figure_kwargs", {})
        options = {**pc_kwargs, "backend": self.backend, "figure_kwargs": figure_kwargs}
        shape = [len(labels) for labels in facets.values()]
        data = xr.Dataset({"panels": (list(facets), np.zeros(shape))}, facets)
        *rows, columns = facets
        if rows:
            collection = PlotCollection.grid(data, rows=rows, cols=[columns], **options)
        else:
            collection = PlotCollection.wrap(data, [columns], **{"col_wrap": col_wrap, **options})
        if lines:
            collection.add_title(self.literal("\n".join(lines)), size=10)
        return collection

    def literal(self, text: str) -> str:
        """`text` as the backend must get it so as to read no mathematics or markup in it."""
        if self.backend == "plotly":
            return html.escape(text, quote=False).replace("$", "&#36;").replace("\n", "<br>")
        if self.backend == "bokeh":
            # Bokeh has no escape, so an invisible joiner parts the two signs of each delimiter.
            return text.replace("$", "$\u2060").replace("\\", "\\\u2060")
        return text.replace("$", r"\$") if self.backend == "matplotlib" else text

    def box(self, x: Sequence[float], y: Sequence[float], target: Any, **style: Any) -> None:
        self.draw.fill_between_y(np.array(x), np.full(2, y[0]), np.full(2, y[1]), target, **style)

    def bars(
        self, edges: np.ndarray, heights: np.ndarray, target: Any, base: float = 0, **style: Any
    ) -> None:
        x, top = np.repeat(edges, 2)[1:-1], base + np.repeat(heights, 2)
        self.draw.fill_between_y(x, np.full(len(x), base), top, target, **style)

    def name_rows(self, names: Sequence[str], target: Any, shown: bool, above: float = 0) -> None:
        """Row i of a panel is at height −i."""
        labels = [self.literal(name) if shown else "" for name in names]
        self.draw.yticks([-row for row in range(len(names))], labels, target)
        self.draw.ylim((0.5 - len(names), 0.5 + above), target)


def wrapped(names: Sequence[Any]) -> list[str]:
    """Names on at most two lines. Where cutting makes two of them alike, those are numbered."""
    texts = [_two_lines(" ".join(str(name).split())) for name in names]
    return [
        text if texts.count(text) == 1 else f"{text} ({texts[: index + 1].count(text)})"
        for index, text in enumerate(texts)
    ]


def _two_lines(text: str) -> str:
    lines = textwrap.wrap(text, NAME_WIDTH)
    return "\n".join(lines if len(lines) <= 2 else [f"{lines[0]}…", text[-NAME_WIDTH:].strip()])


def inches(names: Sequence[str]) -> float:
    """About how wide the widest of the labels is."""
    return max(len(line) for name in names for line in name.split("\n")) / LETTERS_PER_INCH

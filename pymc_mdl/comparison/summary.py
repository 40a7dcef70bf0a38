"""Frames that can go into a paper as they are."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from pymc_mdl.comparison.markup import latex, markdown


class Exported(pd.DataFrame):
    """A DataFrame whose names stay text in LaTeX and Markdown."""

    def to_latex(self, buf: Any = None, *, escape: bool | None = True, **options: Any) -> Any:
        """As in pandas, and needs only ``booktabs``. ``escape=False`` leaves your own LaTeX."""
        frame, write = pd.DataFrame(self), str if escape is False else latex
        if (columns := options.pop("columns", None)) is not None:
            frame = frame[list(columns)]
        if isinstance(formatters := options.get("formatters"), Mapping):
            options["formatters"] = {write(name): own for name, own in formatters.items()}
        frame = _written(frame, write)
        if frame.index.nlevels == 1 and frame.columns.names == [None]:
            # The name of the rows then stands beside the headings, and not on a line of its own.
            corner = frame.index.name if options.get("index_names", True) else None
            frame = frame.rename_axis(index=None, columns=corner)
        layout = "l" * frame.index.nlevels * options.get("index", True) + "r" * frame.shape[1]
        defaults = {"column_format": layout, "multirow": False, "na_rep": "-"}
        return frame.to_latex(buf, escape=False, **defaults | options)

    def to_markdown(self, buf: Any = None, **options: Any) -> Any:
        """As in pandas."""
        frame = _written(pd.DataFrame(self), markdown)
        if not frame.select_dtypes("number").shape[1]:
            # Otherwise the rounded values are read as numbers again, and lose their zeros.
            sides = ["left"] * options.get("index", True) + ["right"] * frame.shape[1]
            options = {
                "disable_numparse": True,
                "colalign": sides if len(frame) else None,
            } | options
        return frame.to_markdown(buf, **options)


class Summary(Exported):
    """A DataFrame for ``to_latex``, ``to_markdown`` and ``to_csv``, as is any part of it."""

    @property
    def _constructor(self) -> type["Summary"]:
        return Summary


def _written(frame: pd.DataFrame, write: Callable[[object], str]) -> pd.DataFrame:
    def text(value: Any) -> Any:
        return write(value) if isinstance(value, str) else value

    frame = frame.map(text).rename(index=write, columns=write)
    return frame.rename_axis(index=text, columns=text)

"""Reads back what matplotlib was told to draw."""

import io
import warnings


def panel(collection, name, **more):
    return collection.get_target("panels", {"panel": name, **more})


def texts(axes):
    return [text.get_text() for text in axes.texts]


def caption(collection):
    return " ".join(collection.get_viz("figure").get_suptitle().split())


def spans(axes):
    """The left and right end of each filled shape."""
    return [tuple(shape.get_paths()[0].get_extents().intervalx) for shape in axes.collections]


def render(collection):
    """Bad mathematics raises only now, and a layout that collapses warns."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        collection.get_viz("figure").savefig(io.BytesIO(), dpi=40)

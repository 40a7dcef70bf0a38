"""Reads multiTree's data files."""

import os
import re
from collections import Counter
from collections.abc import Collection
from itertools import groupby

import pandas as pd

from pymc_mdl.core.errors import ArgumentError, DataError
from pymc_mdl.core.labels import listing, quote
from pymc_mdl.core.text import Line, TextKind, is_text

DATA_FILE = TextKind(DataError, 20_000_000)
FORM = (
    "An .mdt file has, for each data set, a title, a line for each category with its count, and a "
    "line of = signs. Read a table with pd.read_csv."
)

_END = re.compile(r"""["']?=[=\s]*["']?""")
_COUNT = re.compile(r"""("[^"]+"|[^,;]{1,200}?)[\s,;]+"?([-+]?\d[\d.,]*(?:[eE][-+]?\d+)?)"?""")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")


def is_file(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def read_mdt(source: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a multiTree data file, to pool its data sets or to choose among them.

    :func:`mpt`, :func:`mpt_datasets` and ``compare_each`` also take the file itself.

    Parameters
    ----------
    source : path or str
        A string of several lines is the text itself.

    Returns
    -------
    DataFrame
        One row a data set, named by its title, and one column a category. A title that several
        data sets share is followed by the number of each in the file.

    Examples
    --------
    >>> read_mdt("young\\nhit 40\\nmiss 10\\n===\\nold\\nhit 31\\nmiss 19\\n===").sum().to_dict()
    {'hit': 71, 'miss': 29}
    """
    if not is_file(source):
        raise ArgumentError(f"source is a {type(source).__name__}. Pass a path or the file's text.")
    text = str(source) if is_text(source) else DATA_FILE.read(source, "pass the counts themselves")
    # A spreadsheet pads short and empty rows with separators.
    lines = [Line(x.number, x.text.strip(",; \t")) for x in DATA_FILE.lines(text)]
    lines = [line for line in lines if line.text and not line.text.startswith("#")]
    parts = groupby(lines, lambda line: bool(_END.fullmatch(line.text)))
    blocks = [list(block) for is_end, block in parts if not is_end]
    bodies = [_counts(block[1:]) for block in blocks]
    known = dict.fromkeys(category for body in bodies for category in body)
    if not known:
        raise DataError(f"The file holds no counts. {FORM}")
    titles = [_unquoted(block[0].text) for block in blocks]
    for i, block in enumerate(blocks):
        if _lacks_title(block[0], bodies[i], known):
            titles[i], bodies[i] = str(i + 1), _counts(block)
    known = dict.fromkeys(category for body in bodies for category in body)
    for block, body in zip(blocks, bodies, strict=True):
        if missing := [category for category in known if category not in body]:
            raise DataError(
                f"{block[0]} starts a data set without the categories {listing(missing)}, which "
                "others have. Give each a count, 0 if it never occurred."
            )
    uses = Counter(titles)
    titles = [x if uses[x] == 1 else f"{x} ({i})" for i, x in enumerate(titles, start=1)]
    return pd.DataFrame(bodies, pd.Index(titles, name="participant"))


def check_all_used(frame: pd.DataFrame, categories: Collection[str]) -> None:
    """Unlike a table's columns, every line of the file is a category."""
    unused = [column for column in frame if column not in categories]
    if 0 < len(unused) < frame.shape[1]:
        raise DataError(
            f"The data file has the categories {listing(unused)}, which the model lacks. Check "
            "that it is this model's file, or pass mdl.models.read_mdt(file) without those columns."
        )


def _unquoted(text: str) -> str:
    return text[1:-1].strip() if len(text) > 2 and text[0] == text[-1] in "\"'" else text


def _fields(line: Line) -> tuple[str, str] | None:
    match = _COUNT.fullmatch(" ".join(line.text.partition("#")[0].split()))
    return (_unquoted(match[1]), match[2]) if match else None


def _lacks_title(first: Line, rest: Collection[str], known: Collection[str]) -> bool:
    """MPTinR's title "dataset 1" looks like a count, so one must also complete the categories."""
    if (fields := _fields(first)) is None or fields[0] in rest:
        return False
    numbered = {str(i + 1) for i in range(len(rest) + 1)}
    return fields[0] in known or {fields[0], *rest} == numbered


def _counts(lines: list[Line]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for line in lines:
        if (fields := _fields(line)) is None:
            raise DataError(f"{line} is not a category and its count. {FORM}")
        category, written = fields
        DATA_FILE.check_decoded(Line(line.number, category))
        if category in counts:
            raise DataError(
                f"{line} gives the category {quote(category)} again. Correct its name, or end the "
                "data set before it with a line of = signs."
            )
        counts[category] = _whole(line, written)
    return counts


def _whole(line: Line, written: str) -> int:
    if _THOUSANDS.fullmatch(written):
        raise DataError(
            f"{line} could hold decimals or thousands. Write the count in digits alone."
        )
    count = float(pd.to_numeric(written.replace(",", "."), errors="coerce"))
    if not (count.is_integer() and 0 <= count < 2**53):
        raise DataError(f"{line} has no valid count. Give a whole number of trials. {FORM}")
    return int(count)

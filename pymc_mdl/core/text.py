"""Turns a path or a string into numbered lines."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pymc_mdl.core.errors import MDLError, TooLargeError
from pymc_mdl.core.labels import quote

UNDECODED = "\N{REPLACEMENT CHARACTER}"

# What editors leave unseen. DOS ends a file with the last.
_UNSEEN = "\ufeff\u200b\x1a"


@dataclass(frozen=True)
class Line:
    number: int
    text: str  # empty for a blank line

    def __str__(self) -> str:
        return f"Line {self.number} ({quote(self.text)})"


def is_text(source: object) -> bool:
    """Whether it is a file's content, and not its path."""
    return isinstance(source, str) and ("\n" in source or "\r" in source)


@dataclass(frozen=True)
class TextKind:
    """A kind of file, with the error that its faults raise and its most characters."""

    error: type[MDLError]
    limit: int

    def read(self, path: str | os.PathLike[str], otherwise: str) -> str:
        """`otherwise` says what else the argument could have been."""
        try:
            # Titles and comments are often in a legacy encoding, and do not matter.
            with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(self.limit + 1)
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise self.error(
                f"Cannot read the file {quote(path, 200)}: {cause}. Check the path, or {otherwise}."
            ) from error

    def lines(self, text: str) -> list[Line]:
        # A project is a serialised Java object, which begins with the name of its class.
        if "multitree.utils.SaveData" in text[:40]:
            raise self.error(
                "This is a multiTree project (.mpt), which only multiTree can read. Open it there, "
                "and save its equations as an .eqn file and its data as an .mdt file."
            )
        if len(text) > self.limit:
            raise TooLargeError(
                f"The text is past the limit of {self.limit:,} characters. Check that it is the "
                "right file."
            )
        if "\0" in text:
            raise self.error("The file is UTF-16 or not text. Save it as plain text in UTF-8.")
        # Lone surrogates are bytes that the caller could not decode.
        rows = re.split(r"\r\n|\r|\n", re.sub("[\ud800-\udfff]", UNDECODED, text))
        return [Line(i, row.strip().strip(_UNSEEN).strip()) for i, row in enumerate(rows, start=1)]

    def check_decoded(self, line: Line) -> None:
        if UNDECODED in line.text:
            raise self.error(f"{line} is not UTF-8. Save the file as UTF-8.")

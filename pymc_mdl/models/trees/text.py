"""Turns a path or a string into numbered lines without comments."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pymc_mdl.core.errors import TooLargeError
from pymc_mdl.core.labels import quote
from pymc_mdl.models.errors import ModelFileError

MAX_CHARACTERS = 500_000

# What word processors and PDFs put in place of the plain signs.
_PLAIN = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{MIDDLE DOT}": "*",
        "\N{ASTERISK OPERATOR}": "*",
        "\N{LESS-THAN OR EQUAL TO}": "<=",
        "\N{GREATER-THAN OR EQUAL TO}": ">=",
        "\N{ZERO WIDTH NO-BREAK SPACE}": "",
        "\N{ZERO WIDTH SPACE}": "",
        "\x1a": "",  # DOS ends a file with it
    }
)


@dataclass(frozen=True)
class Line:
    number: int
    text: str  # empty for a blank line

    def __str__(self) -> str:
        return f"Line {self.number} ({quote(self.text)})"


def plain_signs(text: str) -> str:
    return text.translate(_PLAIN)


def read_file(path: str | os.PathLike[str], otherwise: str) -> str:
    """`otherwise` says what else the argument could have been."""
    try:
        # Titles and comments are often in a legacy encoding, and do not matter.
        with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_CHARACTERS + 1)
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModelFileError(
            f"Cannot read the file {quote(path, 200)}: {cause}. Check the path, or {otherwise}."
        ) from error


def split_lines(text: str) -> list[Line]:
    """Lines that hold only a comment are left out, so they do not end a tree."""
    if len(text) > MAX_CHARACTERS:
        raise TooLargeError(
            f"The text is past the limit of {MAX_CHARACTERS:,} characters. Check that it is the "
            "right file."
        )
    if "\0" in text:
        raise ModelFileError("The file is UTF-16 or not text. Save it as plain text in UTF-8.")
    # Lone surrogates are bytes that the caller could not decode.
    text = re.sub("[\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text)
    lines: list[Line] = []
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", text), start=1):
        content, comment, _ = raw.partition("#")
        content = content.strip().strip("\ufeff\u200b\x1a").strip()
        if "\N{REPLACEMENT CHARACTER}" in content and any(line.text for line in lines):
            raise ModelFileError(f"{Line(number, content)} is not UTF-8. Save the file as UTF-8.")
        if content or not comment:
            lines.append(Line(number, content))
    return lines

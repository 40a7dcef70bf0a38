"""The lines of a model or restrictions file, without comments and typeset signs."""

from pymc_mdl.core.text import Line, TextKind
from pymc_mdl.models.errors import ModelFileError

MODEL_FILE = TextKind(ModelFileError, 500_000)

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


def plain_signs(text: str) -> str:
    return text.translate(_PLAIN)


def split_lines(text: str) -> list[Line]:
    """Lines that hold only a comment are left out, and show as gaps in the numbers."""
    lines, is_past_title = [], False
    for raw in MODEL_FILE.lines(text):
        content, comment, _ = raw.text.partition("#")
        line = Line(raw.number, content.strip())
        if is_past_title:
            MODEL_FILE.check_decoded(line)
        is_past_title |= bool(line.text)
        if line.text or not comment:
            lines.append(line)
    return lines

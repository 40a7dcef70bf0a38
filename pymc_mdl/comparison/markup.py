"""A user's text as LaTeX or Markdown that shows it, and does nothing else."""

import re
import unicodedata

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_CAPITALS = "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P ? Sigma T Upsilon Phi X Psi Omega"
_SIGNS = "leq geq neq approx times cdot pm rightarrow leftarrow infty sim"
_LETTERS = "ss ae AE oe OE o O l L i dag S ldots"
_MATH = {
    **{chr(0x3B1 + i): name for i, name in enumerate(_GREEK.split())},
    **{chr(0x391 + i): name for i, name in enumerate(_CAPITALS.split())},
    **dict(zip("≤≥≠≈×·±→←∞~", _SIGNS.split(), strict=True)),
    **{sign: sign for sign in "<>|"},
    "−": "-",
}
_LATEX = {
    **{sign: f"$\\{name}$" if name[1:] else f"${name}$" for sign, name in _MATH.items()},
    **{x: f"\\{name}{{}}" for x, name in zip("ßæÆœŒøØłŁı†§…", _LETTERS.split(), strict=True)},
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    # After the end of a row, LaTeX would take these for its options.
    **{sign: f"{{{sign}}}" for sign in "[*"},
    **dict(zip("–—‘’“”′", ["--", "---", "`", "'", "``", "''", "$'$"], strict=True)),
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def latex(text: object) -> str:
    """In ASCII, for any engine and with no package. What LaTeX lacks is written as U+4E2D."""
    written = "".join(map(_character, unicodedata.normalize("NFC", one_line(text))))
    # A hyphen is no minus sign, and a mark must not push a number out of its column.
    if number := re.fullmatch(r"(-?)(\d+\.?\d*)(\{\*\})?", written):
        return "$-$" * len(number[1]) + number[2] + r"\rlap{*}" * bool(number[3])
    return written


def _character(sign: str) -> str:
    if sign in _LATEX or " " <= sign <= "~":
        return _LATEX.get(sign, sign)
    base, *marks = list(unicodedata.normalize("NFD", sign))
    if marks and all(mark in _ACCENTS for mark in marks) and base.isascii():
        for mark in marks:
            base = f"\\{_ACCENTS[mark]}{{{base}}}"
        return base
    if (plain := unicodedata.normalize("NFKC", sign)) != sign:
        script = _SCRIPTS.get(unicodedata.decomposition(sign).partition(" ")[0], "")
        return f"{script}{{{''.join(map(_character, plain))}}}"
    return f"{{[U+{ord(sign):04X}]}}"


def markdown(text: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", one_line(text))

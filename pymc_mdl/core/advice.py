"""The sentence that points to other criteria, which a table limits to those that it can give."""

import re
from collections.abc import Collection

_NAMES = {"nml": "NML", "fia": "FIA", "evidence": "evidence", "loo": "LOO"}
_LEAD = "You can also compare the models by "
_ADVICE = re.compile(rf" ?{_LEAD}([\w ]+)\.")


def instead(*criteria: str) -> str:
    return f"{_LEAD}{' or '.join(_NAMES[c] for c in criteria)}."


def without_advice_of(criteria: Collection[str], note: str) -> str:
    def narrowed(found: re.Match[str]) -> str:
        named = found[1].split()
        kept = [c for c, name in _NAMES.items() if name in named and c not in criteria]
        return f" {instead(*kept)}" if kept else ""

    return _ADVICE.sub(narrowed, note)

"""The sentence that points to other criteria, which a table limits to those that it can give."""

import re
from collections.abc import Collection

_LEAD = "You can also compare the models by "
_ADVICE = re.compile(rf" ?{_LEAD}([\w ]+)\.")


def instead(*labels: str) -> str:
    return f"{_LEAD}{' or '.join(labels)}."


def without_advice_of(labels: Collection[str], note: str) -> str:
    def narrowed(found: re.Match[str]) -> str:
        kept = [label for label in found[1].split(" or ") if label not in labels]
        return f" {instead(*kept)}" if kept else ""

    return _ADVICE.sub(narrowed, note)

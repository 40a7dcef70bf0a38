"""Computes things once."""

from collections.abc import Callable, Hashable
from typing import Any


class Memo:
    """An error is remembered too, and raised again for everyone who asks."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}

    def outcome[T](self, key: Hashable, compute: Callable[[], T]) -> T | Exception:
        if key not in self._known:
            try:
                self._known[key] = compute()
            except Exception as error:
                self._known[key] = error
        return self._known[key]

    def __call__[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if isinstance(found := self.outcome(key, compute), Exception):
            raise found
        return found

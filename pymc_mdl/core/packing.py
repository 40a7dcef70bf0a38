"""Pickles work together with the registrations that another process needs to do it."""

import io
import pickle
from collections.abc import Callable, Hashable
from typing import Any

import cloudpickle

dispatchers: list[Any] = []
"""``singledispatch`` functions. A class that is pickled whole takes its entries in them along."""

setup: dict[Hashable, Callable[[], Any]] = {}
"""Calls that changed this process at the user's request, to be repeated in a worker."""


def _restore(cls: type, packed: tuple) -> None:
    set_state, state, entries = packed
    set_state(cls, state)
    for dispatcher, function in entries:
        dispatcher.register(cls, function)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if not isinstance(obj, type) or reduced is NotImplemented:
            return reduced
        entries = [(d, d.registry[obj]) for d in dispatchers if obj in d.registry]
        if not entries:
            return reduced
        make, arguments, state, _, _, set_state = reduced
        return make, arguments, (set_state, state, entries), None, None, _restore


def pack(value: Any) -> bytes:
    """For ``pickle.loads``. The standard pickler cannot write PyMC's variables."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def pack_work(function: Callable) -> bytes:
    return pack((list(setup.values()), function))


def unpack_work(packed: bytes) -> Callable:
    steps, function = pickle.loads(packed)
    for step in steps:
        step()
    return function

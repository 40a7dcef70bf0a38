"""Recognises models that were built separately and are the same but for their data.

A fingerprint is a digest of everything that a description holds, found by pickling it. An Op's own
``==`` is not asked, since it ignores whatever its author left out of ``__props__``. A class counts
by its identity, so a CustomDist, whose class is made anew in each model, matches nothing.
"""

import hashlib
import io
import pickle
from collections.abc import Hashable
from dataclasses import fields, replace
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import AbstractFunctionGraph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from pymc_mdl.model.description import FreeVariable, ModelDescription, ObservedVariable

_BY_IDENTITY = (type, ModuleType, CodeType)
_BY_PARTS = (Variable, Apply, AbstractFunctionGraph, FunctionType, FreeVariable, ObservedVariable)


class SharedGraphs:
    """Puts each description on the graphs of the first that equals it."""

    def __init__(self) -> None:
        self._first: dict[Hashable, ModelDescription] = {}

    def __call__(self, own: ModelDescription) -> ModelDescription:
        first = self._first.setdefault(_fingerprint(own), own)
        values = dict(zip(first.values, own.values.values(), strict=True))
        return replace(first, model=own.model, values=values, present=own.present)


def _fingerprint(description: ModelDescription) -> Hashable:
    model = description.model
    graphs = _fields(description, "model", "cache", "values", "present")
    starts = [model.rvs_to_initial_values.get(model[v.name]) for v in description.free]
    labels = [model.coords.get(dim) for variable in description.free for dim in variable.dims]
    try:
        return _Writer().digest([graphs, list(description.values), starts, labels])
    except Exception:  # What a user's Op or closure holds can refuse pickling in any way.
        return object()


def _fields(instance: Any, *without: str) -> list:
    return [getattr(instance, x.name) for x in fields(instance) if x.name not in without]


class _Writer(pickle.Pickler):
    """Writes graphs node by node, since they can be deeper than Python's stack."""

    def __init__(self) -> None:
        self.buffer = io.BytesIO()
        super().__init__(self.buffer)
        self.fast = True  # Otherwise the bytes depend on which equal strings are one object.
        self.met: list[Any] = []
        self.numbers: dict[int, int] = {}
        self.identities: list[Any] = []

    def digest(self, value: Any) -> Hashable:
        self.dump(value)
        for each in self.met:  # It grows as the parts are written.
            self.dump(_parts(each))
        return hashlib.sha256(self.buffer.getvalue()).digest(), *self.identities

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, _BY_IDENTITY):
            self.identities.append(obj)
            return "identity"
        if not isinstance(obj, _BY_PARTS):
            return None
        if id(obj) not in self.numbers:
            self.numbers[id(obj)] = len(self.met)
            self.met.append(obj)
        return self.numbers[id(obj)]


def _parts(obj: Any) -> Any:
    match obj:
        case Constant():
            return "constant", obj.type, obj.name, obj.data
        case SharedVariable() if not isinstance(obj.type, RandomType):
            return "shared", obj.type, obj.name, obj.get_value(borrow=True)
        case Variable():
            return "variable", obj.type, obj.name, obj.owner, obj.index
        case Apply():
            return "node", obj.op, list(obj.inputs)
        case AbstractFunctionGraph():
            return "graph", list(obj.inputs), list(obj.outputs)
        case FunctionType():
            cells = [cell.cell_contents for cell in obj.__closure__ or ()]
            defaults = obj.__defaults__, obj.__kwdefaults__
            return "function", obj.__code__, id(obj.__globals__), defaults, cells, vars(obj)
        case ObservedVariable():
            # The observations are among the values, unless its logp has taken them in.
            is_plain = all(x.owner or isinstance(x, Constant) for x in ancestors([obj.source]))
            unused = ["source"] * is_plain + ["as_read"] * (not obj.is_tied_to_data)
            return "observed", unused, _fields(obj, *unused)
    return "free", _fields(obj)

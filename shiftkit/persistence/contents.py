"""A model as a tree of JSON values with arrays beside it, and back. docs/methods/model-format.md has it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import isfunction
from typing import Any

import numpy as np

from shiftkit.base.arrays import Array
from shiftkit.learning.portable.checked import require
from shiftkit.learning.portable.reading import portable
from shiftkit.persistence.kinds import class_of, kinds_by_class

ARRAY_KINDS = "biufUSMm"
"""NumPy's letters for truth values, numbers, text and times."""
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


@dataclass
class Contents:
    tree: Any = None
    data: list[Array | bytes] = field(default_factory=list)
    """The arrays and documents that the tree refers to by position."""
    skops: bytes | None = None
    """A list of the objects that are not plain data, to which the tree refers in the same way."""


class Flattener:
    """Makes the tree. What it cannot hold is set aside whole, with everything in it."""

    def __init__(self, own_learner: bool) -> None:
        self.data: list[Array | bytes] = []
        self.aside: list[Any] = []
        self.places: list[str] = []
        """Where each object that was set aside belongs, as in `combiner_.model_.estimator`."""
        self.kinds, self._own_learner = kinds_by_class(), own_learner
        self._positions: dict[int, int] = {}

    def tree(self, value: Any, place: str = "") -> Any:
        cls = type(value)
        if value is None or cls in (bool, int, str):
            return value
        if cls is float:
            return value if math.isfinite(value) else {"$": "float", "text": repr(value)}
        if cls is list:
            return [self.tree(each, place) for each in value]
        if cls in _COLLECTIONS.values():
            return {"$": cls.__name__, "items": self.tree(list(value), place)}
        if cls is dict:
            if all(type(key) is str and key != "$" for key in value):
                return {key: self.tree(each, place) for key, each in value.items()}
            return {"$": "dict", "items": self.tree([list(pair) for pair in value.items()], place)}
        if cls is np.ndarray and value.dtype == object:
            return {"$": "objects", "shape": list(value.shape), "items": self.tree(list(value.flat), place)}
        if cls is bytes or (cls is np.ndarray and value.dtype.kind in ARRAY_KINDS):
            return {"$": "data", "at": self._position(value)}
        if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
            return {"$": "scalar", "at": self._position(np.asarray(value))}
        return self.of_object(value, place)

    def _position(self, value: Array | bytes) -> int:
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self.data)
            self.data.append(value)
        return self._positions[id(value)]

    def of_object(self, value: Any, place: str) -> Any:
        cls = type(value)
        if kind := self.kinds.get(f"{cls.__module__}.{cls.__qualname__}"):
            state = (value.__getstate__() or {}).items()
            kept = {name: each for name, each in state if not isinstance(getattr(cls, name, None), cached_property)}
            return self.record(kind, kept, place)
        return self.tree(model, place) if (model := portable(value)) else self.set_aside(value, place)

    def record(self, kind: str, state: dict[str, Any], place: str) -> dict[str, Any]:
        result = {"$": kind}
        for name, value in state.items():
            # A user's own estimator comes back as the object that it was.
            is_own = self._own_learner and (kind, name) == ("predictor", "estimator")
            result[name] = (self.set_aside if is_own else self.tree)(value, f"{place}.{name}".lstrip("."))
        return result

    def set_aside(self, value: Any, place: str) -> Any:
        self.aside.append(value)
        self.places.append(place)
        return {"$": "skops", "at": len(self.aside) - 1}


def rebuilt(tree: Any, data: Sequence[Any], aside: Sequence[Any]) -> Any:
    """The objects that a tree stands for. Only the classes of `kinds` are made, and a file supplies no code."""
    if isinstance(tree, list):
        return [rebuilt(each, data, aside) for each in tree]
    if not isinstance(tree, dict):
        return tree
    state = {name: rebuilt(each, data, aside) for name, each in tree.items() if name != "$"}
    match tree.get("$"):
        case None:
            return state
        case "float":
            return float(state["text"])
        case "dict":
            return dict(state["items"])
        case "objects":
            return np.fromiter(state["items"], object).reshape(state["shape"])
        case "data":
            return data[state["at"]]
        case "scalar":
            return data[state["at"]][()]
        case "skops":
            return aside[state["at"]]
        case kind if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](state["items"])
        case kind:
            return _restored(class_of(kind), state)


def _restored(cls: Any, state: dict[str, Any]) -> Any:
    for name in state:
        hidden = getattr(cls, name, None)
        require(
            not (name.startswith("__") or isinstance(hidden, cached_property) or isfunction(hidden)),
            f"{name} is no data",
        )
    result = object.__new__(cls)
    if hasattr(result, "__setstate__"):
        result.__setstate__(state)
    else:
        vars(result).update(state)
    return result

"""Format 1, read as data: a skops archive of the whole model, whose schema is a tree of JSON nodes.

Only what format 2 would leave to skops is loaded by it, so the rest needs no particular scikit-learn.
"""

import json
import zipfile
from typing import Any

import numpy as np

from shiftkit.learning.portable.reading import READERS, Stored, read, short_name
from shiftkit.persistence import others
from shiftkit.persistence.archive import read_array
from shiftkit.persistence.contents import ARRAY_KINDS, Contents, Flattener
from shiftkit.persistence.others import Node, attributes, class_name

_COLLECTIONS = {"ListNode": list, "TupleNode": tuple, "SetNode": set}
_KEYS = {"builtins.str": str, "builtins.int": int, "builtins.float": float}


def contents_of(archive: zipfile.ZipFile) -> Contents:
    schema = others.schema_of(archive)
    reader = _Reader(archive, schema)
    tree = reader.tree(Stored(class_name(schema), schema))
    nodes = [each.node for each in reader.aside]
    return Contents(tree, reader.data, others.listed(nodes, schema, archive) if nodes else None)


class _Reader(Flattener):
    """Flattens a model that was never built. Each of its objects is `Stored`, with its node."""

    def __init__(self, archive: zipfile.ZipFile, schema: Node) -> None:
        form = attributes(attributes(schema)["inputs_"])["form"]
        super().__init__(own_learner=json.loads(form["content"]) != "scaled")
        self._archive = archive

    def of_object(self, value: Any, place: str) -> Any:
        if not isinstance(value, Stored):
            return super().of_object(value, place)
        if value.node["__loader__"] == "ObjectNode":
            if kind := self.kinds.get(value.class_name):
                return self.record(kind, self._state(value.node, whole=False), place)
            if short_name(value.class_name) in READERS and (model := read(self._value(value.node, whole=True))):
                return self.tree(model, place)
        return self.set_aside(value, place)

    def _state(self, node: Node, whole: bool) -> dict[str, Any]:
        return {name: self._value(each, whole) for name, each in attributes(node).items()}

    def _value(self, node: Node, whole: bool) -> Any:
        """With `whole`, an object has its attributes, and otherwise only its node."""
        loader, name, content = node["__loader__"], class_name(node), node.get("content")
        if loader == "JsonNode":
            return json.loads(node["content"])
        if loader in _COLLECTIONS and node["__module__"] == "builtins":
            return _COLLECTIONS[loader](self._value(each, whole) for each in node["content"])
        if loader == "DictNode" and name == "builtins.dict":
            keys = [_KEYS.get(class_name(each)) for each in node["key_types"]["content"]]
            if all(keys):
                pairs = zip(filter(None, keys), node["content"].items(), strict=True)
                return {typed(key): self._value(each, whole) for typed, (key, each) in pairs}
        if loader == "NdArrayNode" and node["__module__"] == "numpy":
            if node["type"] == "numpy":
                array = read_array(self._archive, node["file"])
                if whole or array.dtype.kind in ARRAY_KINDS:
                    return array if name == "numpy.ndarray" else array[()]
            elif len(node["shape"]["content"]) == 1:
                return np.fromiter((self._value(each, whole) for each in node["content"]), object)
        if whole and loader in ("ObjectNode", "TreeNode") and content and content["__loader__"] == "DictNode":
            return Stored(name, node, self._state(node, whole))
        return Stored(name, node)

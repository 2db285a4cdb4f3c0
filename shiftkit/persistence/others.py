"""What is not plain data goes through skops: a user's estimator or function, or a plugin that declares nothing.

skops knows such an object by the name and the private state of its class, so it is tied to the versions that wrote it.
Importing skops imports most of scikit-learn, and waits until there is something for it to do.
"""

import copy
import inspect
import io
import json
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.learning.portable.checked import require
from shiftkit.learning.portable.trees import check_shape
from shiftkit.persistence.archive import check, check_reuse, read_array, read_json, read_member
from shiftkit.persistence.kinds import FORMER_ATTRIBUTES, FORMER_NAMES
from shiftkit.persistence.trust import plugin_types, trusted_types

Node: TypeAlias = dict[str, Any]
_SCHEMA = "schema.json"
_TREE_FIELDS = {"Tree": ("feature", "left_child", "right_child"), "TreePredictor": ("feature_idx", "left", "right")}


def class_name(node: Node) -> str:
    return f"{node['__module__']}.{node['__class__']}"


def attributes(node: Node) -> dict[str, Node]:
    """Those of an object. Where it has none, skops writes nothing or a JSON null."""
    content = node.get("content")
    return dict(content["content"]) if isinstance(content, dict) and content.get("__loader__") == "DictNode" else {}


def _nodes(content: Any, deep: bool = True) -> Iterator[Node]:
    """Every node in some JSON or, without `deep`, the outermost."""
    if is_node := isinstance(content, dict) and isinstance(content.get("__loader__"), str):
        yield content
    if isinstance(content, dict | list) and (deep or not is_node):
        for each in content.values() if isinstance(content, dict) else content:
            yield from _nodes(each, deep)


def opened(packed: bytes, path: Path) -> zipfile.ZipFile:
    check(archive := zipfile.ZipFile(io.BytesIO(packed)), path)
    return archive


def schema_of(archive: zipfile.ZipFile) -> Node:
    """With shiftkit's classes and attributes under today's names."""
    schema: Node = read_json(archive, _SCHEMA)
    check_reuse(archive, (archive.getinfo(node["file"]).file_size for node in _nodes(schema) if "file" in node))
    for node in _nodes(schema):
        if name := FORMER_NAMES.get(class_name(node)):
            node["__module__"], _, node["__class__"] = name.rpartition(".")
        if node["__module__"].startswith(("shiftkit.", "shiftkit_builtin.")) and (state := attributes(node)):
            node["content"]["content"] = {FORMER_ATTRIBUTES.get(key, key): each for key, each in state.items()}
    return schema


def listed(nodes: list[Node], schema: Node, archive: zipfile.ZipFile) -> bytes:
    """A skops archive of a list of some of another's objects."""
    versions = {key: schema[key] for key in ("protocol", "_skops_version")}
    root = {"__class__": "list", "__module__": "builtins", "__loader__": "ListNode", "content": nodes, **versions}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as smaller:
        smaller.writestr(_SCHEMA, json.dumps(root))
        for name in {node["file"] for node in _nodes(nodes) if "file" in node}:
            smaller.writestr(name, read_member(archive, name))
    return buffer.getvalue()


def tied_types(node: Node) -> list[str]:
    """The classes in it whose state may be scikit-learn's: all but NumPy's, shiftkit's and the plugins' own."""
    names = {class_name(each) for each in _nodes(node) if each["__loader__"] == "ObjectNode"}
    return sorted(name for name in names - plugin_types() if not name.startswith("numpy."))


def pack(objects: list[Any]) -> bytes:
    """The objects' bytes, once they have been shown to load."""
    import skops.io

    try:
        packed: bytes = skops.io.dumps(_without_row_weights(objects))
        needed = skops.io.get_untrusted_types(data=packed)
        skops.io.loads(packed, trusted=needed)
    except Exception as error:
        raise ShiftkitError(
            f"This model holds something that cannot be saved ({error}). A lambda or a local function is the "
            "usual cause: use a column, or a function from an importable module."
        ) from error
    if unlisted := sorted(set(needed) - trusted_types()):
        warn(f"To load this model, vouch for its types with --trust (trust= in Python): {listing(unlisted, 50)}.")
    return packed


def _without_row_weights(objects: list[Any]) -> list[Any]:
    """scikit-learn's forests and bags keep the weight of every row, which predicting does not need."""
    weights: dict[int, None] = {}
    seen, waiting = set(), list(objects)
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen.add(id(each))
            if isinstance(each, list | tuple | dict):
                waiting += each.values() if isinstance(each, dict) else each
            elif type(state := getattr(each, "__dict__", None)) is dict and not inspect.ismodule(each):
                waiting += state.values()
                if type(each).__module__.startswith("sklearn.ensemble.") and state.get("_sample_weight") is not None:
                    weights[id(state["_sample_weight"])] = None
    # A copy takes what it finds in this table for the copy of the object with that id.
    return copy.deepcopy(objects, weights) if weights else objects


def _check_trees(content: Any, archive: zipfile.ZipFile, n_features: int = 0) -> None:
    """scikit-learn follows a tree's nodes unchecked, round a cycle or out of its memory."""
    for node in _nodes(content, deep=False):
        state = attributes(node)
        if "n_features_in_" in state and state["n_features_in_"]["__loader__"] == "JsonNode":
            n_features = json.loads(state["n_features_in_"]["content"])
        if node["__class__"] in _TREE_FIELDS and node["__module__"].startswith("sklearn."):
            table = read_array(archive, state["nodes"]["file"])
            feature, left, right = (table[name].astype(np.int64) for name in _TREE_FIELDS[node["__class__"]])
            split = table["is_leaf"] == 0 if node["__class__"] == "TreePredictor" else left != -1
            require((feature[split] >= 0).all(), "a tree reads a feature that does not exist")
            check_shape(np.array([len(table)]), np.where(split, feature, -1), left, right, n_features)
        _check_trees(list(node.values()), archive, n_features)


def unpack(schema: Node, archive: zipfile.ZipFile, trust: Sequence[str], path: Path) -> Any:
    import skops.io

    _check_trees(schema, archive)
    packed = listed(schema["content"], schema, archive)
    needed = skops.io.get_untrusted_types(data=packed)
    if unlisted := sorted(set(needed) - trusted_types() - {FORMER_NAMES.get(name, name) for name in trust}):
        raise ShiftkitError(
            f"{path} holds types that neither shiftkit nor an installed plugin lists: {listing(unlisted, 50)}. "
            "If you know them and trust the file's maker, name each with --trust (trust= in Python)."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Trying to unpickle estimator")  # The caller has compared the versions.
        return skops.io.loads(packed, trusted=needed)

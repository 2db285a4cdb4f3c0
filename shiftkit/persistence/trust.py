"""The types that a model file may hold, besides those that skops itself trusts, and their former names."""

import io
import json
import zipfile
from typing import Any

from shiftkit.strategies.registry import registry

_CORE = (
    "shiftkit.data.encoding.Column",
    "shiftkit.data.encoding.Encoder",
    "shiftkit.weighing.importance.Importance",
    "shiftkit.learning.inputs.Inputs",
    "shiftkit.learning.models.ShiftClassifier",
    "shiftkit.learning.models.ShiftRegressor",
    "shiftkit.learning.predictor.Predictor",
    "shiftkit.moments.figures.Figure",
    "shiftkit.moments.functions.MomentFunctions",
    "shiftkit.moments.terms.NumberTerm",
    "shiftkit.moments.terms.ShareTerm",
    "shiftkit.moments.terms.Subgroup",
    "shiftkit.targets.selection.Selection",
    "numpy.dtype",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
)
_RENAMED = {
    "shiftkit.importance": "shiftkit.weighing.importance",
    "shiftkit.targets": "shiftkit.targets.selection",
    "shiftkit_builtin.combiners.plain": "shiftkit_builtin.combiners.single",
    "shiftkit_builtin.combiners.lean": "shiftkit_builtin.combiners.relative",
    "Lean": "RelativeImportance",
    "lean_": "relative_",
    "Nudge": "MeanAdjustment",
    "nudge_": "adjustment_",
}
"""Modules, classes and attributes as release 0.1 stored them, and as they are called now."""


def renamed(packed: bytes) -> bytes:
    """A skops archive with today's names for shiftkit's own objects."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        if str(node.get("__module__")).startswith(("shiftkit.", "shiftkit_builtin.")):
            node |= {key: _RENAMED.get(node[key], node[key]) for key in ("__module__", "__class__")}
            if state := node.get("content"):
                state["content"] = {_RENAMED.get(key, key): value for key, value in state["content"].items()}
        return node

    with zipfile.ZipFile(io.BytesIO(packed)) as old, zipfile.ZipFile(written := io.BytesIO(), "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, json.dumps(json.loads(data, object_hook=rename)) if name == "schema.json" else data)
    return written.getvalue()


def trusted_types() -> set[str]:
    """The core's types, each installed plugin's class, and what those plugins declare."""
    plugins = [entry.plugin for entry in registry().entries]
    return {
        *_CORE,
        *(name for plugin in plugins for name in (plugin.path.replace(":", "."), *plugin.trusted)),
    }

"""The classes that a model file holds as plain data, and the names under which it knows them.

A name, and the attributes of its class, are part of the format. The class itself may move or be renamed.
"""

import pkgutil
from typing import Any

from shiftkit.base.errors import ShiftkitError
from shiftkit.strategies.registry import registry

_CORE = {
    "regressor": "shiftkit.learning.models:ShiftRegressor",
    "classifier": "shiftkit.learning.models:ShiftClassifier",
    "inputs": "shiftkit.learning.inputs:Inputs",
    "predictor": "shiftkit.learning.predictor:Predictor",
    "recalibration": "shiftkit.learning.recalibration:Recalibration",
    "correction": "shiftkit.learning.correction:Correction",
    "intervals": "shiftkit.learning.intervals:Intervals",
    "spread": "shiftkit.learning.intervals:Spread",
    "smooth-functions": "shiftkit.learning.basis:Basis",
    "encoder": "shiftkit.data.encoding:Encoder",
    "column": "shiftkit.data.encoding:Column",
    "banded-column": "shiftkit.moments.banded:BandedColumn",
    "column-score": "shiftkit.data.encoding:Score",
    "column-dates": "shiftkit.data.dates:Dates",
    "column-words": "shiftkit.data.readers:Words",
    "column-levels": "shiftkit.data.readers:Levels",
    "column-entries": "shiftkit.data.readers:Entries",
    "column-embedding": "shiftkit.data.embeddings:Embedding",
    "importance-within": "shiftkit.weighing.within:ImportanceWithin",
    "importance": "shiftkit.weighing.importance:Importance",
    "selection": "shiftkit.targets.selection:Selection",
    "figure": "shiftkit.moments.figures:Figure",
    "moment-functions": "shiftkit.moments.functions:MomentFunctions",
    "number-term": "shiftkit.moments.terms:NumberTerm",
    "share-term": "shiftkit.moments.terms:ShareTerm",
    "subgroup": "shiftkit.moments.terms:Subgroup",
    "model": "shiftkit.learning.portable.models:Model",
    "linear": "shiftkit.learning.portable.models:Linear",
    "forest": "shiftkit.learning.portable.models:Forest",
    "boosting": "shiftkit.learning.portable.models:Boosting",
    "kernels": "shiftkit.learning.portable.models:Kernels",
    "support-vectors": "shiftkit.learning.portable.models:SupportVectors",
    "trees": "shiftkit.learning.portable.trees:Trees",
    "lightgbm": "shiftkit.learning.portable.boosters:LightGBM",
    "xgboost": "shiftkit.learning.portable.boosters:XGBoost",
}

FORMER_NAMES = {
    "shiftkit.importance.Importance": "shiftkit.weighing.importance.Importance",
    "shiftkit.targets.Selection": "shiftkit.targets.selection.Selection",
    "shiftkit_builtin.combiners.lean.Lean": "shiftkit_builtin.combiners.relative.RelativeImportance",
    "shiftkit_builtin.combiners.plain.Unweighted": "shiftkit_builtin.combiners.single.Unweighted",
    "shiftkit_builtin.combiners.plain.Weighted": "shiftkit_builtin.combiners.single.Weighted",
    "shiftkit_builtin.weights.stack.balancing.Nudge": "shiftkit_builtin.weights.stack.balancing.MeanAdjustment",
}
"""Format 1, and the skops part of later formats, know a class by the name that it had then."""
FORMER_ATTRIBUTES = {"lean_": "relative_", "nudge_": "adjustment_"}


def kinds() -> dict[str, str]:
    """Each name, with its class as `module:Class`. Another package's names start with its own, and a slash."""
    return {name.removeprefix("shiftkit/"): path for name, path in registry().stored.items()} | _CORE


def kinds_by_class() -> dict[str, str]:
    """The name for each `module.Class`."""
    return {path.replace(":", "."): name for name, path in kinds().items()}


def class_of(kind: str) -> Any:
    if (path := kinds().get(kind)) is None:
        package = kind.rpartition("/")[0] or "shiftkit"
        raise ShiftkitError(f'This model has a part, "{kind}", that is unknown here. Install or upgrade {package}.')
    return pkgutil.resolve_name(path)

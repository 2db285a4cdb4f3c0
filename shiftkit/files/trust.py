"""The types that a model file may hold, besides those that skops itself trusts.

These names are part of the file format: a class that moves must stay importable from here.
"""

from shiftkit.registry import registry

_CORE = (
    "shiftkit.data.encoding.Column",
    "shiftkit.data.encoding.Encoder",
    "shiftkit.importance.Importance",
    "shiftkit.learning.inputs.Inputs",
    "shiftkit.learning.models.ShiftClassifier",
    "shiftkit.learning.models.ShiftRegressor",
    "shiftkit.learning.predictor.Predictor",
    "shiftkit.moments.figures.Figure",
    "shiftkit.moments.functions.MomentFunctions",
    "shiftkit.moments.terms.NumberTerm",
    "shiftkit.moments.terms.ShareTerm",
    "shiftkit.moments.terms.Subgroup",
    "shiftkit.targets.Selection",
    "numpy.dtype",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
)


def trusted_types() -> set[str]:
    """The core's types, each installed plugin's class, and what those plugins declare."""
    plugins = [entry.plugin for entry in registry().entries]
    return {
        *_CORE,
        *(name for plugin in plugins for name in (plugin.path.replace(":", "."), *plugin.trusted)),
    }

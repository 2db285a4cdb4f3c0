"""The types that skops may build from a model file, besides those that it trusts itself."""

from shiftkit.persistence.kinds import kinds_by_class
from shiftkit.strategies.registry import registry

_IN_USERS_ESTIMATORS = (
    "numpy.dtype",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.utils._bunch.Bunch",
)


def plugin_types() -> set[str]:
    """Each installed plugin's class, and every class that can be stored as plain data."""
    classes = [entry.plugin.path for entry in registry().entries if entry.kind != "metric"]  # A metric is a function.
    return {*kinds_by_class(), *(path.replace(":", ".") for path in classes)}


def trusted_types() -> set[str]:
    declared = (name for entry in registry().entries for name in entry.plugin.trusted)
    return {*_IN_USERS_ESTIMATORS, *plugin_types(), *declared}

"""What scikit-learn's metrics need, by name: their arguments have been renamed from one version to the next."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple


class Facts(NamedTuple):
    needs: str
    greater_is_better: bool


_NAMES = {
    Facts("amounts", greater_is_better=True): (
        "d2_absolute_error_score d2_pinball_score d2_tweedie_score explained_variance_score r2_score"
    ),
    Facts("amounts", greater_is_better=False): (
        "mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance mean_pinball_loss "
        "mean_poisson_deviance mean_squared_error mean_squared_log_error mean_tweedie_deviance median_absolute_error "
        "root_mean_squared_error root_mean_squared_log_error"
    ),
    Facts("classes", greater_is_better=True): (
        "accuracy_score balanced_accuracy_score cohen_kappa_score f1_score fbeta_score jaccard_score "
        "matthews_corrcoef precision_score recall_score"
    ),
    Facts("classes", greater_is_better=False): "hamming_loss zero_one_loss",
    Facts("scores", greater_is_better=True): "average_precision_score roc_auc_score top_k_accuracy_score",
    Facts("scores", greater_is_better=False): "hinge_loss",
    Facts("probabilities", greater_is_better=True): "d2_brier_score d2_log_loss_score",
    Facts("probabilities", greater_is_better=False): "brier_score_loss log_loss",
}
KNOWN = {name: facts for facts, names in _NAMES.items() for name in names.split()}
"""Every function of `sklearn.metrics` that takes weights, and gives one number for one label a row."""


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.func if isinstance(function, partial) else function


def name_of(function: Callable[..., Any]) -> str:
    """The name of any callable."""
    function = _unwrapped(function)
    return str(getattr(function, "__name__", type(function).__name__))


def facts_of(function: Callable[..., Any]) -> Facts | None:
    """None unless it is scikit-learn's own, perhaps with some arguments filled in."""
    module = getattr(_unwrapped(function), "__module__", None) or ""
    return KNOWN.get(name_of(function)) if module.startswith("sklearn.metrics") else None


def named(name: str) -> Callable[..., Any] | None:
    """The function of this name, if it is a metric that the installed version has."""
    if name not in KNOWN:
        return None
    from sklearn import metrics

    return getattr(metrics, name, None)


def told_of_classes(function: Callable[..., Any], n_classes: int) -> Callable[..., Any]:
    """Unless told, those that take a column for each class fail when the rows lack a class."""
    if facts_of(function) is None or "labels" in getattr(function, "keywords", {}):
        return function
    if "labels" not in inspect.signature(function).parameters:
        return function
    return partial(function, labels=list(range(n_classes)))

"""Getting weights to where a scikit-learn estimator takes them."""

import inspect
from typing import Any

from sklearn import config_context
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import has_fit_parameter

from shiftkit.base.arrays import Array, Vector

_INNER = ("estimator", "regressor")


def _inner(estimator: Any) -> Any:
    """The estimator that a wrapper hands its `**fit_params` on to."""
    parameters = inspect.signature(estimator.fit).parameters.values()
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return next((inner for name in _INNER if (inner := getattr(estimator, name, None)) is not None), None)


def takes_weights(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return takes_weights(estimator.steps[-1][1])
    if has_fit_parameter(estimator, "sample_weight"):
        return True
    return (inner := _inner(estimator)) is not None and takes_weights(inner)


def _keyword(estimator: Any) -> str | None:
    """The fit argument that reaches the final model, or None if only metadata routing gets it there."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (keyword := _keyword(last)) and f"{name}__{keyword}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    # Without routing, a search over a Pipeline would fit with the weights but score without them.
    return _keyword(estimator.regressor) if hasattr(estimator, "regressor") else None


def _request(estimator: Any, wanted: bool) -> None:
    """Ask for weights in the final model and in scores, and decline them in transformers."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            _request(step, False)
        _request(estimator.steps[-1][1], wanted)
    elif hasattr(estimator, "transformers"):
        for _, step, _ in estimator.transformers:
            _request(step, False)
    elif has_fit_parameter(estimator, "sample_weight") if hasattr(estimator, "fit") else False:
        estimator.set_fit_request(sample_weight=wanted)
        if hasattr(estimator, "set_score_request"):
            estimator.set_score_request(sample_weight=wanted)
    elif wanted:
        if isinstance(getattr(estimator, "scoring", None), str):
            estimator.scoring = get_scorer(estimator.scoring).set_score_request(sample_weight=True)
        _request(_inner(estimator), wanted)


def fit_weighted(estimator: Any, X: Any, y: Array, weights: Vector) -> None:
    """Fit with weights on the final model alone, whatever the user's routing setting."""
    keyword = _keyword(estimator)
    with config_context(enable_metadata_routing=keyword is None):
        if keyword is None:
            _request(estimator, True)
        estimator.fit(X, y, **{keyword or "sample_weight": weights})
    if keyword is None:
        _drop_requests(estimator)


def _drop_requests(part: Any) -> None:
    """A request refers back to its owner, and a model file cannot hold a cycle."""
    if isinstance(part, list | tuple):
        for each in part:
            _drop_requests(each)
    elif hasattr(part, "get_metadata_routing") and not isinstance(part, type):
        for name in [name for name, value in vars(part).items() if isinstance(value, MetadataRequest)]:
            delattr(part, name)
        _drop_requests(list(vars(part).values()))

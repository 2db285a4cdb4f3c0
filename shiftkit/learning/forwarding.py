"""Getting weights to where a scikit-learn estimator takes them."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import warn

_STOPS_EARLY_ABOVE = 10_000
"""Rows beyond which histogram boosting holds some out, with its default `early_stopping="auto"`."""


def _is_pipeline(estimator: Any) -> bool:
    from sklearn.pipeline import Pipeline

    return isinstance(estimator, Pipeline)


def _is_estimator(part: Any) -> bool:
    return hasattr(part, "fit") and not isinstance(part, type)


def _names_weights(estimator: Any) -> bool:
    return _is_estimator(estimator) and bool(has_fit_parameter(estimator, "sample_weight"))


def _members(estimator: Any) -> list[Any]:
    """The models that a wrapper, a vote or a stack fits to the labels."""
    single = (getattr(estimator, name, None) for name in ("estimator", "regressor", "final_estimator"))
    named = getattr(estimator, "estimators", None)
    several = [pair[-1] for pair in named if isinstance(pair, tuple | list)] if isinstance(named, list | tuple) else []
    return list(filter(_is_estimator, (*single, *several)))


def _rivals(search: Any) -> Iterator[Any]:
    """The estimators among the values that a search tries."""
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None) or []
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        for values in grid.values():
            yield from filter(_is_estimator, values if isinstance(values, list | tuple) else ())


def takes_weights(estimator: Any) -> bool:
    if _is_pipeline(estimator):
        return takes_weights(estimator.steps[-1][1])
    if _names_weights(estimator):
        return True
    parameters = inspect.signature(estimator.fit).parameters.values()
    hands_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    return hands_on and bool(members := _members(estimator)) and all(map(takes_weights, members))


def gives_probabilities(estimator: Any) -> bool:
    """Until it is fitted, a stack hides the methods of its default last model, and so does whatever wraps it."""
    if hasattr(estimator, "predict_proba") or not hasattr(type(estimator), "predict_proba"):
        return hasattr(estimator, "predict_proba")
    if _is_pipeline(estimator):
        return gives_probabilities(estimator.steps[-1][1])
    last = getattr(estimator, "final_estimator", getattr(estimator, "estimator", False))
    return last is None or gives_probabilities(last)


def _keyword(estimator: Any) -> str | None:
    """The fit argument that reaches every model, or None if only metadata routing gets it there."""
    if _is_pipeline(estimator):
        name, last = estimator.steps[-1]
        return (keyword := _keyword(last)) and f"{name}__{keyword}"
    members = list(filter(takes_weights, _members(estimator)))
    if _names_weights(estimator):
        # Without routing, such a wrapper gives weights only to members whose own `fit` names them.
        return "sample_weight" if all(_names_weights(each) and _keyword(each) for each in members) else None
    if hasattr(estimator, "regressor"):
        return _keyword(estimator.regressor)
    # Without routing, a search over a Pipeline would fit with the weights but score without them.
    # A classifier with a threshold of its own hands on nothing.
    needs_routing = hasattr(estimator, "scoring") or hasattr(estimator, "response_method")
    return "sample_weight" if not needs_routing and {*map(_keyword, members)} == {"sample_weight"} else None


def _offers_weights(scorer: Any) -> bool:
    return "sample_weight" in scorer.get_metadata_routing().score.requests


def _weighted_scoring(scoring: Any) -> Any:
    from sklearn.metrics import get_scorer

    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _weighted_scoring(each) for name, each in scoring.items()}
    scorer = get_scorer(scoring)
    # In scikit-learn 1.6 no scorer tells whether its metric takes weights, not even that of R².
    if hasattr(scorer, "set_score_request") and _offers_weights(scorer) >= _offers_weights(get_scorer("r2")):
        return scorer.set_score_request(sample_weight=True)
    warn(
        f'The learner is scored without weights by "{getattr(scoring, "__name__", scoring)}", so it chooses what '
        "suits the source. Use make_scorer on a metric that takes sample_weight."
    )
    return scorer


def _request_in_scores(search: Any) -> None:
    scoring, inner = search.scoring, getattr(search, "estimator", None)
    if scoring is None and inner is not None and not get_routing_for_object(inner).consumes("score", ["sample_weight"]):
        scoring = "accuracy" if is_classifier(inner) else "r2"  # What a vote or a stack scores by, but without weights.
    if scoring is not None:
        # "warn" is LogisticRegressionCV's word for its default while that is being changed.
        search.scoring = _weighted_scoring("accuracy" if scoring == "warn" else scoring)


def _request(estimator: Any, wanted: bool) -> None:
    """Ask for weights in every model and score, and decline them in transformers."""
    if _is_pipeline(estimator):
        for _, step in estimator.steps[:-1]:
            _request(step, False)
        _request(estimator.steps[-1][1], wanted)
    for _, step, *_ in getattr(estimator, "transformers", None) or getattr(estimator, "transformer_list", ()):
        _request(step, False)
    for method in ("fit", "score"):
        with suppress(AttributeError, TypeError):  # It has no such method, or no use of its own for weights there.
            getattr(estimator, f"set_{method}_request")(sample_weight=wanted)
    for member in _members(estimator):
        _request(member, wanted)
    for rival in _rivals(estimator):
        _request(rival, wanted and hasattr(type(rival), "predict"))
    if wanted and hasattr(estimator, "scoring") and hasattr(estimator, "cv"):
        _request_in_scores(estimator)


def _stops_early(estimator: Any, n_rows: int) -> bool:
    options = estimator.get_params() if hasattr(estimator, "get_params") else {}
    for owner in (key.removesuffix("validation_fraction") for key in options if key.endswith("validation_fraction")):
        setting = options.get(f"{owner}early_stopping", options.get(f"{owner}n_iter_no_change"))
        if n_rows > _STOPS_EARLY_ABOVE if setting == "auto" else setting:
            return True
    return False


def _without_lone_classes(estimator: Any, X: Any, y: Array, weights: Vector | None) -> tuple[Any, Array, Vector | None]:
    """Early stopping holds out a part of every class, and fails on a class of one row. So that row is split in two."""
    if not (_stops_early(estimator, len(y)) and is_classifier(estimator)):
        return X, y, weights
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if counts.min() > 1:
        return X, y, weights
    copies = np.where(counts[codes] == 1, 2, 1)
    rows = np.arange(len(y)).repeat(copies)
    return (
        X.iloc[rows] if hasattr(X, "iloc") else X[rows],
        y[rows],
        None if weights is None else (weights / copies)[rows],
    )


def fit_weighted(estimator: Any, X: Any, y: Array, weights: Vector | None) -> None:
    """Fit with weights, or None, on the models alone and not the transformers, whatever the user's routing setting."""
    X, y, weights = _without_lone_classes(estimator, X, y, weights)
    if weights is None:
        estimator.fit(X, y)
        return
    keyword = _keyword(estimator)
    with config_context(enable_metadata_routing=keyword is None):
        if keyword is None:
            _request(estimator, True)
        estimator.fit(X, y, **{keyword or "sample_weight": weights})
    if keyword is None:
        _drop_requests(estimator, set())


def _drop_requests(part: Any, seen: set[int]) -> None:
    """A request refers back to its owner, and a model file cannot hold a cycle."""
    if id(part) in seen:
        return
    if hasattr(part, "get_metadata_routing") and not isinstance(part, type):
        seen.add(id(part))
        for name in [name for name, value in vars(part).items() if isinstance(value, MetadataRequest)]:
            delattr(part, name)
        part = vars(part)
    if isinstance(part, np.ndarray) and part.dtype == object:
        part = part.tolist()
    if isinstance(part, list | tuple | dict):
        for each in part.values() if isinstance(part, dict) else part:
            _drop_requests(each, seen)

"""The metrics that come with shiftkit. To add one, write one function here, with `@built_in` above it.

It gives a score for each row: the metric, plus the row's influence on it. The weighted mean of the scores is then
the metric, and their variance gives its standard error. For a plain mean the score is the row's own value, and
`ratio` gives those of one mean over another. `shares` are the rows' weights, and add up to 1.

A model's default metric is the first here that it can serve.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.evaluation.metrics.metric import ExactMetric, Metric
from shiftkit.evaluation.metrics.rows import Outputs

METRICS: dict[str, Metric] = {}

_LOSS: dict[str, Any] = {"greater_is_better": False, "limits": (0.0, np.inf)}
_SHARE: dict[str, Any] = {"greater_is_better": True, "limits": (0.0, 1.0)}
_LEAST_PROBABILITY = 1e-15  # Near the rounding error of a double. It keeps the log loss finite.

F = TypeVar("F", bound=Callable[..., Vector])


class OneClass(NamedTuple):
    """One class against the rest."""

    actual: Array
    predicted: Array
    scores: Vector


def built_in(name: str, needs: str, *, each_class: bool = False, **facts: Any) -> Callable[[F], F]:
    """Enter a function of (rows, shares) in `METRICS`. With `each_class`, it is given a `OneClass` for the rows."""

    def enter(function: F) -> F:
        scores = partial(for_positive_class, function) if each_class else function
        METRICS[name] = ExactMetric(scores, needs, name=name, **facts)
        return function

    return enter


def ratio(top: Array, bottom: Array, shares: Vector, undefined: str) -> Vector:
    """The scores of one mean over another. `undefined` is the message for when the second is 0."""
    base = shares @ bottom
    if not base > 0:
        raise ShiftkitError(undefined)
    value = shares @ top / base
    return np.asarray(value + (top - value * bottom) / base)


def for_positive_class(of_class: Callable[[OneClass, Vector], Vector], rows: Outputs, shares: Vector) -> Vector:
    """Without a positive class, the mean over the classes."""
    if rows.positive is None:
        return _over_classes(of_class, rows, shares)
    return of_class(_one_class(rows, rows.positive), shares)


def _one_class(rows: Outputs, at: int) -> OneClass:
    assert rows.decisions is not None
    return OneClass(actual=rows.truth[:, at], predicted=rows.decisions[:, at], scores=rows.values[:, at])


def _over_classes(of_class: Callable[[OneClass, Vector], Vector], rows: Outputs, shares: Vector) -> Vector:
    """The mean over those that occur. One that is never predicted has a precision of 0, as in scikit-learn."""
    scores = []
    for at in np.flatnonzero(shares @ rows.truth).tolist():
        one = _one_class(rows, at)
        if of_class is precision and not shares @ one.predicted:
            scores.append(np.zeros(len(shares)))
        else:
            scores.append(of_class(one, shares))
    return np.asarray(np.mean(scores, axis=0))


@built_in("mse", "amounts", **_LOSS)
def squared_error(rows: Outputs, shares: Vector) -> Vector:
    return np.asarray((rows.values - rows.truth) ** 2)


@built_in("rmse", "amounts", **_LOSS)
def root_mean_squared_error(rows: Outputs, shares: Vector) -> Vector:
    squares = squared_error(rows, shares)
    root = np.sqrt(shares @ squares)
    if not root:
        return squares
    return np.asarray(root / 2 + squares / (2 * root))


@built_in("mae", "amounts", **_LOSS)
def absolute_error(rows: Outputs, shares: Vector) -> Vector:
    return np.asarray(np.abs(rows.values - rows.truth))


@built_in("r2", "amounts", greater_is_better=True, limits=(-np.inf, 1.0))
def r_squared(rows: Outputs, shares: Vector) -> Vector:
    spread = (rows.truth - shares @ rows.truth) ** 2
    return 1 - ratio(squared_error(rows, shares), spread, shares, "R² needs labels that vary.")


@built_in("brier", "probabilities", greater_is_better=False, limits=(0.0, 2.0))
def brier(rows: Outputs, shares: Vector) -> Vector:
    """Summed over the classes, as Brier (1950) has it. For two, that is twice scikit-learn's."""
    return np.asarray(squared_error(rows, shares).sum(axis=1))


@built_in("log-loss", "probabilities", **_LOSS)
def log_loss(rows: Outputs, shares: Vector) -> Vector:
    of_true_class = (rows.values * rows.truth).sum(axis=1)
    return np.asarray(-np.log(of_true_class.clip(_LEAST_PROBABILITY)))


@built_in("calibration-bias", "probabilities", ideal=0.0, limits=(-1.0, 1.0))
def calibration_bias(rows: Outputs, shares: Vector) -> Vector:
    """The mean probability, less the share that came true: calibration in the large."""
    probability, came_true = _forecasts(rows)
    return probability - came_true


@built_in("calibration-slope", "probabilities", ideal=1.0)
def calibration_slope(rows: Outputs, shares: Vector) -> Vector:
    """The least-squares slope of the outcome on the probability. Below 1, the model is too sure."""
    probability, came_true = _forecasts(rows)
    centred = probability - shares @ probability
    spread = centred**2 if np.ptp(probability[shares > 0]) else np.zeros(len(shares))
    products = centred * (came_true - shares @ came_true)
    return ratio(products, spread, shares, "The calibration slope needs probabilities that vary.")


def _forecasts(rows: Outputs) -> tuple[Vector, Vector]:
    """The probability of the positive class, or else of each row's likeliest, and whether it was the true one."""
    every_row = np.arange(len(rows.values))
    forecast = rows.values.argmax(axis=1) if rows.positive is None else rows.positive
    return rows.values[every_row, forecast], rows.truth[every_row, forecast].astype(np.float64)


@built_in("accuracy", "classes", **_SHARE)
def accuracy(rows: Outputs, shares: Vector) -> Vector:
    return np.asarray((rows.truth & rows.decisions).sum(axis=1, dtype=np.float64))


@built_in("balanced-accuracy", "classes", **_SHARE)
def balanced_accuracy(rows: Outputs, shares: Vector) -> Vector:
    return _over_classes(recall, rows, shares)


@built_in("precision", "classes", each_class=True, of_one_class=True, **_SHARE)
def precision(rows: OneClass, shares: Vector) -> Vector:
    hits = rows.actual & rows.predicted
    return ratio(hits, rows.predicted, shares, "No row is predicted positive, so there is no precision.")


@built_in("recall", "classes", each_class=True, of_one_class=True, **_SHARE)
def recall(rows: OneClass, shares: Vector) -> Vector:
    hits = rows.actual & rows.predicted
    return ratio(hits, rows.actual, shares, "No row is positive, so there is no recall.")


@built_in("specificity", "classes", each_class=True, of_one_class=True, **_SHARE)
def specificity(rows: OneClass, shares: Vector) -> Vector:
    true_negatives = ~rows.actual & ~rows.predicted
    return ratio(true_negatives, ~rows.actual, shares, "No row is negative, so there is no specificity.")


@built_in("f1", "classes", each_class=True, of_one_class=True, **_SHARE)
def f1(rows: OneClass, shares: Vector) -> Vector:
    hits = rows.actual & rows.predicted
    either = 1.0 * rows.actual + rows.predicted
    return ratio(2.0 * hits, either, shares, "No row is positive or predicted so: there is no F1.")


class _Ranking(NamedTuple):
    rank: Array
    """Of each row, among the distinct scores."""
    positives: Vector
    """The weight of the positive rows at each rank."""
    negatives: Vector


def _ranking(rows: OneClass, shares: Vector) -> _Ranking:
    _, rank = np.unique(rows.scores, return_inverse=True)
    positives = np.bincount(rank, shares * rows.actual).astype(np.float64)
    negatives = np.bincount(rank, shares * ~rows.actual).astype(np.float64)
    if not (positives.any() and negatives.any()):
        raise ShiftkitError("AUC, KS and average precision need rows of at least two classes.")
    return _Ranking(rank, positives, negatives)


@built_in("auc", "scores", each_class=True, **_SHARE)
def auc(rows: OneClass, shares: Vector) -> Vector:
    """By DeLong's placements: the share of the other class that each row is ranked rightly against."""
    rank, positives, negatives = _ranking(rows, shares)
    negatives_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    value = positives @ negatives_below / positives.sum()
    if_positive = (negatives_below[rank] - value) / positives.sum()
    if_negative = (positives_above[rank] - value) / negatives.sum()
    return np.asarray(value + np.where(rows.actual, if_positive, if_negative))


@built_in("average-precision", "scores", each_class=True, of_one_class=True, **_SHARE)
def average_precision(rows: OneClass, shares: Vector) -> Vector:
    """A row counts through its own precision, and through that of every positive row at or below it."""
    rank, positives, negatives = _ranking(rows, shares)
    positives_from = positives[::-1].cumsum()[::-1]
    rows_from = (positives + negatives)[::-1].cumsum()[::-1]
    precisions = np.divide(positives_from, rows_from, out=np.ones(len(positives)), where=rows_from > 0)
    value = positives @ precisions / positives.sum()

    own = rows.actual * (precisions[rank] - value)
    pull = np.divide(positives, rows_from, out=np.zeros(len(positives)), where=rows_from > 0)
    through_others = rows.actual * pull.cumsum()[rank] - (pull * precisions).cumsum()[rank]
    return np.asarray(value + (own + through_others) / positives.sum())


@built_in("ks", "scores", each_class=True, **_SHARE)
def kolmogorov_smirnov(rows: OneClass, shares: Vector) -> Vector:
    """The largest distance between the classes' distributions of scores. Its place has no first-order effect."""
    rank, positives, negatives = _ranking(rows, shares)
    distances = negatives.cumsum() / negatives.sum() - positives.cumsum() / positives.sum()
    widest = np.abs(distances).argmax()
    cut = rows._replace(predicted=rank > widest)
    return np.asarray(np.sign(distances[widest]) * (recall(cut, shares) + specificity(cut, shares) - 1))

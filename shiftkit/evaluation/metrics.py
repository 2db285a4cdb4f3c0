"""A model's metric as one number a row, whose weighted mean is the metric."""

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, listing, suggestion, warn
from shiftkit.data.labels import read_label
from shiftkit.data.levels import UNKNOWN, factorize, level_text, match_levels

REGRESSION = ("mse", "mae")
CLASSIFICATION = ("brier", "accuracy", "log-loss", "auc")
RANGES = {"accuracy": (0.0, 1.0), "auc": (0.0, 1.0), "brier": (0.0, 2.0)}


def checked_metric(metric: str | None, model: object) -> str:
    """The metric asked for, or else the usual one for the model's task."""
    if not hasattr(model, "predict"):
        raise ShiftkitError("The model must be a fitted estimator, such as `fit` or `load` returns.")
    known: tuple[str, ...] = REGRESSION
    if hasattr(model, "classes_"):
        known = CLASSIFICATION if hasattr(model, "predict_proba") else ("accuracy",)
    name = known[0] if metric is None else metric.lower().replace("_", "-").replace(" ", "-")
    if name not in known:
        raise ShiftkitError(f'This model has no metric "{metric}". {suggestion(name, known)}')
    return name


def class_columns(labels: pd.Series, classes: Array) -> Array:
    """0/1 columns that mark each row's class, however this file spells it."""
    codes, seen = factorize(pd.Series(read_label(labels)))
    known = match_levels(seen, [level_text(each) for each in classes], merge=True)
    if strangers := [level for level, position in zip(seen, known, strict=False) if position == UNKNOWN]:
        message = f'The model knows the classes {listing(classes)}, but "{labels.name}" has {listing(strangers)}.'
        if len(strangers) == len(seen):
            raise ShiftkitError(message)
        warn(f"{message} Those rows count as errors.")
    return np.asarray(known[codes][:, None] == np.arange(len(classes)))


def answer_scores(values: Vector, weights: Vector) -> Vector:
    """For the mean of those who answered, which is a ratio: that mean plus each row's influence on it."""
    answered = ~np.isnan(values)
    if answered.all():
        return values
    if not (share := np.average(answered, weights=weights)):
        raise ShiftkitError("The outcome is missing in every row that has any weight.")
    mean = np.average(values[answered], weights=weights[answered])
    return np.asarray(mean + np.where(answered, values - mean, 0) / share)


def row_scores(metric: str, outputs: Array, truth: Array, weights: Vector) -> Vector:
    """`outputs` and `truth` are values, or columns by class."""
    if metric in ("mse", "brier"):
        return np.asarray(((outputs - truth) ** 2).reshape(len(truth), -1).sum(axis=1))
    if metric == "mae":
        return np.asarray(np.abs(outputs - truth))
    if metric == "accuracy":
        return np.asarray(truth[np.arange(len(truth)), outputs.argmax(axis=1)], np.float64)
    if metric == "log-loss":
        return np.asarray(-np.log((outputs * truth).sum(axis=1).clip(1e-15)))
    present = [at for at in range(truth.shape[1]) if weights @ truth[:, at] > 0 and weights @ ~truth[:, at] > 0]
    if not present:
        raise ShiftkitError("AUC needs rows of at least two classes.")
    return np.asarray(np.mean([_auc_scores(outputs[:, at], truth[:, at], weights) for at in present], axis=0))


def _auc_scores(scores: Vector, positive: Array, weights: Vector) -> Vector:
    """AUC is no mean of rows, so each row gets the AUC plus its influence on it (DeLong's placements)."""
    _, rank = np.unique(scores, return_inverse=True)
    ups, downs = (np.bincount(rank, weights * side) / weights.sum() for side in (positive, ~positive))
    beats = (downs.cumsum() - downs / 2) / downs.sum()
    beaten = 1 - (ups.cumsum() - ups / 2) / ups.sum()
    auc = ups @ beats / ups.sum()
    return np.asarray(auc + np.where(positive, (beats[rank] - auc) / ups.sum(), (beaten[rank] - auc) / downs.sum()))

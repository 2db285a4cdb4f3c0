"""The user's `model` or `predictions`, as a `Scorer`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from shiftkit.base.errors import ShiftkitError, collecting, flag, listing, warn
from shiftkit.data.tables import Table
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.outputs.fitted import FittedModel
from shiftkit.evaluation.outputs.logged import Logged
from shiftkit.evaluation.outputs.scorer import Scorer


def scorer_of(
    X: Any,
    table: Table,
    labels: pd.Series,
    metrics: Sequence[Any],
    model: Any,
    predictions: Any,
    *,
    threshold: Any = None,
    positive: Any = None,
) -> Scorer:
    """From exactly one of a model and its logged predictions. `X` is the source as given, and `table` as read."""
    if (model is None) == (predictions is None):
        raise ShiftkitError(f"A metric needs a model: give either {flag('model')} or {flag('predictions')}.")
    scorer: Scorer
    if model is None:
        scorer = Logged(predictions, table, labels, metrics, threshold, positive)
    else:
        scorer = FittedModel(model, X, table, labels, threshold, positive)
    if scorer.threshold is not None:
        _check_threshold(scorer, scorer.threshold, metrics)
    return scorer


def _check_threshold(scorer: Scorer, threshold: float, asked: Sequence[Any]) -> None:
    with collecting(quiet=True):  # Guesses are told when the metrics are settled for good.
        metrics = [scorer.metric(given) for given in asked]
    if not any(metric.needs == "classes" for metric in metrics):
        names = listing(metric.name for metric in metrics)
        warn(f"The threshold plays no part in {names}. It bears on metrics of predicted classes, such as recall.")
    elif "scores" not in scorer.gives:
        warn("The threshold plays no part, since the predictions are classes already.")
    elif "probabilities" in scorer.gives and not 0 <= threshold <= 1:
        warn(f"The threshold of {threshold:g} lies outside 0 to 1, though the scores are probabilities.")


def several(metrics: Any) -> list[Any]:
    """One metric or a list of them, as a list. None stands for the model's usual one."""
    if isinstance(metrics, list | tuple):
        return list(metrics) or [None]
    return [metrics or None]


def metrics_of(scorer: Scorer, asked: Sequence[Any]) -> dict[str, Metric]:
    """By name. Different functions that share one, as lambdas do, are numbered."""
    chosen: dict[str, Metric] = {}
    for number, given in enumerate(asked, 1):
        metric = scorer.metric(given)
        if chosen.get(metric.name, metric) != metric:
            metric = replace(metric, name=f"{metric.name} {number}")
        chosen[metric.name] = metric
    return chosen

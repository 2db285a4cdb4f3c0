"""The user's `model` or `predictions`, as a `Scorer`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag, warn
from shiftkit.data.tables import Table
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
    if "probabilities" in scorer.gives and scorer.threshold is not None and not 0 <= scorer.threshold <= 1:
        warn(f"The threshold of {scorer.threshold:g} lies outside 0 to 1, though the scores are probabilities.")
    return scorer

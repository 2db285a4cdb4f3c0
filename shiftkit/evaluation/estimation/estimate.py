"""`estimate`: the target's mean of an outcome, or a model's metric there, with an interval."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, blaming, counted, flag, warn
from shiftkit.data.labels import read_label
from shiftkit.data.numbers import to_numbers
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table, per_row
from shiftkit.evaluation import metrics
from shiftkit.evaluation.estimation import caveats
from shiftkit.evaluation.estimation.result import Estimate
from shiftkit.learning.fitting import in_memory
from shiftkit.learning.models import ShiftModel, fingerprint
from shiftkit.problem.problem import copied_column, posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.targets.target import Target
from shiftkit.weighing.weigh import find_weights

_FOR_A_SHARE = "For the share of a level, give 0 and 1."


@takes(Settings)
def estimate(  # type: ignore[misc]  # `clusters` was released as a positional argument.
    X: Any,
    values: Any,
    target: Target | None,
    weights: Any = "auto",
    sample_weight: Any = None,
    clusters: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    *,
    y: Any = None,
    model: Any = None,
    metric: str | None = None,
    level: float = 0.95,
    **settings: Unpack[Settings],
) -> Estimate:
    """The target's mean of `values`: an outcome, or a model's loss on each row.

    With `model`, `values` are the labels, and the result is its `metric` in the target: mse or mae, or brier,
    accuracy, log-loss or auc. `y` is the label for weights that need one besides `values`. Both are one value a
    row, or the name of a column of `X`. `weigh` describes the other options.
    """
    if not 0 < level < 1:
        raise ShiftkitError(f"The level of the interval must be between 0 and 1, not {level}.")
    if metric is not None and model is None:
        raise ShiftkitError(f"A metric needs a model: give {flag('model')}.")
    table = in_memory(X)
    column, outcome = per_row(values, table, "values"), copied_column(values, table)
    if y is None and (model is not None or isinstance(values, str)):
        y = values
    shared: dict[str, Any] = {
        "sample_weight": sample_weight,
        "clusters": clusters,
        "random_state": random_state,
        **settings,
    }
    with posed(table, y, target, weights, [outcome], n_jobs=n_jobs, **shared) as problem:
        problem.require_units()
        if model is None:
            if outcome in problem.encoder.categorical:
                raise ShiftkitError(f'"{outcome}" holds categories, which have no mean. {_FOR_A_SHARE}')
            name, numbers = f'the mean of "{column.name}"', to_numbers(column, _FOR_A_SHARE)
            gaps = np.isnan(numbers)
            bounds = (0.0, 1.0) if np.isin(numbers[~gaps], (0, 1)).all() else (-np.inf, np.inf)
            scores_under = partial(metrics.answer_scores, numbers)
            if gaps.any():
                warn(f'"{column.name}" is missing in {counted(int(gaps.sum()), "row")}, which the mean leaves out.')
        else:
            metric = metrics.checked_metric(metric, model)
            scores_under = partial(metrics.row_scores, metric, *_outputs(model, X, table, column))
            name, bounds = f"the model's {metric}", metrics.RANGES.get(metric, (0.0, np.inf))
        weighing = find_weights(problem, problem.weighing())
        design_weights, scores = weighing.shift.source.weights, scores_under(weighing.values)
        caveats.warn_of_fixed_weights(weighing)
        if model is None and outcome:
            caveats.warn_of_known_outcome(weighing, outcome)
        if not np.ptp(scores):
            warn(f"Every row gives {scores[0]:g}, so the interval has no width. Rarer values may exist in the target.")
        method, mean = weighing.target.best_mean(weighing, scores)
        value, low, high = np.clip([mean.value, *mean.interval(level)], *bounds).tolist()
    recipe = recipe_of(
        "estimate", problem, weights=weighing.name, metric=metric, level=None if level == 0.95 else level
    )
    unweighted = float(np.average(scores_under(design_weights), weights=design_weights))
    result = Estimate(
        value, mean.standard_error, low, high, level, unweighted, name, method, weighing, recipe, problem.warnings
    )
    result.assumes = weighing.target.assumption(f'"{column.name}"', weighing.depends_on_label)
    if model is None:
        result.unanswered = int(gaps.sum())
    else:
        result.unseen = caveats.unseen_by_weights(weighing, model)
    return result


def _outputs(model: Any, X: Any, table: Table, labels: pd.Series) -> tuple[Array, Array]:
    """A model's predictions or probabilities, and what they should have been."""
    if isinstance(model, ShiftModel):
        if fingerprint(Rows(table, model.inputs_.encoder)) == model.fingerprint_:
            warn("The model was trained on these very rows, so its metric is too good. Use rows that it has not seen.")
    else:
        table = X[list(model.feature_names_in_)] if hasattr(model, "feature_names_in_") else X
    if not hasattr(model, "classes_"):
        with blaming("The model"):
            outputs = np.ravel(model.predict(table))
        return outputs, read_label(labels, "regression")
    truth = metrics.class_columns(labels, model.classes_)
    with blaming("The model"):
        if hasattr(model, "predict_proba"):
            return model.predict_proba(table), truth
        return np.asarray(model.predict(table))[:, None] == model.classes_, truth

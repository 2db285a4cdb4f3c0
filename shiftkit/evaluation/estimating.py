"""`estimate`: the target's mean of an outcome, or a model's metric there, with an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.arrays import Array, Vector
from shiftkit.data.labels import read_label
from shiftkit.data.numbers import to_numbers
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table, per_row
from shiftkit.errors import ShiftkitError, blaming, collecting, counted, flag, listing, warn
from shiftkit.evaluation import caveats, metrics
from shiftkit.evaluation.doubly_robust import doubly_robust_mean
from shiftkit.evaluation.intervals import Linearised
from shiftkit.evaluation.variance import is_calibrated, jackknifed_mean, weighted_mean
from shiftkit.learning.fitting import in_memory
from shiftkit.learning.models import ShiftModel, fingerprint
from shiftkit.parallel import one_thread
from shiftkit.problem import Names, Problem, Settings, copied_column, estimator_for
from shiftkit.recipes import recipe_of
from shiftkit.results import Result, number, plain
from shiftkit.targets import Target
from shiftkit.weighing import find_weights
from shiftkit.weights import Weights

_FOR_A_SHARE = "For the share of a level, give 0 and 1."


@dataclass(repr=False, eq=False)
class Estimate(Result):
    """A mean or a metric in the target."""

    value: float
    standard_error: float
    low: float
    high: float
    level: float
    unweighted: float
    """The same quantity in the source, with design weights alone."""
    name: str
    method: str
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]
    assumes: str = ""
    """What must hold for the estimate to be right."""
    unanswered: int = 0
    """Rows without a value, which are left out of this figure."""
    unseen: Sequence[str] = ()
    """Columns that the scored model uses, and the weights do not."""

    @property
    def verdict(self) -> str:
        sentences = [
            f"In the target, {self.name} is {number(self.value, 5)} ({self.level:.0%} interval {number(self.low, 5)} "
            f"to {number(self.high, 5)}); in the source it is {number(self.unweighted, 5)}."
        ]
        if notice := self.weights.uncovered_notice:
            sentences[:0] = notice, "The interval does not allow for that."
        if self.unseen:
            sentences.append(f"The model also uses {listing(self.unseen, 4)}, whose shift is not corrected.")
        elif self.weights.left_out:
            sentences.append(self.weights.left_out_notice)
        return " ".join(sentences)

    def facts(self) -> dict[str, str]:
        own = {
            "Assumes": self.assumes,
            "Standard error": number(self.standard_error),
            "Method": self.method,
            "Shift": self.weights.finding,
        }
        return own | self.weights.facts()

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        own = {name: value for name, value in vars(self).items() if name != "recipe"}
        found: dict[str, Any] = plain({"verdict": self.verdict, **own, "weights": self.weights.to_dict()})
        return found

    def __repr__(self) -> str:
        return self.summary()


def estimate(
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
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    trim: float | None = None,
    strata: Any = None,
    fpc: Any = None,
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
    with one_thread(), collecting() as heard:
        table, estimator = in_memory(X), estimator_for(weights, target)
        column = per_row(values, table, "values")
        if y is None and (model is not None or isinstance(values, str)):
            y = values
        outcome = copied_column(values, table)
        reserved = [*estimator.reserved_columns(), *filter(None, [outcome])]
        settings = Settings(columns, ignore, categorical, trim, random_state, n_jobs, strata, clusters, fpc)
        problem = Problem(table, y, target, sample_weight, settings, reserved)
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
        found = find_weights(problem, estimator, *problem.shift_for(estimator))
        design, scores = found.shift.source.weights, scores_under(found.values)
        caveats.doubt_fixed_weights(found)
        if model is None and outcome:
            caveats.doubt_known_outcome(found, outcome)
        if not np.ptp(scores):
            warn(f"Every row gives {scores[0]:g}, so the interval has no width. Rarer values may exist in the target.")
        method, mean = _target_mean(found, scores)
        value, low, high = np.clip([mean.value, *mean.interval(level)], *bounds).tolist()
    recipe = recipe_of("estimate", problem, weights=found.name, metric=metric, level=None if level == 0.95 else level)
    unweighted = float(np.average(scores_under(design), weights=design))
    result = Estimate(value, mean.standard_error, low, high, level, unweighted, name, method, found, recipe, heard)
    result.assumes = caveats.assumption(found, f'"{column.name}"')
    if model is None:
        result.unanswered = int(gaps.sum())
    else:
        result.unseen = caveats.unseen_by_weights(found, model)
    return result


def _target_mean(found: Weights, values: Vector) -> tuple[str, Linearised]:
    if found.shift.kind != "sample":
        return "calibrated mean" if is_calibrated(found) else "weighted mean", weighted_mean(found, values)
    if found.depends_on_label:
        return "weighted mean, jackknifed", jackknifed_mean(found, values)
    return "doubly robust", doubly_robust_mean(found, values)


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

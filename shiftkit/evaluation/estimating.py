"""`estimate`: the target's mean of an outcome, or a model's metric there, with an interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.arrays import Array, Vector
from shiftkit.data.labels import read_label, refuse_missing
from shiftkit.data.levels import MISSING, factorize
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table, per_row
from shiftkit.errors import ShiftkitError, blaming, collecting, flag, warn
from shiftkit.evaluation import metrics
from shiftkit.evaluation.doubly_robust import doubly_robust_mean
from shiftkit.evaluation.intervals import Linearised
from shiftkit.evaluation.means import is_calibrated, jackknifed_mean, weighted_mean
from shiftkit.learning.fitting import in_memory
from shiftkit.learning.models import ShiftModel, fingerprint
from shiftkit.parallel import one_thread
from shiftkit.problem import Names, Problem, Settings, copied_column, estimator_for, own_column
from shiftkit.recipes import recipe_of
from shiftkit.results import Result, number, plain
from shiftkit.targets import Target
from shiftkit.weighing import find_weights
from shiftkit.weights import Weights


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

    @property
    def verdict(self) -> str:
        return (
            f"In the target, {self.name} is {number(self.value, 5)} ({self.level:.0%} interval {number(self.low, 5)} "
            f"to {number(self.high, 5)}); in the source it is {number(self.unweighted, 5)}."
        )

    def facts(self) -> dict[str, str]:
        own = {
            "Standard error": number(self.standard_error),
            "Method": self.method,
            "Shift": self.weights.verdict,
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
) -> Estimate:
    """The target's mean of `values`: an outcome, or a model's loss on each row.

    With `model`, `values` are the labels, and the result is its `metric` in the target: mse or mae, or brier,
    accuracy, log-loss or auc. `y` is the label for weights that need one besides `values`. `values`, `y` and
    `clusters` are each one value a row, or the name of a column of `X`. `weigh` describes the other options.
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
        reserved = [*estimator.reserved_columns(), *filter(None, (outcome, own_column(clusters, table)))]
        settings = Settings(columns, ignore, categorical, trim, random_state, n_jobs)
        problem = Problem(table, y, target, sample_weight, settings, reserved)
        units = cluster_codes(clusters, table, problem.design)
        if model is None:
            name, scores = f'the mean of "{column.name}"', to_numbers(column, "For the share of a level, give 0 and 1.")
            refuse_missing(column, np.isnan(scores), "outcome")
            plain_scores, bounds = scores, (0.0, 1.0) if np.isin(scores, (0, 1)).all() else (-np.inf, np.inf)
        else:
            metric = metrics.checked_metric(metric, model)
            outputs, truth = _outputs(model, X, table, column)
            name, bounds = f"the model's {metric}", metrics.RANGES.get(metric, (0.0, np.inf))
        found = find_weights(problem, estimator, *problem.shift_for(estimator))
        design = found.shift.source.weights
        if model is None and found.shift.kind == "sample" and outcome:
            _doubt_known_outcome(str(column.name), found.shift.target.table)
        if metric is not None:
            scores, plain_scores = (metrics.row_scores(metric, outputs, truth, w) for w in (found.values, design))
        if not np.ptp(scores):
            warn(f"Every row gives {scores[0]:g}, so the interval has no width. Rarer values may exist in the target.")
        method, mean = _target_mean(found, scores, units)
        value, low, high = np.clip([mean.value, *mean.interval(level)], *bounds).tolist()
    options = {
        "clusters": own_column(clusters, table),
        "metric": metric,
        "level": None if level == 0.95 else level,
    }
    recipe = recipe_of("estimate", problem, weights=found.name, **options)
    unweighted = float(np.average(plain_scores, weights=design))
    return Estimate(value, mean.standard_error, low, high, level, unweighted, name, method, found, recipe, heard)


def _doubt_known_outcome(name: str, target: Table) -> None:
    if match_column(name, target.columns):
        warn(
            f'"{name}" is also in {target.name}, but an outcome is never used there, nor to find the weights. '
            "If selection depends on it, this estimate is off: take its mean in the target instead."
        )


def cluster_codes(clusters: Any, table: Table, design: Vector | None) -> Array | None:
    """The number of each row's cluster, if there are clusters. Those without any weight do not count."""
    column = None if clusters is None else per_row(clusters, table, "clusters")
    codes, levels = (None, range(len(table))) if column is None else factorize(column)
    if column is not None and codes is not None:
        refuse_missing(column, codes == MISSING, "cluster")
    if design is not None and not design.all():
        codes = np.arange(len(table)) if codes is None else codes
        levels = np.unique(codes[design > 0]).tolist()
        codes = np.searchsorted(levels, codes).clip(max=len(levels) - 1)
    if len(levels) < 2:
        raise ShiftkitError(f"An interval needs at least 2 {'rows' if column is None else 'clusters'} with weight.")
    return codes


def _target_mean(found: Weights, values: Vector, clusters: Array | None) -> tuple[str, Linearised]:
    if found.shift.kind != "sample":
        method = "calibrated mean" if is_calibrated(found) else "weighted mean"
        return method, weighted_mean(found, values).clustered(clusters)
    if found.depends_on_label:
        return "weighted mean, jackknifed", jackknifed_mean(found, values, clusters)
    return "doubly robust", doubly_robust_mean(found, values, clusters).clustered(clusters)


def _outputs(model: Any, X: Any, table: Table, labels: pd.Series) -> tuple[Array, Array]:
    """A model's predictions or probabilities, and what they should have been."""
    if isinstance(model, ShiftModel):
        if fingerprint(Rows(table, model.inputs_.encoder)) == model.fingerprint_:
            warn("The model was trained on these very rows, so its metric is too good. Use rows that it has not seen.")
    else:
        table = X[list(model.feature_names_in_)] if hasattr(model, "feature_names_in_") else X
    with blaming("The model"):
        if not hasattr(model, "classes_"):
            return np.ravel(model.predict(table)), read_label(labels, "regression")
        truth = metrics.class_columns(labels, model.classes_)
        if hasattr(model, "predict_proba"):
            return model.predict_proba(table), truth
        return np.asarray(model.predict(table))[:, None] == model.classes_, truth

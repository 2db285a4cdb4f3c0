"""`estimate`: the target's mean of an outcome, or a model's metric there, with an interval and a plausible range."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from shiftkit.base.arrays import random_positions
from shiftkit.base.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.data.levels import factorize
from shiftkit.data.places import match_column
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.data.thinning import draw, held_rows, is_large
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.estimation.assessment import assess
from shiftkit.evaluation.estimation.model_metrics import ModelInTarget, ModelMetric
from shiftkit.evaluation.estimation.quantities import FOR_A_SHARE, HeldQuantity, OutcomeMean
from shiftkit.evaluation.estimation.result import Estimate
from shiftkit.evaluation.estimation.streamed import Streamed
from shiftkit.evaluation.outputs import FittedModel, Scorer, logged_names, prediction_columns, scorer_of
from shiftkit.learning.fitting import in_memory
from shiftkit.problem.parts import hold
from shiftkit.problem.problem import Problem, copied_column, posed, same_values
from shiftkit.problem.recipes import argument
from shiftkit.problem.settings import Settings, takes
from shiftkit.targets.labelled import Labelled
from shiftkit.targets.target import Target
from shiftkit.variance.shipped import replicate_names
from shiftkit.weighing.result import Weights
from shiftkit.weighing.standard_errors import VarianceOptions
from shiftkit.weighing.weigh import find_weights

_MOST_CLASSES = 100  # A bound on cost. Among more, one that a sample misses bears on no metric.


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
    predictions: Any = None,
    metric: Any = None,
    threshold: float | None = None,
    positive: Any = None,
    level: float = 0.95,
    outcome_model: Any = "auto",
    variance: str = "linearised",
    replicate_count: int | None = None,
    replicate_weights: Any = None,
    replicate_scale: Any = None,
    replicate_centre: str | None = None,
    **settings: Unpack[Settings],
) -> Estimate:
    """The target's mean of an outcome, or a model's metric there.

    Parameters
    ----------
    values : str or array
        The outcome, as a column's name or one value a row. With a model or its predictions, the true labels.
    y : str or array, optional
        The label, for weights that need one besides `values`.
    model : fitted estimator, optional
        The model to judge. It should not have been trained on these rows.
    predictions : str, list of str or array, optional
        In its place, a model's logged outputs: predictions, scores, or a column of probabilities for each class.
    metric : str, Metric or callable, optional
        A name such as "auc", or a function of (truth, outputs, sample_weight=). Left out, the first that fits.
    threshold : float, optional
        A score above it predicts the positive class.
    positive : optional
        The positive class. Left out, the later of two.

    Returns
    -------
    Estimate
        `value` and `standard_error`; the interval from `low` to `high`; and the `plausible` range, which also allows
        for a shift that the features do not show.

    Examples
    --------
    >>> from shiftkit import Moments
    >>> rows = {"sex": ["F", "F", "M", "M"], "spend": [10, 14, 20, 24]}
    >>> round(estimate(rows, "spend", Moments(shares={"sex": {"F": 75, "M": 25}})).value, 6)
    14.5
    """
    table = source_table(X, predictions, values, y)
    judged = {
        "model": model,
        "predictions": predictions,
        "metric": metric,
        "threshold": threshold,
        "positive": positive,
    }
    if y is None:
        is_label = any(given is not None for given in judged.values()) or getattr(target, "moments", None)
        y = values if is_label else copied_column(values, table)
    theirs = getattr(getattr(target, "rows", None), "columns", ())
    reserved = [values, *unshared(predictions, table, theirs), *replicate_names(replicate_weights, table)]
    shared = {"sample_weight": sample_weight, "clusters": clusters, "random_state": random_state, "n_jobs": n_jobs}
    with posed(table, y, target, weights, reserved, **shared, **settings) as problem:
        # With target rows, weights and models are fitted on a sample, and more rows would not show their errors.
        if problem.target.own_columns() or callable(metric) or not is_large(table):
            hold(problem)
        fitted = weights_for_estimates(problem)
    fitted.warnings = problem.warnings
    problem.given = X
    return fitted.estimate(
        values,
        **judged,
        level=level,
        outcome_model=outcome_model,
        variance=variance,
        replicate_count=replicate_count,
        replicate_weights=replicate_weights,
        replicate_scale=replicate_scale,
        replicate_centre=replicate_centre,
    )


def estimate_of(
    weights: Weights,
    values: Any,
    *,
    model: Any = None,
    predictions: Any = None,
    metric: Any = None,
    threshold: float | None = None,
    positive: Any = None,
    level: float = 0.95,
    outcome_model: Any = "auto",
    variance: str = "linearised",
    replicate_count: int | None = None,
    replicate_weights: Any = None,
    replicate_scale: Any = None,
    replicate_centre: str | None = None,
) -> Estimate:
    """`Weights.estimate`."""
    problem = weights.problem
    options = VarianceOptions(
        method=variance,
        count=replicate_count,
        columns=replicate_weights,
        scale=replicate_scale,
        centre=replicate_centre,
    )
    asked: dict[str, Any] = {"threshold": threshold, "positive": positive}
    with weights.answering() as warnings:
        _require_all_rows(problem, values, replicate_weights)
        analysis = Analysis.of(weights, options, level=level, outcome_model=outcome_model)
        at_hand = _rows_at_hand(problem, values)
        column = problem.outcome(per_row(values, at_hand, "values"))
        labelled = labels_of(weights, column)
        scorer = None
        held: HeldQuantity
        if all(given is None for given in (model, predictions, metric, threshold, positive)):
            held = _outcome_mean(analysis, column, copied_column(values, at_hand), labelled)
        elif all(given is None for given in (model, predictions, metric, threshold)):
            raise ShiftkitError(f"{flag('positive')} names a class of a model, and none was given. {FOR_A_SHARE}")
        else:
            rows = _as_given(problem, at_hand)
            scorer = scorer_of(problem.given, rows, column, [metric], model, predictions, **asked)
            held = ModelMetric(ModelInTarget(scorer, analysis, labelled), scorer.metric(metric))
            asked |= {"metric": held.metric.name if isinstance(metric, str | None) else "(array)", **scorer.recipe()}
            asked["model"] = None if model is None else "(array)"
        quantity = Streamed(held, at_hand) if is_large(problem.table) else held
        assessment = assess(quantity)
        if assessment.found.unanswered:
            _warn_of_unanswered(weights, str(column.name), assessment.found.unanswered)
    if outcome_model is None or (isinstance(outcome_model, str) and outcome_model == "auto"):
        asked["outcome_model"] = None
    recipe = analysis.recipe("estimate", **asked)
    recipe["arguments"] = _arguments(recipe, problem, values, is_weighted_alone=outcome_model is None)
    return Estimate.of(quantity, assessment, str(column.name), unseen_columns(weights, scorer), recipe, warnings)


def source_table(X: Any, predictions: Any, *columns: Any) -> Table:
    """In memory, unless it is streamed and large, and all that is needed of it goes by the names of columns."""
    table = as_table(X, "the source")
    named = all(isinstance(each, str | None) for each in columns)
    if isinstance(table, MemoryTable):
        return table
    if is_large(table) and named and (predictions is None or logged_names(predictions, table)):
        return table
    return in_memory(table)


def unshared(predictions: Any, source: Table, theirs: Sequence[Any]) -> list[str]:
    """Logged predictions are a feature like any other, unless the target's rows lack them."""
    return [name for name in prediction_columns(predictions, source) if not match_column(name, map(str, theirs))]


def weights_for_estimates(problem: Problem) -> Weights:
    """Figures on the label and the target's labels are left to the estimate, which follows them better."""
    problem.require_units()
    weights = find_weights(problem, problem.weighing(), lazy=True)
    replace(weights.target, labelled=None).check_label(weights)
    return weights


def labels_of(weights: Weights, outcome: pd.Series) -> Labelled | None:
    """The target's labelled rows, unless their labels are of another outcome than this."""
    labelled = weights.target.labelled
    if labelled is None:
        return None
    table = weights.problem.table
    namesake = match_column(str(labelled.values.name), table.columns)
    label = weights.problem.label or namesake
    if label is None or (namesake in (None, label) and _is_column(outcome, table, label)):
        return labelled
    warn(f"The target's labels, {listing([labelled.values.name])}, are not of this outcome, and play no part.")
    return None


def _is_column(values: pd.Series, table: Table, name: str) -> bool:
    """A Series keeps its name through arithmetic, so the values decide. Those of a long table come only by name."""
    if len(values) < len(table):
        return bool(values.name == name)
    return same_values(values, table.column(name))


def unseen_columns(weights: Weights, scorer: Scorer | None) -> list[str]:
    """Of the columns that a model reads, those whose shift the weights can neither show nor correct."""
    if not (isinstance(scorer, FittedModel) and weights.target.shows_target):
        return []
    return [name for name in scorer.columns if not match_column(name, weights.target.columns)]


def _outcome_mean(analysis: Analysis, column: pd.Series, name: str | None, labelled: Labelled | None) -> OutcomeMean:
    """`name` is that of the source's column, if the values are one."""
    weights = analysis.weights
    if name in weights.problem.encoder.categorical:
        raise ShiftkitError(f'"{name}" holds categories, which have no mean. {FOR_A_SHARE}')
    rows = weights.target.rows
    if name and rows and match_column(name, rows.table.columns) and name not in weights.target.columns:
        warn(
            f'"{name}" is also in {rows.table.name}, but an outcome is never used there, nor to find the weights. '
            "If selection depends on it, this estimate is off. To use it, give --target-label (labels= of Sample)."
        )
    return OutcomeMean(analysis, column, labelled)


def _require_all_rows(problem: Problem, values: Any, replicate_weights: Any) -> None:
    if is_large(problem.table) and not isinstance(values, str):
        raise ShiftkitError("With a streamed table, give the values as the name of their column.")
    if replicate_weights is not None and len(problem.table) < len(problem.given_table):
        raise ShiftkitError("Replicate weights need every row, and only a part of the source is held. Use --no-stream.")


def _rows_at_hand(problem: Problem, values: Any) -> Table:
    """The source's rows in memory: all, or else some that show every class."""
    table = problem.table
    if not is_large(table):
        return table if isinstance(table, MemoryTable) else in_memory(table)
    column = table.only([table.find(values)])
    positions = random_positions(len(table), held_rows(table))
    if column.take(positions).iloc[:, 0].nunique() <= _MOST_CLASSES:
        levels = (factorize(frame.iloc[:, 0]) for frame in column.frames())
        positions = draw(((codes, [*names, None]) for codes, names in levels), held_rows(table), problem.seed).positions
    return MemoryTable(table.take(positions), table.name)


def _as_given(problem: Problem, at_hand: Table) -> Table:
    """For a model, which is shown no label that was joined to the table."""
    given = problem.given_table
    if isinstance(given, MemoryTable):
        return problem.prepared(given)
    return at_hand


def _warn_of_unanswered(weights: Weights, name: str, count: int) -> None:
    message = f'"{name}" is missing in {counted(count, "row")}, which the mean leaves out.'
    if 2 * count > len(weights.shift.source):
        message += " If those are rows without a label, --all-rows (AllRows in Python) gives the mean of all rows."
    warn(message)


def _arguments(recipe: dict[str, Any], problem: Problem, values: Any, *, is_weighted_alone: bool) -> str:
    """Those of the call that are no plain options."""
    arguments = ["X", argument(values, "values"), recipe["target"]["call"]]
    label = problem.label
    is_outcome = isinstance(values, str) and problem.table.find(values) == label
    if label in problem.given_table.columns and not is_outcome:
        arguments.append(f"y={label!r}")
    if is_weighted_alone:
        arguments.append("outcome_model=None")
    return ", ".join(arguments)

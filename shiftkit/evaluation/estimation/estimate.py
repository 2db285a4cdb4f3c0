"""`estimate`: the target's mean of an outcome, or a model's metric there, with an interval and a plausible range."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from shiftkit.base.arrays import random_positions
from shiftkit.base.errors import ShiftkitError, counted, listing, warn
from shiftkit.data.levels import factorize
from shiftkit.data.missing import blanked_table
from shiftkit.data.places import match_column
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.data.thinning import draw, held_rows, is_large
from shiftkit.evaluation.estimation import caveats, unseen
from shiftkit.evaluation.estimation.result import Estimate
from shiftkit.evaluation.estimation.sensitivity import Sensitivity
from shiftkit.evaluation.estimation.statistics import FOR_A_SHARE, Mean, ModelMetric, Scored, Statistic
from shiftkit.evaluation.estimation.streamed import Streamed
from shiftkit.evaluation.outputs import FittedModel, Scorer, logged_names, scorer_of
from shiftkit.learning.fitting import in_memory
from shiftkit.problem.parts import hold
from shiftkit.problem.problem import Problem, copied_column, posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.targets.intervals import Linearised
from shiftkit.targets.target import Target
from shiftkit.weighing.result import Weights
from shiftkit.weighing.weigh import find_weights

_MOST_CLASSES = 100  # A bound on cost. Among more, one that a sample misses bears on no metric.
_ROUNDING = 1e-14  # Of a ratio of sums.
_EXPLAINED = 1e-8  # Of the scores' range: what a regression leaves of an outcome that the figures give outright.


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
    **settings: Unpack[Settings],
) -> Estimate:
    """The target's mean of `values`: an outcome, or a model's loss on each row.

    With a fitted `model`, or its logged `predictions`, `values` are the labels, and the result is its `metric` in
    the target: a name, or a function of (truth, outputs, sample_weight=). A score above `threshold` predicts the
    class `positive`. `y` is the label for weights that need one besides `values`. `values`, `predictions` and `y`
    are each one value a row, or the name of a column of `X`. `weigh` describes the other options.
    """
    table = source_table(X, predictions, values, y)
    scoring = any(given is not None for given in (model, predictions, metric, threshold, positive))
    outcome = copied_column(values, table)
    if y is None:
        y = values if scoring or getattr(target, "moments", None) else outcome
    shared: dict[str, Any] = {
        "sample_weight": sample_weight,
        "clusters": clusters,
        "random_state": random_state,
        **settings,
    }
    reserved = [values, *unshared(predictions, table, getattr(getattr(target, "rows", None), "columns", ()))]
    with posed(table, y, target, weights, reserved, n_jobs=n_jobs, **shared) as problem:
        # With target rows, weights and models are fitted on a sample, and more rows would not show their errors.
        streamed = is_large(table) and not (problem.target.own_columns() or callable(metric))
        if not streamed:
            hold(problem)
        few, scorer = _rows_at_hand(table, problem, values), None
        column = problem.outcome(per_row(values, few, "values"))
        if scoring:
            scorer = scorer_of(X, few, column, [metric], model, predictions, threshold=threshold, positive=positive)
            metric = scorer.metric(metric)
        elif outcome in problem.encoder.categorical:
            raise ShiftkitError(f'"{outcome}" holds categories, which have no mean. {FOR_A_SHARE}')
        mean = None if scorer else Mean(column)
        weighed = weights_for_estimates(problem, level, other_label=y is not values and problem.label != outcome)
        if mean and outcome:
            caveats.warn_of_known_outcome(weighed, outcome)
        held = ModelMetric(Scored(scorer, weighed), metric) if scorer else mean
        assert held is not None
        statistic = Streamed(held, few, problem.table, weighed) if streamed else held
        if gaps := statistic.unanswered:
            warn(f'"{column.name}" is missing in {counted(gaps, "row")}, which the mean leaves out.')
        result = estimated(statistic, weighed, level, str(column.name), scorer)
    result.recipe = recipe_of(
        "estimate", problem, weights=weighed.name, metric=metric and metric.name, threshold=threshold,
        positive=positive, level=None if level == 0.95 else level, **(scorer.recipe() if scorer else {}),
    )  # fmt: skip
    result.warnings, result.unanswered = problem.warnings, gaps
    return result


def source_table(X: Any, predictions: Any, *columns: Any) -> Table:
    """In memory, unless it is streamed and large, and all that is needed of it goes by the names of columns."""
    table = as_table(X, "the source")
    named = all(isinstance(each, str | None) for each in columns)
    if is_large(table) and named and (predictions is None or logged_names(predictions, table)):
        return table
    return in_memory(table)


def _rows_at_hand(given: Table, problem: Problem, values: Any) -> Table:
    """The source's rows in memory, without the codes for a missing value: all, or else some that show every class."""
    if not is_large(table := problem.table):
        return table if is_large(given) else blanked_table(given, problem.missing)
    column, positions = table.only([table.find(values)]), random_positions(len(table), most := held_rows(table))
    if column.take(positions).iloc[:, 0].nunique() <= _MOST_CLASSES:
        levels = (factorize(frame.iloc[:, 0]) for frame in column.frames())
        positions = draw(((codes, [*names, None]) for codes, names in levels), most, problem.seed).positions
    return MemoryTable(table.take(positions), table.name)


def unshared(predictions: Any, source: Table, theirs: Sequence[Any]) -> list[Any]:
    """Logged predictions are a feature like any other, unless the target's rows lack them."""
    names = predictions if isinstance(predictions, list | tuple) and len(predictions) != len(source) else [predictions]
    return [
        name
        for name in (copied_column(each, source) for each in names)
        if name and not match_column(name, map(str, theirs))
    ]


def weights_for_estimates(problem: Problem, level: float, *, other_label: bool = False) -> Weights:
    """`other_label` says that the label, and so the target's labels, are not what is being estimated."""
    if not 0 < level < 1:
        raise ShiftkitError(f"The level of the interval must be between 0 and 1, not {level}.")
    problem.require_units()
    weights = find_weights(problem, problem.weighing(), lazy=True)
    caveats.warn_of_fixed_weights(weights)
    replace(weights.target, labelled=None).check_label(weights)
    if known := weights.target.labelled:
        theirs = match_column(str(known.values.name), problem.table.columns)
        if other_label or (theirs and problem.label and theirs != problem.label):
            warn(f"The target's labels, {listing([known.values.name])}, are not of this outcome, and play no part.")
            weights.target.labelled = None
    return weights


def estimated(statistic: Statistic, weights: Weights, level: float, outcome: str, scorer: Scorer | None) -> Estimate:
    """One statistic, from all that is known of the target."""
    (mean, labelled_scores), known = statistic.in_target(weights), weights.target.labelled
    assumes = weights.target.assumption(f'"{outcome}"', weights.depends_on_label)
    (unweighted, reach), method = statistic.in_source(weights), mean.method
    varies = reach > (rounding := _ROUNDING * abs(unweighted))
    by_figures = weights.target.shows_target and len(weights.shift.sides) == 1
    if by_figures and varies and max(mean.mean.standard_error, np.ptp(mean.residuals)) < _EXPLAINED * reach:
        mean = replace(mean, mean=Linearised(mean.mean.value, []), residuals=0 * mean.residuals, is_published=True)
    if known and labelled_scores is not None and not mean.is_published:
        residuals = labelled_scores - (mean.mean.value if mean.expected is None else mean.expected[known.positions])
        # A few labels can miss a tail, so that their variance is pooled with the source's if that is larger.
        gap = known.mean(weights.shift.target, residuals, float(residuals.var() + mean.residuals.var()) / 2)
        ranges, n_labelled = unseen.labelled_ranges(weights, mean, gap, level), len(residuals)
        assumes, method = (
            f"The {n_labelled:,} labelled rows are a random few of the target.",
            f"{method}, and the labels",
        )
    else:
        ranges, n_labelled = unseen.ranges(weights, mean, level), 0
    if mean.is_published:
        assumes = "The published figure is right."
    elif not varies and ranges.standard_error <= rounding:
        warn(f"Every row gives {unweighted:g}, so the interval has no width. Rarer values may exist in the target.")
    value, low, high, least, most = np.clip(
        [ranges.value, *ranges.interval, *ranges.plausible], *statistic.limits
    ).tolist()
    of_residuals = mean.sampled[0] if mean.sampled else weights.values
    return Estimate(
        value, ranges.standard_error, low, high, level, unweighted,
        statistic.name, method, weights, {}, [], (least, most),
        unseen.labels_to_halve(weights, mean, ranges.plausible[1] - ranges.plausible[0], level),
        Sensitivity.of(value, statistic.limits, of_residuals, mean.residuals), assumes, n_labelled,
        unseen=caveats.unseen_by_weights(weights, scorer.columns if isinstance(scorer, FittedModel) else ()),
    )  # fmt: skip

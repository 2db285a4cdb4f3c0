"""`explain`: how much of a change in a mean or a metric comes from the mix of rows, and how much from behaviour."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, collecting, counted, flag, listing, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize, level_text
from shiftkit.data.numbers import to_numbers
from shiftkit.data.tables import MemoryTable, per_row
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.estimation.estimate import source_table, unseen_columns, unshared, weights_for_estimates
from shiftkit.evaluation.estimation.model_metrics import ModelInTarget, ModelMetric
from shiftkit.evaluation.estimation.quantities import HeldQuantity, OutcomeMean
from shiftkit.evaluation.explanation import waves
from shiftkit.evaluation.explanation.result import Explanation
from shiftkit.evaluation.outputs import Scorer, scorer_of
from shiftkit.problem.parts import hold
from shiftkit.problem.problem import Problem, posed
from shiftkit.problem.recipes import argument
from shiftkit.problem.settings import Settings, takes
from shiftkit.targets.labelled import Labelled, is_blank
from shiftkit.variance.inference import TOO_FEW_CLUSTERS


@takes(Settings)
def explain(
    X: Any,
    y: Any,
    new_rows: Any,
    *,
    predictions: Any = None,
    model: Any = None,
    metric: Any = None,
    threshold: float | None = None,
    positive: Any = None,
    level: float = 0.95,
    weights: Any = "auto",
    outcome_model: Any = "auto",
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[Settings],
) -> Explanation:
    """Split the change in a mean, or in a model's metric, into the mix of rows and their behaviour.

    The mix is what the change would be if only the features had moved. Behaviour is the rest: rows of the same kind
    have other labels than before.

    Parameters
    ----------
    X : frame, array or table
        The old rows, such as a model's test set or a survey's first wave.
    y : str or array
        Their label. Without `predictions` or `model`, the figure is its mean.
    new_rows : frame, array, table or Sample
        Its columns that are named like the label, `sample_weight`, `strata`, `clusters` and `fpc` play the same
        parts, unless a `Sample` names others. Labels may be blank in some rows. Without any, only the mix is given.
    predictions : str or list of str, optional
        The column in which a model's output was logged, or one for each class.
    model : fitted estimator, optional
        The model itself, in their place. It should not have been trained on the old rows.
    metric : str, Metric or callable, optional
        A name such as "auc", or a function of (truth, outputs, sample_weight=). Left out, the first that fits.
    threshold : float, optional
        A score above it predicts the positive class.
    positive : optional
        The positive class; left out, the later of two. Without a model, the level of `y` whose share is wanted.
    level : float, default 0.95
        Of the intervals. A segment is named without cause with a probability of at most 1 less this.
    outcome_model : str or estimator
        The learner that predicts the outcome from the features. "auto" is the default learner for that.
    within : None
        It does not apply here.

    Returns
    -------
    Explanation
        `total`, `mix` and `behaviour`, each with an interval; the `columns` that carry the mix; the `segments` whose
        behaviour changed; and the `remedy` that the evidence supports.

    Examples
    --------
    >>> old = {"plan": ["basic"] * 150 + ["plus"] * 50, "spend": [10] * 150 + [30] * 50}
    >>> new = {"plan": ["basic"] * 100 + ["plus"] * 100, "spend": [12] * 100 + [32] * 100}
    >>> change = explain(old, "spend", new)
    >>> [round(part.value, 1) for part in (change.total, change.mix, change.behaviour)]
    [7.0, 5.0, 2.0]
    """
    _refuse_what_cannot_apply(outcome_model, settings.get("within"))
    has_model = any(given is not None for given in (predictions, model, metric, threshold))
    table = source_table(X, predictions, y)
    shared: dict[str, Any] = {"sample_weight": sample_weight, "random_state": random_state, "n_jobs": n_jobs}
    shared |= settings
    options: dict[str, Any] = {"threshold": threshold, "positive": positive}

    with collecting() as warnings:
        sample = waves.as_sample(new_rows, y, shared)
        reserved = unshared(predictions, table, sample.rows.columns)
        with posed(table, y, sample, weights, reserved, **shared) as problem:
            as_given = problem.target
            labels = waves.take_labels(problem)
            hold(problem)
            outcome = problem.outcome(per_row(y, problem.table, "y"))
            analysis_of = partial(_analysis, problem, level, outcome_model)
            quantity: HeldQuantity
            if has_model:
                # A model is shown no label that was joined to the table.
                rows = problem.prepared(table) if isinstance(table, MemoryTable) else problem.table
                scorer = scorer_of(X, rows, outcome, [metric], model, predictions, **options)
                chosen = scorer.metric(metric)
                quantity = ModelMetric(_model_in_new_rows(analysis_of(), scorer, outcome, labels), chosen)
                options |= scorer.recipe()
                options["metric"] = chosen.name if isinstance(metric, str | None) else "(array)"
                options["model"] = None if model is None else "(array)"
            else:
                outcome, labels = _as_amounts(problem, outcome, labels, positive)
                quantity = _mean_in_new_rows(analysis_of(), outcome, labels, positive)
            result = _explained(quantity)

    problem.target = as_given
    if isinstance(outcome_model, str) and outcome_model == "auto":
        options["outcome_model"] = None
    result.recipe = quantity.analysis.recipe("explain", **options)
    written = result.recipe["target"]["call"].replace("Sample(rows", "Sample(new_rows")
    result.recipe["arguments"] = f"X, {argument(y, 'y')}, {written}"
    result.warnings = warnings
    return result


def _refuse_what_cannot_apply(outcome_model: Any, within: str | None) -> None:
    if outcome_model is None:
        raise ShiftkitError(f"A change is explained through an {flag('outcome-model')}, so it cannot be none.")
    if within is not None:
        raise ShiftkitError(
            f"{flag('within')} does not apply to explain, which weighs the old rows to the new as a whole. "
            f'Keep "{within}" as a feature, or explain each of its levels apart.'
        )


def _model_in_new_rows(
    analysis: Analysis, scorer: Scorer, outcome: pd.Series, labels: pd.Series | None
) -> ModelInTarget:
    if unseen := unseen_columns(analysis.weights, scorer):
        warn(f"The model also uses {listing(unseen, 4)}, whose shift counts as behaviour.")
    return ModelInTarget(scorer, analysis, _labelled(analysis, outcome, labels))


def _mean_in_new_rows(analysis: Analysis, outcome: pd.Series, labels: pd.Series | None, positive: Any) -> OutcomeMean:
    labelled = _labelled(analysis, outcome, labels)
    mean = OutcomeMean(analysis, outcome, labelled and labelled.tested(analysis.weights.shift.target, {}))
    if positive is not None:
        mean.name = f'the share of "{level_text(positive)}" in "{outcome.name}"'
    return mean


def _labelled(analysis: Analysis, outcome: pd.Series, labels: pd.Series | None) -> Labelled | None:
    if labels is None:
        return None
    return waves.labelled_among(analysis.weights.shift.target, labels, _has_label(labels, outcome))


def _as_amounts(
    problem: Problem, outcome: pd.Series, labels: pd.Series | None, positive: Any
) -> tuple[pd.Series, pd.Series | None]:
    """Both sides' values, for a mean. Blanks that the old rows have too are no labels still to come."""
    if positive is not None:
        if labels is not None:
            labels = labels.where(_has_label(labels, outcome))
        outcome, labels = waves.share_of(positive, outcome, labels)
    elif outcome.name in problem.encoder.categorical or _is_words(outcome):
        raise ShiftkitError(
            f'"{outcome.name}" holds categories, which have no mean. For the share of one, name it with '
            f"{flag('positive')}."
        )
    answered = ~is_blank(outcome)
    if answered.all():
        return outcome, labels
    if labels is not None and _has_label(labels, outcome).any():
        waves.keep_to_answers(problem, answered, _has_label(labels, outcome), str(outcome.name))
    else:
        warn(f'"{outcome.name}" is missing in {counted(int((~answered).sum()), "old row")}, which the mean leaves out.')
    return outcome, labels


def _is_words(outcome: pd.Series) -> bool:
    try:
        to_numbers(outcome)
    except ShiftkitError:
        return kind_of(outcome) == "category"
    return False


def _has_label(labels: pd.Series, old: pd.Series) -> Array:
    """A word such as "None" is a label only if it is among the old rows' classes."""
    return np.asarray(~is_blank(labels, lambda: [] if kind_of(old) == "number" else factorize(old)[1]))


def _analysis(problem: Problem, level: float, outcome_model: Any) -> Analysis:
    weights = weights_for_estimates(problem)
    if weights.depends_on_label:
        raise ShiftkitError(
            f'The weights "{weights.name}" read the label, and the mix is the shift in the features alone. '
            'Choose others, or "auto".'
        )
    return Analysis.of(weights, level=level, outcome_model=outcome_model)


def _explained(quantity: HeldQuantity) -> Explanation:
    found = quantity.find()
    if found.in_target.too_few_clusters and found.varies:
        warn(f"The mix {TOO_FEW_CLUSTERS}")
    if not found.varies:
        warn(f"Every old row gives {found.in_source:g}, so the intervals are too narrow if rarer values exist.")
    if quantity.labelled and quantity.labelled.selection:
        warn(quantity.labelled.selection.sentence)
    return Explanation.of(quantity, found)

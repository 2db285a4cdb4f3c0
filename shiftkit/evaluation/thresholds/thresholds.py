"""`thresholds`: a classifier's metrics in the target at every threshold, from one fit."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import pandas as pd

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.places import match_column
from shiftkit.data.tables import Table, per_row
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.estimation.estimate import (
    labels_of,
    source_table,
    unseen_columns,
    unshared,
    weights_for_estimates,
)
from shiftkit.evaluation.estimation.model_metrics import ModelInTarget
from shiftkit.evaluation.outputs import Scorer, scorer_of
from shiftkit.evaluation.outputs.choosing import metrics_of, several
from shiftkit.evaluation.thresholds.costs import cost_metric, read_costs
from shiftkit.evaluation.thresholds.curves import Curves, positive_scores, require_classes
from shiftkit.evaluation.thresholds.grid import read_thresholds, spread_over
from shiftkit.evaluation.thresholds.result import Thresholds
from shiftkit.problem.parts import hold
from shiftkit.problem.problem import posed
from shiftkit.problem.settings import Settings, takes
from shiftkit.targets.sample import Sample
from shiftkit.targets.target import Target

_USUAL_METRICS = ("precision", "recall", "f1")


@takes(Settings)
def thresholds(
    X: Any,
    y: Any,
    target: Target | None,
    *,
    predictions: Any = None,
    model: Any = None,
    metrics: Any = None,
    at: Sequence[float] | float | None = None,
    costs: Mapping[str, float] | None = None,
    positive: Any = None,
    level: float = 0.95,
    weights: Any = "auto",
    outcome_model: Any = "auto",
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[Settings],
) -> Thresholds:
    """Estimate a classifier's metrics in the target at every threshold, and find the best one.

    A row is predicted positive if its score is above the threshold.

    Parameters
    ----------
    X : table
        The source: labelled rows that the model was not trained on.
    y : str or array
        Their label.
    predictions : str or list of str, optional
        The column in which the model's scores were logged, or one for each class.
    model : estimator, optional
        The fitted classifier, in place of `predictions`.
    metrics : str, function, Metric or a list of them, optional
        Any that take predicted classes. Left out, precision, recall and f1.
    at : list of float, optional
        The thresholds. Left out, up to 80 round numbers that cover the target's scores.
    costs : dict, optional
        The cost of a "false_positive" and a "false_negative", and perhaps of a "true_positive" and a
        "true_negative". Their mean over the rows joins the metrics as "cost", and the verdict goes by it.
    positive : optional
        The class that the scores are for. Left out, the later of two in sorted order.
    level : float, default 0.95
        Of the intervals.

    Returns
    -------
    Thresholds

    Examples
    --------
    >>> rows = {"score": [0.1, 0.3, 0.35, 0.6, 0.7, 0.9], "late": [0, 0, 1, 0, 1, 1]}
    >>> curve = thresholds(rows, "late", None, predictions="score", at=[0.2, 0.32, 0.65])
    >>> curve.best("f1"), curve.best(costs={"false_positive": 3, "false_negative": 1})
    (0.32, 0.65)
    """
    given_thresholds = None if at is None else read_thresholds(at)
    known_costs = None if costs is None else read_costs(costs)
    asked = list(_USUAL_METRICS) if several(metrics) == [None] else several(metrics)
    if known_costs is not None:
        asked.append(cost_metric(known_costs))

    table = source_table(X, predictions, y)
    theirs = getattr(getattr(target, "rows", None), "columns", ())
    shared = {"sample_weight": sample_weight, "random_state": random_state, "n_jobs": n_jobs}
    with posed(table, y, target, weights, unshared(predictions, table, theirs), **shared, **settings) as problem:
        hold(problem)
        held = problem.table if len(problem.table) < len(table) else problem.prepared(table)
        labels = problem.outcome(per_row(y, held, "y"))
        scorer = _scorer(X, held, labels, model, predictions, positive)
        chosen = metrics_of(scorer, asked)
        for metric in chosen.values():
            require_classes(metric)

        fitted = weights_for_estimates(problem)
        analysis = Analysis.of(fitted, level=level, outcome_model=outcome_model)
        in_target = ModelInTarget(scorer, analysis, labels_of(fitted, labels))
        if unseen := unseen_columns(fitted, scorer):
            warn(f"The model also uses {listing(unseen, 4)}, whose shift is not corrected.")
        if (
            isinstance(target, Sample)
            and target.labels is None
            and match_column(scorer.label, in_target.rows.table.columns)
        ):
            warn(f'The target has "{scorer.label}" too. To use its labels, give --target-label (labels= of Sample).')
        scores, _ = positive_scores(in_target)
        if given_thresholds is None:
            curves = Curves(in_target, spread_over(scores))
        else:
            curves = Curves(in_target, given_thresholds)
            _warn_of_scale(given_thresholds, scorer)
        curves.warn_once()
        frame = pd.concat([curves.of(metric) for metric in chosen.values()], ignore_index=True)

    are_named = all(isinstance(each, str | None) for each in several(metrics))
    recipe = analysis.recipe(
        "thresholds",
        metrics=([each for each in several(metrics) if each] or None) if are_named else "(array)",
        at=given_thresholds,
        costs=costs,
        positive=positive,
        model=None if model is None else "(array)",
        outcome_model=None if outcome_model == "auto" else analysis.outcome_model_name,
        **scorer.recipe(),
    )
    if outcome_model is None:
        recipe["options"]["outcome_model"] = None
    assumes = fitted.target.assumption(f'"{labels.name}"', fitted.depends_on_label)
    if in_target.labelled is not None:
        assumes = "Which of the target's rows have a label does not depend on the label itself."
    return Thresholds(
        frame=frame,
        metrics=chosen,
        costs=known_costs,
        positive=str(scorer.positive_name),
        level=level,
        assumes=assumes,
        weights=fitted,
        recipe=recipe,
        warnings=problem.warnings,
        _curves=curves,
    )


def _scorer(X: Any, table: Table, labels: pd.Series, model: Any, predictions: Any, positive: Any) -> Scorer:
    """With a threshold of a half, so that any scores give decisions. The curves replace them."""
    if model is not None and getattr(model, "classes_", None) is None and hasattr(model, "predict"):
        raise ShiftkitError("Thresholds are for a fitted classifier, and this model predicts amounts.")
    scorer = scorer_of(X, table, labels, _USUAL_METRICS, model, predictions, threshold=0.5, positive=positive)
    if "scores" not in scorer.gives:
        raise ShiftkitError(f"Thresholds need scores, and {flag('predictions')} holds predicted classes.")
    return scorer


def _warn_of_scale(given: Vector, scorer: Scorer) -> None:
    if "probabilities" in scorer.gives and not all(0 <= threshold <= 1 for threshold in given):
        warn("Some thresholds lie outside 0 to 1, though the scores are probabilities.")

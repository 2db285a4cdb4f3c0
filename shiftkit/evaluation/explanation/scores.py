"""What `estimate` has worked out for each row, laid out as the means that a change is made of."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.evaluation.estimation.means import RowScores, weighted_mean
from shiftkit.evaluation.estimation.model_metrics import ModelMetric
from shiftkit.evaluation.estimation.quantities import Found, HeldQuantity, OutcomeMean
from shiftkit.evaluation.explanation.sides import Side
from shiftkit.targets.labelled import Labelled

_ROUNDING = 1e-11  # Of the scores' size: more than sums and regressions leave of a difference that is 0.
_MOST_LEAVES = 8  # As many as the test of the labels' selection may find.


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What the new rows' labels show. A row without one has no weight."""

    observed: Side
    """The scores whose mean is the labelled rows' own figure."""
    residuals: Side
    """Their scores, less what the old behaviour predicts. They can be compared with the old rows' residuals."""
    old_residuals: Side
    """Weighted to the part of the new rows that has labels."""
    count: int
    is_complete: bool
    lacking: float
    """The share of the new rows that is unlike any labelled row."""


@dataclass(frozen=True, kw_only=True)
class Scores:
    old: Side
    """Under the design weights. Their mean is the old figure."""
    residuals: Side
    """The old rows' scores, less the outcome model's predictions, weighted to the new rows."""
    expected: Side
    """The outcome model's predictions for the new rows. Their mean is the estimate."""
    labels: Labels | None
    is_mean_of_rows: bool
    """Whether a row's score is its own, as for accuracy. For AUC it depends on the other rows."""

    @property
    def rounding(self) -> float:
        """A difference of this size is 0. Where nothing varies, it must not pass for a change."""
        return _ROUNDING * float(np.abs(self.old.values).max() or 1)

    @classmethod
    def of(cls, quantity: HeldQuantity, found: Found) -> "Scores":
        weights = quantity.analysis.weights
        source = weights.shift.source
        target = weights.shift.target
        estimated = found.in_target
        assert estimated.expected is not None

        residuals = Side(source.sampling, weights.values, _residuals(quantity, found) + estimated.mean.bias)
        expected = Side(target.sampling, target.weights, estimated.expected)
        old = _old_scores(quantity, source.weights)
        # Any uneven weights will do to see whether the scores depend on them.
        reweighted = _old_scores(quantity, source.weights * np.linspace(1, 2, len(source)))
        return cls(
            old=Side(source.sampling, source.weights, old),
            residuals=residuals,
            expected=expected,
            labels=_labels(quantity, found, residuals, expected),
            is_mean_of_rows=isinstance(quantity, OutcomeMean) or np.allclose(old, reweighted, rtol=1e-12, atol=0),
        )


def _old_scores(quantity: HeldQuantity, weights: Vector) -> Vector:
    """The figure, plus each row's influence on it. A row without an answer has none."""
    if isinstance(quantity, ModelMetric):
        return quantity.metric.scores(quantity.model.scorer.source, weights / weights.sum())
    assert isinstance(quantity, OutcomeMean)
    answered = ~np.isnan(quantity.values)
    mean = np.average(quantity.values[answered], weights=weights[answered])
    return np.asarray(mean + np.nan_to_num(quantity.values - mean) / np.average(answered, weights=weights))


def _residuals(quantity: HeldQuantity, found: Found) -> Vector:
    """For every old row. The estimate keeps only those of the rows with an answer."""
    if not found.unanswered:
        return found.in_target.residuals
    analysis = quantity.analysis
    assert isinstance(quantity, OutcomeMean) and analysis.outcome_model is not None
    engine = analysis.engine.carrying({"scores": quantity.values})
    answers = quantity.values[~np.isnan(quantity.values)]
    weighted = weighted_mean(engine, RowScores.held(quantity.values, analysis, quantity.kind), answers)
    return analysis.outcome_model.correct(engine, weighted).residuals[:, 0]


def _labels(quantity: HeldQuantity, found: Found, old_residuals: Side, expected: Side) -> Labels | None:
    labelled = quantity.labelled
    if labelled is None or found.labelled_scores is None:
        return None
    target = quantity.analysis.weights.shift.target
    is_complete = len(labelled.positions) == np.count_nonzero(target.weights)

    def for_every_row(values: Vector) -> Vector:
        result = np.zeros(len(target))
        result[labelled.positions] = values
        return result

    weights = for_every_row(labelled.weights(target))
    # Some of the rows are not the stated part of a finite population.
    sampling = target.sampling if is_complete else replace(target.sampling, fractions=None)
    linear = found.labelled_scores if found.linear_labelled_scores is None else found.linear_labelled_scores
    lacking = labelled.selection.lacking if labelled.selection else 0.0
    if lacking:
        old_residuals = _where_labels_are(quantity, old_residuals, weights)
    return Labels(
        observed=Side(sampling, weights, for_every_row(_own_scores(quantity, labelled, linear))),
        residuals=Side(sampling, weights, for_every_row(linear) - expected.values),
        old_residuals=old_residuals,
        count=len(labelled.positions),
        is_complete=is_complete,
        lacking=lacking,
    )


def _own_scores(quantity: HeldQuantity, labelled: Labelled, linear: Vector) -> Vector:
    """A metric's `linear` scores hold only near the estimate. Rows that stand for all the new ones have exact ones."""
    if isinstance(quantity, ModelMetric) and labelled.selection is None:
        outputs = quantity.model.labelled_outputs
        assert outputs is not None
        weights = labelled.weights(quantity.model.rows)
        with suppress(ShiftkitError):  # A few labels may all be of one class.
            return quantity.metric.scores(outputs, weights / weights.sum())
    return linear


def _where_labels_are(quantity: HeldQuantity, residuals: Side, label_weights: Vector) -> Side:
    """The outcome model errs differently there, so labelled rows must be held against old rows of their own kind."""
    from sklearn.tree import DecisionTreeRegressor

    old, new = _with_outputs(quantity)
    weights = quantity.analysis.weights.shift.target.weights
    stands_for = np.divide(label_weights, weights, out=np.zeros(len(weights)), where=weights > 0)
    tree = DecisionTreeRegressor(max_leaf_nodes=_MOST_LEAVES, min_weight_fraction_leaf=0.02, random_state=0)
    alike = residuals.weights * tree.fit(new, stands_for, weights).predict(old)
    return replace(residuals, weights=alike) if alike.any() else residuals


def _with_outputs(quantity: HeldQuantity) -> tuple[Matrix, Matrix]:
    """The features of the old rows and of the new, with any model's outputs, on which labels are often selected."""
    shift = quantity.analysis.weights.shift
    if not isinstance(quantity, ModelMetric) or quantity.model.target is None:
        return shift.source.X, shift.target.X
    old = np.column_stack([shift.source.X, quantity.model.source.values])
    new = np.column_stack([shift.target.X, quantity.model.target.values])
    return old, new

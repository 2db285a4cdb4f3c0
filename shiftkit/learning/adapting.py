"""What follows training: a correction by what is known of the label in the target, and prediction intervals."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shiftkit.base.arrays import Array, Vector, random_positions
from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.learning import composing
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.correction import Correction
from shiftkit.learning.inputs import Inputs
from shiftkit.learning.intervals import Intervals, fit_intervals
from shiftkit.learning.known import Known
from shiftkit.learning.predicted import MOST_ROWS, Predicted
from shiftkit.learning.training import Training
from shiftkit.strategies.contracts import Combiner
from shiftkit.weighing.importance import Importance


@dataclass
class Adapted:
    correction: Correction | None = None
    intervals: Intervals | None = None
    details: dict[str, Any] = field(default_factory=dict)


def adapt(
    known: Known | None,
    data: TrainingData,
    inputs: Inputs,
    combiner: Combiner,
    training: Training,
    importance: Importance | None,
    intervals: bool,
) -> Adapted:
    """For a fitted combiner. `importance` is given if it needs that of new rows."""
    result = Adapted()
    corrected = None
    if not (known or intervals):
        return result
    if len(training.y) < 2 or (training.clusters is not None and not np.ptp(training.clusters)):
        raise ShiftkitError("Intervals and corrections need held-out rows, and so at least 2 rows or clusters.")
    source = source_rows(data, np.flatnonzero(training.tried), training.weights, composing.held_out(combiner, training))
    if known:
        rows = known.rows
        outputs = None
        if rows is not None:
            theirs = importance(rows.table) if importance else None
            outputs = composing.combined(combiner, inputs.of(rows), theirs, data.classes)
        target = known.target(source, outputs)
        result.correction, contradictions = known.correct(source, target)
        for sentence in contradictions.values():
            warn(f"{sentence} The model is corrected toward the target.")
        result.details = known.describe(result.correction, target)
        corrected = known, result.correction, target
    if intervals:
        result.intervals = _intervals(source, data.seed, corrected)
        result.details["prediction_intervals" if data.classes is None else "prediction_sets"] = (
            f"from held-out rows that count as {result.intervals.size:,.0f}"
        )
    return result


def source_rows(data: TrainingData, positions: Array, weights: Vector, outputs: Array) -> Predicted:
    """`outputs` are those of the rows at `positions`, and `weights` those of all."""
    some = random_positions(len(positions), MOST_ROWS, data.seed)
    kept = positions[some]
    if np.count_nonzero(weights[kept]) < 2:
        raise ShiftkitError("Intervals and corrections need held-out rows, and the weights rest on fewer than 2.")
    return Predicted.of(data.rows.take(kept), weights[kept], data.truth[kept], outputs[some])


def _intervals(source: Predicted, seed: int, corrected: tuple[Known, Correction, Predicted] | None) -> Intervals:
    """For a model as it is, or for one that was corrected on these target rows."""
    if corrected is None:
        return fit_intervals(source, source.outputs, None, seed)
    known, correction, target = corrected
    labelled = None
    centres = correction.before(source).outputs
    if target.is_labelled.sum() > 1:
        labelled = target.take(target.is_labelled), known.cross_validated(source, target).outputs
    if centres.ndim == 1:
        # The errors move with the predictions, but the ends of the source's labels do not.
        result = fit_intervals(source, centres, labelled, seed)
        never_negative = result.floor == 0 and target.shares @ correction.after(target).outputs >= 0
        return replace(result, floor=0.0 if never_negative else None, ceiling=None)
    # A row of a class that has become likelier stands for more of the target.
    probabilities = correction.after(source).outputs
    after, before = ((each * source.truth).sum(axis=1).clip(1e-4) for each in (probabilities, centres))
    return fit_intervals(replace(source, weights=source.weights * after / before), probabilities, labelled, seed)

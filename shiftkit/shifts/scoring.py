"""Scores through which an estimator that reads `X` sees a shift in the rare terms of a wide column."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds
from shiftkit.data.encoding import Column
from shiftkit.data.rows import Rows
from shiftkit.data.scores import Regression, outcomes_of, score_columns, scored
from shiftkit.shifts.shift import Shift
from shiftkit.shifts.units import Units, counting_positions, part_of

_ROWS = 200_000  # A side: as many as the default weights are balanced on.
_FOLDS = 5  # The usual number.


def with_scores(shift: Shift, *, of_label: bool = False) -> tuple[Shift, Shift]:
    """The shift to fit on, whose scores are cross-fitted, and the shift to weigh, which is read as new rows are.

    A score is the log odds that a row is from the target. With `of_label`, others predict the source's label.
    """
    if shift.kind != "sample" or not shift.source.encoder.readers:
        return shift, shift
    positions = [counting_positions(side, _ROWS, shift.seed + at) for at, side in enumerate(shift.sides)]
    source, target = (part_of(*each) for each in zip(shift.sides, positions, strict=True))
    in_target = np.repeat([0.0, 1.0], [len(source), len(target)])
    # Each side has half the weight, and a row of the smaller side about 1.
    weights = np.r_[source.weights / source.weights.sum(), target.weights / target.weights.sum()]
    regression = Regression(in_target[:, None], weights * min(len(source), len(target)), np.ones((len(weights), 1)))
    fold = deal_folds(len(weights), _FOLDS, shift.seed, in_target, clusters=Units.of(source, target).groups)
    scores: list[tuple[Column, Vector]] = []
    for reader in source.encoder.readers:
        terms = sparse.vstack([reader(source.frame), reader(target.frame)], format="csc")
        scores += score_columns(reader, terms, regression, fold, odds=True)
    if of_label:
        labelled = scored(source, outcomes_of(source.y, classes=source.y.dtype.kind != "f"), shift.seed)
        unseen = np.full(len(target), np.nan)
        scores += [(labelled.encoder.columns[at], np.r_[values, unseen]) for at, values in labelled.held_out.items()]
    if not scores:
        return shift, shift
    spans = slice(len(source)), slice(len(source), None)
    fitting = [
        side.with_scores([(column, _placed(values[span], rows, side)) for column, values in scores])
        for side, rows, span in zip(shift.sides, positions, spans, strict=True)
    ]
    plain = [side.read_with(fitting[0].encoder) for side in shift.sides]
    return replace(shift, source=fitting[0], known=fitting[1]), replace(shift, source=plain[0], known=plain[1])


def predicting(shift: Shift, outcomes: Matrix) -> tuple[Rows, Rows]:
    """A source in memory and its target, with scores for a model of these outcomes."""
    source = scored(shift.source, outcomes, shift.seed)
    return source, shift.target.read_with(source.encoder)


def _placed(values: Vector, positions: Array, rows: Rows) -> Vector:
    result = np.full(len(rows), np.nan)
    result[positions] = values
    return result

"""Which columns carry the mix: the outcome model's predictions as a sum of one curve for each column.

A column's part is how far the mean of its curve moved (Oaxaca 1973; Blinder 1973). So one that moved but has no bearing
on the outcome gets nothing, and so does one that matters but did not move.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector, random_positions
from shiftkit.data.rows import Rows
from shiftkit.evaluation.explanation.parts import Change
from shiftkit.evaluation.explanation.scores import Scores
from shiftkit.evaluation.explanation.sides import Side, excludes_zero
from shiftkit.shifts.shift import Shift
from shiftkit.variance.design import variance_of_sum
from shiftkit.variance.inference import Inference, SamplingError

TOGETHER = "(columns together)"
"""Stands for what no single column accounts for."""

_MOST_ROWS = 50_000  # On each side, and
_MOST_CELLS = 5_000_000  # of its terms: bounds on cost.
_KNOTS = (0.2, 0.4, 0.6, 0.8)  # Quantiles at which a curve may bend.
_MOST_CURVED = 50  # With more columns of numbers, each gets a straight line. The cost grows as the square of the terms.
_FAR = 5  # Standard deviations, beyond which a feature is drawn in, as it is in the outcome model.
_PENALTY = 1.0  # In rows. It shares a part out evenly among columns that repeat each other.
_DOUBT = 4  # In variances: what is within two standard errors of 0 counts as nothing.
_SMALL_REST = 0.2  # Of the columns' parts. A convention: less is not worth a line of its own.


@dataclass(frozen=True)
class _Sample:
    """Some of one side's rows, with the terms of the curves."""

    side: Side
    terms: Matrix

    @property
    def means(self) -> Vector:
        return np.asarray(self.side.shares @ self.terms)

    @property
    def centred(self) -> Matrix:
        return np.asarray(self.terms - self.means)

    def products(self) -> Matrix:
        centred = self.centred
        return np.asarray((centred.T * self.side.shares) @ centred)

    def errors(self, influence: Matrix) -> SamplingError:
        sampling = self.side.sampling
        return SamplingError(variance_of_sum(sampling, influence), sampling.degrees_of_freedom)


def columns_of(shift: Shift, scores: Scores, mix: Change, outputs: Collection[str], level: float) -> pd.DataFrame:
    """`outputs` are the columns of logged predictions. They follow from the others, and get only what those leave."""
    names = [name for name in shift.source.encoder.names if name not in outputs]
    logged = [name for name in shift.source.encoder.names if name in outputs]
    values = np.zeros(0)
    is_clear = np.zeros(0, bool)
    if names:
        parts = _parts(shift, scores, names)
        values = np.where(np.abs(parts.value) > scores.rounding, parts.value, 0.0)
        corrected_level = 1 - (1 - level) / len(names)
        is_clear = np.array([excludes_zero(parts[at], corrected_level) for at in range(len(names))]) & (values != 0)

    frame = pd.DataFrame({"column": names, "value": values, "clear": is_clear})
    frame = _with_rest(frame, mix, logged)
    return frame.sort_values("value", key=abs, ascending=False, kind="stable", ignore_index=True)


def _with_rest(frame: pd.DataFrame, mix: Change, logged: Sequence[str]) -> pd.DataFrame:
    """So that the parts add up to the mix. A rest that is small, or within sampling error, is shared out by size."""
    if len(frame) == 1 and not logged:
        return frame.assign(value=mix.value, clear=mix.is_clear)
    rest = mix.value - frame["value"].sum()
    size = frame["value"].abs().sum()
    is_clear = abs(rest) > max(_SMALL_REST * size, (mix.high - mix.low) / 2)
    if size and not is_clear and abs(rest) <= size:
        frame = frame.assign(value=frame["value"] + rest * frame["value"].abs() / size)
        rest = 0.0
    if not (logged or rest):
        return frame
    line = {"column": ", ".join(logged) or TOGETHER, "value": float(rest), "clear": is_clear}
    return pd.DataFrame([*frame.to_dict("records"), line])


def _parts(shift: Shift, scores: Scores, names: Sequence[str]) -> Inference:
    """One figure for each column. Their errors are those of a regression of the old rows' scores on the same terms."""
    most = min(_MOST_ROWS, _MOST_CELLS // (len(shift.source.features) + len(_KNOTS) * min(len(names), _MOST_CURVED)))
    old_rows, old_positions = _drawn(shift.source, most, shift.seed)
    new_rows, new_positions = _drawn(shift.target, most, shift.seed)
    terms, owners = _terms(old_rows, np.vstack([old_rows.X, new_rows.X]), names)
    residuals = scores.residuals.values[old_positions]
    predicted = scores.old.values[old_positions] - residuals
    old = _Sample(Side(old_rows.sampling, old_rows.weights, predicted), terms[: len(old_rows)])
    new = _Sample(
        Side(new_rows.sampling, new_rows.weights, scores.expected.values[new_positions]), terms[len(old_rows) :]
    )

    # Each side is centred on its own means. Otherwise any column that moved could stand in for the side.
    penalty = _PENALTY / len(old_rows) * np.eye(terms.shape[1])
    old_products = old.products() + penalty
    with_values = old.terms.T @ old.side.influence + new.terms.T @ new.side.influence
    slopes = np.linalg.solve(old_products + new.products(), with_values)

    curves = slopes[:, None] * owners
    moves = (new.means - old.means)[:, None] * owners
    through_slopes = (old.side.shares * residuals)[:, None] * (old.centred @ np.linalg.solve(old_products, moves))
    missed = Inference(value=through_slopes.sum(axis=0), errors=[old.errors(through_slopes)])
    of_old = old.errors(through_slopes - old.side.shares[:, None] * (old.centred @ curves))
    of_new = new.errors(new.side.shares[:, None] * (new.centred @ curves))
    return Inference(value=slopes @ moves + _beyond_sampling_error(missed), errors=[of_old, of_new])


def _beyond_sampling_error(missed: Inference) -> Vector:
    """What the residuals show that the outcome model missed of each column, shrunk by Breiman's (1995) garrote."""
    squares = np.maximum(missed.value**2, 1e-300)
    return np.asarray(missed.value * (1 - np.minimum(_DOUBT * missed.variance, squares) / squares))


def _drawn(rows: Rows, most: int, seed: int) -> tuple[Rows, Array]:
    if len(rows) <= most or rows.sampling.counts is not None:
        return rows, np.arange(len(rows))
    weighted = np.flatnonzero(rows.weights)
    positions = weighted[random_positions(len(weighted), most, seed)]
    return rows.take(positions), positions


def _terms(rows: Rows, X: Matrix, names: Sequence[str]) -> tuple[Matrix, Matrix]:
    """The encoded columns with hinges for the numbers; and terms × names, which marks whose each term is."""
    X = X.clip(-_FAR, _FAR)
    columns = rows.encoder.columns
    may_bend = sum(column.is_number for column in columns) <= _MOST_CURVED
    terms = []
    owners = []
    start = 0
    for column in columns:
        own = list(X[:, start : start + column.width].T)
        start += column.width
        if column.source not in names:
            continue
        if column.is_number and may_bend:
            knots = np.unique(np.quantile(own[0], _KNOTS, method="lower"))
            inner = knots[(knots > own[0].min()) & (knots < own[0].max())]
            own += [(own[0] - knot).clip(0) for knot in inner]
        terms += own
        owners += [names.index(column.source)] * len(own)
    return np.column_stack(terms), np.eye(len(names))[owners]

"""The one checked path from a weight estimator to weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, blaming, collecting, counted, flag, warn
from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows, one_number_each
from shiftkit.data.tables import Table
from shiftkit.moments.figures import Figure
from shiftkit.problem.preparation import Preparation
from shiftkit.shifts.margins import raked
from shiftkit.shifts.scoring import with_scores
from shiftkit.shifts.shift import Shift
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.strategies.registry import registry
from shiftkit.strategies.specs import name_of

STAND_IN_ROWS = 200_000
"""Rows of a streamed table on which an estimator that cannot stream is fitted."""


def _owner(estimator: WeightEstimator) -> str:
    entry = registry().entry_of(estimator)
    return f'The weight estimator "{name_of(estimator)}"' + (f" ({entry.package})" if entry else "")


def _checked(values: Any, n_rows: int, estimator: WeightEstimator) -> Vector:
    result = one_number_each(values, n_rows)
    if not np.isfinite(result.sum()):
        fault = f"NaN or infinite weights for {counted(int((~np.isfinite(result)).sum()), 'row')}"
    elif result.min() < 0:
        fault = f"negative weights for {counted(int((result < 0).sum()), 'row')}"
    else:
        return result
    raise ShiftkitError(f"{_owner(estimator)} returned {fault}. That is a fault in the plugin.")


@dataclass
class Importance:
    """A fitted estimator, with the scale and the cap that put new rows on the source's footing."""

    estimator: WeightEstimator
    encoder: Encoder
    label: str | None
    scale: float
    cap: float
    rakings: Sequence[WeightEstimator] = ()
    """Factors that bring the estimator's weights to published figures."""

    def __call__(self, table: Table, n_jobs: int | None = None) -> Vector:
        estimator = self.estimator
        if not estimator.weighs_new_rows:
            raise ShiftkitError(f"{_owner(estimator)} weighs only the rows that it was fitted on.")
        with blaming(_owner(estimator)):
            rows = Rows(Preparation.kept_in(self.encoder).table(table), self.encoder, None, self.label, n_jobs)
            values = rows.map(estimator.importance)
        for raking in self.rakings:
            values *= rows.map(raking.importance)
        return np.minimum(_checked(values, len(table), estimator) * self.scale, self.cap)

    def raked(self, source: Rows, importance: Vector, figures: Sequence[Figure]) -> tuple["Importance", Vector]:
        """This function and its values at the source's rows, with a factor that meets the figures but for the cap."""
        raking, importance = raked(source, importance, figures)
        scale, values = _normalised(importance, source.design_weights, self.cap)
        return replace(self, scale=self.scale * scale, rakings=[*self.rakings, raking]), values


def _fit(estimator: WeightEstimator, shift: Shift) -> tuple[Shift, bool]:
    """The shift as the fitted estimator reads it, and whether it saw every row of the source."""
    fitting = shift
    if not estimator.always_equal:
        fitting, shift = with_scores(shift, of_label=estimator.reads_label)
    if estimator.streams or all(side.in_memory for side in shift.sides):
        estimator.fit(fitting)
        return shift, True
    if not estimator.weighs_new_rows:
        raise ShiftkitError(f"{_owner(estimator)} needs every row in memory. Use --no-stream, or another.")
    warn(f"{_owner(estimator)} cannot stream: it was fitted on at most {STAND_IN_ROWS:,} random rows.")
    estimator.fit(fitting.sample(STAND_IN_ROWS))
    if is_held_whole(shift):
        return shift.sample(STAND_IN_ROWS), True
    return shift, False


def is_held_whole(shift: Shift) -> bool:
    """Whether an estimator that cannot stream is given every row of the source."""
    return len(shift.source) <= STAND_IN_ROWS


def fit_unscaled(estimator: WeightEstimator, shift: Shift) -> Importance:
    """Fit the estimator, without weighing the source."""
    with blaming(_owner(estimator)):
        shift, _ = _fit(estimator, shift)
        return Importance(estimator, _encoder_of(estimator, shift.source), shift.source.label, 1.0, np.inf)


def no_weight(estimator: WeightEstimator) -> ShiftkitError:
    return ShiftkitError(f"{_owner(estimator)} gave every row a weight of 0. Try another.")


def too_few_for(cap: float) -> ShiftkitError:
    return ShiftkitError(f"Too few rows have any weight to keep all below {cap:g}. Raise {flag('trim')}.")


def fit_importance(estimator: WeightEstimator, shift: Shift) -> tuple[Importance, Vector]:
    """Fit the estimator. The source's importance comes back with mean 1 under the design weights."""
    with blaming(_owner(estimator)):
        shift, whole = _fit(estimator, shift)
        source = shift.source
        raw = estimator.source_importance(shift) if whole else source.map(estimator.importance)
        raw = _checked(raw, len(source), estimator)
    if not _mean(raw, source.design_weights) > 0:
        raise no_weight(estimator)
    cap = shift.trim or np.inf
    scale, values = _normalised(raw, source.design_weights, cap)
    function = Importance(estimator, _encoder_of(estimator, source), source.label, scale, cap)
    if shift.margins and not estimator.always_equal:
        return function.raked(source, values, shift.margins)
    return function, values


def _normalised(raw: Vector, design_weights: Vector | None, cap: float) -> tuple[float, Vector]:
    """The scale that gives mean 1 under the cap, and the values so scaled."""
    scale: float | None = 1 / _mean(raw, design_weights)
    if raw.max() * scale > cap * (1 + 1e-9):
        scale = scale_under_cap(raw, design_weights, cap)
    if scale is None:
        raise too_few_for(cap)
    values = raw * scale
    return scale, np.minimum(values, cap, out=values)


def _encoder_of(estimator: WeightEstimator, source: Rows) -> Encoder:
    """The encoder, if the estimator reads encoded rows. It may not have yet, or only in a worker, on a copy."""
    if source.fitted_encoder is None and not source.in_memory and estimator.weighs_new_rows:
        with collecting(quiet=True):
            estimator.importance(source.take(np.arange(1)))
    return source.fitted_encoder or Encoder([], missing=source.missing_codes, recode=source.recodes)


def _mean(values: Vector, design_weights: Vector | None) -> float:
    return float(values.mean() if design_weights is None else values @ design_weights / len(values))


def scale_under_cap(raw: Vector, design_weights: Vector | None, cap: float | Vector) -> float | None:
    """The scale that spreads what is cut from the heaviest rows over the others. None if they are too few."""

    def excess(log_scale: float) -> float:
        return _mean(np.minimum(raw * np.exp(log_scale), cap), design_weights) - 1

    low = -np.log(_mean(raw, design_weights))
    if excess(low + 200) < 0:
        return None
    return float(np.exp(brentq(excess, low - 1, low + 200, xtol=1e-14)))

"""A model's predictions, moved toward what is known of the label in the target."""

from dataclasses import dataclass, replace

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.newton import newton
from shiftkit.learning.basis import CONSTANT, Basis
from shiftkit.learning.evidence import Evidence
from shiftkit.learning.posterior import Sizes, averaged
from shiftkit.learning.predicted import Predicted
from shiftkit.learning.published import Published
from shiftkit.learning.recalibration import Recalibration, outputs_of, scores_of

# How large each part of a shift may be, in standard deviations of the errors or in _CLASS_UNIT, with its prior odds.
# They were chosen by trial on real shifts. benchmarks/learning_constants.py tries others.
_LEVEL: Sizes = {0.03: 6, 0.1: 3, 0.3: 2, 1: 1, 4: 0.5, 100: 0.05}
_SCORES: Sizes = {0.05: 3, 0.4: 1, 2: 0.05}  # As a part of the scores' own spread.
_LINES: Sizes = {0.01: 5, 0.15: 4, 0.4: 1, 1.5: 0.2}
_WAVES: Sizes = {0.01: 4, 0.5: 1}
_MIDDLING = np.array([4, 0.1, 0.3, 0.15])  # Under which the likelihood's shape is first found.
_CLASS_UNIT = 1.4
_PROPORTIONAL = 0.6
"""The part of a shift of level that is in proportion to the prediction, for a label that is never negative."""
_WILD = 10  # Median deviations: nearly 7 standard deviations of normal errors.
_SLIPS = 0.02  # More wild rows than this are a group that differs.
_MOST_COEFFICIENTS = 400  # A bound on cost, which grows with the cube.
_N_WAVES = 64  # Likewise.


@dataclass
class Correction:
    """A recalibration on the source's held-out rows, and then a smooth shift of the scores."""

    recalibration: Recalibration
    basis: Basis
    rise: float
    """By how much the shift of level grows with the prediction."""
    centre: Vector
    """The target's mean of each function but the first, so that only the first moves the level."""
    coefficients: Matrix

    def __call__(self, X: Matrix, outputs: Array) -> Array:
        scores = scores_of(self.recalibration(outputs))
        return outputs_of(scores + self.functions(X, scores) @ self.coefficients)

    def functions(self, X: Matrix, scores: Matrix) -> Matrix:
        result = self.basis(X, scores) - self.centre
        if self.rise:
            result[:, 0] = 1 - _PROPORTIONAL + self.rise * scores[:, 0].clip(0)
        return result

    def after(self, rows: Predicted) -> Predicted:
        return rows.with_outputs(self(rows.X, rows.outputs))

    def before(self, rows: Predicted) -> Predicted:
        """The rows with the best predictions that the source alone can give."""
        return rows.with_outputs(self.recalibration(rows.outputs))


def fit_correction(
    source: Predicted, target: Predicted, published: Published | None, seed: int, *, level_only: bool = False
) -> tuple[Correction, float]:
    """The posterior mean of the shift, and the log of the Bayes factor for a shift of more than the level.

    With `level_only`, every row's score moves by the same amount, which keeps a model's shape.
    """
    recalibration = Recalibration.fit(source.outputs, source.truth, source.weights)
    if level_only:
        recalibration = recalibration.partly(0.0)
    source = source.with_outputs(recalibration(source.outputs))
    target = target.with_outputs(recalibration(target.outputs))
    scores = scores_of(target.outputs)
    blank = _blank(recalibration, source, target, seed)
    if level_only:
        blank = replace(blank, rise=0.0)
    if not (published or target.is_labelled.any()):
        return blank, 0.0
    if scores.shape[1] == 1 and target.is_labelled.any():
        target = _tamed(source, target)
    unit = _CLASS_UNIT if scores.shape[1] > 1 else _error_spread(source, target.take(target.is_labelled))
    used = (blank.basis.parts == CONSTANT) | (not level_only)
    evidence = Evidence(target, scores, blank.functions(target.X, scores) * used, published, unit)
    parts = np.repeat(blank.basis.parts, scores.shape[1])
    spread = blank.basis.score_scale / unit
    sizes = [_LEVEL, {size * spread: odds for size, odds in _SCORES.items()}, _LINES, _WAVES]
    is_quadratic = scores.shape[1] == 1 and (published is None or published.is_exact)
    shift = np.zeros(len(parts))
    if not is_quadratic:
        penalty = _MIDDLING[parts] ** -2
        shift = newton(evidence, shift, penalty=penalty, length=evidence.length, tolerance=0.01).coefficients
    for _ in range(1 if is_quadratic else 2):
        shift, factor = averaged(evidence(shift), shift, parts, sizes)
    return replace(blank, coefficients=unit * shift.reshape(-1, scores.shape[1]) * used[:, None]), factor


def _blank(recalibration: Recalibration, source: Predicted, target: Predicted, seed: int) -> Correction:
    scores = scores_of(target.outputs)
    room = _MOST_COEFFICIENTS // scores.shape[1]
    n_waves = min(_N_WAVES, room // 3)
    both = np.vstack([scores_of(source.outputs), scores])
    # With many classes, each has no room for a slope on every other's score.
    with_scores = scores.shape[1] <= room // 3
    basis = Basis.of(
        np.vstack([source.X, target.X]), both[:, : both.shape[1] * with_scores], room - n_waves, n_waves, seed
    )
    centre = target.shares @ basis(target.X, scores) * (basis.parts != CONSTANT)
    mean = target.shares @ scores[:, 0].clip(0)
    proportional = scores.shape[1] == 1 and mean > 0 and not (np.r_[source.truth, target.truth] < 0).any()
    rise = float(_PROPORTIONAL / mean) if proportional else 0.0
    return Correction(recalibration, basis, rise, centre, np.zeros((len(centre), scores.shape[1])))


def _tamed(source: Predicted, target: Predicted) -> Predicted:
    """A few labels drawn in, if their errors are wilder than the source's worst and far from the rest."""
    errors = target.errors[:, 0]
    middle = np.nanmedian(errors)
    reach = max(np.abs(source.errors).max(), _WILD * np.nanmedian(np.abs(errors - middle)))
    if (np.abs(errors - middle) > reach).sum() > max(1, _SLIPS * target.is_labelled.sum()):
        return target
    return replace(target, truth=target.outputs + errors.clip(middle - reach, middle + reach))


def _error_spread(source: Predicted, labelled: Predicted) -> float:
    """The standard deviation of the errors, for which the source counts as ten labelled rows."""
    count = 10
    squares = count * source.shares @ source.losses
    if len(labelled) > 1:
        squares += labelled.errors.var() * len(labelled)
        count += len(labelled) - 1
    return float(max(np.sqrt(squares / count), 0.01 * source.truth.std())) or 1.0

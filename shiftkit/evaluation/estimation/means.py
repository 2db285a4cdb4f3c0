"""The target's mean of one score a row, with what is needed to question it."""

from dataclasses import dataclass, replace

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.evaluation.analysis import Analysis
from shiftkit.variance.engine import Engine
from shiftkit.variance.estimates import JointEstimates
from shiftkit.variance.inference import Inference
from shiftkit.variance.statistic import Kind, Means

ROUNDING = 1e-9  # Of the scores' range: far more than is left of one that is 0 but for rounding.
_EXPLAINED = 1e-8  # Of the same: what a regression leaves of an outcome that the figures give outright.


@dataclass(frozen=True, kw_only=True)
class RowScores:
    """One score for each source row, whose weighted mean is the quantity. NaN is no answer."""

    values: Vector
    """Those of a very long table are on disk."""
    kind: Kind = "amount"
    centre: float | None = None
    """For a metric: the score of a row that has no bearing on it, as one predicted negative has none on precision."""
    positions: Array
    """The rows whose residuals are looked at: all of a table that is held, and otherwise a sample."""
    weights: Vector
    design_weights: Vector
    """Under these, those rows stand for the target, and for the source."""

    @classmethod
    def held(
        cls, values: Vector, analysis: Analysis, kind: Kind = "amount", centre: float | None = None
    ) -> "RowScores":
        return cls(
            values=values,
            kind=kind,
            centre=centre,
            positions=np.arange(len(values)),
            weights=analysis.weights.values,
            design_weights=analysis.weights.shift.source.weights,
        )


@dataclass(frozen=True, kw_only=True)
class TargetMean:
    method: str
    mean: Inference
    residuals: Vector
    """Of source rows with an answer: the part of each value that nothing known of the target explains."""
    weights: Vector
    design_weights: Vector
    """Of the same rows."""
    expected: Vector | None = None
    """For the target's rows, if a model predicts their values."""
    spread_in_target: float | None = None
    """The standard deviation of the target's residuals, if the model gives it."""
    is_published: bool = False
    """Whether the figures give it outright."""
    too_few_clusters: bool = False

    @property
    def spread(self) -> float:
        """The standard deviation of the residuals."""
        return self.spread_in_target or float(np.sqrt(np.cov(self.residuals, aweights=self.design_weights, ddof=0)))

    def published(self, value: float) -> "TargetMean":
        mean = Inference(value=value, errors=[])
        return replace(self, mean=mean, residuals=0 * self.residuals, is_published=True, too_few_clusters=False)


def target_mean(analysis: Analysis, scores: RowScores, sample: Vector) -> TargetMean:
    """`sample` are the scores at `scores.positions`."""
    answered = ~np.isnan(sample)
    engine = analysis.engine.carrying({"scores": scores.values})
    estimates = weighted_mean(engine, scores, sample[answered])
    expected = None
    if analysis.outcome_model:
        estimates, residuals, expected = analysis.outcome_model.correct(engine, estimates)
    else:
        whole = len(sample) == len(engine.rows)
        residuals = estimates.residuals(engine.rows if whole else engine.rows.take(scores.positions))
    # A row's influence is stretched to make up for those without an answer. Its own residual is not.
    residuals = residuals[answered, 0] * np.average(answered, weights=scores.weights)
    result = TargetMean(
        method=_method(analysis),
        mean=estimates[0],
        residuals=residuals,
        weights=scores.weights[answered],
        design_weights=scores.design_weights[answered],
        expected=None if expected is None else expected[:, 0],
        too_few_clusters=bool(estimates.too_few_units[0]) and engine.rows.sampling.clusters is not None,
    )
    by_figures = analysis.weights.shift.kind == "moments"
    if by_figures and np.ptp(residuals) < _EXPLAINED * np.ptp(sample[answered]):
        return result.published(result.mean.value)
    return result


def weighted_mean(engine: Engine, scores: RowScores, answers: Vector) -> JointEstimates:
    """Of the scores that the engine's rows carry. `answers` are some of them."""
    statistic = Means("scores", answers[:1], scores.kind)
    if scores.centre is not None and np.ptp(answers) > ROUNDING * abs(scores.centre):
        statistic = Means("scores", np.array([scores.centre]), scores.kind, ROUNDING * float(np.ptp(answers)))
    return engine.estimate([statistic])[0]


def mean_given_label_figures(analysis: Analysis, scores: RowScores, functions: Matrix) -> TargetMean:
    """Figures on the label have a known mean, so the part of the scores that goes with them needs no estimate."""
    answered = ~np.isnan(scores.values)
    values = scores.values[answered]
    root = np.sqrt(scores.weights[answered])
    features = analysis.weights.shift.source.X[answered]
    rest = scores.values.copy()
    for others in (features[:, :0], features):
        basis = np.column_stack([functions[answered], others, np.ones(len(values))])
        slopes = np.linalg.lstsq(basis * root[:, None], values * root)[0][: functions.shape[1]]
        rest[answered] = values - functions[answered] @ slopes
        if np.ptp(rest[answered]) < _EXPLAINED * np.ptp(values):
            return TargetMean(
                method="the figures",
                mean=Inference(value=float(rest[answered].mean()), errors=[]),
                residuals=0 * values,
                weights=scores.weights[answered],
                design_weights=scores.design_weights[answered],
                is_published=True,
            )
    return target_mean(analysis, replace(scores, values=rest, centre=None), rest)


def _method(analysis: Analysis) -> str:
    weights = analysis.weights
    if analysis.outcome_model:
        return "doubly robust"
    if weights.adjustment is None and analysis.engine.replicates is weights.jackknife is not None:
        return "weighted mean, jackknifed"
    if weights.shift.kind == "moments" and not weights.target.takes_as_fixed(weights):
        return "calibrated mean"
    return "weighted mean"

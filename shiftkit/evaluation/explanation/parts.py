"""The change as mix plus behaviour (Kitagawa 1955), each with the errors of both samples.

The old figure and the estimate share the old rows, and the estimate and the new figure share the new ones. So each
row's influences are subtracted first, and only then does the engine find a variance.
"""

from dataclasses import dataclass, replace

import numpy as np

from shiftkit.evaluation.estimation.quantities import varies
from shiftkit.evaluation.explanation.scores import Labels, Scores
from shiftkit.evaluation.explanation.sides import Side, at_least, on_few_units
from shiftkit.variance.engine import FEW_ROWS
from shiftkit.variance.inference import Inference, SamplingError


@dataclass(frozen=True, kw_only=True)
class Change:
    """A change in a figure, or a part of one.

    Attributes
    ----------
    value, standard_error : float
    low, high : float
        The interval, which need not be symmetric about the value.
    """

    value: float
    standard_error: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        """Whether its interval leaves out 0."""
        return self.low > 0 or self.high < 0


@dataclass(frozen=True, kw_only=True)
class Parts:
    old: float
    mix: Change
    behaviour: Change | None = None
    total: Change | None = None

    @classmethod
    def of(
        cls, scores: Scores, estimate: Inference, limits: tuple[float, float], n_features: int, level: float
    ) -> "Parts":
        """The estimate leaves out a part of the weights' correction, as its `bias`, which makes it more accurate.

        The errors are those of the estimate with all of that correction, so the intervals lie about that one.
        """

        def change(value: float, correction: float, errors: list[SamplingError]) -> Change:
            value, centre = (each if abs(each) > scores.rounding else 0.0 for each in (value, value + correction))
            figure = Inference(value=centre, errors=errors)
            low, high = figure.interval(level)
            return Change(value=value, standard_error=figure.standard_error, low=min(low, value), high=max(high, value))

        old = scores.old.mean
        middle = float(np.clip(estimate.value, *limits))
        correction = float(estimate.value + estimate.bias - middle)
        of_old, of_new = estimate.errors
        of_both_figures = scores.old.error_of(scores.residuals.influence - scores.old.influence)
        of_both_figures = at_least(of_both_figures, _least_variance_of_mix(scores, n_features) - of_new.variance)
        mix = change(middle - old, correction, [on_few_units(of_both_figures, of_old), of_new])
        labels = scores.labels
        if labels is None:
            return cls(old=old, mix=mix)

        # Where there are no labels, behaviour counts as unchanged.
        covered = 1 - labels.lacking
        surprises = replace(labels.observed, values=labels.observed.values - scores.expected.values)
        of_labels = _allowing_for_few(surprises.error(), surprises, labels.old_residuals, labels)
        if labels.lacking:
            of_old = on_few_units(labels.old_residuals.error(), of_old)
        shown = covered * (surprises.mean - labels.old_residuals.mean)
        corrected_new = middle + correction + shown
        new = float(np.clip(corrected_new, *limits))
        behaviour = change(new - middle, shown - (new - middle), [of_old.scaled(-covered), of_labels.scaled(covered)])
        errors = [_old_error_of_total(scores, labels), _new_error_of_total(scores, labels, surprises, of_labels)]
        return cls(old=old, mix=mix, behaviour=behaviour, total=change(new - old, corrected_new - new, errors))


def _least_variance_of_mix(scores: Scores, n_features: int) -> float:
    """A shift too small to be seen, times an effect too small to be seen, still makes a mix.

    For each standardised feature it is the product of the errors of the two. Without this floor, equal weights and an
    outcome model without skill would give an interval of no width.
    """
    of_shift = sum(float(side.shares @ side.shares) for side in (scores.old, scores.expected))
    of_effect = replace(scores.old, values=scores.residuals.values).error().variance
    return float(n_features * of_shift * of_effect)


def _old_error_of_total(scores: Scores, labels: Labels) -> SamplingError:
    """The estimate drops out of the total, but for the part that has no labels."""
    influence = -scores.old.influence
    if labels.lacking:
        influence += scores.residuals.influence - (1 - labels.lacking) * labels.old_residuals.influence
    return scores.old.error_of(influence)


def _new_error_of_total(scores: Scores, labels: Labels, surprises: Side, of_labels: SamplingError) -> SamplingError:
    if labels.is_complete:
        return _allowing_for_few(labels.observed.error(), labels.observed, scores.old, labels)
    covered = 1 - labels.lacking
    every_row = replace(scores.expected, sampling=surprises.sampling)
    error = every_row.error_of(every_row.influence + covered * surprises.influence)
    return on_few_units(at_least(error, of_labels.scaled(covered).variance), of_labels)


def _allowing_for_few(error: SamplingError, new: Side, old: Side, labels: Labels) -> SamplingError:
    """Labels that are few, or all alike, may have missed a tail. They then take the pooled spread if it is larger."""
    if labels.is_complete and labels.count >= FEW_ROWS and varies(labels.observed.values[new.weights > 0]):
        return error
    return at_least(error, new.least_variance(old))

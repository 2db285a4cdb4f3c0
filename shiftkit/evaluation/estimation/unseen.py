"""The shift that the features do not show: how large it plausibly is, and what a few labelled target rows say of it.

benchmarks/constants.py gives the constants that rest on real shifts.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from shiftkit.base.errors import warn
from shiftkit.evaluation.estimation.means import TargetMean
from shiftkit.shifts.units import independent_rows
from shiftkit.targets.combined import CONTRADICTS
from shiftkit.targets.labelled import SURE
from shiftkit.variance.inference import Inference
from shiftkit.weighing.result import Weights

_UNSEEN = 0.38
"""The standard deviation of the unseen shift, over that of the residuals times the root of the shift that is seen.

The one tends to grow with the other (Jin, Egami and Rothenhäusler 2025). The factor makes 95% of ranges hold.
"""
_LEAST_UNSEEN = 0.9
"""Over the source's standard error. Real pairs with no shift in sight still differ by about that."""
_PRIOR_SCALE = 0.5
"""The scale of a Cauchy prior, over the unseen shift's. So long a tail gives way to labels that disagree."""
_PRIOR_FLOOR = 0.05
"""Its least value, over the standard deviation of the residuals."""
_GRID = np.linspace(-1, 1, 2001)  # A step is then under a hundredth of a standard error.

Span = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Ranges:
    value: float
    standard_error: float
    interval: Span
    plausible: Span

    def within(self, limits: Span) -> "Ranges":
        value, low, high, least, most = np.clip([self.value, *self.interval, *self.plausible], *limits).tolist()
        return replace(self, value=value, interval=(low, high), plausible=(least, most))


def seen_shift(weights: Weights) -> float:
    """The root mean square of the imbalances, less what sampling gives: twice that, if no shift is proven."""
    by_sampling = sum(1 / independent_rows(side.sampling) for side in weights.shift.sides)
    if not weights.shifted:
        by_sampling *= 2
    squares = float((weights.balance["gap_before"].fillna(0) ** 2).mean())
    return math.sqrt(max(squares - by_sampling, 0))


def unseen_shift(weights: Weights, estimated: TargetMean) -> float:
    """The standard deviation of what the estimate may be off by, because the label behaves otherwise in the target."""
    target = weights.target
    if target.is_exact or not estimated.mean.errors or not (target.shows_target or weights.shifted):
        return 0.0
    usual = _UNSEEN * estimated.spread * math.sqrt(seen_shift(weights))
    return max(usual, _LEAST_UNSEEN * math.sqrt(estimated.mean.errors[0].variance))


def widened(value: float, span: Span, more: float) -> Span:
    """By an independent error that reaches so far."""
    return value - math.hypot(value - span[0], more), value + math.hypot(span[1] - value, more)


def ranges(weights: Weights, estimated: TargetMean, level: float) -> Ranges:
    """The interval for sampling error, and the range that allows for an unseen shift too."""
    mean = estimated.mean
    interval = mean.interval(level)
    plausible = widened(mean.value, interval, _quantile(level) * unseen_shift(weights, estimated))
    return Ranges(value=mean.value, standard_error=mean.standard_error, interval=interval, plausible=plausible)


def labelled_ranges(weights: Weights, estimated: TargetMean, shown: Inference, lacking: float, level: float) -> Ranges:
    """With the labelled rows' mean residual, `shown`, weighed against the source's word that it is near 0.

    Added in full it gives the prediction-powered estimate (Angelopoulos et al. 2023), whose interval holds whatever
    the shift. That is the plausible range. The interval is the posterior's, and is narrower where the two agree.
    A share of the target may be `lacking` labels. There the estimate is the source's, and so is its doubt.
    """
    if not shown.standard_error:
        return ranges(weights, estimated, level)
    mean = estimated.mean
    of_source = Inference(value=0.0, errors=mean.errors[:1], bias=mean.bias)
    of_target = Inference(value=0.0, errors=mean.errors[1:])
    low, high = Inference(value=shown.value, errors=[*shown.errors, *of_source.errors], bias=mean.bias).interval(SURE)
    if not low <= 0 <= high:
        warn(f"The target's labels {CONTRADICTS}. The estimate follows them.")

    covered = 1 - lacking
    shift = _posterior(shown, _prior_scale(weights, estimated, of_source), level)
    value = mean.value + covered * shift.value
    other_errors = math.hypot(of_target.standard_error, of_source.standard_error if lacking else 0)
    low, high = (mean.value + covered * end for end in shift.interval)
    interval = widened(value, (low, high), _quantile(level) * other_errors)

    in_full = mean.value + covered * shown.value
    of_labels = [error.scaled(covered) for error in shown.errors]
    low, high = Inference(value=in_full, errors=[*of_labels, *of_target.errors]).interval(level)
    plausible = min(low, interval[0]), max(high, interval[1])
    if lacking:
        # What the labels show of their own part may have happened in the rest too.
        unknown = math.hypot(_quantile(level) * unseen_shift(weights, estimated), lacking * shown.value)
        plausible = widened(value, plausible, unknown)
    standard_error = math.hypot(covered * shift.standard_error, other_errors)
    return Ranges(value=value, standard_error=standard_error, interval=interval, plausible=plausible)


def _prior_scale(weights: Weights, estimated: TargetMean, of_source: Inference) -> float:
    unseen = _PRIOR_SCALE * _UNSEEN * math.sqrt(seen_shift(weights))
    return math.hypot(of_source.standard_error, estimated.spread * unseen, estimated.spread * _PRIOR_FLOOR)


def _posterior(shown: Inference, scale: float, level: float) -> Ranges:
    """Of the shift, from Student's likelihood and a Cauchy prior about 0."""
    error = shown.standard_error
    scale = max(scale, error / 100)
    degrees = shown.degrees_of_freedom
    shifts = np.union1d(shown.value + 10 * error * _GRID, 10 * scale * _GRID)
    likelihood = (1 + ((shifts - shown.value) / error) ** 2 / degrees) ** (-(degrees + 1) / 2)
    probabilities = likelihood / (1 + (shifts / scale) ** 2) * np.gradient(shifts)
    probabilities /= probabilities.sum()
    shift = float(probabilities @ shifts)
    tails = [(1 - level) / 2, (1 + level) / 2]
    low, high = np.interp(tails, probabilities.cumsum() - probabilities / 2, shifts).tolist()
    standard_error = math.sqrt(probabilities @ (shifts - shift) ** 2)
    return Ranges(value=shift, standard_error=standard_error, interval=(low, high), plausible=(low, high))


def labels_to_halve(estimated: TargetMean, width: float, level: float) -> int | None:
    """How many labelled rows, drawn at random from the target, would give a plausible range of half this width."""
    allowed = (width / 4 / _quantile(level)) ** 2
    needed = estimated.spread**2
    if not (allowed > 0 and needed > 0):
        return None
    if estimated.expected is not None:
        of_rows = float(estimated.mean.errors[1].variance)
        if needed < (allowed - of_rows) * len(estimated.expected):
            return math.ceil(needed / (allowed - of_rows))
        needed += float(estimated.expected.var())  # The target's rows are too few, so new ones must be drawn.
    return math.ceil(needed / allowed)


def _quantile(level: float) -> float:
    return float(ndtri((1 + level) / 2))

"""The shift that the features do not show: how large it plausibly is, and what a few labelled target rows say of it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from shiftkit.base.errors import warn
from shiftkit.shifts.units import independent_rows
from shiftkit.targets.combined import CONTRADICTS, SURE
from shiftkit.targets.intervals import Linearised
from shiftkit.targets.means import TargetMean
from shiftkit.weighing.result import Weights

_UNSEEN = 0.38
"""The standard deviation of the unseen shift, over that of the residuals times the root of the shift that is seen.

The one tends to grow with the other (Jin, Egami and Rothenhäusler 2025). The root and the factor were chosen on pairs
of regions, years and groups in 12 real tables, so that 95% of ranges hold.
"""
_LEAST_UNSEEN = 0.9
"""Over the source's standard error. Real pairs with no shift in sight still differ by about that; chosen as above."""
_PRIOR_SCALE, _PRIOR_FLOOR = 0.5, 0.05
"""For labels: the scale of a Cauchy prior over the unseen shift's deviation, and its least value over the residuals'.

Chosen on the same pairs. So long a tail gives way to labels that disagree.
"""
_GRID = np.linspace(-1, 1, 2001)  # A step is then under a hundredth of a standard error.


@dataclass(frozen=True)
class Ranges:
    value: float
    standard_error: float
    interval: tuple[float, float]
    plausible: tuple[float, float]


def seen_shift(weights: Weights) -> float:
    """The root mean square of the gaps in means and shares, less what chance gives: twice that, if none is proven."""
    noise = sum(1 / independent_rows(side.sampling) for side in weights.shift.sides) * (1 if weights.shifted else 2)
    return math.sqrt(max(float((weights.balance["gap_before"].fillna(0) ** 2).mean()) - noise, 0))


def _spread(weights: Weights, estimated: TargetMean) -> float:
    design_weights = estimated.sampled[1] if estimated.sampled else weights.shift.source.weights
    return estimated.spread or math.sqrt(np.cov(estimated.residuals, aweights=design_weights, ddof=0))


def _widened(value: float, interval: tuple[float, float], more: float) -> tuple[float, float]:
    return value - math.hypot(value - interval[0], more), value + math.hypot(interval[1] - value, more)


def ranges(weights: Weights, estimated: TargetMean, level: float) -> Ranges:
    """The interval for sampling noise, and the range that allows for an unseen shift too."""
    mean, target, unseen = estimated.mean, weights.target, 0.0
    if mean.noises and (target.shows_target or weights.shifted) and not target.is_exact:
        unseen = _UNSEEN * _spread(weights, estimated) * math.sqrt(seen_shift(weights))
        unseen = max(unseen, _LEAST_UNSEEN * math.sqrt(mean.noises[0].variance))
    interval = mean.interval(level)
    return Ranges(
        mean.value, mean.standard_error, interval, _widened(mean.value, interval, ndtri((1 + level) / 2) * unseen)
    )


def labelled_ranges(weights: Weights, estimated: TargetMean, gap: Linearised, level: float) -> Ranges:
    """With the labelled rows' mean residual, `gap`, weighed against the source's word that it is near 0.

    Added in full it gives the prediction-powered estimate (Angelopoulos et al. 2023), whose interval holds whatever
    the shift. That is the plausible range. The interval is the posterior's, and is narrower where the two agree.
    """
    mean, spread, error = estimated.mean, _spread(weights, estimated), gap.standard_error
    of_source, of_target = replace(mean, noises=mean.noises[:1]), replace(mean, noises=mean.noises[1:], bias=0.0)
    if not error:
        return ranges(weights, estimated, level)
    low, high = Linearised(gap.value, [*gap.noises, *of_source.noises], mean.bias).interval(SURE)
    if not low <= 0 <= high:
        warn(f"The target's labels {CONTRADICTS}. The estimate follows them.")
    unseen = _PRIOR_SCALE * _UNSEEN * math.sqrt(seen_shift(weights))
    scale = max(math.hypot(of_source.standard_error, spread * unseen, spread * _PRIOR_FLOOR), error / 100)
    freedom = gap.noises[0].degrees_of_freedom
    shifts = np.union1d(gap.value + 10 * error * _GRID, 10 * scale * _GRID)
    likelihood = (1 + ((shifts - gap.value) / error) ** 2 / freedom) ** (-(freedom + 1) / 2)
    chances = likelihood / (1 + (shifts / scale) ** 2) * np.gradient(shifts)
    chances /= chances.sum()
    shift, tails = float(chances @ shifts), [(1 - level) / 2, (1 + level) / 2]
    low, high = mean.value + np.interp(tails, chances.cumsum() - chances / 2, shifts)
    interval = _widened(mean.value + shift, (low, high), ndtri(tails[1]) * of_target.standard_error)
    alone = Linearised(mean.value + gap.value, [*gap.noises, *of_target.noises]).interval(level)
    error = math.hypot(math.sqrt(chances @ (shifts - shift) ** 2), of_target.standard_error)
    return Ranges(mean.value + shift, error, interval, (min(alone[0], interval[0]), max(alone[1], interval[1])))


def labels_to_halve(weights: Weights, estimated: TargetMean, width: float, level: float) -> int | None:
    """How many labelled rows, drawn at random from the target, would give a plausible range of half this width."""
    allowed, needed = float(width / 4 / ndtri((1 + level) / 2)) ** 2, _spread(weights, estimated) ** 2
    if not (allowed and needed):
        return None
    if estimated.expected is not None:
        rows, of_rows = len(estimated.expected), estimated.mean.noises[1].variance
        if needed < (allowed - of_rows) * rows:
            return math.ceil(needed / (allowed - of_rows))
        needed += float(estimated.expected.var())  # The target's rows are too few, so new ones must be drawn.
    return math.ceil(needed / allowed)

"""What earlier periods' labels showed, carried into later ones. docs/methods/monitoring.md has the model.

The *drift* is a period's true metric less its estimate from the source. It starts with a jump, and then moves by a
steady trend and by random steps. None of the three sizes is known, so a Kalman filter runs for each set of sizes on
a grid, and the filters are averaged by how well they foresaw the labels.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, softmax

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.calendar import in_order_of_time
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.monitoring.lines import Line, Surprise
from shiftkit.shifts.balance import MISSING_LEVEL

_SIZES = 2.0 ** np.arange(-9, 6)
"""Standard deviations, in units of a row's score: from what a million labels could just show, to far beyond any."""
_USUAL_SIZES = (0.05, 0.05, 0.05)
"""Of the jump, and of a month's step and trend: the medians of their half-Cauchy priors, in the same units. Of those
that `benchmarks/watching.py --only priors` tries, they are the least at which 95% of ranges hold for every drift."""
_MONTH = 365.25 / 12  # Days.


@dataclass(frozen=True)
class Drift:
    """What is known of the drift and its trend: a mixture of normal distributions, one for each set of sizes."""

    mean: Vector
    trend: Vector
    variance: Vector
    trend_variance: Vector
    covariance: Vector
    step_variance: Vector
    log_probability: Vector

    @classmethod
    def at_first(cls, spread: float, known_error: float, usual: Sequence[float] = _USUAL_SIZES) -> "Drift":
        """Before any labels. `known_error` is how far off the estimate may be with no change in behaviour."""
        sizes = np.reshape(np.meshgrid(_SIZES, _SIZES, _SIZES), (3, -1))
        jump, step, trend = spread * sizes
        return cls(
            mean=np.zeros(len(jump)),
            trend=np.zeros(len(jump)),
            variance=known_error**2 + jump**2,
            trend_variance=trend**2,
            covariance=np.zeros(len(jump)),
            step_variance=step**2,
            log_probability=_half_cauchy(sizes.T / usual).sum(axis=1),
        )

    def later(self, months: float) -> "Drift":
        added = months * (self.step_variance + 2 * self.covariance + months * self.trend_variance)
        return replace(
            self,
            mean=self.mean + months * self.trend,
            variance=self.variance + added,
            covariance=self.covariance + months * self.trend_variance,
        )

    def given(self, surprise: Surprise) -> "Drift":
        """After one period's labels."""
        miss = surprise.value - self.mean
        miss_variance = self.variance + surprise.standard_error**2
        kept = surprise.standard_error**2 / miss_variance
        trend_gain = self.covariance / miss_variance
        return replace(
            self,
            mean=self.mean + (1 - kept) * miss,
            trend=self.trend + trend_gain * miss,
            variance=kept * self.variance,
            trend_variance=(self.trend_variance - trend_gain * self.covariance).clip(0),
            covariance=kept * self.covariance,
            log_probability=self.log_probability - (np.log(miss_variance) + miss**2 / miss_variance) / 2,
        )

    @property
    def value(self) -> float:
        return float(softmax(self.log_probability) @ self.mean)

    def interval(self, level: float, further_error: float) -> tuple[float, float]:
        """Of the drift plus an independent normal error."""
        probability = softmax(self.log_probability)
        deviation = np.sqrt(self.variance + further_error**2).clip(np.finfo(float).tiny)

        def excess(at: float, share: float) -> float:
            return float(probability @ ndtr((at - self.mean) / deviation)) - share

        def quantile(share: float) -> float:
            of_each = self.mean + ndtri(share) * deviation
            margin = deviation.min()
            return float(brentq(excess, of_each.min() - margin, of_each.max() + margin, (share,), xtol=1e-6 * margin))

        return quantile((1 - level) / 2), quantile((1 + level) / 2)


def _half_cauchy(ratio: Array) -> Array:
    """The log of its density on a logarithmic grid, but for a constant."""
    return np.asarray(np.log(ratio) - np.log1p(ratio**2))


def follow_one_another(names: Sequence[str]) -> bool:
    """Whether they read as times: dates, months, quarters, or the same words with a number, as "week 3"."""
    names = [name for name in names if name != MISSING_LEVEL]
    if in_order_of_time(names) is not None:
        return True
    patterns = {re.sub("[0-9]+", "0", name) for name in names}
    return len(patterns) == 1 and "0" in patterns.pop()


def times_of(names: Sequence[str]) -> dict[str, float]:
    """When each period is, in months from the first. Unless they are dates, each counts as a month."""
    names = [name for name in names if name != MISSING_LEVEL]
    if in_order_of_time(names) is not None:
        names = [name for name in names if re.search("[0-9]", name)] or names  # "Unknown" may stand among dates.
    if len(names) > 1 and all(re.fullmatch(r"[0-9]{4}-[0-9]{2}(-[0-9]{2})?", name) for name in names):
        dates = pd.to_datetime(list(names), format="ISO8601", errors="coerce")
        if dates.notna().all() and dates.is_monotonic_increasing and dates.is_unique:
            return dict(zip(names, ((dates - dates[0]).days / _MONTH).tolist(), strict=True))
    return {name: float(at) for at, name in enumerate(names)}


@dataclass(frozen=True)
class _Known:
    """The drift as of the latest period that had labels."""

    drift: Drift
    period: str
    beyond_labels: float
    unseen: float
    """What the plausible range allowed for in that period, and its labels have now shown."""


def remember(lines: Sequence[Line], times: Mapping[str, float], metrics: Mapping[str, Metric], level: float) -> None:
    """Revise the lines, in which each period comes before its segments and after all earlier periods."""
    known: dict[str, dict[str | None, _Known]] = defaultdict(dict)
    for line in lines:
        before = line.before_labels
        if before is None or line.period not in times:
            continue
        of_metric = known[line.metric]
        earlier = of_metric.get(line.segment)
        if line.surprise is None:
            earlier = earlier or of_metric.get(None)  # A segment that has had no labels goes by the whole.
            if earlier is not None and not line.exact:
                _forecast(line, earlier, times[line.period] - times[earlier.period], metrics[line.metric], level)
            continue

        if earlier is None:
            spread = float(np.fmax(line.spread, line.surprise.standard_error * math.sqrt(line.labelled)))
            prior = Drift.at_first(spread, before.source_error)
        else:
            prior = earlier.drift.later(times[line.period] - times[earlier.period])
        latest = _Known(prior.given(line.surprise), line.period, line.surprise.beyond_labels, before.unseen)
        of_metric[line.segment] = latest
        if earlier is not None and not line.exact:
            _combine(line, latest, metrics[line.metric], level)
            line.remembers = earlier.period


def _forecast(line: Line, known: _Known, months: float, metric: Metric, level: float) -> None:
    """For a period without labels. The estimate stays where the last labels put it: only the ranges follow a trend."""
    before = line.before_labels
    assert before is not None

    def span(error: float) -> list[float]:
        ends = [*known.drift.interval(level, error), *known.drift.later(months).interval(level, error)]
        return _as_metric([min(ends), max(ends)], before.value, metric)

    error = math.hypot(before.target_error, known.beyond_labels)
    (line.value,) = _as_metric([known.drift.value], before.value, metric)
    line.low, line.high = span(error)
    still_unseen = math.sqrt(max(before.unseen**2 - known.unseen**2, before.source_error**2))
    line.plausible_low, line.plausible_high = span(math.hypot(error, still_unseen))
    line.remembers = known.period


def _combine(line: Line, known: _Known, metric: Metric, level: float) -> None:
    """For a period with some labels. The range from those alone holds whatever came before, so it is not narrowed."""
    before = line.before_labels
    assert before is not None
    interval = known.drift.interval(level, math.hypot(before.target_error, known.beyond_labels))
    line.value, line.low, line.high = _as_metric([known.drift.value, *interval], before.value, metric)
    line.plausible_low = min(line.plausible_low, line.low)
    line.plausible_high = max(line.plausible_high, line.high)


def _as_metric(drifts: Sequence[float], start: float, metric: Metric) -> list[float]:
    return [float(np.clip(start + drift, *metric.limits)) for drift in drifts]

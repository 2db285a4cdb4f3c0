"""What earlier periods' labels showed, carried into later ones. docs/methods/monitoring.md has the model.

The *drift* is a period's true metric less its estimate from the source. It starts with a jump, and then walks at
random. Neither's size is known, so a Kalman filter runs for each pair of sizes on a grid, and the filters are
averaged by how well they foresaw the labels.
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

from shiftkit.base.arrays import Vector
from shiftkit.data.calendar import in_order_of_time
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.monitoring.lines import Line, Surprise
from shiftkit.shifts.balance import MISSING_LEVEL

_SIZES = np.geomspace(1e-3, 1e2, 26)
"""Standard deviations, in units of a row's score: from what a million labels could just show, to far beyond any."""
_USUAL_JUMP = 0.05
_USUAL_STEP = 0.01
"""The medians of their half-Cauchy priors, in the same units. Tails so long give way to the first labels that
disagree. benchmarks/watching.py measures the ranges that result, with steady, sudden, gradual and random drift."""
_STEP_CORRELATION = 1 / 1.96**2
"""The least at which a steady trend, of one usual step a period, stays inside a 95% range however long it lasts."""


@dataclass(frozen=True)
class Drift:
    """What is known of the drift: a mixture of normal distributions, one for each pair of sizes."""

    mean: Vector
    variance: Vector
    step_variance: Vector
    log_probability: Vector

    @classmethod
    def at_first(cls, spread: float, known_error: float) -> "Drift":
        """Before any labels. `known_error` is how far off the estimate may be with no change in behaviour."""
        jump, step = (each.ravel() for each in np.meshgrid(_SIZES, _SIZES))
        return cls(
            mean=np.zeros(len(jump)),
            variance=known_error**2 + (spread * jump) ** 2,
            step_variance=(spread * step) ** 2,
            log_probability=_half_cauchy(jump / _USUAL_JUMP) + _half_cauchy(step / _USUAL_STEP),
        )

    def later(self, periods: float) -> "Drift":
        steps = periods + _STEP_CORRELATION * periods * (periods - 1)
        return replace(self, variance=self.variance + steps * self.step_variance)

    def given(self, surprise: Surprise) -> "Drift":
        """After one period's labels."""
        miss = surprise.value - self.mean
        miss_variance = self.variance + surprise.standard_error**2
        gain = self.variance / miss_variance
        return replace(
            self,
            mean=self.mean + gain * miss,
            variance=(1 - gain) * self.variance,
            log_probability=self.log_probability - (np.log(miss_variance) + miss**2 / miss_variance) / 2,
        )

    @property
    def value(self) -> float:
        return float(softmax(self.log_probability) @ self.mean)

    def interval(self, level: float, further_error: float) -> tuple[float, float]:
        """Of the drift plus an independent normal error."""
        probability = softmax(self.log_probability)
        deviation = np.sqrt(self.variance + further_error**2).clip(np.finfo(float).tiny)

        def quantile(share: float) -> float:
            of_each = self.mean + ndtri(share) * deviation
            margin = deviation.max()
            return float(
                brentq(
                    lambda at: probability @ ndtr((at - self.mean) / deviation) - share,
                    of_each.min() - margin,
                    of_each.max() + margin,
                    xtol=1e-12 * margin,
                )
            )

        return quantile((1 - level) / 2), quantile((1 + level) / 2)


def _half_cauchy(ratio: Vector) -> Vector:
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
    """When each period is, counted in periods. Among dates, one without any rows counts too."""
    names = [name for name in names if name != MISSING_LEVEL]
    if in_order_of_time(names) is not None:
        names = [name for name in names if re.search("[0-9]", name)] or names  # "Unknown" may stand among dates.
    if len(names) > 1 and all(re.fullmatch(r"[0-9]{4}-[0-9]{2}(-[0-9]{2})?", name) for name in names):
        dates = pd.to_datetime(list(names), format="ISO8601", errors="coerce")
        if dates.notna().all() and dates.is_monotonic_increasing and dates.is_unique:
            days = (dates - dates[0]).days.to_numpy()
            steps = np.round(np.diff(days) / np.diff(days).min())
            return dict(zip(names, [0.0, *steps.cumsum().tolist()], strict=True))
    return {name: float(at) for at, name in enumerate(names)}


@dataclass(frozen=True)
class _Known:
    """The drift as of the latest period that had labels."""

    drift: Drift
    period: str
    beyond_labels: float


def remember(lines: Sequence[Line], times: Mapping[str, float], metrics: Mapping[str, Metric], level: float) -> None:
    """Revise the lines, in which each period comes before its segments and after all earlier periods."""
    known: dict[str, dict[str | None, _Known]] = defaultdict(dict)
    for line in lines:
        before = line.before_labels
        if before is None or line.period not in times:
            continue
        of_metric = known[line.metric]
        earlier = of_metric.get(line.segment)
        if earlier is None and line.surprise is None:
            earlier = of_metric.get(None)  # A segment that has had no labels goes by the whole.

        if earlier is not None:
            drift = earlier.drift.later(times[line.period] - times[earlier.period])
        elif line.surprise is not None:
            spread = max(line.spread, line.surprise.standard_error * math.sqrt(line.labelled))
            if not spread > 0:
                continue
            drift = Drift.at_first(spread, before.source_error)
        else:
            continue

        if line.surprise is not None:
            drift = drift.given(line.surprise)
            of_metric[line.segment] = _Known(drift, line.period, line.surprise.beyond_labels)
        if earlier is not None and not line.exact:
            _revise(line, drift, (line.surprise or earlier).beyond_labels, metrics[line.metric], level)
            line.remembers = earlier.period


def _revise(line: Line, drift: Drift, beyond_labels: float, metric: Metric, level: float) -> None:
    before = line.before_labels
    assert before is not None

    def as_metric(*drifts: float) -> list[float]:
        return [float(np.clip(before.value + each, *metric.limits)) for each in drifts]

    (line.value,) = as_metric(drift.value)
    error = math.hypot(before.target_error, beyond_labels)
    line.low, line.high = as_metric(*drift.interval(level, error))
    if line.surprise is None:
        error = math.hypot(error, before.unseen)
        line.plausible_low, line.plausible_high = as_metric(*drift.interval(level, error))
    else:  # The range from the period's own labels holds whatever came before.
        line.plausible_low = min(line.plausible_low, line.low)
        line.plausible_high = max(line.plausible_high, line.high)

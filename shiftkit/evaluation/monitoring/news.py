"""Which figures are clearly worse than in the source, which is the worst, and where labels contradict the source."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.data.sampling import Sampling
from shiftkit.evaluation.metrics import Metric, Outputs
from shiftkit.evaluation.monitoring.lines import Line, place_of, some
from shiftkit.targets.combined import CONTRADICTS
from shiftkit.targets.labelled import SURE
from shiftkit.variance.design import variance_of_sum

_ROUNDING = 1e-9  # Of a figure: far more than two ways of summing the same rows differ by.


class Baseline(NamedTuple):
    """A metric in the source, or in its rows of one segment."""

    value: float
    standard_error: float
    spread: float


def baseline_of(metric: Metric, source: Outputs, sampling: Sampling, inside: Array | None = None) -> Baseline:
    """A segment in which the metric is undefined goes by the whole source."""
    weights = np.ones(len(source.values)) if sampling.weights is None else sampling.weights
    if inside is not None and weights[inside].any():
        with suppress(ShiftkitError):
            own = _baseline(metric, source, sampling, weights * inside)
            if own.spread > _ROUNDING * abs(own.value):
                return own
            # A few rows that happen to agree are no surer than as many of the others.
            spread = _baseline(metric, source, sampling, weights).spread
            return Baseline(own.value, spread / math.sqrt(inside.sum()), spread)
    with suppress(ShiftkitError):
        return _baseline(metric, source, sampling, weights)
    return Baseline(math.nan, math.nan, math.nan)


def _baseline(metric: Metric, source: Outputs, sampling: Sampling, weights: Array) -> Baseline:
    shares = weights / weights.sum()
    scores = metric.scores(source, shares)
    value = float(shares @ scores)
    return Baseline(
        value=value,
        standard_error=math.sqrt(variance_of_sum(sampling, shares * (scores - value))),
        spread=math.sqrt(shares @ (scores - value) ** 2),
    )


def mark_falls(lines: Sequence[Line], metrics: Mapping[str, Metric], level: float) -> None:
    """Set `fell` and `severity`. Where nothing has changed, any line is marked in at most `1 - level` of all runs.

    That is Bonferroni's correction, with half of the allowance kept for tails that are heavier than the normal's.
    """
    judged = [line for line in lines if not math.isnan(line.value - line.source)]
    critical = _critical(level, len(judged))
    for line in judged:
        metric = metrics[line.metric]
        worse_by = metric.badness(line.value) - metric.badness(line.source)
        least = worse_by - critical * math.hypot(_error_toward_source(line, level), line.source_error)
        # Labels are a sharper test, since the features explain part of each row's score.
        shown_by_labels = line.contradicts and seems_worse(line, metric)
        line.fell = bool(least > _ROUNDING * abs(line.source) or shown_by_labels)
        line.severity = least / (line.spread or abs(line.source) or 1.0)


def seems_worse(line: Any, metric: Metric) -> bool:
    """Than in the source, by its own interval alone. The line is a `Line`, or a row of the frame."""
    worse_by = metric.badness(line.value) - metric.badness(line.source)
    return bool(worse_by > _ROUNDING * abs(line.source) and not line.low <= line.source <= line.high)


def _critical(level: float, n_tests: int) -> float:
    return -float(ndtri((1 - level) / 2 / max(n_tests, 1)))


def _error_toward_source(line: Line, level: float) -> float:
    """An interval can be lopsided. A few labels that happen to agree are no surer than as many of the source's."""
    end = line.high if line.value < line.source else line.low
    error = 0.0 if math.isnan(end) else abs(end - line.value) / _critical(level, 1)
    if line.exact:
        return max(error, line.spread / math.sqrt(line.labelled))
    return error


def mark_contradictions(lines: Sequence[Line]) -> None:
    """Set `contradicts`, and warn of it."""
    critical = _critical(SURE, sum(line.surprise is not None for line in lines))
    for line in lines:
        if line.surprise and line.before_labels:
            error = math.hypot(line.surprise.standard_error, line.before_labels.source_error)
            line.contradicts = bool(abs(line.surprise.value) > critical * error)
    places = [place_of(line.period, line.segment) for line in lines if line.contradicts]
    if places:
        warn(f"In {some(places)}: The labels {CONTRADICTS}. The estimates follow them.")

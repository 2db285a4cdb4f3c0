"""The thresholds that are tried."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, flag, warn

_STEPS = 40  # Of each of two grids: a bound on cost. An optimum is flat, so a finer step gains only to second order.
_TAIL = 0.002  # The share of rows beyond the outermost quantiles: an alert rate of 1 in 500.
_FEWEST_SCORES = 3


def read_thresholds(given: Any) -> Vector:
    try:
        at = np.ravel(np.asarray(given, np.float64))
    except (TypeError, ValueError):
        at = np.empty(0)
    if not len(at) or not np.isfinite(at).all():
        raise ShiftkitError(f"Give the thresholds of {flag('at')} as a list of numbers, not {given!r}.")
    return np.unique(at)


def spread_over(scores: Vector) -> Vector:
    """Round numbers at even steps, and at quantiles, since the scores of a rare class are nearly all near 0."""
    distinct = np.unique(scores)
    if len(distinct) < _FEWEST_SCORES:
        warn("The scores have at most two values, so a threshold changes little. Are they predicted classes?")
    if len(distinct) <= _STEPS:
        return distinct[:-1] if len(distinct) > 1 else distinct

    quantiles = np.quantile(scores, expit(np.linspace(logit(_TAIL), logit(1 - _TAIL), _STEPS)))
    even = np.linspace(quantiles[0], quantiles[-1], _STEPS)
    at = np.unique(np.r_[_rounded(even), _rounded(np.unique(quantiles))])
    at = at[(at >= distinct[0]) & (at < distinct[-1])]
    # Of thresholds that part the rows alike, one is enough.
    _, first = np.unique(np.searchsorted(distinct, at, "right"), return_index=True)
    return at[first] if len(first) else distinct[:1]


def _rounded(ascending: Vector) -> list[float]:
    """Each to the fewest decimals that keep it apart from its neighbours."""
    if len(ascending) < 2 or not np.ptp(ascending):
        return [float(ascending[0])]
    decimals = -np.floor(np.log10(np.gradient(ascending)))
    return [round(float(value), int(places)) for value, places in zip(ascending, decimals, strict=True)]

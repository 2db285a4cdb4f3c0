"""Estimates with their ranges: under unmeasured selection, and from period to period."""

import math

import numpy as np
from matplotlib.axes import Axes

from shiftkit.base.errors import ShiftkitError, suggestion
from shiftkit.evaluation.estimation.result import Estimate
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.monitoring.result import Monitoring
from shiftkit.plots import canvas
from shiftkit.weighing.summary import Result

_USUAL_FACTOR = 3  # Studies seldom survive it.
_LARGEST_FACTOR = 20  # A tipping point beyond it would squeeze the plot.
_MOST_TICKS = 12  # As many names as fit across a page.


def sensitivity(result: Result, ax: Axes | None = None) -> Axes:
    """The bounds of an estimate at each strength of unmeasured selection, with any tipping points.

    Parameters
    ----------
    result : Estimate
        Its `showing` method chooses the tipping points.
    ax : Axes, optional
        Where to draw. Left out, the plot gets a figure of its own.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import shiftkit
    >>> found = shiftkit.estimate({"spend": [10, 14, 20, 24]}, "spend", None)
    >>> sensitivity(found.showing(tipping_points=[20])).figure.savefig("bounds.png")
    """
    if not isinstance(result, Estimate):
        raise ShiftkitError("Only the result of estimate has bounds to plot.")
    tipping = {goal: factor for goal in result.goals if (factor := result.tipping_point(goal)) < _LARGEST_FACTOR}
    factors = np.linspace(1, max([_USUAL_FACTOR, *result.factors, *(1.2 * each for each in tipping.values())]), 100)
    ax = canvas.axes(ax, canvas.WIDE, 3.0)
    lows, highs = np.array([result.bounds(factor) for factor in factors]).T
    ax.fill_between(factors, lows, highs, color=canvas.WEIGHTED, alpha=0.2, linewidth=0, label="Bounds")
    ax.axhline(result.value, color=canvas.WEIGHTED, linewidth=1.6, label="Estimate")
    ax.axhline(result.unweighted, color=canvas.SOURCE, linewidth=1.4, linestyle=":", label="Source")
    if tipping:
        ax.plot(list(tipping.values()), list(tipping), "D", color=canvas.TARGET, ms=6, label="Tipping point")
    ax.set(xlabel="Factor by which something unmeasured changes each weight", xlim=factors[[0, -1]])
    canvas.number_ticks(ax.xaxis)
    canvas.number_ticks(ax.yaxis)
    canvas.legend(ax)
    return ax


def over_time(result: Result, ax: Axes | None = None, *, metric: str | None = None) -> Axes:
    """One metric in each period, with its ranges, what the labels show, and any segments that fell.

    Parameters
    ----------
    result : Monitoring
    ax : Axes, optional
        Where to draw. Left out, the plot gets a figure of its own.
    metric : str, optional
        Left out, the first.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import shiftkit
    >>> tested = {"score": [0.2, 0.4, 0.6, 0.8] * 10, "late": [0, 0, 1, 1] * 9 + [1, 1, 0, 0]}
    >>> log = {"score": tested["score"], "late": [0, 0, 1, 1] * 5 + [1, 0, 1, 0] * 5, "week": [1] * 20 + [2] * 20}
    >>> watched = shiftkit.monitor(tested, "late", log, "week", predictions="score", metrics="accuracy")
    >>> over_time(watched).figure.savefig("accuracy.png")
    """
    if not isinstance(result, Monitoring):
        raise ShiftkitError("Only the result of monitor has periods to plot.")
    metric = metric or next(iter(result.metrics))
    if metric not in result.metrics:
        raise ShiftkitError(f'"{metric}" was not monitored. {suggestion(metric, result.metrics)}')
    of_metric = result.frame[result.frame["metric"] == metric]
    lines = of_metric[of_metric["segment"].isna()].reset_index(drop=True)
    ax = canvas.axes(ax, canvas.WIDE, 3.2)
    at = lines.index
    width = min(14, 300 / len(lines))
    ax.vlines(
        at, lines["plausible_low"], lines["plausible_high"], canvas.WEIGHTED, alpha=0.18, lw=width, label="Plausible"
    )
    ax.vlines(at, lines["low"], lines["high"], canvas.WEIGHTED, linewidth=1.5)
    style = "o-" if result.in_time else "o"
    ax.plot(at, lines["value"], style, color=canvas.WEIGHTED, ms=4, linewidth=1, label="Estimate")
    fallen = of_metric[of_metric["segment"].notna() & of_metric["fell"]]
    if len(fallen):
        places = fallen["period"].map(dict(zip(lines["period"], at, strict=True)))
        ax.plot(places, fallen["value"], "v", color=canvas.SOURCE, ms=6, label="Segment that fell")
    if lines["observed"].notna().any():
        ax.plot(at, lines["observed"], "x", color=canvas.TARGET, ms=7, label="Labelled rows")
    ax.axhline(lines["source"].max(), color=canvas.SOURCE, linewidth=1.4, linestyle=":", label="Source")
    if metric in result.floors:
        _draw_floor(ax, result.metrics[metric], result.floors[metric])
    shown = lines["period"][:: math.ceil(len(lines) / _MOST_TICKS)]
    names = [canvas.shortened(name, max(10, 100 // len(shown))) for name in shown]
    ax.set_xticks(shown.index, names, fontsize="small", **canvas.LITERAL)
    ax.set_xlim(-0.5, len(lines) - 0.5)
    ax.set_ylabel(canvas.shortened(metric, 30), **canvas.LITERAL)
    canvas.number_ticks(ax.yaxis)
    ax.locator_params(axis="y", nbins=8)
    canvas.legend(ax)
    return ax


def _draw_floor(ax: Axes, metric: Metric, floor: float) -> None:
    name = "Floor" if metric.greater_is_better else "Limit"
    ax.axhline(floor, color=canvas.TARGET, linewidth=1, linestyle="--", label=name)
    if metric.ideal is not None:
        ax.axhline(2 * metric.ideal - floor, color=canvas.TARGET, linewidth=1, linestyle="--")

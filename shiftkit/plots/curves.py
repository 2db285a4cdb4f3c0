"""Metrics as curves over the threshold."""

from itertools import cycle
from typing import Any

from matplotlib.axes import Axes

from shiftkit.base.errors import ShiftkitError, suggestion
from shiftkit.evaluation.thresholds.result import Thresholds
from shiftkit.plots import canvas
from shiftkit.weighing.summary import Result

_COLOURS = (canvas.WEIGHTED, canvas.SOURCE, canvas.TARGET, "#009e73", "#cc79a7")  # The last two are Okabe and Ito's.
_STYLES = ("-", "--", "-.", ":")


def over_thresholds(result: Result, ax: Axes | None = None, *, metric: str | None = None) -> Axes:
    """Each metric at each threshold, with its interval and the best threshold. One alone has its plausible range too.

    Parameters
    ----------
    result : Thresholds
    ax : Axes, optional
        Where to draw. Left out, the plot gets a figure of its own.
    metric : str, optional
        The only one to draw. Left out, all that lie between -1 and 1 share the axis; without any, the first is drawn.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import shiftkit
    >>> rows = {"score": [0.1, 0.3, 0.35, 0.6, 0.7, 0.9], "late": [0, 0, 1, 0, 1, 1]}
    >>> curve = shiftkit.thresholds(rows, "late", None, predictions="score", at=[0.2, 0.32, 0.65])
    >>> over_thresholds(curve, metric="f1").figure.savefig("f1.png")
    """
    if not isinstance(result, Thresholds):
        raise ShiftkitError("Only the result of thresholds has curves to plot.")
    if metric is not None and metric not in result.metrics:
        raise ShiftkitError(f'"{metric}" is not among the metrics. {suggestion(metric, result.metrics)}')
    names = [metric] if metric else result.metrics_on_one_scale or list(result.metrics)[:1]

    ax = canvas.axes(ax, canvas.WIDE, 3.4)
    for name, colour, style in zip(names, cycle(_COLOURS), cycle(_STYLES)):
        lines = result.frame[result.frame["metric"] == name].dropna(subset="value")
        at = lines["threshold"]
        band: dict[str, Any] = {"color": colour, "linewidth": 0}
        if len(names) == 1:
            ax.fill_between(at, lines["plausible_low"], lines["plausible_high"], alpha=0.1, **band)
        ax.fill_between(at, lines["low"], lines["high"], alpha=0.15, **band)
        label = canvas.shortened(name, 20).replace("$", r"\$").lstrip("_")
        marker = "o" if len(lines) < 10 else ""
        ax.plot(at, lines["value"], color=colour, linestyle=style, marker=marker, ms=4, linewidth=1.6, label=label)
    if result.guide is not None:
        ax.axvline(result.best(), color=canvas.GUIDE, linewidth=1, label="Best threshold")
    ax.set_xlabel("Threshold")
    ax.margins(x=0.01)
    canvas.number_ticks(ax.xaxis)
    canvas.number_ticks(ax.yaxis)
    canvas.legend(ax)
    return ax

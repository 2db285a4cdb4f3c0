"""A change as steps from the old figure to the new."""

from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from shiftkit.base.errors import ShiftkitError
from shiftkit.evaluation.explanation.result import Change, Explanation
from shiftkit.evaluation.explanation.wording import shown, signed
from shiftkit.plots import canvas
from shiftkit.weighing.summary import Result

_MOST_STEPS = 4  # Named ones, for the mix and for behaviour each.
_LINE_HEIGHT = 0.36  # Inches.
_NAME_WIDTH = 44  # Letters.


class _Line(NamedTuple):
    name: str
    end: float
    """The figure so far."""
    step: float | None = None
    """None for a subtotal."""
    colour: str = canvas.TARGET
    interval: tuple[float, float] | None = None


def waterfall(result: Result, ax: Axes | None = None) -> Axes:
    """The old figure, the steps of the mix by column and of behaviour by segment, and the new figure.

    Parameters
    ----------
    result : Explanation
        What `explain` returned.
    ax : matplotlib Axes, optional
        Where to draw. Left out, on a figure of its own.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(result, Explanation):
        raise ShiftkitError("Only the result of explain has a waterfall to plot.")
    lines = _lines(result)
    ax = canvas.axes(ax, canvas.WIDE, 0.8 + _LINE_HEIGHT * len(lines))
    for at, line in enumerate(lines):
        reach = [line.end]
        if line.step is None:
            ax.plot(line.end, at, "D", color=line.colour, ms=7, zorder=3)
            text = shown(result, line.end)
        else:
            ax.barh(at, line.step, height=0.6, left=line.end - line.step, color=line.colour)
            reach.append(line.end - line.step)
            text = signed(result, line.step)
        if line.interval:
            ax.hlines(at, *line.interval, color=line.colour, linewidth=1.2)
            reach.extend(line.interval)
        ax.annotate(text, (max(reach), at), xytext=(7, 0), textcoords="offset points", va="center", fontsize="small")
        if at + 1 < len(lines):
            ax.vlines(line.end, at, at + 1, color=canvas.GUIDE, linewidth=0.8, zorder=0)

    ax.use_sticky_edges = False
    ax.margins(x=0.12)
    canvas.name_lines(ax, [line.name for line in lines], _NAME_WIDTH)
    for label, line in zip(ax.get_yticklabels(), lines, strict=True):
        label.set_fontweight("bold" if line.step is None else "normal")
    ax.set_xlabel(canvas.shortened(result.name[0].upper() + result.name[1:], 80), **canvas.LITERAL)
    canvas.number_ticks(ax.xaxis)
    ax.locator_params(axis="x", nbins=8)
    return ax


def _lines(result: Explanation) -> list[_Line]:
    is_told = not result.weights.uncovered_notice
    columns = result.columns[result.columns["clear"] & is_told].set_index("column")["value"]
    mix = _steps("Mix", columns, "other columns", result.mix, result.old, canvas.WEIGHTED)
    expected = "With the new mix" if is_told else "With the new mix (extrapolated)"
    lines = [_Line("Old rows", result.old), *mix, _subtotal(expected, result.old, result.mix)]
    if result.behaviour is None:
        return lines
    segments = result.segments.set_index("segment")["value"]
    behaviour = _steps("Behaviour", segments, "elsewhere", result.behaviour, result.expected, canvas.SOURCE)
    return [*lines, *behaviour, _subtotal("New rows", result.expected, result.behaviour)]


def _steps(title: str, parts: pd.Series, others: str, whole: Change, start: float, colour: str) -> list[_Line]:
    """The largest parts, and then whatever they leave of the whole."""
    lines = []
    end = start
    for name, value in parts.head(_MOST_STEPS).items():
        end += value
        lines.append(_Line(f"{title}: {name}", end, value, colour))
    rest = start + whole.value - end
    if not lines:
        return [_Line(title, end + rest, rest, colour)]
    if abs(rest) > 1e-9 * abs(whole.value):
        lines.append(_Line(f"{title}: {others}", end + rest, rest, colour))
    return lines


def _subtotal(name: str, start: float, change: Change) -> _Line:
    return _Line(name, start + change.value, interval=(start + change.low, start + change.high))

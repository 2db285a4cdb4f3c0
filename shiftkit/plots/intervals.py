"""The figures of a table, or the coefficients of a regression, with their intervals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import find_column
from shiftkit.evaluation.regression.result import Regression
from shiftkit.evaluation.tabulation.crosstabs import Crosstab
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.plots import canvas
from shiftkit.weighing.summary import Result

MOST_LINES = 40  # As many as fit on a page.
_SERIES = tuple(zip((canvas.WEIGHTED, canvas.SOURCE, canvas.TARGET, "#009e73", "#cc79a7"), "osD^v", strict=True))
"""Colours that stay apart for colour-blind readers, with shapes for paper."""


def estimates(
    result: Result, ax: Axes | None = None, *, variable: str | None = None, statistic: str | None = None
) -> Axes:
    """One crosstab, or else the first: each group's figure and interval. Hollow marks rest on too few rows."""
    if not isinstance(result, Tables):
        raise ShiftkitError("Only the result of tabulate has estimates to plot.")
    name = variable and find_column(variable, result.frame["variable"].unique(), "these tables")
    own = [each for each in result.crosstabs if name in (None, each.variable)]
    if not (own := [each for each in own if statistic in (None, each.statistic, each.frame["statistic"].iloc[0])]):
        raise ShiftkitError(f'These tables have no {statistic} of "{variable}".')
    crosstab, (names, series) = own[0], _series(own[0])
    names = names[:MOST_LINES]
    ax = canvas.axes(ax, canvas.WIDE, 0.9 + max(len(names), 2) * (0.17 + 0.07 * len(series)))
    for number, ((label, cells), (colour, shape)) in enumerate(zip(series, _SERIES, strict=False)):
        values, lows, highs, few = np.array([(c.value, c.low, c.high, c.few_rows) for c in cells[:MOST_LINES]], float).T
        lines = np.arange(len(names)) + 0.7 * (number - (len(series) - 1) / 2) / len(series)
        ax.hlines(lines, lows, highs, color=colour, linewidth=1.4)
        ax.plot(values[few == 0], lines[few == 0], shape, color=colour, ms=5, label=f" {canvas.shortened(label, 24)}")
        ax.plot(values[few == 1], lines[few == 1], shape, color=colour, ms=5, markerfacecolor="white")
    if len(series) == 1 and len(crosstab.columns) > 1 and names[0] == crosstab.groups[0]:
        ax.axvline(np.nan_to_num(series[0][1][0].value), color=canvas.GUIDE, linewidth=1, linestyle=":", zorder=0)
        for end in np.cumsum([count for _, count in crosstab.banners])[:-1]:
            ax.axhline(end - 0.5, color=canvas.GUIDE, linewidth=0.4)
    elif len(series) > 1:
        for line in range(1, len(names)):
            ax.axhline(line - 0.5, color=canvas.GUIDE, linewidth=0.3)
        handles = ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, handletextpad=0)
        for text in handles.get_texts():
            text.update(canvas.LITERAL)
    canvas.name_lines(ax, names, 44)
    canvas.number_ticks(ax.xaxis, percent=crosstab.is_share)
    only = f" of {series[0][0]}" if len(series) == 1 and series[0][0] else ""
    what = canvas.shortened(crosstab.title + only, 80)
    ax.set_xlabel(f"{what}, with {result.level * 100:g}% intervals", **canvas.LITERAL)
    return ax


def _series(crosstab: Crosstab) -> tuple[list[str], list[tuple[str, list[Any]]]]:
    """A line for each group and a series for each level or, with many levels or no groups, everybody's levels."""
    lines, has_levels = crosstab.lines, crosstab.frame["level"].notna().any()
    if has_levels and (len(crosstab.columns) == 1 or len(lines) > len(_SERIES)):
        return [name for name, _ in lines], [("", [cells[0] for _, cells in lines])]
    banners = [name for name, count in crosstab.banners for _ in range(count)]
    names = [f"{by}: {group}" if by else group for by, group in zip(banners, crosstab.groups, strict=True)]
    if not has_levels:
        return names, [("", lines[0][1])]
    return names, lines[1:] if crosstab.is_share and len(lines) == 2 else lines  # One share of two gives the other.


def coefficients(result: Result, ax: Axes | None = None) -> Axes:
    """Each term's coefficient and interval, but for the intercept."""
    if not isinstance(result, Regression):
        raise ShiftkitError("Only the result of regress has coefficients to plot.")
    table = result.frame.iloc[1 : 1 + MOST_LINES].reset_index(drop=True)
    ax = canvas.axes(ax, canvas.WIDE, 0.9 + 0.25 * max(len(table), 2))
    ax.axvline(0, color=canvas.GUIDE, linewidth=1)
    ax.hlines(table.index, table["low"], table["high"], color=canvas.WEIGHTED, linewidth=1.5)
    ax.plot(table["value"], table.index, "o", color=canvas.WEIGHTED, ms=5)
    canvas.name_lines(ax, table["term"], 44)
    canvas.number_ticks(ax.xaxis)
    what = canvas.shortened(result.label, 40) if result.event is None else "the log odds"
    ax.set_xlabel(f"Change in {what} for one unit, with {result.level * 100:g}% intervals", **canvas.LITERAL)
    return ax

"""The figures of a table, or the coefficients of a regression, with their intervals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import find_column
from shiftkit.evaluation.regression.result import Regression
from shiftkit.evaluation.tabulation.crosstabs import MOST_LINES, Crosstab
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.plots import canvas
from shiftkit.weighing.summary import Result

_STYLES = tuple(zip((canvas.WEIGHTED, canvas.SOURCE, canvas.TARGET, "#009e73", "#cc79a7"), "osD^v", strict=True))
"""Colours that stay apart for colour-blind readers, with shapes for paper."""

Series = tuple[str, list[Any]]
"""Its name, and its cell on each line of the plot."""


def estimates(
    result: Result, ax: Axes | None = None, *, variable: str | None = None, statistic: str | None = None
) -> Axes:
    """Plot one crosstab: each group's figure and interval. Hollow marks have a low base.

    Parameters
    ----------
    result : Tables
        What `tabulate` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.
    variable, statistic : str, optional
        Which crosstab. By default, the first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from shiftkit import tabulate
    >>> estimates(tabulate({"spend": [1, 2, 3, 6, 7, 8], "arm": list("aaabbb")}, "spend", by="arm")).get_xlabel()
    'spend: mean, with 95% intervals'
    """
    if not isinstance(result, Tables):
        raise ShiftkitError("Only the result of tabulate has estimates to plot.")
    crosstab = _chosen(result, variable, statistic)
    names, series = _lines_and_series(crosstab)
    names = names[:MOST_LINES]
    ax = canvas.axes(ax, canvas.WIDE, 0.9 + max(len(names), 2) * (0.17 + 0.07 * len(series)))
    for number, (label, cells) in enumerate(series):
        offset = 0.7 * (number - (len(series) - 1) / 2) / len(series)
        _draw_series(ax, label, cells[:MOST_LINES], offset, *_STYLES[number])
    if len(series) > 1:
        _draw_legend(ax, len(names))
    elif len(crosstab.columns) > 1 and not crosstab.is_plotted_by_level:
        _draw_guides(ax, crosstab, series[0][1][0].value)
    canvas.name_lines(ax, names, 44)
    canvas.number_ticks(ax.xaxis, percent=crosstab.is_share)
    what = crosstab.title
    if len(series) == 1 and series[0][0]:
        what += f" of {series[0][0]}"
    ax.set_xlabel(f"{canvas.shortened(what, 80)}, with {result.level * 100:g}% intervals", **canvas.LITERAL)
    return ax


def _chosen(tables: Tables, variable: str | None, statistic: str | None) -> Crosstab:
    name = variable and find_column(variable, tables.frame["variable"].unique(), "these tables")
    for crosstab in tables.crosstabs:
        if name in (None, crosstab.variable) and statistic in (None, crosstab.statistic, crosstab.cells[0].statistic):
            return crosstab
    raise ShiftkitError(f'These tables have no {statistic} of "{variable}".')


def _lines_and_series(crosstab: Crosstab) -> tuple[list[str], list[Series]]:
    """A line for each group and a series for each level, or else a line for each of everybody's levels."""
    levels = crosstab.lines
    if crosstab.is_plotted_by_level:
        return [name for name, _ in levels], [("", [cells[0] for _, cells in levels])]
    names = [f"{column.by}: {column.group}" if column.by else column.group for column in crosstab.header if column.base]
    if crosstab.cells[0].level is None:
        return names, [("", levels[0][1])]
    if crosstab.is_share and len(levels) == 2:
        sums = [first.value + second.value for first, second in zip(levels[0][1], levels[1][1], strict=True)]
        if np.allclose(np.nan_to_num(sums, nan=1), 1):
            return names, levels[1:]  # One share gives the other.
    return names, levels


def _draw_series(ax: Axes, label: str, cells: list[Any], offset: float, colour: str, shape: str) -> None:
    heights = np.arange(len(cells)) + offset
    values = np.array([cell.value for cell in cells])
    is_low = np.array([cell.few_rows for cell in cells], bool)
    ax.hlines(heights, [cell.low for cell in cells], [cell.high for cell in cells], color=colour, linewidth=1.4)
    ax.plot(values[~is_low], heights[~is_low], shape, color=colour, ms=5, label=f" {canvas.shortened(label, 24)}")
    ax.plot(values[is_low], heights[is_low], shape, color=colour, ms=5, markerfacecolor="white")


def _draw_legend(ax: Axes, n_lines: int) -> None:
    """With a rule between the lines, each of which has several marks."""
    for line in range(1, n_lines):
        ax.axhline(line - 0.5, color=canvas.GUIDE, linewidth=0.3)
    legend = ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(_STYLES), frameon=False, handletextpad=0)
    for text in legend.get_texts():
        text.update(canvas.LITERAL)


def _draw_guides(ax: Axes, crosstab: Crosstab, everybody: float) -> None:
    """Everybody's figure, and a rule between the banners."""
    ax.axvline(np.nan_to_num(everybody), color=canvas.GUIDE, linewidth=1, linestyle=":", zorder=0)
    for end in np.cumsum([count for _, count in crosstab.banners])[:-1]:
        ax.axhline(end - 0.5, color=canvas.GUIDE, linewidth=0.4)


def coefficients(result: Result, ax: Axes | None = None) -> Axes:
    """Plot each term's coefficient and interval, but for the intercept.

    Parameters
    ----------
    result : Regression
        What `regress` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from shiftkit import regress
    >>> coefficients(regress({"x": [0, 1, 2, 3], "y": [1, 3, 4, 7]}, "y", ["x"])).get_xlabel()
    'Change in y for one unit, with 95% intervals'
    """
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

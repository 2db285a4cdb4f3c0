"""The estimates of all small areas in one plot."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import find_column
from shiftkit.evaluation.areas.result import SmallAreas
from shiftkit.evaluation.tabulation.levels import find_level
from shiftkit.plots import canvas
from shiftkit.weighing.summary import Result

_NAMED_AREAS = 60  # As many names as stand side by side on a page.
_NAMED_OF_MANY = 25
_MARGIN = 0.35  # Of the intervals' range. Direct estimates that are further out would squeeze them flat.
_VECTOR_MARKS = 600  # More marks than this are drawn as one picture, which keeps the page small.


def areas(result: Result, ax: Axes | None = None, *, variable: str | None = None, level: Any = None) -> Axes:
    """Plot every area's estimate and interval in rising order, beside its direct estimate.

    Parameters
    ----------
    result : SmallAreas
        What `tabulate(..., small_areas=True)` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. Left out, the plot gets a figure of its own.
    variable, level : str, optional
        Which figure to plot. By default, the first.

    Returns
    -------
    matplotlib.axes.Axes
    """
    figures = _figures(result, variable, level)
    everybody = figures["value"].iloc[0]
    ranked = figures[1:].sort_values("value", kind="stable")
    ranks = np.arange(len(ranked))
    is_few = len(ranked) <= _NAMED_AREAS
    ax = canvas.axes(ax, canvas.WIDE, 4.2)

    interval = f"{getattr(result, 'level', 0.95) * 100:g}% interval"
    is_dense = len(ranked) > _VECTOR_MARKS
    width = float(np.clip(400 / len(ranked), 0.3, 2.0))
    style: dict[str, Any] = {"color": canvas.WEIGHTED, "rasterized": is_dense}
    ax.vlines(ranks, ranked["low"], ranked["high"], linewidth=width, alpha=0.35, label=interval, **style)
    bottom = np.nanmin(ranked[["low", "value"]].to_numpy())
    top = np.nanmax(ranked[["high", "value"]].to_numpy())
    direct = ranked["direct"].clip(bottom - _MARGIN * (top - bottom), top + _MARGIN * (top - bottom))
    size = 4 if is_few else 2
    ax.plot(ranks, direct, "x", color=canvas.SOURCE, ms=size, alpha=0.8, label="Direct", rasterized=is_dense)
    ax.plot(ranks, ranked["value"], "o" if is_few else "-", ms=4, linewidth=2, label="Estimate", **style)
    ax.axhline(everybody, color=canvas.TARGET, linewidth=1, linestyle="--", label="Everybody")

    named = ranks if is_few else np.linspace(0, len(ranked) - 1, _NAMED_OF_MANY).round().astype(int)
    names = [canvas.shortened(name, 16) for name in ranked["group"].iloc[named]]
    ax.set_xticks(named, names, rotation=90, fontsize=8, **canvas.LITERAL)
    ax.margins(x=0.01)
    if not is_few:
        ax.set_xlabel(f"{len(ranked):,} areas, of which {_NAMED_OF_MANY} are named")
    canvas.number_ticks(ax.yaxis, percent=figures["statistic"].iloc[0] == "share")
    canvas.legend(ax)
    return ax


def _figures(result: Result, variable: str | None, level: Any) -> pd.DataFrame:
    """Everybody's figure, and then each area's."""
    if not isinstance(result, SmallAreas):
        raise ShiftkitError("Only the result of tabulate(..., small_areas=True) has areas to plot.")
    frame = result.frame
    variables = list(dict.fromkeys(frame["variable"]))
    name = variables[0] if variable is None else find_column(variable, variables, "these tables")
    frame = frame[frame["variable"] == name]
    if level is not None:
        levels = list(dict.fromkeys(frame["level"].dropna()))
        frame = frame[frame["level"].isin([levels[find_level(level, levels, name)]])]
    elif frame["level"].isna().any():
        frame = frame[frame["level"].isna()]
    return frame[: len(result.areas) + 1]

"""One variable in the source, the weighted source and the target."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.ordering import in_natural_order
from shiftkit.data.places import find_column
from shiftkit.data.readers import LENGTH
from shiftkit.plots import canvas
from shiftkit.plots.canvas import Sides
from shiftkit.plots.gaps import largest_gaps
from shiftkit.plots.samples import numbers_of
from shiftkit.shifts.balance import MISSING_LEVEL, UNKNOWN_LEVEL
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

_MOST_LEVELS = 10  # As many as a half-width plot can label.
_FEW_VALUES = 6
"""A number with no more distinct values than this is drawn like a category."""
_SIDES = {"before": "Source", "after": "Weighted", "target": "Target"}


def distribution(result: Result, ax: Axes | None = None, *, variable: str | None = None) -> Axes:
    """Shares of a category, or a histogram of a number. Left out, `variable` is the one furthest from the target."""
    weights = result.weighing()
    known = list(largest_gaps(weights).index)
    if not known:
        raise ShiftkitError("There is no variable to plot: no column of the source serves as a feature.")
    name = known[0] if variable is None else find_column(variable, known, "the table of balance")
    ax, note = canvas.axes(ax), ""
    shares = _shares(weights, name)
    if shares.empty:
        _draw_numbers(ax, weights, name)
    else:
        _draw_shares(ax, _furthest(shares))
        note = f" ({_MOST_LEVELS} of {len(shares):,} levels)" if len(shares) > _MOST_LEVELS else ""
    title = canvas.shortened(name, 36 - len(note)) + note
    ax.set_title(title, pad=22, fontweight="bold", fontsize="medium", **canvas.LITERAL)
    canvas.legend(ax)
    return ax


def _shares(weights: Weights, name: str) -> pd.DataFrame:
    """The exact share of each level on each side. Empty for a number."""
    variable, table = weights.target.variable(name), weights.balance
    lines = table[table["variable"] == name]
    shares = lines[
        [
            not variable.read and (not variable.figures or variable.figures[at].statistic == "share")
            for at in range(len(lines))
        ]
    ]
    shares = shares.set_index("level")[list(_SIDES)].drop(index=LENGTH, errors="ignore")
    if not variable.figures:
        # Published levels have an order that means something; those of rows come as they were met.
        levels = in_natural_order(list(shares.index.unique()))
        shares = shares.loc[sorted(levels, key=lambda level: level in (MISSING_LEVEL, UNKNOWN_LEVEL))]
    return shares.rename(columns=_SIDES).dropna(axis=1, how="all")


def _furthest(shares: pd.DataFrame) -> pd.DataFrame:
    """The levels on which the sides differ most, still in their own order."""
    apart = (shares.max(axis=1) - shares.min(axis=1)).to_numpy()
    return shares.iloc[np.sort(np.argsort(-apart, kind="stable")[:_MOST_LEVELS])]


def _draw_shares(ax: Axes, shares: pd.DataFrame) -> None:
    lines = np.arange(len(shares))
    for side, offset, colour, alpha in (("Source", -0.18, canvas.SOURCE, 0.5), ("Weighted", 0.18, canvas.WEIGHTED, 1)):
        if side in shares:
            ax.barh(lines + offset, shares[side], 0.34, color=colour, alpha=alpha, label=side)
    if "Target" in shares:
        ax.vlines(shares["Target"], lines - 0.44, lines + 0.44, color=canvas.TARGET, linewidth=1.8, label="Target")
    canvas.name_lines(ax, shares.index, 20)
    canvas.number_ticks(ax.xaxis, percent=True)


def _draw_numbers(ax: Axes, weighing: Weights, name: str) -> None:
    sides, variable = numbers_of(weighing, name), weighing.target.variable(name)
    figures = variable.figures
    pooled = np.concatenate([values for values, _ in sides.values()])
    distinct = np.unique(pooled)
    if not len(distinct):
        ax.plot([], [], " ", label="No values among the rows drawn")
    elif len(distinct) <= _FEW_VALUES and not figures:
        labels = [str(np.datetime64(int(v), "D")) if variable.is_date else canvas.value_text(v) for v in distinct]
        totals = pd.DataFrame({
            side: [weights[values == value].sum() for value in distinct] for side, (values, weights) in sides.items()
        }, index=labels)  # fmt: skip
        _draw_shares(ax, totals / totals.sum())
    else:
        canvas.histograms(ax, sides, _edges(pooled, sides))
        canvas.number_ticks(ax.xaxis)
        if variable.is_date:
            ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        # Published figures give no distribution, only a point of it.
        if figure := next((figure for figure in figures if figure.statistic != "sd"), None):
            detail = figure.detail if figure.statistic == "quantile" else "mean"
            ax.axvline(figure.value, color=canvas.TARGET, linewidth=1.5, label=f"Target {detail}")


def _edges(pooled: Vector, sides: Sides) -> Vector:
    """Bins that one outlier cannot squeeze, and that hold equally many whole numbers each."""
    low, high = np.quantile(pooled, [0.002, 0.998], method="nearest")
    if low == high:
        low, high = pooled.min(), pooled.max()
    count = canvas.bin_count(sides)
    if low == high or (np.all(pooled % 1 == 0) and high - low < 1000):
        step = np.ceil((high - low + 1) / count)
        return np.asarray(low - 0.5 + step * np.arange((high - low) // step + 2))
    return np.asarray(np.linspace(low, high, count + 1))

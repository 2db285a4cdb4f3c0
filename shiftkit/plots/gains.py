"""What a model gained from weighting: along the hybrid's threshold, or among the candidates of `compare`."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shiftkit.base.errors import ShiftkitError
from shiftkit.base.text import number
from shiftkit.evaluation.comparison.result import Comparison
from shiftkit.learning.models import ShiftModel
from shiftkit.plots import canvas
from shiftkit.strategies.contracts import Curve
from shiftkit.strategies.registry import default_for
from shiftkit.weighing.summary import Result

MOST_CANDIDATES = 30  # As many as a page shows at a glance.


def curve_of(result: Result) -> Curve | None:
    return result.combiner_.curve() if isinstance(result, ShiftModel) else None


def gain_curve(result: Result, ax: Axes | None = None) -> Axes:
    """What a model's combiner tried, and what it chose: for the hybrid, the gain at each threshold."""
    curve = curve_of(result)
    if curve is None:
        hybrid = default_for("switch-by-importance")
        raise ShiftkitError(f'This has no gain curve, as a model has whose "{hybrid}" chose its own threshold.')
    ax, best = canvas.axes(ax, canvas.WIDE, 3.2), int(np.argmax(curve.y))
    ax.plot(curve.x, curve.y, color=canvas.TARGET, linewidth=1.6, label="Cross-validated")
    for (name, level), (colour, style) in zip(
        curve.levels.items(), cycle([(canvas.WEIGHTED, "--"), (canvas.SOURCE, ":")])
    ):
        ax.axhline(level, color=colour, linewidth=1.4, linestyle=style, label=name)
    ax.plot(curve.x[best], curve.y[best], "o", color=canvas.TARGET, ms=8, label=f"Chosen: {number(curve.x[best], 3)}")
    ax.set(xlabel=curve.x_label, ylabel=curve.y_label)
    canvas.number_ticks(ax.xaxis)
    canvas.number_ticks(ax.yaxis)
    canvas.legend(ax)
    return ax


def candidates(result: Result, ax: Axes | None = None, *, most: int = MOST_CANDIDATES) -> Axes:
    """For the `most` best candidates, what the weights add to the loss, with its 95% interval, and averaging."""
    if not isinstance(result, Comparison):
        raise ShiftkitError("Only the result of compare has candidates to plot.")
    table = pd.DataFrame(result).dropna(subset="difference").reset_index(drop=True)
    table = table[(table.index < most) | table["recommended"]].reset_index(drop=True)
    ax = canvas.axes(ax, canvas.WIDE, 1.0 + 0.27 * max(len(table), 2))
    ax.axvline(0, color=canvas.GUIDE, linewidth=1)
    ax.hlines(
        table.index,
        table["weighting_low"],
        table["weighting_high"],
        color=canvas.WEIGHTED,
        linewidth=1.5,
        label="95% interval",
    )
    ax.plot(table["weighting"], table.index, "o", color=canvas.WEIGHTED, ms=5)
    if len(averaged := table[table["averaging"] < 0]):
        ax.plot(averaged["difference"], averaged.index, "x", color=canvas.SOURCE, label="With averaging")
    best = table[table["recommended"]]
    ax.plot(best["weighting"], best.index, "D", color=canvas.TARGET, ms=7, label="Recommended")
    parts = table[["weights", "learner", "combiner"]].to_numpy()
    canvas.name_lines(ax, [" · ".join(canvas.shortened(part, 24) for part in row) for row in parts], 80)
    canvas.number_ticks(ax.xaxis)
    ax.set_xlabel("Change in loss from the weights (left is better)")
    canvas.legend(ax)
    return ax

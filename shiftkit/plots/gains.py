"""What a model gained from weighting: along the hybrid's threshold, or among the candidates of `compare`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shiftkit.arrays import Vector
from shiftkit.errors import ShiftkitError
from shiftkit.evaluation.comparison import Comparison
from shiftkit.plots import canvas
from shiftkit.results import Result, number

MOST_CANDIDATES = 30


def curve_of(result: Result) -> tuple[Vector, Vector] | None:
    """The thresholds that a model's combiner tried, and the gain of each."""
    curve = getattr(result, "summary_", {}).get("details", {}).get("_gain_curve")
    return (np.array(curve["thresholds"], float), np.array(curve["gains"], float)) if curve else None


def gain_curve(result: Result, ax: Axes | None = None) -> Axes:
    """The hybrid's cross-validated gain over the weighted model at each threshold, and the one chosen."""
    if (curve := curve_of(result)) is None:
        raise ShiftkitError('Only a model whose combiner "hybrid-threshold" chose its own threshold has a gain curve.')
    thresholds, gains = curve
    best = gains.argmax()
    ax = canvas.axes(ax, canvas.WIDE, 3.2)
    ax.plot(thresholds, gains, color=canvas.TARGET, linewidth=1.6, label="Hybrid")
    ax.axhline(0, color=canvas.WEIGHTED, linewidth=1.2, linestyle="--", label="Weighted model")
    ax.axhline(gains[-1], color=canvas.SOURCE, linewidth=1.6, linestyle=":", label="Unweighted model")
    chosen = f"Chosen: {number(thresholds[best], 3)}"
    ax.plot(thresholds[best], gains[best], "o", color=canvas.TARGET, ms=8, label=chosen)
    ax.set(xlabel="Threshold: rows of importance up to it go to the unweighted model", ylabel="Loss saved")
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

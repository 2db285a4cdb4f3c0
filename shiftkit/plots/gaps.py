"""The Love plot: each variable's gap to the target, before and after weighting."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shiftkit.plots.canvas import GUIDE, SOURCE, WEIGHTED, WIDE, axes, legend, name_lines
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

MOST_VARIABLES = 25  # As many as a page shows at a glance.
SMALL_GAP = 0.1
"""The customary bound, in standard deviations, below which a variable counts as balanced."""


def largest_gaps(weights: Weights) -> pd.DataFrame:
    """For each variable, the largest gap among its figures. One that weighting made worse ranks high too."""
    table = weights.balance
    gaps = table[["gap_before", "gap_after"]].astype(float).abs().groupby(table["variable"], sort=False).max()
    return gaps.loc[gaps.max(axis=1).sort_values(ascending=False, kind="stable").index]


def balance(result: Result, ax: Axes | None = None, *, most: int = MOST_VARIABLES) -> Axes:
    """The gap of the `most` variables furthest from the target, before and after weighting.

    Where no figures or rows show the target, it is how far the weights move each variable.
    """
    weights = result.weighing()
    gaps = largest_gaps(weights).head(most)
    ax = axes(ax, WIDE, 1.0 + 0.24 * max(len(gaps), 2))
    lines, before, after = np.arange(len(gaps)), gaps["gap_before"], gaps["gap_after"]
    ax.axvline(SMALL_GAP, color=GUIDE, linestyle=":", linewidth=1)
    ax.hlines(lines, before, after, color=GUIDE, linewidth=1, alpha=0.6)
    ax.plot(before, lines, "o", color=SOURCE, markerfacecolor="white", markeredgewidth=1.8, ms=8, label="Source")
    if weights.target.shows_target:
        ax.plot(after, lines, "o", color=WEIGHTED, ms=5.5, label="Weighted")
    name_lines(ax, gaps.index, 40)
    reach = np.nanmax([*before, *after, 1.5 * SMALL_GAP])
    ax.set_xlim(-0.02 * reach, 1.04 * reach)
    ax.set_xlabel(
        f"Distance from the {'target' if weights.target.shows_target else 'weighted source'}, in standard deviations"
    )
    legend(ax)
    return ax

"""How uneven the weights are, and whether the target lies where the source has rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from shiftkit.base.errors import ShiftkitError, collecting
from shiftkit.base.text import number
from shiftkit.data.tables import MemoryTable
from shiftkit.parallel.tasks import one_thread
from shiftkit.plots import canvas
from shiftkit.plots.samples import drawn
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

_BINS = 40  # Chosen by eye.
_LOG_FROM = 100
"""A bar this many times lower than the highest would not show on a linear scale."""


def weights(result: Result, ax: Axes | None = None) -> Axes:
    """A histogram of the weights of all the source's rows."""
    weights = result.weighing()
    # It shares a line with the plot of overlap, where there is one.
    values, ax = weights.values, canvas.axes(ax, canvas.HALF if shows_overlap(weights) else canvas.WIDE)
    counts, edges = np.histogram(values, _BINS, range=(0, max(values.max(), 2)))
    ax.stairs(counts, edges, fill=True, color=canvas.WEIGHTED, label="Source rows")
    ax.axvline(1, color=canvas.TARGET, linestyle=":", linewidth=1.2, label="Mean")
    if log := counts.max() > _LOG_FROM * counts[counts > 0].min():
        ax.set_yscale("log")
        ax.set_ylim(bottom=0.6)
        ax.yaxis.set_minor_formatter(NullFormatter())
    else:
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    canvas.number_ticks(ax.xaxis)
    ax.set(xlabel="Weight", ylabel="Rows (log scale)" if log else "Rows")
    canvas.legend(ax)
    return ax


def shows_overlap(weights: Weights) -> bool:
    """Whether there are target rows, and an importance that varies and can be carried over to them."""
    carries = weights.function.estimator.weighs_new_rows and not weights.depends_on_label
    return len(weights.shift.sides) > 1 and carries and bool(np.ptp(weights.source_importance) > 1e-9)


def overlap(result: Result, ax: Axes | None = None) -> Axes:
    """The importance of source rows and of target rows. Target beyond the source's reach cannot be weighed for."""
    weights = result.weighing()
    if not shows_overlap(weights):
        raise ShiftkitError("The plot of overlap needs target rows, and unequal weights that can weigh them.")
    target = weights.shift.target
    (ours, design_weights), (theirs, target_weights) = drawn(weights.shift.source), drawn(target)
    # Whatever is odd about the target's rows was said when they were weighed for.
    with one_thread(), collecting(quiet=True):
        of_target = weights.function(MemoryTable(target.table.take(theirs), target.table.name), None)
    sides = {
        "Source": (weights.source_importance[ours], design_weights),
        "Weighted": (weights.source_importance[ours], weights.values[ours]),
        "Target": (of_target, target_weights),
    }
    pooled = np.r_[sides["Source"][0], of_target]
    low, high = np.clip(np.quantile(pooled, 0.002), 0.01, 0.5), max(pooled.max(), 2)
    ax = canvas.axes(ax)
    canvas.histograms(ax, sides, np.geomspace(low, high, canvas.bin_count(sides) + 1))
    ax.set(xscale="log", xlabel="Importance (log scale)")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    ax.xaxis.set_major_formatter(lambda value, _: number(value))
    ax.xaxis.set_minor_formatter(NullFormatter())
    canvas.legend(ax)
    return ax

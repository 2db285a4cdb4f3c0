"""The report's plots. Each takes a result and perhaps `ax`, and returns matplotlib axes.

Without `ax`, the plot gets a figure of its own, `axes.figure`, that pyplot knows nothing of: no backend is
chosen and no setting is changed. To see it in a window or a notebook, pass `ax=plt.gca()`.
"""

from shiftkit.plots.areas import areas
from shiftkit.plots.curves import over_thresholds
from shiftkit.plots.distributions import distribution
from shiftkit.plots.gains import candidates, gain_curve
from shiftkit.plots.gaps import balance
from shiftkit.plots.intervals import coefficients, estimates
from shiftkit.plots.ranges import over_time, sensitivity
from shiftkit.plots.rankings import ranking
from shiftkit.plots.spread import overlap, weights
from shiftkit.plots.waterfalls import waterfall

__all__ = [
    "areas",
    "balance",
    "candidates",
    "coefficients",
    "distribution",
    "estimates",
    "gain_curve",
    "over_thresholds",
    "over_time",
    "overlap",
    "ranking",
    "sensitivity",
    "waterfall",
    "weights",
]

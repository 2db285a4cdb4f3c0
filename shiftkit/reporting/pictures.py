"""Plots as SVG that can stand inside a page."""

import io
import re
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes

from shiftkit.base.display import Plot
from shiftkit.weighing.summary import Result

_SETTINGS = {
    # Left as text, names can be searched for, and the browser has fonts for scripts that matplotlib lacks.
    "svg.fonttype": "none",
    # Without a fixed salt, the same result would give another file each time.
    "svg.hashsalt": "shiftkit",
    "font.size": 9.5,
    "font.family": "DejaVu Sans",
    "axes.edgecolor": "#8a94a0",
    "xtick.color": "#48525f",
    "ytick.color": "#48525f",
}


def drawn(result: Result, plot: Plot) -> Markup:
    """The plot that a result's description names."""
    module, name = plot.function.rsplit(".", 1)
    function = getattr(import_module(f"shiftkit.plots.{module}"), name)
    return picture(function, result if plot.of is None else plot.of, plot.description, **plot.options)


def picture(plot: Callable[..., Axes], result: Result, description: str, **options: Any) -> Markup:
    """One plot, drawn the same whatever style the user has set. `description` is for those who cannot see it."""
    buffer = io.StringIO()
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure: Any = plot(result, **options).figure
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = buffer.getvalue().partition("<svg")[2]
    # Every plot numbers its groups from 1, and a page may hold an id only once.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    return Markup('<svg role="img" aria-label="{}"').format(description) + Markup(svg)

"""What all plots share: their axes, their colours, and the handling of users' text."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shiftkit.base.arrays import Vector
from shiftkit.base.text import number

SOURCE, WEIGHTED, TARGET, GUIDE = "#d9822b", "#1769aa", "#1c2430", "#8a94a0"
"""Orange and blue stay apart for colour-blind readers; shapes and fills tell them apart on paper."""
WIDE, HALF = 9.0, 4.5
"""Inches."""
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Options for any text that holds a user's words, in which `$` must stay a dollar."""

Sides = Mapping[str, tuple[Vector, Vector]]
"""Values and their weights, under "Source", "Weighted" and perhaps "Target"."""

_OUTLINES: dict[str, dict[str, Any]] = {
    "Source": {"color": SOURCE, "fill": True, "alpha": 0.35, "linewidth": 0},
    "Weighted": {"color": WEIGHTED, "linewidth": 1.8},
    "Target": {"color": TARGET, "linewidth": 1.2, "linestyle": "--"},
}


def axes(ax: Axes | None, width: float = HALF, height: float = 3.0) -> Axes:
    """The given axes, or new ones of this size."""
    if ax is None:
        ax = Figure((width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def shortened(text: object, most: int) -> str:
    """One line of at most `most` Latin letters' width. The middle goes, since names often differ at their end."""
    line = "".join(" " if unicodedata.category(each) in ("Cc", "Cs") else each for each in str(text))
    if any(unicodedata.east_asian_width(each) in "WF" for each in line):
        most = most * 3 // 5
    return line if len(line) <= most else f"{line[: most - most // 3 - 1]}…{line[-(most // 3) :]}"


def value_text(value: float) -> str:
    """A value of a variable. Four digits go without a comma, since they are often a year."""
    return f"{value:z.6g}" if abs(value) < 10_000 else number(value, 6)


def name_lines(ax: Axes, names: Iterable[object], most: int) -> None:
    """One line of the plot for each name, from the top down."""
    labels = [shortened(name, most) for name in names]
    ax.set_yticks(range(len(labels)), labels, **LITERAL)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def number_ticks(axis: Axis, *, percent: bool = False) -> None:
    """Plain numbers, without the offset or power that matplotlib would put in a corner."""
    scale, unit = (100, "%") if percent else (1, "")
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: value_text(round(scale * value, 14)) + unit)


def legend(ax: Axes) -> None:
    """Above the data, where it hides nothing, and on the right, where long names cannot push it off the edge."""
    # Matplotlib lists marks by their kind, which would put the target first beside bars and last beside lines.
    entries = sorted(zip(*ax.get_legend_handles_labels(), strict=True), key=lambda entry: entry[1] == "Target")
    spacing = {"borderaxespad": 0, "columnspacing": 1.2, "handlelength": 1.4, "handletextpad": 0.5}
    ax.legend(*zip(*entries, strict=True), loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, **spacing)


def histograms(ax: Axes, sides: Sides, edges: Vector) -> None:
    """Each side's share in each bin. The outer bins also hold what lies beyond them."""
    for side, (values, weights) in sides.items():
        totals = np.histogram(values.clip(edges[0], edges[-1]), edges, weights=weights)[0]
        ax.stairs(totals / (totals.sum() or 1), edges, label=side, **_OUTLINES[side])
    number_ticks(ax.yaxis, percent=True)


def bin_count(sides: Sides) -> int:
    """Few enough for the smallest side not to look like noise."""
    return int(np.clip(np.sqrt(min(len(values) for values, _ in sides.values())) * 0.75, 8, 30))

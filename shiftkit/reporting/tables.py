"""The report's tables, as text cut to a size that a page can hold."""

import numpy as np
import pandas as pd

from shiftkit.base.display import Grid
from shiftkit.base.errors import counted
from shiftkit.base.text import number
from shiftkit.plots.canvas import shortened, value_text
from shiftkit.plots.gaps import largest_gaps
from shiftkit.plots.samples import cells_at
from shiftkit.weighing.result import Weights

_MOST_LINES = 1000  # Keeps the page near 100 kB.
_MOST_MISSING = 15  # As many as a page shows at a glance.
_HEAVY_COLUMNS = 5  # As many as fit across A4.


def balance(weights: Weights) -> Grid:
    """Every mean and share, or else those with the largest gaps, grouped by variable."""
    table = weights.balance
    furthest = table[["gap_before", "gap_after"]].abs().max(axis=1)
    # A variable of very many levels must not crowd the others out.
    rank = furthest.groupby(table["variable"]).rank(method="first", ascending=False)
    kept = pd.DataFrame({"rank": rank, "gap": -furthest}).sort_values(["rank", "gap"]).index[:_MOST_LINES]
    order = {name: at for at, name in enumerate(largest_gaps(weights).index)}
    shown = table.loc[kept.sort_values()].sort_values("variable", key=lambda names: names.map(order), kind="stable")
    values = {"before": "Source", "after": "Weighted"}
    gaps = {"gap_before": "Moved by"}
    if weights.target.shows_target:
        values["target"] = "Target"
        gaps = {"gap_before": "Imbalance before", "gap_after": "Imbalance after"}
    lines = [
        (
            *(shortened(row[name], 80) for name in ("variable", "level")),
            *(number(round(row[name], 12) + 0.0) for name in values),
            *("" if np.isnan(row[name]) else f"{row[name]:z.3f}" for name in gaps),
        )
        for row in shown.to_dict("records")
    ]
    header = ("Variable", "Level", *values.values(), *gaps.values())
    left_out = len(table) - len(shown)
    note = f"Left out: {counted(left_out, 'line')} with less imbalance." if left_out else ""
    return Grid(header, lines, range(2, len(header)), note)


def heaviest(weighing: Weights) -> Grid:
    """The heaviest rows, with their cells in the columns that are furthest from the target."""
    weights = weighing.heaviest
    source = weighing.shift.source
    variables = map(weighing.target.variable, largest_gaps(weighing).index[: 10 * _HEAVY_COLUMNS])
    names = list(dict.fromkeys(column for variable in variables for column in variable.columns))[:_HEAVY_COLUMNS]
    positions = np.sort(weights.index)
    frame = cells_at(source, positions, names or source.table.columns[:1])
    frame = frame.iloc[np.searchsorted(positions, weights.index)]
    lines = [
        (_cell(label), number(weight, 3), f"{number(100 * weight / len(source), 2)}%", *map(_cell, cells))
        for weight, (label, *cells) in zip(weights, frame[names].itertuples(name=None), strict=True)
    ]
    place = "Line" if frame.index.name == "line" else "Row"
    tied = int(np.count_nonzero(weighing.values >= weights.iloc[-1] * (1 - 1e-9))) - len(weights)
    note = f"Left out: {counted(tied, 'row')} as heavy as the last." if tied else ""
    return Grid((place, "Weight", "Of all weight", *(shortened(name, 30) for name in names)), lines, range(3), note)


def _cell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    return value_text(value) if isinstance(value, float) else shortened(value, 30)


def missing(counts: dict[str, int], n_rows: int) -> Grid:
    """The columns with the most missing cells."""
    names = sorted(counts, key=lambda name: -counts[name])
    lines = [(shortened(name, 80), f"{counts[name]:,}", f"{counts[name] / n_rows:.1%}") for name in names]
    more = len(lines) - _MOST_MISSING
    note = f"Left out: {counted(more, 'column')} with no more missing than these." if more > 0 else ""
    return Grid(("Column", "Missing", "Of the source's rows"), lines[:_MOST_MISSING], range(1, 3), note)

"""The tables that `monitor` prints, from its frame."""

import math
from typing import Any

import pandas as pd

from shiftkit.base.display import Grid, Note, Part, Plot, Section

HEADER = ("Period", "Moved", "Rows", "Estimate", "Interval", "Plausible range", "Labelled", "Observed", "Uncovered")

_MOST_NAMED = 3  # Columns in a cell.
_CAPTION = (
    "The thin bar is the interval, and the wide one the plausible range. “Moved” names the columns that differ from "
    "the source, “Observed” is the metric on the labelled rows alone, and “Uncovered” is the share of rows that are "
    "unlike any in the source."
)


def _whole_periods(frame: pd.DataFrame, metric: str) -> pd.DataFrame:
    return frame[(frame["metric"] == metric) & frame["segment"].isna()]


def lines_of_periods(frame: pd.DataFrame, metric: str) -> list[tuple[str, ...]]:
    """The cells below HEADER."""
    frame = _whole_periods(frame, metric)
    decimals = _decimals(frame["value"])
    return [
        (
            str(line.period),
            _moved(line.shifted),
            f"{line.rows:,}",
            _shown(decimals, line.value),
            _shown(decimals, line.low, line.high),
            _shown(decimals, line.plausible_low, line.plausible_high),
            f"{line.labelled:,}" if line.labelled else "",
            _shown(decimals, line.observed),
            "" if pd.isna(line.uncovered) else f"{line.uncovered:.0%}",
        )
        for line in frame.itertuples()
    ]


def section_of(frame: pd.DataFrame, metric: str, *, first: bool) -> Section:
    lines = lines_of_periods(frame, metric)
    # A column that says nothing, as "Labelled" does before any labels have come, is left out.
    kept = [at for at in range(len(HEADER)) if any(line[at] not in ("", "0%") for line in lines)]
    grid = Grid(
        header=[HEADER[at] for at in kept],
        lines=[[line[at] for at in kept] for line in lines],
        numbers=[position for position, at in enumerate(kept) if at >= HEADER.index("Rows")],
    )
    plot = Plot("ranges.over_time", f"{metric} in each period", _CAPTION if first else "", {"metric": metric})
    parts: list[Part] = [plot, grid]
    own = _whole_periods(frame, metric)
    if own["source"].notna().any():
        parts.append(Note(f"In the source, {metric} is {_shown(_decimals(own['value']), own['source'].max())}."))
    return Section(metric, parts)


def _decimals(values: pd.Series) -> int:
    """Enough for three significant digits of the largest value, or two if that is below a tenth."""
    largest = values.abs().max()
    if not 1e-9 < largest < math.inf:
        return 3
    digits = 3 if largest > 0.1 else 2
    return max(digits - math.ceil(math.log10(largest)), 0)


def _shown(decimals: int, *values: Any) -> str:
    return "" if pd.isna(values[0]) else " to ".join(f"{value:z,.{decimals}f}" for value in values)


def _moved(names: Any) -> str:
    return ", ".join([*names[:_MOST_NAMED], *(["…"] if len(names) > _MOST_NAMED else [])])


def grid_of_segments(frame: pd.DataFrame) -> Grid:
    decimals = {name: _decimals(lines["value"]) for name, lines in frame.groupby("metric")}
    lines = [
        (
            str(line.period),
            str(line.segment),
            str(line.metric),
            f"{line.rows:,}",
            f"{line.labelled:,}",
            _shown(decimals[line.metric], line.value),
            _shown(decimals[line.metric], line.plausible_low, line.plausible_high),
            _shown(decimals[line.metric], line.source),
        )
        for line in frame.itertuples()
    ]
    header = ("Period", "Segment", "Metric", "Rows", "Labelled", "Estimate", "Plausible range", "Source")
    return Grid(header, lines, numbers=range(3, len(header)))

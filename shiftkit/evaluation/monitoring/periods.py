"""New rows cut into periods or segments."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector, random_positions
from shiftkit.base.errors import ShiftkitError, flag, suggestion
from shiftkit.data.calendar import in_order_of_time
from shiftkit.data.dates import Dates
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize, value_codes
from shiftkit.data.ordering import in_natural_order
from shiftkit.data.tables import MemoryTable, Table, per_row
from shiftkit.data.text import as_text
from shiftkit.data.thinning import Grouped, draw, held_rows, is_large, warn_of_thinning
from shiftkit.shifts.balance import MISSING_LEVEL
from shiftkit.targets.labelled import is_blank

EVERY = ("day", "week", "month")
_MOST_PERIODS = 1000  # Nearly three years of days. More suggests an amount or an id, and each costs a weighing.
_HELD_TOGETHER = 2  # Times the rows that can be worked on at once: those of the other periods only wait.
_ZONE = r"(:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:[+-]\d\d(?::?\d\d)?|Z)$"

Cut = Callable[[pd.Series], tuple[Array, list[str]]]


class Period(NamedTuple):
    rows: MemoryTable
    weights: Vector | None
    """If the labelled rows were drawn with another probability than the others."""
    size: int
    """Its rows, drawn or not."""


def column_of_periods(by: Any, rows: Table) -> pd.Series:
    """All its values or, in a large table, enough to show their kind."""
    if not (is_large(rows) and isinstance(by, str)):
        return per_row(by, rows, "by")
    return rows.only([rows.find(by)]).take(random_positions(len(rows), held_rows(rows))).iloc[:, 0]


def periods_of(
    rows: Table, column: pd.Series, every: str | None, pattern: str | None, label: str | None, seed: int
) -> dict[str, Period]:
    """Each period's rows in memory, in order. Of a large table, a random part of each that spares its labelled rows."""
    cut = _cut_for(column, every, pattern)
    blocks = _groups(_blocks(rows, column, label), cut, str(column.name))
    most = held_rows(rows)
    most_of_a_group = most // 2 if is_large(rows) else most
    drawn = draw(blocks, _HELD_TOGETHER * most, seed, most_of_a_group)
    if len(drawn.positions) < len(rows):
        warn_of_thinning(rows, len(drawn.positions))
    frame = rows.take(drawn.positions)

    period_of_group = np.array([name for name, _ in drawn.groups], np.object_)
    names = [name for name in dict.fromkeys(period_of_group[drawn.sizes > 0]) if name != ""]
    periods = {}
    for name in [*_in_order(names, column), ""]:
        is_own_group = period_of_group == name
        positions = np.flatnonzero(is_own_group[drawn.codes])
        if not len(positions):
            continue
        stands_for = drawn.stands_for[positions]
        periods[name or MISSING_LEVEL] = Period(
            rows=MemoryTable(frame.take(positions), rows.name),
            weights=stands_for if np.ptp(stands_for) else None,
            size=int(drawn.sizes[is_own_group].sum()),
        )
    return periods


def _in_order(names: list[str], column: pd.Series) -> list[str]:
    """An order that the user declared comes first; then the calendar; then the codes of value labels."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return in_natural_order(names, column)
    natural = in_natural_order(names)
    if value_codes(column) and not in_order_of_time(natural):
        return in_natural_order(names, column)
    return natural


def _blocks(rows: Table, column: pd.Series, label: str | None) -> Iterator[tuple[pd.Series, Array | bool]]:
    """Block by block, the periods' column and which rows have a label. That matters only where rows are drawn."""
    if len(column) == len(rows):
        yield column, ~is_blank(rows.column(label)) if label and is_large(rows) else False
        return
    names = dict.fromkeys([str(column.name), label or str(column.name)])
    for frame in rows.only(list(names)).frames():
        yield frame[column.name], ~is_blank(frame[label]) if label else False


def _groups(blocks: Iterator[tuple[pd.Series, Array | bool]], cut: Cut, name: str) -> Iterator[Grouped]:
    """Each period has two groups: its rows without a label, and those with one."""
    seen = set()
    for column, is_labelled in blocks:
        codes, levels = cut(column)
        seen |= set(levels)
        if len(seen) > _MOST_PERIODS:
            raise ShiftkitError(
                f'"{name}" has more than {_MOST_PERIODS:,} values, which is the limit on periods. '
                f"Group them, or cut dates with {flag('every')}."
            )
        # The code of a missing value is -1, and so picks the last pair.
        yield 2 * codes + is_labelled, [(level, known) for level in [*levels, ""] for known in (False, True)]


def _cut_for(column: pd.Series, every: str | None, pattern: str | None) -> Cut:
    """Dates are cut by month unless `every` says otherwise."""
    if every is not None and every not in EVERY:
        raise ShiftkitError(f'Dates cannot be cut by "{every}". {suggestion(every, EVERY)}')
    if every or pattern or kind_of(column) == "date":
        pattern = pattern and re.sub(r" ?(?:%z|(?<!%)Z)$", "", pattern)
        return partial(_cut_dates, Dates.of(_local(column), pattern), every or "month")
    return factorize


def _local(column: pd.Series) -> pd.Series:
    """A month is that of the place where the rows were logged."""
    if column.dtype.kind in "biufmM":
        return column.dt.tz_localize(None) if getattr(column.dtype, "tz", None) else column
    return as_text(column).str.replace(_ZONE, r"\1", regex=True)


def _cut_dates(reader: Dates, every: str, column: pd.Series) -> tuple[Array, list[str]]:
    codes, days = pd.factorize(np.floor(reader.days(_local(column))))
    whole = days.astype(np.int64)
    if every == "week":
        whole -= (whole + 3) % 7  # A week goes by its Monday, and day 0 was a Thursday.
    unit = "M8[M]" if every == "month" else "M8[D]"
    periods, names = pd.factorize(whole.astype("M8[D]").astype(unit).astype(str))
    return np.append(periods, -1)[codes], names.tolist()

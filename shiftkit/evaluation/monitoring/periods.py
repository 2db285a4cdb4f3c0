"""New rows cut into periods or segments."""

import re

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, flag, suggestion
from shiftkit.data.dates import Dates
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import MISSING, factorize
from shiftkit.shifts.balance import MISSING_LEVEL

EVERY = ("day", "week", "month")
_MOST_PERIODS = 1000  # Nearly three years of days. More suggests an amount or an id, and each costs a weighing.


def periods_of(column: pd.Series, every: str | None, pattern: str | None = None) -> dict[str, Array]:
    """The positions of each period's rows, in order. Dates are cut by month unless `every` says otherwise."""
    if every is not None and every not in EVERY:
        raise ShiftkitError(f'Dates cannot be cut by "{every}". {suggestion(every, EVERY)}')
    if every or pattern or kind_of(column) == "date":
        if getattr(column.dtype, "tz", None):
            column = column.dt.tz_localize(None)  # A month is that of the place where the rows were logged.
        column = _cut(Dates.of(column, pattern).days(column), every or "month")
    codes, levels = factorize(column)
    if len(levels) > _MOST_PERIODS:
        raise ShiftkitError(
            f'"{column.name}" has {len(levels):,} values; the limit is {_MOST_PERIODS:,} periods. '
            f"Group them, or cut dates with {flag('every')}."
        )
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    names = (
        [name for name in factorize(pd.Series(column.cat.categories))[1] if name in levels]
        if ordered
        else _in_order(levels)
    )
    periods = {name: np.flatnonzero(codes == levels.index(name)) for name in names}
    return periods | ({MISSING_LEVEL: np.flatnonzero(codes == MISSING)} if (codes == MISSING).any() else {})


def _cut(days: Array, every: str) -> pd.Series:
    whole = np.floor(np.nan_to_num(days)).astype(np.int64)
    if every == "week":
        whole -= (whole + 3) % 7  # A week goes by its Monday, and day 0 was a Thursday.
    names = whole.astype("M8[D]").astype("M8[M]" if every == "month" else "M8[D]").astype(str)
    return pd.Series(np.where(np.isnan(days), "", names), name="dates")


def _in_order(levels: list[str]) -> list[str]:
    """Names of months, as in "Mar" or "March 2026", by the calendar; and otherwise "9" before "10"."""
    for form in ("%b", "%B", "%b %Y", "%B %Y"):
        if (months := pd.to_datetime(pd.Series(levels, dtype=object), format=form, errors="coerce")).notna().all():
            return [levels[at] for at in months.argsort()]
    return sorted(levels, key=lambda level: re.sub(r"\d+", lambda digits: digits[0].zfill(20), level.casefold()))

"""Dates as SPSS, Stata and SAS store them: numbers, which only a display format shows to be dates.

pyreadstat knows a few of the formats, and fails on a date that is stored as a float, so it is asked for the numbers.
"""

import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import warn

_DAY = 86_400


class _Clock(NamedTuple):
    """A family of display formats."""

    formats: str
    shows: Literal["day", "moment", "time", "week", "month"]
    unit: float
    """In seconds, or in the weeks or months that it shows."""


_CLOCKS = {
    "spss": (
        _Clock("[AEJS]?DATE|QYR|MOYR|WKYR", "day", 1),
        _Clock("DATETIME|YMDHMS", "moment", 1),
        _Clock("[DM]?TIME", "time", 1),
    ),
    "sas": (
        _Clock(
            "DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|NENGO|MINGUO|HDATE|HEBDATE"
            "|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(?:WEEK|WORD)DAT[EX]|WEEKDAY|(?:YY)?WEEK[UVW]"
            "|(?:B|E|IS)8601DA|NLDATE[A-Z]*|EURDF(?:DD|DE|DN|DWN|MN|MY|WDX|WKX)",
            "day",
            _DAY,
        ),
        _Clock(
            "DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|(?:B|E|IS)8601(?:D[NTXZ]|LX)"
            "|NLDATM[A-Z]*|EURDFDT",
            "moment",
            1,
        ),
        _Clock("TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(?:B|E|IS)8601(?:T[MXZ]|LZ)|NLTIM[A-Z]*", "time", 1),
    ),
    # A year (%ty) is stored as itself, and stays a number.
    "stata": (
        _Clock("%-?t?d.*", "day", _DAY),
        _Clock("%-?t[cC][Hh][Hh][:.MmSsAaPp_]*", "time", 0.001),
        _Clock("%-?t[cC].*", "moment", 0.001),
        _Clock("%-?tw.*", "week", 1),
        _Clock("%-?tm.*", "month", 1),
        _Clock("%-?tq.*", "month", 3),
        _Clock("%-?th.*", "month", 6),
    ),
}
_EPOCHS = {"spss": "1582-10-14", "sas": "1960-01-01", "stata": "1960-01-01"}
_LONGEST = {"week": 52 * 10_000, "month": 12 * 10_000}
"""Ten thousand years. Larger numbers would overflow before they could be found to be no dates."""


def format_name(display: str) -> str:
    """A format of SPSS or SAS without its width and decimals: `DATE9.` is `DATE`. No name ends in a digit."""
    return display.rstrip("0123456789.").upper()


def as_shown(numbers: pd.Series, display: str | None, package: str) -> pd.Series:
    """A column as dates, moments, times of day or durations if its display format is one of those, else as it is."""
    if not display or numbers.dtype.kind not in "iuf":
        return numbers
    name = display if package == "stata" else format_name(display)
    clock = next((each for each in _CLOCKS[package] if re.fullmatch(each.formats, name)), None)
    if clock is None:
        return numbers
    present = numbers.dropna()
    counts = present.to_numpy(np.float64) * clock.unit
    moments = _moments(counts, clock, np.datetime64(_EPOCHS[package], "us"))
    if moments is None:
        warn(f'"{numbers.name}" is shown as {display}, but not all its values can be dates. It was read as numbers.')
        return numbers
    result = pd.Series(moments, present.index, name=numbers.name).reindex(numbers.index)
    if clock.shows == "time":
        if ((counts >= 0) & (counts < _DAY)).all():
            return result.dt.time.where(result.notna(), None)
        # Stata has no durations: its times are moments that are shown without their day.
        return result if package == "stata" else pd.to_timedelta(numbers, unit="s")
    has_times = (moments != moments.astype("M8[D]")).any()
    if clock.shows == "moment" or has_times:
        return result
    return result.dt.date.astype(object).where(result.notna(), None)


def _moments(counts: Vector, clock: _Clock, epoch: np.datetime64) -> Array | None:
    """The start of each period, or None if one lies outside the years 1 to 9999."""
    if (np.abs(counts) > _LONGEST.get(clock.shows, _DAY * 366 * 10_000)).any():
        return None
    whole = np.floor(counts).astype(np.int64)
    if clock.shows == "month":
        moments = (epoch.astype("M8[M]") + whole).astype("M8[us]")
    elif clock.shows == "week":  # Each of Stata's years has 52, of which the first starts on 1 January.
        years, weeks = np.divmod(whole, 52)
        moments = ((epoch.astype("M8[Y]") + years).astype("M8[D]") + 7 * weeks).astype("M8[us]")
    else:
        microseconds = whole * 10**6 + np.round((counts - whole) * 1e6).astype(np.int64)
        moments = epoch + microseconds.astype("m8[us]")
    outside = (moments < np.datetime64("0001-01-01")) | (moments >= np.datetime64("10000-01-01"))
    return None if outside.any() else np.asarray(moments)

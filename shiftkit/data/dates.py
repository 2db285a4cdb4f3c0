"""Dates and times as features: the day itself, and its place in the week, the year and the day."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.data.kinds import DATE, MONTH, TIME
from shiftkit.data.levels import factorize
from shiftkit.data.numbers import MISSING_WORDS
from shiftkit.data.places import place
from shiftkit.data.readers import Reader
from shiftkit.data.text import TEXT

DAYS, HOUR = "mean day since 1970", "mean hour"
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
)  # fmt: skip
_YEAR_LAST = r"^(?:[a-z]+, )?(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)\b"
_UNDATED = (0, -25_567)  # The days on which a mere time is put: 1 January 1970 here, and 1900 by strptime.
_FIRST_OLD_YEAR = 69  # As in POSIX, 69 is 1969 and 68 is 2068.


@dataclass(eq=False)
class Dates(Reader):
    """Days since 1970 in UTC, 0/1 for each weekday and month, and the hour. A missing date has only the first NaN."""

    day_first: bool | None = None
    """How the source wrote dates such as 03/04/2024, if it had any."""
    pattern: str | None = None
    """The user's format, for `strptime`."""
    is_wide: ClassVar[bool] = False

    @classmethod
    def of(cls, cells: pd.Series, pattern: str | None) -> "Dates":
        reader = cls(str(cells.name), np.array([DAYS]), None, pattern)
        if pattern is None and cells.dtype.kind not in "mM":
            text = pd.Series(factorize(cells)[1], dtype=TEXT).str.lower()
            parts = _year_last(text)
            reader.day_first = reader._order(parts, text)
            if (parts[2] < 100).any():
                warn(f'In "{cells.name}", years of two digits were taken to come last, and to be 1969 to 2068.')
        days = reader.days(cells)
        days = days[~np.isnan(days)]
        if not len(days):
            raise ShiftkitError(f'The column "{cells.name}" has no dates.')
        if cells.dtype.kind != "m":
            reader.terms = np.array(_terms_for(days))
        return reader

    def features(self) -> list[tuple[str, str]]:
        return [(self.name, term) for term in self.terms.tolist()]

    def matrix(self, cells: pd.Series) -> Matrix:
        days = self.days(cells)
        is_known = ~np.isnan(days)
        whole = np.floor(np.nan_to_num(days)).astype(np.int64)
        weekdays = (whole + 3) % 7  # Day 0 was a Thursday.
        months = whole.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12
        terms: dict[str, Array] = {DAYS: days, HOUR: (days % 1 * 24).round(6)}
        terms |= {name: (weekdays == at) & is_known for at, name in enumerate(_WEEKDAYS)}
        terms |= {name: (months == at) & is_known for at, name in enumerate(_MONTHS)}
        return np.array([terms[term] for term in self.terms], np.float64).T

    def term(self, frame: pd.DataFrame, at: int) -> Vector:
        return np.asarray(self(frame)[:, at])

    def days(self, cells: pd.Series) -> Vector:
        if cells.dtype.kind in "mM":
            return _days(cells)
        codes, seen = factorize(cells)
        text = pd.Series(seen, dtype=TEXT)
        is_missing = text.str.lower().isin([*MISSING_WORDS, "nat"]).to_numpy(bool)
        days = self._parsed(text.mask(is_missing, ""))
        stray = np.append(np.isnan(days) & ~is_missing, False)[codes]
        if stray.any():
            expected = "dates" if self.day_first is None else "dates written like the source"
            raise ShiftkitError(
                f'The column "{self.name}" should hold {expected}, but {place(cells, stray)} has '
                f'"{cells[stray].iloc[0]}" ({counted(int(stray.sum()), "such cell")}). Mend it, or {self._advice}.'
            )
        return np.asarray(np.append(days, np.nan)[codes])

    @property
    def _advice(self) -> str:
        return f'give the format, as in --dates "{self.name}=%d/%m/%Y" (dates={{"{self.name}": "%d/%m/%Y"}} in Python)'

    def _parsed(self, text: pd.Series) -> Vector:
        days = np.full(len(text), np.nan)
        lower = text.str.lower()
        if self.pattern:
            try:
                days = _as_days(text, self.pattern)
            except (ValueError, re.error) as error:
                raise ShiftkitError(f'Cannot use the format "{self.pattern}" for "{self.name}": {error}') from error
        else:
            lower = self._year_first(lower)
        lower = lower.mask(lower.str.fullmatch(TIME), "1970-01-01 " + lower)
        # Only forms that leave no doubt reach the lenient parser, which would swap day and month to make a date.
        iso = lower.str.match(r"[12]\d{3}(?:(?:\d{4})?$|\d{4}t|[-/.]\d)")
        worded = lower.str.fullmatch(rf"{DATE}|{MONTH},? \d{{4}}") & lower.str.contains(MONTH)
        todo = iso.to_numpy(bool) & np.isnan(days)
        if todo.any():
            days[todo] = _as_days(lower[todo].str.upper(), "ISO8601")
        sound = iso & lower.str.fullmatch(rf"\d{{4}}[-/.](?:0?[1-9]|1[0-2])[-/.]\d\d?,?[ t]{TIME}")
        todo = (worded | sound).to_numpy(bool) & np.isnan(days)
        if todo.any():
            whole = lower[todo].str.replace(r"^([a-z.]+),? (\d{4})$", r"1 \1 \2", regex=True)
            days[todo] = _as_days(whole.str.upper(), "mixed")
        return days

    def _order(self, parts: pd.DataFrame, text: pd.Series) -> bool | None:
        """Whether the day comes first, by the dates that can be read in one way alone."""
        proofs = [text[parts.index[parts[at] > 12]] for at in (0, 1)]
        if all(map(len, proofs)):
            raise ShiftkitError(
                f'The column "{self.name}" has the day first in "{proofs[0].iloc[0]}", and the month first in '
                f'"{proofs[1].iloc[0]}". Write all its dates in one way.'
            )
        if any(map(len, proofs)):
            return bool(len(proofs[0]))
        unclear = parts[0] != parts[1]
        if unclear.any():
            raise ShiftkitError(
                f'In the column "{self.name}", "{text[unclear.idxmax()]}" may have the day or the month first. '
                f"Write it as year-month-day, or {self._advice}."
            )
        return None

    def _year_first(self, text: pd.Series) -> pd.Series:
        parts = _year_last(text)
        if parts.empty:
            return text
        day_first = self._order(parts, text) if self.day_first is None else self.day_first
        year = parts[2] + np.select([parts[2] < _FIRST_OLD_YEAR, parts[2] < 100], [2000, 1900])
        day = parts[0 if day_first else 1].astype(TEXT).str.zfill(2)
        month = parts[1 if day_first else 0].astype(TEXT).str.zfill(2)
        rest = text[parts.index].str.replace(_YEAR_LAST, "", regex=True)
        return (year.astype(TEXT) + "-" + month + "-" + day + rest).reindex(text.index).fillna(text)


def _terms_for(days: Vector) -> list[str]:
    """Only the features in which these dates can differ."""
    if np.isin(np.floor(days), _UNDATED).all():
        return [HOUR]
    terms = [DAYS, *_WEEKDAYS]
    if np.ptp(days) > 366:  # Within a single year, the day says all that the month would.
        terms += _MONTHS
    if (days % 1).any():
        terms.append(HOUR)
    return terms


def _year_last(text: pd.Series) -> pd.DataFrame:
    """The three numbers of those cells that are like 03/04/2024."""
    return text[text.str.match(_YEAR_LAST[1:])].str.extract(_YEAR_LAST).dropna().astype(np.int64)


def _as_days(text: pd.Series, pattern: str) -> Vector:
    return _days(pd.to_datetime(text.astype(object), format=pattern, errors="coerce", utc=True))


def _days(moments: pd.Series) -> Vector:
    """Of instants or of durations."""
    if moments.dtype.kind == "m":
        return np.array(moments.dt.total_seconds().to_numpy(np.float64, na_value=np.nan) / 86_400)
    instants = pd.to_datetime(moments, utc=True).dt.tz_localize(None).to_numpy("M8[ms]")
    return np.asarray((instants - np.datetime64(0, "ms")) / np.timedelta64(1, "D"))

"""Names of periods, such as "Nov-25", "11/2025" and "Q3 2025", and their order in time."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

from shiftkit.data.places import folded

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar marz april mai juni juli august september oktober november dezember",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
"""English, German, French, Spanish, Italian, Portuguese and Dutch, without accents."""
_OTHER_NAMES = {"mrz": 3, "mrt": 3, "winter": 1, "spring": 2, "summer": 3, "autumn": 4, "fall": 4}
"""Contractions of months, and seasons, each with its place in the year."""
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4", "i": "1", "ii": "2", "iii": "3", "iv": "4"}
_UNITS = re.compile(
    "q|qtr|quarter|quartal|t|trimestre|h|hy|half|s|semester|m|month|p|period|w|wk|week|cw|kw|fy|cy|year"
    "|c|commencing|e|ending|of|de|st|nd|rd|th"
)
"""Words that say what a number counts, and so do not bear on the order."""

Time = tuple[int, ...]
"""The year, if it is known, and then the place in the year."""


def in_order_of_time(levels: Sequence[str]) -> list[str] | None:
    """The levels from the earliest to the latest, or None unless each of them names a period.

    Levels without a digit, such as "Unknown", may stand among periods that have a year. They come last.
    """
    times = _times(levels)
    if times is None:
        dated = [level for level in levels if re.search("[0-9]", level)]
        times = _times(dated) if 1 < len(dated) < len(levels) else None
    if times is None:
        return None
    ordered = sorted(times, key=times.__getitem__)
    start = _start_of_run([times[level][0] for level in ordered])
    return [*ordered[start:], *ordered[:start], *(level for level in levels if level not in times)]


def _start_of_run(months: list[int]) -> int:
    """Months without a year that follow each other over its turn, as November to February do, start before it."""
    if months[0] != 1 or months[-1] != 12:
        return 0
    breaks = [at for at in range(1, len(months)) if months[at] - months[at - 1] > 1]
    return breaks[0] if len(breaks) == 1 else 0


def _times(levels: Sequence[str]) -> dict[str, Time] | None:
    """The time of each level, if all have one of the same form."""
    for read in (_time_of, _weekday_of):
        times = dict(zip(levels, takewhile(bool, map(read, levels)), strict=False))
        if len(times) == len(levels) and len(set(map(len, times.values()))) == 1:
            return _as_days(times) or times
    return None


def _as_days(times: dict[str, Time]) -> dict[str, Time] | None:
    """In "3 Mar" and "Nov-25" a month has one number. It is the day if it is short, or if years would lie far apart."""
    numbers = [re.findall("[0-9]+", level) for level in times]
    if not all(len(own) == 1 and int(own[0]) <= 31 for own in numbers):
        return None
    days = [int(own[0]) for own in numbers]
    n_distinct = len(set(days))
    are_far_apart = n_distinct > 2 and max(days) - min(days) > 2 * n_distinct
    if not (are_far_apart or any(len(own[0]) == 1 for own in numbers)):
        return None
    return {level: (time[-1], day) for (level, time), day in zip(times.items(), days, strict=True)}


def _weekday_of(level: str) -> Time:
    word = folded(level).removesuffix(".")
    return tuple(at for at, name in enumerate(_WEEKDAYS) if len(word) >= 3 and name.startswith(word))


def _time_of(level: str) -> Time:
    """Empty for a level that names no period."""
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", folded(level)))  # Without accents.
    words = [_ORDINALS.get(word, word) for word in re.findall("[a-z]+|[0-9]+", text)]
    numbers = [word for word in words if word.isdigit()]
    names = [word for word in words if not (word.isdigit() or _UNITS.fullmatch(word))]
    if len(numbers) > 2 or len(names) > 2 or any(len(number) > 6 for number in numbers):
        return ()
    if not names:
        return _numbered(text, numbers)
    places = [_place_in_year(name) for name in names]
    if not all(places):
        return ()
    place = places[0]  # A span such as "Jan-Mar 2026" goes by its start.
    if not numbers:
        return (place,)
    if len(numbers) == 1:
        return _year(numbers[0]), place
    year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return _year(year), place, int(day)


def _numbered(text: str, numbers: list[str]) -> Time:
    """The time of "11/2025", "112025", "2025-W3", "Q3 25" or "3Q25". In "18-34" nothing marks a year."""
    if re.fullmatch("(?:0[1-9]|1[0-2])20[0-9]{2}", text):
        return int(text[2:]), int(text[:2])
    if len(numbers) != 2:
        return ()
    first, second = numbers
    for year, place in ((first, second), (second, first)):
        if re.fullmatch("(?:19|20)[0-9]{2}", year) and len(place) <= 2 and 1 <= int(place) <= 53:
            return int(year), int(place)
        if re.search("[qh]", text) and len(year) == 2 and place in ("1", "2", "3", "4"):
            return _year(year), int(place)
    is_month = re.fullmatch(r"(?:0?[1-9]|1[0-2])/[2-9][0-9]", text)
    is_week = re.fullmatch(r"(?:m|w|wk|week|cw|kw) ?[0-9]{1,2}[ /.'-]+[0-9]{2}", text)
    return (_year(second), int(first)) if is_month or is_week else ()


def _place_in_year(word: str) -> int:
    """The number of a season, or of a month from three or more of its first letters; or else 0."""
    if word in _OTHER_NAMES:
        return _OTHER_NAMES[word]
    months = {at for names in _MONTH_NAMES for at, name in enumerate(names.split(), 1) if name.startswith(word)}
    return months.pop() if len(word) >= 3 and len(months) == 1 else 0


def _year(digits: str) -> int:
    """As in POSIX, 69 is 1969 and 68 is 2068."""
    year = int(digits)
    if len(digits) > 2:
        return year
    return year + (1900 if year >= 69 else 2000)

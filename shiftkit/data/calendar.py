"""Names of periods, such as "Nov-25", "11/2025" and "Q3 2025", and their order in time."""

import re
import unicodedata
from collections.abc import Sequence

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
_CONTRACTIONS = {"mrz": 3, "mrt": 3}
_SEASONS = {"winter": 1, "spring": 2, "summer": 3, "autumn": 4, "fall": 4}
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
_UNITS = (
    "q|qtr|quarter|quartal|t|trimestre|h|hy|half|s|semester|m|month|p|period|w|wk|week|cw|kw"
    "|fy|cy|year|of|de|st|nd|rd|th"
)
"""Words that say what a number counts, and so do not bear on the order."""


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
    start = _start_of_run([times[level] for level in ordered])
    return [*ordered[start:], *ordered[:start], *(level for level in levels if level not in times)]


def _start_of_run(times: list[tuple[int, ...]]) -> int:
    """Months without a year that follow each other over its turn, as November to February do, start before it."""
    if times[0] != (1,) or times[-1] != (12,):
        return 0
    breaks = [at for at in range(1, len(times)) if times[at][0] - times[at - 1][0] > 1]
    return breaks[0] if len(breaks) == 1 else 0


def _times(levels: Sequence[str]) -> dict[str, tuple[int, ...]] | None:
    """For each level, its year and its place in that year."""
    times = {}
    for level in levels:
        time = _time_of(level)
        if time is None:
            return None
        times[level] = time
    if len({len(time) for time in times.values()}) != 1:
        return None
    return times


def _time_of(level: str) -> tuple[int, ...] | None:
    text = unicodedata.normalize("NFKD", folded(level)).encode("ascii", "ignore").decode()
    words = [_ORDINALS.get(word, word) for word in re.findall("[a-z]+|[0-9]+", text)]
    numbers = [word for word in words if word.isdigit()]
    names = [word for word in words if not (word.isdigit() or re.fullmatch(_UNITS, word))]
    if not names:
        return _numbered(text, numbers)
    places = [_place_in_year(name) for name in names]
    if None in places or len(places) > 2 or len(numbers) > 2:
        return None
    place = places[0] or 0  # A span such as "Jan-Mar 2026" goes by its start.
    if not numbers:
        return (place,)
    if len(numbers) == 1:
        return _year(numbers[0]), place
    year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return _year(year), place, int(day)


def _numbered(text: str, numbers: list[str]) -> tuple[int, int] | None:
    """The time of "11/2025", "2025-W3", "Q3 25" or "3Q25". In "18-34" nothing marks a year."""
    if len(numbers) != 2:
        return None
    first, second = numbers
    for year, place in ((first, second), (second, first)):
        if re.fullmatch("(?:19|20)[0-9]{2}", year) and len(place) <= 2 and 1 <= int(place) <= 53:
            return int(year), int(place)
    if re.search("[qh]", text):
        for year, place in ((first, second), (second, first)):
            if len(year) == 2 and place in "1234" and len(place) == 1:
                return _year(year), int(place)
    if re.fullmatch(r"(?:0[1-9]|1[0-2])[/.][2-9][0-9]|(?:m|w|wk|week|cw|kw) ?[0-9]{1,2}[ /.'-]+[0-9]{2}", text):
        return _year(second), int(first)
    return None


def _place_in_year(word: str) -> int | None:
    """The number of a month, from its name or from three or more of its first letters; or that of a season."""
    if word in _SEASONS or word in _CONTRACTIONS:
        return (_SEASONS | _CONTRACTIONS)[word]
    months = {at for names in _MONTH_NAMES for at, name in enumerate(names.split(), 1) if name.startswith(word)}
    return months.pop() if len(word) >= 3 and len(months) == 1 else None


def _year(digits: str) -> int:
    """As in POSIX, 69 is 1969 and 68 is 2068."""
    year = int(digits)
    if len(digits) > 2:
        return year
    return year + (1900 if year >= 69 else 2000)

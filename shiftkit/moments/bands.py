"""Bands of a numeric column as statistics offices print them: `18-34`, `Aged 65 years and over`, `[0, 10)`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.levels import MISSING, UNKNOWN
from shiftkit.data.places import folded

_NUMBER = r"(?:-?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|-?inf)"
_LOW = f"(?P<low>{_NUMBER})"
_HIGH = f"(?P<high>{_NUMBER})"
_MORE = "(?:over|above|(?:more|older|greater|higher|larger|longer)(?: than)?)"
_LESS = "(?:under|below|(?:less|fewer|younger|lower|smaller|shorter)(?: than)?)"
_TO = r"(?:-|to|up to|through|thru|until|\.\.)"
# Each form, and whether it takes in its lower and its upper edge.
_FORMS = (
    (rf"(?:from )?{_LOW} ?{_TO} ?{_HIGH}(?: inclusive)?", True, True),
    (rf"between {_LOW} and {_HIGH}(?: inclusive)?", True, True),
    (rf"(?:from |at least )?{_LOW}(?: or more)?,? ?(?:{_TO}|and|but)? ?(?:<|{_LESS}) ?{_HIGH}", True, False),
    (rf"(?:>|{_MORE}) ?{_LOW},? ?(?:and |but )?(?:{_TO}|<=|≤|not? {_MORE}) ?{_HIGH}", False, True),
    (rf"(?:>|{_MORE}) ?{_LOW},? ?(?:and|but|to)? ?(?:<|{_LESS}) ?{_HIGH}", False, False),
    (rf"{_LOW} ?(?:\+|plus|upwards?|(?:and|or) (?:{_MORE}|up|upwards?))", True, True),
    (rf"(?:>=|≥|at least|from|not? {_LESS}) ?{_LOW}", True, True),
    (rf"(?:>|{_MORE}) ?{_LOW}", False, True),
    (rf"(?:<=|≤|up to(?: and including)?|at most|not? {_MORE}) ?{_HIGH}", True, True),
    (rf"{_HIGH} (?:and|or) {_LESS}", True, True),
    (rf"(?:<|{_LESS}) ?{_HIGH}", True, False),
    (rf"\[{_LOW}, ?{_HIGH}\)", True, False),
    (rf"\[{_LOW}, ?{_HIGH}\]", True, True),
    (rf"\({_LOW}, ?{_HIGH}\]", False, True),
    (rf"\({_LOW}, ?{_HIGH}\)", False, False),
    (rf"(?=(?P<high>{_NUMBER})$){_LOW}", True, True),
)
_WORDS = {word for form, *_ in _FORMS for word in re.findall("[a-z]{2,}", re.sub(r"P<[a-z]+>", "", form))}
_WORDS |= {"no", "upward", "non", "except", "hundred", "thousand", "million", "billion", "half"}
"""Words that bear on a band's edges. Any other word is a unit, and may be dropped."""
_FILLERS = {"age", "aged", "ages", "old", "olds", "of", "a", "per"}
_UNITS = {"y": "year", "yr": "year", "people": "person", "children": "child", "hr": "hour"}


@dataclass(frozen=True)
class Band:
    low: float
    high: float
    takes_low: bool
    takes_high: bool
    unit: tuple[str, ...] = ()

    def holds(self, values: Vector) -> Array:
        above = values >= self.low if self.takes_low else values > self.low
        return above & (values <= self.high if self.takes_high else values < self.high)

    def overlaps(self, other: "Band") -> bool:
        """Whether any number lies in both."""
        return self._starts_before_end_of(other) and other._starts_before_end_of(self)

    def _starts_before_end_of(self, other: "Band") -> bool:
        return self.low < other.high or (self.low == other.high and self.takes_low and other.takes_high)


def _bare(level: str) -> tuple[str, tuple[str, ...]]:
    """The level in the spelling of the forms, and the words of its unit."""
    text = re.sub("[‐-―−]", "-", re.sub("[$€£¥]", "", folded(level))).replace("&", " and ")
    if not text.startswith(("[", "(")):
        text = re.sub(r"(?<=[0-9])[, ](?=[0-9]{3}\b)", "", text)
    text = re.sub(r"^([1-9][0-9]{0,2})(?= ?(?:-|to) ?[0-9.]+k\b)", r"\1k", text)  # 10-20k
    text = re.sub(r"(?<=[0-9])k\b", "e3", text)
    unit: dict[str, None] = {}

    def kept(result: re.Match[str]) -> str:
        word = result[1]
        if word in _WORDS:
            return result[0]
        if word not in _FILLERS:
            unit[_UNITS.get(word.removesuffix("s"), word.removesuffix("s"))] = None
        return " "

    text = re.sub(r"-(?=years?\b|olds?\b)", " ", text)
    text = re.sub(r"(?<![a-z])(?!e[+-]?[0-9])([a-z]+)(?:\.(?![.0-9]))?", kept, text)
    return " ".join(text.split()), tuple(unit)


@lru_cache(maxsize=4096)  # Every block of rows asks anew.
def parse_band(level: str) -> Band | None:
    """The band that a level names, if it names one. A single number is a band of no width."""
    text, unit = _bare(level)
    pair = re.fullmatch(r"([0-9]+) (?:and|or) ([0-9]+)", text)
    if pair and float(pair[2]) == float(pair[1]) + 1:
        text = f"{pair[1]}-{pair[2]}"
    for form, takes_low, takes_high in _FORMS:
        if match := re.fullmatch(form, text):
            edges = match.groupdict()
            return Band(
                low=float(edges.get("low", "-inf")),
                high=float(edges.get("high", "inf")),
                takes_low=takes_low,
                takes_high=takes_high,
                unit=unit,
            )
    return None


def _of_one_unit(levels: Sequence[str]) -> list[Band | None]:
    """Each level's band, unless it has another unit than the commonest: `6 months` among years."""
    bands = [parse_band(level) for level in levels]
    units = [band.unit for band in bands if band and band.unit]
    usual = max(units, key=lambda unit: (units.count(unit), -len(unit)), default=())
    return [band if band and band.unit in ((), usual) else None for band in bands]


def no_bands(levels: Sequence[str]) -> list[str]:
    """The levels that are no bands, if others are."""
    bands = _of_one_unit(levels)
    others = [level for level, band in zip(levels, bands, strict=True) if band is None]
    return others if any(band and band.low < band.high for band in bands) else []


def are_bands(levels: Sequence[str]) -> bool:
    """Whether every level is a band, and they are not all bare numbers."""
    bands = _of_one_unit(levels)
    return all(bands) and any(band and (band.low != band.high or band.unit == ("year",)) for band in bands)


def parse_bands(levels: Sequence[str], variable: str) -> list[Band] | None:
    """Bands that do not overlap, or None if the levels are not bands.

    A shared edge (`0-10`, `10-20`) belongs to the upper band. A gap of at most 1 (`18-34`, `35-64`) belongs
    to the lower, as with age in completed years.
    """
    if not are_bands(levels):
        return None
    bands = [band for band in _of_one_unit(levels) if band]
    order = sorted(range(len(bands)), key=lambda at: (bands[at].low, bands[at].high))
    for first, second in pairwise(order):
        lower = bands[first]
        upper = bands[second]
        if upper.low < lower.high:
            raise ShiftkitError(f'The bands "{levels[first]}" and "{levels[second]}" of "{variable}" overlap.')
        if upper.low == lower.high == lower.low:
            bands[second] = replace(upper, takes_low=False)
        elif upper.low - lower.high <= 1 and (lower.low < lower.high or lower.unit == ("year",)):
            bands[first] = replace(lower, high=upper.low, takes_high=not upper.takes_low)
    return bands


def bands_or_none(levels: Sequence[str]) -> list[Band] | None:
    """As `parse_bands`, but bands that overlap are none. That is told when they meet a column of numbers."""
    try:
        return parse_bands(levels, "")
    except ShiftkitError:
        return None


def band_codes(values: Vector, bands: Sequence[Band]) -> Array:
    """The band of each value, or MISSING, or UNKNOWN."""
    codes = np.where(np.isnan(values), MISSING, UNKNOWN)
    for code, band in enumerate(bands):
        codes[band.holds(values)] = code
    return codes

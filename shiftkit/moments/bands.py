"""Bands of a numeric column as statistics offices print them: `18-34`, `65+`, `under 18`, `[0, 10)`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.levels import MISSING, UNKNOWN
from shiftkit.data.places import folded

_NUMBER = r"(?:-?[0-9]+(?:\.[0-9]+)?|-?inf)"
_LOW, _HIGH = f"(?P<low>{_NUMBER})", f"(?P<high>{_NUMBER})"
# Each form, and whether it takes in its lower and its upper edge.
_FORMS = (
    (rf"{_LOW} ?(?:-|–|—|to|\.\.) ?{_HIGH}", True, True),
    (rf"{_LOW} ?(?:\+|and over|and above|or more|or older|or over)", True, True),
    (rf"(?:>=|≥|at least) ?{_LOW}", True, True),
    (rf"(?:>|over|above|more than) ?{_LOW}", False, True),
    (rf"(?:<=|≤|up to|at most) ?{_HIGH}", True, True),
    (rf"{_HIGH} (?:and under|or less|or fewer|or younger)", True, True),
    (rf"(?:<|under|below|less than) ?{_HIGH}", True, False),
    (rf"{_LOW} to under {_HIGH}", True, False),
    (rf"\[{_LOW}, ?{_HIGH}\)", True, False),
    (rf"\[{_LOW}, ?{_HIGH}\]", True, True),
    (rf"\({_LOW}, ?{_HIGH}\]", False, True),
    (rf"\({_LOW}, ?{_HIGH}\)", False, False),
    (rf"(?=(?P<high>{_NUMBER})$){_LOW}", True, True),
)


@dataclass
class Band:
    low: float
    high: float
    takes_low: bool
    takes_high: bool

    def holds(self, values: Vector) -> Array:
        above = values >= self.low if self.takes_low else values > self.low
        return above & (values <= self.high if self.takes_high else values < self.high)


def parse_band(level: str) -> Band | None:
    """The band that a level names, if it names one. A single number is a band of no width."""
    text = re.sub(r"[$€£¥]| years?\b", "", folded(level))
    if not text.startswith(("[", "(")):
        text = re.sub(r"(?<=[0-9])[, ](?=[0-9]{3}\b)", "", text)
    for form, takes_low, takes_high in _FORMS:
        if match := re.fullmatch(form, text):
            edges = match.groupdict()
            return Band(float(edges.get("low", "-inf")), float(edges.get("high", "inf")), takes_low, takes_high)
    return None


def parse_bands(levels: Sequence[str], variable: str) -> list[Band] | None:
    """Bands that do not overlap, or None if the levels are not bands.

    A shared edge (`0-10`, `10-20`) belongs to the upper band. A gap of at most 1 (`18-34`, `35-64`) belongs
    to the lower, as with age in completed years.
    """
    bands = [band for level in levels if (band := parse_band(level))]
    if len(bands) < len(levels) or all(band.low == band.high for band in bands):
        return None
    order = sorted(range(len(bands)), key=lambda at: (bands[at].low, bands[at].high))
    for first, second in pairwise(order):
        lower, upper = bands[first], bands[second]
        if upper.low < lower.high:
            raise ShiftkitError(f'The bands "{levels[first]}" and "{levels[second]}" of "{variable}" overlap.')
        if upper.low - lower.high <= 1 and lower.low < lower.high:
            lower.high, lower.takes_high = upper.low, not upper.takes_low
        elif upper.low == lower.high:
            upper.takes_low = False
    return bands


def band_codes(values: Vector, bands: Sequence[Band]) -> Array:
    """The band of each value, or MISSING, or UNKNOWN."""
    codes = np.where(np.isnan(values), MISSING, UNKNOWN)
    for code, band in enumerate(bands):
        codes[band.holds(values)] = code
    return codes

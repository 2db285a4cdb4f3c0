"""The order in which people expect levels: 9 before 10, "Under 18" before "18-34", Q4 2025 before Q1 2026."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from shiftkit.data.calendar import in_order_of_time
from shiftkit.data.levels import level_text
from shiftkit.data.places import folded

_BELOW = r"(?:\b(?:under|below|up to|at most|(?:less|fewer|younger|lower|smaller|shorter) than)|<=?|≤)"
_ABOVE = r"(?:\b(?:over|above|(?:more|older|greater|higher|larger|longer) than)|>)"
_FROM = r"(?:\b(?:from|between|at least)|>=|≥)"
_AMOUNT = re.compile(
    rf"(?:(?P<below>{_BELOW})|{_FROM}|(?P<above>{_ABOVE}))? ?"
    r"(?P<number>(?:(?:^|(?<=[ <>=≤≥]))(?<![0-9] )-)?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
    r"|^-inf\b)"
    r"(?P<factor>k\b| ?million\b)?"
    r"(?P<or_less> (?:or|and) (?:under|below|less|fewer|younger|lower))?"
)
_FACTORS = {"k": 1e3, "million": 1e6}


def natural_key(text: str, *, amounts: bool = True) -> tuple[list[Any], str]:
    """A key that sorts the numbers inside a text by their size.

    With `amounts`, a number may have a sign, decimals and thousands, and a band that is open below comes before
    the one that starts at its edge. Without, as for the names of files, each run of digits is a whole number.
    """
    if not amounts:
        pieces = re.split("([0-9]+)", text)
        return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], text
    bare = _without_signs(text)
    key: list[Any] = []
    start = 0
    for amount in _AMOUNT.finditer(bare):
        key.append(bare[start : amount.start()].strip())
        key.append(_size_of(amount))
        start = amount.end()
    key.append(bare[start:].strip())
    return key, text


def _without_signs(level: str) -> str:
    """A level without its currency signs and the bracket that opens an interval."""
    text = re.sub("[$€£¥]", "", folded(level)).replace("−", "-")
    if re.match(r"[\[(]-?(?:[0-9]|inf)", text):
        text = text[1:].replace(",", ", ")
    return re.sub(r"^([1-9][0-9]{0,2})(?= ?(?:-|–|to) ?[0-9.]+k\b)", r"\1k", text)  # 10-20k starts at 10k.


def _size_of(amount: re.Match[str]) -> tuple[float, int]:
    """The number, and whether the band lies below it (-1), starts at it (0) or lies above it (1)."""
    number = float(amount["number"].replace(",", ""))
    number *= _FACTORS.get((amount["factor"] or "").strip(), 1.0)
    if amount["below"] or amount["or_less"]:
        return number, -1
    return number, 1 if amount["above"] else 0


def in_natural_order(levels: Iterable[str], column: pd.Series | None = None) -> list[str]:
    """Levels in the order of their column's categories, if it has any; else by the calendar, or by `natural_key`."""
    ordered = sorted(levels, key=natural_key)
    ordered = in_order_of_time(ordered) or ordered
    if column is None or not isinstance(column.dtype, pd.CategoricalDtype):
        return ordered
    positions = {level_text(level): at for at, level in enumerate(column.cat.categories)}
    return sorted(ordered, key=lambda level: positions.get(level, len(positions)))

"""Levels of a category, matched across the spellings of different files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.data.numbers import TRUTH_WORDS, codes_of
from shiftkit.data.places import STRAIGHT_QUOTES, folded, origin_of

MISSING, UNKNOWN = -1, -2
"""Codes of an empty cell, and of a level that matches none of the known ones."""


def level_text(value: object) -> str:
    """A value as the name of a level: `1.0` is `1`, and what looks the same on a screen is the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(unicodedata.normalize("NFC", str(value)).translate(STRAIGHT_QUOTES).split())


def level_key(level: str) -> str:
    """What spellings of one level have in common: `01` and `1.0`, `Yes` and `TRUE`, `F` and `f`."""
    key = folded(level).replace("–", "-").removesuffix(".")
    if key in TRUTH_WORDS:
        return level_text(TRUTH_WORDS[key])
    if re.fullmatch(r"[+-]?[0-9]{1,20}(\.[0-9]{0,8}|,[0-9]{1,2})?", key):
        return f"{Decimal(key.replace(',', '.')).normalize():f}"
    return key


def factorize(column: pd.Series) -> tuple[Array, list[str]]:
    """The code of each cell, and the level that each code stands for."""
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and the like, in cells.
        codes, values = pd.factorize(column.astype(object).map(str, na_action="ignore"))
    texts = [level_text(value) for value in values.tolist()]
    levels = {text: code for code, text in enumerate(dict.fromkeys(filter(None, texts)))}
    if len(levels) < len(texts):
        codes = np.array([*(levels.get(text, MISSING) for text in texts), MISSING])[codes]
    return codes, list(levels)


def match_levels(seen: Sequence[str], known: Sequence[str], *, merge: bool) -> Array:
    """The position in `known` of each level seen: exactly, or else by spelling if only one is alike.

    Without `merge`, two levels seen never match the same known one. The result ends with MISSING, so that
    it can be indexed with the codes of `factorize`.
    """
    exact = {level: position for position, level in enumerate(known)}
    result = np.array([*(exact.get(level, UNKNOWN) for level in seen), MISSING])
    if (result != UNKNOWN).all():
        return result
    alike = defaultdict(list)
    for level, position in exact.items():
        alike[level_key(level)].append(position)
    for at in np.flatnonzero(result == UNKNOWN).tolist():
        choices = alike.get(level_key(seen[at]), [])
        if len(choices) == 1 and (merge or choices[0] not in result):
            result[at] = choices[0]
    return result


def value_codes(column: pd.Series) -> dict[str, str]:
    """The code behind each value label, as a level. None are given if a label could be taken for another's code."""
    given = (origin_of(column).codes or {}).get(str(column.name), {})
    codes = {label: level_text(code) for label, code in given.items()}
    taken = set(codes.values())
    return {} if any(label != code and label in taken for label, code in codes.items()) else codes


def as_published(column: pd.Series, levels: Sequence[str]) -> pd.Series:
    """A column of value labels as its codes, if these levels name some of those and none of the labels."""

    def named(cells: pd.Series) -> bool:
        return bool((match_levels(factorize(cells)[1], levels, merge=True) >= 0).any())

    codes = codes_of(column)
    if codes is not None and not named(column) and named(codes):
        return codes
    return column

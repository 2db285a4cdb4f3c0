"""A recode as users give it, in Python, in a job file or on the command line, and its one checked form."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.levels import level_text

NewLevels: TypeAlias = dict[str, list[str]]
"""For each new level of a column, the old levels or bands that it takes in."""
Recodes: TypeAlias = dict[str, NewLevels]
"""The new levels of each column."""
BLANK = ""
"""As an old level, the cells that are missing."""

_FORMS = 'as in recode={"educ": {"Degree": ["BA", "Postgrad"]}, "age": ["18-34", "35-64", "65+"]}'
_FLAG_FORMS = 'as in --recode "educ: Degree=BA|Postgrad; School=None|HS" or --recode "age: 18-34; 35-64; 65+"'


def read_recodes(given: Any) -> Recodes:
    """From a mapping of columns, from the text of a --recode flag, or from a list of either. It needs no data."""
    if given is None:
        return {}
    result: Recodes = {}
    for part in given if isinstance(given, list | tuple) else [given]:
        columns = _parse_flag(part) if isinstance(part, str) else part
        if not isinstance(columns, Mapping):
            raise ShiftkitError(f"{flag('recode')} maps each column to its new levels, {_FORMS}.")
        for name, levels in columns.items():
            known = result.setdefault(str(name), {})
            for new, olds in _new_levels(str(name), levels).items():
                known[new] = list(dict.fromkeys([*known.get(new, ()), *olds]))
    for name, new_levels in result.items():
        _refuse_repeats(name, new_levels)
    return result


def _parse_flag(text: str) -> dict[str, NewLevels]:
    """`COLUMN: NEW=OLD|OLD; NEW=OLD`. An entry without a new name, such as a band, is named after itself."""
    column, colon, rest = text.partition(":")
    entries = [entry.strip() for entry in rest.split(";") if entry.strip()]
    if not (colon and column.strip() and entries):
        raise ShiftkitError(f'Cannot read the recode "{text}". Write it {_FLAG_FORMS}.')
    new_levels: NewLevels = {}
    for entry in entries:
        # The sign in "<=17" and ">=65" belongs to the band.
        signs = [at for at, character in enumerate(entry) if character == "=" and entry[:at][-1:] not in ("<", ">")]
        if signs:
            new_levels.setdefault(entry[: signs[0]], []).extend(entry[signs[0] + 1 :].split("|"))
        else:
            new_levels.setdefault(entry, []).append(entry)
    return {column.strip(): new_levels}


def as_flag(recodes: Mapping[str, Mapping[str, Sequence[str]]]) -> str:
    """The same recode as it is typed in a shell."""
    flags = []
    for name, new_levels in recodes.items():
        entries = [f"{new}={'|'.join(olds)}" for new, olds in new_levels.items()]
        flags.append("--recode " + _quoted(f"{name}: {'; '.join(entries)}"))
    return " ".join(flags)


def _quoted(text: str) -> str:
    """Double quotes read better around an apostrophe, where a shell would expand nothing inside them."""
    if "'" in text and not set(text) & set('"$`\\!'):
        return f'"{text}"'
    return shlex.quote(text)


def _new_levels(name: str, given: Any) -> NewLevels:
    if not isinstance(given, Mapping):
        given = {band: [band] for band in _bands(name, given)}
    result: NewLevels = {}
    for new, olds in given.items():
        listed = list(olds) if pd.api.types.is_list_like(olds) and not isinstance(olds, Mapping) else [olds]
        if not _level(name, new):
            raise ShiftkitError(
                f'The recode of "{name}" has a new level without a name. To blank levels, use {flag("missing")}.'
            )
        if not listed:
            raise ShiftkitError(f'In the recode of "{name}", "{new}" takes in no level. List some, {_FORMS}.')
        result.setdefault(_level(name, new), []).extend(_level(name, old) for old in listed)
    if not result:
        raise ShiftkitError(f'The recode of "{name}" is empty. Give its new levels, {_FORMS}.')
    return result


def _bands(name: str, given: Any) -> list[Any]:
    """A list of bands as it is, and a list of numbers as the bands between them."""
    if not pd.api.types.is_list_like(given):
        raise ShiftkitError(f'Give the recode of "{name}" as a dict of new levels or a list of bands, {_FORMS}.')
    listed = list(given)
    if not (listed and all(isinstance(edge, Real) for edge in listed)):
        return listed
    if not all(low < high for low, high in pairwise(listed)) or not np.isfinite(listed).any():
        raise ShiftkitError(f'The edges at which "{name}" is cut must rise, but are {listed}.')
    edges = [level_text(edge) for edge in listed if np.isfinite(edge)]
    between = [f"{low} to under {high}" for low, high in pairwise(edges)]
    return [f"Under {edges[0]}", *between, f"{edges[-1]} or more"]


def _level(name: str, value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return BLANK
    if not isinstance(value, str | Real | Decimal | date | np.generic | pd.Interval):
        raise ShiftkitError(f'The levels in the recode of "{name}" must be text or numbers, {_FORMS}.')
    return level_text(value)


def _refuse_repeats(name: str, new_levels: NewLevels) -> None:
    taken_by: dict[str, str] = {}
    for new, olds in new_levels.items():
        for old in olds:
            if taken_by.setdefault(old, new) != new:
                raise ShiftkitError(
                    f'In the recode of "{name}", both "{taken_by[old]}" and "{new}" take in "{old}". '
                    "Each new level comes first, with the old ones that it takes in. An old level goes to one alone."
                )

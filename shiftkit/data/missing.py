"""Codes that stand for a missing value, such as 999. They are blanked before anything reads a table."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.levels import level_key, level_text
from shiftkit.data.numbers import TRUTH_WORDS, is_numeric, parse_numbers
from shiftkit.data.places import match_column, origin_of
from shiftkit.data.sparse import is_packed
from shiftkit.data.tables import Table, mapped
from shiftkit.data.text import as_text

Codes: TypeAlias = dict[str, list[str]]
"""The codes of each column by its name, and under EVERY_COLUMN those of all."""
EVERY_COLUMN = "*"
_MIDNIGHT = " 00:00:00"


def read_codes(given: Any) -> Codes:
    """From a code, a list of them, or a mapping from columns to either."""
    by_column = given if isinstance(given, Mapping) else {EVERY_COLUMN: given}
    result: Codes = {}
    for name, codes in by_column.items():
        if codes is None:
            continue
        listed = list(codes) if pd.api.types.is_list_like(codes) else [codes]
        if not all(isinstance(code, str | Real | Decimal | date | np.generic) for code in listed):
            raise ShiftkitError(f'{flag("missing")} takes numbers, dates or text, as in missing={{"age": [998, 999]}}.')
        if listed:
            result[str(name)] = [level_text(code).removesuffix(_MIDNIGHT) for code in listed]
    return result


def codes_for(name: str, codes: Codes, *, named_only: bool = False) -> list[str]:
    """The codes that name this column and, unless `named_only`, those of every column."""
    result = []
    for key, own in codes.items():
        applies = not named_only if key == EVERY_COLUMN else match_column(key, [name]) is not None
        if applies:
            result += own
    return result


def is_code(level: str, codes: Sequence[str]) -> bool:
    return level_key(level) in map(level_key, codes)


def blanked_column(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """A column without these codes, in any spelling: 999 is also `999.0`, or a value label of 999."""
    if not codes or is_packed(column):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _without_categories(column, codes)
    coded = _coded(column, codes)
    if not coded.any():
        return column
    # Floats would merge neighbouring whole numbers of more than 15 digits.
    exact = column.convert_dtypes() if column.dtype.kind in "iub" else column
    result = exact.mask(coded)
    result.attrs = column.attrs
    return result


def _without_categories(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """A code is no category any more, even if no row has it."""
    categories = pd.Series(column.cat.categories, name=column.name)
    categories.attrs = column.attrs
    coded = _coded(categories, codes)
    if not coded.any():
        return column
    result = column.cat.set_categories(column.cat.categories[~coded])
    result.attrs = column.attrs
    return result


def _coded(column: pd.Series, codes: Sequence[str]) -> Array:
    """Which cells hold one of the codes."""
    numbers = pd.to_numeric(pd.Series(codes).str.replace("−", "-"), errors="coerce").dropna().to_numpy(np.float64)
    if column.dtype.kind == "b":
        return np.zeros(len(column), bool)
    if is_numeric(column):
        is_single = column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) == 4
        return np.isin(parse_numbers(column)[0], numbers.astype(np.float32) if is_single else numbers)
    try:
        positions, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and the like, in cells.
        return np.zeros(len(column), bool)
    cells = pd.Series(distinct, name=column.name)
    cells.attrs = column.attrs
    text = as_text(cells).str.lower()
    labels = (origin_of(column).codes or {}).get(column.name, {})
    words = [*codes, *(label for label, code in labels.items() if is_code(level_text(code), codes))]
    coded = text.str.removesuffix(_MIDNIGHT).isin([word.lower() for word in words]).to_numpy(bool)
    if len(numbers):
        with suppress(ShiftkitError):  # An unclear decimal mark is reported if the column is used.
            values = parse_numbers(cells.mask(text.isin(list(TRUTH_WORDS))))[0]
            coded = coded | np.isin(values, numbers)
    return np.asarray(np.append(coded, False)[positions])


def codes_by_column(codes: Codes, columns: Sequence[str], spared: Collection[Any] = ()) -> Codes:
    """Each column's codes under its own name. Those `spared`, such as the ids of clusters, have only their own."""
    design = {match_column(name, columns) for name in spared if isinstance(name, str)}
    by_column = {name: codes_for(name, codes, named_only=name in design) for name in columns}
    return {name: own for name, own in by_column.items() if own}


def blanked_table(table: Table, codes: Codes | None, spared: Collection[Any] = ()) -> Table:
    """The table without the codes. Columns that have been recoded were blanked before that."""
    if not codes:
        return table
    columns = [name for name in table.columns if name not in (table.origin.recoded or {})]
    return mapped(table, partial(_blanked_frame, codes_by_column(codes, columns, spared)))


def _blanked_frame(codes: Codes, frame: pd.DataFrame) -> pd.DataFrame:
    result = frame.copy(deep=False)
    for name in codes.keys() & set(frame.columns):
        given = frame[name]
        column = blanked_column(given, codes[name])
        if column is not given:
            result[name] = column
    return result

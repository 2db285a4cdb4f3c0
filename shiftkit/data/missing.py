"""Codes that stand for a missing value, such as 999. They are blanked before anything reads a table."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.levels import level_key, level_text
from shiftkit.data.numbers import TRUTH_WORDS, is_numeric, parse_numbers
from shiftkit.data.places import match_column, origin_of
from shiftkit.data.sparse import is_packed
from shiftkit.data.tables import MemoryTable, Part, Table
from shiftkit.data.text import as_text

Codes: TypeAlias = dict[str, list[str]]
"""The codes of each column by its name, and under EVERY_COLUMN those of all."""
EVERY_COLUMN = "*"
_MIDNIGHT = " 00:00:00"


def read_codes(given: Any) -> Codes:
    """From a code, a list of them, or a mapping from columns to either."""
    result: Codes = {}
    for name, codes in (given if isinstance(given, Mapping) else {EVERY_COLUMN: given}).items():
        listed = [] if codes is None else list(codes) if pd.api.types.is_list_like(codes) else [codes]
        if not all(isinstance(code, str | Real | date | np.generic) for code in listed):
            raise ShiftkitError(f'{flag("missing")} takes numbers, dates or text, as in missing={{"age": [998, 999]}}.')
        if listed:
            result[str(name)] = [level_text(code).removesuffix(_MIDNIGHT) for code in listed]
    return result


def codes_for(name: str, codes: Codes, *, named_only: bool = False) -> list[str]:
    keys = [key for key in codes if (not named_only if key == EVERY_COLUMN else match_column(key, [name]))]
    return [code for key in keys for code in codes[key]]


def is_code(level: str, codes: Sequence[str]) -> bool:
    return level_key(level) in map(level_key, codes)


def blanked_column(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """A column with gaps in place of these codes, in any spelling: 999 is also `999.0`, or a value label of 999."""
    if not codes or is_packed(column) or not (coded := _coded(column, codes)).any():
        return column
    # Floats would merge neighbouring whole numbers of more than 15 digits.
    exact = column.convert_dtypes() if column.dtype.kind in "iub" else column
    result = exact.mask(coded)
    result.attrs = column.attrs
    return result


def _coded(column: pd.Series, codes: Sequence[str]) -> Array:
    numbers = pd.to_numeric(pd.Series(codes).str.replace("−", "-"), errors="coerce").dropna().to_numpy(np.float64)
    if column.dtype.kind == "b":
        return np.zeros(len(column), bool)
    if is_numeric(column):
        values = parse_numbers(column)[0]
        single = getattr(column.dtype, "itemsize", 8) == 4 and column.dtype.kind == "f"
        return np.isin(values, numbers.astype(np.float32) if single else numbers)
    try:
        positions, distinct = pd.factorize(column)
    except TypeError:  # Lists and the like, in cells.
        return np.zeros(len(column), bool)
    cells = pd.Series(distinct, name=column.name)
    cells.attrs = column.attrs
    text = as_text(cells).str.lower()
    labels = (origin_of(column).codes or {}).get(column.name, {})
    words = [*codes, *(label for label, code in labels.items() if is_code(level_text(code), codes))]
    coded = text.str.removesuffix(_MIDNIGHT).isin([word.lower() for word in words]).to_numpy(bool)
    if len(numbers):
        with suppress(ShiftkitError):  # An unclear decimal mark is reported if the column is used.
            coded = coded | np.isin(parse_numbers(cells.mask(text.isin(list(TRUTH_WORDS))))[0], numbers)
    return np.asarray(np.append(coded, False)[positions])


def _blanked_frame(codes: Codes, frame: pd.DataFrame) -> pd.DataFrame:
    result = frame.copy(deep=False)
    for name in codes.keys() & set(frame.columns):
        if (column := blanked_column(given := frame[name], codes[name])) is not given:
            result[name] = column
    return result


def _blanked_frames(codes: Codes, frames: Callable[[], Iterator[pd.DataFrame]]) -> Iterator[pd.DataFrame]:
    return map(partial(_blanked_frame, codes), frames())


def codes_by_column(codes: Codes, columns: Sequence[str], spared: Collection[Any] = ()) -> Codes:
    """Each column's codes under its own name. Those `spared`, such as the ids of clusters, have only their own."""
    ids = {match_column(name, columns) for name in spared if isinstance(name, str)}
    return {name: own for name in columns if (own := codes_for(name, codes, named_only=name in ids))}


def blanked_table(table: Table, codes: Codes | None, spared: Collection[Any] = ()) -> Table:
    if not codes:
        return table
    own = codes_by_column(codes, table.columns, spared)
    if isinstance(table, MemoryTable):
        return MemoryTable(_blanked_frame(own, table.frame), table.name)
    return _Blanked(table, own)


class _Blanked(Table):
    """A streamed table, blanked block by block."""

    def __init__(self, table: Table, codes: Codes) -> None:
        self.table, self.codes = table, codes
        self.name, self.columns, self.origin, self.shared = table.name, table.columns, table.origin, table.shared

    def __len__(self) -> int:
        return len(self.table)

    def parts(self) -> list[Part]:
        return [Part(p.start, p.stop, partial(_blanked_frames, self.codes, p.frames)) for p in self.table.parts()]

    def only(self, columns: Sequence[str]) -> Table:
        return _Blanked(self.table.only(columns), self.codes)

    def batches(self) -> Iterator[pa.Table]:
        return self.table.batches()

    def take(self, positions: Array) -> pd.DataFrame:
        return _blanked_frame(self.codes, self.table.take(positions))

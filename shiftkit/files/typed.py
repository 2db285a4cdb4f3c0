"""Cells that come with a type, from Parquet, Feather, JSON Lines or a database, as frames to compute on."""

import json
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import Origin
from shiftkit.data.tables import BLOCK_ROWS, MemoryTable
from shiftkit.data.text import to_frame

NAMELESS = ("__index_level_", "__null_dask_index__")
"""How pandas and Dask store an index that has no name."""


class ArrowTable(MemoryTable):
    """Rows in memory that are written back with the very types that they came with."""

    def __init__(self, cells: pa.Table, origin: Origin, index: pd.Index | None = None) -> None:
        self._cells = cells
        if index is None:
            index = pd.RangeIndex(1, len(cells) + 1)
        named = [name for name in cells.column_names if not name.startswith(NAMELESS)]
        super().__init__(origin.mark(computing_frame(cells.select(named), index)))

    def batches(self) -> Iterator[pa.Table]:
        return (self._cells.slice(start, BLOCK_ROWS) for start in range(0, len(self), BLOCK_ROWS))


def computing_frame(cells: pa.Table, index: pd.Index) -> pd.DataFrame:
    """Decimals are numbers, bytes are text, and whole numbers with missing values stay whole."""
    for at, column in enumerate(cells.columns):
        usable = _usable(column)
        if usable is not column:
            cells = cells.set_column(at, cells.column_names[at], usable)
    frame = to_frame(cells, index)
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count:
            nullable = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame[name] = nullable.__from_arrow__(column)
    return frame


def _usable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_decimal(kind):
        digits = column.cast(pa.string())  # A direct cast does not always give the nearest float.
        if kind.scale:
            return digits.cast(pa.float64())
        with suppress(pa.ArrowInvalid):
            return digits.cast(pa.int64())
        return digits  # Whole numbers of 20 digits are ids, which floats would merge.
    if kind in (pa.binary(), pa.large_binary()):  # Impala and older Spark store text so.
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.large_string())
    return column


def check_distinct(names: Sequence[str], where: str) -> None:
    twice = [name for name, count in Counter(names).items() if count > 1]
    if twice:
        raise ShiftkitError(f'The column name "{twice[0]}" stands twice in {where}. Rename one.')


def column_from(values: list[Any]) -> pa.Array:
    """Python's values as a column of one type. Those that no one type holds become text."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values), pa.float64())
    mixes_truth = bool in kinds and len(kinds) > 1  # Arrow would turn true into 1.0.
    if not mixes_truth and uuid.UUID not in kinds:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values)
    return pa.array([_as_text(value) for value in values], pa.large_string())


def _as_text(value: Any) -> str | None:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)
